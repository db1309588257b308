//! Working with the content of snapshots: comparing, reading, merging and hashing it.

mod change_id;
mod compare;
pub(crate) mod merge;
pub(crate) mod needs;
pub(crate) mod patch;
pub(crate) mod read;
mod tree_id;
