//! A check's surroundings: what its result depends on beside the tree. The parts are its programs,
//! installed dependencies, ignored source files, and the other ignored files that tools wrote.
//!
//! These are facts about one worktree on one machine. They are stamped on a receipt's summary,
//! and are no part of its inputs or its signature.

mod dependencies;
pub(crate) mod ignored_files;
pub mod ignored_sources;
mod programs;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_history::state_file::{StateFile, has_temporary_store};
use belay_platform::{Durability, FileMetadata};
use belay_records::Digest;
use belay_worktree::{RepoPath, Scan};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::ignored_files::Written;
use crate::Result;

/// A larger file is known by its size and time, not by its bytes.
const READ_LIMIT: u64 = 4 << 20;
/// How many earlier states of one part stay valid while only checks change it.
const EARLIER_KEPT: usize = 32;

/// The surroundings of one execution. Parts go by content, so that touching or reinstalling
/// them gives the same stamp.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SurroundingsStamp {
    /// A digest of the worktree's path.
    pub(crate) worktree: Digest,
    /// Where dependencies were looked for, from the root.
    pub(crate) projects: BTreeSet<String>,
    /// The parts at the end of the execution, by path.
    pub(crate) parts: BTreeMap<String, Part>,
    /// The parts that the execution changed, as they were at its start.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    found: BTreeMap<String, Option<Part>>,
}

/// One part of the surroundings: a program, a dependency folder or an ignored file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub(crate) kind: PartKind,
    pub(crate) digest: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartKind {
    Program,
    /// The packages of a program's own Python environment.
    Environment,
    Dependencies,
    /// An ignored file that an agent's tool named.
    IgnoredFile,
    IgnoredSource,
    /// The mere presence of a `.env` file or a folder of build output. A failure from before it
    /// existed does not count as flakiness, but creating it makes no result stale.
    SetUp,
}

/// A part's digest and time of last change, as read from disk.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub(crate) digest: Digest,
    pub(crate) changed_at: Timestamp,
}

impl Reading {
    /// Mixes in what only this machine knows of `root`. Stamps are pushed with their run, and must
    /// not let anyone test a guess at a private file.
    fn salted(self, root: &Path) -> Self {
        let salt = root
            .metadata()
            .map(|meta| (meta.inode(), meta.created().ok()));
        let digest = Digest::of(format!("{:?} {}", salt.ok(), self.digest).as_bytes());
        Self { digest, ..self }
    }
}

pub(crate) type Readings = BTreeMap<String, (PartKind, Reading)>;

/// What one worktree remembers between checks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SurroundingsState {
    ignored_files: BTreeMap<String, Written>,
    /// For a part that checks changed, the states that it went through, oldest first.
    pub(crate) changed_by_checks: BTreeMap<String, Vec<Option<Digest>>>,
}

impl SurroundingsState {
    fn file(repo: &Repo) -> Result<StateFile> {
        Ok(StateFile::of_worktree(&repo.worktree, "surroundings")?)
    }

    pub(crate) fn load(repo: &Repo) -> Result<Self> {
        Ok(Self::file(repo)?.read().unwrap_or_default())
    }

    fn update(repo: &Repo, change: impl FnOnce(&mut Self)) -> Result<()> {
        let name = format!("surroundings {}", repo.worktree.name());
        let _lock = repo.store().lock(&name, Duration::from_secs(5))?;
        let mut saved_state = Self::load(repo)?;
        change(&mut saved_state);
        Ok(Self::file(repo)?.write(&saved_state, Durability::Unsynced)?)
    }
}

/// Where parts are looked for.
#[derive(Default)]
pub(crate) struct Places {
    /// The folders that may have dependencies, from the root.
    pub(crate) projects: BTreeSet<String>,
    /// Absolute, or from the root.
    pub(crate) programs: BTreeSet<PathBuf>,
    /// Ignored source files, from the root.
    pub(crate) sources: BTreeSet<PathBuf>,
}

impl Places {
    fn of(root: &Path, check: &Check, scan: &Scan) -> Self {
        Self {
            projects: dependencies::projects(check, scan),
            programs: programs::find(root, &check.definition),
            sources: ignored_sources::find(root, scan),
        }
    }
}

/// Whether `path` says which dependencies are to be installed.
pub(crate) fn is_manifest(path: &RepoPath) -> bool {
    let name = path
        .as_path()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    dependencies::MANIFESTS.contains(&&*name)
        || name.ends_with(".lock")
        || name.contains("-lock.")
        || name.starts_with("requirements")
}

/// The parts of a check's surroundings that have changed since `time`.
pub(crate) fn changed_since(
    repo: &Repo,
    check: &Check,
    scan: &Scan,
    time: Timestamp,
) -> Result<Vec<(String, PartKind)>> {
    let root = repo.root();
    let readings = read(
        root,
        check,
        &Places::of(root, check, scan),
        &SurroundingsState::load(repo)?,
    );
    let changed = readings
        .into_iter()
        .filter(|(_, (_, reading))| reading.changed_at > time);
    Ok(changed.map(|(path, (kind, _))| (path, kind)).collect())
}

/// A stamp in progress: the surroundings at the start of an execution.
pub(crate) struct Stamping {
    started_at: Timestamp,
    before: Readings,
}

impl Stamping {
    pub fn begin(repo: &Repo, check: &Check, scan: &Scan) -> Result<Self> {
        ignored_files::forget_captured(repo, scan)?;
        let root = repo.root();
        let saved_state = SurroundingsState::load(repo)?;
        Ok(Self {
            started_at: Timestamp::now(),
            before: read(root, check, &Places::of(root, check, scan), &saved_state),
        })
    }

    /// Completes the stamp. `scan` is from after the execution.
    pub fn finish(self, repo: &Repo, check: &Check, scan: &Scan) -> Result<SurroundingsStamp> {
        let root = repo.root();
        let saved_state = SurroundingsState::load(repo)?;
        let places = Places::of(root, check, scan);
        let before = parts_of(&self.before);
        let mut parts = parts_of(&read(root, check, &places, &saved_state));
        // What a tool wrote meanwhile is not the check's doing, and the check may have missed it.
        for (path, written) in &saved_state.ignored_files {
            if written.at > self.started_at {
                parts.remove(path);
                parts.extend(before.get(path).map(|part| (path.clone(), *part)));
            }
        }
        let paths = before.keys().chain(parts.keys());
        let changed = paths.filter(|path| before.get(*path) != parts.get(*path));
        Ok(SurroundingsStamp {
            worktree: worktree_id(root),
            projects: places.projects,
            found: changed
                .map(|path| (path.clone(), before.get(path).copied()))
                .collect(),
            parts,
        })
    }
}

impl SurroundingsStamp {
    pub(crate) fn ignored_files(&self) -> impl Iterator<Item = &str> {
        let files = self
            .parts
            .iter()
            .filter(|(_, part)| part.kind == PartKind::IgnoredFile);
        files.map(|(path, _)| path.as_str())
    }

    /// Notes what the execution itself changed, so that this makes no other check stale.
    pub(crate) fn remember_changes(&self, repo: &Repo) -> Result<()> {
        if self.found.is_empty() || has_temporary_store(repo) {
            return Ok(());
        }
        SurroundingsState::update(repo, |saved_state| {
            for (path, found) in &self.found {
                let states = saved_state
                    .changed_by_checks
                    .entry(path.clone())
                    .or_default();
                let found = found.map(|part| part.digest);
                if states.last() != Some(&found) {
                    *states = vec![found];
                }
                states.push(self.parts.get(path).map(|part| part.digest));
                states.drain(..states.len().saturating_sub(EARLIER_KEPT));
            }
        })
    }

    /// Whether a pass under one of these stamps and a failure under the other are flakiness.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        are_alike(self.states(&[]), other.states(&[]))
    }

    /// Digests of the surroundings at the start and the end. `unnoticed` are parts that were there
    /// too, but are not in the stamp.
    pub(crate) fn states(&self, unnoticed: &[(String, Part)]) -> [Digest; 2] {
        let mut end = self.parts.clone();
        end.extend(unnoticed.iter().cloned());
        let mut start = end.clone();
        for (path, found) in &self.found {
            start.remove(path);
            start.extend(found.map(|part| (path.clone(), part)));
        }
        [start, end].map(|parts| state(&parts))
    }
}

pub(crate) fn worktree_id(root: &Path) -> Digest {
    Digest::of(root.as_os_str().as_encoded_bytes())
}

fn parts_of(readings: &Readings) -> BTreeMap<String, Part> {
    let part = |(path, &(kind, reading)): (&String, &(PartKind, Reading))| {
        let digest = reading.digest;
        (path.clone(), Part { kind, digest })
    };
    readings.iter().map(part).collect()
}

/// Reads every part that exists in `places`, and the ignored files that tools wrote.
pub(crate) fn read(
    root: &Path,
    check: &Check,
    places: &Places,
    saved_state: &SurroundingsState,
) -> Readings {
    let Places {
        projects,
        programs,
        sources,
    } = places;
    let scope = check.scope();
    let mut readings = Readings::new();
    let mut add = |kind, path: &Path, reading: Option<Reading>| {
        let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
        readings.extend(reading.map(|reading| (name.into_owned(), (kind, reading))));
    };
    let is_excluded = |path: &Path| {
        let inside = path.strip_prefix(root).ok();
        let inside = inside.and_then(|path| RepoPath::new(path.as_os_str().as_encoded_bytes()));
        inside.is_some_and(|path| scope.excludes(&path))
    };
    let folders = projects
        .iter()
        .flat_map(|project| dependencies::FOLDERS.map(|name| root.join(project).join(name)));
    let folders: Vec<_> = folders.filter(|f| f.is_dir() && !is_excluded(f)).collect();
    for folder in &folders {
        add(PartKind::Dependencies, folder, dependencies::read(folder));
    }
    let set_up = OUTPUT_FOLDERS
        .iter()
        .chain(&[".env", ".env.local", ".env.test"]);
    let set_up = set_up.flat_map(|name| {
        projects
            .iter()
            .map(move |project| root.join(project).join(name))
    });
    for path in set_up {
        let reading = path.metadata().ok().map(|meta| Reading {
            digest: Digest::of(b""),
            changed_at: meta.changed_at(),
        });
        add(PartKind::SetUp, &path, reading);
    }
    for program in programs.iter().map(|program| root.join(program)) {
        add(PartKind::Program, &program, programs::read(root, &program));
        let environment = programs::environment(&program);
        if let Some(folder) = environment.filter(|f| !folders.contains(f) && !is_excluded(f)) {
            add(
                PartKind::Environment,
                &folder,
                dependencies::read_python(&folder),
            );
        }
    }
    let is_in_scope = |path: &Path| {
        RepoPath::new(path.as_os_str().as_encoded_bytes()).is_some_and(|path| scope.includes(&path))
    };
    for path in sources.iter().filter(|path| is_in_scope(path)) {
        let path = root.join(path);
        let reading = read_file(&path).map(|file| file.salted(root));
        add(PartKind::IgnoredSource, &path, reading);
    }
    for (path, written) in &saved_state.ignored_files {
        if is_in_scope(path.as_ref()) {
            let path = root.join(path);
            let reading = written.read(&path).map(|file| file.salted(root));
            add(PartKind::IgnoredFile, &path, reading);
        }
    }
    readings
}

/// Digests the file at `path`. `None` unless it is a file that can be read.
fn read_file(path: &Path) -> Option<Reading> {
    let meta = path.metadata().ok().filter(Metadata::is_file)?;
    let bytes = match meta.len() {
        ..=READ_LIMIT => std::fs::read(path).ok()?,
        size => format!("{size} {}", meta.modified_at()).into_bytes(),
    };
    Some(Reading {
        digest: Digest::of(&bytes),
        changed_at: meta.changed_at(),
    })
}

/// Whether nothing but the check itself made a difference between two executions.
pub(crate) fn are_alike(one: [Digest; 2], other: [Digest; 2]) -> bool {
    one.iter().any(|state| other.contains(state))
}

/// One digest for all `parts`. A program's path is left out, so it may be anywhere on `PATH`.
fn state(parts: &BTreeMap<String, Part>) -> Digest {
    let line = |(path, part): (&String, &Part)| match part.kind {
        PartKind::Program => format!("{}\n", part.digest),
        _ => format!("{} {path}\n", part.digest),
    };
    let lines: BTreeSet<_> = parts.iter().map(line).collect();
    Digest::of(String::from_iter(lines).as_bytes())
}

/// Where builds put what other checks then run.
pub(crate) const OUTPUT_FOLDERS: [&str; 7] =
    [".next", "_build", "bin", "build", "dist", "lib", "out"];
