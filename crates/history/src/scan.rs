//! Scanning the worktree for changes since a run's last step.

use belay_spare::ignored::{Attribution, Destroyed, Kept, NamedPath, Naming};
use belay_store::{Mark, Run, Transaction};
use belay_worktree::{
    FolderWatch, Head, PreviousStep, RepoPath, Scan, ScanOptions, Snapshot, StatCache,
};
use jiff::Timestamp;

use crate::Result;
use crate::blobs::for_worktree;
use crate::repo::{Repo, StepLock};
use crate::spare_copy;
use crate::step::{Cause, Step};
use crate::steps::{self, RESCAN_KEY, Rescan};

/// A scan of the worktree, with the step that it is compared against.
pub struct ScanSinceStep {
    pub at: Timestamp,
    pub head: Head,
    /// The run's last step and its snapshot, or `None` for a run that is yet to be created.
    pub previous: Option<(Step, Snapshot)>,
    pub scan: Scan,
    /// The ignored files whose loss belongs to the step that the scan becomes.
    pub ignored: Destroyed,
}

/// Whether a scan is to become a step, and so stores the content of changed files.
pub enum ScanPurpose<'a> {
    Reading,
    /// The scan becomes a step. `to_overwrite` are files that are about to be overwritten.
    Recording {
        _lock: &'a StepLock,
        to_overwrite: &'a [RepoPath],
        /// The paths that a tool names. Ignored ones are kept, whatever folder they are in.
        named: &'a [NamedPath],
        attribution: Attribution,
    },
    /// Like `Recording`, for the scans before and after a check.
    Watching {
        _lock: &'a StepLock,
        watch: &'a FolderWatch,
    },
}

impl<'a> ScanPurpose<'a> {
    /// For a step that no tool or command has led to.
    pub fn recording(lock: &'a StepLock) -> Self {
        Self::attributing(lock, Attribution::Nobody, &[])
    }

    /// For a step that answers for changes to ignored files, as far as `attribution` says.
    pub fn attributing(
        lock: &'a StepLock,
        attribution: Attribution,
        named: &'a [NamedPath],
    ) -> Self {
        Self::Recording {
            _lock: lock,
            to_overwrite: &[],
            named,
            attribution,
        }
    }

    /// For the step before `files` are overwritten.
    pub fn overwriting(
        lock: &'a StepLock,
        files: &'a [RepoPath],
        ignored: &'a [NamedPath],
    ) -> Self {
        Self::Recording {
            _lock: lock,
            to_overwrite: files,
            named: ignored,
            attribution: Attribution::Nobody,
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

    /// Whether the previous step already holds the scanned state. The placeholder of a lost step
    /// never does, since nothing can be restored from it.
    pub fn is_recorded(&self) -> bool {
        let is_lost = |(step, _): &(Step, Snapshot)| step.cause == Cause::Lost;
        self.is_unchanged()
            && self.ignored.count == 0
            && !self.previous.as_ref().is_some_and(is_lost)
    }
}

/// Scans the worktree without storing anything.
pub fn read_only<'a>(repo: &Repo, run: impl Into<Option<&'a Run>>) -> Result<Scan> {
    Ok(since_last_step(repo, run.into(), ScanPurpose::Reading)?.scan)
}

/// Scans the worktree, and compares it with the last step of `run`.
pub fn since_last_step(
    repo: &Repo,
    run: Option<&Run>,
    purpose: ScanPurpose<'_>,
) -> Result<ScanSinceStep> {
    let at = repo.now();
    let name = repo.worktree.name();
    let head = repo.worktree.head()?;
    let previous = run.map(|run| -> Result<_> {
        let step = steps::last_step(repo, run)?;
        let snapshot = steps::snapshot_of(repo, run, &step)?;
        Ok((step, snapshot))
    });
    let previous = previous.transpose()?;
    let stat_cache = |stat_cache: &mut StatCache| {
        let read = repo
            .store()
            .each_stat_cache_row(name, &mut |path, row| stat_cache.add_row(path, row));
        read.map_err(for_worktree)
    };
    let (store, to_overwrite, watch) = match purpose {
        ScanPurpose::Reading => (false, &[][..], None),
        ScanPurpose::Recording { to_overwrite, .. } => (true, to_overwrite, None),
        ScanPurpose::Watching { watch, .. } => (true, &[][..], Some(watch)),
    };
    let salvaged = match run {
        Some(run) if store => repo.store().last_mark(run.id, Mark::Salvaged)?,
        _ => None,
    };
    let edited = match purpose {
        ScanPurpose::Recording { named, .. } => Vec::from_iter(
            named
                .iter()
                .filter(|named| named.naming == Naming::Edit)
                .map(|named| named.path.clone()),
        ),
        _ => Vec::new(),
    };
    let mut scan = repo.objects().scan(&ScanOptions {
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
        to_overwrite,
        limits: repo.config.limits.for_scans(),
        edited: &edited,
        store,
        watch,
    })?;
    let kept = match purpose {
        ScanPurpose::Reading => Kept::default(),
        ScanPurpose::Recording {
            named, attribution, ..
        } => spare_copy::keep_ignored(repo, &scan, at, named, attribution),
        ScanPurpose::Watching { .. } => {
            spare_copy::keep_ignored(repo, &scan, at, &[], Attribution::Nobody)
        }
    };
    scan.repositories.extend(kept.repositories);
    Ok(ScanSinceStep {
        at,
        head,
        previous,
        scan,
        ignored: kept.destroyed,
    })
}

/// Stores the inventory of a scan that needed no step.
pub(crate) fn note_rescan(
    tx: &Transaction<'_>,
    repo: &Repo,
    since_step: &ScanSinceStep,
) -> Result<()> {
    if let (Some((step, _)), Some(inventory)) = (&since_step.previous, since_step.scan.inventory) {
        let step = step.checkpoint.id.clone();
        let row = serde_json::to_vec(&Rescan { step, inventory })?;
        tx.set_stat_cache_row(repo.worktree.name(), RESCAN_KEY, Some(&row))?;
    }
    Ok(())
}
