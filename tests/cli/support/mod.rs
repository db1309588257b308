//! What the tests share.

pub mod files;
mod sandbox;

pub use sandbox::{Sandbox, wait_until};
