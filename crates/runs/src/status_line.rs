//! The few facts that fit in a status line. They are read without scanning the worktree.

use belay_evidence::receipt::StoredReceipt;
use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
use belay_history::step_ref::TurnNumber;
use belay_history::{current, steps, turns};
use belay_records::Slug;
use belay_store::Mark;
use serde::Serialize;

use crate::Result;

/// How many of the latest receipts are looked through for a failure.
const RECEIPTS_READ: u32 = 8;

/// The current run, as of its last step.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusLine {
    pub run: Slug,
    pub turn: Option<TurnNumber>,
    pub step: u32,
    /// The latest step on which every check passed.
    pub last_green: Option<u32>,
    /// The checks that failed on the last step.
    pub failed: Vec<CheckName>,
}

/// `None` if no run is current.
pub fn status_line(repo: &Repo) -> Result<Option<StatusLine>> {
    let Some(run) = current::find_run(repo, &repo.worktree.head()?)? else {
        return Ok(None);
    };
    let step = steps::last_step(repo, &run)?.number;
    let receipts: Vec<StoredReceipt> = repo.store().last_entries(run.id, RECEIPTS_READ)?;
    let failures = receipts
        .into_iter()
        .map(|stored| stored.summary)
        .filter(|summary| summary.step == step && summary.outcome.is_failure());
    let mut failed = Vec::from_iter(failures.filter_map(|summary| summary.check));
    failed.sort();
    failed.dedup();
    Ok(Some(StatusLine {
        turn: Some(TurnNumber(turns::count(repo, &run)?)).filter(|turn| turn.0 > 0),
        step,
        last_green: repo.store().last_mark(run.id, Mark::Green)?,
        failed,
        run: run.slug,
    }))
}
