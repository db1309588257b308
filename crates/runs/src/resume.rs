//! Working out where a run stands and how to continue it, without storing anything.

use std::path::Path;
use std::rc::Rc;

use belay_evidence::freshness::Freshness;
use belay_history::command_report::{CommandReport, CommandState};
use belay_history::drift::Drift;
use belay_history::imported::imported_run_named;
use belay_history::lifecycle::State;
use belay_history::marker::lost_checkpoint;
use belay_history::notes::Note;
use belay_history::prompts::Prompt;
use belay_history::repo::{Location, Repo};
use belay_history::step::Reason;
use belay_history::target::TargetRun;
use belay_history::{current, open, steps, work};
use belay_records::Narrative;
use belay_review::base::Baseline;
use belay_review::state::ReviewState;
use belay_store::Run;
use belay_worktree::{Change, Progress, RepoPath, Worktree};
use serde::Serialize;

use crate::brief::Brief;
use crate::run_state::{self, Action, RunState, is_only_discard};
use crate::{Error, Result};

/// More notes than this never fit in a brief.
const NOTES_READ: u32 = 20;

/// A run's brief, with the facts behind it.
#[derive(Debug, Clone, Serialize)]
pub struct Resume {
    pub drift: Drift,
    pub reasons: Vec<Reason>,
    pub action: Action,
    /// The files that changed since the latest checkpoint.
    pub changed: Vec<RepoPath>,
    /// The latest narrative, even if steps without one followed it.
    pub soft: Option<Narrative>,
    /// What the person has asked since the narrative, oldest first. It outranks the narrative.
    pub asked: Vec<Prompt>,
    /// The latest checkpoint, as JSON because an imported one need not be a valid `Checkpoint`.
    pub checkpoint: serde_json::Value,
    pub checks: Vec<Freshness>,
    pub review: Option<ReviewState>,
    pub brief: Brief,
}

/// The brief for the current run, or one that says that its repository is gone.
pub fn resume(location: &Location, progress: Rc<dyn Progress>) -> Result<Resume> {
    match open::existing(location, progress) {
        Err(absent @ (belay_history::Error::NoRun | belay_history::Error::UnknownRun(_))) => {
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
        opened => {
            let here = opened?;
            let started_in = here.root().to_owned();
            resume_in(&open::at_named_run(here)?, &started_in, Baseline::Local)
        }
    }
}

/// Like [`resume`], in an open `repo`. `started_in` is the worktree where the command was given.
pub fn resume_in(repo: &Repo, started_in: &Path, baseline: Baseline) -> Result<Resume> {
    repo.require_config()?;
    if let Some(imported) = current::imported_run(repo)? {
        let mut resume = Resume::of(run_state::read_imported(repo, &imported)?, &[], &[])?;
        // Programs get the document itself, with the text that an agent reads redacted.
        let redacted = std::mem::replace(&mut resume.checkpoint, imported.last().clone());
        for field in ["phase", "soft"]
            .into_iter()
            .filter(|field| !redacted[field].is_null())
        {
            resume.checkpoint[field] = redacted[field].clone();
        }
        return Ok(resume);
    }
    let run = current::current_run(repo)?;
    let mut state = run_state::read(repo, &run, baseline)?;
    state.way_there = current::commands_to_switch_to(repo, &run, started_in)?;
    build_brief(repo, &run, state)?.ok_or(Error::NothingEdited)
}

/// The brief to give an agent, even if `belay.toml` is broken. `None` for a parked or closed run.
pub(crate) fn brief_for_agent(repo: &Repo, target: &TargetRun) -> Result<Option<Brief>> {
    let run = match target {
        TargetRun::Existing(run) => run,
        TargetRun::New(slug) => {
            let imported = slug
                .as_ref()
                .map(|slug| imported_run_named(repo, slug))
                .transpose()?
                .flatten();
            return imported
                .map(|run| Ok(Brief::of(&run_state::read_imported(repo, &run)?, &[], &[])))
                .transpose();
        }
    };
    let mut run_state = run_state::read(repo, run, Baseline::Local)?;
    run_state.way_there = current::commands_to_switch_to(repo, run, repo.root())?;
    if run_state.state != State::Open {
        return Ok(None);
    }
    if run_state.action == Action::Sync && is_only_discard(&run_state.reasons) {
        run_state.action = Action::Resume;
    }
    Ok(build_brief(repo, run, run_state)?.map(|resume| resume.brief))
}

/// Builds the brief from `run_state`. `None` for a hidden run to which nothing has happened.
fn build_brief(repo: &Repo, run: &Run, run_state: RunState) -> Result<Option<Resume>> {
    let scan = &run_state.since_step.scan;
    let is_interrupted = |report: &CommandReport| report.state == CommandState::Interrupted;
    if run.is_hidden
        && !run_state.commands.iter().any(is_interrupted)
        && work::own_changes(repo, scan.changes.clone(), &scan.upstream)?.is_empty()
    {
        return Ok(None);
    }
    let (objects, (files, unrecorded)) = (repo.objects(), run_state.files());
    let since_narrative: Vec<Change> = match &run_state.narrative {
        Some(step) => {
            let then = steps::snapshot_of(repo, run, step)?;
            let mut changes = objects.compare(&then, files)?;
            belay_worktree::mark_newly_ignored(&mut changes, &then, files);
            let upstream = [
                steps::upstream_after(repo, run, step.number)?,
                unrecorded.to_vec(),
            ];
            work::own_changes(repo, changes, &upstream.concat())?
        }
        None => work::changes(repo, run, files, unrecorded)?,
    };
    let notes: Vec<Note> = repo.store().last_entries(run.id, NOTES_READ)?;
    Resume::of(run_state, &since_narrative, &notes).map(Some)
}

impl Resume {
    /// `changed` is since the narrative, or all the run's work if it has none.
    fn of(run_state: RunState, changed: &[Change], notes: &[Note]) -> Result<Self> {
        let scan = &run_state.since_step.scan;
        Ok(Self {
            brief: Brief::of(&run_state, changed, notes),
            drift: run_state.drift,
            action: run_state.action,
            changed: scan
                .changes
                .iter()
                .map(|change| change.path.clone())
                .collect(),
            reasons: run_state.reasons,
            soft: run_state.narrative.and_then(|step| step.checkpoint.soft),
            checkpoint: serde_json::to_value(run_state.last.checkpoint)?,
            asked: run_state.asked,
            checks: run_state.checks,
            review: run_state.review,
        })
    }
}
