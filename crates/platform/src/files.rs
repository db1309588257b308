//! What `std::fs` offers only through a system's own traits: owners, modes, links and offsets.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use jiff::Timestamp;
use rustix::fs::{Access, Timespec, Timestamps, UTIME_NOW, XattrFlags};

const MARKER: &str = "user.belay";

/// The parts of a file's metadata that `std` offers only through Unix traits.
pub trait FileMetadata {
    fn inode(&self) -> u64;
    fn device(&self) -> u64;
    fn link_count(&self) -> u64;
    /// The permission bits, with setuid, setgid and sticky.
    fn mode(&self) -> u32;
    fn modified_at(&self) -> Timestamp;
    /// When the content or the metadata last changed. No program can set this time.
    fn changed_at(&self) -> Timestamp;
    /// Whether the file belongs to the user who runs this process.
    fn is_own(&self) -> bool;

    /// Whether only its owner has any access.
    fn is_private(&self) -> bool {
        self.mode() & 0o77 == 0
    }
}

impl FileMetadata for Metadata {
    fn inode(&self) -> u64 {
        self.ino()
    }

    fn device(&self) -> u64 {
        self.dev()
    }

    fn link_count(&self) -> u64 {
        self.nlink()
    }

    fn mode(&self) -> u32 {
        MetadataExt::mode(self) & 0o7777
    }

    fn modified_at(&self) -> Timestamp {
        timestamp(self.mtime(), self.mtime_nsec())
    }

    fn changed_at(&self) -> Timestamp {
        timestamp(self.ctime(), self.ctime_nsec())
    }

    fn is_own(&self) -> bool {
        self.uid() == rustix::process::geteuid().as_raw()
    }
}

/// Converts a file time, clamped to the years that a `Timestamp` holds. A program can set any time.
fn timestamp(seconds: i64, nanos: i64) -> Timestamp {
    let nearest = if seconds < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    Timestamp::new(seconds, nanos as i32).unwrap_or(nearest)
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Creates `path` and the missing folders above it, for their owner alone. It may exist already.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Creates a file, and fails if anything is at `path`. The umask narrows `mode`.
pub fn create_new_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
}

pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn require_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, Access::WRITE_OK)?)
}

/// Reads without moving the file's position, which another process may share.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// Gives `path` the present time by its file system's clock, and returns that time.
pub fn touch(path: &Path) -> io::Result<Timestamp> {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    let file = File::open(path)?;
    rustix::fs::futimens(&file, &times)?;
    Ok(file.metadata()?.modified_at())
}

/// Leaves `bytes` in an extended attribute of the folder, if its file system has those.
pub fn set_marker(dir: &Path, bytes: &[u8]) {
    if rustix::fs::setxattr(dir, MARKER, bytes, XattrFlags::empty()).is_err() {
        // An outdated marker would mislead.
        let _ = rustix::fs::removexattr(dir, MARKER);
    }
}

/// The bytes that [`set_marker`] left on the folder, if any.
pub fn marker(dir: &Path) -> Option<Vec<u8>> {
    let mut bytes = vec![0; 4096];
    let length = rustix::fs::getxattr(dir, MARKER, &mut bytes[..]).ok()?;
    bytes.truncate(length);
    Some(bytes)
}
