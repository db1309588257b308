//! Gathering the facts about a run that a brief and a status share.

use belay_evidence::freshness::{self, Freshness};
use belay_history::command_report::{CommandReport, CommandState};
use belay_history::drift::{self, Drift};
use belay_history::imported::{self, ImportedRun, LastStep};
use belay_history::lifecycle::{self, State};
use belay_history::prompts::{self, Prompt};
use belay_history::repo::Repo;
use belay_history::scan::{self, ScanPurpose, ScanSinceStep};
use belay_history::step::PromptId;
use belay_history::step::{Reason, Step};
use belay_history::turns;
use belay_history::{command, current, steps};
use belay_records::codes;
use belay_review::base::Baseline;
use belay_review::change;
use belay_review::state::{self, ReviewState};
use belay_store::{Mark, Run};
use belay_worktree::{Operation, Skipped, Snapshot, Upstream};

use crate::Result;

/// Everything that a brief or a status says about a run.
pub(crate) struct RunState {
    pub last: Step,
    pub state: State,
    pub drift: Drift,
    pub reasons: Vec<Reason>,
    pub action: Action,
    pub narrative: Option<Step>,
    pub asked: Vec<Prompt>,
    /// Those of the latest prompts whose work was undone.
    pub undone: Vec<PromptId>,
    /// The steps since the narrative that found the worktree diverged, oldest first.
    pub unsynced: Vec<Step>,
    pub gate: Option<Step>,
    pub operation: Option<Operation>,
    pub commands: Vec<CommandReport>,
    pub skipped: Vec<Skipped>,
    pub checks: Vec<Freshness>,
    pub review: Option<ReviewState>,
    pub since_step: ScanSinceStep,
    /// For a brief: what to type before commands are about this run.
    pub way_there: Option<String>,
    /// The run's files, if they are not the ones that `since_step` scanned.
    elsewhere: Option<Snapshot>,
}

impl RunState {
    /// The run's files, and other people's commits that no step has yet.
    pub fn files(&self) -> (&Snapshot, &[Upstream]) {
        let scan = &self.since_step.scan;
        let elsewhere = self.elsewhere.as_ref().map(|files| (files, &[][..]));
        elsewhere.unwrap_or((&scan.snapshot, &scan.upstream))
    }
}

pub(crate) fn read(repo: &Repo, run: &Run, baseline: Baseline) -> Result<RunState> {
    current::require_worktree(repo, run)?;
    let mut since_step = scan::since_last_step(repo, Some(run), ScanPurpose::Reading)?;
    let elsewhere = current::files_elsewhere(repo, run)?;
    let (checks, review) = match &elsewhere {
        Some(files) => (
            freshness::states_elsewhere(repo, run, files)?,
            state::review_of(repo, run, || {
                change::change_elsewhere(repo, run, files, baseline)
            })?,
        ),
        None => (
            freshness::check_states(repo, Some(run), &mut since_step.scan)?,
            state::review_state(repo, run, &mut since_step.scan, baseline)?,
        ),
    };
    let last = since_step
        .previous
        .as_ref()
        .ok_or(belay_history::Error::NoRun)?
        .0
        .clone();
    let (drift, reasons) = drift::drift(repo, &since_step)?;
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;

    let gate = lifecycle::open_gate(repo, run)?;
    let written = narrative
        .as_ref()
        .filter(|step| !step.has_older_narrative());
    let synced = written
        .map_or(0, |step| step.number)
        .max(steps::last_marked(repo, run, Mark::Sync)?.map_or(0, |step| step.number));
    let unsynced = repo.store().marked_steps(run.id, Mark::Diverged, synced)?;
    let action = Action::of(
        gate.as_ref(),
        drift == Drift::Diverged && !drift::keeps_the_work(repo, &since_step, &reasons)?,
    );
    let state = lifecycle::state(repo, run, &last)?;
    let mut commands = command::command_reports(repo, run)?;
    // Closing a run settles whatever went wrong on the way.
    commands.retain(|report| state != State::Closed || report.state == CommandState::Running);
    Ok(RunState {
        asked: prompts::asked_since(repo, run, narrative.as_ref(), None)?,
        undone: turns::lately_undone(repo, run)?,
        state,
        checks,
        review,
        operation: repo.worktree.operation(),
        commands,
        skipped: since_step.scan.snapshot.skipped(),
        last,
        drift,
        reasons,
        action,
        narrative,
        unsynced,
        gate,
        since_step,
        way_there: None,
        elsewhere,
    })
}

/// Like [`read`], for a run that has only imported checkpoints.
pub(crate) fn read_imported(repo: &Repo, run: &ImportedRun) -> Result<RunState> {
    let mut since_step = scan::since_last_step(repo, None, ScanPurpose::Reading)?;
    let checks = freshness::check_states(repo, None, &mut since_step.scan)?;
    let LastStep {
        step,
        files,
        changes,
    } = run.last_step(repo, &since_step.scan.snapshot)?;
    (since_step.previous, since_step.scan.changes) = (Some((step.clone(), files)), changes);
    let (drift, reasons) = drift::drift(repo, &since_step)?;
    let gate = run.open_gate(repo)?;
    let is_continued = repo.location.run.is_none()
        && imported::imported_run_to_continue(repo, &since_step.head)?.as_ref() == Some(&run.slug);
    Ok(RunState {
        last: step,
        state: run.state(),
        action: Action::of(gate.as_ref(), drift == Drift::Diverged),
        drift,
        reasons,
        narrative: run.narrative_step(repo)?,
        asked: Vec::new(),
        undone: Vec::new(),
        unsynced: Vec::new(),
        gate,
        operation: repo.worktree.operation(),
        commands: Vec::new(),
        skipped: since_step.scan.snapshot.skipped(),
        checks,
        review: None,
        since_step,
        way_there: (!is_continued && run.state() != State::Closed)
            .then(|| format!("belay start {}", run.slug)),
        elsewhere: None,
    })
}

codes! {
    /// What the reader of a brief is to do.
    pub enum Action: "action" {
        Resume = "resume",
        /// Look at the worktree, then write a `resume-sync` checkpoint.
        Sync = "sync",
        /// Wait for a person to write a `gate-resolution` checkpoint.
        Gate = "gate",
    }
}

impl Action {
    fn of(gate: Option<&Step>, needs_sync: bool) -> Self {
        match gate {
            Some(_) => Self::Gate,
            None if needs_sync => Self::Sync,
            None => Self::Resume,
        }
    }
}

/// Whether all that happened is that someone threw uncommitted changes away, which needs no answer.
pub(crate) fn is_only_discard(reasons: &[Reason]) -> bool {
    reasons == [Reason::WorkLost]
}
