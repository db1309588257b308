//! Steps that someone asks for: `checkpoint` and `start`.

use belay_records::{CheckpointId, Confidence, Epic, Narrative, Slug, Ticket, Trigger, codes};
use belay_store::Mark;

use crate::conversation::active;
use crate::draft::StepDraft;
use crate::lifecycle::{self, Links};
use crate::record::{self, RecordedStep};
use crate::repo::Repo;
use crate::step::{Cause, NARRATIVE_LIMIT, PHASE_LIMIT, Step};
use crate::target::{self, TargetRun};
use crate::{Error, Result, current, scan, step_lock, steps};

/// The arguments of `belay checkpoint`.
#[derive(Debug, Clone, Default)]
pub struct NewCheckpoint {
    pub trigger: Option<Trigger>,
    pub phase: Option<String>,
    pub narrative: Option<Narrative>,
    pub confidence: Option<Confidence>,
    pub id: Option<CheckpointId>,
    /// True if the request comes from a program under `belay run`.
    pub from_recorded_program: bool,
}

/// The arguments of `belay start`.
#[derive(Debug, Clone)]
pub struct Start {
    pub slug: Slug,
    pub goal: Option<String>,
    pub ticket: Option<Ticket>,
    pub epic: Option<Epic>,
}

codes! {
    /// What `start` did.
    pub enum Started: "outcome" {
        Opened = "opened",
        Reopened = "reopened",
        Switched = "switched",
    }
}

impl NewCheckpoint {
    fn validate(&self) -> Result<()> {
        let is_sync = self.trigger == Some(Trigger::ResumeSync);
        if is_sync != self.confidence.is_some() {
            let cause =
                "a confidence belongs with the trigger resume-sync, and that trigger needs one";
            return Err(Error::usage(
                cause,
                "Give both: --trigger resume-sync --confidence 0.8",
            ));
        }

        if self
            .phase
            .as_ref()
            .is_some_and(|p| p.trim().is_empty() || p.len() > PHASE_LIMIT)
        {
            let cause = format!("a phase has 1 to {PHASE_LIMIT} bytes");
            return Err(Error::usage(
                cause,
                "Use a short name, as in --phase review.",
            ));
        }
        self.narrative.as_ref().map_or(Ok(()), validate_narrative)
    }
}

pub fn validate_goal(goal: &str) -> Result<()> {
    validate_narrative(&Narrative {
        goal: goal.to_owned(),
        next_step: String::new(),
        risks: Vec::new(),
    })
}

fn validate_narrative(narrative: &Narrative) -> Result<()> {
    if narrative.goal.trim().is_empty() {
        return Err(Error::usage(
            "the goal is empty",
            "Say what the work is for: --goal \"Add retries\".",
        ));
    }
    let texts = [&narrative.goal, &narrative.next_step]
        .into_iter()
        .chain(&narrative.risks);
    if texts.map(String::len).sum::<usize>() > NARRATIVE_LIMIT {
        Err(Error::usage(
            "the goal, next step and risks are over 64 KiB together",
            "Keep them short, and store long text with `belay attach`.",
        ))
    } else {
        Ok(())
    }
}

/// Takes a step even if nothing changed. With an id the run already has, returns that step.
pub fn checkpoint(repo: &Repo, new: NewCheckpoint) -> Result<RecordedStep> {
    new.validate()?;
    repo.require_config()?;
    if new.trigger == Some(Trigger::GateResolution)
        && (new.from_recorded_program || active::has_agent_as_caller(repo)?)
    {
        return Err(Error::NotAPerson);
    }
    let lock = step_lock::lock_for_step(repo)?;
    if let Some(id) = &new.id
        && let Some(run) = current::find_run(repo, &repo.worktree.head()?)?
        && let Some(step) = repo
            .store()
            .steps_by_id::<Step>(run.id, id.as_str())?
            .into_iter()
            .next()
        && step.checkpoint.id == *id
    {
        let skipped = steps::snapshot_of(repo, &run, &step)?.skipped();
        return Ok(RecordedStep {
            run,
            step,
            skipped,
            is_earlier: true,
        });
    }
    let draft = StepDraft {
        trigger: new.trigger,
        phase: new.phase,
        narrative: new.narrative,
        confidence: new.confidence,
        id: new.id,
        ..Cause::Checkpoint.into()
    };
    current::require_named_run_here(repo)?;
    record::take_step(repo, &lock, target::target(repo)?, draft)
}

/// Opens, reopens or switches to a run, which then belongs to this worktree and branch.
pub fn start(repo: &Repo, start: Start) -> Result<(Started, RecordedStep)> {
    repo.require_config()?;
    start_as(repo, start, |slug| target::target_named(repo, slug))
}

/// Like [`start`], but `named` chooses the run for the slug, and the configuration is not checked.
pub fn start_as(
    repo: &Repo,
    start: Start,
    named: impl FnOnce(Slug) -> Result<TargetRun>,
) -> Result<(Started, RecordedStep)> {
    let lock = step_lock::lock_for_step(repo)?;
    let target = named(start.slug)?;
    let mut links = Links::default();
    let mut narrative = None;
    let mut started = Started::Opened;
    if let Some(run) = target.run() {
        // Files that differ from the pulled ones would be recorded as undoing the pulled work.
        if run.is_away() && !scan::read_only(repo, run)?.changes.is_empty() {
            return Err(Error::RunAway(run.slug.clone()));
        }
        links = lifecycle::links(repo, run)?;
        narrative =
            steps::last_marked(repo, run, Mark::Narrative)?.and_then(|step| step.checkpoint.soft);
        started = lifecycle::closed_at(repo, run)?.map_or(Started::Switched, |_| Started::Reopened);
    }
    // A new goal outdates the old next step. The same goal again changes nothing.
    let is_new = |goal: &String| narrative.as_ref().is_none_or(|old| old.goal != *goal);
    let narrative = start.goal.filter(is_new).map(|goal| Narrative {
        goal,
        next_step: String::new(),
        risks: Vec::new(),
    });
    narrative.as_ref().map_or(Ok(()), validate_narrative)?;
    let wanted = Links {
        ticket: start.ticket.or(links.ticket.clone()),
        epic: start.epic.or(links.epic),
    };
    let draft = StepDraft {
        narrative,
        links: (wanted != links).then_some(wanted),
        ..Cause::Start.into()
    };
    Ok((started, record::take_step(repo, &lock, target, draft)?))
}
