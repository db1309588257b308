//! The run in which the controller works on a pull request or an issue.

use std::path::Path;

use belay_store::Run;
use belay_worktree::{Commit, GitId, Worktree};

use crate::target::TargetRun;
use crate::{Cause, Closed, Error, Location, Repo, Result, Start};

impl Repo {
    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    /// From here on, its change is all that it has beyond the default branch of `origin`.
    pub fn set_served(&mut self, is_served: bool) {
        self.is_served = is_served;
    }

    /// Of its default branch, as last fetched.
    pub fn origin_tip(&self) -> Option<Commit> {
        let name = self.worktree.default_branch()?;
        self.worktree
            .revision(&format!("refs/remotes/origin/{name}"))
    }

    /// Opens a run, or takes it up again, in a worktree at `dir` that has `branch` at `commit`.
    pub fn open_apart(&self, start: Start, dir: &Path, branch: &str, commit: GitId) -> Result<Run> {
        let is_there = || {
            Worktree::discover(dir)
                .and_then(|found| found.head())
                .is_ok_and(|head| head.branch.as_deref() == Some(branch))
        };
        if !(dir.join(".git").exists() && is_there()) {
            self.worktree.branch_off_at(dir, branch, commit)?;
        }
        let location = Location {
            dir: dir.to_owned(),
            run: None,
        };
        // The branch may have the bundle of an earlier store, which sealing replaces.
        let named = |slug| {
            Ok(self
                .store()
                .run_named(&slug)?
                .map_or(TargetRun::New(Some(slug)), TargetRun::Existing))
        };
        let mut apart = Self::create(&location, self.progress.clone())?;
        apart.replace_config(self.config.clone());
        Ok(apart.start_as(start, named)?.1.run)
    }

    /// Puts the worktree at `commit`. A step keeps what was there.
    pub fn follow(&self, commit: GitId) -> Result<()> {
        let scan = self.pinned_step(Cause::Checkpoint)?.since_step.scan;
        if scan.snapshot.commit.is_some_and(|here| here.id == commit) {
            return Ok(());
        }
        if let Some(skipped) = scan.snapshot.skipped().first() {
            let cause = format!("no step can keep {}, and it would be lost", skipped.path);
            return Err(Error::usage(cause, "Move it out of the worktree."));
        }
        self.worktree.reset_to(commit)?;
        self.pinned_step(Cause::Checkpoint).map(drop)
    }

    /// Closes the run. Its bundle replaces one that the same item got from another store.
    pub fn seal(&self) -> Result<Closed> {
        self.close(self.plan_closing(false, true)?, true)
    }

    /// Whether the run was closed, and HEAD has not moved since.
    pub fn is_sealed(&self, run: &Run) -> Result<bool> {
        Ok(self.closed_at(run)?.is_some()
            && self.last_step(run)?.commit == self.worktree.head()?.commit)
    }

    /// The commit of its last step, unless that had uncommitted work.
    pub fn committed_work(&self, run: &Run) -> Result<Option<GitId>> {
        let last = self.last_step(run)?;
        Ok(last
            .commit
            .filter(|_| !last.checkpoint.fingerprint.git.dirty)
            .map(|commit| commit.id))
    }
}
