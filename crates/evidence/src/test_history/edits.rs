//! What was done to the tests' source between two steps.

use std::collections::{BTreeSet, HashMap};

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_history::{redaction, steps, work};
use belay_store::Run;
use belay_worktree::{Change, RepoPath, Snapshot};

use super::definitions::{Definition, Language, definitions};
use super::ids;
use crate::Result;

/// With more changed test files than this, the others are not read.
const FILES_READ: usize = 2000;
/// A removed test is compared with this many new ones, beside those of its own name.
const CANDIDATES: usize = 200;
const TEST_FOLDERS: [&str; 8] = [
    "test",
    "tests",
    "__tests__",
    "__snapshots__",
    "__mocks__",
    "spec",
    "testdata",
    "t",
];
/// Files that hold a project's dependencies, and can also choose its tests.
const SETTINGS: [&str; 9] = [
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "package.json",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "Makefile",
];

/// The run's own changes to a check's files between two steps.
#[derive(Default)]
pub(super) struct Edits {
    /// The tests that are gone from the source, and have no like elsewhere.
    pub removed: Definitions,
    pub added: Definitions,
    /// The tests that got a mark to skip them, and those that lost one.
    pub skipped: Definitions,
    pub unskipped: Definitions,
    /// The old name of each renamed test. `successors` has its new one at the same position.
    pub renamed: Definitions,
    pub successors: Vec<Definition>,
    /// The changed files in which only tests changed.
    pub test_files: Vec<RepoPath>,
    pub settings_files: Vec<RepoPath>,
    /// True if any other file but prose changed, or that cannot be told.
    pub has_code: bool,
    /// True if other people's commits, or a change to another branch, changed tests or settings.
    pub has_upstream: bool,
    /// The name of the Go module in the check's folder.
    pub go_module: String,
}

/// A list of tests in the source, in which one is found by its id.
#[derive(Default)]
pub(super) struct Definitions {
    pub all: Vec<Definition>,
    by_name: HashMap<String, Vec<usize>>,
}

impl Definitions {
    fn push(&mut self, definition: Definition) {
        self.by_name
            .entry(definition.name.clone())
            .or_default()
            .push(self.all.len());
        self.all.push(definition);
    }

    fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = usize> + use<'a> {
        self.by_name.get(name).into_iter().flatten().copied()
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.named(ids::split(id).1)
            .find(|position| self.all[*position].defines(id))
    }

    pub fn has(&self, id: &str) -> bool {
        self.position(id).is_some()
    }
}

impl FromIterator<Definition> for Definitions {
    fn from_iter<T: IntoIterator<Item = Definition>>(all: T) -> Self {
        let mut definitions = Self::default();
        all.into_iter()
            .for_each(|definition| definitions.push(definition));
        definitions
    }
}

fn is_test_file(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or(name);
    folders
        .split('/')
        .any(|folder| TEST_FOLDERS.contains(&folder))
        || stem.starts_with("test_")
        || ["_test", "_tests", "_spec", "Test", "Tests"]
            .iter()
            .any(|ending| stem.ends_with(ending))
        || ["test", "tests", "conftest", "pytest", "jest", "vitest"].contains(&stem)
        || name.contains(".test.")
        || name.contains(".spec.")
}

fn is_settings_file(path: &RepoPath) -> bool {
    SETTINGS.iter().any(|name| path.as_path().ends_with(name))
}

/// Whether the second step, given with its files, is on another branch that lacks the first one's commit.
fn has_switched_branch(
    repo: &Repo,
    run: &Run,
    (first, before): (u32, &Snapshot),
    (last, after): (u32, &Snapshot),
) -> Result<bool> {
    let Some((then, now)) = before
        .commit
        .zip(after.commit)
        .filter(|(then, now)| then != now)
    else {
        return Ok(false);
    };
    Ok(
        steps::numbered(repo, run, first)?.branch() != steps::numbered(repo, run, last)?.branch()
            && repo.worktree.merge_base(then.id, now.id)? != Some(then.id),
    )
}

/// A Rust file up to its module of tests.
fn before_inline_tests(text: &str) -> &str {
    let start = text
        .match_indices("#[cfg(test)]")
        .map(|(start, _)| start)
        .find(|start| {
            let mut lines = text[*start..].lines().take(2);
            lines.any(|line| line.contains("mod ") && line.contains('{'))
        });
    &text[..start.unwrap_or(text.len())]
}

pub(super) fn snapshot_at(repo: &Repo, run: &Run, step: u32) -> Result<Snapshot> {
    Ok(steps::snapshot_of(
        repo,
        run,
        &steps::numbered(repo, run, step)?,
    )?)
}

impl Edits {
    /// The edits from step `first` to step `last`. If those cannot be read, any are possible.
    pub fn between(repo: &Repo, run: &Run, check: &Check, first: u32, last: u32) -> Self {
        Self::read(repo, run, check, first, last).unwrap_or_else(|_| Self::unknown())
    }

    pub fn unknown() -> Self {
        Self {
            has_code: true,
            ..Self::default()
        }
    }

    fn read(repo: &Repo, run: &Run, check: &Check, first: u32, last: u32) -> Result<Self> {
        let objects = repo.objects();
        let before = snapshot_at(repo, run, first)?;
        let after = snapshot_at(repo, run, last)?;
        let upstream = steps::upstream_after(repo, run, first)?;
        let scope = check.scope();
        let redactor = redaction::redactor(repo)?;
        let all = objects.compare(&before, &after)?;
        let can_choose_tests = |change: &&Change| {
            is_test_file(&change.path.to_string())
                || is_settings_file(&change.path)
                || change.path.as_bytes().ends_with(b".rs")
        };
        let choosing = all.iter().filter(can_choose_tests).count();
        let mut changes = work::own_changes(repo, all, &upstream)?;
        let has_switched = has_switched_branch(repo, run, (first, &before), (last, &after))?;
        if has_switched {
            let uncommitted = BTreeSet::from_iter(after.uncommitted().map(|(path, _)| path));
            changes.retain(|change| uncommitted.contains(&change.path));
        }
        let has_upstream = (has_switched || !upstream.is_empty())
            && changes.iter().filter(can_choose_tests).count() < choosing;
        changes.retain(|change| scope.may_depend_on(change) && !change.path.is_prose());
        let text_at = |snapshot, path: &RepoPath| -> Result<String> {
            Ok(belay_documents::encoding::decode_lossy(
                &objects.text_at(snapshot, path)?.unwrap_or_default(),
            ))
        };
        let folder = check
            .definition
            .cwd
            .as_ref()
            .filter(|cwd| cwd.0 != ".")
            .map(|cwd| format!("{cwd}/"))
            .unwrap_or_default();

        let mut edits = Self {
            has_upstream,
            has_code: has_switched || !upstream.is_empty(),
            ..Self::default()
        };
        let mut old = Vec::new();
        let mut new = Vec::new();
        let mut files_read = 0;
        for change in changes {
            let path = change.path.to_string();
            let language = Language::of(&path);
            let mut is_test = is_test_file(&path);
            if language.is_some()
                && (is_test || language == Some(Language::Rust))
                && files_read < FILES_READ
            {
                files_read += 1;
                let old_text = text_at(&before, &change.path)?;
                let new_text = text_at(&after, &change.path)?;
                is_test |= before_inline_tests(&old_text) == before_inline_tests(&new_text);
                if let Some(file) = path.strip_prefix(&folder) {
                    old.extend(definitions(file, &old_text, redactor));
                    new.extend(definitions(file, &new_text, redactor));
                }
            }
            if is_test {
                edits.test_files.push(change.path);
            } else if is_settings_file(&change.path) {
                edits.settings_files.push(change.path);
            } else {
                edits.has_code = true;
            }
        }
        if old
            .iter()
            .any(|definition| definition.language == Language::Go)
            && let Some(path) = RepoPath::new(format!("{folder}go.mod"))
        {
            let text = text_at(&after, &path)?;
            text.lines()
                .find_map(|line| line.strip_prefix("module "))
                .unwrap_or_default()
                .trim()
                .clone_into(&mut edits.go_module);
        }
        edits.sort_out(old, new.into_iter().collect());
        Ok(edits)
    }

    /// Pairs the tests that the changed files had with those that they have.
    fn sort_out(&mut self, old: Vec<Definition>, new: Definitions) {
        let mut is_paired = vec![false; new.all.len()];
        let mut unpaired = Vec::new();
        for test in old {
            let Some(position) = new
                .named(&test.name)
                .find(|position| !is_paired[*position] && new.all[*position].is_at(&test))
            else {
                unpaired.push(test);
                continue;
            };
            is_paired[position] = true;
            match (test.is_skipped, new.all[position].is_skipped) {
                (false, true) => self.skipped.push(test),
                (true, false) => self.unskipped.push(test),
                _ => {}
            }
        }
        let free = Vec::from_iter((0..new.all.len()).filter(|position| !is_paired[*position]));
        let mut first_free = 0;
        for test in unpaired.into_iter().filter(|test| !test.is_skipped) {
            first_free += free[first_free..]
                .iter()
                .take_while(|position| is_paired[**position])
                .count();
            let candidates = new
                .named(&test.name)
                .chain(free[first_free..].iter().copied())
                .take(CANDIDATES);
            let candidates = candidates
                .filter(|position| !is_paired[*position] && !new.all[*position].is_skipped);
            let candidates = Vec::from_iter(candidates);
            let find = |fits: fn(&Definition, &Definition) -> bool| {
                candidates
                    .iter()
                    .copied()
                    .find(|position| fits(&test, &new.all[*position]))
            };
            match find(Definition::has_body_of).or_else(|| find(Definition::is_like)) {
                Some(position) => {
                    is_paired[position] = true;
                    self.renamed.push(test);
                    self.successors.push(new.all[position].clone());
                }
                None => self.removed.push(test),
            }
        }
        let added = new
            .all
            .into_iter()
            .zip(is_paired)
            .filter(|(test, is_paired)| !is_paired && !test.is_skipped);
        self.added = added.map(|(test, _)| test).collect();
    }

    /// Whether the test `id` was renamed, and its body changed as well.
    pub fn is_rewritten(&self, id: &str) -> bool {
        self.renamed.position(id).is_some_and(|position| {
            !self.renamed.all[position].has_body_of(&self.successors[position])
        })
    }

    pub fn is_of_tests_only(&self) -> bool {
        !self.has_code && self.settings_files.is_empty() && !self.test_files.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.has_code && self.settings_files.is_empty() && self.test_files.is_empty()
    }
}
