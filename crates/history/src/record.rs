//! Storing a scan as a step.

use belay_records::{Checkpoint, Fingerprint, GitState, Slug, Trigger};
use belay_spare::ignored::Attribution;
use belay_store::{Durability, Run, Store, Transaction};
use belay_worktree::{Skipped, Snapshot};

use crate::clock::unique_id;
use crate::conversation::active::{self, ActiveConversations};
use crate::draft::StepDraft;
use crate::drift::{self, Drift};
use crate::imported::{self, first_step};
use crate::redaction::left_alone::note_left_alone;
use crate::repo::{Repo, StepLock};
use crate::scan::{self, ScanPurpose, ScanSinceStep};
use crate::spare_copy::{self, TimeLimit};
use crate::state_file::has_temporary_store;
use crate::step::{Author, Cause, Reason, SNAPSHOT, Step};
use crate::target::TargetRun;
use crate::{
    Error, Result, artifacts, command, current, hidden_runs, lifecycle, marker, redaction,
    run_names, steps, work,
};

pub(crate) const FIRST_PHASE: &str = "implement";
/// How many changed paths a step names without its snapshot being read.
pub const SAMPLE: usize = 3;
/// How many skipped paths a checkpoint names. Its snapshot has them all.
const SKIPS_NAMED: usize = 20;

/// A step that is in the store.
#[derive(Debug, Clone)]
pub struct RecordedStep {
    pub run: Run,
    pub step: Step,
    pub skipped: Vec<Skipped>,
    /// True if the run had a step with this id already, so that nothing new was recorded.
    pub is_earlier: bool,
}

impl RecordedStep {
    pub fn slug(&self) -> &Slug {
        &self.run.slug
    }
}

/// The step that holds the worktree as a scan found it.
pub struct CurrentStep {
    pub run: Run,
    pub number: u32,
    pub since_step: ScanSinceStep,
    /// The step that was stored, or `None` if the run's last step already matched the scan.
    pub new: Option<RecordedStep>,
}

impl CurrentStep {
    /// Stores what the scan learnt, if it needed no step: the stat cache, and what is ignored.
    pub fn store_rescan(&self, tx: &Transaction<'_>, repo: &Repo) -> Result<()> {
        if self.new.is_none() {
            scan::note_rescan(tx, repo, &self.since_step)?;
            store_stat_cache(tx, repo, &self.since_step)?;
        }
        Ok(())
    }
}

/// Who may have made a step's changes.
struct Actor {
    author: Option<Author>,
    /// The ids of the programs that `belay run` is recording.
    commands: Vec<String>,
    /// True if more than one agent or program was at work.
    is_crowded: bool,
    /// True if the changes are all the same surely those of the author's conversation.
    is_one_conversation: bool,
}

/// Stores `since_step` as a step, unless nothing has changed since the run's last one.
pub fn ensure_step(
    repo: &Repo,
    conversations: &mut ActiveConversations,
    target: TargetRun,
    since_step: ScanSinceStep,
    draft: StepDraft,
) -> Result<CurrentStep> {
    let (run, number, new) = match (target.run(), &since_step.previous) {
        (Some(run), Some((last, _))) if since_step.is_recorded() => {
            conversations.settle();
            (run.clone(), last.number, None)
        }
        _ => {
            let new =
                store_step_with_conversations(repo, conversations, target, &since_step, draft)?;
            (new.run.clone(), new.step.number, Some(new))
        }
    };
    Ok(CurrentStep {
        run,
        number,
        since_step,
        new,
    })
}

/// Scans the worktree, stores a step even if nothing has changed, and updates the spare copy.
pub fn take_step(
    repo: &Repo,
    lock: &StepLock,
    target: TargetRun,
    draft: StepDraft,
) -> Result<RecordedStep> {
    let purpose = ScanPurpose::attributing(lock, Attribution::Anything, &[]);
    let since_step = scan::since_last_step(repo, target.run(), purpose)?;
    let recorded = store_step(repo, target, &since_step, draft)?;
    spare_copy::update(repo, &since_step.scan.repositories, TimeLimit::None);
    Ok(recorded)
}

/// Stores `since_step` as a step, even if nothing has changed.
pub fn store_step(
    repo: &Repo,
    target: TargetRun,
    since_step: &ScanSinceStep,
    draft: StepDraft,
) -> Result<RecordedStep> {
    store_step_with_conversations(repo, &mut active::load(repo)?, target, since_step, draft)
}

/// Like [`store_step`], for a caller that has loaded the conversations. It stores the step, its
/// snapshot and a new run in one transaction.
pub fn store_step_with_conversations(
    repo: &Repo,
    conversations: &mut ActiveConversations,
    target: TargetRun,
    since_step: &ScanSinceStep,
    mut draft: StepDraft,
) -> Result<RecordedStep> {
    let scan = &since_step.scan;
    let (last, previous) = since_step
        .previous
        .as_ref()
        .map(|(step, files)| (step, files))
        .unzip();
    // What a run's first step holds was there before, unless a tool has just ended.
    let mut edits = Vec::new();
    if last.is_some() || draft.cause == Cause::AfterTool {
        edits = work::own_changes(repo, scan.changes.clone(), &scan.upstream)?;
    }
    let has_edits = !edits.is_empty();
    let imported = match &target {
        TargetRun::New(Some(slug)) => imported::imported_run_named(repo, slug)?,
        _ => None,
    };
    let diverged = match &imported {
        Some(run) => first_step::inherit_from_import(repo, run, since_step, &mut draft)?,
        None => divergence(repo, since_step, &draft)?,
    };
    let is_lasting = !has_temporary_store(repo);
    let follows_loss = is_lasting && marker::lost_last_step(repo, last)?.is_some();
    if is_lasting {
        note_left_alone(&repo.worktree, scan)?;
    }

    let (run, step) = repo
        .store()
        .write(durability_of(&draft.cause), |tx| -> Result<_> {
            let was_hidden = target.run().map_or(imported.is_none(), |run| run.is_hidden);
            let mut run = choose_run(tx, repo, target, since_step, &draft, has_edits)?;
            let is_hidden =
                was_hidden && draft.cause.is_hook() && !has_edits && since_step.ignored.count == 0;
            hidden_runs::set_hidden(tx, &mut run, is_hidden)?;
            let actor = find_actor(repo, conversations, &run, since_step, &draft)?;
            // This precedes the checkpoint's time, so that its narrative counts as later than a
            // lost call.
            conversations.account_for(&draft.cause, &scan.changes, &edits);
            active::save(tx, repo, conversations)?;
            let mut step = Step {
                diverged,
                follows_loss,
                ..compose(repo, &run, since_step, draft, actor)?
            };
            step.checkpoint.artifact_ids = artifact_ids(&step, &scan.snapshot);
            steps::append_step(tx, &run, &step, &scan.snapshot, previous)?;
            store_stat_cache(tx, repo, since_step)?;
            Ok((run, step))
        })?;
    if is_lasting {
        marker::leave_marker(repo, &step);
    }
    Ok(RecordedStep {
        run,
        step,
        skipped: scan.snapshot.skipped(),
        is_earlier: false,
    })
}

/// How durably a step is stored. An intermediate step is synced with the end of its command or
/// turn.
fn durability_of(cause: &Cause) -> Durability {
    match cause {
        Cause::DuringCommand { .. } | Cause::BeforeCheck | Cause::AfterCheck => Durability::Crash,
        _ if cause.is_hook() => Durability::Crash,
        _ => Durability::PowerLoss,
    }
}

/// Creates the run that `target` names, or binds it to this worktree and branch and reopens it.
fn choose_run(
    tx: &Transaction<'_>,
    repo: &Repo,
    target: TargetRun,
    since_step: &ScanSinceStep,
    draft: &StepDraft,
    has_edits: bool,
) -> Result<Run> {
    let cause = &draft.cause;
    let head = &since_step.head;
    let worktree = repo.worktree.name();
    let branch = head.branch.as_deref();
    let mut run = match target {
        TargetRun::Existing(run) => {
            let may_reopen = *cause == Cause::Start || *cause != Cause::Close && has_edits;
            if may_reopen && lifecycle::closed_at(repo, &run)?.is_some() {
                lifecycle::reopen(tx, repo, &run)?;
            }
            // Automatic steps cannot be refused, and must not move a named run to another branch.
            let is_automatic = cause.is_hook()
                || matches!(
                    cause,
                    Cause::DuringCommand { .. } | Cause::AfterCommand { .. } | Cause::AfterCheck
                );
            let is_elsewhere =
                is_automatic && current::require_run_checked_out(repo, &run).is_err();
            let branch = if is_elsewhere {
                run.branch.as_deref()
            } else {
                branch.or(run.branch.as_deref())
            };
            tx.bind_run(run.id, worktree, branch)?;
            run
        }
        TargetRun::New(slug) => {
            let slug = match slug {
                Some(slug) => slug,
                None => {
                    let wanted = run_names::wanted_name(repo, head, draft.topic.as_ref());
                    run_names::free_slug(repo, &wanted, |_| false)?
                }
            };
            tx.create_run(&slug, &unique_id(), since_step.at, worktree, branch)?
        }
    };
    if cause.is_hook() {
        hidden_runs::rename_hidden(tx, repo, &mut run, head, draft.topic.as_ref())?;
    }
    if let Some(links) = &draft.links {
        tx.append(run.id, links)?;
    }
    Ok(run)
}

/// The draft's author, or else whoever has a tool running that can have made the changes.
fn find_actor(
    repo: &Repo,
    conversations: &ActiveConversations,
    run: &Run,
    since_step: &ScanSinceStep,
    draft: &StepDraft,
) -> Result<Actor> {
    let cause = &draft.cause;
    let changes = &since_step.scan.changes;
    let commands = command::running_commands(repo, run)?;
    let author = draft
        .author
        .clone()
        .or_else(|| conversations.at_work(cause, changes));
    let is_crowded = conversations.is_crowded(cause, changes, commands.len());
    let is_alone = |author| conversations.are_all_by(author, cause, changes, commands.len());
    Ok(Actor {
        is_one_conversation: is_crowded && author.as_ref().is_some_and(is_alone),
        author,
        is_crowded,
        commands,
    })
}

fn store_stat_cache(tx: &Transaction<'_>, repo: &Repo, since_step: &ScanSinceStep) -> Result<()> {
    for (path, entry) in since_step.scan.stat_cache.changed_rows() {
        tx.set_stat_cache_row(repo.worktree.name(), path, entry.as_deref())?;
    }
    Ok(())
}

/// The reasons why the worktree has diverged, for a step that resumes work. The drift is no longer
/// visible after that step, so the step keeps the reasons for the brief.
fn divergence(repo: &Repo, since_step: &ScanSinceStep, draft: &StepDraft) -> Result<Vec<Reason>> {
    if since_step.previous.is_none() {
        let is_lost =
            marker::lost_checkpoint(&repo.worktree).is_some() && repo.store().runs()?.is_empty();
        return Ok(Vec::from_iter(is_lost.then_some(Reason::RepositoryMissing)));
    }
    if !draft.resumes_work {
        return Ok(Vec::new());
    }
    Ok(match drift::drift(repo, since_step)? {
        (Drift::Diverged, reasons) if !drift::keeps_the_work(repo, since_step, &reasons)? => {
            reasons
        }
        _ => Vec::new(),
    })
}

/// Builds the step that follows the last one of `run`.
fn compose(
    repo: &Repo,
    run: &Run,
    since_step: &ScanSinceStep,
    draft: StepDraft,
    actor: Actor,
) -> Result<Step> {
    let scan = &since_step.scan;
    let previous = since_step.previous.as_ref().map(|(step, _)| step);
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
        created_at: repo.now(),
        trigger,
        fingerprint: Fingerprint {
            captured_at: since_step.at,
            git: GitState {
                head: since_step.head.commit.map(|commit| commit.id.to_string()),
                branch: since_step.head.branch.clone(),
                dirty: dirty_hash.is_some(),
                dirty_hash,
            },
            phase_artifacts: artifacts::phase_artifacts(repo, run, scan)?,
            test_ref: repo
                .store()
                .latest_output(run.id)?
                .as_ref()
                .map(Store::output_ref),
            build_stream_seq: Some(repo.store().next_position()?),
            flow_id: actor
                .author
                .as_ref()
                .map(|author| author.conversation.to_string()),
        },
        soft: draft
            .narrative
            .map(|soft| redaction::redact_narrative(repo, &soft))
            .transpose()?,
        artifact_ids: Vec::new(),
        confidence: draft.confidence,
    };
    let threshold = repo.config.resume.gate_below();
    let sample = scan.changes.iter().take(SAMPLE);
    Ok(Step {
        number,
        checkpoint,
        cause: draft.cause,
        changed: scan.changes.len(),
        ignored: since_step.ignored.count,
        sample: sample
            .map(|change| (change.kind(), change.path.to_string()))
            .collect(),
        commit: since_step.head.commit,
        operation: repo.worktree.operation(),
        upstream: scan.upstream.clone(),
        commands: actor.commands,
        author: actor.author,
        crowded: actor.is_crowded,
        one_conversation: actor.is_one_conversation,
        diverged: Vec::new(),
        follows_loss: false,
        inventory: scan.inventory,
        inventory_before: previous
            .map(|step| steps::rescan_of(repo, step))
            .transpose()?
            .flatten(),
        gate: draft.is_gated
            || draft
                .confidence
                .is_some_and(|given| f64::from(given) < threshold),
    })
}

/// The checkpoint's `artifactIds`. Its schema is closed, so other facts about the step go here.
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
