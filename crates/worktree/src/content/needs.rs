//! Which stored content a snapshot depends on.

use std::collections::HashMap;

use belay_records::Digest;
use gix::objs::TreeRef;

use crate::git::filters::ATTRIBUTES_FILE;
use crate::git::ignore::IGNORE_FILE;
use crate::git::lfs;
use crate::snapshot::entry::Content;
use crate::{Entry, Error, GitId, Objects, Result, Snapshot};

/// Something that restoring a snapshot may read.
#[derive(Debug, Clone, Copy)]
pub enum NeededContent {
    Blob(Digest),
    /// The store's copy of it, if there is one.
    GitObject(GitId),
}

/// The trees that [`Objects::needs_of_tree`] has visited, each with its highest rank so far.
#[derive(Default)]
pub struct TreeReader(HashMap<GitId, i64>);

/// Whether a file holds git's rules, without which a snapshot's other files cannot be compared.
fn is_rules(name: &[u8]) -> bool {
    name == ATTRIBUTES_FILE.as_bytes() || name == IGNORE_FILE.as_bytes()
}

impl Objects<'_> {
    /// The content of the files in the overlay of `snapshot`, and in those of its inner repositories.
    /// Each comes with whether other files cannot be read without it.
    pub fn needs_of_overlay(&self, snapshot: &Snapshot) -> Result<Vec<(NeededContent, bool)>> {
        let mut needs = Vec::new();
        for (path, entry) in &snapshot.overlay {
            if let Entry::File(file) = entry {
                let needed = match file.content {
                    Content::Raw(raw) => NeededContent::Blob(raw.digest),
                    Content::Git(id) => NeededContent::GitObject(id),
                };
                needs.push((needed, is_rules(path.file_name())));
            } else if let Some(listing) = entry.listing() {
                needs.push((NeededContent::Blob(listing), true));
                needs.extend(self.needs_of_overlay(&self.listed(listing)?.unwrap_or_default())?);
            }
        }
        Ok(needs)
    }

    /// Calls `visit` with each file in `tree`, and whether it is a `.gitignore` or
    /// `.gitattributes`. A tree is skipped if `reader` has visited it with the same or a higher
    /// `rank`.
    pub fn needs_of_tree(
        &self,
        reader: &mut TreeReader,
        (tree, rank): (GitId, i64),
        mut visit: impl FnMut(NeededContent, bool),
    ) -> Result<()> {
        let mut pending = vec![tree];
        while let Some(id) = pending.pop() {
            if reader.0.get(&id).is_some_and(|known| *known >= rank) {
                continue;
            }
            reader.0.insert(id, rank);
            // The tree of a pulled run may never have been fetched.
            let bytes = self.object(id)?.unwrap_or_default();
            for entry in TreeRef::from_bytes(&bytes, id.0.kind())
                .map_err(Error::repository)?
                .entries
            {
                let id = GitId(entry.oid.to_owned());
                if entry.mode.is_tree() {
                    pending.push(id)
                } else {
                    visit(NeededContent::GitObject(id), is_rules(entry.filename))
                }
            }
        }
        Ok(())
    }

    /// The content that the blob `digest` stands for, if it is a Git LFS pointer.
    pub fn lfs_target(&self, digest: &Digest) -> Option<Digest> {
        let mut start = [0; lfs::POINTER_LIMIT as usize];
        let mut room = &mut start[..];
        self.blobs.copy(digest, &mut room).ok()?;
        let length = lfs::POINTER_LIMIT as usize - room.len();
        lfs::target(&start[..length])
    }
}
