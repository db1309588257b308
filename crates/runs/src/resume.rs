//! Taking up a run again. This reads only.

use std::rc::Rc;

use belay_records::{Checkpoint, Narrative, PhaseArtifacts, codes};
use belay_store::{EntryKind, Mark, Run};
use belay_worktree::{
    Change, Operation, Progress, RepoPath, Skipped, Snapshot, Upstream, Worktree,
};
use serde::Serialize;

use crate::brief::is_only_discard;
use crate::observe::{ScanPurpose, ScanSinceStep};
use crate::target::TargetRun;
use crate::{
    Brief, CommandReport, CommandState, Drift, Error, Freshness, Location, Note, Prompt, Reason,
    Repo, Result, ReviewState, State, Step,
};

/// More notes than this never fit in a brief.
const NOTES_READ: u32 = 20;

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

#[derive(Debug, Clone, Serialize)]
pub struct Resume {
    pub drift: Drift,
    pub reasons: Vec<Reason>,
    pub action: Action,
    /// Since the latest checkpoint.
    pub changed: Vec<RepoPath>,
    /// The latest narrative, however many anchors followed it.
    pub soft: Option<Narrative>,
    /// What the person has asked since the narrative, oldest first. It outranks the narrative.
    pub asked: Vec<Prompt>,
    /// An imported one need not fit the type.
    pub checkpoint: serde_json::Value,
    pub checks: Vec<Freshness>,
    pub review: Option<ReviewState>,
    pub brief: Brief,
}

/// Everything that a brief or a status says about a run.
pub(crate) struct RunState {
    pub last: Step,
    pub state: State,
    pub drift: Drift,
    pub reasons: Vec<Reason>,
    pub action: Action,
    pub narrative: Option<Step>,
    pub asked: Vec<Prompt>,
    /// The steps since the narrative that found the worktree diverged, oldest first.
    pub unsynced: Vec<Step>,
    pub gate: Option<Step>,
    pub operation: Option<Operation>,
    pub commands: Vec<CommandReport>,
    pub skipped: Vec<Skipped>,
    pub checks: Vec<Freshness>,
    pub review: Option<ReviewState>,
    pub since_step: ScanSinceStep,
    /// See [`Repo::way_to`].
    pub way_there: Option<String>,
    /// The run's files, where those in `seen` are not.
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

/// The brief for the current run, or word that its repository is gone.
pub fn resume(location: &Location, progress: Rc<dyn Progress>) -> Result<Resume> {
    match Repo::open(location, progress) {
        Err(absent @ (Error::NoRun | Error::UnknownRun(_))) => {
            let checkpoint = lost_checkpoint(&Worktree::discover(&location.dir)?).ok_or(absent)?;
            Ok(Resume {
                drift: Drift::Diverged,
                reasons: vec![Reason::RepositoryMissing],
                action: Action::Sync,
                changed: Vec::new(),
                soft: None,
                asked: Vec::new(),
                checks: Vec::new(),
                review: None,
                brief: Brief::of_lost(&checkpoint),
                checkpoint: serde_json::to_value(checkpoint)?,
            })
        }
        opened => opened?.at_named_run()?.resume(),
    }
}

/// The last checkpoint taken here, if the repository that held it is no more.
///
/// Ask only where there are no runs: a missing commit then means that `.git` is a new one.
pub(crate) fn lost_checkpoint(worktree: &Worktree) -> Option<Checkpoint> {
    let checkpoint: Checkpoint = serde_json::from_slice(&worktree.marker()?).ok()?;
    let git = &checkpoint.fingerprint.git;
    let had_repository = git.head.is_some() || git.branch.is_some();
    let head = git.head.as_ref().and_then(|head| head.parse().ok());
    let is_gone = !worktree.is_repository() || head.is_some_and(|id| worktree.commit(id).is_err());
    (had_repository && is_gone).then_some(checkpoint)
}

impl Repo {
    /// The store dies with `.git`. This is what lets `resume` say so, and it holds no prose.
    pub(crate) fn leave_marker(&self, step: &Step) {
        let mut current = step.checkpoint.clone();
        current.soft = None;
        current.artifact_ids.truncate(2);
        current.fingerprint.phase_artifacts = PhaseArtifacts::default();
        if let Ok(bytes) = serde_json::to_vec(&current) {
            self.worktree.set_marker(&bytes);
        }
    }

    pub fn resume(&self) -> Result<Resume> {
        self.require_config()?;
        if let Some(imported) = self.imported_run()? {
            return self.resume_imported(&imported);
        }
        let run = self.current_run()?;
        self.build_brief(&run, self.situation(&run)?)?
            .ok_or(Error::NothingEdited)
    }

    /// A parked or closed run is kept from agents, and a broken `belay.toml` keeps nothing back.
    pub(crate) fn brief_for_agent(&self, target: &TargetRun) -> Result<Option<Brief>> {
        let run = match target {
            TargetRun::Existing(run) => run,
            TargetRun::New(slug) => {
                let imported = slug
                    .as_ref()
                    .map(|slug| self.imported_run_named(slug))
                    .transpose()?
                    .flatten();
                return imported
                    .map(|run| Ok(self.resume_imported(&run)?.brief))
                    .transpose();
            }
        };
        let mut situation = self.situation(run)?;
        if situation.state != State::Open {
            return Ok(None);
        }
        if situation.action == Action::Sync && is_only_discard(&situation.reasons) {
            situation.action = Action::Resume;
        }
        Ok(self.build_brief(run, situation)?.map(|resume| resume.brief))
    }

    /// `None` for a hidden run to which nothing has happened.
    fn build_brief(&self, run: &Run, situation: RunState) -> Result<Option<Resume>> {
        let scan = &situation.since_step.scan;
        let is_interrupted = |report: &CommandReport| report.state == CommandState::Interrupted;
        if run.is_hidden
            && !situation.commands.iter().any(is_interrupted)
            && self.own(scan.changes.clone(), &scan.upstream)?.is_empty()
        {
            return Ok(None);
        }
        let (objects, (files, unrecorded)) = (self.objects(), situation.files());
        let since_narrative: Vec<Change> = match &situation.narrative {
            Some(step) => {
                let then = self.snapshot(run, step)?;
                let mut changes = objects.compare(&then, files)?;
                belay_worktree::mark_newly_ignored(&mut changes, &then, files);
                let upstream = [self.upstream_after(run, step.number)?, unrecorded.to_vec()];
                self.own(changes, &upstream.concat())?
            }
            None => self.work(run, files, unrecorded)?,
        };
        let notes: Vec<Note> = self
            .store()
            .last_entries(run.id, EntryKind::Note, NOTES_READ)?;
        Ok(Some(Resume {
            brief: Brief::of(&situation, &since_narrative, &notes),
            drift: situation.drift,
            action: situation.action,
            changed: scan
                .changes
                .iter()
                .map(|change| change.path.clone())
                .collect(),
            reasons: situation.reasons,
            soft: situation.narrative.and_then(|step| step.checkpoint.soft),
            checkpoint: serde_json::to_value(situation.last.checkpoint)?,
            asked: situation.asked,
            checks: situation.checks,
            review: situation.review,
        }))
    }

    pub(crate) fn open_gate(&self, run: &Run) -> Result<Option<Step>> {
        let Some(gate) = self.last_marked(run, Mark::Gate)? else {
            return Ok(None);
        };
        let resolution = self.last_marked(run, Mark::GateResolution)?;
        Ok(resolution
            .is_none_or(|step| step.number < gate.number)
            .then_some(gate))
    }

    pub(crate) fn situation(&self, run: &Run) -> Result<RunState> {
        self.require_worktree(run)?;
        let mut since_step = self.observe(Some(run), ScanPurpose::Reading)?;
        let elsewhere = self.files_elsewhere(run)?;
        let (checks, review) = match &elsewhere {
            Some(files) => (
                self.states_elsewhere(run, files)?,
                self.review_of(run, || self.change_elsewhere(run, files))?,
            ),
            None => (
                self.check_states(Some(run), &mut since_step.scan)?,
                self.review_state(run, &mut since_step.scan)?,
            ),
        };
        let last = since_step.previous.as_ref().ok_or(Error::NoRun)?.0.clone();
        let (drift, reasons) = self.drift(&since_step)?;
        let narrative = self.last_marked(run, Mark::Narrative)?;

        let gate = self.open_gate(run)?;
        let written = narrative
            .as_ref()
            .filter(|step| !step.has_older_narrative());
        let synced = written.map_or(0, |step| step.number).max(
            self.last_marked(run, Mark::Sync)?
                .map_or(0, |step| step.number),
        );
        let unsynced = self.store().marked_steps(run.id, Mark::Diverged, synced)?;
        let action = match (&gate, drift) {
            (Some(_), _) => Action::Gate,
            (None, Drift::Diverged) => Action::Sync,
            (None, Drift::Clean | Drift::Advanced) => Action::Resume,
        };
        let (state, mut commands) = (self.state(run, &last)?, self.command_reports(run)?);
        // Closing a run settles whatever went wrong on the way.
        commands.retain(|report| state != State::Closed || report.state == CommandState::Running);
        Ok(RunState {
            asked: self.asked_since(run, narrative.as_ref(), None)?,
            state,
            checks,
            review,
            operation: self.worktree.operation(),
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
            way_there: self.way_to(run)?,
            elsewhere,
        })
    }
}
