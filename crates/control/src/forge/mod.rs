//! Reading pull requests and issues, and the forms of what is written to them.
//!
//! An item is *served* if the repository has Belay work on it, usually by a label. It then gets a
//! local run like a task's, and what must outlive the store is in a *ledger* on the forge. To
//! *seal* the item is to close that run and commit its bundle.

pub(crate) mod cache;
pub(crate) mod goal;
pub(crate) mod item;
pub(crate) mod link;
pub(crate) mod posts;
pub(crate) mod read;
pub(crate) mod reply;
pub(crate) mod worktree;
