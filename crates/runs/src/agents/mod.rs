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

pub(crate) use self::company::ActiveConversations;
pub use self::company::Author;
pub use self::direct::ObservedCheck;
pub use self::event::{
    ConversationId, Event, EventKind, PendingToolOutcome, Reply, Shell, Tool, ToolUse,
};
pub use self::injected::{EDITS_ONLY_VARIABLE, as_belays_words, without_commands};
pub use self::process::Process;
pub use self::prompt::{Prompt, PromptId};
pub use self::site::{AgentReport, HookFailure, HookSite};
use crate::Agent;
