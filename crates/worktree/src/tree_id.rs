//! The id of the tree that `git add -A` would give a snapshot, without writing any object.

use gix::objs::WriteTo;
use gix::objs::tree::{self, EntryKind};

use crate::compare::subtree;
use crate::{Entry, Error, GitId, Objects, RepoPath, Result, Snapshot};

/// A path below the tree being edited, and what is to be there.
type Edit<'a> = (&'a [u8], Option<(EntryKind, GitId)>);

impl Objects<'_> {
    /// Bundles are left out, so closing a run does not change it. A path whose blob is unknown,
    /// such as a skipped one, keeps what the commit has.
    pub fn tree_id(&self, snapshot: &Snapshot) -> Result<GitId> {
        let bundles = self.bundles(snapshot)?;
        let mut edits: Vec<Edit<'_>> = bundles.iter().map(|path| (path.as_bytes(), None)).collect();
        for (path, entry) in snapshot.uncommitted().filter(|(path, _)| !path.is_bundle()) {
            if *entry == Entry::Absent || entry.to_git().is_some() {
                edits.push((path.as_bytes(), entry.to_git()));
            }
        }
        edits.sort_unstable_by_key(|(path, _)| *path);
        let empty = GitId(gix::ObjectId::empty_tree(self.worktree.hash()));
        Ok(self.edit_tree(snapshot.tree(), &edits)?.unwrap_or(empty))
    }

    fn bundles(&self, snapshot: &Snapshot) -> Result<Vec<RepoPath>> {
        let folder = belay_records::Bundle::FOLDER;
        let mut tree = snapshot.tree();
        for name in folder.split('/') {
            tree = subtree(self.tree(tree)?.iter().find(|entry| entry.filename == name));
        }
        let entries = self.tree(tree)?;
        let files = entries.iter().filter(|entry| !entry.mode.is_tree());
        let paths = files
            .filter_map(|entry| RepoPath::new([folder.as_bytes(), b"/", &entry.filename].concat()));
        Ok(paths.filter(RepoPath::is_bundle).collect())
    }

    /// `None` if nothing is left in the tree.
    fn edit_tree(&self, tree: Option<GitId>, edits: &[Edit<'_>]) -> Result<Option<GitId>> {
        let key = |entry: &tree::Entry| (entry.filename.to_vec(), entry.mode.is_tree());
        let old = self.tree(tree)?;
        let mut entries: std::collections::HashMap<_, _> = old
            .iter()
            .map(|entry| (key(entry), entry.clone()))
            .collect();
        let folder_of = |path: &[u8]| {
            path.iter()
                .position(|&b| b == b'/')
                .map(|end| path[..end].to_vec())
        };

        for group in
            edits.chunk_by(|a, b| folder_of(a.0).is_some() && folder_of(a.0) == folder_of(b.0))
        {
            let (path, leaf) = group[0];
            let (key, new) = match folder_of(path) {
                None => ((path.to_vec(), false), leaf),
                Some(name) => {
                    let inside: Vec<_> = group
                        .iter()
                        .map(|(p, e)| (&p[name.len() + 1..], *e))
                        .collect();
                    let key = (name, true);
                    let id = self.edit_tree(subtree(entries.get(&key)), &inside)?;
                    (key, id.map(|id| (EntryKind::Tree, id)))
                }
            };
            entries.remove(&key);
            if let Some((kind, GitId(oid))) = new {
                let (mode, filename) = (kind.into(), key.0.clone().into());
                entries.insert(
                    key,
                    tree::Entry {
                        mode,
                        filename,
                        oid,
                    },
                );
            }
        }
        if entries.is_empty() {
            return Ok(None);
        }
        let mut entries: Vec<_> = entries.into_values().collect();
        entries.sort();
        let mut bytes = Vec::new();
        gix::objs::Tree { entries }
            .write_to(&mut bytes)
            .map_err(Error::repository)?;
        let id = gix::objs::compute_hash(self.worktree.hash(), gix::objs::Kind::Tree, &bytes);
        Ok(Some(GitId(id.map_err(Error::repository)?)))
    }
}
