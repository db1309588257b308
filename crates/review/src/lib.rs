//! Rounds of review, as part of a run.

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
mod material;
pub mod out;
mod planner;
pub mod policy;
pub mod prepare;
pub mod record;
pub mod request;
mod roles;
pub mod round;
mod screen;
pub mod state;

pub use self::error::{Error, Result};
