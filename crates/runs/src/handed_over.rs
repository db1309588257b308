//! The files of a run as another machine gets them.

use std::collections::BTreeSet;

use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::steps;
use belay_review::base::Baseline;
use belay_review::change;
use belay_screen::untouched::untouched_files;
use belay_store::Run;
use belay_worktree::{RepoPath, Snapshot};

use crate::{Error, Result};

/// The untracked files of `snapshot` that are not the run's work. A push leaves them out, and the
/// run continues elsewhere without them.
pub fn files_from_before(
    repo: &Repo,
    run: &Run,
    snapshot: &Snapshot,
) -> Result<BTreeSet<RepoPath>> {
    let commits = [steps::numbered(repo, run, 1)?.commit, snapshot.commit];
    let has_commits = (commits.iter().flatten()).all(|it| repo.worktree.has_commit(it.id));
    if !has_commits || untouched_files(repo, run, snapshot)?.is_empty() {
        return Ok(BTreeSet::new());
    }
    Ok(change::change_elsewhere(repo, run, snapshot, Baseline::Local)?.from_before)
}

/// `snapshot` without those of its [`files_from_before`] that the store lacks.
pub fn as_handed_over(repo: &Repo, run: &Run, snapshot: Snapshot) -> Result<Snapshot> {
    let lacking = BTreeSet::from_iter(steps::files_lacking(repo, &snapshot)?);
    if lacking.is_empty() {
        return Ok(snapshot);
    }
    let not_pushed = &files_from_before(repo, run, &snapshot)? & &lacking;
    Ok(snapshot.without(&not_pushed))
}

/// The snapshot of a pulled step, or an error that names the missing commits or files.
pub fn require_restorable(repo: &Repo, run: &Run, step: &Step) -> Result<Snapshot> {
    let commits = steps::commits_lacking(repo, run, step)?;
    let snapshot = steps::intact_snapshot(repo, run, step)?;
    if !commits.is_empty() {
        return Err(Error::CommitsMissing {
            commits,
            branch: step.branch().map(str::to_owned),
        });
    }
    let snapshot = as_handed_over(repo, run, snapshot)?;
    match steps::files_lacking(repo, &snapshot)? {
        files if files.is_empty() => Ok(snapshot),
        files => Err(Error::FilesNotPushed {
            run: run.slug.clone(),
            step: step.number,
            files,
        }),
    }
}
