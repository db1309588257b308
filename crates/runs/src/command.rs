//! The programs that `belay run` has recorded, and how each ended.
//!
//! A recorder holds a lock for as long as it lives. A command with no end and no lock was
//! interrupted.

use std::fmt;

use belay_store::{EntryKind, Mark, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Agent, Repo, Result, Step};

/// How many of a run's latest commands are looked at.
const RECENT: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// The status that a shell would report.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code as u8,
            Self::Signal(signal) => 128 | signal as u8,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CommandStarted {
    pub id: String,
    pub at: Timestamp,
    pub line: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct CommandEnded {
    pub id: String,
    pub at: Timestamp,
    /// `None` if it went on in another run.
    pub exit: Option<Exit>,
}

/// A command that whoever goes on with the run should know about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandReport {
    pub command: String,
    /// Whose tool it is; `None` for a program under `belay run`.
    pub agent: Option<Agent>,
    pub started_at: Timestamp,
    #[serde(flatten)]
    pub state: CommandState,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(tag = "state", content = "exit", rename_all = "snake_case")]
pub enum CommandState {
    Running,
    /// Belay, or the agent, died before the command was seen to end.
    Interrupted,
    Failed(Exit),
}

pub(crate) fn lock_name(id: &str) -> String {
    format!("command {id}")
}

impl Repo {
    fn recent_commands(&self, run: &Run) -> Result<Vec<(CommandStarted, Option<CommandEnded>)>> {
        let started: Vec<CommandStarted> =
            self.store()
                .last_entries(run.id, EntryKind::CommandStarted, RECENT)?;
        if started.is_empty() {
            return Ok(Vec::new());
        }
        let ended: Vec<CommandEnded> =
            self.store()
                .last_entries(run.id, EntryKind::CommandEnded, 2 * RECENT)?;
        let with_end = |start: CommandStarted| {
            let end = ended.iter().find(|end| end.id == start.id);
            (start, end.cloned())
        };
        Ok(started.into_iter().map(with_end).collect())
    }

    /// The ids of the commands being recorded now.
    pub(crate) fn running_commands(&self, run: &Run) -> Result<Vec<String>> {
        let commands = self.recent_commands(run)?.into_iter();
        let unended = commands
            .filter(|(_, end)| end.is_none())
            .map(|(start, _)| start.id);
        Ok(unended
            .filter(|id| self.store().is_locked(&lock_name(id)))
            .collect())
    }

    /// Commands that are running, and those that ended badly with nothing said or done since.
    pub(crate) fn command_reports(&self, run: &Run) -> Result<Vec<CommandReport>> {
        let narrative = self.last_marked(run, Mark::Narrative)?;
        let by_agent = self.last_marked(run, Mark::ByAgent)?;
        let (mut reports, mut is_superseded) = (Vec::new(), false);
        for (start, end) in self.recent_commands(run)?.into_iter().rev() {
            let state = match end.as_ref().map(|end| end.exit) {
                None if self.store().is_locked(&lock_name(&start.id)) => {
                    Some(CommandState::Running)
                }
                None => Some(CommandState::Interrupted),
                Some(None | Some(Exit::Code(0))) => None,
                Some(Some(exit)) => Some(CommandState::Failed(exit)),
            };
            // A step from while it ran says nothing about how it ended.
            let is_later = |step: &Step| step.at() > start.at && !step.commands.contains(&start.id);
            // An agent that has gone on with the work had it in its brief.
            let is_answered = narrative.iter().chain(&by_agent).any(is_later);
            let is_news =
                |state: &_| *state == CommandState::Running || !is_superseded && !is_answered;
            reports.extend(state.filter(is_news).map(|state| CommandReport {
                command: start.line,
                agent: None,
                started_at: start.at,
                state,
            }));
            is_superseded |= end.is_some();
        }
        reports.reverse();
        reports.extend(self.conversations()?.reports(run, narrative.as_ref()));
        reports.sort_by_key(|report| report.started_at);
        Ok(reports)
    }
}
