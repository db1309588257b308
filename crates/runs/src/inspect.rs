//! Reading a run's history: the log, one step, a file at a step, and diffs.

use std::io::Write;
use std::path::Path;

use belay_evidence::freshness::Freshness;
use belay_evidence::observed::{self, ObservedCheck};
use belay_evidence::receipt::StoredReceipt;
use belay_history::notes::Note;
use belay_history::prompts::Prompt;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::step_ref::StepRef;
use belay_history::step_ref::TurnNumber;
use belay_history::turn_changes;
use belay_history::turns::{self, Turn};
use belay_history::{current, scan, step_lookup, steps, thinned, work};
use belay_review::round::{self, Round};
use belay_store::Run;
use belay_worktree::Expansion;
use belay_worktree::{
    Change, Entry, Patch, RepoPath, Selection, Skipped, Snapshot, mark_newly_ignored,
};
use belay_worktree::{Line, Renames};

use crate::why::shares::{self, AuthorShare};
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
    /// Set if the changes are only those of this turn.
    pub turn: Option<TurnNumber>,
    pub changes: Vec<Change>,
    /// Empty until [`Self::join_renames`] is called.
    pub renames: Renames,
    before: Snapshot,
    after: Snapshot,
}

/// How many lines were added and removed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub added: usize,
    pub removed: usize,
}

impl Size {
    pub fn of(patch: &Patch) -> Self {
        Self {
            added: patch.count(Line::Added),
            removed: patch.count(Line::Removed),
        }
    }
}

impl std::ops::AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        self.added += other.added;
        self.removed += other.removed;
    }
}

impl Comparison {
    /// Makes one change of each file that was deleted at one path and added at another.
    pub fn join_renames(mut self, repo: &Repo) -> Result<Self> {
        self.renames = repo
            .objects()
            .join_renames(&self.before, &self.after, &mut self.changes)?;
        Ok(self)
    }

    /// Counts the changed lines outside bundles. It costs a diff of each file, and fails if the
    /// content of one is gone.
    pub fn size(self, repo: &Repo) -> Result<Size> {
        let mut comparison = self.join_renames(repo)?;
        comparison.changes.retain(|change| !change.path.is_bundle());
        let mut size = Size::default();
        each_patch(repo, &comparison, |change, patch| {
            if patch.lacks_content {
                return Err(Error::from(belay_worktree::Error::ContentMissing(vec![
                    change.path.clone(),
                ])));
            }
            size += Size::of(&patch);
            Ok(())
        })?;
        Ok(size)
    }

    /// Who wrote the lines that it adds.
    pub(crate) fn authors(&self, repo: &Repo) -> Result<Vec<AuthorShare>> {
        shares::of(repo, &self.before, &self.after, self.changes.clone())
    }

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

/// The run's entries from step `first` on. Its `checks` is empty.
pub fn log(repo: &Repo, run: &Run, first: u32) -> Result<Log> {
    let store = repo.store();
    let range = (first, u32::MAX);
    let mut rounds = round::rounds(repo, run)?;
    rounds.retain(|round| round.step >= first);
    Ok(Log {
        steps: store.steps_between(run.id, first, u32::MAX)?,
        notes: store.entries_between(run.id, range, u32::MAX)?,
        prompts: store.entries_between(run.id, range, u32::MAX)?,
        observed: observed::observed_from(repo, run, first)?,
        receipts: store.entries_between(run.id, range, u32::MAX)?,
        rounds,
        thinned: thinned::thinned_up_to(repo, run)?.filter(|thinned| *thinned >= first),
        checks: Vec::new(),
    })
}

/// The turn of the current run that `name` spells, if it spells one.
pub fn turn(repo: &Repo, name: &StepRef) -> Result<Option<Turn>> {
    let run = current::current_run(repo)?;
    let number = step_lookup::turn_named(repo, &run, name)?;
    Ok(number
        .map(|number| turns::numbered(repo, &run, number))
        .transpose()?)
}

/// What the agent changed in `turn`, without what others did meanwhile.
pub fn changes_of(repo: &Repo, run: &Run, turn: &Turn) -> Result<Comparison> {
    let own = turn_changes::of(repo, run, &turn.steps, None, Expansion::Diff)?;
    Ok(Comparison {
        from: match turn
            .steps
            .first()
            .map_or(turn.end(), |first| first.number - 1)
        {
            0 => Point::Base,
            number => Point::Step(number),
        },
        to: Point::Step(turn.end()),
        turn: Some(turn.number),
        changes: own.changes,
        renames: Renames::new(),
        before: own.before,
        after: own.after,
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

/// Compares `from` with `to`, or with the worktree. With neither, it gives the run's own work, and
/// with only a turn that turn's.
pub fn diff(
    repo: &Repo,
    from: Option<&StepRef>,
    to: Option<&StepRef>,
    only: &Selection,
) -> Result<Comparison> {
    if let (Some(name), None) = (from, to)
        && let Some(turn) = turn(repo, name)?
    {
        let mut comparison = changes_of(repo, &current::current_run(repo)?, &turn)?;
        comparison
            .changes
            .retain(|change| only.includes(&change.path));
        return Ok(comparison);
    }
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
        turn: None,
        changes,
        renames: Renames::new(),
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
        renames,
        before,
        after,
        ..
    } = comparison;
    let objects = repo.objects();
    let patches = objects
        .patches(before, after, changes, renames, Patch::USUAL_CONTEXT)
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
