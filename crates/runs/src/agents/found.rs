//! The person's edit to the very file that a tool then edited.

use std::mem::replace;

use belay_worktree::Change;

use super::{Company, split};
use crate::observe::Observation;
use crate::record::Draft;
use crate::target::Target;
use crate::{Result, Workspace};

/// Stores a step in which the one file that `seen` has changed holds `found`, the bytes that the
/// tool found there, unless the previous step has those. `seen` and `target` go on from that step.
pub(super) fn store_as_found(
    workspace: &Workspace,
    company: &mut Company,
    target: &mut Target,
    seen: &mut Observation,
    found: &[u8],
    draft: Draft,
) -> Result<()> {
    let objects = workspace.objects();
    let (Some((_, previous)), [edit]) = (&seen.previous, &seen.look.changes[..]) else {
        return Ok(());
    };
    // The text of a file that is too large to compare is empty.
    let recorded = objects.text_at(previous, &edit.path)?;
    if recorded.is_some_and(|text| text.is_empty() || text == found) {
        return Ok(());
    }
    let Some(before) = objects.store_version(&edit.after, found)? else {
        return Ok(());
    };
    let tools_part = [Change {
        before,
        ..edit.clone()
    }];
    let as_found = objects.without_changes(&seen.look.snapshot, &tools_part)?;
    seen.look.changes = objects.compare(previous, &as_found)?;
    let scanned = replace(&mut seen.look.snapshot, as_found);
    split::store_all_but(workspace, company, target, seen, &Default::default(), draft)?;
    seen.look.snapshot = scanned;
    seen.look.changes = tools_part.into();
    Ok(())
}
