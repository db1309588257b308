//! The flag that pauses every item. It is a file, so it can be set while the database is busy.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use belay_history::repo::Repo;

use crate::{Error, Result};

fn path(repo: &Repo) -> PathBuf {
    repo.store().dir().join("pause")
}

/// Whether work is paused, or `None` if that cannot be read. Callers treat `None` as a pause.
pub(crate) fn is_paused(repo: &Repo) -> Option<bool> {
    match path(repo).symlink_metadata() {
        Ok(meta) => meta.is_file().then_some(true),
        Err(error) => (error.kind() == ErrorKind::NotFound).then_some(false),
    }
}

pub(crate) fn set_paused(repo: &Repo, wanted: bool) -> Result<()> {
    let path = path(repo);
    match (is_paused(repo), wanted) {
        (Some(false), true) => belay_platform::create_file_once(&path, b""),
        (Some(true) | None, false) => fs::remove_file(&path).or_else(|_| fs::remove_dir(&path)),
        _ => Ok(()),
    }
    .map_err(Error::file(&path))
}
