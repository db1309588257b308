//! The part of a tree that a check depends on.

use gix::glob::pattern::Case;
use gix::ignore::Search;

use crate::git::ignore::{IGNORE_FILE, Rules};
use crate::path::{PathKind, os_path};
use crate::{Change, Entry, RepoPath, ReportPattern, Result, Worktree};

/// The paths that a check depends on. Patterns are written as in a `.gitignore` at the root.
/// Bundles are never in scope.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    only: Option<Search>,
    except: Option<Search>,
    /// Test reports, which are no part of the tree.
    reports: Vec<ReportPattern>,
}

impl Scope {
    /// Selects what `only` matches, or everything if it is empty, minus `except` and `reports`.
    pub fn new(only: &[String], except: &[String], reports: &[ReportPattern]) -> Self {
        let compile = |patterns: &[String]| {
            // People write `./src` for what git spells `/src`.
            let anchored = patterns
                .iter()
                .map(|p| p.strip_prefix("./").map_or(p.clone(), |p| format!("/{p}")));
            (!patterns.is_empty())
                .then(|| Search::from_overrides(anchored, crate::git::ignore::SYNTAX))
        };
        Self {
            only: compile(only),
            except: compile(except),
            reports: reports.to_vec(),
        }
    }

    pub fn includes(&self, path: &RepoPath) -> bool {
        let folders = path
            .folders()
            .try_fold(self.at_root(), |inherited, folder| {
                self.select(folder.as_bytes(), PathKind::Folder, inherited)
            });
        let verdict =
            folders.and_then(|inherited| self.select(path.as_bytes(), PathKind::File, inherited));
        verdict == Some(true) && !self.omits(path)
    }

    /// Whether `change` is in scope. A pattern may name files inside a submodule, so only `except`
    /// leaves a submodule out.
    pub fn may_depend_on(&self, change: &Change) -> bool {
        if [change.before, change.after]
            .iter()
            .any(Entry::is_repository)
        {
            !self.excludes(&change.path)
        } else {
            self.includes(&change.path)
        }
    }

    /// Whether nothing at or below `path` can be in scope.
    pub fn excludes(&self, path: &RepoPath) -> bool {
        let mut folders = path.folders().chain([path.clone()]);
        let inherited = true;
        self.omits(path)
            || folders.any(|folder| {
                self.select(folder.as_bytes(), PathKind::Folder, inherited)
                    .is_none()
            })
    }

    /// Whether `path` is a bundle or a test report, which no scope includes.
    pub(crate) fn omits(&self, path: &RepoPath) -> bool {
        path.is_bundle() || self.is_report(path.as_bytes())
    }

    pub(crate) fn is_report(&self, path: &[u8]) -> bool {
        self.reports.iter().any(|pattern| pattern.matches(path))
    }

    /// Whether a test report could lie below `folder`, which is empty or ends in a slash.
    pub(crate) fn may_have_reports_below(&self, folder: &[u8]) -> bool {
        let mut patterns = self.reports.iter();
        patterns.any(|pattern| pattern.may_match_below(folder))
    }

    pub(crate) fn has_patterns(&self) -> bool {
        self.only.is_some() || self.except.is_some()
    }

    /// Whether the root is selected, which paths that match no pattern inherit.
    pub(crate) fn at_root(&self) -> bool {
        self.only.is_none()
    }

    /// Whether `path` is selected, given its folder's result. `None` if it is excluded with all
    /// below it.
    pub(crate) fn select(&self, path: &[u8], kind: PathKind, inherited: bool) -> Option<bool> {
        let matches = |search: &Option<Search>| {
            // Always case-sensitive, so that every machine computes the same tree.
            let found = search.as_ref()?.pattern_matching_relative_path(
                path.into(),
                Some(kind.is_folder()),
                Case::Sensitive,
            );
            found.map(|found| !found.pattern.is_negative())
        };
        (matches(&self.except) != Some(true)).then(|| matches(&self.only).unwrap_or(inherited))
    }
}

impl Worktree {
    /// Whether an ignore rule on disk matches the file or a folder above it, even if git tracks it.
    pub fn is_ignored(&self, path: &RepoPath) -> Result<bool> {
        let enter = |rules: std::sync::Arc<Rules>, folder: &[u8]| {
            let file = self.root.join(os_path(folder)).join(IGNORE_FILE);
            match file.is_file().then(|| std::fs::read(&file)) {
                Some(Ok(bytes)) => rules.with_file(folder, &bytes),
                _ => rules,
            }
        };
        let mut rules = enter(Rules::global(self)?, b"");
        for folder in path.folders() {
            if rules.ignores(folder.as_bytes(), PathKind::Folder) {
                return Ok(true);
            }
            rules = enter(rules, &[folder.as_bytes(), b"/"].concat());
        }
        Ok(rules.ignores(path.as_bytes(), PathKind::File))
    }
}

/// Whether a glob in git's syntax matches all of `text`.
pub fn glob_matches(glob: &str, text: impl AsRef<[u8]>) -> bool {
    let mode = gix::glob::wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
    gix::glob::wildmatch(glob.into(), text.as_ref().into(), mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_a_gitignore() {
        let patterns = |list: &[&str]| list.iter().map(|p| p.to_string()).collect::<Vec<_>>();
        let scope = Scope::new(&patterns(&["*.rs", "./data"]), &patterns(&["docs/**"]), &[]);
        let includes = |path: &str| scope.includes(&RepoPath::new(path).unwrap());
        assert!(includes("deep/down/a.rs") && includes("data/x/y.csv"));
        assert!(!includes("docs/a.rs") && !includes("a.md") && !includes("src/data/y.csv"));
    }
}
