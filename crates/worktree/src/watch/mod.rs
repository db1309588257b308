//! Watching the worktree for changes.

#[cfg(test)]
mod differential_test;
mod file_events;
pub(crate) mod folder_watch;
mod kept_walk;
pub(crate) mod rewrites;
pub(crate) mod tracker;
