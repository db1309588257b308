//! Prepares, runs and stores a run's rounds of review, and decides whether they let it close.
//! Internal to Belay: this interface can change in any release.

pub mod base;
pub mod change;
mod checkout;
pub mod closing;
pub mod cost;
mod earlier;
mod error;
pub mod history;
pub mod hold;
pub mod line_hash;
pub mod out;
mod planner;
pub mod policy;
pub mod prepare;
pub mod record;
pub mod request;
mod roles;
pub mod round;
pub mod state;
mod subject;
mod withhold;

pub use self::error::{Error, Result};
