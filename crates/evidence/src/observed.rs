//! Executions of a check's command that an agent ran itself, and a hook reported.

use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
use belay_records::internal::Agent;
use belay_store::{EntryKind, JournalEntry, Run};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;

/// An execution by an agent that gave no receipt, as when a pipe hid its exit status.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObservedCheck {
    pub check: CheckName,
    pub agent: Agent,
    pub at: Timestamp,
    pub step: u32,
    /// The exit status, as the agent reported it.
    pub exit: Option<i32>,
}

impl JournalEntry for ObservedCheck {
    const KIND: EntryKind = EntryKind::Observed;
}

impl ObservedCheck {
    /// Whether this reports the same execution as `other`, with at least as much detail.
    pub fn covers(&self, other: &Self) -> bool {
        (&self.check, self.agent, self.step) == (&other.check, other.agent, other.step)
            && (other.exit.is_none() || other.exit == self.exit)
    }

    pub fn describe(&self) -> String {
        let exit = self.exit.map(|exit| format!(", reporting exit {exit}"));
        format!(
            "observed, not evidence: {} ran it at step {}{}",
            self.agent,
            self.step,
            exit.unwrap_or_default()
        )
    }
}

const RECENT: u32 = 16;

/// The run's observed executions from step `first` on, oldest first. One that was reported twice is
/// listed once.
pub fn observed_from(repo: &Repo, run: &Run, first: u32) -> Result<Vec<ObservedCheck>> {
    let mut all: Vec<ObservedCheck> =
        repo.store()
            .entries_between(run.id, (first, u32::MAX), u32::MAX)?;
    all.reverse();
    all.dedup_by(|earlier, later| later.covers(earlier));
    all.reverse();
    Ok(all)
}

/// The latest observed execution of `check`, among the run's last few.
pub fn last_observed(repo: &Repo, run: &Run, check: &CheckName) -> Result<Option<ObservedCheck>> {
    let recent: Vec<ObservedCheck> = repo.store().last_entries(run.id, RECENT)?;
    Ok(recent
        .into_iter()
        .rfind(|observed| observed.check == *check))
}
