//! Going back: `rewind` and `undo`. Neither moves HEAD or touches the index.

pub mod ignored;
pub mod unfinished;

use std::fmt;

use belay_records::Slug;
use belay_records::internal::text;
use belay_spare::ignored::Attribution;
use belay_spare::restore::{inner_repository, inner_without_git};
use belay_store::{Mark, Run};
use belay_worktree::Entry;
use belay_worktree::Expansion;
use belay_worktree::Hunks;
use belay_worktree::{
    Change, LeftReason, PermissionChange, Plan, RepoPath, Selection, Snapshot, StagedRestore,
    UpstreamLog,
};
use serde::Serialize;

use self::ignored::IgnoredPlan;
use crate::conversation::{UntoldRestore, active};
use crate::pinned_step;
use crate::record::{self, RecordedStep};
use crate::repo::{Repo, StepLock};
use crate::scan::{self, ScanPurpose, ScanSinceStep};
use crate::spare_copy;
use crate::step::{Cause, Step};
use crate::step_ref::TurnNumber;
use crate::step_ref::TurnRange;
use crate::step_ref::{StepRange, StepRef};
use crate::target::TargetRun;
use crate::{Error, Result, current, lifecycle, step_lock, step_lookup, steps, thinned};
use crate::{turn_changes, turns};

/// How many steps are read at a time.
const PAGE: u32 = 1000;
/// How many turns are read at a time, in search of one to undo.
const TURNS_PAGE: u32 = 10;

/// A rewind or an undo, as it was requested.
#[derive(Debug, Clone)]
pub enum Restore {
    /// `exact` asks for the old bytes even where that reverts other people's commits.
    Rewind { to: StepRef, exact: bool },
    /// Without `steps`, it is the latest turn whose changes are still there. `is_picked` says that
    /// the person will choose among the changes, so that they need not all be one party's.
    Undo {
        steps: Option<StepRange>,
        is_picked: bool,
    },
}

impl fmt::Display for Restore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rewind { to, .. } => write!(f, "rewind {to}"),
            Self::Undo {
                steps: Some(StepRange { first, last }),
                ..
            } => write!(f, "undo {first}..{last}"),
            Self::Undo { steps: None, .. } => write!(f, "undo"),
        }
    }
}

/// What a rewind or an undo would do.
pub struct RestorePlan {
    asked: Restore,
    run: Run,
    steps: Steps,
    selection: Selection,
    /// The changes that the person chose, if they were asked.
    picks: Vec<Change>,
    planned: Planned,
    /// True if other people's commits arrived since the step. Their changes stay.
    pub keeps_upstream: bool,
}

struct Planned {
    plan: Plan,
    ignored: IgnoredPlan,
    /// The inner repositories that get their git folder back.
    repositories: Vec<RepoPath>,
    narrowings: Vec<PermissionChange>,
    broken_hard_links: Vec<RepoPath>,
    keeps_upstream: bool,
}

impl Planned {
    fn changes(&self) -> Vec<Change> {
        [&self.plan.changes, self.ignored.changes()].concat()
    }

    fn is_empty(&self) -> bool {
        self.changes().is_empty() && self.narrowings.is_empty() && self.repositories.is_empty()
    }

    fn left(&self) -> Vec<Left> {
        let mut left = left_by(&self.plan);
        left.retain(|left| {
            self.ignored
                .changes()
                .iter()
                .all(|change| change.path != left.path)
        });
        let is_new = |path: &RepoPath| self.plan.left.iter().all(|(other, _)| other != path);
        let ignored = self
            .ignored
            .left
            .iter()
            .filter(|(path, _)| is_new(path))
            .cloned();
        left.extend(ignored.map(|(path, reason)| Left { path, reason }));
        left
    }

    fn narrowed(&self) -> Vec<RepoPath> {
        let narrowings = self.narrowings.iter();
        narrowings.map(|narrowing| narrowing.path.clone()).collect()
    }
}

enum Steps {
    Rewind {
        to: Box<Step>,
        exact: bool,
    },
    Undo {
        first: Box<Step>,
        last: Box<Step>,
        is_picked: bool,
    },
    /// `steps` are the turns' own.
    UndoTurns {
        turns: TurnRange,
        prompt: String,
        steps: Vec<Step>,
    },
}

impl Steps {
    /// The first step whose files are read.
    fn earliest(&self) -> u32 {
        match self {
            Self::Rewind { to, .. } => to.number,
            Self::Undo { first, .. } => first.number.saturating_sub(1).max(1),
            Self::UndoTurns { steps, .. } => steps
                .first()
                .map_or(1, |first| first.number.saturating_sub(1).max(1)),
        }
    }
}

/// A path that differs and stays as it is.
#[derive(Debug, Clone, Serialize)]
pub struct Left {
    pub path: RepoPath,
    pub reason: LeftReason,
}

/// What a rewind or an undo did.
#[derive(Debug, Clone, Serialize)]
pub struct Restored {
    pub run: Slug,
    /// The turn that was undone, if it was one.
    pub turn: Option<TurnNumber>,
    /// The step that holds the files as they were; `None` if there was nothing to do.
    pub before: Option<u32>,
    pub after: Option<u32>,
    pub changed: Vec<Change>,
    pub left: Vec<Left>,
    /// The submodules and nested repositories that got their git folder back.
    pub repositories: Vec<RepoPath>,
    /// Files and folders that only lost permissions which they had gained.
    pub narrowed: Vec<RepoPath>,
    /// Changed files that are no longer one file with their other hard links.
    pub unlinked: Vec<RepoPath>,
    /// Paths whose staged content is not what is on disk now.
    pub staged: Vec<RepoPath>,
}

impl RestorePlan {
    pub fn cause(&self) -> Cause {
        let is_partial = self.selection != Selection::Everything;
        match &self.steps {
            Steps::Rewind { to, .. } => Cause::Rewind {
                to: to.number,
                is_partial,
            },
            Steps::Undo { first, last, .. } => Cause::Undo {
                first: first.number,
                last: last.number,
                turns: None,
                is_partial,
            },
            Steps::UndoTurns { turns, steps, .. } => {
                let [first, last] =
                    [steps.first(), steps.last()].map(|step| step.map_or(0, |step| step.number));
                Cause::Undo {
                    first,
                    last,
                    turns: Some(*turns),
                    is_partial,
                }
            }
        }
    }

    /// The prompt of the turn that is undone, or of the first of them.
    pub fn prompt(&self) -> Option<&str> {
        match &self.steps {
            Steps::UndoTurns { prompt, .. } => Some(prompt),
            Steps::Rewind { .. } | Steps::Undo { .. } => None,
        }
    }

    /// The hunks of one of the plan's changes. `None` if it can only be made whole, as that of an
    /// ignored file, whose content is never shown.
    pub fn hunks(&self, repo: &Repo, change: &Change) -> Result<Option<Hunks>> {
        let plan = &self.planned.plan;
        if plan
            .changes
            .binary_search_by(|planned| planned.path.cmp(&change.path))
            .is_err()
        {
            return Ok(None);
        }
        Ok(repo.objects().hunks(plan.target(), change)?)
    }

    /// Narrows the plan to `picks`: some of its changes, each whole or with some of its hunks.
    pub fn narrowed_to(mut self, repo: &Repo, mut picks: Vec<Change>) -> Result<Self> {
        let mut whole = self.changes();
        for changes in [&mut whole, &mut picks] {
            changes.sort_by(|a, b| a.path.cmp(&b.path));
        }
        if picks != whole {
            self.selection = Selection::Only(picks.iter().map(|pick| pick.path.clone()).collect());
            self.picks = picks;
            let since_step = scan::since_last_step(repo, Some(&self.run), ScanPurpose::Reading)?;
            self.planned = self.plan_again(repo, &since_step)?;
        }
        Ok(self)
    }

    /// Plans the same restore for the files as `since_step` found them.
    fn plan_again(&self, repo: &Repo, since_step: &ScanSinceStep) -> Result<Planned> {
        let mut planned = plan(repo, &self.run, &self.steps, &self.selection, since_step)?;
        for change in &mut planned.plan.changes {
            match self
                .picks
                .binary_search_by(|pick| pick.path.cmp(&change.path))
                .map(|found| &self.picks[found])
            {
                Ok(pick) if pick.before.is_same(&change.before) => change.after = pick.after,
                Err(_) if self.picks.is_empty() => {}
                _ => return Err(Error::PlanOutdated),
            }
        }
        Ok(planned)
    }

    pub fn changes(&self) -> Vec<Change> {
        self.planned.changes()
    }

    pub fn repositories(&self) -> &[RepoPath] {
        &self.planned.repositories
    }

    pub fn narrowed(&self) -> Vec<RepoPath> {
        self.planned.narrowed()
    }

    pub fn unlinked(&self) -> &[RepoPath] {
        &self.planned.broken_hard_links
    }

    pub fn is_empty(&self) -> bool {
        self.planned.is_empty()
    }

    /// The paths that differ from the target but will be left as they are.
    pub fn left(&self) -> Vec<Left> {
        self.planned.left()
    }
}

/// The paths that `plan` leaves as they are, each with its reason.
pub fn left_by(plan: &Plan) -> Vec<Left> {
    let left = plan.left.iter().cloned();
    left.map(|(path, reason)| Left { path, reason }).collect()
}

/// Plans a rewind or an undo without changing any file. Fails on any obstacle that can be foreseen.
pub fn plan_restore(repo: &Repo, restore: &Restore, selection: Selection) -> Result<RestorePlan> {
    let run = current::current_run(repo)?;
    current::require_run_checked_out(repo, &run)?;
    let mut since_step = scan::since_last_step(repo, Some(&run), ScanPurpose::Reading)?;
    // What a command has done that is still running, or whose agent died, belongs to its turn.
    let changes = &since_step.scan.changes;
    if matches!(restore, Restore::Undo { .. })
        && !changes.is_empty()
        && active::load(repo)?
            .at_work(&Cause::DuringTool, changes)
            .is_some()
    {
        pinned_step::take(repo, Cause::DuringTool)?;
        since_step = scan::since_last_step(repo, Some(&run), ScanPurpose::Reading)?;
    }
    let plan_steps = |steps: Steps| -> Result<_> {
        let planned = plan(repo, &run, &steps, &selection, &since_step);
        let planned =
            planned.map_err(|error| thinned::blame_gc(repo, &run, steps.earliest(), error))?;
        Ok((steps, planned))
    };
    let (steps, planned) = match restore {
        Restore::Rewind { to, exact } => {
            let to = step_lookup::resolve(repo, &run, to)?.into();
            plan_steps(Steps::Rewind { to, exact: *exact })?
        }
        Restore::Undo {
            steps: Some(range),
            is_picked,
        } => plan_steps(steps_to_undo(repo, &run, range, *is_picked)?)?,
        Restore::Undo { steps: None, .. } => latest_turn_to_undo(repo, &run, plan_steps)?,
    };
    if selection == Selection::Everything
        && !matches!(
            restore,
            Restore::Undo {
                is_picked: true,
                ..
            }
        )
    {
        check_one_party(repo, &run, &steps)?;
    }
    check_paths_exist(repo, &selection, &planned)?;
    Ok(RestorePlan {
        asked: restore.clone(),
        run,
        steps,
        selection,
        picks: Vec::new(),
        keeps_upstream: planned.keeps_upstream,
        planned,
    })
}

/// The steps or the turns that `range` names.
fn steps_to_undo(repo: &Repo, run: &Run, range: &StepRange, is_picked: bool) -> Result<Steps> {
    let wrong_order = || {
        Error::usage(
            format!("{} comes after {}", range.first, range.last),
            "Put the earlier one first, as in 3..5 or t3..t5.",
        )
    };
    match (
        step_lookup::turn_named(repo, run, &range.first)?,
        step_lookup::turn_named(repo, run, &range.last)?,
    ) {
        (Some(first), Some(last)) if first > last => Err(wrong_order()),
        (Some(first), Some(last)) => {
            let prompt = turns::numbered(repo, run, first)?.prompt.text;
            let end = turns::numbered(repo, run, last)?;
            let mut steps = Vec::from_iter(
                turns::between(repo, run, first.0..=end.number.0)?
                    .into_iter()
                    .filter(|turn| first == last || !turn.is_undone)
                    .flat_map(|turn| turn.steps),
            );
            steps.sort_by_key(|step| step.number);
            Ok(Steps::UndoTurns {
                turns: TurnRange { first, last },
                prompt,
                steps,
            })
        }
        (None, None) => {
            let mut first = step_lookup::resolve(repo, run, &range.first)?;
            let last = step_lookup::resolve(repo, run, &range.last)?;
            if range.first == StepRef::Last {
                first = first_of_call(repo, run, first)?;
            }
            if first.number > last.number {
                return Err(wrong_order());
            }
            Ok(Steps::Undo {
                first: first.into(),
                last: last.into(),
                is_picked,
            })
        }
        _ => Err(Error::usage(
            "the range has a turn at one end and a step at the other",
            "Give two turns, as in t3..t5, or two steps, as in 3..5.",
        )),
    }
}

/// The first step of the tool call that `step` is of. The watcher takes steps while a command runs.
fn first_of_call(repo: &Repo, run: &Run, mut step: Step) -> Result<Step> {
    let call = |step: &Step| {
        let is_of_tool = matches!(
            step.cause,
            Cause::DuringTool | Cause::AfterTool | Cause::BeforeCheck | Cause::AfterCheck
        );
        step.author.as_ref().filter(|_| is_of_tool)?.call_began
    };
    while step.number > 2 && call(&step).is_some() {
        let earlier = steps::numbered(repo, run, step.number - 1)?;
        if call(&earlier) != call(&step) {
            break;
        }
        step = earlier;
    }
    Ok(step)
}

/// Plans to undo the latest turn that has anything left to undo. Its changes may also have been
/// discarded with git, or by hand.
fn latest_turn_to_undo(
    repo: &Repo,
    run: &Run,
    plan_steps: impl Fn(Steps) -> Result<(Steps, Planned)>,
) -> Result<(Steps, Planned)> {
    for last in (1..=turns::count(repo, run)?)
        .rev()
        .step_by(TURNS_PAGE as usize)
    {
        let page = turns::between(repo, run, last.saturating_sub(TURNS_PAGE - 1)..=last)?;
        for turn in page.into_iter().rev() {
            if turn.is_undone || !turn.steps.iter().any(Step::has_changes) {
                continue;
            }
            let turns = TurnRange::of(turn.number);
            let (steps, planned) = plan_steps(Steps::UndoTurns {
                turns,
                prompt: turn.prompt.text,
                steps: turn.steps,
            })?;
            if !planned.is_empty() {
                return Ok((steps, planned));
            }
            // Going on to an older turn would not be what the person meant. A commit is no change.
            if let Some(left) = planned
                .left()
                .into_iter()
                .find(|left| left.reason != LeftReason::Submodule)
            {
                return Err(Error::TurnLeft {
                    turn: turn.number,
                    path: left.path,
                    why: left.reason.explanation(),
                });
            }
        }
    }
    Err(Error::NothingToUndo(run.slug.clone()))
}

/// Fails if undoing all of `steps` could reverse the work of someone else.
fn check_one_party(repo: &Repo, run: &Run, steps: &Steps) -> Result<()> {
    let check = |step: &Step, is_mixed: bool| {
        let why = if is_mixed {
            "was taken while several agents or programs were at work"
        } else if step.number == 1 && step.changed > 0 {
            "holds what was there before recording began"
        } else {
            return Ok(());
        };
        Err(Error::NeedsPaths {
            step: step.number,
            why,
        })
    };
    match steps {
        Steps::Rewind { .. } => Ok(()),
        Steps::Undo { first, last, .. } => (first.number..=last.number).try_for_each(|number| {
            let step = steps::numbered(repo, run, number)?;
            check(&step, step.is_mixed())
        }),
        Steps::UndoTurns { steps, .. } => steps
            .iter()
            .try_for_each(|step| check(step, step.is_mixed() && !step.one_conversation)),
    }
}

/// Fails if a selected path is neither on disk nor in the plan, so that a typo is not reported as
/// "nothing to do".
fn check_paths_exist(repo: &Repo, selection: &Selection, plan: &Planned) -> Result<()> {
    let Selection::Only(paths) = selection else {
        return Ok(());
    };
    let changed = plan.changes().into_iter().map(|change| change.path);
    let planned = Vec::from_iter(changed.chain(plan.left().into_iter().map(|left| left.path)));
    let exists = |path: &RepoPath| {
        planned.iter().any(|planned| planned.is_within(path))
            || repo
                .worktree
                .root()
                .join(path.as_path())
                .symlink_metadata()
                .is_ok()
    };
    paths
        .iter()
        .find(|path| !exists(path))
        .map_or(Ok(()), |path| {
            let path = path.clone();
            let place = "in the worktree or among the files to restore".to_owned();
            Err(Error::UnknownPath { path, place })
        })
}

fn plan(
    repo: &Repo,
    run: &Run,
    steps: &Steps,
    selection: &Selection,
    since_step: &ScanSinceStep,
) -> Result<Planned> {
    let objects = repo.objects();
    let current = &mut since_step.scan.snapshot.clone();
    let (mut plan, undone, upstream, expanded) = match steps {
        Steps::Rewind { to, exact } => {
            let mut target = steps::intact_snapshot(repo, run, to)?;
            let mut upstream = Vec::new();
            if !exact {
                check_upstream_is_known(repo, run, to, selection, since_step)?;
                // Steps after the last one that took in upstream commits are not needed to find
                // them.
                let last_needed = match &since_step.previous {
                    Some((last, _)) if !since_step.scan.upstream.is_empty() => last.number,
                    _ => repo.store().last_mark(run.id, Mark::Upstream)?.unwrap_or(0),
                };
                let mut log = upstream_log(repo, run, to.number, last_needed)?;
                log.add_step(&since_step.scan.upstream, since_step.head.commit);
                upstream = objects.gains_since(&target, current, &log)?;
            }
            let purpose = if *exact {
                Expansion::ExactRestore
            } else {
                Expansion::Restore
            };
            let expanded = objects.expand(&mut [&mut target, current], purpose)?;
            match objects.plan_rewind(current, &target, &upstream, selection) {
                Err(belay_worktree::Error::Conflict(paths)) => {
                    return Err(Error::UpstreamConflict(paths));
                }
                plan => (plan?, None, upstream, expanded),
            }
        }
        Steps::UndoTurns {
            turns, steps: own, ..
        } => {
            let before = steps.earliest();
            let mut own = turn_changes::of(repo, run, own, Some(current), Expansion::Restore)?;
            own.changes
                .retain(|change| selection.includes(&change.path));
            own.entangled.retain(|path| selection.includes(path));
            let conflict = |paths| Error::TurnConflict {
                turns: *turns,
                before,
                paths,
            };
            if !own.entangled.is_empty() {
                return Err(conflict(own.entangled.into_iter().collect()));
            }
            match objects.plan_reversal(current, &own.before, &own.after, own.changes) {
                Err(belay_worktree::Error::Conflict(paths)) => return Err(conflict(paths)),
                plan => (plan?, Some(own.after), Vec::new(), own.expanded),
            }
        }
        Steps::Undo {
            first,
            last,
            is_picked,
        } => {
            let earliest =
                steps::intact_snapshot(repo, run, &steps::numbered(repo, run, steps.earliest())?)?;
            let mut before = match first.number {
                1 => earliest.committed_part(),
                _ => earliest,
            };
            let mut after = steps::intact_snapshot(repo, run, last)?;
            if *selection == Selection::Everything && !is_picked {
                check_all_own(repo, run, steps.earliest(), &before, last.number, &after)?;
            }
            let expanded =
                objects.expand(&mut [&mut before, &mut after, current], Expansion::Restore)?;
            let plan = objects.plan_undo(current, &before, &after, selection)?;
            (plan, Some(after), Vec::new(), expanded)
        }
    };
    if *selection == Selection::Everything {
        // Closing the run is no part of its work, so going back leaves its bundle.
        let bundle = lifecycle::bundle_path(&run.slug)?;
        plan.changes.retain(|change| change.path != bundle);
    }
    let moved = expanded
        .moved
        .into_iter()
        .filter(|path| selection.includes(path));
    plan.left
        .extend(moved.map(|path| (path, LeftReason::Submodule)));
    let is_free = |path: &RepoPath| !plan.holds(&objects, path);
    let is_wanted = |path: &RepoPath| selection.includes(path) && is_free(path);
    let ignored = match steps {
        Steps::Rewind { to, .. } => IgnoredPlan::rewind(repo, run, to, selection, &is_free)?,
        Steps::Undo { first, last, .. } => {
            IgnoredPlan::undo(repo, run, &[(first, last)], &is_wanted)?
        }
        Steps::UndoTurns { steps, .. } => IgnoredPlan::undo(
            repo,
            run,
            &Vec::from_iter(turn_changes::stretches(steps)),
            &is_wanted,
        )?,
    };
    let spare = spare_copy::existing(repo);
    let without_git = spare.map_or_else(Vec::new, |spare| {
        inner_without_git(&spare, &spare.manifest.root)
    });
    let mut repositories = expanded.gone;
    // A repository in an ignored folder comes back with its files.
    let not_kept = ignored
        .left
        .iter()
        .filter(|(_, reason)| *reason == LeftReason::NotKept)
        .map(|(path, _)| path);
    let returning = ignored
        .changes()
        .iter()
        .map(|change| &change.path)
        .chain(not_kept);
    repositories.extend(returning.flat_map(|path| path.folders().chain([path.clone()])));
    repositories.sort();
    repositories.dedup();
    repositories.retain(|path| {
        selection.includes(path) && without_git.contains(&repo.root().join(path.as_path()))
    });
    Ok(Planned {
        ignored,
        repositories,
        narrowings: objects.plan_narrowing(&plan, current, undone.as_ref(), selection)?,
        broken_hard_links: objects.broken_hard_links(&plan.changes),
        keeps_upstream: !upstream.is_empty(),
        plan,
    })
}

/// Fails if it cannot be told what other people have done since the step `to`.
fn check_upstream_is_known(
    repo: &Repo,
    run: &Run,
    to: &Step,
    selection: &Selection,
    since_step: &ScanSinceStep,
) -> Result<()> {
    // Git would commit a half-done merge as merged, with its changes reverted.
    if let Some(operation) = repo.worktree.operation()
        && *selection == Selection::Everything
        && (to.operation, to.commit) != (Some(operation), since_step.head.commit)
    {
        return Err(Error::OperationInProgress(operation));
    }
    let lost = repo.store().last_mark(run.id, Mark::Lost)?;
    let lost = lost.filter(|lost| *lost > to.number && to.commit != since_step.head.commit);
    lost.map_or(Ok(()), |step| Err(Error::LostBetween(step)))
}

/// Fails if other people's work arrived between two steps, each given with its snapshot.
fn check_all_own(
    repo: &Repo,
    run: &Run,
    from: u32,
    before: &Snapshot,
    to: u32,
    after: &Snapshot,
) -> Result<()> {
    let log = upstream_log(repo, run, from, to)?;
    if repo.objects().gains_since(before, after, &log)?.is_empty() {
        return Ok(());
    }
    let marked = repo
        .store()
        .marked_between(run.id, Mark::Upstream, from + 1, to)?;
    Err(Error::NeedsPaths {
        step: marked.into_iter().min().unwrap_or(to),
        why: "took in commits made elsewhere",
    })
}

/// What the steps after `after`, up to `last`, noted of other people's work.
fn upstream_log(repo: &Repo, run: &Run, after: u32, last: u32) -> Result<UpstreamLog> {
    let store = repo.store();
    let marked: Vec<Step> = store.marked_steps(run.id, Mark::Upstream, 0)?;
    let earlier = marked.iter().filter(|step| step.number <= after);
    let mut log = UpstreamLog::after(earlier.flat_map(|step| step.upstream.clone()).collect());
    for first in (after + 1..=last).step_by(PAGE as usize) {
        let page: Vec<Step> = store.steps_between(run.id, first, last.min(first + PAGE - 1))?;
        for step in page {
            log.add_step(&step.upstream, step.commit);
        }
    }
    Ok(log)
}

/// Takes a step that holds every byte about to be overwritten, restores, and takes another.
pub fn restore(repo: &Repo, shown: &RestorePlan) -> Result<Restored> {
    let run = &shown.run;
    let mut restored = Restored {
        run: run.slug.clone(),
        turn: match &shown.steps {
            Steps::UndoTurns { turns, .. } if turns.first == turns.last => Some(turns.first),
            _ => None,
        },
        before: None,
        after: None,
        changed: Vec::new(),
        left: shown.left(),
        repositories: Vec::new(),
        narrowed: Vec::new(),
        unlinked: Vec::new(),
        staged: Vec::new(),
    };
    let objects = repo.objects();
    if shown.is_empty() {
        let since_step = scan::since_last_step(repo, Some(run), ScanPurpose::Reading)?;
        restored.staged = since_step.scan.staged_but_different(&objects)?;
        return Ok(restored);
    }

    let lock = step_lock::lock_for_step(repo)?;
    let to_overwrite = Vec::from_iter(
        shown
            .planned
            .plan
            .changes
            .iter()
            .map(|change| change.path.clone()),
    );
    let ignored = shown.planned.ignored.named();
    let purpose = ScanPurpose::overwriting(&lock, &to_overwrite, &ignored);
    let since_step = scan::since_last_step(repo, Some(run), purpose)?;
    let planned = shown.plan_again(repo, &since_step)?;
    let plan = &planned.plan;
    if !plan
        .changes
        .iter()
        .all(|change| to_overwrite.binary_search(&change.path).is_ok())
        || !planned
            .ignored
            .named()
            .iter()
            .all(|file| ignored.contains(file))
    {
        return Err(Error::PlanOutdated);
    }
    let staged = objects.stage(plan, &repo.store().scratch_dir()?);
    let staged = staged
        .map_err(|error| thinned::blame_gc(repo, run, shown.steps.earliest(), error.into()))?;
    let target = TargetRun::Existing(run.clone());
    let before = record::store_step(repo, target, &since_step, Cause::BeforeRestore.into())?;

    objects.narrow(&planned.narrowings)?;
    if let Some(spare) = spare_copy::existing(repo) {
        for path in &planned.repositories {
            inner_repository(
                &spare,
                &spare.manifest.root,
                &repo.root().join(path.as_path()),
            )?;
        }
    }
    planned.ignored.apply(repo)?;
    unfinished::store_restore_intent(
        repo,
        run,
        before.step.number,
        shown.cause(),
        &shown.asked,
        plan,
    )?;
    announce(repo, shown, &planned)?;
    let (after, since_step) = carry_out(repo, &lock, run, staged, shown.cause())?;
    restored.staged = since_step.scan.staged_but_different(&objects)?;
    (restored.before, restored.after) = (Some(before.step.number), Some(after.step.number));
    restored.left = planned.left();
    restored.changed = planned.changes();
    restored.narrowed = planned.narrowed();
    restored.unlinked = planned.broken_hard_links;
    restored.repositories = planned.repositories;
    Ok(restored)
}

/// Leaves word for the worktree's conversations. It comes before the files change, since a restore
/// that is killed after that point is finished by the next command.
fn announce(repo: &Repo, shown: &RestorePlan, planned: &Planned) -> Result<()> {
    let name = |change: Change| match change.after {
        Entry::Absent => format!("{} (deleted)", change.path),
        _ => change.path.to_string(),
    };
    let paths = Vec::from_iter(planned.changes().into_iter().map(name));
    if paths.is_empty() {
        return Ok(());
    }
    let restore = UntoldRestore {
        cause: shown.cause(),
        prompt: shown.prompt().map(|prompt| text::one_line(prompt, 100)),
        files: text::list_within(&paths, 20, 100),
    };
    active::announce(repo, &restore)
}

/// Changes the files and takes a step. Whether or not that works, nothing is left to finish.
pub fn carry_out(
    repo: &Repo,
    lock: &StepLock,
    run: &Run,
    staged: StagedRestore<'_>,
    cause: Cause,
) -> Result<(RecordedStep, ScanSinceStep)> {
    let record = || {
        let since_step = scan::since_last_step(
            repo,
            Some(run),
            ScanPurpose::attributing(lock, Attribution::Anything, &[]),
        )?;
        let target = TargetRun::Existing(run.clone());
        Ok((
            record::store_step(repo, target, &since_step, cause.into())?,
            since_step,
        ))
    };
    let recorded = match staged.apply(repo.worktree.root()).map_err(Error::from) {
        Ok(()) => record().map_err(|error: Error| Error::RestoredUnrecorded(error.into())),
        Err(error) if staged.has_begun() => Err(Error::PartlyRestored(error.into())),
        Err(error) => Err(error),
    };
    let dropped = repo.store().drop_intent(repo.worktree.name());
    recorded.and_then(|recorded| Ok(dropped.map(|()| recorded)?))
}
