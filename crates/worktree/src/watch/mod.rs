//! Watching the worktree for changes.

#[cfg(all(test, target_os = "linux"))]
mod differential_test;
mod file_events;
pub(crate) mod folder_watch;
mod kept_walk;
pub(crate) mod rewrites;
pub(crate) mod tracker;
