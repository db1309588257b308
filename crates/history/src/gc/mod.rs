//! Keeping the store within its budget and its retention period.
//!
//! Only the content of files is ever deleted, that of the oldest steps first. The journal, the
//! names of each step's files, receipts, attachments and reviews all stay.

mod needs;

use std::collections::HashSet;
use std::time::Duration;

use belay_records::Slug;
use belay_store::{BlobCost, Durability, Mark, Position};
use jiff::SignedDuration;
use serde::Serialize;

use self::needs::Needs;
use crate::config::{Config, Limits};
use crate::repo::Repo;
use crate::{Error, Result, fallback_dir};

/// In percent of the budget: `status` warns above the first, and `gc` goes down to the second.
const WARNING: u64 = 90;
const GOAL: u64 = 80;
/// Steps wait while one batch is deleted, so it is small.
const BATCH: usize = 500;
const BATCH_BYTES: u64 = 64 << 20;
/// For a moment in which no step, push or pull is under way.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub bytes: u64,
    pub budget_bytes: u64,
    pub nearly_full: bool,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Collected {
    pub dry_run: bool,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub budget_bytes: u64,
    /// It stays with its receipts.
    pub check_output_bytes: u64,
    pub keep_days: u32,
    /// How many versions of files go.
    pub versions: usize,
    pub thinned: Vec<Thinned>,
}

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
        nearly_full: bytes > budget / 100 * WARNING,
    })
}

/// With `dry_run` it deletes nothing, and the size afterwards is an estimate.
pub fn gc(repo: &Repo, dry_run: bool) -> Result<Collected> {
    let (
        store,
        Limits {
            store_mib,
            keep_days,
            ..
        },
    ) = (repo.store(), widest_limits(repo)?);
    let _only = store.lock("gc", PATIENCE)?;
    if !dry_run {
        // Deleting files needs no room, and makes some for the transactions below.
        fallback_dir::clear_abandoned(store.dir());
        store.delete_abandoned_files()?;
        store.delete_stray_files(&store.take_blobs(PATIENCE)?)?;
    }
    store.recount()?;
    let before = store.usage()?;
    let budget = u64::from(store_mib) << 20;
    let mut needs = Needs::learn(repo)?;
    let older_than = |days: u32| {
        let time = repo
            .now()
            .checked_sub(SignedDuration::from_hours(24 * i64::from(days)));
        time.map_or(0, |time| needs.last_step_before(time))
    };
    let mut doomed = needs.by_last_use();
    let down_to = |bytes| last_use_freeing(&doomed, before.saturating_sub(bytes));
    // Today's steps are not given up for a goal that they would not reach.
    let short_of_goal = || down_to(budget).unwrap_or(0).max(older_than(1));
    let limit = down_to(budget / 100 * GOAL)
        .unwrap_or_else(short_of_goal)
        .max(older_than(keep_days));
    doomed.retain(|(last_use, _)| *last_use <= limit);

    let mut thinned = Vec::new();
    for (run, up_to) in needs.steps_thinned_by(limit) {
        // Said first, so that no step ever lacks a file without it.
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
    let mut after = before.saturating_sub(doomed.iter().map(|(_, blob)| blob.bytes).sum());
    if !dry_run {
        sweep(repo, &mut needs, &doomed)?;
        store.shrink()?;
        after = store.usage()?;
    }
    Ok(Collected {
        dry_run,
        bytes_before: before,
        bytes_after: after,
        budget_bytes: budget,
        check_output_bytes: store.output_usage(),
        keep_days,
        versions: doomed.len(),
        thinned,
    })
}

/// The worktrees share the store, so none can make it keep less than another asks for.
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
    }
    Ok(limits)
}

fn sweep(repo: &Repo, needs: &mut Needs<'_>, doomed: &[(Position, BlobCost)]) -> Result<()> {
    let store = repo.store();
    let mut rest = doomed;
    while !rest.is_empty() {
        repo.progress
            .report("Thinning", doomed.len() - rest.len(), doomed.len());
        let mut bytes = 0;
        let has_room = |(_, blob): &&(_, BlobCost)| {
            bytes += blob.bytes;
            bytes - blob.bytes < BATCH_BYTES
        };
        let batch;
        (batch, rest) = rest.split_at(rest.iter().take(BATCH).take_while(has_room).count());

        // Once beforehand, so that little is left to read while steps wait.
        needs.catch_up()?;
        let alone = store.take_blobs(PATIENCE)?;
        needs.catch_up()?;
        let unneeded = batch
            .iter()
            .map(|(_, blob)| blob.digest)
            .filter(|digest| !needs.is_kept(digest));
        let blobs = Vec::from_iter(unneeded);
        store.delete_blobs(&alone, &blobs, &needs.names_of(&blobs))?;
        needs.note_deletion()?;
        drop(alone);
        // Longer than a waiting step sleeps between its tries.
        std::thread::sleep(Duration::from_millis(5));
    }
    repo.progress.report("Thinning", 0, 0);
    Ok(())
}

/// Up to which last use `blobs` must go to free `bytes`, if they can.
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
