//! Reading the state of a worktree's run: who is working on it, its change, checks and reviews.

use belay_evidence::baseline;
use belay_evidence::freshness;
use belay_evidence::freshness::CheckState;
use belay_evidence::freshness::Freshness;
use belay_evidence::receipt::Source;
use belay_evidence::receipt::StoredReceipt;
use belay_evidence::receipt::documents::Outcome;
use belay_history::command_report::CommandState;
use belay_history::conversation::active;
use belay_history::repo::Repo;
use belay_history::worktree_hooks::WorktreeHooks;
use belay_history::{command, scan, work};
use belay_review::base::Baseline;
use belay_review::change::DiffFingerprint;
use belay_review::state::ReviewState;
use belay_review::{change, hold, round, state};
use belay_store::{EntryKind, Run};
use belay_worktree::{Change, GitId, RepoPath, Scan};

use crate::Result;

#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub is_at_work: bool,
    /// Whether a program or a tool ended badly, and nothing has been recorded since.
    pub is_interrupted: bool,
    /// Whether a hook has failed here since the run began, and `doctor` has not cleared that.
    pub is_recording_broken: bool,
    pub is_in_operation: bool,
}

pub struct RunEvidence {
    pub fingerprint: DiffFingerprint,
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
    /// How the check's last execution ended. A failed `prepare` counts as a failed check.
    pub outcome: Option<Outcome>,
}

impl CheckEvidence {
    /// Whether the state rests on an agent's own run, which the controller does not go by.
    pub fn is_agents_own(&self) -> bool {
        self.freshness
            .stored
            .iter()
            .any(|stored| stored.summary.source == Source::Agent)
    }
}

/// Whether the check passes, but tests may have been lost unseen for lack of a baseline.
pub fn needs_baseline(repo: &Repo, run: &Run, state: &Freshness) -> Result<bool> {
    let checks = repo.config.select(std::slice::from_ref(&state.name))?;
    match (checks.first(), &state.stored) {
        (Some(check), Some(stored)) if state.state == CheckState::Passed => {
            Ok(baseline::is_needed(repo, run, check, stored)?)
        }
        _ => Ok(false),
    }
}

pub fn activity(repo: &Repo, run: &Run) -> Result<Activity> {
    let reports = command::command_reports(repo, run)?;
    let is_running = reports
        .iter()
        .any(|report| report.state == CommandState::Running);
    let failures = WorktreeHooks::around(repo.root())
        .map(|site| site.failures_here())
        .unwrap_or_default();
    Ok(Activity {
        is_at_work: is_running
            || hold::is_under_review(repo, run)
            || active::has_turn_under_way(repo)?,
        is_interrupted: !is_running && !reports.is_empty(),
        is_recording_broken: failures.iter().any(|failure| failure.at >= run.created_at),
        is_in_operation: repo.worktree.operation().is_some(),
    })
}

/// Reads the run's change, checks and review without taking a step. Passing `scan` saves a scan.
pub fn read(repo: &Repo, run: &Run, scan: Option<Scan>, baseline: Baseline) -> Result<RunEvidence> {
    let mut scan = scan.map_or_else(|| scan::read_only(repo, run), Ok)?;
    // Huge untracked files are hashed only where something is bound to their content.
    let is_bound = !repo.config.declared().is_empty()
        || !round::rounds(repo, run)?.is_empty()
        || repo.store().has_entry(run.id, EntryKind::Control)?;
    let pinned = if is_bound {
        repo.objects().pin(&mut scan)?
    } else {
        repo.objects().pin_all_but_large(&scan.snapshot)
    };
    let change = change::change_up_to(repo, &pinned, run, &scan, None, baseline)?;
    let is_new_repository =
        |change: &&Change| change.after.is_repository() && !change.before.is_repository();
    let checks = freshness::check_states(repo, Some(run), &mut scan)?.into_iter();
    Ok(RunEvidence {
        fingerprint: change::fingerprint(repo, &change, None)?,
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
        is_committed: work::uncommitted_work(repo, &scan).is_empty(),
        checks: checks
            .map(|check| check_evidence(repo, check))
            .collect::<Result<_>>()?,
        review: state::review_state(repo, run, &mut scan, baseline)?,
    })
}

/// The fingerprint of the run's change as it is in the worktree.
pub fn current_fingerprint(repo: &Repo, run: &Run, baseline: Baseline) -> Result<DiffFingerprint> {
    Ok(change::fingerprint(
        repo,
        &change::own_change(repo, run, &mut scan::read_only(repo, run)?, None, baseline)?,
        None,
    )?)
}

fn check_evidence(repo: &Repo, freshness: Freshness) -> Result<CheckEvidence> {
    let stored = freshness.stored.as_deref();
    let declared = repo.config.select(std::slice::from_ref(&freshness.name))?;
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
