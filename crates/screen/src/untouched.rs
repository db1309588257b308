//! Untracked files that were in the worktree before a run began, and so are not its work.

use std::collections::BTreeSet;

use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::{Result, steps};
use belay_store::Run;
use belay_worktree::{Entry, RepoPath, Snapshot};

/// The files of the run's first step that were in no commit. A fork has none, since its files are
/// its parent's work.
pub(crate) fn untracked_at_start(repo: &Repo, run: &Run) -> Result<Vec<RepoPath>> {
    let first = steps::numbered(repo, run, 1)?;
    let is_dirty = first.had_repository() && first.checkpoint.fingerprint.git.dirty;
    let mut paths = Vec::new();
    if !is_dirty || matches!(first.cause, Cause::Fork { .. }) {
        return Ok(paths);
    }
    let objects = repo.objects();
    for (path, entry) in steps::snapshot_of(repo, run, &first)?.uncommitted() {
        if matches!(entry, Entry::File(_))
            && objects.committed(first.commit, path)? == Entry::Absent
        {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

/// The files that were untracked when the run began, are unchanged in `now`, and are still neither
/// staged nor committed.
pub fn untouched_files(repo: &Repo, run: &Run, now: &Snapshot) -> Result<BTreeSet<RepoPath>> {
    let mut untouched = BTreeSet::new();
    let untracked = untracked_at_start(repo, run)?;
    if untracked.is_empty() {
        return Ok(untouched);
    }
    let objects = repo.objects();
    let tracking = repo.worktree.tracking()?;
    let then = steps::snapshot_of(repo, run, &steps::numbered(repo, run, 1)?)?;
    for path in untracked {
        if !tracking.is_tracked(&path)
            && objects.committed(now.commit, &path)? == Entry::Absent
            && (objects.entry(&then, &path)?).is_same(&objects.entry(now, &path)?)
        {
            untouched.insert(path);
        }
    }
    Ok(untouched)
}
