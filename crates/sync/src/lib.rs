//! Pushes runs to a remote, and pulls them from one. `docs/teams.md` describes the format. Internal
//! to Belay: this interface can change in any release.
//!
//! A run on a remote is a numbered series of pushes, each of which adds to the one before. A push
//! stores its objects, and then its reference, which only one writer can create.

pub mod bucket;
mod commits;
mod content;
mod digests;
mod download;
mod error;
mod git_storage;
mod import;
mod pack;
mod prompts;
pub mod pull;
pub mod push;
mod reference;
pub mod remote;
pub mod settings;
mod storage;
pub mod task_checkout;
pub mod team;
pub mod team_search;
mod upload;

pub use self::error::{Error, Result};
