//! Steps and their snapshots in the journal.

use belay_records::CheckpointId;
use belay_store::{Durability, JournalEntry, Mark, Run, StepKey, Transaction};
use belay_worktree::{GitId, RepoPath, Snapshot, StoredInventory, Upstream};
use serde::{Deserialize, Serialize};

use crate::repo::Repo;
use crate::step::Cause;
use crate::step::Step;
use crate::{Error, Result};

/// The run's latest step. A run is created together with its first step, so it always has one.
pub fn last_step(repo: &Repo, run: &Run) -> Result<Step> {
    let step = repo.store().last_step(run.id)?;
    step.ok_or_else(|| lost_step(run))
}

/// The step `number`, which must be known to exist: a missing step is reported as damage.
pub fn numbered(repo: &Repo, run: &Run, number: u32) -> Result<Step> {
    let step = repo.store().step(run.id, number)?;
    step.ok_or_else(|| lost_step(run))
}

/// Whether the run is an imported conversation, whose steps have no snapshot.
pub fn is_imported(repo: &Repo, run: &Run) -> Result<bool> {
    Ok(last_step(repo, run)?.cause == Cause::Imported)
}

pub fn last_marked(repo: &Repo, run: &Run, mark: Mark) -> Result<Option<Step>> {
    Ok(repo.store().last_marked_step(run.id, mark)?)
}

pub fn snapshot_of(repo: &Repo, run: &Run, step: &Step) -> Result<Snapshot> {
    if step.cause == Cause::Imported {
        return Err(Error::NoSnapshot(run.slug.clone()));
    }
    let mut entries = Vec::new();
    let mut failure = Ok(());
    repo.store().each_file_at(
        run.id,
        step.number,
        &mut |path, entry| match Snapshot::decode_row(path, entry) {
            Ok(entry) => entries.push(entry),
            Err(error) => failure = Err(error),
        },
    )?;
    Ok(failure.map(|()| Snapshot::of(step.commit, entries))?)
}

/// Like [`snapshot_of`], with the ignored paths and permissions from the step until the next one.
pub fn snapshot_with_inventories(repo: &Repo, run: &Run, step: &Step) -> Result<Snapshot> {
    let mut snapshot = snapshot_of(repo, run, step)?;
    let next: Option<Step> = repo.store().step(run.id, step.number.saturating_add(1))?;
    let later = match next {
        Some(next) => next.inventory_before,
        None => rescan_of(repo, step)?,
    };
    let inventories = step.inventory.into_iter().chain(later);
    snapshot.load_inventories(&repo.objects(), step.at().as_microsecond(), inventories);
    Ok(snapshot)
}

/// Like [`snapshot_with_inventories`], but fails if rows were lost or changed. Use it when the
/// snapshot's files are to be written.
pub fn intact_snapshot(repo: &Repo, run: &Run, step: &Step) -> Result<Snapshot> {
    let snapshot = snapshot_with_inventories(repo, run, step)?;
    if step.snapshot_id() == Some(snapshot.id()) {
        Ok(snapshot)
    } else {
        Err(Error::StepDamaged {
            run: run.slug.clone(),
            step: step.number,
        })
    }
}

/// The snapshot that `step` changed: that of the step before, or for the first step its commit.
pub fn snapshot_before(repo: &Repo, run: &Run, step: &Step) -> Result<Snapshot> {
    match step.number {
        0 | 1 => Ok(snapshot_of(repo, run, step)?.committed_part()),
        number => snapshot_of(repo, run, &numbered(repo, run, number - 1)?),
    }
}

/// The work of others that arrived after step `after`, oldest first.
pub fn upstream_after(repo: &Repo, run: &Run, after: u32) -> Result<Vec<Upstream>> {
    let steps: Vec<Step> = repo.store().marked_steps(run.id, Mark::Upstream, after)?;
    Ok(steps.into_iter().flat_map(|step| step.upstream).collect())
}

fn lost_step(run: &Run) -> Error {
    belay_store::Error::Damaged(format!("a step of {} is missing", run.slug)).into()
}

/// The key of a worktree's [`Rescan`] among the rows of the stat cache. No file has this path.
pub(crate) const RESCAN_KEY: &[u8] = b"/rescan";

/// The latest scan that found nothing to record. An ignored file or a mode may still have changed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Rescan {
    /// The step whose files the scan found unchanged.
    pub(crate) step: CheckpointId,
    pub(crate) inventory: StoredInventory,
}

/// The inventory of the latest scan since `step`, which is its run's last.
pub fn rescan_of(repo: &Repo, step: &Step) -> Result<Option<StoredInventory>> {
    let row = repo
        .store()
        .stat_cache_row(repo.worktree.name(), RESCAN_KEY)?;
    let rescan = row.and_then(|row| serde_json::from_slice::<Rescan>(&row).ok());
    let rescan = rescan.filter(|rescan| rescan.step == step.checkpoint.id);
    Ok(rescan.map(|rescan| rescan.inventory))
}

/// The paths of `snapshot` whose bytes the store lacks.
pub fn files_lacking(repo: &Repo, snapshot: &Snapshot) -> Result<Vec<RepoPath>> {
    let mut lacking = Vec::new();
    for (path, blob) in snapshot.blobs() {
        lacking.extend((!repo.store().has_blob(&blob)?).then(|| path.clone()));
    }
    Ok(lacking)
}

/// The commits of the run's first step and of `step` that the local git lacks. The first step's
/// commit is not needed if the store has a copy of its tree.
pub fn commits_lacking(repo: &Repo, run: &Run, step: &Step) -> Result<Vec<GitId>> {
    let mut first = numbered(repo, run, 1)?.commit;
    if let Some(commit) = first
        && repo.store().git_object(commit.tree.as_bytes())?.is_some()
    {
        first = None;
    }
    let mut commits = Vec::from_iter(
        [first, step.commit]
            .into_iter()
            .flatten()
            .map(|commit| commit.id),
    );
    commits.dedup();
    commits.retain(|id| !repo.worktree.has_commit(*id));
    Ok(commits)
}

/// Adds one journal entry, in a transaction of its own.
pub fn append(repo: &Repo, run: &Run, entry: &(impl JournalEntry + Serialize)) -> Result<()> {
    let store = repo.store();
    Ok(store.write(Durability::PowerLoss, |tx| tx.append(run.id, entry))?)
}

/// Appends `step`, with the rows in which its `snapshot` differs from the `previous` step's. It
/// reads no clock and no file.
pub(crate) fn append_step(
    tx: &Transaction<'_>,
    run: &Run,
    step: &Step,
    snapshot: &Snapshot,
    previous: Option<&Snapshot>,
) -> Result<()> {
    let key = StepKey {
        number: step.number,
        id: &step.checkpoint.id,
        marks: &step.marks(),
    };
    tx.append_step(run.id, &key, step)?;
    for (path, entry) in snapshot.rows_since(previous.unwrap_or(&Snapshot::default())) {
        let entry = entry.as_deref().map(str::as_bytes);
        tx.set_file(run.id, step.number, path.as_bytes(), entry)?;
    }
    Ok(())
}
