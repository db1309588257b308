//! The description of a running or failed command, for a brief or a status.

use belay_records::internal::Agent;
use belay_records::internal::text::one_line;
use jiff::Timestamp;
use serde::Serialize;

use crate::step::Exit;

/// A command that whoever goes on with the run should know about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandReport {
    pub command: String,
    /// The agent whose tool this is; `None` for a program under `belay run`.
    pub agent: Option<Agent>,
    pub started_at: Timestamp,
    #[serde(flatten)]
    pub state: CommandState,
}

/// Why a command is reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "state", content = "exit", rename_all = "snake_case")]
pub enum CommandState {
    Running,
    /// Belay, or the agent, died before the command was seen to end.
    Interrupted,
    Failed(Exit),
}

impl CommandReport {
    /// Describes the command and its state in one line, with the command cut to `limit` bytes.
    pub fn describe(&self, limit: usize) -> String {
        let command = one_line(&self.command, limit);
        let by = self
            .agent
            .map(|agent| format!(" in {agent}"))
            .unwrap_or_default();
        match self.state {
            CommandState::Running if self.agent.is_some() => {
                format!("`{command}`{by} has not ended: it is running, or was interrupted")
            }
            CommandState::Running => format!("`{command}` is being recorded"),
            CommandState::Interrupted => {
                format!("`{command}`{by} was interrupted: Belay did not see it end")
            }
            CommandState::Failed(exit) => format!("`{command}` ended with {exit}"),
        }
    }
}
