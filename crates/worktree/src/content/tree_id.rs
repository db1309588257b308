//! The id of the tree that `git add -A` would give a snapshot, without writing any object.

use std::collections::HashMap;

use gix::objs::tree::EntryKind;
use gix::objs::{WriteTo, tree};

use crate::git::tree::subtree;
use crate::path::PathKind;
use crate::{Entry, Error, GitId, Objects, RepoPath, Result, Scope, Snapshot};

/// A path below the tree being built, and what is to be there.
type Edit<'a> = (&'a [u8], Option<(EntryKind, GitId)>);

impl GitId {
    pub fn is_empty_tree(&self) -> bool {
        self.0.is_empty_tree()
    }
}

impl Objects<'_> {
    /// The git tree id of the part of `snapshot` that is in `scope`. A path whose blob is unknown
    /// (see [`Snapshot::unpinned`]) keeps what the commit has.
    pub fn tree_id(&self, snapshot: &Snapshot, scope: &Scope) -> Result<GitId> {
        let bundles = self.bundles(snapshot)?;
        let mut edits: Vec<Edit<'_>> = bundles.iter().map(|path| (path.as_bytes(), None)).collect();
        for (path, entry) in snapshot
            .uncommitted()
            .filter(|(path, _)| !scope.omits(path))
        {
            if *entry == Entry::Absent || entry.to_git().is_some() {
                edits.push((path.as_bytes(), entry.to_git()));
            }
        }
        let id = self.build_tree(scope, b"", scope.at_root(), snapshot.tree(), &edits)?;
        Ok(id.unwrap_or(GitId(gix::ObjectId::empty_tree(self.worktree.hash()))))
    }

    fn bundles(&self, snapshot: &Snapshot) -> Result<Vec<RepoPath>> {
        let folder = belay_records::Bundle::FOLDER;
        let tree = self.subtree_at(snapshot.tree(), folder.as_bytes())?;
        let entries = self.tree(tree)?;
        let files = entries.iter().filter(|entry| !entry.mode.is_tree());
        let paths = files
            .filter_map(|entry| RepoPath::new([folder.as_bytes(), b"/", &entry.filename].concat()));
        Ok(paths.filter(RepoPath::is_bundle).collect())
    }

    /// Hashes `tree` with `edits` applied. `None` if nothing is left in it. `folder` is empty or
    /// ends in a slash.
    fn build_tree(
        &self,
        scope: &Scope,
        folder: &[u8],
        is_selected: bool,
        tree: Option<GitId>,
        edits: &[Edit<'_>],
    ) -> Result<Option<GitId>> {
        if edits.is_empty() && !scope.has_patterns() && !scope.may_have_reports_below(folder) {
            return Ok(tree);
        }
        let old = self.tree(tree)?;
        let mut leaves: HashMap<&[u8], Option<(EntryKind, GitId)>> = HashMap::new();
        let mut folders: HashMap<&[u8], (Option<GitId>, Vec<Edit<'_>>)> = HashMap::new();
        for entry in old.iter() {
            match subtree(Some(entry)) {
                Some(id) => _ = folders.insert(&entry.filename, (Some(id), Vec::new())),
                None => {
                    _ = leaves.insert(&entry.filename, Some((entry.mode.kind(), GitId(entry.oid))))
                }
            }
        }
        for &(path, leaf) in edits {
            match path.iter().position(|&byte| byte == b'/') {
                Some(slash) => folders
                    .entry(&path[..slash])
                    .or_default()
                    .1
                    .push((&path[slash + 1..], leaf)),
                None => _ = leaves.insert(path, leaf),
            }
        }

        let mut entries = Vec::new();
        let mut add = |name: &[u8], (kind, GitId(oid)): (EntryKind, GitId)| {
            let mode = kind.into();
            let filename = name.into();
            entries.push(tree::Entry {
                mode,
                filename,
                oid,
            });
        };
        for (name, leaf) in leaves {
            if let Some(leaf @ (kind, _)) = leaf
                && !scope.is_report(&[folder, name].concat())
                && let path_kind = PathKind::folder_if(kind == EntryKind::Commit)
                && let Some(is_selected) = scope.select(&[folder, name].concat(), path_kind, is_selected)
                // A pattern may name files inside a submodule, so only `except` leaves one out.
                && (is_selected || kind == EntryKind::Commit)
            {
                add(name, leaf);
            }
        }
        for (name, (tree, edits)) in folders {
            if let Some(is_selected) =
                scope.select(&[folder, name].concat(), PathKind::Folder, is_selected)
                && let Some(id) = self.build_tree(
                    scope,
                    &[folder, name, b"/"].concat(),
                    is_selected,
                    tree,
                    &edits,
                )?
            {
                add(name, (EntryKind::Tree, id));
            }
        }
        if entries.is_empty() {
            return Ok(None);
        }
        entries.sort();
        let mut bytes = Vec::new();
        gix::objs::Tree { entries }
            .write_to(&mut bytes)
            .map_err(Error::repository)?;
        let id = gix::objs::compute_hash(self.worktree.hash(), gix::objs::Kind::Tree, &bytes);
        Ok(Some(GitId(id.map_err(Error::repository)?)))
    }
}
