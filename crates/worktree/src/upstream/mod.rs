//! Detecting, at each step, the work of other people that has arrived since the step before.

pub(crate) mod arrivals;
mod authorship;
pub(crate) mod copies;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use self::authorship::{CommitOrigin, LocalCommits};
use crate::snapshot::inventory::StoredInventory;
use crate::{Ancestry, Change, Commit, GitId, Head, Objects, Result, Snapshot, Worktree};

/// A *gain*: other people's work that reached the worktree, as the range between two commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    /// The newest commit that was already there; `None` if the histories are unrelated.
    pub from: Option<Commit>,
    pub to: Commit,
    /// The work came by a cherry-pick or a squash, so the commits before `from` did not come with
    /// it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub copied: bool,
}

impl Upstream {
    /// The changes of one commit.
    pub(crate) fn copy_of(worktree: &Worktree, id: GitId) -> Result<Self> {
        let parent = worktree.parents(id)?.into_iter().next();
        let parent = parent.filter(|parent| worktree.has_commit(*parent));
        Ok(Self {
            from: parent.map(|parent| worktree.commit(parent)).transpose()?,
            to: worktree.commit(id)?,
            copied: true,
        })
    }

    /// All that `to` has beyond the commits in `known`.
    pub(crate) fn beyond(worktree: &Worktree, known: &[GitId], to: GitId) -> Result<Self> {
        let from = worktree.merge_base_of_many(to, known)?;
        Ok(Self {
            from: from.map(|from| worktree.commit(from)).transpose()?,
            to: worktree.commit(to)?,
            copied: false,
        })
    }
}

impl Objects<'_> {
    /// The gains since the previous step, oldest first. It walks back from HEAD through the commits
    /// made here. Any other new commit is upstream, and so is a local copy of someone else's.
    pub(crate) fn upstream_since(
        &self,
        previous: &PreviousStep<'_>,
        head: &Head,
    ) -> Result<Vec<Upstream>> {
        let worktree = self.worktree;
        let old = previous.snapshot.commit.map(|commit| commit.id);
        let Some(new) = head
            .commit
            .map(|commit| commit.id)
            .filter(|new| Some(*new) != old)
        else {
            return Ok(Vec::new());
        };
        let old = old
            .map(|old| self.surviving_commit(old))
            .transpose()?
            .flatten();
        let run_branch = previous.run_branch.or(previous.branch);
        let branches = [previous.branch, head.branch.as_deref(), run_branch];
        let local = LocalCommits::read(worktree, new, &branches, previous.taken_at);

        let mut gained = Vec::new();
        let mut visited = HashSet::new();
        let mut pending = vec![new];
        while let Some(id) = pending.pop() {
            if !visited.insert(id) || Some(id) == old || !worktree.has_commit(id) {
                continue;
            }
            if worktree.ancestry(Some(id), old)? == Ancestry::Descends {
                continue;
            }
            match local.origin(id) {
                CommitOrigin::Elsewhere => {
                    gained.push(Upstream::beyond(worktree, old.as_slice(), id)?);
                }
                CommitOrigin::Picked => {
                    gained.push(Upstream::copy_of(worktree, id)?);
                    pending.extend(worktree.parents(id)?);
                }
                CommitOrigin::Amends(replaced) => pending.push(replaced),
                CommitOrigin::Own => {
                    gained.extend(copies::squashed_into(self, id)?);
                    pending.extend(worktree.parents(id)?);
                }
            }
        }
        gained.reverse();
        Ok(gained)
    }

    pub(crate) fn upstream_changes(&self, upstream: &Upstream) -> Result<Vec<Change>> {
        self.compare_trees(upstream.from.map(|from| from.tree), Some(upstream.to.tree))
    }

    /// Drops the changes that only bring a file to where `upstream`, oldest first, left it.
    pub fn without_upstream(
        &self,
        mut changes: Vec<Change>,
        upstream: &[Upstream],
    ) -> Result<Vec<Change>> {
        let mut theirs = HashMap::new();
        for gain in upstream {
            let changes = self.upstream_changes(gain)?.into_iter();
            theirs.extend(changes.map(|change| (change.path, change.after)));
        }
        changes.retain(|change| {
            let theirs = theirs.get(&change.path);
            !theirs.is_some_and(|theirs| theirs.is_same(&change.after))
        });
        Ok(changes)
    }
}

/// The step that a scan is compared with.
#[derive(Debug, Clone, Copy)]
pub struct PreviousStep<'a> {
    pub snapshot: &'a Snapshot,
    pub branch: Option<&'a str>,
    /// The branch that the run belongs to, which it keeps while HEAD is detached.
    pub run_branch: Option<&'a str>,
    pub inventory: Option<StoredInventory>,
    /// When the step was taken, in seconds since 1970.
    pub taken_at: i64,
    /// The store may lack its files: it was taken elsewhere, or the store has been damaged since.
    pub may_lack_files: bool,
}
