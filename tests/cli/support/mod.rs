//! What the tests share.

pub mod files;
mod sandbox;
mod terminal;

pub use sandbox::{Sandbox, wait_until};
pub use terminal::Terminal;
