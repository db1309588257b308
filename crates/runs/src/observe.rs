//! Looking at the worktree from the last step of a run.

use belay_records::CheckpointId;
use belay_store::{Mark, Run};
use belay_worktree::{
    Change, Head, PreviousStep, RepoPath, Scan, ScanOptions, Snapshot, StatCache, StoredInventory,
    Upstream, mark_newly_ignored,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::blobs::for_worktree;
use crate::workspace::{StepLock, now};
use crate::{Cause, Repo, Result, Step};

/// The key of a worktree's [`Rescan`] among the rows of the `seen` cache. No file has this path.
const RESCAN_KEY: &[u8] = b"/rescan";

/// The latest scan that found nothing to record. An ignored file or a mode may have changed even so.
#[derive(Serialize, Deserialize)]
struct Rescan {
    /// The step that it found to hold still.
    step: CheckpointId,
    inventory: StoredInventory,
}

pub(crate) struct ScanSinceStep {
    pub at: Timestamp,
    pub head: Head,
    /// `None` for a run that is yet to be created.
    pub previous: Option<(Step, Snapshot)>,
    pub scan: Scan,
}

/// Whether an observation is to become a step.
pub(crate) enum ScanPurpose<'a> {
    Reading,
    /// `endangered` are files about to be overwritten.
    Recording {
        _lock: &'a StepLock,
        endangered: &'a [RepoPath],
    },
}

impl<'a> ScanPurpose<'a> {
    pub fn recording(lock: &'a StepLock) -> Self {
        Self::Recording {
            _lock: lock,
            endangered: &[],
        }
    }
}

impl ScanSinceStep {
    /// Whether the files, HEAD and the branch are all as the previous step had them.
    pub fn is_unchanged(&self) -> bool {
        self.previous.as_ref().is_some_and(|(step, _)| {
            self.scan.changes.is_empty()
                && step.commit == self.head.commit
                && step.branch() == self.head.branch.as_deref()
        })
    }

    /// Whether the previous step can stand for this moment. Nothing is restored from a lost one.
    pub fn is_recorded(&self) -> bool {
        let is_lost = |(step, _): &(Step, Snapshot)| step.cause == Cause::Lost;
        self.is_unchanged() && !self.previous.as_ref().is_some_and(is_lost)
    }
}

impl Repo {
    /// It stores nothing.
    pub(crate) fn read_only_scan<'a>(&self, run: impl Into<Option<&'a Run>>) -> Result<Scan> {
        Ok(self.observe(run.into(), ScanPurpose::Reading)?.scan)
    }

    pub(crate) fn observe(
        &self,
        run: Option<&Run>,
        purpose: ScanPurpose<'_>,
    ) -> Result<ScanSinceStep> {
        let (at, name) = (now(), self.worktree.name());
        let head = self.worktree.head()?;
        let previous = run.map(|run| -> Result<_> {
            let step = self.last_step(run)?;
            let snapshot = self.snapshot(run, &step)?;
            Ok((step, snapshot))
        });
        let previous = previous.transpose()?;
        let stat_cache = |stat_cache: &mut StatCache| {
            let read = self
                .store()
                .each_seen(name, &mut |path, row| stat_cache.add_row(path, row));
            read.map_err(for_worktree)
        };
        let (store, endangered) = match purpose {
            ScanPurpose::Reading => (false, &[][..]),
            ScanPurpose::Recording { endangered, .. } => (true, endangered),
        };
        let salvaged = run
            .filter(|_| store)
            .map(|run| self.store().last_mark(run.id, Mark::Salvaged));
        let salvaged = salvaged.transpose()?.flatten();
        let scan = self.objects().scan(&ScanOptions {
            head: &head,
            previous: previous.as_ref().map(|(step, snapshot)| PreviousStep {
                snapshot,
                branch: step.branch(),
                run_branch: run.and_then(|run| run.branch.as_deref()),
                inventory: step.inventory,
                taken_at: step.at().as_second(),
                may_lack_files: run.is_some_and(Run::is_away) || salvaged == Some(step.number),
            }),
            stat_cache: &stat_cache,
            endangered,
            untracked_limit: u64::from(self.config.limits.untracked_file_mib) << 20,
            store,
        })?;
        Ok(ScanSinceStep {
            at,
            head,
            previous,
            scan,
        })
    }

    /// Keeps the inventory of an observation that needed no step. Call inside a transaction.
    pub(crate) fn note_rescan(&self, since_step: &ScanSinceStep) -> Result<()> {
        if let (Some((step, _)), Some(inventory)) =
            (&since_step.previous, since_step.scan.inventory)
        {
            let step = step.checkpoint.id.clone();
            let row = serde_json::to_vec(&Rescan { step, inventory })?;
            self.store()
                .set_seen(self.worktree.name(), RESCAN_KEY, Some(&row))?;
        }
        Ok(())
    }

    /// The inventory of the latest scan since `step`, which is its run's last.
    pub(crate) fn rescan_of(&self, step: &Step) -> Result<Option<StoredInventory>> {
        let row = self.store().seen_row(self.worktree.name(), RESCAN_KEY)?;
        let rescan = row.and_then(|row| serde_json::from_slice::<Rescan>(&row).ok());
        let rescan = rescan.filter(|rescan| rescan.step == step.checkpoint.id);
        Ok(rescan.map(|rescan| rescan.inventory))
    }

    /// What the run's work is measured from: its first commit, or without git its first step.
    pub(crate) fn base(&self, run: &Run) -> Result<Snapshot> {
        let first = self.step(run, 1)?;
        match first.had_repository() {
            true => self.snapshot_before(run, &first),
            false => self.snapshot(run, &first),
        }
    }

    /// The run's own changes up to `snapshot`. `unrecorded` arrived after its last step.
    pub(crate) fn work(
        &self,
        run: &Run,
        snapshot: &Snapshot,
        unrecorded: &[Upstream],
    ) -> Result<Vec<Change>> {
        let base = self.base(run)?;
        let mut changes = self.objects().compare(&base, snapshot)?;
        if !self.worktree.is_repository() {
            mark_newly_ignored(&mut changes, &base, snapshot);
        }
        self.own(
            changes,
            &[&self.upstream_after(run, 0)?, unrecorded].concat(),
        )
    }

    /// `changes` without bundles and test reports, and without what `upstream` brought.
    pub(crate) fn own(
        &self,
        mut changes: Vec<Change>,
        upstream: &[Upstream],
    ) -> Result<Vec<Change>> {
        let reports = self.config.reports();
        changes.retain(|change| !change.path.is_bundle() && !reports.contains(&change.path));
        Ok(self.objects().without_upstream(changes, upstream)?)
    }
}
