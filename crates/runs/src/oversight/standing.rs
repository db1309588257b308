//! How the run in this worktree stands: who is at work on it, its change, and the evidence.

use belay_store::{EntryKind, Run};
use belay_worktree::{Change, Entry, GitId, RepoPath, Scan, SkipReason};
use serde::de::IgnoredAny;

use crate::{
    CommandState, DiffFingerprint, Freshness, HookSite, Outcome, Repo, Result, ReviewState,
    StoredReceipt,
};

#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub is_at_work: bool,
    /// A program or a tool ended badly, and nothing has been said or done since.
    pub is_interrupted: bool,
    /// A hook has failed here since the run began, and `doctor` has not cleared that.
    pub is_recording_broken: bool,
    pub is_in_operation: bool,
}

pub struct RunEvidence {
    pub imprint: DiffFingerprint,
    pub paths: Vec<RepoPath>,
    /// Folders that are repositories of their own, so that a commit would hold none of their files.
    pub new_repositories: Vec<RepoPath>,
    pub commit: Option<GitId>,
    pub is_committed: bool,
    pub checks: Vec<CheckEvidence>,
    pub review: Option<ReviewState>,
}

pub struct CheckEvidence {
    pub freshness: Freshness,
    /// How the execution that it rests on ended. A failed `prepare` counts against the content.
    pub outcome: Option<Outcome>,
}

impl Repo {
    pub fn activity(&self, run: &Run) -> Result<Activity> {
        let reports = self.command_reports(run)?;
        let is_running = reports
            .iter()
            .any(|report| report.state == CommandState::Running);
        let failures = HookSite::around(self.root())
            .map(|site| site.failures_here())
            .unwrap_or_default();
        Ok(Activity {
            is_at_work: is_running || self.is_under_review(run) || self.has_turn_under_way()?,
            is_interrupted: !is_running && !reports.is_empty(),
            is_recording_broken: failures.iter().any(|failure| failure.at >= run.created_at),
            is_in_operation: self.worktree.operation().is_some(),
        })
    }

    /// Takes no step. `look` saves a scan.
    pub fn standing(&self, run: &Run, scan: Option<Scan>) -> Result<RunEvidence> {
        let mut scan = scan.map_or_else(|| self.read_only_scan(run), Ok)?;
        // Huge untracked files are hashed only where something is bound to their content.
        let is_bound = !self.config.declared().is_empty()
            || !self.rounds(run)?.is_empty()
            || self
                .store()
                .last_entry::<IgnoredAny>(run.id, EntryKind::Control)?
                .is_some();
        let pinned = match is_bound {
            true => self.objects().pin(&mut scan)?,
            false => self.objects().pin_all_but_large(&scan.snapshot),
        };
        let change = self.change_up_to(&pinned, run, &scan, None)?;
        let is_link = |entry| {
            matches!(
                entry,
                Entry::Submodule { .. } | Entry::Skipped(SkipReason::NestedRepository)
            )
        };
        let is_new_repository = |change: &&Change| is_link(change.after) && !is_link(change.before);
        let checks = self.check_states(Some(run), &mut scan)?.into_iter();
        Ok(RunEvidence {
            imprint: self.imprint(&change, None)?,
            commit: scan.snapshot.commit.map(|commit| commit.id),
            new_repositories: change
                .changes
                .iter()
                .filter(is_new_repository)
                .map(|change| change.path.clone())
                .collect(),
            paths: change
                .changes
                .into_iter()
                .map(|change| change.path)
                .collect(),
            is_committed: self.uncommitted_work(&scan).is_empty(),
            checks: checks
                .map(|check| self.check_standing(check))
                .collect::<Result<_>>()?,
            review: self.review_state(run, &mut scan)?,
        })
    }

    /// The run's change, as it is now.
    pub fn present_imprint(&self, run: &Run) -> Result<DiffFingerprint> {
        self.imprint(
            &self.own_change(run, &mut self.read_only_scan(run)?, None)?,
            None,
        )
    }

    fn check_standing(&self, freshness: Freshness) -> Result<CheckEvidence> {
        let stored = freshness.stored.as_deref();
        let declared = self.config.select(std::slice::from_ref(&freshness.name))?;
        let prepares = declared
            .iter()
            .any(|check| check.definition.prepare.is_some());
        let outcome =
            stored.map(
                |StoredReceipt { summary, .. }| match (summary.outcome, summary.exit) {
                    (Outcome::Refused, None) if prepares => Outcome::Failed,
                    (outcome, _) => outcome,
                },
            );
        Ok(CheckEvidence { freshness, outcome })
    }
}
