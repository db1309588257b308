//! Working with the content of snapshots: comparing, reading, merging and hashing it.

mod change_id;
mod combine;
mod compare;
pub(crate) mod hunks;
pub(crate) mod merge;
pub(crate) mod needs;
pub(crate) mod patch;
pub(crate) mod read;
pub(crate) mod renames;
mod tree_id;
