//! Writing files whole or not at all, and making them outlast a power cut.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{create_private_dir, permissions};

/// Beyond this many, one sync of the file system costs less, though it also waits for other
/// programs' writes.
const SYNCED_ONE_BY_ONE: usize = 32;

/// Who may read a new file, and enter the folders that are made for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    Owner,
    /// Whoever the umask allows.
    Usual,
}

/// Whether a write waits for the disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// The file and its name are on the disk when the call returns.
    Synced,
    /// A power cut may lose or damage the file. For caches, which are not worth the wait.
    Unsynced,
}

/// Creates or replaces the file at `path`. A link there is replaced, not followed.
pub fn write_file(
    path: &Path,
    bytes: &[u8],
    readers: Readers,
    durability: Durability,
) -> io::Result<()> {
    publish_file(stage(path, bytes, readers)?, path, durability)
}

/// Renames a finished temporary file to `path`, which must be on the same file system.
pub fn publish_file(file: NamedTempFile, path: &Path, durability: Durability) -> io::Result<()> {
    let rename = |file: NamedTempFile| Ok(file.persist(path).map(drop)?);
    match durability {
        Durability::Synced => rename_synced(file, path, rename),
        Durability::Unsynced => rename(file),
    }
}

/// Creates a private file, unless `path` exists. Of two processes that try at once, one writes it.
pub fn create_file_once(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = stage(path, bytes, Readers::Owner)?;
    rename_synced(file, path, |file| match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    })
}

/// Changes one of the user's files from `before` to `after`: through any link, and keeping its
/// owner and mode. It fails if the content is no longer `before`, where `None` stands for no file.
pub fn edit_file(
    path: &Path,
    before: Option<&[u8]>,
    after: &[u8],
    readers: Readers,
) -> io::Result<()> {
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let file = stage(path, after, readers)?;
    if let Ok(meta) = path.metadata() {
        if !meta.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        // Only root may give a file away, and only root would otherwise lock its owner out.
        let _ = fchown(&file, Some(meta.uid()), Some(meta.gid()));
        file.as_file().set_permissions(meta.permissions())?;
    }
    rename_synced(file, path, |file| {
        if fs::read(path).ok().as_deref() != before {
            return Err(io::Error::other("another program has just changed it"));
        }
        Ok(file.persist(path).map(drop)?)
    })
}

/// Writes `bytes` to a temporary file beside `path`.
fn stage(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    let mode = match readers {
        Readers::Owner => create_private_dir(folder).map(|()| 0o600),
        Readers::Usual => fs::create_dir_all(folder).map(|()| 0o666),
    };
    let mut file = tempfile::Builder::new()
        .permissions(permissions(mode?))
        .tempfile_in(folder)?;
    file.write_all(bytes)?;
    Ok(file)
}

/// Syncs `file`, renames it, and syncs its folder. The content goes first, since a rename can reach
/// the disk before it and leave an empty file.
fn rename_synced(
    file: NamedTempFile,
    path: &Path,
    rename: impl FnOnce(NamedTempFile) -> io::Result<()>,
) -> io::Result<()> {
    file.as_file().sync_all()?;
    rename(file)?;
    sync_paths(&[folder_of(path).to_owned()])
}

fn folder_of(path: &Path) -> &Path {
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Syncs regular files and folders, without waiting for the disk once for each of many. One that is
/// gone needs no sync.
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
    allow_unsupported(sync_file_system_of(&file))
}

#[cfg(target_os = "linux")]
fn sync_file_system_of(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

/// `sync` hands the data to the drive, and `sync_all` has the drive empty its cache.
#[cfg(not(target_os = "linux"))]
fn sync_file_system_of(file: &File) -> io::Result<()> {
    rustix::fs::sync();
    file.sync_all()
}

/// Treats an unsupported sync as a success. Some network and FUSE file systems cannot sync a
/// folder.
fn allow_unsupported(synced: io::Result<()>) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};
    match synced {
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        other => other,
    }
}
