//! Building the feed: reading every item, and having the kernel decide what each needs.

pub(crate) mod forge_facts;
mod forge_join;
pub(crate) mod row;
pub(crate) mod survey;
pub(crate) mod undecided;
