//! Git's own data: objects, the index, branches, reflogs and remotes.

pub(crate) mod blame;
pub(crate) mod branches;
pub(crate) mod command;
pub(crate) mod filters;
pub(crate) mod head_log;
pub(crate) mod history;
pub(crate) mod ignore;
pub(crate) mod index;
pub(crate) mod index_file;
pub(crate) mod lfs;
mod loose;
pub(crate) mod merging;
mod notes;
pub(crate) mod objects;
pub(crate) mod other_objects;
pub(crate) mod refs;
pub(crate) mod reftable;
pub(crate) mod remote;
pub(crate) mod side_repository;
mod transfer;
pub(crate) mod tree;
pub(crate) mod unpublished;
pub(crate) mod version_control;
