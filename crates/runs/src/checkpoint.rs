//! Steps that someone asks for: `checkpoint` and `start`.

use belay_records::{CheckpointId, Confidence, Epic, Narrative, Slug, Ticket, Trigger, codes};
use belay_store::Mark;

use crate::lifecycle::{Links, bundle_path};
use crate::record::StepDraft;
use crate::target::TargetRun;
use crate::{Cause, Error, RecordedStep, Repo, Result, Step};

pub(crate) const NARRATIVE_LIMIT: usize = 64 << 10;
pub(crate) const PHASE_LIMIT: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct NewCheckpoint {
    pub trigger: Option<Trigger>,
    pub phase: Option<String>,
    pub narrative: Option<Narrative>,
    pub confidence: Option<Confidence>,
    pub id: Option<CheckpointId>,
    /// The request comes from a program under `belay run`.
    pub from_recorded_program: bool,
}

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

pub(crate) fn validate_goal(goal: &str) -> Result<()> {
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
    match texts.map(String::len).sum::<usize>() > NARRATIVE_LIMIT {
        true => Err(Error::usage(
            "the goal, next step and risks are over 64 KiB together",
            "Keep them short, and store long text with `belay attach`.",
        )),
        false => Ok(()),
    }
}

impl Repo {
    /// Takes a step even if nothing changed. With an id the run already has, returns that step.
    pub fn checkpoint(&self, new: NewCheckpoint) -> Result<RecordedStep> {
        new.validate()?;
        self.require_config()?;
        if new.trigger == Some(Trigger::GateResolution)
            && (new.from_recorded_program || self.has_agent_as_caller()?)
        {
            return Err(Error::NotAPerson);
        }
        let lock = self.lock_for_step()?;
        if let Some(id) = &new.id
            && let Some(run) = self.find_run(&self.worktree.head()?)?
            && let Some(step) = self
                .store()
                .steps_by_id::<Step>(run.id, id.as_str())?
                .into_iter()
                .next()
            && step.checkpoint.id == *id
        {
            let skipped = self.snapshot(&run, &step)?.skipped();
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
        self.require_named_run_here()?;
        self.take_step(&lock, self.target()?, draft)
    }

    /// Opens, reopens or switches to a run, which then belongs to this worktree and branch.
    pub fn start(&self, start: Start) -> Result<(Started, RecordedStep)> {
        self.require_config()?;
        self.start_as(start, |slug| self.target_named(slug))
    }

    pub(crate) fn start_as(
        &self,
        start: Start,
        named: impl FnOnce(Slug) -> Result<TargetRun>,
    ) -> Result<(Started, RecordedStep)> {
        let lock = self.lock_for_step()?;
        let target = named(start.slug)?;
        let (mut links, mut narrative, mut started) = (Links::default(), None, Started::Opened);
        if let Some(run) = target.run() {
            // Other files would be recorded as undoing the work that was pulled.
            if run.is_away() && !self.read_only_scan(run)?.changes.is_empty() {
                return Err(Error::RunAway(run.slug.clone()));
            }
            links = self.links(run)?;
            narrative = self
                .last_marked(run, Mark::Narrative)?
                .and_then(|step| step.checkpoint.soft);
            started = self
                .closed_at(run)?
                .map_or(Started::Switched, |_| Started::Reopened);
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
        Ok((started, self.take_step(&lock, target, draft)?))
    }

    /// Refuses a new run that could never be closed, because its bundle's name is taken.
    pub(crate) fn target_named(&self, slug: Slug) -> Result<TargetRun> {
        if let Some(run) = self.store().run_named(&slug)? {
            return Ok(TargetRun::Existing(run));
        }
        let path = bundle_path(&slug)?;
        match self.worktree.root().join(path.as_path()).exists() {
            true => Err(Error::BundleExists(path)),
            false => Ok(TargetRun::New(Some(slug))),
        }
    }
}
