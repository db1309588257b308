//! What the tests share.

pub mod files;
pub mod http;
pub mod models;
mod sandbox;
pub mod services;
mod terminal;

pub use files::Files;
pub use sandbox::{BELAY_HOOK, Sandbox, wait_until};
pub use terminal::Terminal;
