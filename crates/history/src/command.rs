//! The programs that `belay run` has recorded, and how each ended.
//!
//! A recorder holds a lock for as long as it lives. A command with no end and no lock was
//! interrupted.

use belay_store::{EntryKind, JournalEntry, Mark, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::command_report::{CommandReport, CommandState};
use crate::conversation::active;
use crate::repo::Repo;
use crate::step::{Exit, Step};
use crate::{Result, steps};

/// How many of a run's latest commands are read.
const RECENT: u32 = 64;

/// A journal entry for the start of a recorded program.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommandStarted {
    pub id: String,
    pub at: Timestamp,
    pub line: String,
}

impl JournalEntry for CommandStarted {
    const KIND: EntryKind = EntryKind::CommandStarted;
}

/// A journal entry for the end of a recorded program.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CommandEnded {
    pub id: String,
    pub at: Timestamp,
    /// How the program ended, or `None` if its recording continued in another run.
    pub exit: Option<Exit>,
}

impl JournalEntry for CommandEnded {
    const KIND: EntryKind = EntryKind::CommandEnded;
}

/// The name of the lock that the recorder of the command `id` holds.
pub fn lock_name(id: &str) -> String {
    format!("command {id}")
}

fn recent_commands(repo: &Repo, run: &Run) -> Result<Vec<(CommandStarted, Option<CommandEnded>)>> {
    let started: Vec<CommandStarted> = repo.store().last_entries(run.id, RECENT)?;
    if started.is_empty() {
        return Ok(Vec::new());
    }
    let ended: Vec<CommandEnded> = repo.store().last_entries(run.id, 2 * RECENT)?;
    let with_end = |start: CommandStarted| {
        let end = ended.iter().find(|end| end.id == start.id);
        (start, end.cloned())
    };
    Ok(started.into_iter().map(with_end).collect())
}

/// The ids of the commands being recorded now.
pub fn running_commands(repo: &Repo, run: &Run) -> Result<Vec<String>> {
    let commands = recent_commands(repo, run)?.into_iter();
    let unended = commands
        .filter(|(_, end)| end.is_none())
        .map(|(start, _)| start.id);
    Ok(unended
        .filter(|id| repo.store().is_locked(&lock_name(id)))
        .collect())
}

/// The commands that are running, and those that failed or were interrupted with no narrative,
/// agent's step or finished command since.
pub fn command_reports(repo: &Repo, run: &Run) -> Result<Vec<CommandReport>> {
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let by_agent = steps::last_marked(repo, run, Mark::ByAgent)?;
    let mut reports = Vec::new();
    let mut is_superseded = false;
    for (start, end) in recent_commands(repo, run)?.into_iter().rev() {
        let state = match end.as_ref().map(|end| end.exit) {
            None if repo.store().is_locked(&lock_name(&start.id)) => Some(CommandState::Running),
            None => Some(CommandState::Interrupted),
            Some(None | Some(Exit::Code(0))) => None,
            Some(Some(exit)) => Some(CommandState::Failed(exit)),
        };
        // A step that was taken while the command ran says nothing about how it ended.
        let is_later = |step: &Step| step.at() > start.at && !step.commands.contains(&start.id);
        // An agent that has continued the work was told of the command in its brief.
        let is_answered = narrative.iter().chain(&by_agent).any(is_later);
        let is_reported =
            |state: &_| *state == CommandState::Running || !is_superseded && !is_answered;
        reports.extend(state.filter(is_reported).map(|state| CommandReport {
            command: start.line,
            agent: None,
            started_at: start.at,
            state,
        }));
        is_superseded |= end.is_some();
    }
    reports.reverse();
    reports.extend(active::load(repo)?.reports(run, narrative.as_ref()));
    reports.sort_by_key(|report| report.started_at);
    Ok(reports)
}

/// The environment variable that is set for a recorded program, to tell it from a person.
pub const RECORDING_VARIABLE: &str = "BELAY_RECORDING";
