//! Managing the run and the worktree in which the controller works on a forge's item.

use std::path::Path;

use belay_history::checkpoint::Start;
use belay_history::repo::{Location, Repo};
use belay_history::step::Cause;
use belay_history::target::TargetRun;
use belay_history::{checkpoint, lifecycle, open, pinned_step, steps};
use belay_review::base::Baseline;
use belay_runs::close;
use belay_runs::close::{CloseOptions, Closed};
use belay_store::Run;
use belay_worktree::{GitId, Worktree};

use crate::{Error, Result};

/// Opens or reopens a run in a worktree at `dir`. A new worktree has `branch` at `commit`.
pub fn open_run(repo: &Repo, start: Start, dir: &Path, branch: &str, commit: GitId) -> Result<Run> {
    let is_there = || {
        Worktree::discover(dir)
            .and_then(|found| found.head())
            .is_ok_and(|head| head.branch.as_deref() == Some(branch))
    };
    if !(dir.join(".git").exists() && is_there()) {
        repo.worktree.branch_off_at(dir, branch, commit)?;
    }
    let location = Location {
        dir: dir.to_owned(),
        run: None,
    };
    // The branch may have the bundle of an earlier store, which sealing replaces.
    let named = |slug| {
        Ok(repo
            .store()
            .run_named(&slug)?
            .map_or(TargetRun::New(Some(slug)), TargetRun::Existing))
    };
    let mut item_repo = open::or_create(&location, repo.progress.clone())?;
    item_repo.replace_config(repo.config.clone());
    Ok(checkpoint::start_as(&item_repo, start, named)?.1.run)
}

/// Resets the worktree to `commit`, after a step has saved what was there.
pub fn follow(repo: &Repo, commit: GitId) -> Result<()> {
    let scan = pinned_step::take(repo, Cause::Checkpoint)?.since_step.scan;
    if scan.snapshot.commit.is_some_and(|here| here.id == commit) {
        return Ok(());
    }
    if let Some(skipped) = scan.snapshot.not_portable().first() {
        let cause = format!("no step can keep {}, and it would be lost", skipped.path);
        return Err(Error::usage(cause, "Move it out of the worktree."));
    }
    repo.worktree.reset_to(commit)?;
    Ok(pinned_step::take(repo, Cause::Checkpoint).map(drop)?)
}

/// Closes the run and commits its bundle, replacing one that another store made for the item.
pub fn seal(repo: &Repo) -> Result<Closed> {
    let options = CloseOptions {
        force: false,
        commit: true,
        baseline: Baseline::Forge,
    };
    Ok(close::close(repo, close::plan_close(repo, options)?)?)
}

/// Whether the run was closed, and HEAD has not moved since.
pub fn is_sealed(repo: &Repo, run: &Run) -> Result<bool> {
    Ok(lifecycle::closed_at(repo, run)?.is_some()
        && steps::last_step(repo, run)?.commit == repo.worktree.head()?.commit)
}

/// The commit of the run's last step, unless that step had uncommitted work.
pub fn committed_work(repo: &Repo, run: &Run) -> Result<Option<GitId>> {
    let last = steps::last_step(repo, run)?;
    Ok(last
        .commit
        .filter(|_| !last.checkpoint.fingerprint.git.dirty)
        .map(|commit| commit.id))
}
