//! Running checks, and storing, signing and judging their receipts.
//!
//! Internal to Belay: this interface can change in any release.

pub mod baseline;
pub mod bisect;
pub mod check;
mod error;
pub mod freshness;
pub mod indicators;
pub mod inputs;
mod isolation;
pub mod junit;
pub mod observed;
pub mod receipt;
pub mod runners;
pub mod signing;
pub mod surroundings;
pub mod test_history;

pub use self::error::{Error, Result};
