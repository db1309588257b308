//! What a user does to a run: record, inspect, resume, fork, close, verify and report on it.
//!
//! Internal to Belay: this interface can change in any release.
//!
//! Operations are functions over a [`Repo`](belay_history::repo::Repo). They return values for the
//! command line, the MCP server or the web pages to render.

pub mod brief;
mod bundle;
pub mod close;
mod error;
pub mod executable;
pub mod fork;
pub mod handed_over;
pub mod hook;
pub mod imports;
pub mod inspect;
pub mod markdown;
pub mod recorder;
pub mod recover;
pub mod report;
pub mod resume;
pub mod run_state;
pub mod run_summary;
pub mod salvage;
pub mod search;
pub mod status;
pub mod status_line;
pub mod timeline;
pub mod turn_log;
pub mod verify;
pub mod watcher;
pub mod why;

pub use self::error::{Error, Result};
