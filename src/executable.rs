//! Finds the path of the running `belay` executable.

use std::io;
use std::path::{Path, PathBuf};

use belay_platform::find_program;

/// The `belay` on PATH, if it is this one.
pub fn own_entry_on_path() -> Option<PathBuf> {
    let own = std::env::current_exe().ok()?.canonicalize().ok()?;
    find_program("belay").filter(|found| found.canonicalize().is_ok_and(|found| found == own))
}

/// The path of this executable. It prefers the entry on PATH, because a package manager's link
/// outlasts an upgrade and the file behind it does not.
pub fn path() -> io::Result<PathBuf> {
    own_entry_on_path().map_or_else(std::env::current_exe, Ok)
}

/// Quotes `path` as one shell word. Returns `None` if a settings file cannot hold it.
pub fn as_word(path: &Path) -> Option<String> {
    Some(shlex::try_quote(path.to_str()?).ok()?.into_owned())
}

/// The shortest way for a shell with this environment to start this program.
pub fn name_in_shell() -> String {
    let elsewhere = own_entry_on_path()
        .is_none()
        .then(|| as_word(&path().ok()?));
    elsewhere.flatten().unwrap_or_else(|| "belay".to_owned())
}
