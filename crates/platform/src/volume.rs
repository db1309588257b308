//! Telling where a file system is mounted.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether a file system is mounted on the folder at `path`.
pub fn is_mount_point(path: &Path) -> bool {
    let device = |path: &Path| path.metadata().ok().map(|meta| meta.dev());
    let Some(parent) = path.parent() else {
        return true;
    };
    device(path).is_some_and(|own| Some(own) != device(parent)) || is_bind_mount(path)
}

/// A bind mount can have the device of the folder around it.
#[cfg(target_os = "linux")]
fn is_bind_mount(path: &Path) -> bool {
    use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
    statx(CWD, path, AtFlags::empty(), StatxFlags::empty())
        .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
fn is_bind_mount(_: &Path) -> bool {
    false
}
