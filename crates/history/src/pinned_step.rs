//! The step that a check or a review is about.

use belay_store::{Durability, Run};
use belay_worktree::{FolderWatch, Snapshot};

use crate::conversation::active;
use crate::repo::Repo;
use crate::scan::{self, ScanPurpose, ScanSinceStep};
use crate::step::Cause;
use crate::{Result, current, record, step_lock, target};

/// The step that holds the worktree as it is now.
pub struct PinnedStep {
    pub run: Run,
    pub step: u32,
    pub since_step: ScanSinceStep,
    /// The step's files as `git add -A` would have them, with those that it skipped.
    pub pinned: Snapshot,
}

/// Takes a step unless the last one holds the worktree as it is.
pub fn take(repo: &Repo, cause: Cause) -> Result<PinnedStep> {
    take_for(
        repo,
        cause,
        ScanPurpose::recording(&step_lock::lock_for_step(repo)?),
    )
}

/// Like [`take`], for the scans before and after a check, which share `watch`.
pub fn take_watched(repo: &Repo, cause: Cause, watch: &FolderWatch) -> Result<PinnedStep> {
    let _lock = &step_lock::lock_for_step(repo)?;
    take_for(repo, cause, ScanPurpose::Watching { _lock, watch })
}

fn take_for(repo: &Repo, cause: Cause, purpose: ScanPurpose<'_>) -> Result<PinnedStep> {
    if cause != Cause::AfterCheck {
        current::require_named_run_here(repo)?;
    }
    let target = target::target_unless_idle(repo)?;
    let mut since_step = scan::since_last_step(repo, target.run(), purpose)?;
    let pinned = repo.objects().pin(&mut since_step.scan)?;
    let conversations = &mut active::load(repo)?;
    let current = record::ensure_step(repo, conversations, target, since_step, cause.into())?;
    repo.store()
        .write(Durability::Crash, |tx| current.store_rescan(tx, repo))?;
    Ok(PinnedStep {
        run: current.run,
        step: current.number,
        since_step: current.since_step,
        pinned,
    })
}
