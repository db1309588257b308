//! Keeping a check from passing on what was built from other content.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_history::state_file::{StateFile, has_temporary_store};
use belay_platform::{Durability, FileMetadata};
use belay_records::{Digest, Hasher};
use belay_worktree::{Scan, Snapshot};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::surroundings::OUTPUT_FOLDERS;
use crate::{Result, inputs};

/// How many entries of one output folder are read.
const ENTRY_LIMIT: usize = 2000;
/// Words in the name or the command of a check that may well be a build.
const BUILD_WORDS: [&str; 10] = [
    "babel", "build", "bundle", "cmake", "compile", "esbuild", "make", "rollup", "tsc", "webpack",
];

/// What one worktree knows of its build output.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Builds {
    /// The checks that have run here, by name.
    checks: BTreeMap<String, Role>,
    /// A digest of the output folders as the last check left them.
    output: Option<Digest>,
}

/// Whether a check is a build, and if so, the state of its output.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    NoBuild,
    /// The output is from these inputs.
    Built(Digest),
    /// Something else has changed the output since it ran.
    Outdated,
    Failed,
}

impl Builds {
    /// Loads the worktree's build state, and marks builds as outdated if the output has changed.
    pub fn load(repo: &Repo, scan: &Scan) -> Result<Self> {
        let mut builds: Self = Self::file(repo)?.read().unwrap_or_default();
        let output = output_digest(repo.root(), scan);
        if std::mem::replace(&mut builds.output, output) != output {
            let builders = builds
                .checks
                .values_mut()
                .filter(|role| matches!(role, Role::Built(_)));
            builders.for_each(|role| *role = Role::Outdated);
        }
        Ok(builds)
    }

    fn file(repo: &Repo) -> Result<StateFile> {
        Ok(StateFile::of_worktree(&repo.worktree, "builds")?)
    }

    /// The declared checks whose output may be from other content than `pinned`.
    pub fn outdated(&self, repo: &Repo, pinned: &Snapshot) -> Result<Vec<Check>> {
        let mut outdated = Vec::new();
        for check in repo.config.declared() {
            let is_outdated = match self.checks.get(check.title()) {
                None => self.output.is_some() && looks_like_build(&check),
                Some(Role::NoBuild) => false,
                Some(Role::Outdated | Role::Failed) => true,
                Some(Role::Built(from)) => *from != inputs::inputs(repo, &check, pinned)?.digest,
            };
            outdated.extend(is_outdated.then_some(check));
        }
        Ok(outdated)
    }

    /// The names of the declared builds that failed when they last ran, and so left old output.
    pub fn failed(&self, repo: &Repo) -> Vec<String> {
        let declared = repo.config.declared().into_iter().filter(looks_like_build);
        let names = declared.map(|check| check.title().to_owned());
        names
            .filter(|name| self.checks.get(name) == Some(&Role::Failed))
            .collect()
    }

    /// Notes that `check` has run, and returns whether it is a build. `passed_on` is the digest of
    /// its inputs if it passed, and `after` is the scan at its end.
    pub fn note_execution(
        mut self,
        repo: &Repo,
        check: &Check,
        passed_on: Option<Digest>,
        after: &Scan,
    ) -> Result<bool> {
        let output = output_digest(repo.root(), after);
        let name = check.title();
        // An incremental build writes nothing while its output is current, so its name counts too.
        let is_build = self
            .checks
            .get(name)
            .is_some_and(|role| *role != Role::NoBuild)
            || may_be_build(check) && (output != self.output || name.contains("build"));
        let role = match passed_on {
            _ if !is_build => Role::NoBuild,
            Some(inputs) => Role::Built(inputs),
            None => Role::Failed,
        };
        if check.name.is_some() && !has_temporary_store(repo) {
            self.checks.insert(name.to_owned(), role);
            self.output = output;
            Self::file(repo)?.write(&self, Durability::Unsynced)?;
        }
        Ok(is_build)
    }
}

/// Whether `check` could be a build. A test is not: what it builds serves no other check.
fn may_be_build(check: &Check) -> bool {
    check.name.is_some() && check.definition.junit.is_none() && !check.title().contains("test")
}

pub(super) fn looks_like_build(check: &Check) -> bool {
    let texts = [check.title(), &check.definition.run].into_iter();
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    may_be_build(check) && words.any(|word| BUILD_WORDS.contains(&word))
}

/// A digest of the names, sizes and times in the ignored output folders, if there are any.
fn output_digest(root: &Path, scan: &Scan) -> Option<Digest> {
    let is_output = |path: &&Path| OUTPUT_FOLDERS.iter().any(|name| path.ends_with(name));
    let mut folders = scan.ignored().filter(is_output).peekable();
    folders.peek()?;
    let mut hasher = Hasher::default();
    for folder in folders {
        let entries = WalkDir::new(root.join(folder))
            .sort_by_file_name()
            .into_iter();
        let entries = entries.filter_entry(|entry| entry.file_name() != "__pycache__");
        for entry in entries.flatten().take(ENTRY_LIMIT) {
            if let Some(meta) = entry.metadata().ok().filter(|meta| !meta.is_dir()) {
                let stamp = (meta.len(), meta.modified_at());
                let _ = writeln!(hasher, "{:?} {stamp:?}", entry.path());
            }
        }
    }
    Some(hasher.finish())
}
