//! A private temporary folder for each store, for what cannot be written into the store itself.

use std::io;
use std::path::{Path, PathBuf};

use belay_platform::FileMetadata;
use belay_records::Digest;

/// The places for the folder, best first. A sandbox may have a `TMPDIR` that it cannot write to.
fn candidates(store_dir: &Path) -> Vec<PathBuf> {
    let name = format!(
        "belay-{:.16}",
        Digest::of(store_dir.as_os_str().as_encoded_bytes())
    );
    let mut dirs = vec![
        std::env::temp_dir().join(&name),
        Path::new("/tmp").join(&name),
    ];
    dirs.dedup();
    dirs
}

/// Whether `dir` is a private folder of this user. Anyone can create that name in `/tmp`.
fn is_ours(dir: &Path) -> bool {
    dir.symlink_metadata()
        .is_ok_and(|meta| meta.is_dir() && meta.is_own() && meta.is_private())
}

/// The store's fallback folders that exist and belong to this user.
pub fn existing(store_dir: &Path) -> Vec<PathBuf> {
    let mut dirs = candidates(store_dir);
    dirs.retain(|dir| is_ours(dir));
    dirs
}

/// Deletes the temporary folders that killed commands left, in this store's and in the system's.
pub(crate) fn clear_abandoned(store_dir: &Path) {
    for parent in existing(store_dir).iter().chain([&std::env::temp_dir()]) {
        belay_platform::clear_abandoned(parent);
    }
}

/// Returns a writable fallback folder for the store, and creates it if needed.
pub fn create(store_dir: &Path) -> io::Result<PathBuf> {
    let is_usable = |dir: &PathBuf| {
        if dir.parent().is_some_and(Path::is_dir) {
            let _ = belay_platform::create_private_dir(dir);
        }
        is_ours(dir) && tempfile::tempfile_in(dir).is_ok()
    };
    let usable = candidates(store_dir).into_iter().find(is_usable);
    usable.ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::PermissionDenied,
            "no temporary folder is writable",
        )
    })
}
