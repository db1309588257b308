//! Small JSON files in the store's folder, for what holds on this machine alone.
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

pub struct StateFile {
    path: PathBuf,
}

impl StateFile {
    /// One that all worktrees share.
    pub fn shared(worktree: &Worktree, kind: &str, key: Digest) -> Result<Self> {
        let folder = worktree.store_dir()?.join(FOLDER);
        let path = folder.join(format!("{kind}-{key:.32}.json"));
        Ok(Self { path })
    }

    pub fn of_worktree(worktree: &Worktree, kind: &str) -> Result<Self> {
        Self::shared(worktree, kind, Digest::of(worktree.name().as_bytes()))
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// `None` if it is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()
    }

    /// Replaces it whole. Only what must outlast a power cut is worth a hook's wait for a sync.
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
