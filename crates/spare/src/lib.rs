//! The spare copy of a project: its git folders, its store and its ignored files, kept outside it.
//!
//! Internal to Belay: this interface can change in any release.
//!
//! Git and the store replace or append to their files, so on one file system the copy is made of
//! hard links. Elsewhere it has real copies, and of git's packs only what no remote has.

mod error;
pub mod git;
pub mod ignored;
mod layout;
mod manifest;
mod mirror;
mod packs;
pub mod restore;
mod spare;
mod stored_path;
mod tips;
mod update;
pub mod upkeep;

pub use error::{Error, Result};
pub use manifest::{Branch, Manifest, Notified};
pub use spare::{Project, Spare, spares_dir};
pub use stored_path::StoredPath;
pub use tips::{PrunedTip, pruned_tips};
pub use update::update;
