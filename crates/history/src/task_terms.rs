//! What a run was given to do, if it is a task.

use belay_records::internal::control::Item;
use belay_store::{EntryKind, JournalEntry, Run};
use serde::{Deserialize, Serialize};

use crate::config::checks::CheckName;
use crate::repo::Repo;
use crate::step::Cause;
use crate::{Result, steps};

/// The goal, criteria, branch and folder of a task that the controller opened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskTerms {
    pub goal: String,
    /// The `--accept` commands, which must pass besides the declared checks.
    pub criteria: Vec<(CheckName, String)>,
    pub branch: String,
    pub dir: String,
    /// The issue or pull request that the task is for.
    #[serde(default)]
    pub origin: Option<Item>,
}

/// The fields that other crates read of the controller's entries.
#[derive(Serialize, Deserialize)]
struct ControlEntry {
    terms: Option<TaskTerms>,
    public_summary: Option<String>,
}

impl JournalEntry for ControlEntry {
    const KIND: EntryKind = EntryKind::Control;
}

/// The run's latest terms, or `None` if it is not a task.
pub fn of_run(repo: &Repo, run: &Run) -> Result<Option<TaskTerms>> {
    let entries: Vec<ControlEntry> = repo.store().entries(run.id)?;
    Ok(entries.into_iter().rev().find_map(|entry| entry.terms))
}

/// What the task's author last wrote of the change, for anyone to read.
pub fn public_summary(repo: &Repo, run: &Run) -> Result<Option<String>> {
    let entries: Vec<ControlEntry> = repo.store().entries(run.id)?;
    Ok(entries
        .into_iter()
        .rev()
        .find_map(|entry| entry.public_summary))
}

/// Whether the run's goal is a task's text, which is a prompt. A fork inherits that.
pub fn is_goal_a_prompt(repo: &Repo, run: &Run) -> Result<bool> {
    if of_run(repo, run)?.is_some() {
        return Ok(true);
    }
    let Cause::Fork { run: source, .. } = steps::numbered(repo, run, 1)?.cause else {
        return Ok(false);
    };
    match repo.store().run_named(&source)? {
        Some(source) if source.created_at < run.created_at => is_goal_a_prompt(repo, &source),
        // Nothing tells any more where the goal came from.
        _ => Ok(true),
    }
}
