//! Questions about commits.

use crate::{Commit, Entry, Error, GitId, Objects, RepoPath, Result, Worktree};

/// How many new commits are searched for a piece of work that is no longer in the worktree.
const SEARCH_LIMIT: usize = 1000;

/// How a newer commit relates to an older one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ancestry {
    /// It is the older one, or descends from it.
    Descends,
    Rewritten,
    /// Git no longer has the older one, or a shallow clone hides the link.
    Unknown,
}

impl Worktree {
    pub fn has_commit(&self, id: GitId) -> bool {
        let repo = self.repo.as_ref();
        repo.is_some_and(|repo| repo.object_hash() == id.0.kind() && repo.has_object(id.0))
    }

    pub fn is_shallow(&self) -> bool {
        let repo = self.repo.as_ref();
        repo.is_some_and(|repo| repo.common_dir().join("shallow").exists())
    }

    /// `None` is the state before the first commit.
    pub fn ancestry(&self, older: Option<GitId>, newer: Option<GitId>) -> Result<Ancestry> {
        let Some(older) = older.filter(|_| older != newer) else {
            return Ok(Ancestry::Descends);
        };
        if !self.has_commit(older) {
            return Ok(Ancestry::Unknown);
        }
        let Some(newer) = newer else {
            return Ok(Ancestry::Rewritten);
        };
        Ok(match self.merge_base(older, newer)? {
            Some(base) if base == older => Ancestry::Descends,
            None if self.is_shallow() => Ancestry::Unknown,
            _ => Ancestry::Rewritten,
        })
    }

    pub fn merge_base(&self, one: GitId, other: GitId) -> Result<Option<GitId>> {
        let base = self.git()?.merge_base(one.0, other.0);
        Ok(base
            .map_err(Error::repository)?
            .map(|id| GitId(id.detach())))
    }

    /// The newest commits that `newer` has and `older` lacks.
    pub fn commits_between(&self, older: Option<GitId>, newer: GitId) -> Result<Vec<Commit>> {
        let hidden = older.filter(|older| self.has_commit(*older)).map(|id| id.0);
        let walk = self.git()?.rev_walk([newer.0]).with_hidden(hidden).all();
        let commits = walk.map_err(Error::repository)?.take(SEARCH_LIMIT);
        commits
            .map(|info| self.commit(GitId(info.map_err(Error::repository)?.id)))
            .collect()
    }
}

impl Objects<'_> {
    /// What `commit` has at `path`. `None` is the empty tree.
    pub fn committed(&self, commit: Option<Commit>, path: &RepoPath) -> Result<Entry> {
        self.entry_in_tree(commit.map(|commit| commit.tree), path)
    }

    /// `id` if git still has it, else its nearest first-parent ancestor that git has.
    pub fn surviving_commit(&self, mut id: GitId) -> Result<Option<GitId>> {
        while !self.worktree.has_commit(id) {
            let Some(bytes) = self.object(id)? else {
                return Ok(None);
            };
            let commit = gix::objs::CommitRefIter::from_bytes(&bytes, id.0.kind());
            match commit.parent_ids().next() {
                Some(parent) => id = GitId(parent),
                None => return Ok(None),
            }
        }
        Ok(Some(id))
    }
}
