//! What Belay knows of each coding agent.

pub mod event;
pub mod process;
