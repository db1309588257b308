//! Small JSON files in the store's folder, for state that applies to this machine only.
//!
//! They are no part of a run, so they are never pushed. A sandboxed check can read them.

use std::io::{self};
use std::path::PathBuf;

use belay_platform::{Durability, Readers};
use belay_records::Digest;
use belay_worktree::Worktree;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::repo::Repo;
use crate::{Error, Result};

const FOLDER: &str = "checks";

/// Whether the repository has no store, or one that this process cannot write to.
pub fn has_temporary_store(repo: &Repo) -> bool {
    let own = repo.worktree.store_dir();
    !own.is_ok_and(|dir| dir == repo.store().dir())
}

/// A JSON file of local state, named by a kind and a key.
pub struct StateFile {
    path: PathBuf,
}

impl StateFile {
    /// A state file that all worktrees of the repository share.
    pub fn shared(worktree: &Worktree, kind: &str, key: Digest) -> Result<Self> {
        let folder = worktree.store_dir()?.join(FOLDER);
        let path = folder.join(format!("{kind}-{key:.32}.json"));
        Ok(Self { path })
    }

    /// A state file that belongs to this worktree alone.
    pub fn of_worktree(worktree: &Worktree, kind: &str) -> Result<Self> {
        Self::shared(worktree, kind, Digest::of(worktree.name().as_bytes()))
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Reads the file's value. Returns `None` if the file is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()
    }

    /// Replaces the file atomically. Sync only what must survive a power cut, since a hook waits.
    pub fn write(&self, value: &impl Serialize, durability: Durability) -> Result<()> {
        belay_platform::write_file(
            &self.path,
            &serde_json::to_vec(value)?,
            Readers::Owner,
            durability,
        )
        .map_err(Error::file(&self.path))
    }

    pub fn remove(&self) -> Result<()> {
        match std::fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(Error::file(&self.path)),
        }
    }
}
