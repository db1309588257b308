//! Telling one party's changes from those that others made between or beside them.

use std::collections::{BTreeMap, BTreeSet};

use crate::git::filters::Filters;
use crate::{Change, Entry, Objects, RepoPath, Result, Snapshot, Upstream};

impl Objects<'_> {
    /// Joins one party's `changes`, oldest first, into one change for each path. What others did
    /// to a file in between goes into its `before`, so that it is on both sides.
    ///
    /// Also returns the paths where that is impossible, because both changed the same lines.
    pub fn combine(
        &self,
        attributes: &Snapshot,
        changes: Vec<Change>,
    ) -> Result<(Vec<Change>, BTreeSet<RepoPath>)> {
        let mut filters =
            Filters::of_snapshot(self, attributes, changes.iter().map(|change| &change.path))?;
        let mut combined = BTreeMap::<RepoPath, Change>::new();
        let mut entangled = BTreeSet::new();
        for change in changes {
            let Some(earlier) = combined.get_mut(&change.path) else {
                combined.insert(change.path.clone(), change);
                continue;
            };
            match self.merge(
                &mut filters,
                &change.path,
                [earlier.after, change.before, earlier.before],
            )? {
                Some(before) => earlier.before = before,
                None => _ = entangled.insert(change.path),
            }
            earlier.after = change.after;
        }
        combined.retain(|_, change| !change.before.is_same(&change.after));
        entangled.retain(|path| combined.contains_key(path));
        Ok((combined.into_values().collect(), entangled))
    }

    /// The part of `changes` that `upstream` did not bring: each `before` has upstream's change
    /// merged in. Also returns the paths where that merge conflicts, which stay as they are.
    pub fn beside_upstream(
        &self,
        attributes: &Snapshot,
        changes: Vec<Change>,
        upstream: &[Upstream],
    ) -> Result<(Vec<Change>, BTreeSet<RepoPath>)> {
        let mut conflicts = BTreeSet::new();
        if upstream.is_empty() {
            return Ok((changes, conflicts));
        }
        let mut filters =
            Filters::of_snapshot(self, attributes, changes.iter().map(|change| &change.path))?;
        let mut own = BTreeMap::from_iter(
            changes
                .into_iter()
                .map(|change| (change.path.clone(), change)),
        );
        for gain in upstream {
            for theirs in self.upstream_changes(gain)? {
                let Some(change) = own.get_mut(&theirs.path) else {
                    continue;
                };
                match self.merge(
                    &mut filters,
                    &theirs.path,
                    [theirs.before, change.before, theirs.after],
                )? {
                    Some(merged) => change.before = merged,
                    None => _ = conflicts.insert(theirs.path),
                }
            }
        }
        let mut left = Vec::new();
        for change in own.into_values() {
            let is_same = match (change.before, change.after) {
                _ if change.before.is_same(&change.after) => true,
                // A merged text has no id in git to compare.
                (Entry::File(before), Entry::File(after)) if before.mode == after.mode => {
                    let texts = self.texts(&mut filters, &change.path, [before, after])?;
                    texts.is_some_and(|[before, after]| before == after)
                }
                _ => false,
            };
            left.extend((!is_same).then_some(change));
        }
        Ok((left, conflicts))
    }
}
