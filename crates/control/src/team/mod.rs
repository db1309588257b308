//! Working in a team: a shared feed of pushed runs, and items that its workers lease.

pub(crate) mod feed;
pub(crate) mod passes;
pub(crate) mod tasks;
