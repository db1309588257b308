//! Keeping the store within its budget and its retention period.
//!
//! Only the content of files is ever deleted, that of the oldest steps first. The journal, the
//! names of each step's files, receipts, attachments and reviews all stay.

pub mod automatic;
mod needs;

use std::collections::HashSet;
use std::time::Duration;

use belay_records::Slug;
use belay_spare::{Project, upkeep};
use belay_store::{BlobCost, Durability, Mark, Position};
use jiff::SignedDuration;
use serde::Serialize;

use self::needs::Needs;
use crate::authorship::Authorship;
use crate::config::bytes;
use crate::config::{Config, Limits};
use crate::repo::Repo;
use crate::spare_copy::{self, Part, TimeLimit};
use crate::{Error, Result, fallback_dir};

/// The percentage of the budget above which `gc` runs by itself, and `status` warns.
const WARNING_PERCENT: u64 = 90;
/// The percentage of the budget that `gc` shrinks the store to.
const GOAL_PERCENT: u64 = 80;
/// The most blobs that are deleted at once. Steps wait meanwhile, so a batch is small.
const BATCH: usize = 500;
const BATCH_BYTES: u64 = 64 << 20;
/// How long to wait for another `gc`, or for a moment with no step, push or pull under way.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

const LOCK: &str = "gc";

/// The store's size, compared with its budget.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub bytes: u64,
    pub budget_bytes: u64,
    pub nearly_full: bool,
}

/// What `gc` deleted, or would delete in a dry run.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Collected {
    pub dry_run: bool,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub budget_bytes: u64,
    /// The size of the checks' raw output, which is kept with its receipts and never deleted.
    pub check_output_bytes: u64,
    pub keep_days: u32,
    /// How many versions of files are deleted.
    pub versions: usize,
    pub thinned: Vec<Thinned>,
    /// The size of the spare copy afterwards, links aside. `None` if there is none.
    pub spare_bytes: Option<u64>,
    /// The roots of the lost projects whose spare copies are deleted.
    pub dropped: Vec<String>,
}

/// A run whose older steps lose file content.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Thinned {
    pub run: Slug,
    /// The latest step that has lost a file.
    pub up_to: u32,
}

pub fn usage(repo: &Repo) -> Result<Usage> {
    let bytes = repo.store().usage()?;
    let budget = u64::from(repo.config.limits.store_mib) << 20;
    Ok(Usage {
        bytes,
        budget_bytes: budget,
        nearly_full: bytes > budget / 100 * WARNING_PERCENT,
    })
}

/// How much [`gc`] deletes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// All that is too old or over the budget.
    Full,
    /// Nothing. The size afterwards is an estimate.
    DryRun,
    /// Of the steps, only what the budget demands. It runs unasked, so age alone is no reason.
    BudgetOnly,
}

/// Deletes the oldest file content until the store and its spare copy are within their limits.
pub fn gc(repo: &Repo, extent: Extent) -> Result<Collected> {
    let store = repo.store();
    let limits = widest_limits(repo)?;
    let Limits {
        store_mib,
        keep_days,
        ..
    } = limits;
    let dry_run = extent == Extent::DryRun;
    let _gc_lock = store.lock(LOCK, LOCK_TIMEOUT)?;
    if !dry_run {
        // Deleting files needs no room, and makes some for the transactions below.
        fallback_dir::clear_abandoned(store.dir());
        store.delete_abandoned_files()?;
        store.delete_stray_files(&store.lock_blobs_for_deletion(LOCK_TIMEOUT)?)?;
    }
    store.recount()?;
    let before = store.usage()?;
    let budget = u64::from(store_mib) << 20;
    let mut needs = Needs::load(repo)?;
    let older_than = |days: u32| {
        let time = repo
            .now()
            .checked_sub(SignedDuration::from_hours(24 * i64::from(days)));
        time.map_or(0, |time| needs.last_step_before(time))
    };
    let mut to_delete = needs.by_last_use();
    let down_to = |bytes| last_use_freeing(&to_delete, before.saturating_sub(bytes));
    // If the goal is out of reach, steps of the last day go only to meet the budget itself.
    let short_of_goal = || down_to(budget).unwrap_or(0).max(older_than(1));
    let for_budget = down_to(budget / 100 * GOAL_PERCENT).unwrap_or_else(short_of_goal);
    let limit = match extent {
        Extent::BudgetOnly if before <= budget / 100 * WARNING_PERCENT => 0,
        Extent::BudgetOnly => for_budget,
        Extent::Full | Extent::DryRun => for_budget.max(older_than(keep_days)),
    };
    to_delete.retain(|(last_use, _)| *last_use <= limit);

    if !dry_run && !to_delete.is_empty() {
        // Who wrote a line is read from the content that is about to go. Making room comes first,
        // so a failure here stops nothing.
        let _ = Authorship::open(repo);
    }
    let mut thinned = Vec::new();
    for (run, up_to) in needs.steps_thinned_by(limit) {
        // The mark is written first, so that no step ever lacks a file without being marked.
        if !dry_run {
            store.write(Durability::Crash, |tx| {
                tx.set_mark(run.id, Mark::Thinned, up_to, true)
            })?;
        }
        thinned.push(Thinned {
            run: run.slug,
            up_to,
        });
    }
    let mut dropped = Vec::new();
    let mut after = before.saturating_sub(to_delete.iter().map(|(_, blob)| blob.bytes).sum());
    if !dry_run {
        sweep(repo, &mut needs, &to_delete)?;
        store.shrink()?;
        after = store.usage()?;
        collect_spare(repo, &limits, &needs, limit)?;
        dropped = upkeep::drop_lost_projects(repo.now())?;
    }
    Ok(Collected {
        dry_run,
        bytes_before: before,
        bytes_after: after,
        budget_bytes: budget,
        check_output_bytes: store.output_usage(),
        keep_days,
        versions: to_delete.len(),
        thinned,
        spare_bytes: spare_copy::existing(repo).as_ref().map(upkeep::size),
        dropped: dropped
            .iter()
            .map(|root| root.display().to_string())
            .collect(),
    })
}

/// Drops from the spare copy what no step needs that is whole after the position `thinned`.
fn collect_spare(repo: &Repo, limits: &Limits, needs: &Needs<'_>, thinned: Position) -> Result<()> {
    // This also finds out whether the copy can be written, and is this store's own.
    spare_copy::update(repo, &[], TimeLimit::None);
    let is_current = spare_copy::is_enabled()
        && spare_copy::problem(repo.store().dir(), Part::Repository).is_none();
    let Some(mut spare) = spare_copy::existing(repo).filter(|_| is_current) else {
        return Ok(());
    };
    let project = Project {
        keep_days: limits.keep_days,
        budget: bytes(limits.spare_mib),
        ..spare_copy::project(repo)
    };
    let commits_since = |time| needs.commits_after(needs.last_step_before(time).max(thinned));
    Ok(upkeep::collect(
        &mut spare,
        &project,
        repo.now(),
        &commits_since,
    )?)
}

/// The most generous limits of all worktrees. They share the store, so none may make it keep less
/// than another asks for.
fn widest_limits(repo: &Repo) -> Result<Limits> {
    repo.require_config()?;
    let mut limits = repo.config.limits.clone();
    let names: HashSet<_> = repo
        .store()
        .runs()?
        .into_iter()
        .map(|run| run.worktree)
        .collect();
    for name in &names {
        let root = match repo.root_of(name) {
            Some(root) => root,
            None if repo.worktree.has_linked(name) => {
                return Err(Error::WorktreeNotFound(name.clone()));
            }
            None => continue,
        };
        let unreadable = |error| {
            Error::Config(format!(
                "gc needs the limits of every worktree, and in {}, {error}",
                root.display()
            ))
        };
        let theirs = Config::load(&root).map_err(unreadable)?.limits;
        limits.store_mib = limits.store_mib.max(theirs.store_mib);
        limits.keep_days = limits.keep_days.max(theirs.keep_days);
        limits.spare_mib = limits.spare_mib.max(theirs.spare_mib);
    }
    Ok(limits)
}

/// Deletes the `to_delete` blobs in batches, except those that have become needed meanwhile.
fn sweep(repo: &Repo, needs: &mut Needs<'_>, to_delete: &[(Position, BlobCost)]) -> Result<()> {
    let store = repo.store();
    let mut rest = to_delete;
    while !rest.is_empty() {
        repo.progress
            .report("Thinning", to_delete.len() - rest.len(), to_delete.len());
        let mut bytes = 0;
        let has_room = |(_, blob): &&(_, BlobCost)| {
            bytes += blob.bytes;
            bytes - blob.bytes < BATCH_BYTES
        };
        let batch;
        (batch, rest) = rest.split_at(rest.iter().take(BATCH).take_while(has_room).count());

        // Catch up once before locking, so that little is left to read while steps wait.
        needs.catch_up()?;
        let exclusive = store.lock_blobs_for_deletion(LOCK_TIMEOUT)?;
        needs.catch_up()?;
        let unneeded = batch
            .iter()
            .map(|(_, blob)| blob.digest)
            .filter(|digest| !needs.is_kept(digest));
        let blobs = Vec::from_iter(unneeded);
        store.delete_blobs(&exclusive, &blobs, &needs.names_of(&blobs))?;
        needs.note_deletion()?;
        drop(exclusive);
        // Sleep longer than a waiting step does between its tries, so that it gets the lock.
        std::thread::sleep(Duration::from_millis(5));
    }
    repo.progress.report("Thinning", 0, 0);
    Ok(())
}

/// The last use up to which `blobs` must be deleted to free `bytes`. `None` if all are too few.
fn last_use_freeing(blobs: &[(Position, BlobCost)], bytes: u64) -> Option<Position> {
    let totals = blobs.iter().scan(0, |total, (last_use, blob)| {
        *total += blob.bytes;
        Some((*last_use, *total))
    });
    let mut totals = [(0, 0)].into_iter().chain(totals);
    totals
        .find(|(_, total)| *total >= bytes)
        .map(|(last_use, _)| last_use)
}
