//! Reading what an agent's hook sends, and writing the answer.

mod payload;
pub mod tools;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

pub use self::payload::Payload;
use crate::event::{EventKind, Reply};
use crate::process::Process;
use crate::profile::HasProfile;
use crate::usage::UsageSource;

/// How long a hook may work. It is shorter than the timeouts that `init` gives the agents, so that
/// Belay can record what happened.
pub const DEADLINE: Duration = Duration::from_secs(8);

/// The name of a field that a payload needs and lacks.
pub type MissingField = &'static str;

/// The format of one agent's hooks.
pub trait Hooks: HasProfile {
    /// Parses a hook's payload. `None` for an event that Belay has no use for.
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField>;

    /// The process of the agent that sent `payload`. It is the hook's parent, unless an adapter may stand between them.
    fn process(&self, _payload: &Payload<'_>) -> Option<Process> {
        Process::of_agent()
    }

    /// Whether a tool with no reported end surely did not run.
    fn reports_every_tool_end(&self) -> bool;

    /// Whether rewriting this shell command leaves the agent's approvals and sandbox as they are.
    fn can_wrap(&self, call: &ShellCall<'_>) -> bool;

    /// Turns `reply` into the JSON that the agent expects.
    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value;

    /// The answer when Belay has failed. It lets the agent go on, and tells the person if it can.
    fn warn(&self, message: &str) -> Value;
}

/// A shell command that an agent is about to run.
pub struct ShellCall<'a> {
    pub payload: &'a Payload<'a>,
    pub command: &'a str,
    /// The root of the worktree.
    pub root: &'a Path,
    pub agent_process: Option<&'a Process>,
}

/// The parsed content of a hook's payload.
pub struct Report {
    pub conversation: String,
    pub kind: EventKind,
    /// The folders in which the agent may be working, the likeliest first.
    pub dirs: Vec<PathBuf>,
    pub usage: Option<UsageSource>,
}

impl Report {
    /// Builds a report. A tool may work in another worktree than its agent, so its own paths come
    /// first.
    pub(crate) fn new(
        conversation: String,
        kind: EventKind,
        dirs: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let tool = match &kind {
            EventKind::NotRun(tools) => tools.first(),
            other => other.tool(),
        };
        let own = tool.and_then(|tool| {
            let shell = tool.shell.as_ref();
            shell.map(|shell| &shell.dir).or(tool.paths.first())
        });
        let own = own.filter(|path| path.is_absolute()).cloned();
        let mut dirs: Vec<_> = own.into_iter().chain(dirs).collect();
        dirs.dedup();
        Self {
            conversation,
            kind,
            dirs,
            usage: None,
        }
    }
}

/// A warning in the form that most agents show to the person.
pub(crate) fn system_message(message: &str) -> Value {
    json!({ "systemMessage": message })
}
