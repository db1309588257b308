//! Finding a program.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

fn is_runnable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// `name` may also be a full path, or one from `~`. It is never sought in the present folder.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let home = name.strip_prefix("~/").zip(std::env::home_dir());
    let name = home.map_or_else(|| PathBuf::from(name), |(rest, home)| home.join(rest));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let candidates = std::env::split_paths(&path).map(|dir| dir.join(&name));
    candidates
        .filter(|path| path.is_absolute())
        .find(|path| is_runnable(path))
}
