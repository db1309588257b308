//! The copy of the last checkpoint that the worktree's root folder keeps, which outlives the store.

use std::time::UNIX_EPOCH;

use belay_records::{Checkpoint, PhaseArtifacts};
use belay_worktree::Worktree;

use crate::Result;
use crate::repo::Repo;
use crate::step::Step;

/// The last checkpoint taken here, if the repository that held it has been deleted.
///
/// Call this only where there are no runs: a missing commit then means that `.git` is a new one.
pub fn lost_checkpoint(worktree: &Worktree) -> Option<Checkpoint> {
    let checkpoint: Checkpoint = serde_json::from_slice(&worktree.marker()?).ok()?;
    let git = &checkpoint.fingerprint.git;
    let had_repository = git.head.is_some() || git.branch.is_some();
    let head = git.head.as_ref().and_then(|head| head.parse().ok());
    let is_gone = !worktree.is_repository() || head.is_some_and(|id| worktree.commit(id).is_err());
    (had_repository && is_gone).then_some(checkpoint)
}

/// Copies the step's checkpoint, without its prose, to the worktree's root folder. The store is
/// deleted with `.git`, and this copy lets `resume` report the loss.
pub(crate) fn leave_marker(repo: &Repo, step: &Step) {
    let mut current = step.checkpoint.clone();
    current.soft = None;
    current.artifact_ids.truncate(2);
    current.fingerprint.phase_artifacts = PhaseArtifacts::default();
    if let Ok(bytes) = serde_json::to_vec(&current) {
        repo.worktree.set_marker(&bytes);
    }
}

/// The marker's checkpoint if the store lacks that step, as after losing its write-ahead log. If
/// the marker matches `expected`, the store is not searched.
pub fn lost_last_step(repo: &Repo, expected: Option<&Step>) -> Result<Option<Checkpoint>> {
    let marker = repo.worktree.marker();
    let last = marker.and_then(|bytes| serde_json::from_slice::<Checkpoint>(&bytes).ok());
    let is_expected =
        |last: &Checkpoint| expected.is_some_and(|step| step.checkpoint.id == last.id);
    let Some(last) = last.filter(|last| !is_expected(last)) else {
        return Ok(None);
    };
    let runs = repo.store().runs()?;
    for run in &runs {
        if !repo
            .store()
            .steps_by_id::<Step>(run.id, last.id.as_str())?
            .is_empty()
        {
            return Ok(None);
        }
    }
    // The person may have started a new store on purpose, after that step.
    let made = repo.store().dir().metadata().and_then(|dir| dir.created());
    let made = made
        .ok()
        .and_then(|made| made.duration_since(UNIX_EPOCH).ok());
    let is_older = made.is_some_and(|made| made < last.created_at.as_duration().unsigned_abs());
    // A backup that was put back is a new folder with old runs.
    let has_older_run = runs.iter().any(|run| run.created_at <= last.created_at);
    Ok((is_older || has_older_run).then_some(last))
}
