//! Temporary folders that are private, and that do not outlast a killed command for long.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "belay-";
/// Marks a folder as one to delete. Its maker holds a lock on this file, which the system releases
/// however the process ends.
const LOCK_FILE: &str = ".belay-temporary";
const PRIVATE: u32 = 0o700;

/// A folder that only its owner can enter, and that is deleted when dropped.
///
/// If its process is killed, the next one made beside it deletes it, as does [`clear_abandoned`].
#[derive(Debug)]
pub struct TempFolder {
    path: PathBuf,
    /// `None` once the folder is to be kept.
    lock: Option<File>,
}

impl TempFolder {
    /// Makes `belay-PURPOSE-…` in the system's temporary folder.
    pub fn new(purpose: &str) -> io::Result<Self> {
        Self::new_in(&std::env::temp_dir(), purpose)
    }

    pub fn new_in(parent: &Path, purpose: &str) -> io::Result<Self> {
        clear_abandoned(parent);
        let dir = tempfile::Builder::new()
            .prefix(&format!("{PREFIX}{purpose}-"))
            .permissions(Permissions::from_mode(PRIVATE))
            .tempdir_in(parent)?;
        // The file gets its name once it is locked, so nobody takes a new folder for abandoned.
        let (lock, unnamed) = tempfile::NamedTempFile::new_in(&dir)?.into_parts();
        if lock.try_lock().is_ok() {
            unnamed.persist(dir.path().join(LOCK_FILE))?;
        }
        Ok(Self {
            path: dir.keep(),
            lock: Some(lock),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Leaves the folder to the user: neither dropping it nor [`clear_abandoned`] deletes it.
    pub fn keep(&mut self) -> &Path {
        let _ = fs::remove_file(self.path.join(LOCK_FILE));
        self.lock = None;
        &self.path
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        if let Some(lock) = self.lock.take() {
            let _ = delete(&self.path, lock);
        }
    }
}

/// Deletes this user's [`TempFolder`]s in `parent` whose process is gone.
pub fn clear_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    let is_ours = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|meta| {
                meta.is_dir() && meta.uid() == user && meta.mode() & 0o777 == PRIVATE
            })
    };
    let clear = |folder: &Path| -> io::Result<()> {
        let lock_file = folder.join(LOCK_FILE);
        let lock = File::options().write(true).open(&lock_file)?;
        lock.try_lock()?;
        // Its maker may have decided to keep it since the file was opened.
        lock_file.symlink_metadata()?;
        delete(folder, lock)
    };
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(is_ours) {
        // It fails for a folder that is in use or was kept.
        let _ = clear(&entry.path());
    }
}

/// Deletes a temporary folder. The lock file goes last, so that an interrupted deletion is resumed.
fn delete(folder: &Path, lock: File) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path()).or_else(|_| {
                make_writable(entry.path());
                fs::remove_dir_all(entry.path())
            })?;
        } else if entry.file_name() != LOCK_FILE {
            fs::remove_file(entry.path())?;
        }
    }
    // NFS cannot remove a folder in which a deleted file is still open.
    drop(lock);
    fs::remove_dir_all(folder)
}

/// Makes every folder under `top` writable. Some build tools leave read-only folders, which cannot
/// be emptied as they are.
fn make_writable(top: PathBuf) {
    let mut folders = vec![top];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, Permissions::from_mode(PRIVATE));
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a killed process leaves.
    fn abandoned(parent: &Path) -> PathBuf {
        let path = TempFolder::new_in(parent, "x").unwrap().keep().to_owned();
        fs::write(path.join(LOCK_FILE), "").unwrap();
        path
    }

    #[test]
    fn only_abandoned_folders_are_cleared() {
        let parent = tempfile::tempdir().unwrap();
        let in_use = TempFolder::new_in(parent.path(), "x").unwrap();
        let mut kept = TempFolder::new_in(parent.path(), "x").unwrap();
        let kept_path = kept.keep().to_owned();
        drop(kept);
        let namesake = parent.path().join("belay-scratch-backup");
        fs::create_dir(&namesake).unwrap();
        fs::set_permissions(&namesake, Permissions::from_mode(PRIVATE)).unwrap();
        let left = abandoned(parent.path());

        clear_abandoned(parent.path());
        assert!(!left.exists());
        assert!(in_use.path().exists() && kept_path.exists() && namesake.exists());
    }

    #[test]
    fn a_link_is_never_followed() {
        let parent = tempfile::tempdir().unwrap();
        let elsewhere = tempfile::tempdir().unwrap();
        let target = abandoned(elsewhere.path());
        let left = abandoned(parent.path());
        for link in [parent.path().join("belay-x-link"), left.join("link")] {
            std::os::unix::fs::symlink(&target, link).unwrap();
        }
        clear_abandoned(parent.path());
        assert!(!left.exists());
        assert!(target.join(LOCK_FILE).exists());
    }
}
