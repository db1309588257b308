//! Reading a run's history: the log, one step, a file at a step, and diffs.

use std::io::Write;
use std::path::Path;

use belay_evidence::freshness::{self, Freshness};
use belay_evidence::observed::{self, ObservedCheck};
use belay_evidence::receipt::StoredReceipt;
use belay_history::notes::Note;
use belay_history::prompts::Prompt;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::step_ref::StepRef;
use belay_history::{current, scan, step_lookup, steps, thinned, work};
use belay_review::round::{self, Round};
use belay_store::Run;
use belay_worktree::Expansion;
use belay_worktree::{
    Change, Entry, Patch, RepoPath, Selection, Skipped, Snapshot, mark_newly_ignored,
};

use crate::{Error, Result};

/// A point in a run's history that can be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Point {
    /// Where the run began.
    Base,
    Step(u32),
    Worktree,
}

impl serde::Serialize for Point {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Base => serializer.serialize_str("base"),
            Self::Step(number) => serializer.serialize_u32(*number),
            Self::Worktree => serializer.serialize_str("worktree"),
        }
    }
}

/// One side of a comparison, with its files.
struct Side {
    point: Point,
    snapshot: Snapshot,
}

/// A run's journal, oldest first, and how its checks stand now.
#[derive(Default)]
pub struct Log {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    pub prompts: Vec<Prompt>,
    pub observed: Vec<ObservedCheck>,
    pub receipts: Vec<StoredReceipt>,
    pub checks: Vec<Freshness>,
    pub rounds: Vec<Round>,
    /// The latest step that `gc` has thinned.
    pub thinned: Option<u32>,
}

/// The changes between two points of a run.
#[derive(Clone)]
pub struct Comparison {
    pub from: Point,
    pub to: Point,
    pub changes: Vec<Change>,
    before: Snapshot,
    after: Snapshot,
}

impl Comparison {
    /// The files that the later side did not capture.
    pub fn skipped(&self) -> Vec<Skipped> {
        self.after.skipped()
    }

    /// Marks the files that only became ignored. Do not use it on a run's own work in a repository,
    /// where a file that has left git is a deletion.
    fn mark_newly_ignored(&mut self) {
        mark_newly_ignored(&mut self.changes, &self.before, &self.after);
    }
}

/// The current run's steps, oldest first.
pub fn steps(repo: &Repo) -> Result<Vec<Step>> {
    Ok(repo
        .store()
        .steps_between(current::current_run(repo)?.id, 1, u32::MAX)?)
}

pub fn log(repo: &Repo) -> Result<Log> {
    let run = current::current_run(repo)?;
    let store = repo.store();
    Ok(Log {
        steps: store.steps_between(run.id, 1, u32::MAX)?,
        notes: store.entries(run.id)?,
        prompts: store.entries(run.id)?,
        observed: observed::all_observed(repo, &run)?,
        receipts: store.entries(run.id)?,
        rounds: round::rounds(repo, &run)?,
        thinned: thinned::thinned_up_to(repo, &run)?,
        checks: if repo.config.declared().is_empty() {
            Vec::new()
        } else {
            // The history can be read even while the worktree cannot.
            freshness::states_in_run(repo, &run).unwrap_or_default()
        },
    })
}

/// A step, and what it changed.
pub fn show(repo: &Repo, step: &StepRef) -> Result<(Step, Comparison)> {
    let run = current::current_run(repo)?;
    let step = step_lookup::resolve(repo, &run, step)?;
    let from = match step.number {
        0 | 1 => Point::Base,
        number => Point::Step(number - 1),
    };
    let before = Side {
        point: from,
        snapshot: steps::snapshot_before(repo, &run, &step)?,
    };
    let after = Side {
        point: Point::Step(step.number),
        snapshot: steps::snapshot_with_inventories(repo, &run, &step)?,
    };
    let mut comparison = comparison(repo, before, after, InnerFiles::Shown)?;
    comparison.mark_newly_ignored();
    Ok((step, comparison))
}

/// Compares `from` with `to`, or with the worktree. With neither, it gives the run's own work.
pub fn diff(
    repo: &Repo,
    from: Option<&StepRef>,
    to: Option<&StepRef>,
    only: &Selection,
) -> Result<Comparison> {
    compare_points(repo, (from, to), only, InnerFiles::Shown)
}

/// Like [`diff`], for what leaves the machine. It has no file of an inner repository, since the
/// screen knows only this repository's rules.
pub fn portable_diff(
    repo: &Repo,
    from: Option<&StepRef>,
    to: Option<&StepRef>,
) -> Result<Comparison> {
    compare_points(repo, (from, to), &Selection::Everything, InnerFiles::Hidden)
}

/// Whether a comparison goes inside submodules and nested repositories.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InnerFiles {
    Shown,
    Hidden,
}

fn compare_points(
    repo: &Repo,
    (from, to): (Option<&StepRef>, Option<&StepRef>),
    only: &Selection,
    inner: InnerFiles,
) -> Result<Comparison> {
    let run = current::current_run(repo)?;
    let mut before = match from {
        Some(step) => side_at(repo, &run, step)?,
        None => Side {
            point: Point::Base,
            snapshot: work::base(repo, &run)?,
        },
    };
    let (after, mut upstream) = match to {
        Some(step) => (side_at(repo, &run, step)?, Vec::new()),
        None if from.is_none() && current::require_run_checked_out(repo, &run).is_err() => (
            side_at(repo, &run, &steps::last_step(repo, &run)?.number.into())?,
            Vec::new(),
        ),
        None => {
            let scan = scan::read_only(repo, &run)?;
            let side = Side {
                point: Point::Worktree,
                snapshot: scan.snapshot,
            };
            (side, scan.upstream)
        }
    };
    if from.is_none() {
        upstream.splice(..0, steps::upstream_after(repo, &run, 0)?);
        // Add upstream's changes, or their lines that a conflict resolution dropped would not show.
        before.snapshot =
            repo.objects()
                .with_upstream(before.snapshot, &upstream, after.snapshot.commit)?;
    }
    let mut comparison = comparison(repo, before, after, inner)?;
    comparison
        .changes
        .retain(|change| only.includes(&change.path));
    if from.is_none() {
        comparison.changes = work::own_changes(repo, comparison.changes, &upstream)?;
    }
    if from.is_some() || !repo.worktree.is_repository() {
        comparison.mark_newly_ignored();
    }
    Ok(comparison)
}

fn side_at(repo: &Repo, run: &Run, step: &StepRef) -> Result<Side> {
    let step = step_lookup::resolve(repo, run, step)?;
    let snapshot = steps::snapshot_with_inventories(repo, run, &step)?;
    Ok(Side {
        point: Point::Step(step.number),
        snapshot,
    })
}

fn comparison(
    repo: &Repo,
    mut before: Side,
    mut after: Side,
    inner: InnerFiles,
) -> Result<Comparison> {
    if inner == InnerFiles::Shown {
        repo.objects().expand(
            &mut [&mut before.snapshot, &mut after.snapshot],
            Expansion::Diff,
        )?;
    }
    let changes = repo.objects().compare(&before.snapshot, &after.snapshot)?;
    Ok(Comparison {
        from: before.point,
        to: after.point,
        changes,
        before: before.snapshot,
        after: after.snapshot,
    })
}

/// Passes one file's patch at a time to `visit`, so that a large diff is never held whole.
pub fn each_patch<E: From<Error>>(
    repo: &Repo,
    comparison: &Comparison,
    mut visit: impl FnMut(&Change, Patch) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let Comparison {
        changes,
        before,
        after,
        ..
    } = comparison;
    let objects = repo.objects();
    let patches = objects
        .patches(before, after, changes, Patch::USUAL_CONTEXT)
        .map_err(Error::from)?;
    for (change, patch) in changes.iter().zip(patches) {
        visit(change, patch.map_err(Error::from)?)?;
    }
    Ok(())
}

/// Writes a file as it was at a step. As in git, `path` is from the root unless it starts
/// with `./` or `../`.
pub fn show_file(
    repo: &Repo,
    step: &StepRef,
    path: &Path,
    out: &mut dyn Write,
) -> Result<(u32, RepoPath)> {
    let run = current::current_run(repo)?;
    let step = step_lookup::resolve(repo, &run, step)?;
    let found = if path.starts_with(".") || path.starts_with("..") || path.is_absolute() {
        repo.repo_path(path)?
    } else {
        RepoPath::new(path.as_os_str().as_encoded_bytes())
    };
    let path = found.ok_or_else(|| belay_history::Error::PathOutside(path.to_owned()))?;
    let objects = repo.objects();
    let mut snapshot = steps::intact_snapshot(repo, &run, &step)?;
    objects.expand_around(&mut snapshot, &path)?;
    let why = match objects.entry(&snapshot, &path)? {
        Entry::File(file) => {
            let written = objects.write_file(&snapshot, &path, &file, out);
            written.map_err(|error| thinned::blame_gc(repo, &run, step.number, error.into()))?;
            return Ok((step.number, path));
        }
        Entry::Absent => {
            let place = format!("among the files of step {}", step.number);
            return Err(belay_history::Error::UnknownPath { path, place }.into());
        }
        Entry::Skipped(reason) => reason.explanation(),
        Entry::Submodule { .. } | Entry::Repository { .. } => "it is a repository",
    };
    Err(Error::NotCaptured {
        path,
        step: step.number,
        why,
    })
}
