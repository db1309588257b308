//! Writes a round's files to the folder that `--out` names.

use std::fs;
use std::io::{self};
use std::path::Path;

use belay_council::Manifest;
use belay_platform::{Durability, Readers};
use serde_json::{Map, Value};

use crate::round::{FILE_NAMES, files};
use crate::{Error, Result};

/// For each of [`FILE_NAMES`], the JSON keys that show that a round wrote the file.
const IDENTIFYING_KEYS: [&[&str]; 3] = [
    &["runId", "subject", "seatUsage", "coverage"],
    &["findings", "seats", "fixed"],
    &["verdict", "blockers", "majors", "minors", "reasons"],
];

/// Removes an earlier round's files, so that its verdict is not mistaken for that of a round that
/// fails to start. Any other file with one of those names is kept, and is an error.
pub fn clear_review_files(dir: &Path) -> Result<()> {
    let mut foreign = None;
    for (name, keys) in FILE_NAMES.into_iter().zip(IDENTIFYING_KEYS) {
        let path = dir.join(name);
        match path.symlink_metadata() {
            Err(_) => {}
            Ok(_) if has_keys(&path, keys) => fs::remove_file(&path).map_err(Error::file(&path))?,
            Ok(_) => foreign = foreign.or(Some(path)),
        }
    }
    foreign.map_or(Ok(()), |path| {
        Err(Error::usage(
            format!(
                "--out would replace {}, which no review by Belay wrote",
                path.display()
            ),
            "Name another folder, or move that file away.",
        ))
    })
}

fn has_keys(path: &Path, keys: &[&str]) -> bool {
    let read = || -> Option<Map<String, Value>> {
        serde_json::from_reader(io::BufReader::new(fs::File::open(path).ok()?)).ok()
    };
    path.is_file() && read().is_some_and(|fields| keys.iter().all(|key| fields.contains_key(*key)))
}

/// Makes `dir` ready for [`write`].
pub(crate) fn open(dir: &Path) -> Result<()> {
    if dir.is_dir() {
        return clear_review_files(dir);
    }
    // Git must ignore the folder, or in the worktree a round's files would make it stale.
    let created = fs::create_dir_all(dir).and_then(|()| fs::write(dir.join(".gitignore"), "*\n"));
    created.map_err(Error::file(dir))
}

pub(crate) fn write(dir: &Path, manifest: &Manifest) -> Result<()> {
    // Write the manifest last: once it says that the round has ended, the other files exist.
    for (name, bytes) in FILE_NAMES.into_iter().zip(files(manifest)?).rev() {
        let path = dir.join(name);
        let written = match bytes {
            Some(bytes) => {
                belay_platform::write_file(&path, &bytes, Readers::Usual, Durability::Unsynced)
            }
            None if path.exists() => fs::remove_file(&path),
            None => Ok(()),
        };
        written.map_err(Error::file(&path))?;
    }
    Ok(())
}
