//! `belay land`: taking converged work to the local default branch, one item after another.
//!
//! The default branch is merged into the item and checked there. It then moves in one step, to a
//! commit with exactly the files that passed. So it is whole wherever landing stops.

pub(crate) mod clear_up;
pub(crate) mod plan;
mod target;

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use belay_evidence::check;
use belay_history::lifecycle::{self, Closure};
use belay_history::step::Cause;
use belay_history::target::TargetRun;
use belay_history::{overview, pinned_step, record, scan, step_lock, steps};
use belay_records::Slug;
use belay_records::internal::control::{Act, Reason};
use belay_review::base::Baseline;
use belay_runs::close::{self, CloseOptions};
use belay_store::Lock;
use belay_worktree::{GitId, Merger};

use self::target::Target;
use crate::cancel::CancelWatcher;
use crate::event::Event;
use crate::feed::survey;
use crate::forge_actions::open_item;
use crate::history::Entry;
use crate::item::{CLAIM_TIMEOUT, OpenItem, claim_name};
use crate::work::Job;
use crate::{Controller, Error, Result, Row, base};

/// How often an item's merge is checked, if the default branch keeps moving meanwhile.
const ATTEMPTS: usize = 3;
/// How long to wait for another landing, whose checks may be running.
const LANDING_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// How an attempt to land one item ended.
pub enum Landing {
    Landed {
        /// The default branch's new tip.
        commit: GitId,
        /// How removing a task's worktree and branch went. It gives where its ignored files are kept.
        cleared: Option<Result<Option<PathBuf>>>,
    },
    /// The item does not converge with the default branch, for the reason in this row. Nothing
    /// has changed.
    Stopped(Box<Row>),
}

/// Lands one item. After an error, too, the default branch is as it was.
pub fn land(
    controller: &mut Controller,
    slug: &Slug,
    signal: &AtomicUsize,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<Landing> {
    let store = controller.repo.store();
    let run = overview::overview_of(&controller.repo, slug)?.run;
    let _turn = store.lock("land", LANDING_TIMEOUT)?;
    let claim = match store.lock(&claim_name(&run), CLAIM_TIMEOUT) {
        Err(belay_store::Error::Locked) => return Err(Error::BeingDriven(slug.clone())),
        claim => claim?,
    };
    for _ in 0..ATTEMPTS {
        // What has just landed may have changed the checks.
        controller.reload_settings()?;
        if let Some(landing) = try_to_land(controller, slug, &claim, signal, on_event)? {
            return Ok(landing);
        }
    }
    Err(Error::BaseKeepsMoving)
}

/// Returns `None` if the default branch has moved meanwhile.
fn try_to_land(
    controller: &Controller,
    slug: &Slug,
    claim: &Lock,
    signal: &AtomicUsize,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<Option<Landing>> {
    let target = Target::find(&controller.repo)?;
    let judge = || survey::row_for_landing(controller, slug, Some(claim));
    let mut row = judge()?;
    if !plan::may_converge(controller, &row) {
        return Ok(Some(Landing::Stopped(Box::new(row))));
    }
    let item = open_item(&controller.settings, &row)?;
    let before = head_of(&item)?;
    if plan::was_cut_off_in_merge(&row) && base::is_merging(&item.repo, &row.history) {
        take_back(&item, before)?;
        row = judge()?;
    }
    target.require_room(&controller.repo, before, slug)?;
    let closed_at = lifecycle::closed_at(&item.repo, &item.run)?;

    // The branch's tip as far as this landing has made it. A person may commit there meanwhile.
    let mut own_tip = before;
    let checked = check_merge(&item, row, &judge, &mut own_tip, signal, on_event);
    let has_moved = !target.is_current(&controller.repo)
        || controller.settings.base.commit() != Some(target.tip);
    let sealed = checked.and_then(|row| match row.decision.reason {
        _ if has_moved => Ok(Some(row)),
        Reason::Converged | Reason::AwaitingAdvice => {
            require_pass_without_ignored_files(controller, &item, signal)?;
            seal(&item, &mut own_tip).map(|()| None)
        }
        _ => Ok(Some(row)),
    });
    if !matches!(sealed, Ok(None)) {
        if head_of(&item)? == own_tip {
            take_back(&item, before)?;
            if lifecycle::closed_at(&item.repo, &item.run)? != closed_at {
                let open = Closure::Open {
                    at: item.repo.now(),
                };
                steps::append(
                    &item.repo,
                    &item.run,
                    &closed_at.map_or(open, |at| Closure::Closed { at }),
                )?;
            }
        }
        return Ok(sealed?
            .filter(|_| !has_moved)
            .map(|row| Landing::Stopped(Box::new(row))));
    }

    let Some(commit) = target.advance(&controller.repo, head_of(&item)?, &item)? else {
        return Ok(None);
    };
    let is_task = item.history()?.terms.is_some();
    let cleared = is_task.then(|| clear_up::remove_task(controller, &item.run));
    Ok(Some(Landing::Landed { commit, cleared }))
}

/// Merges the default branch into the item if need be, and runs the checks that are then due.
/// Returns how the item stands afterwards.
fn check_merge(
    item: &OpenItem<'_>,
    mut row: Row,
    judge: &dyn Fn() -> Result<Row>,
    own_tip: &mut GitId,
    signal: &AtomicUsize,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<Row> {
    for act in [Act::MergeBase, Act::RunChecks] {
        let Some(facts) = &row.change_facts else {
            break;
        };
        let is_due = match act {
            Act::MergeBase => facts.change.is_behind,
            _ => row.decision.act == Some(act),
        };
        if !is_due {
            continue;
        }
        on_event(Event::Acting(&row.name, act));
        item.record(&Entry::Acting {
            act,
            content: facts.content,
        })?;
        let history = item.history()?;
        let cancel = CancelWatcher::new(signal, Some((item, history.closes)));
        let message = Job {
            item,
            history: &history,
            cancel: &cancel,
        }
        .act(act, facts.content)?;
        if act == Act::MergeBase {
            let head = head_of(item)?;
            if matches!(item.repo.worktree.parents(head)?[..], [ours, _] if ours == *own_tip) {
                *own_tip = head;
            }
        }
        on_event(Event::Acted(&row.name, &message));
        if cancel.should_stop() {
            return Err(belay_evidence::Error::Interrupted.into());
        }
        row = judge()?;
    }
    Ok(row)
}

/// Takes back the merge and the bundle that the item's branch has gained since `commit`.
fn take_back(item: &OpenItem<'_>, commit: GitId) -> Result<()> {
    let merger = Merger::of(&item.repo.worktree);
    if head_of(item)? != commit || merger.under_way().is_some() {
        pinned_step::take(&item.repo, Cause::Checkpoint)?;
        merger.take_back_to(commit)?;
        pinned_step::take(&item.repo, Cause::Checkpoint)?;
    }
    Ok(())
}

/// Fails if a check passes only with ignored files that a task's worktree has, and the main one lacks.
fn require_pass_without_ignored_files(
    controller: &Controller,
    item: &OpenItem<'_>,
    signal: &AtomicUsize,
) -> Result<()> {
    if item.history()?.terms.is_none() {
        return Ok(());
    }
    let scan = scan::read_only(&item.repo, None)?;
    let ignored = clear_up::own_ignored_files(&item.repo, &scan);
    if ignored.is_empty() {
        return Ok(());
    }
    let checks = item.repo.config.declared();
    let mut cancel = &CancelWatcher::new(signal, None);
    match check::first_failure_on(
        &controller.repo,
        &scan.snapshot.committed_part(),
        &checks,
        &mut cancel,
    )? {
        Some(check) => Err(Error::NeedsIgnoredFiles { check, ignored }),
        None => Ok(()),
    }
}

/// Closes the run and commits its bundle, unless it has one of this very work.
fn seal(item: &OpenItem<'_>, own_tip: &mut GitId) -> Result<()> {
    let repo = &item.repo;
    let options = CloseOptions {
        force: false,
        commit: true,
        baseline: Baseline::Local,
    };
    let before = head_of(item)?;
    let closed = match close::plan_close(repo, options) {
        Err(belay_runs::Error::AlreadyClosed(_)) => {
            // A kill may have come between the bundle's commit and its step.
            if steps::last_step(repo, &item.run)?
                .commit
                .map(|commit| commit.id)
                != Some(before)
            {
                let target = TargetRun::Existing(item.run.clone());
                record::take_step(
                    repo,
                    &step_lock::lock_for_step(repo)?,
                    target,
                    Cause::Close.into(),
                )?;
            }
            return Ok(());
        }
        closing => close::close(repo, closing?)?,
    };
    if let Some(commit) = closed.commit
        && repo.worktree.parents(commit)? == [*own_tip]
    {
        *own_tip = commit;
    }
    if closed.also_committed.is_empty() {
        Ok(())
    } else {
        Err(Error::Unchecked(closed.also_committed))
    }
}

fn head_of(item: &OpenItem<'_>) -> Result<GitId> {
    let head = item.repo.worktree.head()?.commit;
    Ok(head.ok_or(belay_runs::Error::NoCommit)?.id)
}
