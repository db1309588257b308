//! What any agent's hook tells Belay, and what Belay may answer.

use std::fmt;
use std::path::PathBuf;

use belay_records::Digest;
use belay_records::internal::{Agent, text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::process::{Process, Ticks};

/// The agent's own name for a conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationId(String);

impl ConversationId {
    pub fn new(id: &str) -> Self {
        Self(text::one_line(id, 200))
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One hook call, in a form that is common to all agents.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub agent: Agent,
    pub conversation: ConversationId,
    pub kind: EventKind,
    /// Names the installed hook, since an agent may report one event to several.
    pub route: String,
    /// The agent's process, if the system can identify it.
    pub process: Option<Process>,
    /// When the hook's process started.
    pub hook_started: Ticks,
    /// The agent was started by `belay run`.
    pub is_under_recorder: bool,
    /// The agent is an author that can run no command.
    pub edits_only: bool,
    /// The agent works in another worktree, and gets only that worktree's reply.
    pub is_from_elsewhere: bool,
    /// The command by which the agent should be told to run Belay.
    pub belay: String,
}

impl Event {
    /// The tool that begins, waits for approval or ends.
    pub fn tool(&self) -> Option<&Tool> {
        self.kind.tool()
    }

    /// The command of that tool, if it is a shell.
    pub fn shell(&self) -> Option<&Shell> {
        self.tool()?.shell.as_ref()
    }
}

impl EventKind {
    /// Whether it is about tools, and so comes many times in a turn.
    pub fn is_about_tools(&self) -> bool {
        self.tool().is_some() || matches!(self, Self::NotRun(_))
    }

    /// The tool that begins, waits for approval or ends.
    pub fn tool(&self) -> Option<&Tool> {
        match self {
            Self::BeforeTool(tool) | Self::ApprovalAsked(tool) | Self::AfterTool { tool, .. } => {
                Some(tool)
            }
            _ => None,
        }
    }
}

/// What happened in the agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum EventKind {
    /// The conversation begins, is resumed, or continues from a summary.
    Start,
    /// The context was compacted, at a moment when the agent accepts no reply. An agent that
    /// reports this more than once identifies the summary.
    Compacted {
        summary: Option<Digest>,
    },
    /// The person sent a prompt. `takes_context` says whether the reply can add text for the model.
    Prompt {
        text: String,
        takes_context: bool,
    },
    /// The agent has arranged to be given this prompt later, which is then not the person's.
    Scheduled {
        prompt: String,
    },
    /// A tool that can write is about to run.
    BeforeTool(Tool),
    /// The tool waits for the person's approval. No agent reports that it was given.
    ApprovalAsked(Tool),
    /// Those of these tools that have not reported their end were refused, or wrote nothing.
    NotRun(Vec<Tool>),
    AfterTool {
        tool: Tool,
        exit: Option<i32>,
        takes_context: bool,
    },
    /// The agent is about to end its turn. `can_hold` is false if it cannot be told to continue, or
    /// has been told so already. `answer` is what it last said to the person.
    Stop {
        can_hold: bool,
        answer: Option<String>,
    },
    /// The agent has said this to the person. Only an agent whose stop lacks the text reports it.
    Answered(String),
    /// The person ended the turn.
    Interrupt(PendingToolOutcome),
    End(PendingToolOutcome),
}

/// What became of the tools that asked for approval and have not ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum PendingToolOutcome {
    /// They were refused, and never ran.
    Refused,
    /// They may have been approved, and were cut short.
    Killed,
    /// The agent reports both alike.
    Unknown,
}

/// One call of a tool that can write.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    /// Pairs the start of a call with its end, where the agent has such ids.
    pub id: Option<String>,
    /// A call that this one replaces, and whose end will never be reported.
    pub replaces: Option<String>,
    /// The subagent that makes the call.
    pub subagent: Option<String>,
    pub paths: Vec<PathBuf>,
    /// The tool writes `paths`, and nothing else.
    pub is_editor: bool,
    pub shell: Option<Shell>,
    /// When the tool began to run, after any wait for approval. Some agents report it at the end.
    pub running_since: Option<Timestamp>,
    /// The file as an edit found it, if the agent says that someone else had changed it.
    pub found: Option<Vec<u8>>,
}

impl Tool {
    /// Notes what the tool printed, if it is a shell.
    pub(crate) fn with_output(mut self, output: impl FnOnce() -> Option<String>) -> Self {
        self.set_output(output);
        self
    }

    pub(crate) fn set_output(&mut self, output: impl FnOnce() -> Option<String>) {
        if let Some(shell) = &mut self.shell {
            shell.output = output();
        }
    }
}

/// The command that a shell tool runs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shell {
    pub command: String,
    pub dir: PathBuf,
    /// Belay's path as a shell word, if the agent would run a rewritten command under the same
    /// approvals and sandbox.
    pub wrapper: Option<String>,
    /// What the command printed, as the agent reports it at the end.
    pub output: Option<String>,
}

/// A tool as it is stored: redacted and short.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolUse {
    pub name: String,
    /// Its command, or the files it names.
    pub input: String,
}

impl fmt::Display for ToolUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.name, self.input).trim_end())
    }
}

/// Belay's answer to a hook call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    #[default]
    Nothing,
    /// Text for the model.
    Context(String),
    /// The command to run instead, which yields a receipt of its check.
    Wrap { command: String },
    /// Tells the agent not to stop yet, with the reason.
    Hold(String),
}
