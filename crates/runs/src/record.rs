//! Turning an observation into a stored step.

use belay_records::{
    Checkpoint, CheckpointId, Confidence, Fingerprint, GitState, Narrative, Slug, Trigger,
};
use belay_store::{Durability, Kind, Run, StepKey, Store};
use belay_worktree::{Skipped, Snapshot};
use jiff::SignedDuration;

use crate::lifecycle::Links;
use crate::observe::{Observation, Purpose};
use crate::workspace::{Turn, now, unique_id};
use crate::{Cause, Drift, Error, Reason, Result, Step, Workspace};

const FIRST_PHASE: &str = "implement";
/// How many changed paths a step names without its snapshot being read.
const SAMPLE: usize = 3;
/// How many skipped paths a checkpoint names. Its snapshot has them all.
const SKIPS_NAMED: usize = 20;
/// On the default branch, a program started on a clean tree after this long gets a new run.
const NEW_WORK_AFTER: SignedDuration = SignedDuration::from_hours(4);

/// What a new step is to say, beyond what is observed.
#[derive(Debug, Clone)]
pub(crate) struct Draft {
    pub cause: Cause,
    pub trigger: Option<Trigger>,
    pub phase: Option<String>,
    pub narrative: Option<Narrative>,
    pub confidence: Option<Confidence>,
    pub id: Option<CheckpointId>,
    pub links: Option<Links>,
}

impl From<Cause> for Draft {
    fn from(cause: Cause) -> Self {
        Self {
            cause,
            trigger: None,
            phase: None,
            narrative: None,
            confidence: None,
            id: None,
            links: None,
        }
    }
}

/// The run that a step goes to.
#[derive(Debug, Clone)]
pub(crate) enum Target {
    Existing(Run),
    /// Without a slug, it is named when it is created.
    New(Option<Slug>),
}

impl Target {
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Existing(run) => Some(run),
            Self::New(_) => None,
        }
    }
}

/// A step that is in the store.
#[derive(Debug, Clone)]
pub struct Recorded {
    pub(crate) run: Run,
    pub step: Step,
    pub skipped: Vec<Skipped>,
}

impl Recorded {
    pub fn slug(&self) -> &Slug {
        &self.run.slug
    }
}

impl Workspace {
    /// The run that recording adds to. A closed run goes on only on its own feature branch.
    pub(crate) fn target(&self) -> Result<Target> {
        let head = self.worktree.head()?;
        let Some(run) = self.find_run(&head)? else {
            return Ok(Target::New(None));
        };
        self.require_here(&run)?;
        let is_over = self.location.run.is_none()
            && self.closed_at(&run)?.is_some()
            && !self.is_on_feature_branch(head.branch.as_deref());
        Ok(if is_over {
            Target::New(None)
        } else {
            Target::Existing(run)
        })
    }

    /// Like [`Self::target`], but a closed run gives way to a new one only once there are edits.
    pub(crate) fn target_unless_idle(&self) -> Result<Target> {
        let target = self.target()?;
        if target.run().is_none()
            && let Some(closed) = self.find_run(&self.worktree.head()?)?
        {
            let look = self.observe(Some(&closed), Purpose::Reading)?.look;
            if self.own(look.changes, &look.upstream)?.is_empty() {
                return Ok(Target::Existing(closed));
            }
        }
        Ok(target)
    }

    /// Like [`Self::target`], for the start of a conversation.
    pub(crate) fn target_for_new_work(&self) -> Result<Target> {
        let target = self.target()?;
        if let Some(run) = target.run().filter(|_| self.location.run.is_none())
            && now().duration_since(self.last_step(run)?.at()) > NEW_WORK_AFTER
        {
            let seen = self.observe(Some(run), Purpose::Reading)?;
            let branch = seen.head.branch.as_deref();
            let is_clean = seen.look.snapshot.dirty_hash().is_none();
            if is_clean && branch.is_some() && !self.is_on_feature_branch(branch) {
                return Ok(Target::New(None));
            }
        }
        Ok(target)
    }

    pub(crate) fn take_step(&self, turn: &Turn, target: Target, draft: Draft) -> Result<Recorded> {
        let observation = self.observe(target.run(), Purpose::recording(turn))?;
        self.store_step(target, &observation, draft)
    }

    /// Stores the run if it is new, the step and its snapshot, all or nothing.
    pub(crate) fn store_step(
        &self,
        target: Target,
        seen: &Observation,
        draft: Draft,
    ) -> Result<Recorded> {
        let (store, worktree) = (self.store(), self.worktree.name());
        let (look, branch) = (&seen.look, seen.head.branch.as_deref());
        let reopens = match target.run() {
            Some(run) if self.closed_at(run)?.is_some() => {
                draft.cause == Cause::Start
                    || draft.cause != Cause::Close
                        && !self.own(look.changes.clone(), &look.upstream)?.is_empty()
            }
            _ => false,
        };
        let diverged = self.divergence(seen, &draft)?;
        // The step before a restore is about to be the only copy of some files.
        let durability = match draft.cause {
            Cause::Checkpoint
            | Cause::DuringCommand { .. }
            | Cause::BeforeCheck
            | Cause::AfterCheck => Durability::Crash,
            _ => Durability::PowerLoss,
        };
        let nothing = Snapshot::default();
        let previous = seen
            .previous
            .as_ref()
            .map_or(&nothing, |(_, snapshot)| snapshot);

        let (run, step) = store.write(durability, || -> Result<_> {
            let run = match target {
                Target::Existing(run) => {
                    store.bind_run(run.id, worktree, branch.or(run.branch.as_deref()))?;
                    run
                }
                Target::New(slug) => {
                    let slug = slug.map_or_else(|| self.name_for_new_run(&seen.head), Ok)?;
                    store.create_run(&slug, &unique_id(), seen.at, worktree, branch)?
                }
            };
            if reopens {
                self.reopen(&run)?;
            }
            if let Some(links) = &draft.links {
                store.append(run.id, Kind::Links, links)?;
            }
            let step = self.compose(&run, seen, draft, diverged)?;
            let key = StepKey {
                number: step.number,
                id: &step.checkpoint.id,
                marks: &step.marks(),
            };
            store.append_step(run.id, &key, &step)?;
            for (path, entry) in look.snapshot.rows_since(previous) {
                let entry = entry.as_deref().map(str::as_bytes);
                store.set_file(run.id, step.number, path.as_bytes(), entry)?;
            }
            self.store_seen(seen)?;
            Ok((run, step))
        })?;
        self.leave_marker(&step);
        let skipped = look.snapshot.skipped();
        Ok(Recorded { run, step, skipped })
    }

    /// Call inside a transaction.
    pub(crate) fn store_seen(&self, seen: &Observation) -> Result<()> {
        for (path, entry) in seen.look.seen.rows_since(&seen.seen_before) {
            let entry = entry.as_deref().map(str::as_bytes);
            self.store().set_seen(self.worktree.name(), path, entry)?;
        }
        Ok(())
    }

    /// A step that takes up work again absorbs the drift, so it keeps the reasons for the brief.
    fn divergence(&self, seen: &Observation, draft: &Draft) -> Result<Vec<Reason>> {
        if seen.previous.is_none() {
            let is_lost = crate::resume::lost_checkpoint(&self.worktree).is_some()
                && self.store().runs()?.is_empty();
            return Ok(Vec::from_iter(is_lost.then_some(Reason::RepositoryMissing)));
        }
        if !matches!(draft.cause, Cause::Start | Cause::BeforeCommand { .. }) {
            return Ok(Vec::new());
        }
        Ok(match self.drift(seen)? {
            (Drift::Diverged, reasons) => reasons,
            _ => Vec::new(),
        })
    }

    fn redact_narrative(&self, narrative: &Narrative) -> Result<Narrative> {
        let redactor = self.redactor()?;
        Ok(Narrative {
            goal: redactor.text(&narrative.goal),
            next_step: redactor.text(&narrative.next_step),
            risks: narrative
                .risks
                .iter()
                .map(|risk| redactor.text(risk))
                .collect(),
        })
    }

    fn compose(
        &self,
        run: &Run,
        seen: &Observation,
        draft: Draft,
        diverged: Vec<Reason>,
    ) -> Result<Step> {
        let (look, previous) = (&seen.look, seen.previous.as_ref().map(|(step, _)| step));
        let number = previous.map_or(1, |step| step.number + 1);
        let inherited = previous.map_or(FIRST_PHASE, |step| &step.checkpoint.phase);
        let phase = draft.phase.unwrap_or_else(|| inherited.to_owned());
        let trigger = match draft.trigger {
            Some(trigger) => trigger,
            None if phase != inherited => Trigger::PhaseTransition,
            None => draft.cause.trigger(),
        };
        let fresh_id = || {
            unique_id()
                .parse()
                .map_err(|e| Error::usage(format!("{e}"), ""))
        };
        let dirty_hash = look.snapshot.dirty_hash();
        let checkpoint = Checkpoint {
            id: draft.id.map_or_else(fresh_id, Ok)?,
            feature_code: run.slug.to_string(),
            phase,
            created_at: now(),
            trigger,
            fingerprint: Fingerprint {
                captured_at: seen.at,
                git: GitState {
                    head: seen.head.commit.map(|commit| commit.id.to_string()),
                    branch: seen.head.branch.clone(),
                    dirty: dirty_hash.is_some(),
                    dirty_hash,
                },
                phase_artifacts: self.phase_artifacts(run, look)?,
                test_ref: self
                    .store()
                    .latest_output(run.id)?
                    .as_ref()
                    .map(Store::output_ref),
                build_stream_seq: Some(self.store().next_position()?),
                flow_id: None,
            },
            soft: draft
                .narrative
                .map(|soft| self.redact_narrative(&soft))
                .transpose()?,
            artifact_ids: Vec::new(),
            confidence: draft.confidence,
        };
        let threshold = self.config.resume.gate_below();
        let sample = look.changes.iter().take(SAMPLE);
        let mut step = Step {
            number,
            checkpoint,
            cause: draft.cause,
            changed: look.changes.len(),
            sample: sample
                .map(|change| (change.kind(), change.path.to_string()))
                .collect(),
            commit: seen.head.commit,
            operation: self.worktree.operation(),
            upstream: look.upstream.clone(),
            commands: self.running_commands(run)?,
            diverged,
            gate: draft
                .confidence
                .is_some_and(|given| f64::from(given) < threshold),
        };
        step.checkpoint.artifact_ids = artifact_ids(&step, &look.snapshot);
        Ok(step)
    }
}

/// The checkpoint's schema is closed, so what else Belay knows of a step goes here.
fn artifact_ids(step: &Step, snapshot: &Snapshot) -> Vec<String> {
    let mut ids = vec![
        format!("step:{}", step.number),
        format!("snapshot:{}", snapshot.id()),
    ];
    ids.extend(step.is_upstream().then(|| "mark:upstream".to_owned()));
    ids.extend(step.is_mixed().then(|| "mark:mixed".to_owned()));
    let skipped = snapshot.skipped();
    let named = skipped.iter().take(SKIPS_NAMED);
    ids.extend(named.map(|skip| format!("skipped:{}:{}", skip.reason, skip.path)));
    ids.extend((skipped.len() > SKIPS_NAMED).then(|| format!("skipped-total:{}", skipped.len())));
    ids
}
