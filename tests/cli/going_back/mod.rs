//! `rewind`, `undo` and `fork`.

mod fork;
mod killed;
mod refusals;
mod rewind;
mod undo;
mod upstream;

/// Makes git forget every commit that no branch reaches.
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";
