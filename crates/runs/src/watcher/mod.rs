//! The watcher: a background process for one worktree, which a hook starts and which ends by itself.
//!
//! It records the events of tools for their hooks, from the folders that have changed. It also takes a
//! step after each burst of edits, and runs the `auto` checks. A hook that gets no answer from it, for
//! whatever reason, does the work itself.

mod address;
mod auto_checks;
pub(crate) mod bursts;
pub mod client;
mod edits;
mod kept_repo;
pub mod missed;
mod protocol;
pub mod server;

use belay_history::command::RECORDING_VARIABLE;
use belay_history::config::UserConfig;
use belay_history::repo::Repo;

pub use self::protocol::Status;

/// Set to `off`, it keeps hooks from starting or using a watcher.
pub const WATCH_VARIABLE: &str = "BELAY_WATCH";

/// Whether the repository's settings, the user's and the environment all allow a watcher.
pub fn is_enabled(repo: &Repo) -> bool {
    repo.config.watch.enabled
        && is_allowed_by_environment()
        && UserConfig::load().map_or(true, |user| user.watch.enabled)
}

/// A recorded program has none: its recorder watches the worktree already.
fn is_allowed_by_environment() -> bool {
    let is_off = |value: std::ffi::OsString| {
        ["off", "0", "false", "no"]
            .iter()
            .any(|word| value.eq_ignore_ascii_case(word))
    };
    !std::env::var_os(WATCH_VARIABLE).is_some_and(is_off)
        && std::env::var_os(RECORDING_VARIABLE).is_none()
}
