//! What the tests share.

#[macro_use]
mod macros;

mod agent;
mod conversation;
mod http;
mod isolation;
mod model;
#[allow(dead_code)]
#[path = "../../cli/support/models.rs"]
pub mod models;
mod process;
mod project;
#[allow(dead_code)]
#[path = "../../cli/support/sandbox.rs"]
mod sandbox;
mod script;
#[allow(dead_code)]
#[path = "../../cli/support/terminal.rs"]
mod terminal;
mod tokens;
mod wire;

pub use self::tokens::{assert_tokens, whole_input};
pub use agent::Agent;
pub use conversation::Conversation;
pub use isolation::isolated;
pub use model::{SUMMARY, asides, play, take_turns};
pub use process::running;
pub use project::{CHECK, CHECK_SCRIPT, Project};
pub use sandbox::{Sandbox, wait_until};
pub use script::{Model, Reply, call, done, in_order, reject, say, shell, throttle, write};
pub use terminal::Terminal;
pub use wire::Request;
