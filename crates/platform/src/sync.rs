//! Making many files and folders outlast a power cut, without waiting for the disk once for each.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Beyond this many, one sync of the file system costs less, though it also waits for other
/// programs' writes.
const SYNCED_ONE_BY_ONE: usize = 32;

/// Syncs regular files and folders. One that is gone needs no sync.
pub fn sync_paths(paths: &[PathBuf]) -> io::Result<()> {
    let mut synced_devices = Vec::new();
    for path in paths {
        let device = match path.symlink_metadata() {
            Ok(meta) if meta.is_file() || meta.is_dir() => meta.dev(),
            _ => continue,
        };
        if synced_devices.contains(&device) {
            continue;
        }
        match File::open(path) {
            Ok(file) if paths.len() <= SYNCED_ONE_BY_ONE => allow_unsupported(file.sync_all())?,
            // There are many, or its own permissions keep its owner from opening it.
            _ => {
                sync_file_system(path)?;
                synced_devices.push(device);
            }
        }
    }
    Ok(())
}

/// Syncs all that was written to the file system that holds `path`.
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    let opened = path.ancestors().find_map(|path| File::open(path).ok());
    let file = opened.ok_or(io::ErrorKind::PermissionDenied)?;
    allow_unsupported(sync_around(&file))
}

#[cfg(target_os = "linux")]
fn sync_around(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

/// `sync` hands the data to the drive, and `sync_all` has the drive empty its cache.
#[cfg(not(target_os = "linux"))]
fn sync_around(file: &File) -> io::Result<()> {
    rustix::fs::sync();
    file.sync_all()
}

/// Some network and FUSE file systems cannot sync a folder.
fn allow_unsupported(synced: io::Result<()>) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};
    match synced {
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        other => other,
    }
}
