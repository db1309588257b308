//! All that Belay knows of each coding agent. Internal to Belay: this interface can change in any
//! release.
//!
//! Each agent has one file in `known/`, which implements the traits of the other modules. Hardly a part has
//! a default, so the compiler names whatever a new agent lacks. The other modules hold what the
//! agents share.

mod error;
pub mod event;
pub mod headless;
pub mod hooks;
mod known;
pub mod past;
pub mod process;
mod profile;
pub mod setup;
pub mod usage;

pub use self::error::{Error, Result};
pub use self::known::{
    HeadlessAgent, detect, hooks_of, installable, past_of, profile, profiles, sender_of, setup_of,
    transcripts_of,
};
pub use self::profile::{HasProfile, Profile};
