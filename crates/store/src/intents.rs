//! Intents: what a command is about to do to a worktree, so that the next command can finish the
//! work if this one is killed.
//!
//! Each is a plain file, so that every command can check for one without opening the database.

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
    /// Whether any worktree of the store in `dir` has an intent.
    pub fn has_intents(dir: &Path) -> bool {
        entries(&dir.join(FOLDER)).next().is_some()
    }

    pub fn set_intent(&self, worktree: &str, intent: &impl Serialize) -> Result<()> {
        let mut file = self.new_file()?;
        let path = self.intent_path(worktree);
        let written = file.write_all(&serde_json::to_vec(intent)?);
        written.map_err(Error::at(&path))?;
        self.put_file(file, &path)
    }

    pub fn intent<T: DeserializeOwned>(&self, worktree: &str) -> Result<Option<T>> {
        let path = self.intent_path(worktree);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => Ok(serde_json::from_slice(&read.map_err(Error::at(&path))?)?),
        }
    }

    /// The intents of all worktrees. Unreadable ones are skipped.
    pub fn intents<T: DeserializeOwned>(&self) -> Vec<T> {
        let read = |file: fs::DirEntry| serde_json::from_slice(&fs::read(file.path()).ok()?).ok();
        entries(&self.dir.join(FOLDER)).filter_map(read).collect()
    }

    pub fn drop_intent(&self, worktree: &str) -> Result<()> {
        remove(&self.intent_path(worktree))
    }

    fn intent_path(&self, worktree: &str) -> PathBuf {
        let name = format!("{:.32}", Digest::of(worktree.as_bytes()));
        self.dir.join(FOLDER).join(name)
    }
}
