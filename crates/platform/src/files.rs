//! Listing a folder, and leaving a mark on one.

use std::ffi::CStr;
use std::os::fd::BorrowedFd;
use std::path::Path;

use rustix::fs::{FileType, XattrFlags};

const MARKER: &str = "user.belay";

/// Calls `visit` with the name, type and inode of all in `dir`, `.` and `..` included.
#[cfg(target_os = "linux")]
pub fn list(
    dir: BorrowedFd<'_>,
    mut visit: impl FnMut(&CStr, FileType, u64),
) -> rustix::io::Result<()> {
    let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
    let mut entries = rustix::fs::RawDir::new(dir, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = entry?;
        visit(entry.file_name(), entry.file_type(), entry.ino());
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn list(
    dir: BorrowedFd<'_>,
    mut visit: impl FnMut(&CStr, FileType, u64),
) -> rustix::io::Result<()> {
    for entry in rustix::fs::Dir::read_from(dir)? {
        let entry = entry?;
        visit(entry.file_name(), entry.file_type(), entry.ino());
    }
    Ok(())
}

pub fn set_marker(dir: &Path, bytes: &[u8]) {
    if rustix::fs::setxattr(dir, MARKER, bytes, XattrFlags::empty()).is_err() {
        // An outdated marker would mislead.
        let _ = rustix::fs::removexattr(dir, MARKER);
    }
}

pub fn marker(dir: &Path) -> Option<Vec<u8>> {
    let mut bytes = vec![0; 4096];
    let length = rustix::fs::getxattr(dir, MARKER, &mut bytes[..]).ok()?;
    bytes.truncate(length);
    Some(bytes)
}
