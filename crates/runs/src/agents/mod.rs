//! Recording agents through their hooks.

mod company;
mod conversation;
mod direct;
mod elsewhere;
mod event;
mod found;
mod hear;
mod hidden;
mod injected;
mod process;
mod prompt;
mod reach;
mod site;
mod split;

pub use self::company::Author;
pub(crate) use self::company::Company;
pub use self::direct::Observed;
pub use self::event::{ConversationId, Event, Fate, Happening, Reply, Shell, Tool, ToolUse};
pub use self::injected::{EDITS_ONLY_VARIABLE, as_belays_words, without_commands};
pub use self::process::Process;
pub use self::prompt::{Prompt, PromptId};
pub use self::site::{AgentReport, HookFailure, HookSite};
use crate::Agent;
