//! Queries about commits and their ancestry.

use bstr::ByteSlice;
use gix::revision::walk::Sorting;
use jiff::Timestamp;

use crate::{Commit, Entry, Error, GitId, Objects, RepoPath, Result, Worktree};

/// How many new commits are searched for a piece of work that is no longer in the worktree.
const SEARCH_LIMIT: usize = 1000;

/// How a newer commit relates to an older one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ancestry {
    /// The newer commit is the older one, or descends from it.
    Descends,
    /// The older commit is not in the newer one's history.
    Rewritten,
    /// Git no longer has the older one, or a shallow clone hides the link.
    Unknown,
}

/// What a commit says of itself.
#[derive(Debug, Clone)]
pub struct CommitInfo {
    pub subject: String,
    /// The author's name, and when they wrote it.
    pub author: String,
    pub at: Timestamp,
    /// As `Name <email>`.
    pub committer: String,
    pub committed_at: Timestamp,
}

impl Worktree {
    pub fn commit_info(&self, id: GitId) -> Result<CommitInfo> {
        let commit = self.git()?.find_commit(id.0).map_err(Error::repository)?;
        let author = commit.author().map_err(Error::repository)?;
        let committer = commit.committer().map_err(Error::repository)?;
        let subject = commit.message_raw_sloppy().lines().next();
        Ok(CommitInfo {
            subject: subject.unwrap_or_default().to_str_lossy().into_owned(),
            author: author.name.to_string(),
            at: Timestamp::from_second(author.seconds()).unwrap_or_default(),
            committer: format!("{} <{}>", committer.name, committer.email),
            committed_at: Timestamp::from_second(committer.seconds()).unwrap_or_default(),
        })
    }

    pub fn has_commit(&self, id: GitId) -> bool {
        let repo = self.repo.as_ref();
        repo.is_some_and(|repo| repo.object_hash() == id.0.kind() && repo.has_object(id.0))
    }

    pub fn is_shallow(&self) -> bool {
        let repo = self.repo.as_ref();
        repo.is_some_and(|repo| repo.common_dir().join("shallow").exists())
    }

    /// How `newer` relates to `older`. `None` is the state before the first commit.
    pub fn ancestry(&self, older: Option<GitId>, newer: Option<GitId>) -> Result<Ancestry> {
        let Some(older) = older.filter(|older| Some(*older) != newer) else {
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

    /// The newest commit that `one` shares with any of `others`, of those that git still has.
    pub(crate) fn merge_base_of_many(&self, one: GitId, others: &[GitId]) -> Result<Option<GitId>> {
        let others = Vec::from_iter(self.existing(others));
        if others.is_empty() {
            return Ok(None);
        }
        let bases = self.git()?.merge_bases_many(one.0, &others);
        let best = bases.map_err(Error::repository)?.into_iter().next();
        Ok(best.map(|id| GitId(id.detach())))
    }

    /// The newest commits that `newer` has and `older` lacks.
    pub fn commits_between(&self, older: Option<GitId>, newer: GitId) -> Result<Vec<Commit>> {
        let ids = self.newest_commits(&[newer], older.as_slice())?;
        ids.into_iter().map(|id| self.commit(id)).collect()
    }

    /// The newest commits that one of `tips` has and all of `hidden` lack.
    pub(crate) fn newest_commits(&self, tips: &[GitId], hidden: &[GitId]) -> Result<Vec<GitId>> {
        let walk = self.git()?.rev_walk(self.existing(tips));
        let walk = walk.sorting(Sorting::ByCommitTime(Default::default()));
        let commits = walk.with_hidden(self.existing(hidden)).all();
        let commits = commits.map_err(Error::repository)?.take(SEARCH_LIMIT);
        commits
            .map(|info| Ok(GitId(info.map_err(Error::repository)?.id)))
            .collect()
    }

    fn existing(&self, ids: &[GitId]) -> impl Iterator<Item = gix::ObjectId> {
        let existing = ids.iter().filter(|id| self.has_commit(**id));
        existing.map(|id| id.0)
    }

    pub(crate) fn message(&self, id: GitId) -> Result<Vec<u8>> {
        let commit = self.git()?.find_commit(id.0).map_err(Error::repository)?;
        Ok(commit.message_raw_sloppy().to_vec())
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
