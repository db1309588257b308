//! Deciding, from facts alone, what each run, pull request or issue (an *item*) needs next.
//!
//! Internal to Belay: this interface can change in any release.
//!
//! The crate is `no_std`, so it cannot open a file or read a clock. The same [`Pass`] therefore
//! always gets the same decisions, and [`replay`] shows that it does. Serialized names such as
//! [`Bounds::runs`] call a job, which is one piece of a role's work, a "run".
//!
//! [`Pass`]: belay_records::internal::control::Pass
#![no_std]

extern crate alloc;

mod admission;
mod allowance;
mod config;
mod decide;
mod feed;
mod forge;
mod pass;
mod ruling;

pub use allowance::Allowance;
pub use config::{Bounds, Config, built_in_feed};
pub use decide::decide;
pub use feed::{view_items, view_meta};
pub use pass::{Difference, NewerRule, RULES, decide_all, replay};
