//! Telling a run's own changes from what it began with, and from other people's.

use belay_store::Run;
use belay_worktree::{Change, RepoPath, Scan, Snapshot, Upstream, mark_newly_ignored};

use crate::repo::Repo;
use crate::{Result, steps};

/// What the run's work is measured from: its first commit, or without git its first step.
pub fn base(repo: &Repo, run: &Run) -> Result<Snapshot> {
    let first = steps::numbered(repo, run, 1)?;
    if first.had_repository() {
        steps::snapshot_before(repo, run, &first)
    } else {
        steps::snapshot_of(repo, run, &first)
    }
}

/// The run's own changes up to `snapshot`. `unrecorded` is upstream work since its last step.
pub fn changes(
    repo: &Repo,
    run: &Run,
    snapshot: &Snapshot,
    unrecorded: &[Upstream],
) -> Result<Vec<Change>> {
    let base = base(repo, run)?;
    let mut changes = repo.objects().compare(&base, snapshot)?;
    if !repo.worktree.is_repository() {
        mark_newly_ignored(&mut changes, &base, snapshot);
    }
    own_changes(
        repo,
        changes,
        &[&steps::upstream_after(repo, run, 0)?, unrecorded].concat(),
    )
}

/// `changes` without bundles and test reports, and without what `upstream` brought.
pub fn own_changes(
    repo: &Repo,
    mut changes: Vec<Change>,
    upstream: &[Upstream],
) -> Result<Vec<Change>> {
    let reports = repo.config.reports();
    changes.retain(|change| !change.path.is_bundle() && !reports.contains(&change.path));
    Ok(repo.objects().without_upstream(changes, upstream)?)
}

/// The uncommitted paths, without bundles and test reports. Staged changes count too, since the
/// checked files must be what a clone of this commit has.
pub fn uncommitted_work(repo: &Repo, scan: &Scan) -> Vec<RepoPath> {
    let reports = repo.config.reports();
    let mut paths = uncommitted(scan);
    paths.retain(|path| !path.is_bundle() && !reports.contains(path));
    paths
}

/// The test reports that differ from HEAD.
pub fn uncommitted_reports(repo: &Repo, scan: &Scan) -> Vec<RepoPath> {
    let reports = repo.config.reports();
    let mut paths = uncommitted(scan);
    paths.retain(|path| reports.contains(path));
    paths
}

/// The paths at which the worktree or the index differs from HEAD, in order.
fn uncommitted(scan: &Scan) -> Vec<RepoPath> {
    let in_worktree = scan.snapshot.uncommitted().map(|(path, _)| path);
    let mut paths: Vec<_> = in_worktree.chain(&scan.staged).cloned().collect();
    paths.sort();
    paths.dedup();
    paths
}
