//! Finishing a rewind or an undo whose process was killed.

use std::fmt;
use std::rc::Rc;

use belay_platform::FileMetadata;
use belay_records::Slug;
use belay_records::internal::text;
use belay_store::{PathRow, Run, Store};
use belay_worktree::{Change, Plan, Progress, RepoPath, Snapshot, WorktreeLocation};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Restore;
use crate::repo::{Location, Repo, StepLock};
use crate::scan::{self, ScanPurpose};
use crate::step::{Cause, Step};
use crate::step_ref::StepRange;
use crate::target::TargetRun;
use crate::{Error, Result, current, open, record, restore, step_lock, steps};

/// A restore in progress. It is stored before the first file changes, and dropped after the step
/// that follows the last.
#[derive(Serialize, Deserialize)]
struct RestoreIntent {
    run: Slug,
    /// The step that holds the files as they were.
    before: u32,
    cause: Cause,
    /// The command as it was typed, such as `rewind last-green`.
    asked: String,
    at: Timestamp,
    rows: Vec<PathRow>,
}

/// The outcome of finishing an interrupted rewind or undo.
#[derive(Debug, Clone)]
pub struct FinishedRestore {
    pub cause: Cause,
    /// How many files were still to be restored. `None` if it had not begun, or was reverted since.
    pub changed: Option<usize>,
    /// The paths that something else has changed since, which are left as they are.
    pub touched: Vec<RepoPath>,
    asked: String,
}

impl FinishedRestore {
    /// If `restore` is the same command again, returns it with the step numbers that it meant the
    /// first time. Names such as `last` and `before-rewind` mean other steps by then.
    pub fn repeated_as(&self, restore: &Restore) -> Option<Restore> {
        match (restore, &self.cause) {
            _ if restore.to_string() != self.asked => None,
            (&Restore::Rewind { exact, .. }, &Cause::Rewind { to, .. }) => Some(Restore::Rewind {
                to: to.into(),
                exact,
            }),
            (
                &Restore::Undo { is_picked, .. },
                &Cause::Undo {
                    first, last, turns, ..
                },
            ) => {
                let (first, last) = turns.map_or((first.into(), last.into()), |turns| {
                    (turns.first.into(), turns.last.into())
                });
                Some(Restore::Undo {
                    steps: Some(StepRange { first, last }),
                    is_picked,
                })
            }
            _ => None,
        }
    }
}

impl fmt::Display for FinishedRestore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = &self.cause;
        let Some(files) = self.changed.map(|files| text::count(files, "more file")) else {
            return write!(
                f,
                "the {cause} was cut short, and the files are as they were before it."
            );
        };
        write!(
            f,
            "the {cause} was cut short, and is finished now: {files} changed. "
        )?;
        if !self.touched.is_empty() {
            write!(
                f,
                "Left as you changed them since: {}. ",
                text::list(&self.touched)
            )?;
        }
        write!(f, "The step `before-rewind` has the files as they were.")
    }
}

/// Finishes an interrupted restore at `location`. If there is none, this costs a few system calls.
pub fn finish_restore(
    location: &Location,
    progress: Rc<dyn Progress>,
) -> Result<Option<FinishedRestore>> {
    match WorktreeLocation::around(&location.dir) {
        Some(found) if Store::has_intents(&found.store_dir) => {
            finish_in(&open::existing(location, progress)?)
        }
        _ => Ok(None),
    }
}

/// Stores the intent to carry out `plan`, so that the next command can finish it after a crash.
pub(super) fn store_restore_intent(
    repo: &Repo,
    run: &Run,
    before: u32,
    cause: Cause,
    asked: &Restore,
    plan: &Plan,
) -> Result<()> {
    let run = run.slug.clone();
    let rows = plan.rows();
    Ok(repo.store().set_intent(
        repo.worktree.name(),
        &RestoreIntent {
            run,
            before,
            cause,
            asked: asked.to_string(),
            at: Timestamp::now(),
            rows,
        },
    )?)
}

/// What the unfinished restores of all worktrees are to write.
pub(crate) fn files_being_restored(repo: &Repo) -> Vec<Snapshot> {
    let files = |intent: RestoreIntent| Snapshot::of_rows(intent.rows).ok();
    repo.store()
        .intents()
        .into_iter()
        .filter_map(files)
        .collect()
}

/// Finishes the worktree's interrupted restore. That is tried only once, unless the store is full
/// or locked.
pub fn finish_in(repo: &Repo) -> Result<Option<FinishedRestore>> {
    let store = repo.store();
    let name = repo.worktree.name();
    if !Store::has_intents(store.dir()) || matches!(store.intent::<RestoreIntent>(name), Ok(None)) {
        return Ok(None);
    }
    // A restore that is still alive holds this until it has dropped its intent.
    let lock = step_lock::lock_for_step(repo)?;
    let finished = match store.intent(name) {
        Ok(intent) => intent.map_or(Ok(None), |intent| finish(repo, &lock, intent)),
        Err(error) => Err(error.into()),
    };
    use belay_store::Error::{Full, Locked};
    if !matches!(finished, Err(Error::Store(Full(_) | Locked))) {
        store.drop_intent(name)?;
    }
    finished.map_err(|error| match error {
        Error::PartlyRestored(_) | Error::RestoredUnrecorded(_) => error,
        cause => Error::PartlyRestored(cause.into()),
    })
}

fn finish(
    repo: &Repo,
    lock: &StepLock,
    RestoreIntent {
        run,
        before,
        cause,
        asked,
        at,
        rows,
    }: RestoreIntent,
) -> Result<Option<FinishedRestore>> {
    let run = repo
        .store()
        .run_named(&run)?
        .ok_or(Error::UnknownRun(run))?;
    let later: Vec<Step> =
        repo.store()
            .steps_between(run.id, before.saturating_add(1), u32::MAX)?;
    let finished = |changed, touched| {
        let cause = cause.clone();
        let asked = asked.clone();
        Ok(Some(FinishedRestore {
            cause,
            changed,
            touched,
            asked,
        }))
    };
    if later.iter().any(|step| step.cause == cause) {
        return finished(Some(0), Vec::new());
    }
    let began = steps::numbered(repo, &run, before)?;
    let past = |number| {
        steps::snapshot_with_inventories(repo, &run, &steps::numbered(repo, &run, number)?)
    };
    let mut target = match cause {
        Cause::Undo { first: 0 | 1, .. } => past(1)?.committed_part(),
        Cause::Undo { first, .. } => past(first - 1)?,
        Cause::Rewind { to, .. } => past(to)?,
        _ => return Ok(None),
    };
    let mut to_overwrite =
        Vec::from_iter(rows.iter().filter_map(|(path, _)| RepoPath::new(&path[..])));
    to_overwrite.sort();
    let since_step = scan::since_last_step(
        repo,
        Some(&run),
        ScanPurpose::overwriting(lock, &to_overwrite, &[]),
    )?;
    let objects = repo.objects();
    let is_planned = |change: &Change| to_overwrite.binary_search(&change.path).is_ok();
    let mut then = steps::snapshot_with_inventories(repo, &run, &began)?;
    let mut now = since_step.scan.snapshot.clone();
    for snapshot in [&mut target, &mut then, &mut now] {
        for path in &to_overwrite {
            objects.expand_around(snapshot, path)?;
        }
    }
    if !objects.compare(&then, &now)?.iter().any(is_planned) {
        return finished(None, Vec::new());
    }
    if (began.commit, began.branch()) != (since_step.head.commit, since_step.head.branch.as_deref())
    {
        return Err(Error::MovedSinceRestore(cause));
    }
    current::require_here(repo, &run)?;
    let was_written = |path: &RepoPath| {
        let meta = repo.root().join(path.as_path()).symlink_metadata();
        meta.is_ok_and(|meta| meta.is_file() && meta.changed_at() > at)
    };
    let (plan, touched) = objects.plan_remaining((&then, &now), &target, rows, was_written)?;
    let staged = objects.stage(&plan, &repo.store().scratch_dir()?)?;
    // What was done by hand since is no part of it.
    if !touched.is_empty() || !since_step.scan.changes.iter().all(is_planned) {
        record::store_step(
            repo,
            TargetRun::Existing(run.clone()),
            &since_step,
            Cause::Checkpoint.into(),
        )?;
    }
    restore::carry_out(repo, lock, &run, staged, cause.clone())?;
    finished(Some(plan.changes.len()), touched)
}
