//! What the model is to answer, in terms that hold for every agent.

use serde_json::Value;

use super::Request;

/// Answers each turn.
pub type Model = Box<dyn FnMut(&Request) -> Reply + Send>;

/// Plays the replies in order, and then says "Done." for ever.
pub fn in_order(script: &[Reply]) -> Model {
    let mut replies = Vec::from(script).into_iter();
    Box::new(move |_| replies.next().unwrap_or_else(done))
}

#[derive(Clone)]
pub struct Reply {
    pub action: Action,
    /// Whether to report so many tokens that the agent compacts its history.
    pub fills_context: bool,
}

#[derive(Clone)]
pub enum Action {
    Say(String),
    Shell(String),
    /// Creates a file with the agent's own editing tool.
    Write {
        path: String,
        line: String,
    },
    /// Calls a tool by the name that this agent gives it.
    Call {
        tool: String,
        arguments: Value,
    },
    /// Turns the request down with this message, in a way that no agent retries.
    Reject(String),
    /// Answers with status 429 and this message, in a way that no agent waits out.
    Throttle(String),
}

impl Reply {
    pub fn filling_context(mut self) -> Self {
        self.fills_context = true;
        self
    }
}

impl From<Action> for Reply {
    fn from(action: Action) -> Self {
        let fills_context = false;
        Self {
            action,
            fills_context,
        }
    }
}

pub fn done() -> Reply {
    say("Done.")
}

pub fn say(text: impl ToString) -> Reply {
    Action::Say(text.to_string()).into()
}

pub fn reject(message: &str) -> Reply {
    Action::Reject(message.into()).into()
}

pub fn throttle(message: &str) -> Reply {
    Action::Throttle(message.into()).into()
}

pub fn shell(command: &str) -> Reply {
    Action::Shell(command.into()).into()
}

pub fn write(path: &str, line: &str) -> Reply {
    let (path, line) = (path.into(), line.into());
    Action::Write { path, line }.into()
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    let tool = tool.into();
    Action::Call { tool, arguments }.into()
}
