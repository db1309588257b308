//! Recording the person's edit to a file separately from a tool's later edit to the same file.

use std::mem::replace;

use belay_history::conversation::active::ActiveConversations;
use belay_history::draft::StepDraft;
use belay_history::repo::Repo;
use belay_history::scan::ScanSinceStep;
use belay_history::target::TargetRun;
use belay_worktree::Change;

use super::split;
use crate::Result;

/// Stores a step in which the scan's one changed file holds `found`, the bytes that the tool found
/// there, unless the previous step has those. `since_step` and `target` continue from that step.
pub(super) fn store_as_found(
    repo: &Repo,
    conversations: &mut ActiveConversations,
    target: &mut TargetRun,
    since_step: &mut ScanSinceStep,
    found: &[u8],
    draft: StepDraft,
) -> Result<()> {
    let objects = repo.objects();
    let (Some((_, previous)), [edit]) = (&since_step.previous, &since_step.scan.changes[..]) else {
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
    let as_found = objects.without_changes(&since_step.scan.snapshot, &tools_part)?;
    since_step.scan.changes = objects.compare(previous, &as_found)?;
    let scanned = replace(&mut since_step.scan.snapshot, as_found);
    split::store_all_but(
        repo,
        conversations,
        target,
        since_step,
        &Default::default(),
        draft,
    )?;
    since_step.scan.snapshot = scanned;
    since_step.scan.changes = tools_part.into();
    Ok(())
}
