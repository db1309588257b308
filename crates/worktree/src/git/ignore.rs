//! Git's ignore rules, for a folder on disk or for a past snapshot.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::glob::pattern::Case;
use gix::ignore::Search;
use gix::ignore::search::Ignore;

use crate::git::command::{git, output};
use crate::path::{PathKind, os_path};
use crate::{Entry, Error, Objects, RepoPath, Result, Snapshot, Worktree};

pub(crate) const IGNORE_FILE: &str = ".gitignore";
/// The file in a store with the rules of the repository that its folder has lost.
const INHERITED_RULES: &str = "exclude";
pub(crate) const SYNTAX: Ignore = Ignore {
    support_precious: false,
};

/// The rules in force in one folder: its own, then those of the folders above it.
#[derive(PartialEq, Eq)]
pub(crate) struct Rules {
    own: Search,
    outer: Option<Arc<Rules>>,
    /// Where a nested repository lies in the worktree that `outer` is of, ending in a slash.
    prefix: Vec<u8>,
    case: Case,
}

impl Rules {
    /// The user's and the repository's rules, which no `.gitignore` holds.
    pub fn global(worktree: &Worktree) -> Result<Arc<Self>> {
        let mut own = Search::default();
        if let Some(repo) = &worktree.repo {
            let configured = repo.config_snapshot().trusted_path("core.excludesFile");
            let configured = configured.map_err(Error::repository)?;
            let file = configured.map(|path| worktree.root.join(path));
            let file = file.or_else(default_excludes_file);
            own = Search::from_git_dir(repo.common_dir(), file, &mut Vec::new(), SYNTAX)
                .map_err(Error::repository)?;
        }
        let case = if worktree.ignores_case() {
            Case::Fold
        } else {
            Case::Sensitive
        };
        let (prefix, outer) = worktree.enclosing_rules.clone().unzip();
        let rules = Arc::new(Self {
            own,
            outer,
            prefix: prefix.unwrap_or_default(),
            case,
        });
        let inherited = worktree
            .repo
            .is_none()
            .then(|| std::fs::read(worktree.store_dir.join(INHERITED_RULES)));
        Ok(match inherited {
            Some(Ok(bytes)) if worktree.store_dir.is_absolute() => rules.with_file(b"", &bytes),
            _ => rules,
        })
    }

    /// These rules plus the `.gitignore` in `folder`, which is empty or ends in a slash.
    pub fn with_file(self: &Arc<Self>, folder: &[u8], bytes: &[u8]) -> Arc<Self> {
        let mut own = Search::default();
        let source = os_path(folder).join(IGNORE_FILE);
        // This fails only where paths cannot be bytes, which on Unix they always are.
        let _ = own.add_patterns_buffer(bytes, source, Some(Path::new("")), SYNTAX);
        Arc::new(Self {
            own,
            outer: Some(Arc::clone(self)),
            prefix: Vec::new(),
            case: self.case,
        })
    }

    /// Whether `path` itself is ignored. The caller must check the folders above it.
    pub fn ignores(&self, path: &[u8], kind: PathKind) -> bool {
        match self.own.pattern_matching_relative_path(
            path.into(),
            Some(kind.is_folder()),
            self.case,
        ) {
            Some(found) => !found.pattern.is_negative(),
            None => self
                .outer
                .as_ref()
                .is_some_and(|outer| match &self.prefix[..] {
                    [] => outer.ignores(path, kind),
                    prefix => outer.ignores(&[prefix, path].concat(), kind),
                }),
        }
    }
}

impl Worktree {
    /// Has a folder that has lost its repository go on ignoring what git did: what `exclude`, the
    /// lost `info/exclude`, names, and what the user's own rules do.
    pub fn inherit_ignore_rules(&self, exclude: &[u8]) -> Result<()> {
        let asked = output(git(&self.root).args(["config", "--path", "core.excludesFile"]));
        let configured = asked
            .ok()
            .map(|printed| os_path(printed.trim_ascii_end()).to_owned());
        let own = configured
            .or_else(default_excludes_file)
            .and_then(|file| std::fs::read(file).ok());
        // Git skips a byte order mark only at the start of a file.
        let exclude = exclude
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(exclude);
        let file = self.store_dir.join(INHERITED_RULES);
        std::fs::write(
            &file,
            [&own.unwrap_or_default()[..], b"\n", exclude].concat(),
        )
        .map_err(Error::writing(file))
    }
}

fn default_excludes_file() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let home = || variable("HOME").map(|home| Path::new(&home).join(".config"));
    let config = variable("XDG_CONFIG_HOME").map(PathBuf::from).or_else(home);
    Some(config?.join("git/ignore"))
}

/// Answers whether a snapshot's `.gitignore` files, and the current global rules, ignore a file.
pub(crate) struct PastRules<'a> {
    objects: &'a Objects<'a>,
    snapshot: &'a Snapshot,
    global: Arc<Rules>,
    by_folder: std::collections::HashMap<Vec<u8>, Arc<Rules>>,
}

impl<'a> PastRules<'a> {
    pub fn new(objects: &'a Objects<'a>, snapshot: &'a Snapshot) -> Result<Self> {
        Ok(Self {
            objects,
            snapshot,
            global: Rules::global(objects.worktree)?,
            by_folder: Default::default(),
        })
    }

    pub fn ignored(&mut self, path: &RepoPath) -> Result<bool> {
        let mut rules = self.enter(Arc::clone(&self.global), Vec::new())?;
        for folder in path.folders() {
            if rules.ignores(folder.as_bytes(), PathKind::Folder) {
                return Ok(true);
            }
            rules = self.enter(rules, [folder.as_bytes(), b"/"].concat())?;
        }
        Ok(rules.ignores(path.as_bytes(), PathKind::File))
    }

    fn enter(&mut self, mut rules: Arc<Rules>, folder: Vec<u8>) -> Result<Arc<Rules>> {
        if let Some(known) = self.by_folder.get(&folder) {
            return Ok(Arc::clone(known));
        }
        if let Some(path) = RepoPath::new([&folder, IGNORE_FILE.as_bytes()].concat())
            && let Entry::File(file) = self.objects.entry(self.snapshot, &path)?
        {
            rules = rules.with_file(&folder, &self.objects.unfiltered(&path, &file)?);
        }
        self.by_folder.insert(folder, Arc::clone(&rules));
        Ok(rules)
    }
}
