//! What the process's environment says: the user's folders, programs on PATH, and the machine.

use std::path::{Path, PathBuf};

/// The value of a variable that names a path. A relative one is ignored, as XDG prescribes.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

pub fn home_dir() -> Option<PathBuf> {
    std::env::home_dir().filter(|path| path.is_absolute())
}

/// Where programs keep the user's settings. It is `~/.config` on macOS too, as for git.
pub fn config_dir() -> Option<PathBuf> {
    path_variable("XDG_CONFIG_HOME").or_else(|| Some(home_dir()?.join(".config")))
}

/// Where programs keep what must last, and is neither a setting nor a document.
pub fn state_dir() -> Option<PathBuf> {
    path_variable("XDG_STATE_HOME").or_else(|| Some(home_dir()?.join(".local/state")))
}

pub fn data_dir() -> Option<PathBuf> {
    path_variable("XDG_DATA_HOME").or_else(|| Some(home_dir()?.join(".local/share")))
}

pub fn cache_dir() -> Option<PathBuf> {
    path_variable("XDG_CACHE_HOME").or_else(|| Some(home_dir()?.join(".cache")))
}

/// `path` with the home folder in the place of its leading `~`. `None` if it has no such start.
pub fn expand_home(path: impl AsRef<Path>) -> Option<PathBuf> {
    let rest = path.as_ref().strip_prefix("~").ok()?;
    Some(home_dir()?.join(rest))
}

/// Finds a program on PATH. `name` may also be a full path, or one from `~`.
///
/// A relative entry of PATH is skipped, so that no file of a checkout can stand in for a program.
pub fn find_program(name: &str) -> Option<PathBuf> {
    find_programs(name).next()
}

/// Like [`find_program`], but gives each one that PATH has, in its order.
pub fn find_programs(name: &str) -> impl Iterator<Item = PathBuf> {
    let name = expand_home(name).unwrap_or_else(|| name.into());
    which::which_all_global(name)
        .into_iter()
        .flatten()
        .filter(|path| path.is_absolute())
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// Whether this process runs as the superuser.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Unsets variables, so that no author, check or git hook inherits them. Call it before any thread
/// is started.
#[allow(
    unsafe_code,
    reason = "children are started in too many places to trust each to leave them out"
)]
pub fn unset_variables(names: impl IntoIterator<Item = impl AsRef<str>>) {
    for name in names
        .into_iter()
        .filter(|name| !name.as_ref().is_empty() && !name.as_ref().contains(['=', '\0']))
    {
        // SAFETY: no other thread reads the environment yet.
        unsafe { std::env::remove_var(name.as_ref()) };
    }
}
