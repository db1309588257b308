//! What a run was given to do, if it is a task.

use belay_records::internal::control::Item;
use belay_store::{EntryKind, JournalEntry, Run};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::checks::CheckName;
use crate::repo::Repo;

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
