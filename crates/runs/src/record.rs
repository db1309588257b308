//! Turning an observation into a stored step.

use belay_records::{
    Checkpoint, CheckpointId, Confidence, Fingerprint, GitState, Narrative, Slug, Trigger,
};
use belay_store::{Durability, EntryKind, Run, StepKey, Store};
use belay_worktree::{Skipped, Snapshot};

use crate::agents::ActiveConversations;
use crate::lifecycle::Links;
use crate::observe::{ScanPurpose, ScanSinceStep};
use crate::screen::{note_left_alone, redact_for_journal};
use crate::state_file::has_temporary_store;
use crate::step::SNAPSHOT;
use crate::target::TargetRun;
use crate::workspace::{StepLock, now, unique_id};
use crate::{Author, Cause, Drift, Error, Reason, Repo, Result, Step};

const FIRST_PHASE: &str = "implement";
/// How many changed paths a step names without its snapshot being read.
pub(crate) const SAMPLE: usize = 3;
/// How many skipped paths a checkpoint names. Its snapshot has them all.
const SKIPS_NAMED: usize = 20;

/// What a new step is to say, beyond what is observed.
#[derive(Debug, Clone)]
pub(crate) struct StepDraft {
    pub cause: Cause,
    pub trigger: Option<Trigger>,
    pub phase: Option<String>,
    pub narrative: Option<Narrative>,
    pub confidence: Option<Confidence>,
    pub id: Option<CheckpointId>,
    pub links: Option<Links>,
    /// By default, whoever has a tool running.
    pub author: Option<Author>,
    /// A name for the run, if it is new or hidden.
    pub topic: Option<Slug>,
    /// The step absorbs what moved while nobody was at work.
    pub takes_up_work: bool,
    /// It takes over a gate that is not resolved.
    pub is_gated: bool,
}

impl From<Cause> for StepDraft {
    fn from(cause: Cause) -> Self {
        Self {
            takes_up_work: matches!(cause, Cause::Start | Cause::BeforeCommand { .. }),
            is_gated: false,
            author: None,
            topic: None,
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

/// A step that is in the store.
#[derive(Debug, Clone)]
pub struct RecordedStep {
    pub(crate) run: Run,
    pub step: Step,
    pub skipped: Vec<Skipped>,
    /// The run had this id already, so nothing was recorded.
    pub is_earlier: bool,
}

impl RecordedStep {
    pub fn slug(&self) -> &Slug {
        &self.run.slug
    }
}

impl Repo {
    pub(crate) fn take_step(
        &self,
        lock: &StepLock,
        target: TargetRun,
        draft: StepDraft,
    ) -> Result<RecordedStep> {
        let observation = self.observe(target.run(), ScanPurpose::recording(lock))?;
        self.store_step(target, &observation, draft)
    }

    pub(crate) fn store_step(
        &self,
        target: TargetRun,
        since_step: &ScanSinceStep,
        draft: StepDraft,
    ) -> Result<RecordedStep> {
        self.store_step_among(&mut self.conversations()?, target, since_step, draft)
    }

    /// Stores the run if it is new, the step and its snapshot, all or nothing.
    pub(crate) fn store_step_among(
        &self,
        conversations: &mut ActiveConversations,
        target: TargetRun,
        since_step: &ScanSinceStep,
        mut draft: StepDraft,
    ) -> Result<RecordedStep> {
        let (store, worktree) = (self.store(), self.worktree.name());
        let (scan, branch) = (&since_step.scan, since_step.head.branch.as_deref());
        // What a run's first step holds was there before, unless a tool has just ended.
        let has_edits = (since_step.previous.is_some() || draft.cause == Cause::AfterTool)
            && !self.own(scan.changes.clone(), &scan.upstream)?.is_empty();
        let reopens = match target.run() {
            Some(run) if self.closed_at(run)?.is_some() => {
                draft.cause == Cause::Start || draft.cause != Cause::Close && has_edits
            }
            _ => false,
        };
        let imported = match &target {
            TargetRun::New(Some(slug)) => self.imported_run_named(slug)?,
            _ => None,
        };
        let diverged = match &imported {
            Some(run) => self.hand_over(run, since_step, &mut draft)?,
            None => self.divergence(since_step, &draft)?,
        };
        // A step on the way is synced with the end of its command or turn.
        let durability = match draft.cause {
            Cause::DuringCommand { .. } | Cause::BeforeCheck | Cause::AfterCheck => {
                Durability::Crash
            }
            _ if draft.cause.is_hook() => Durability::Crash,
            _ => Durability::PowerLoss,
        };
        // These cannot be refused, and must not take a named run along to another branch.
        let is_astray = (draft.cause.is_hook()
            || matches!(
                draft.cause,
                Cause::DuringCommand { .. } | Cause::AfterCommand { .. } | Cause::AfterCheck
            ))
            && target
                .run()
                .is_some_and(|run| self.require_its_files(run).is_err());
        let last = since_step.previous.as_ref().map(|(step, _)| step);
        let follows_loss = !self.is_spooling() && self.lost_last_step(last)?.is_some();
        if !has_temporary_store(self) {
            note_left_alone(&self.worktree, scan)?;
        }
        let nothing = Snapshot::default();
        let previous = since_step
            .previous
            .as_ref()
            .map_or(&nothing, |(_, snapshot)| snapshot);

        let (run, step) = store.write(durability, || -> Result<_> {
            let is_new = target.run().is_none();
            let mut run = match target {
                TargetRun::Existing(run) => {
                    let branch = branch.filter(|_| !is_astray).or(run.branch.as_deref());
                    store.bind_run(run.id, worktree, branch)?;
                    run
                }
                TargetRun::New(slug) => {
                    let slug = slug.map_or_else(
                        || {
                            self.free_slug(
                                &self.wanted_name(&since_step.head, draft.topic.as_ref()),
                                |_| false,
                            )
                        },
                        Ok,
                    )?;
                    store.create_run(&slug, &unique_id(), since_step.at, worktree, branch)?
                }
            };
            if draft.cause.is_hook() {
                self.rename_hidden(&mut run, &since_step.head, draft.topic.as_ref())?;
            }
            let is_hidden = (is_new && imported.is_none() || run.is_hidden)
                && draft.cause.is_hook()
                && !has_edits;
            self.set_hidden(&mut run, is_hidden)?;
            if reopens {
                self.reopen(&run)?;
            }
            if let Some(links) = &draft.links {
                store.append(run.id, EntryKind::Links, links)?;
            }
            let (cause, commands) = (draft.cause.clone(), self.running_commands(&run)?);
            let crowded = conversations.is_crowded(&cause, &scan.changes, commands.len());
            draft.author = draft
                .author
                .take()
                .or_else(|| conversations.at_work(&cause, &scan.changes));
            // Before the checkpoint gets its time, so that a narrative answers for a lost call.
            conversations.account_for(&cause, &scan.changes, has_edits);
            self.save_company(conversations)?;
            let mut step = Step {
                commands,
                crowded,
                diverged,
                follows_loss,
                ..self.compose(&run, since_step, draft)?
            };
            step.checkpoint.artifact_ids = artifact_ids(&step, &scan.snapshot);
            let key = StepKey {
                number: step.number,
                id: &step.checkpoint.id,
                marks: &step.marks(),
            };
            store.append_step(run.id, &key, &step)?;
            for (path, entry) in scan.snapshot.rows_since(previous) {
                let entry = entry.as_deref().map(str::as_bytes);
                store.set_file(run.id, step.number, path.as_bytes(), entry)?;
            }
            self.store_stamps(since_step)?;
            Ok((run, step))
        })?;
        if !self.is_spooling() {
            self.leave_marker(&step);
        }
        let skipped = scan.snapshot.skipped();
        Ok(RecordedStep {
            run,
            step,
            skipped,
            is_earlier: false,
        })
    }

    /// Keeps what an observation that needed no step has learnt. Call inside a transaction.
    pub(crate) fn store_seen(&self, since_step: &ScanSinceStep) -> Result<()> {
        self.note_rescan(since_step)?;
        self.store_stamps(since_step)
    }

    fn store_stamps(&self, since_step: &ScanSinceStep) -> Result<()> {
        for (path, entry) in since_step.scan.stat_cache.changed_rows() {
            self.store()
                .set_seen(self.worktree.name(), path, entry.as_deref())?;
        }
        Ok(())
    }

    /// A step that takes up work again absorbs the drift, so it keeps the reasons for the brief.
    fn divergence(&self, since_step: &ScanSinceStep, draft: &StepDraft) -> Result<Vec<Reason>> {
        if since_step.previous.is_none() {
            let is_lost = crate::resume::lost_checkpoint(&self.worktree).is_some()
                && self.store().runs()?.is_empty();
            return Ok(Vec::from_iter(is_lost.then_some(Reason::RepositoryMissing)));
        }
        if !draft.takes_up_work {
            return Ok(Vec::new());
        }
        Ok(match self.drift(since_step)? {
            (Drift::Diverged, reasons) => reasons,
            _ => Vec::new(),
        })
    }

    pub(crate) fn redact_narrative(&self, narrative: &Narrative) -> Result<Narrative> {
        let redact = |text: &String| redact_for_journal(self, text);
        Ok(Narrative {
            goal: redact(&narrative.goal)?,
            next_step: redact(&narrative.next_step)?,
            risks: narrative.risks.iter().map(redact).collect::<Result<_>>()?,
        })
    }

    fn compose(&self, run: &Run, since_step: &ScanSinceStep, draft: StepDraft) -> Result<Step> {
        let (scan, previous) = (
            &since_step.scan,
            since_step.previous.as_ref().map(|(step, _)| step),
        );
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
        let dirty_hash = scan.snapshot.dirty_hash();
        let checkpoint = Checkpoint {
            id: draft.id.map_or_else(fresh_id, Ok)?,
            feature_code: run.slug.to_string(),
            phase,
            created_at: now(),
            trigger,
            fingerprint: Fingerprint {
                captured_at: since_step.at,
                git: GitState {
                    head: since_step.head.commit.map(|commit| commit.id.to_string()),
                    branch: since_step.head.branch.clone(),
                    dirty: dirty_hash.is_some(),
                    dirty_hash,
                },
                phase_artifacts: self.phase_artifacts(run, scan)?,
                test_ref: self
                    .store()
                    .latest_output(run.id)?
                    .as_ref()
                    .map(Store::output_ref),
                build_stream_seq: Some(self.store().next_position()?),
                flow_id: draft
                    .author
                    .as_ref()
                    .map(|author| author.conversation.to_string()),
            },
            soft: draft
                .narrative
                .map(|soft| self.redact_narrative(&soft))
                .transpose()?,
            artifact_ids: Vec::new(),
            confidence: draft.confidence,
        };
        let threshold = self.config.resume.gate_below();
        let sample = scan.changes.iter().take(SAMPLE);
        Ok(Step {
            number,
            checkpoint,
            cause: draft.cause,
            changed: scan.changes.len(),
            sample: sample
                .map(|change| (change.kind(), change.path.to_string()))
                .collect(),
            commit: since_step.head.commit,
            operation: self.worktree.operation(),
            upstream: scan.upstream.clone(),
            commands: Vec::new(),
            author: draft.author,
            crowded: false,
            diverged: Vec::new(),
            follows_loss: false,
            inventory: scan.inventory,
            inventory_before: previous
                .map(|step| self.rescan_of(step))
                .transpose()?
                .flatten(),
            gate: draft.is_gated
                || draft
                    .confidence
                    .is_some_and(|given| f64::from(given) < threshold),
        })
    }
}

/// The checkpoint's schema is closed, so what else Belay knows of a step goes here.
fn artifact_ids(step: &Step, snapshot: &Snapshot) -> Vec<String> {
    let mut ids = vec![
        format!("step:{}", step.number),
        format!("{SNAPSHOT}{}", snapshot.id()),
    ];
    if let Some(author) = &step.author {
        ids.push(format!("agent:{}", author.agent));
        ids.extend(
            author
                .prompt
                .iter()
                .map(|id| format!("prompt:{}", id.as_str())),
        );
        ids.extend(author.tool.iter().map(|tool| format!("tool:{}", tool.name)));
    }
    ids.extend(step.is_upstream().then(|| "mark:upstream".to_owned()));
    ids.extend(step.is_mixed().then(|| "mark:mixed".to_owned()));
    ids.extend(step.follows_loss.then(|| "mark:after-loss".to_owned()));
    let skipped = snapshot.skipped();
    let named = skipped.iter().take(SKIPS_NAMED);
    ids.extend(named.map(|skip| format!("skipped:{}:{}", skip.reason, skip.path)));
    ids.extend((skipped.len() > SKIPS_NAMED).then(|| format!("skipped-total:{}", skipped.len())));
    ids
}
