//! What a command is about to do to a worktree, for the next one to finish if it is killed.
//!
//! Each is a plain file, so that every command can look for one without opening the database.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use belay_records::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::usage::{entries, remove};
use crate::{Error, Result, Store};

const FOLDER: &str = "intents";

impl Store {
    /// Whether any worktree of the store in `dir` has one.
    pub fn has_intents(dir: &Path) -> bool {
        entries(&dir.join(FOLDER)).next().is_some()
    }

    pub fn set_intent(&self, worktree: &str, intent: &impl Serialize) -> Result<()> {
        let (scratch, bytes) = (self.scratch_dir()?, serde_json::to_vec(intent)?);
        let folder = self.subdir(FOLDER)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&scratch)?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            file.persist(self.intent_path(worktree))?;
            fs::File::open(&folder)?.sync_all()
        };
        write().map_err(Error::at(&folder))
    }

    pub fn intent<T: DeserializeOwned>(&self, worktree: &str) -> Result<Option<T>> {
        let path = self.intent_path(worktree);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(serde_json::from_slice(&read.map_err(Error::at(&path))?)?),
        }
    }

    pub fn drop_intent(&self, worktree: &str) -> Result<()> {
        remove(&self.intent_path(worktree))
    }

    fn intent_path(&self, worktree: &str) -> PathBuf {
        let name = format!("{:.32}", Digest::of(worktree.as_bytes()));
        self.dir.join(FOLDER).join(name)
    }
}
