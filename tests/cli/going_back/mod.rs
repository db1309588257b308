//! `rewind`, `undo` and `fork`.

mod copied_commits;
mod detours;
mod durable;
mod fork;
mod ignored;
mod killed;
mod permissions;
mod refusals;
mod rewind;
mod undo;
mod upstream;

/// Makes git forget every commit that no branch reaches.
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";
