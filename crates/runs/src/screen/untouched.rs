//! Untracked files that lay in the worktree before a run, and are none of its work.

use std::collections::BTreeSet;

use belay_store::Run;
use belay_worktree::{Change, Entry, RepoPath, Snapshot};

use crate::{Cause, Repo, Result, Step};

/// Whether the run was opened on work that was there already, rather than to do some.
fn began_on_work(first: &Step) -> bool {
    matches!(
        first.cause,
        Cause::BeforeReview | Cause::BeforeCheck | Cause::Checkpoint
    )
}

/// The files of the run's first step that were in no commit. Those of a fork are its parent's work.
pub(super) fn untracked_at_start(repo: &Repo, run: &Run) -> Result<Vec<RepoPath>> {
    let first = repo.step(run, 1)?;
    let is_dirty = first.had_repository() && first.checkpoint.fingerprint.git.dirty;
    let mut paths = Vec::new();
    if !is_dirty || matches!(first.cause, Cause::Fork { .. }) {
        return Ok(paths);
    }
    let objects = repo.objects();
    for (path, entry) in repo.snapshot(run, &first)?.uncommitted() {
        if matches!(entry, Entry::File(_))
            && objects.committed(first.commit, path)? == Entry::Absent
        {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

/// Those that are the same in `now`, and are still neither staged nor committed.
pub(crate) fn untouched_files(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
) -> Result<BTreeSet<RepoPath>> {
    let mut untouched = BTreeSet::new();
    let untracked = untracked_at_start(repo, run)?;
    if untracked.is_empty() {
        return Ok(untouched);
    }
    let (objects, tracking) = (repo.objects(), repo.worktree.tracking()?);
    let then = repo.snapshot(run, &repo.step(run, 1)?)?;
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

/// The untouched files that are no part of `changes`, which lead to `now`. Where there is no other
/// work they are the work, and they stay so once a review has had them.
pub(crate) fn files_from_before(
    repo: &Repo,
    run: &Run,
    now: &Snapshot,
    changes: &[Change],
) -> Result<BTreeSet<RepoPath>> {
    let mut untouched = untouched_files(repo, run, now)?;
    if untouched.is_empty() {
        return Ok(untouched);
    }
    let others = changes.iter().map(|change| &change.path);
    let others: Vec<_> = others.filter(|path| !untouched.contains(*path)).collect();
    let first = repo.step(run, 1)?;
    // Someone who edits by hand and then asks for a review means the new files too.
    let is_work_in_hand = || -> Result<bool> {
        let uncommitted: BTreeSet<_> = now.uncommitted().map(|(path, _)| path).collect();
        let then = repo.snapshot(run, &first)?;
        let since = repo.own(repo.objects().compare(&then, now)?, &[])?;
        Ok(since.is_empty() && others.iter().any(|path| uncommitted.contains(path)))
    };
    if others.is_empty() || began_on_work(&first) && is_work_in_hand()? {
        return Ok(BTreeSet::new());
    }
    let rounds = repo.rounds(run)?;
    untouched.retain(|path| !rounds.iter().any(|round| round.was_about(path)));
    Ok(untouched)
}
