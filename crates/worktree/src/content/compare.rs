//! What differs between two snapshots.

use std::collections::BTreeMap;

use gix::objs::tree::name_order;
use serde::ser::SerializeStruct;

use crate::SkipReason;
use crate::git::tree::{leaf, subtree, tracked_path};
use crate::git::version_control;
use crate::snapshot::change::Change;
use crate::snapshot::side_by_side::side_by_side;
use crate::{Entry, GitId, Objects, RepoPath, Result, Snapshot};

impl serde::Serialize for Change {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Change", 2)?;
        object.serialize_field("path", &self.path)?;
        object.serialize_field("change", &self.kind())?;
        object.end()
    }
}

impl Objects<'_> {
    /// What `snapshot` holds at `path`.
    pub fn entry(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<Entry> {
        if let Some(entry) = snapshot.overlay.get(path) {
            return Ok(*entry);
        }
        if let Some(reason) = snapshot.skip_above(path) {
            return Ok(Entry::Skipped(reason));
        }
        Ok(match self.entry_in_tree(snapshot.tree(), path)? {
            Entry::Absent if snapshot.is_in_bulk(path) => Entry::Skipped(SkipReason::Bulk),
            entry => entry,
        })
    }

    pub(crate) fn entry_in_tree(&self, mut tree: Option<GitId>, path: &RepoPath) -> Result<Entry> {
        let mut names = path.as_bytes().split(|&b| b == b'/').peekable();
        while let Some(name) = names.next() {
            let is_folder = names.peek().is_some();
            let entries = self.tree(tree)?;
            let Ok(position) = entries.binary_search_by(|entry| {
                name_order(&entry.filename, entry.mode.is_tree(), name, is_folder)
            }) else {
                break;
            };
            if !is_folder {
                return Ok(leaf(entries.get(position)));
            }
            tree = subtree(entries.get(position));
        }
        Ok(Entry::Absent)
    }

    /// The tree of `folder` in `tree`, if it has that folder.
    pub(crate) fn subtree_at(
        &self,
        mut tree: Option<GitId>,
        folder: &[u8],
    ) -> Result<Option<GitId>> {
        for name in folder.split(|&byte| byte == b'/') {
            tree = subtree(self.tree(tree)?.iter().find(|entry| entry.filename == name));
        }
        Ok(tree)
    }

    /// The changes that turn `before` into `after`, by path.
    pub fn compare(&self, before: &Snapshot, after: &Snapshot) -> Result<Vec<Change>> {
        let committed = self.compare_trees(before.tree(), after.tree())?;
        let overlaid = side_by_side(&before.overlay, &after.overlay);
        let overlaid = overlaid.filter_map(|(path, old, new)| (old != new).then_some(path));

        let mut changes = BTreeMap::new();
        for path in overlaid.chain(committed.iter().map(|change| &change.path)) {
            // A step may hold such files if an older Belay took it.
            if version_control::is_metadata(path.as_bytes())
                && self.entry_in_tree(before.tree(), path)? == Entry::Absent
                && self.entry_in_tree(after.tree(), path)? == Entry::Absent
            {
                continue;
            }
            let before = self.entry(before, path)?;
            let after = self.entry(after, path)?;
            if !before.is_same(&after) {
                changes.insert(path, (before, after));
            }
        }
        let change = |(path, (before, after)): (&RepoPath, _)| Change {
            path: path.clone(),
            before,
            after,
        };
        Ok(changes.into_iter().map(change).collect())
    }

    /// `snapshot` with each of these paths as it was before its change.
    pub fn without_changes(&self, snapshot: &Snapshot, changes: &[Change]) -> Result<Snapshot> {
        let mut earlier = snapshot.clone();
        for Change { path, before, .. } in changes {
            let committed = self.entry_in_tree(snapshot.tree(), path)?;
            let mut entry = *before;
            if let Entry::File(file) = &mut entry
                && let crate::snapshot::entry::Content::Raw(raw) = &mut file.content
            {
                raw.committed = before.is_same_to_git(&committed);
            }
            if entry.is_same(&committed) {
                earlier.overlay.remove(path);
            } else {
                earlier.overlay.insert(path.clone(), entry);
            }
        }
        Ok(earlier)
    }

    /// The changes between two git trees, in no particular order. Equal subtrees are not read.
    pub(crate) fn compare_trees(
        &self,
        before: Option<GitId>,
        after: Option<GitId>,
    ) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut pending = vec![(Vec::new(), before, after)];
        while let Some((folder, before, after)) = pending.pop() {
            if before == after {
                continue;
            }
            let before = self.tree(before)?;
            let after = self.tree(after)?;
            let [before, after] =
                [&before, &after].map(|tree| tree.iter().map(|entry| (entry, entry)));
            for (either, old, new) in side_by_side(before, after).filter(|(_, old, new)| old != new)
            {
                let path = [&folder[..], &either.filename].concat();
                if either.mode.is_tree() {
                    pending.push(([&path[..], b"/"].concat(), subtree(old), subtree(new)));
                } else {
                    changes.push(Change {
                        path: tracked_path(path)?,
                        before: leaf(old),
                        after: leaf(new),
                    });
                }
            }
        }
        Ok(changes)
    }
}
