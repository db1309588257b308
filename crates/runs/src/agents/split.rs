//! Storing one scan as two steps, when its changes were made by different parties.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use belay_worktree::{RepoPath, mark_newly_ignored};

use super::Company;
use crate::observe::Observation;
use crate::record::Draft;
use crate::target::Target;
use crate::{Result, Workspace};

/// Stores the changes of `seen` that are not in `later` as a step of their own, if there are any.
/// `seen` and `target` then go on from that step, with only the `later` changes left to store.
///
/// A move of HEAD goes into the earlier step.
pub(super) fn store_all_but(
    workspace: &Workspace,
    company: &mut Company,
    target: &mut Target,
    seen: &mut Observation,
    later: &BTreeSet<RepoPath>,
    draft: Draft,
) -> Result<()> {
    let (look, objects) = (&mut seen.look, workspace.objects());
    let mut withheld = look.changes.clone();
    withheld.retain(|change| later.contains(&change.path));
    let is_all_later = withheld.len() == look.changes.len();
    let Some((last, previous)) = seen.previous.as_ref().filter(|_| !is_all_later) else {
        return Ok(());
    };
    // A file that had no uncommitted change got its content from the commits that arrived.
    for change in &mut withheld {
        if !look.upstream.is_empty()
            && change.before == objects.committed(previous.commit, &change.path)?
        {
            change.before = objects.committed(look.snapshot.commit, &change.path)?;
        }
    }
    let between = objects.without_changes(&look.snapshot, &withheld)?;
    // The scan came after the later changes, so the one before it says what preceded them.
    let earlier_inventory = workspace.rescan_of(last)?.or(last.inventory);
    let inventory = replace(&mut look.inventory, earlier_inventory);
    look.changes = objects.compare(previous, &between)?;
    mark_newly_ignored(&mut look.changes, previous, &between);
    let scanned = replace(&mut look.snapshot, between);
    // The stat cache vouches for the scanned files, so it is stored with those.
    let stat_cache = take(&mut look.seen);

    let recorded = workspace.store_step_among(company, target.clone(), seen, draft)?;

    let look = &mut seen.look;
    let between = replace(&mut look.snapshot, scanned);
    look.changes = objects.compare(&between, &look.snapshot)?;
    look.seen = stat_cache;
    look.inventory = inventory;
    look.upstream.clear();
    seen.previous = Some((recorded.step, between));
    *target = Target::Existing(recorded.run);
    Ok(())
}
