//! The lock under which a step is taken.

use std::time::Duration;

use crate::repo::{Repo, StepLock};
use crate::{Result, approved_rules};

/// How long to wait for another process's step in the same worktree.
const STEP_PATIENCE: Duration = Duration::from_secs(30);

/// Steps are numbered in the order in which they looked at the files.
pub fn lock_for_step(repo: &Repo) -> Result<StepLock> {
    let name = format!("step {}", repo.worktree.name());
    let store = repo.store();
    let lock = StepLock {
        _step: store.lock(&name, STEP_PATIENCE)?,
        _blobs: store.keep_blobs()?,
    };
    approved_rules::note_rules(repo)?;
    Ok(lock)
}
