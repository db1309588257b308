//! Letting a second execution of a check on the same content wait for the first, and share its result.

use std::time::Duration;

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_records::Digest;
use belay_store::Lock;

use super::process::Listener;
use crate::receipt::{Source, StoredReceipt};
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_millis(100);

/// The right to run a check on some content. Its lock's file goes with it.
pub(super) struct Claim(Option<Lock>);

impl Drop for Claim {
    fn drop(&mut self) {
        if let Some(lock) = self.0.take() {
            lock.retire();
        }
    }
}

/// How the wait for another execution ended.
pub(super) enum Waited {
    Shared(Box<StoredReceipt>),
    /// The other execution gave no result for this content.
    InVain,
}

fn lock_name(repo: &Repo, inputs: Digest) -> String {
    format!("check {inputs} in {}", repo.worktree.name())
}

/// Whether a check is running on `inputs` in this worktree.
pub(crate) fn is_running(repo: &Repo, inputs: Digest) -> bool {
    repo.store().is_locked(&lock_name(repo, inputs))
}

/// Claims the execution on `inputs`. `None` if another process has it.
pub(super) fn claim(repo: &Repo, inputs: Digest) -> Result<Option<Claim>> {
    match repo.store().lock(&lock_name(repo, inputs), PATIENCE) {
        Ok(lock) => Ok(Some(Claim(Some(lock)))),
        Err(belay_store::Error::Locked) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Waits for the execution on `inputs` that was running at `since`.
pub(super) fn wait(
    repo: &Repo,
    check: &Check,
    inputs: Digest,
    since: jiff::Timestamp,
    listener: &mut dyn Listener,
) -> Result<Waited> {
    listener.starting(
        check.title(),
        "it is running on these files already; waiting for that result",
    );
    while is_running(repo, inputs) {
        if listener.is_cancelled() {
            return Err(Error::Interrupted);
        }
        std::thread::sleep(PATIENCE);
    }
    let results: Vec<StoredReceipt> = repo.store().receipts_with_inputs(inputs)?;
    let shared = results.into_iter().rfind(|StoredReceipt { summary, .. }| {
        summary.at >= since
            && summary.source == Source::Belay
            && (summary.outcome.is_finished() || summary.outcome.is_failure())
    });
    Ok(shared.map_or(Waited::InVain, |stored| Waited::Shared(Box::new(stored))))
}
