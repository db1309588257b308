//! The lock under which a step is taken.

use std::time::Duration;

use crate::repo::{Repo, StepLock};
use crate::{Result, approved_rules};

/// How long to wait for another process's step in the same worktree.
const STEP_LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// Takes the worktree's step lock, so that steps are numbered in the order of their scans. It also
/// notes who has changed the rules in `belay.toml`.
pub fn lock_for_step(repo: &Repo) -> Result<StepLock> {
    let name = format!("step {}", repo.worktree.name());
    let store = repo.store();
    let lock = StepLock {
        _step: store.lock(&name, STEP_LOCK_TIMEOUT)?,
        _blobs: store.keep_blobs()?,
    };
    approved_rules::note_rules(repo)?;
    Ok(lock)
}
