//! Git objects, read from git or from the copies that outlive `git gc`.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::rc::Rc;

use belay_records::Digest;
use gix::objs::{Kind, TreeRef, compute_hash, tree};

use super::loose::LooseBlob;
use crate::{BlobError, Blobs, Commit, Error, GitId, Progress, Result, Worktree};

/// A larger blob is streamed, from a pack by the `git` program, since `gix` reads objects whole.
const IN_MEMORY_LIMIT: u64 = 32 << 20;

/// A worktree with the sources of its past content: git's objects and the blob store. Scans,
/// comparisons and restores are methods of this type.
pub struct Objects<'a> {
    pub(crate) worktree: &'a Worktree,
    pub(crate) blobs: &'a dyn Blobs,
    pub(crate) progress: &'a dyn Progress,
    trees: RefCell<HashMap<GitId, Rc<[tree::Entry]>>>,
}

impl<'a> Objects<'a> {
    pub fn new(worktree: &'a Worktree, blobs: &'a dyn Blobs, progress: &'a dyn Progress) -> Self {
        Self {
            worktree,
            blobs,
            progress,
            trees: RefCell::default(),
        }
    }

    /// The bytes of an object, or `None` if it is gone. Nothing is ever fetched.
    pub(crate) fn object(&self, id: GitId) -> Result<Option<Vec<u8>>> {
        if let Some(repo) = self.repo_for(id)
            && let Some(object) = repo.try_find_object(id.0).map_err(Error::repository)?
        {
            return Ok(Some(object.detach().data));
        }
        let mut bytes = Vec::new();
        if let Some(digest) = self.blobs.git_object(id)?
            && self.blobs.copy(&digest, &mut bytes)?
        {
            return Ok(Some(bytes));
        }
        Ok(self.object_elsewhere(id))
    }

    fn repo_for(&self, id: GitId) -> Option<&gix::Repository> {
        let repo = self.worktree.repo.as_ref();
        repo.filter(|repo| repo.object_hash() == id.0.kind())
    }

    /// The size of an object that git has.
    pub(crate) fn size_in_git(&self, id: GitId) -> Result<Option<u64>> {
        let Some(repo) = self.repo_for(id) else {
            return Ok(None);
        };
        let header = repo.try_find_header(id.0).map_err(Error::repository)?;
        Ok(header.map(|header| header.size()))
    }

    /// Hands `consume` a blob, without holding a large one of this repository in memory.
    pub(crate) fn stream_from_git<T>(
        &self,
        id: GitId,
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<Option<T>> {
        match self.size_in_git(id)? {
            Some(size) if size > IN_MEMORY_LIMIT => {
                match LooseBlob::open(self.worktree.git()?, id, size) {
                    Some(mut blob) => consume(&mut blob).map(Some),
                    None => self.worktree.cat_blob(id, consume).map(Some),
                }
            }
            _ => {
                let bytes = self.object(id)?;
                bytes.map(|bytes| consume(&mut &bytes[..])).transpose()
            }
        }
    }

    /// The entries of a tree, in git's order. `None` is the empty tree.
    pub(crate) fn tree(&self, id: Option<GitId>) -> Result<Rc<[tree::Entry]>> {
        let Some(id) = id.filter(|id| !id.0.is_empty_tree()) else {
            return Ok(Rc::default());
        };
        if let Some(entries) = self.trees.borrow().get(&id) {
            return Ok(Rc::clone(entries));
        }
        let bytes = self.tree_bytes(id)?;
        let tree = TreeRef::from_bytes(&bytes, id.0.kind()).map_err(Error::repository)?;
        let entries: Rc<[_]> = tree.into_owned().entries.into();
        self.trees.borrow_mut().insert(id, Rc::clone(&entries));
        Ok(entries)
    }

    fn tree_bytes(&self, id: GitId) -> Result<Vec<u8>> {
        self.object(id)?.ok_or(Error::TreeMissing(id))
    }

    /// Copies a tree and its subtrees, but not their files, to the store, so that a step can be
    /// compared after git has pruned its commit. A tree is copied after all that is below it, and
    /// only once.
    pub(crate) fn keep_tree(&self, id: GitId) -> Result<()> {
        self.keep_trees([id], |id| match self.blobs.git_object(id)? {
            Some(_) => Ok(None),
            None => self.tree_bytes(id).map(Some),
        })
    }

    /// Copies every tree under `roots` that git still has to the store again. After damage to the
    /// store, the copy of a tree no longer proves that its subtrees are there.
    pub fn repair_trees(&self, roots: impl IntoIterator<Item = GitId>) -> Result<()> {
        let mut visited = HashSet::new();
        self.keep_trees(roots, |id| match visited.insert(id) {
            // What damaged the store may have damaged git too.
            true => match self.object(id) {
                Err(Error::Repository(_)) => Ok(None),
                read => read,
            },
            false => Ok(None),
        })
    }

    /// Copies trees to the store, subtrees first. `enter` returns the bytes of a tree, or `None` to
    /// skip it with all below it.
    fn keep_trees(
        &self,
        roots: impl IntoIterator<Item = GitId>,
        mut enter: impl FnMut(GitId) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        let mut pending = Vec::from_iter(roots.into_iter().map(|id| (id, None::<Vec<u8>>)));
        while let Some((id, bytes)) = pending.pop() {
            if let Some(bytes) = bytes {
                self.keep_bytes(id, &mut &bytes[..], None)?;
            } else if let Some(bytes) = enter(id)? {
                let tree = TreeRef::from_bytes(&bytes, id.0.kind()).map_err(Error::repository)?;
                let subtrees = tree.entries.iter().filter(|entry| entry.mode.is_tree());
                let subtrees: Vec<_> = subtrees.map(|e| (GitId(e.oid.to_owned()), None)).collect();
                pending.push((id, Some(bytes)));
                pending.extend(subtrees);
            }
        }
        Ok(())
    }

    /// The bytes of `commit` and of the trees in it that `other` lacks, as far as they are known.
    pub fn commit_and_trees_beyond(
        &self,
        commit: Commit,
        other: Commit,
    ) -> Result<Vec<(GitId, Vec<u8>)>> {
        let mut found = Vec::from_iter(self.object(commit.id)?.map(|bytes| (commit.id, bytes)));
        let mut pending = vec![(commit.tree, Some(other.tree))];
        while let Some((id, other_id)) = pending.pop() {
            // The root tree is always included: having it implies that its subtrees are there.
            if Some(id) == other_id && id != commit.tree {
                continue;
            }
            let Some(bytes) = self.object(id)? else {
                continue;
            };
            let theirs = self.tree(other_id)?;
            for entry in self.tree(Some(id))?.iter().filter(|e| e.mode.is_tree()) {
                let counterpart = theirs
                    .iter()
                    .find(|counterpart| counterpart.filename == entry.filename);
                pending.push((GitId(entry.oid), crate::git::tree::subtree(counterpart)));
            }
            found.push((id, bytes));
        }
        Ok(found)
    }

    /// Stores a tree or commit from elsewhere. Returns false if `bytes` are not those of `id`.
    pub fn store_tree_or_commit(&self, id: GitId, bytes: &[u8]) -> Result<bool> {
        let hashes_to_id =
            |kind| compute_hash(id.0.kind(), kind, bytes).is_ok_and(|found| found == id.0);
        let is_valid = hashes_to_id(Kind::Tree) || hashes_to_id(Kind::Commit);
        if is_valid {
            self.keep_bytes(id, &mut &bytes[..], None)?;
        }
        Ok(is_valid)
    }

    /// Copies a blob or commit to the store, if git has it.
    pub(crate) fn keep_object(&self, id: GitId, like: Option<Digest>) -> Result<()> {
        if self.blobs.git_object(id)?.is_none() {
            self.stream_from_git(id, |bytes| self.keep_bytes(id, bytes, like))?;
        }
        Ok(())
    }

    fn keep_bytes(&self, id: GitId, bytes: &mut dyn Read, like: Option<Digest>) -> Result<()> {
        let (digest, _) = self.blobs.put(bytes, like).map_err(|error| match error {
            BlobError::Stream(error) => Error::repository(error),
            other => other.into(),
        })?;
        self.blobs.name_git_object(id, digest);
        Ok(())
    }
}
