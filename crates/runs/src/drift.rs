//! How the worktree has moved since the latest checkpoint.

use std::collections::BTreeSet;

use belay_records::codes;
use belay_worktree::{Ancestry, Commit, Entry, RepoPath, Snapshot};

use crate::observe::ScanSinceStep;
use crate::{Repo, Result};

codes! {
    pub enum Drift: "drift" {
        /// The same HEAD, branch and content.
        Clean = "clean",
        /// The checkpoint's work is all still there, and anything new is committed.
        Advanced = "advanced",
        Diverged = "diverged",
    }
}

codes! {
    /// Why a worktree has diverged.
    pub enum Reason: "reason" {
        FilesChanged = "files_changed",
        HistoryRewritten = "history_rewritten",
        HistoryUnknown = "history_unknown",
        WorkLost = "work_lost",
        ArtifactMissing = "artifact_missing",
        Detached = "detached",
        OperationInProgress = "operation_in_progress",
        RepositoryMissing = "repository_missing",
    }
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::FilesChanged => "files changed",
            Self::HistoryRewritten => "history was rewritten",
            Self::HistoryUnknown => "git no longer has the checkpoint's commit",
            Self::WorkLost => "uncommitted changes were discarded",
            Self::ArtifactMissing => "a phase artifact is gone",
            Self::Detached => "HEAD is detached",
            Self::OperationInProgress => "a git operation is in progress",
            Self::RepositoryMissing => "the git repository is gone",
        }
    }

    pub fn explain_all(reasons: &[Self]) -> String {
        let explanations: Vec<_> = reasons.iter().map(|reason| reason.explanation()).collect();
        explanations.join("; ")
    }
}

impl Repo {
    pub(crate) fn drift(&self, since_step: &ScanSinceStep) -> Result<(Drift, Vec<Reason>)> {
        let Some((step, then)) = &since_step.previous else {
            return Ok((Drift::Clean, Vec::new()));
        };
        let mut reasons = BTreeSet::new();
        let mut artifacts = step.checkpoint.fingerprint.phase_artifacts.paths();
        if artifacts.any(|path| !self.has_file(path)) {
            reasons.insert(Reason::ArtifactMissing);
        } else if since_step.is_unchanged() {
            return Ok((Drift::Clean, Vec::new()));
        }

        let (old, new) = (
            step.commit.map(|c| c.id),
            since_step.head.commit.map(|c| c.id),
        );
        if self.worktree.is_repository() {
            reasons.extend(match self.worktree.ancestry(old, new)? {
                Ancestry::Descends => None,
                Ancestry::Rewritten => Some(Reason::HistoryRewritten),
                Ancestry::Unknown => Some(Reason::HistoryUnknown),
            });
            reasons.extend(since_step.head.branch.is_none().then_some(Reason::Detached));
            reasons.extend(
                self.worktree
                    .operation()
                    .map(|_| Reason::OperationInProgress),
            );
        } else if step.had_repository() {
            reasons.insert(Reason::RepositoryMissing);
        }

        let is_linear = !reasons.iter().any(|reason| {
            use Reason::*;
            matches!(
                reason,
                HistoryRewritten | HistoryUnknown | RepositoryMissing
            )
        });
        reasons.extend(self.fate_of_files(since_step, then, is_linear)?);
        let drift = if reasons.is_empty() {
            Drift::Advanced
        } else {
            Drift::Diverged
        };
        Ok((drift, reasons.into_iter().collect()))
    }

    /// `is_linear` says that HEAD only gained commits, whose changes then need no explanation.
    fn fate_of_files(
        &self,
        since_step: &ScanSinceStep,
        then: &Snapshot,
        is_linear: bool,
    ) -> Result<BTreeSet<Reason>> {
        let (objects, now) = (self.objects(), &since_step.scan.snapshot);
        let paths = |snapshot: &Snapshot| -> BTreeSet<RepoPath> {
            snapshot
                .uncommitted()
                .map(|(path, _)| path.clone())
                .collect()
        };
        let (was_uncommitted, is_uncommitted) = (paths(then), paths(now));
        let new_commits: Vec<Commit> = match now.commit {
            Some(tip) if !was_uncommitted.is_empty() && then.commit != now.commit => self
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
        for change in &since_step.scan.changes {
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
}
