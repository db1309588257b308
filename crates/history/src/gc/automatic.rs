//! When `gc` is to run by itself. A hook only decides that, and leaves the work to another process.

use belay_platform::Durability;
use belay_records::Digest;
use belay_spare::upkeep;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Extent, LOCK, gc, usage};
use crate::Result;
use crate::config::bytes;
use crate::repo::Repo;
use crate::spare_copy::{self, Part, ProblemKind};
use crate::state_file::StateFile;

/// After a run that failed or was killed, the next waits this long.
const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(10);

/// The latest automatic run.
#[derive(Serialize, Deserialize)]
enum LastRun {
    StartedAt(Timestamp),
    /// It ended, and left the store with this many bytes.
    Left(u64),
}

fn state_file(repo: &Repo) -> Result<StateFile> {
    StateFile::shared(&repo.worktree, "gc", Digest::of(b""))
}

/// Whether to start [`run`] now. It says so to one caller only, as far as it can tell.
pub fn claim(repo: &Repo) -> Result<bool> {
    let store = usage(repo)?;
    let problem = spare_copy::problem(repo.store().dir(), Part::Repository);
    let spare = spare_copy::existing(repo);
    let is_spare_due = match problem {
        Some(problem) => problem.kind == ProblemKind::Unfinished,
        None => {
            spare.is_some_and(|spare| upkeep::is_due(&spare, bytes(repo.config.limits.spare_mib)))
        }
    };
    if !store.nearly_full && !is_spare_due {
        return Ok(false);
    }
    let file = state_file(repo)?;
    let is_due = match file.read() {
        Some(LastRun::StartedAt(time)) => repo.now().duration_since(time).abs() > RETRY_AFTER,
        // What the last run could not free, the next cannot either.
        Some(LastRun::Left(left)) => is_spare_due || store.bytes > left + store.budget_bytes / 20,
        None => true,
    };
    if !is_due || repo.store().is_locked(LOCK) {
        return Ok(false);
    }
    file.write(&LastRun::StartedAt(repo.now()), Durability::Unsynced)?;
    Ok(true)
}

/// Keeps the store and the spare copies within their limits.
pub fn run(repo: &Repo) -> Result<()> {
    // Without a spare copy there is nowhere to note it, and no need to.
    if spare_copy::existing(repo).is_some() {
        upkeep::note_sweep()?;
    }
    let mut was_over = true;
    while was_over {
        let collected = gc(repo, Extent::BudgetOnly)?;
        // Steps that were taken meanwhile started no run of their own.
        was_over = collected.versions > 0 && usage(repo)?.nearly_full;
    }
    state_file(repo)?.write(&LastRun::Left(usage(repo)?.bytes), Durability::Unsynced)
}
