//! What a turn's steps changed, apart from what others did between them.

use std::collections::BTreeSet;

use belay_store::Run;
use belay_worktree::{Change, Expanded, Expansion, RepoPath, Snapshot, mark_newly_ignored};

use crate::repo::Repo;
use crate::step::Step;
use crate::work;
use crate::{Result, steps};

/// The changes of some steps, which need not follow one another.
pub struct TurnChanges {
    /// The files before the first of the steps, and after the last.
    pub before: Snapshot,
    pub after: Snapshot,
    /// One change for each path. What others did to a file meanwhile is on both of its sides.
    pub changes: Vec<Change>,
    /// The paths where others changed the same lines meanwhile, so that their work is in `changes`.
    pub entangled: BTreeSet<RepoPath>,
    pub expanded: Expanded,
}

/// Cuts `steps` into stretches that follow one another. A step that took in other people's
/// commits stands alone.
pub(crate) fn stretches(steps: &[Step]) -> impl Iterator<Item = (&Step, &Step)> {
    let stretches =
        steps.chunk_by(|a, b| a.number + 1 == b.number && !a.is_upstream() && !b.is_upstream());
    stretches.filter_map(|stretch| stretch.first().zip(stretch.last()))
}

/// The changes of `own`, which is in order. Inner repositories are opened for `purpose`, in
/// `current` too.
pub fn of(
    repo: &Repo,
    run: &Run,
    own: &[Step],
    current: Option<&mut Snapshot>,
    purpose: Expansion,
) -> Result<TurnChanges> {
    let mut sides = Vec::new();
    for (first, last) in stretches(own) {
        let before = match first.number {
            0 | 1 => steps::intact_snapshot(repo, run, first)?.committed_part(),
            number => steps::intact_snapshot(repo, run, &steps::numbered(repo, run, number - 1)?)?,
        };
        sides.push([before, steps::intact_snapshot(repo, run, last)?]);
    }
    let objects = repo.objects();
    let expanded = objects.expand(
        &mut Vec::from_iter(sides.iter_mut().flatten().chain(current)),
        purpose,
    )?;

    let mut changes = Vec::new();
    let mut entangled = BTreeSet::new();
    for ([before, after], (_, last)) in sides.iter().zip(stretches(own)) {
        let mut found = objects.compare(before, after)?;
        mark_newly_ignored(&mut found, before, after);
        let (found, conflicts) = objects.beside_upstream(after, found, &last.upstream)?;
        changes.extend(work::own_changes(repo, found, &[])?);
        entangled.extend(conflicts);
    }
    let mut sides = sides.into_iter().flatten();
    let before = sides.next().unwrap_or_default();
    let after = sides.last().unwrap_or_default();
    let (changes, conflicts) = objects.combine(&after, changes)?;
    entangled.extend(conflicts);
    Ok(TurnChanges {
        before,
        after,
        changes,
        entangled,
        expanded,
    })
}
