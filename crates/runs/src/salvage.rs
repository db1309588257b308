//! Making a store that works out of what can be read of a damaged one.

use std::collections::BTreeSet;
use std::rc::Rc;

use belay_evidence::receipt::StoredReceipt;
use belay_history::clock::{now, unique_id};
use belay_history::repo::{Location, Repo};
use belay_history::spare_copy;
use belay_history::step::{Cause, Step};
use belay_history::worktree_hooks::WorktreeHooks;
use belay_history::{health, marker, open, run_names, steps, thinned};
use belay_records::{Checkpoint, Slug};
use belay_store::{Durability, Mark, Run, RunId, Salvage, StepKey, Transaction};
use belay_worktree::{Progress, Snapshot, Worktree};
use serde::Serialize;

use crate::watcher;
use crate::{Error, Result};

/// The most steps that can count as lost at a run's end. A larger gap means a corrupt number.
const LOST_AT_THE_END: u32 = 100_000;

/// What a salvage kept and lost.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Salvaged {
    pub runs: usize,
    pub steps: u32,
    /// How many steps, notes, prompts, receipts, reviews and imports were lost.
    pub lost_entries: u32,
    /// True if the latest entries may have been lost without a trace.
    pub may_have_lost_more: bool,
    /// How many versions of files, attachments and the like were lost.
    pub lost_blobs: usize,
    pub lost_output: usize,
    /// The runs of which no step is left.
    pub lost_runs: Vec<Slug>,
    pub damaged_steps: Vec<DamagedSteps>,
    /// The folder that holds the damaged files.
    pub damaged_dir: String,
}

/// Steps that can no longer be restored whole.
#[derive(Debug, Clone, Serialize)]
pub struct DamagedSteps {
    pub run: Slug,
    pub first: u32,
    pub last: u32,
}

/// Rebuilds a damaged store. `None` if there is no store, or nothing is wrong with it.
pub fn salvage(location: &Location, progress: Rc<dyn Progress>) -> Result<Option<Salvaged>> {
    use belay_store::Error::{Damaged, Database};
    match open::existing(location, progress.clone()).and_then(|repo| health::test_store(&repo)) {
        Ok(_) | Err(belay_history::Error::NoRun) => return Ok(None),
        Err(belay_history::Error::Store(Damaged(_) | Database(_))) => {}
        Err(error) => return Err(error.into()),
    }
    // They have the damaged database open.
    WorktreeHooks::around(&location.dir).inspect(|hooks| watcher::client::stop(&hooks.all_roots()));
    let worktree = Worktree::discover(&location.dir)?;
    let name = now().strftime("%Y%m%d-%H%M%S%.3f").to_string();
    let (salvage, store) = Salvage::begin(worktree.store_dir()?, &name)?;
    let repo = open::with_store(location, worktree, store, progress.clone());
    let store = repo.store();
    let remembered = marker::lost_last_step(&repo, None)?;
    let mut salvaged = Salvaged {
        may_have_lost_more: salvage.may_have_lost_more || remembered.is_some(),
        runs: 0,
        steps: 0,
        lost_entries: salvage.lost_entries,
        lost_blobs: salvage.lost_blobs,
        lost_output: salvage.lost_output,
        lost_runs: Vec::new(),
        damaged_steps: Vec::new(),
        damaged_dir: salvage.aside.display().to_string(),
    };
    let mut trees = BTreeSet::new();
    store.write(Durability::Crash, |tx| -> Result<()> {
        let mut lost_steps = 0;
        for (id, last) in store.referenced_runs()? {
            let kept = store.steps_between::<Step>(id, 1, u32::MAX)?;
            trees.extend(kept.iter().flat_map(Step::trees));
            let reached = remembered
                .as_ref()
                .and_then(|last| number_among(last, &kept));
            let last = last.max(reached.unwrap_or(0));
            lost_steps += last.saturating_sub(kept.len() as u32).min(LOST_AT_THE_END);
            if let Some((run, last)) = repair_run(tx, &repo, id, &kept, last)? {
                salvaged
                    .damaged_steps
                    .extend(damaged_steps(&repo, &run, last)?);
                (salvaged.runs, salvaged.steps) = (salvaged.runs + 1, salvaged.steps + last);
            } else {
                salvaged
                    .lost_runs
                    .extend(store.run(id)?.map(|run| run.slug));
                salvaged.lost_entries += store.entry_count(id)?;
                tx.forget_run(id)?;
            }
        }
        if let Some(slug) = remembered.and_then(|last| last.feature_code.parse().ok())
            && store.run_named(&slug)?.is_none()
            && !salvaged.lost_runs.contains(&slug)
        {
            salvaged.lost_runs.push(slug);
        }
        // A lost receipt may have been the failure that made a pass flaky.
        if salvage.has_lost_receipts
            || salvaged.may_have_lost_more
            || salvaged.lost_entries > lost_steps
        {
            tx.unindex_receipt_inputs(|stored: StoredReceipt| {
                !stored.summary.outcome.is_failure()
            })?;
        }
        salvaged.lost_entries = salvaged.lost_entries.max(lost_steps);
        Ok(())
    })?;
    repo.objects().repair_trees(trees)?;
    // Commits the copies.
    store.write(Durability::Crash, |_| Ok::<_, Error>(()))?;
    repo.worktree.set_marker(b"");
    salvage.finish(repo.into_store())?;
    spare_copy::accept_new_database(&open::existing(location, progress)?);
    Ok(Some(salvaged))
}

/// Gives a run its row and a step for every number up to `last`, if any step of it is left.
fn repair_run(
    tx: &Transaction<'_>,
    repo: &Repo,
    id: RunId,
    steps: &[Step],
    last: u32,
) -> Result<Option<(Run, u32)>> {
    let store = repo.store();
    let Some((first, latest)) = steps.first().zip(steps.last()) else {
        return Ok(None);
    };
    let run = store
        .run(id)?
        .map_or_else(|| recreate_run(tx, repo, id, first, latest), Ok)?;
    let last = last.min(latest.number.saturating_add(LOST_AT_THE_END));
    for number in 1..=last {
        match steps.binary_search_by_key(&number, |step| step.number) {
            Ok(at) => steps[at]
                .marks()
                .iter()
                .try_for_each(|mark| tx.set_mark(id, *mark, number, true))?,
            Err(at) => {
                let step = placeholder_step(&steps[at.saturating_sub(1)], number);
                tx.append_step(
                    id,
                    &StepKey {
                        number,
                        id: &step.checkpoint.id,
                        marks: &[Mark::Lost],
                    },
                    &step,
                )?;
                tx.take_place_of_lost_step(id, number)?;
            }
        }
    }
    tx.set_mark(id, Mark::Salvaged, last, true)?;
    Ok(Some((run, last)))
}

/// Recreates a run's lost row. Its worktree is unknown, so it gets this one only if on its branch.
fn recreate_run(
    tx: &Transaction<'_>,
    repo: &Repo,
    id: RunId,
    first: &Step,
    latest: &Step,
) -> Result<Run> {
    let mut slug = Slug::suggest(&latest.checkpoint.feature_code).unwrap_or_default();
    if tx.run_named(&slug)?.is_some() {
        slug = run_names::free_slug(repo, &slug, |_| false)?;
    }
    let is_here = repo.worktree.head()?.branch.as_deref() == latest.branch();
    let worktree = if is_here {
        repo.worktree.name()
    } else {
        Run::AWAY
    };
    let run = tx.create_run(&slug, &unique_id(), first.at(), worktree, latest.branch())?;
    tx.renumber_run(run.id, id)?;
    tx.put_run_last(id)?;
    Ok(Run { id, ..run })
}

/// The ranges of steps whose record is damaged, or that lack a file for a reason other than `gc`.
fn damaged_steps(repo: &Repo, run: &Run, last: u32) -> Result<Vec<DamagedSteps>> {
    let may_be_thinned = thinned::thinning_of(repo, run)?;
    let mut incomplete = BTreeSet::new();
    for span in repo.store().file_spans_from(run.id, 0)? {
        let steps = span.since..span.until.unwrap_or(u32::MAX).min(last + 1);
        if !steps::files_lacking(repo, &Snapshot::of_rows([span.row])?)?.is_empty() {
            incomplete.extend(steps.filter(|step| !may_be_thinned(*step)));
        }
    }
    let mut damaged: Vec<DamagedSteps> = Vec::new();
    for number in 1..=last {
        repo.progress
            .report("Checking steps", number as usize, last as usize);
        match steps::intact_snapshot(repo, run, &steps::numbered(repo, run, number)?) {
            Ok(_) if !incomplete.contains(&number) => {}
            Ok(_) | Err(belay_history::Error::StepDamaged { .. }) => match damaged.last_mut() {
                Some(steps) if steps.last + 1 == number => steps.last = number,
                _ => damaged.push(DamagedSteps {
                    run: run.slug.clone(),
                    first: number,
                    last: number,
                }),
            },
            Err(error) => return Err(error.into()),
        }
    }
    Ok(damaged)
}

/// Which step `checkpoint` was, if it is of the same run as `steps`.
fn number_among(checkpoint: &Checkpoint, steps: &[Step]) -> Option<u32> {
    let is_of_run = steps.last()?.checkpoint.feature_code == checkpoint.feature_code;
    if !is_of_run {
        return None;
    }
    let id = checkpoint.artifact_ids.first()?;
    id.strip_prefix("step:")?.parse().ok()
}

/// A placeholder for the lost step `number`. It names no snapshot, so it is never restored.
fn placeholder_step(neighbour: &Step, number: u32) -> Step {
    let mut checkpoint = neighbour.checkpoint.clone();
    checkpoint.id = unique_id().parse().unwrap_or(checkpoint.id);
    checkpoint.artifact_ids = vec![format!("step:{number}")];
    checkpoint.trigger = Cause::Lost.trigger();
    (checkpoint.soft, checkpoint.confidence) = (None, None);
    Step {
        number,
        checkpoint,
        cause: Cause::Lost,
        changed: 0,
        sample: Vec::new(),
        upstream: Vec::new(),
        commands: Vec::new(),
        author: None,
        diverged: Vec::new(),
        crowded: false,
        gate: false,
        follows_loss: false,
        ..neighbour.clone()
    }
}
