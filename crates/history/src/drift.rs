//! How the worktree has moved since the latest checkpoint.

use std::collections::BTreeSet;

use belay_records::codes;
use belay_worktree::{Ancestry, Change, Commit, Entry, RepoPath, Snapshot};

use crate::Result;
use crate::repo::Repo;
use crate::scan::ScanSinceStep;
use crate::step::{Cause, Reason, Step};

codes! {
    /// How the worktree compares with the latest checkpoint.
    pub enum Drift: "drift" {
        /// The same HEAD, branch and content.
        Clean = "clean",
        /// The checkpoint's work is all still there, and anything new is committed.
        Advanced = "advanced",
        /// Something else has changed; each [`Reason`] says what.
        Diverged = "diverged",
    }
}

/// Classifies the changes since the last step, and gives the reasons for a divergence.
pub fn drift(repo: &Repo, since_step: &ScanSinceStep) -> Result<(Drift, Vec<Reason>)> {
    match &since_step.previous {
        Some((step, then)) => since(repo, step, then, &since_step.scan.changes, since_step),
        None => Ok((Drift::Clean, Vec::new())),
    }
}

/// Like [`drift`], since `step`. Its files were `then`, and `changes` lead from those to the scan's.
pub(crate) fn since(
    repo: &Repo,
    step: &Step,
    then: &Snapshot,
    changes: &[Change],
    since_step: &ScanSinceStep,
) -> Result<(Drift, Vec<Reason>)> {
    let (head, now) = (&since_step.head, &since_step.scan.snapshot);
    let git = &step.checkpoint.fingerprint.git;
    // An imported step may name a commit that git lacks, or no place at all, and may have had
    // changes that are not known.
    let is_unplaced = step.cause == Cause::Imported
        && step.commit.is_none()
        && (git.head.is_some() || git.branch.is_none() || !repo.worktree.is_repository());
    let has_unknown_changes =
        git.dirty && step.cause == Cause::Imported && then.dirty_hash().is_none();
    let is_in_place = step.commit == head.commit && step.branch() == head.branch.as_deref();

    let mut reasons = BTreeSet::new();
    let mut artifacts = step.checkpoint.fingerprint.phase_artifacts.paths();
    if artifacts.any(|path| !repo.root().join(path).exists()) {
        reasons.insert(Reason::ArtifactMissing);
    } else if changes.is_empty() && is_in_place && !is_unplaced && !has_unknown_changes {
        return Ok((Drift::Clean, Vec::new()));
    }
    // Commits that change no file cannot hold what was uncommitted.
    if has_unknown_changes && !is_unplaced && changes.is_empty() {
        reasons.insert(Reason::WorkLost);
    }

    let old = step.commit.map(|c| c.id);
    let new = since_step.head.commit.map(|c| c.id);
    if repo.worktree.is_repository() {
        reasons.extend(match repo.worktree.ancestry(old, new)? {
            _ if is_unplaced => Some(Reason::HistoryUnknown),
            Ancestry::Descends => None,
            Ancestry::Rewritten => Some(Reason::HistoryRewritten),
            Ancestry::Unknown => Some(Reason::HistoryUnknown),
        });
        let is_detached = since_step.head.branch.is_none() && !repo.worktree.is_managed_by_jj();
        reasons.extend(is_detached.then_some(Reason::Detached));
        reasons.extend(
            repo.worktree
                .operation()
                .map(|_| Reason::OperationInProgress),
        );
    } else if step.had_repository() && !is_unplaced || git.head.is_some() {
        reasons.insert(Reason::RepositoryMissing);
    } else if is_unplaced {
        reasons.insert(Reason::HistoryUnknown);
    }

    let is_linear = !reasons.iter().any(|reason| {
        use Reason::*;
        matches!(
            reason,
            HistoryRewritten | HistoryUnknown | RepositoryMissing
        )
    });
    reasons.extend(file_reasons(repo, then, changes, now, is_linear)?);
    let drift = if reasons.is_empty() {
        Drift::Advanced
    } else {
        Drift::Diverged
    };
    Ok((drift, reasons.into_iter().collect()))
}

/// Whether history was rewritten and nothing else happened, as in a rebase or an amend: the files
/// are those of the last step, with other people's commits merged in.
pub fn keeps_the_work(repo: &Repo, since_step: &ScanSinceStep, reasons: &[Reason]) -> Result<bool> {
    if !matches!(
        reasons,
        [Reason::HistoryRewritten] | [Reason::FilesChanged, Reason::HistoryRewritten]
    ) {
        return Ok(false);
    }
    let scan = &since_step.scan;
    let (own, conflicts) =
        repo.objects()
            .beside_upstream(&scan.snapshot, scan.changes.clone(), &scan.upstream)?;
    Ok(own.is_empty() && conflicts.is_empty())
}

/// The reasons for divergence that the changed files give. `is_linear` says that HEAD only gained
/// commits, whose changes then need no explanation.
fn file_reasons(
    repo: &Repo,
    then: &Snapshot,
    changes: &[Change],
    now: &Snapshot,
    is_linear: bool,
) -> Result<BTreeSet<Reason>> {
    let objects = repo.objects();
    let paths = |snapshot: &Snapshot| -> BTreeSet<RepoPath> {
        snapshot
            .uncommitted()
            .map(|(path, _)| path.clone())
            .collect()
    };
    let was_uncommitted = paths(then);
    let is_uncommitted = paths(now);
    let new_commits: Vec<Commit> = match now.commit {
        Some(tip) if !was_uncommitted.is_empty() && then.commit != now.commit => repo
            .worktree
            .commits_between(then.commit.map(|c| c.id), tip.id)?,
        _ => Vec::new(),
    };
    let was_committed = |path: &RepoPath, entry: &Entry| {
        let mut versions = new_commits
            .iter()
            .map(|commit| objects.committed(Some(*commit), path));
        versions.any(|version| version.is_ok_and(|version| entry.is_same_to_git(&version)))
    };

    let mut reasons = BTreeSet::new();
    for change in changes {
        let path = &change.path;
        let is_pending = was_uncommitted.contains(path) && !was_committed(path, &change.before);
        let is_known = !matches!(change.before, Entry::Skipped(_));
        if is_pending
            && is_known
            && change
                .after
                .is_same_to_git(&objects.committed(then.commit, path)?)
        {
            reasons.insert(Reason::WorkLost);
        } else if is_pending
            || is_uncommitted.contains(path)
            || !is_linear
            || then.commit == now.commit
        {
            reasons.insert(Reason::FilesChanged);
        }
    }
    // New commits can leave a file uncommitted that was not, without the file changing.
    if is_linear && !is_uncommitted.is_subset(&was_uncommitted) {
        reasons.insert(Reason::FilesChanged);
    }
    Ok(reasons)
}
