//! The few facts that fit in a status line. They are read without scanning the worktree.

use std::rc::Rc;

use belay_evidence::receipt::StoredReceipt;
use belay_history::config::checks::CheckName;
use belay_history::current;
use belay_history::open;
use belay_history::repo::Location;
use belay_history::step::Step;
use belay_history::step_ref::TurnNumber;

use belay_records::Slug;
use belay_store::Mark;
use belay_store::{EntryKind, Run, Store};
use belay_worktree::WorktreeLocation;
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
    /// The latest step since then on which a check failed.
    pub failed_at: Option<u32>,
    /// The checks that failed there.
    pub failed: Vec<CheckName>,
}

/// The line for the worktree at `location`. `None` if no run is current.
pub fn status_line(location: &Location) -> Result<Option<StatusLine>> {
    let Some(found) =
        WorktreeLocation::around(&location.dir).filter(|found| Store::exists(&found.store_dir))
    else {
        return Ok(None);
    };
    // Opening git takes longer than all the rest, and an open run on this very branch needs none.
    if let Some((worktree, branch)) = found.name_and_branch().filter(|_| location.run.is_none()) {
        let store = Store::open(&found.store_dir)?;
        if let Some(run) = store.latest_run_on(&worktree, &branch)?
            && !store.has_entry(run.id, EntryKind::Closure)?
        {
            return of_run(&store, run).map(Some);
        }
    }
    let repo = open::existing(location, Rc::new(()))?;
    let run = current::find_run(&repo, &repo.worktree.head()?)?;
    run.map(|run| of_run(repo.store(), run)).transpose()
}

fn of_run(store: &Store, run: Run) -> Result<StatusLine> {
    let step = store
        .last_step::<Step>(run.id)?
        .map_or(0, |step| step.number);
    let receipts: Vec<StoredReceipt> = store.last_entries(run.id, RECEIPTS_READ)?;
    let last_green = store.last_mark(run.id, Mark::Green)?;
    let checks = receipts.into_iter().filter(|stored| stored.is_of_check());
    let mut failures = Vec::from_iter(checks.map(|stored| stored.summary));
    failures.retain(|summary| {
        summary.outcome.is_failure() && summary.check.is_some() && Some(summary.step) >= last_green
    });
    let failed_at = failures.iter().map(|summary| summary.step).max();
    failures.retain(|summary| Some(summary.step) == failed_at);
    let mut failed = Vec::from_iter(failures.into_iter().filter_map(|summary| summary.check));
    failed.sort();
    failed.dedup();
    Ok(StatusLine {
        turn: Some(TurnNumber(store.count_of(run.id, EntryKind::Prompt)?))
            .filter(|turn| turn.0 > 0),
        step,
        last_green,
        failed_at,
        failed,
        run: run.slug,
    })
}
