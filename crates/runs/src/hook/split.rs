//! Storing one scan as two steps, when its changes were made by different parties.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use belay_history::conversation::active::ActiveConversations;
use belay_history::draft::StepDraft;
use belay_history::repo::Repo;
use belay_history::scan::ScanSinceStep;
use belay_history::target::TargetRun;
use belay_history::{record, steps};
use belay_worktree::{RepoPath, mark_newly_ignored};

use crate::Result;

/// Stores the changes of `since_step` that are not in `later` as a step of their own, if any.
/// `since_step` and `target` then continue from that step, with only the `later` changes left.
///
/// A move of HEAD goes into the earlier step.
pub(super) fn store_all_but(
    repo: &Repo,
    conversations: &mut ActiveConversations,
    target: &mut TargetRun,
    since_step: &mut ScanSinceStep,
    later: &BTreeSet<RepoPath>,
    draft: StepDraft,
) -> Result<()> {
    let scan = &mut since_step.scan;
    let objects = repo.objects();
    let mut withheld = scan.changes.clone();
    withheld.retain(|change| later.contains(&change.path));
    let is_all_later = withheld.len() == scan.changes.len();
    if is_all_later {
        return Ok(());
    }
    let Some((last, previous)) = &since_step.previous else {
        return Ok(());
    };
    // A file that had no uncommitted change got its content from the commits that arrived.
    for change in &mut withheld {
        if !scan.upstream.is_empty()
            && change.before == objects.committed(previous.commit, &change.path)?
        {
            change.before = objects.committed(scan.snapshot.commit, &change.path)?;
        }
    }
    let between = objects.without_changes(&scan.snapshot, &withheld)?;
    // The scan's inventory includes the later changes, so this step gets the previous one.
    let earlier_inventory = steps::rescan_of(repo, last)?.or(last.inventory);
    let inventory = replace(&mut scan.inventory, earlier_inventory);
    scan.changes = objects.compare(previous, &between)?;
    mark_newly_ignored(&mut scan.changes, previous, &between);
    let scanned = replace(&mut scan.snapshot, between);
    // The stat cache describes the scanned files, so it is kept back for the later step.
    let stat_cache = take(&mut scan.stat_cache);
    let ignored = take(&mut since_step.ignored);

    let recorded = record::store_step_with_conversations(
        repo,
        conversations,
        target.clone(),
        since_step,
        draft,
    )?;

    let scan = &mut since_step.scan;
    let between = replace(&mut scan.snapshot, scanned);
    scan.changes = objects.compare(&between, &scan.snapshot)?;
    scan.stat_cache = stat_cache;
    scan.inventory = inventory;
    scan.upstream.clear();
    since_step.ignored = ignored;
    since_step.previous = Some((recorded.step, between));
    *target = TargetRun::Existing(recorded.run);
    Ok(())
}
