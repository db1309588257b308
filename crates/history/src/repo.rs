//! A worktree with its store and configuration.

use std::cell::OnceCell;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use belay_platform::TempFolder;
use belay_records::{Redactor, Slug};
use belay_store::{Lock, Run, Store};
use belay_worktree::{Objects, Progress, RepoPath, Selection, Worktree};
use jiff::Timestamp;

use crate::blobs::StoreBlobs;
use crate::clock::Clock;
use crate::config::Config;
use crate::{Error, Result};

/// Where a command was given, and for which run.
#[derive(Debug, Clone)]
pub struct Location {
    pub dir: PathBuf,
    /// The run that `--run` names. `None` means the current run of the worktree and branch.
    pub run: Option<Slug>,
}

/// An open worktree with its store and configuration. See [`crate::open`] for how to get one.
pub struct Repo {
    pub location: Location,
    pub worktree: Worktree,
    pub config: Config,
    /// Why `config` holds the defaults although there is a file.
    pub(crate) config_problem: Option<String>,
    pub(crate) blobs: StoreBlobs,
    pub progress: Rc<dyn Progress>,
    /// The redactor, which is compiled on first use, since only commands that store text need it.
    pub(crate) redactor: OnceCell<Redactor>,
    /// The folder of a temporary store, if the repository has no store and must not get one.
    pub(crate) temporary: Option<TempFolder>,
    /// The branch that the named run belongs on, if it is a task's. Its author may have taken steps
    /// on another.
    pub(crate) task_branch: Option<String>,
    pub(crate) clock: Clock,
    /// The variables of the hook that it is open for, if that is another process. Their secrets are redacted.
    pub(crate) variables: Option<Vec<(String, String)>>,
}

/// Proof that no other process is taking a step in this worktree, or deleting blobs.
pub struct StepLock {
    pub(crate) _step: Lock,
    pub(crate) _blobs: Lock,
}

impl Repo {
    /// Fails if `belay.toml` is invalid. Rewind and undo do not call this, since they may be how a
    /// broken file gets repaired.
    pub fn require_config(&self) -> Result<()> {
        self.config_problem
            .clone()
            .map_or(Ok(()), |problem| Err(Error::Config(problem)))
    }

    pub fn replace_config(&mut self, config: Config) {
        (self.config, self.config_problem) = (config, None);
        self.redactor.take();
    }

    /// Replaces the system's clock with `clock`.
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Has the secrets among `variables` redacted, in place of those of this process.
    pub fn with_variables(self, variables: Vec<(String, String)>) -> Self {
        Self {
            variables: Some(variables),
            redactor: OnceCell::new(),
            ..self
        }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn is_repository(&self) -> bool {
        self.worktree.is_repository()
    }

    pub fn store(&self) -> &Store {
        &self.blobs.0
    }

    pub fn into_store(self) -> Store {
        self.blobs.0
    }

    pub fn into_parts(self) -> (Worktree, Store) {
        (self.worktree, self.blobs.0)
    }

    /// A reader for the content of snapshots, from git and from the store.
    pub fn objects(&self) -> Objects<'_> {
        Objects::new(&self.worktree, &self.blobs, &*self.progress)
    }

    /// Turns paths relative to the command's folder into a selection. No paths select everything.
    pub fn select(&self, paths: &[PathBuf]) -> Result<Selection> {
        let paths = paths.iter().map(|path| self.repo_path(path));
        let paths: Option<Vec<_>> = paths.collect::<Result<Vec<_>>>()?.into_iter().collect();
        Ok(paths
            .filter(|paths| !paths.is_empty())
            .map_or(Selection::Everything, Selection::Only))
    }

    /// Converts `path`, relative to the command's folder, to a path in the worktree; `None` for the
    /// root itself. The path need not exist, and a link in its last component is not followed.
    pub fn repo_path(&self, path: &Path) -> Result<Option<RepoPath>> {
        let dir = &self.location.dir;
        let mut absolute = dir.canonicalize().map_err(Error::file(dir))?;
        for component in path.components() {
            match component {
                Component::ParentDir => _ = absolute.pop(),
                Component::CurDir => {}
                other => absolute.push(other),
            }
        }
        // The root may have been reached through a link, as /tmp is on macOS.
        let is_root = |dir: &&Path| {
            dir.canonicalize()
                .is_ok_and(|dir| dir == self.worktree.root())
        };
        let root = absolute.ancestors().filter(is_root).last();
        let inside = root.and_then(|root| absolute.strip_prefix(root).ok());
        let outside = || Error::PathOutside(path.to_owned());
        match inside.ok_or_else(outside)?.as_os_str().as_encoded_bytes() {
            b"" => Ok(None),
            bytes => RepoPath::new(bytes).map(Some).ok_or_else(outside),
        }
    }

    /// The main worktree's folder, which gives the repository its name.
    pub fn main_root(&self) -> PathBuf {
        self.worktree
            .root_of("")
            .unwrap_or_else(|| self.root().to_owned())
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// The root folder of the worktree with this name, or `None` if it is gone.
    pub fn root_of(&self, worktree: &str) -> Option<PathBuf> {
        if worktree == Run::AWAY {
            return None;
        }
        self.worktree.root_of(worktree)
    }
}
