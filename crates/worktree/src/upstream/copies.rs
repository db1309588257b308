//! Recognising other people's commits that arrived without their history.
//!
//! `git merge --squash` names them in the message that it proposes. After `git cherry-pick -n`, or
//! once that message is replaced, only their changes identify them.

use std::collections::HashSet;
use std::fs;

use belay_platform::FileMetadata;
use bstr::{BString, ByteSlice};

use super::authorship::{CommitHeader, own_email};
use crate::content::merge::{Presence, PresenceTest};
use crate::git::index::Index;
use crate::{
    Ancestry, Change, Commit, Entry, GitId, Objects, PreviousStep, RepoPath, Result, Snapshot,
    Upstream, Worktree,
};

/// How many commits before a matching one may have been copied with it.
const CHAIN_LIMIT: usize = 100;

/// Someone else's commits, if the message of the commit `id` says that it squashes them.
pub(crate) fn squashed_into(objects: &Objects<'_>, id: GitId) -> Result<Option<Upstream>> {
    let worktree = objects.worktree;
    let Some(header) = CommitHeader::read(worktree, id) else {
        return Ok(None);
    };
    let Some(tip) = squashed_tip(worktree, &worktree.message(id)?, Some(&header.committer)) else {
        return Ok(None);
    };
    let whole = Upstream::copy_of(worktree, id)?;
    let gain = squash(worktree, whole.from, tip)?;
    let after = Snapshot::clean(Some(whole.to));
    let mut test = PresenceTest::new(objects);
    // Once a conflict was resolved, only the new commit says what became of their work.
    let is_unaltered = test.has_all(&after, &objects.upstream_changes(&gain)?)?;
    Ok(Some(if is_unaltered { gain } else { whole }))
}

/// The gains that a squash or a cherry-pick has staged since the previous step. `changes` are the
/// worktree's changes since that step.
pub(crate) fn staged_since(
    objects: &Objects<'_>,
    previous: &PreviousStep<'_>,
    head: Option<Commit>,
    index: &Index,
    staged: &[RepoPath],
    changes: &[Change],
) -> Result<Vec<Upstream>> {
    let worktree = objects.worktree;
    let (Some(repo), Some(commit)) = (&worktree.repo, head) else {
        return Ok(Vec::new());
    };
    if staged.is_empty() || changes.is_empty() {
        return Ok(Vec::new());
    }
    let if_new = |name: &str| {
        let path = repo.git_dir().join(name);
        let is_new = path.metadata().ok()?.modified_at().as_second() >= previous.taken_at - 1;
        is_new.then_some(path)
    };
    let me = || own_email(worktree);
    let mut gains = Vec::new();
    if let Some(path) = if_new("SQUASH_MSG") {
        let message = fs::read(path).unwrap_or_default();
        let tip = squashed_tip(worktree, &message, me().as_ref());
        gains.extend(tip.map(|tip| squash(worktree, head, tip)).transpose()?);
    }
    if gains.is_empty() && if_new("MERGE_MSG").is_some() && worktree.operation().is_none() {
        let entries = staged.iter().map(|path| (path.clone(), index.at(path)));
        let after = Snapshot::of(head, entries.collect());
        gains = Unmerged::list(objects, &[commit.id], me())?.copied_into(commit, &after, None)?;
    }

    // The message stays until the next commit, so an earlier step may have seen all this.
    let changed: HashSet<_> = changes.iter().map(|change| &change.path).collect();
    let (mut new, mut test) = (Vec::new(), PresenceTest::new(objects));
    for gain in gains {
        let mut theirs = objects.upstream_changes(&gain)?;
        theirs.retain(|change| changed.contains(&change.path));
        for change in &theirs {
            if test.in_snapshot(previous.snapshot, change)? == Presence::Missing {
                new.push(gain);
                break;
            }
        }
    }
    Ok(new)
}

/// The newest commit in the message of `git merge --squash`, unless `me` wrote them all.
fn squashed_tip(worktree: &Worktree, message: &[u8], me: Option<&BString>) -> Option<GitId> {
    let lines = message.lines();
    let mut listed = lines
        .skip_while(|line| !line.starts_with(b"Squashed commit of the following:"))
        .filter_map(|line| line.strip_prefix(b"commit ")?.to_str().ok()?.parse().ok())
        .peekable();
    let tip = listed
        .peek()
        .copied()
        .filter(|id| worktree.has_commit(*id))?;
    let mut headers = listed.filter_map(|id| CommitHeader::read(worktree, id));
    let is_foreign = headers.any(|header| Some(&header.authored.email) != me);
    is_foreign.then_some(tip)
}

fn squash(worktree: &Worktree, onto: Option<Commit>, tip: GitId) -> Result<Upstream> {
    let known = onto.map(|commit| commit.id);
    Ok(Upstream {
        copied: true,
        ..Upstream::beyond(worktree, known.as_slice(), tip)?
    })
}

/// Other people's latest commits that a branch or the last fetch has, and HEAD lacks.
pub(crate) struct Unmerged<'a> {
    objects: &'a Objects<'a>,
    /// The commits, newest first.
    commits: Vec<Candidate>,
}

struct Candidate {
    id: GitId,
    committed_at: i64,
    paths: Vec<RepoPath>,
}

impl<'a> Unmerged<'a> {
    /// Lists the unmerged commits, leaving out the history of `merged` and what `me` wrote.
    pub fn list(objects: &'a Objects<'a>, merged: &[GitId], me: Option<BString>) -> Result<Self> {
        let worktree = objects.worktree;
        let mut commits = Vec::new();
        for id in worktree.newest_commits(&worktree.all_tips(), merged)? {
            let Some(header) = CommitHeader::read(worktree, id) else {
                continue;
            };
            if header.is_merge || Some(&header.authored.email) == me.as_ref() {
                continue;
            }
            // A partial clone may lack its trees.
            if let Ok(changes) = objects.upstream_changes(&Upstream::copy_of(worktree, id)?) {
                commits.push(Candidate {
                    id,
                    committed_at: header.committed_at,
                    paths: changes.into_iter().map(|change| change.path).collect(),
                });
            }
        }
        Ok(Self { objects, commits })
    }

    /// The commits whose changes `after` has and `parent` lacks, oldest first. A commit that is
    /// newer than `made_at` is the copy, not the original.
    pub fn copied_into(
        &self,
        parent: Commit,
        after: &Snapshot,
        made_at: Option<i64>,
    ) -> Result<Vec<Upstream>> {
        if self.commits.is_empty() {
            return Ok(Vec::new());
        }
        let objects = self.objects;
        let worktree = self.objects.worktree;
        let before = Snapshot::clean(Some(parent));
        let changes = objects.compare(&before, after)?;
        let changed: HashSet<_> = changes.iter().map(|change| &change.path).collect();
        let mut comparison = Comparison {
            test: PresenceTest::new(objects),
            before: &before,
            after,
            changed: &changed,
        };
        let mut gains = Vec::new();
        let mut covered = HashSet::new();
        for candidate in &self.commits {
            if covered.contains(&candidate.id)
                || made_at.is_some_and(|at| at < candidate.committed_at)
                || !candidate.paths.iter().any(|path| changed.contains(path))
            {
                continue;
            }
            let alone = Upstream::copy_of(worktree, candidate.id)?;
            let mut last_changes = objects.upstream_changes(&alone)?;
            last_changes.retain(|change| changed.contains(&change.path));
            if comparison.presence(&last_changes)? == Presence::Missing {
                continue;
            }
            // Of equally good matches, the one with the most commits.
            let chain = self.chain(candidate.id, parent.id)?;
            let mut best = None;
            for (position, first) in chain.iter().enumerate().rev() {
                let from = Upstream::copy_of(worktree, *first)?.from;
                let gain = Upstream { from, ..alone };
                let theirs = objects.upstream_changes(&gain)?;
                let presence = comparison.presence(&theirs)?;
                let is_better = presence == Presence::Present
                    || presence == Presence::Unclear && best.is_none();
                if is_better && comparison.is_significant(&theirs)? {
                    best = Some((gain, position));
                    if presence == Presence::Present {
                        break;
                    }
                }
            }
            if let Some((gain, position)) = best {
                gains.push(gain);
                covered.extend(chain[..=position].iter().copied());
            }
        }
        gains.reverse();
        Ok(gains)
    }

    /// `id` and its first parents, as far as `merged` lacks them.
    fn chain(&self, id: GitId, merged: GitId) -> Result<Vec<GitId>> {
        let worktree = self.objects.worktree;
        let mut chain = vec![id];
        while let [.., last] = chain[..]
            && chain.len() < CHAIN_LIMIT
            && let [parent, ..] = worktree.parents(last)?[..]
            && worktree.ancestry(Some(parent), Some(merged))? == Ancestry::Rewritten
        {
            chain.push(parent);
        }
        Ok(chain)
    }
}

/// Compares someone else's changes with those made here, from `before` to `after`.
struct Comparison<'a> {
    test: PresenceTest<'a>,
    before: &'a Snapshot,
    after: &'a Snapshot,
    changed: &'a HashSet<&'a RepoPath>,
}

impl Comparison<'_> {
    /// The lowest [`Presence`] of any of `theirs`. `Unclear` counts only in a file that changed,
    /// since only such a file can hold a resolved conflict.
    fn presence(&mut self, theirs: &[Change]) -> Result<Presence> {
        let mut least = Presence::Present;
        for change in theirs {
            match self.test.in_snapshot(self.after, change)? {
                Presence::Present => {}
                Presence::Unclear if self.changed.contains(&change.path) => {
                    least = Presence::Unclear
                }
                _ => return Ok(Presence::Missing),
            }
        }
        Ok(least)
    }

    /// Whether the match with `theirs` is more than a coincidence. Deleting the same files counts
    /// only if nothing else was changed.
    fn is_significant(&mut self, theirs: &[Change]) -> Result<bool> {
        let mut deletions = 0;
        for change in theirs {
            if self.test.in_snapshot(self.before, change)? != Presence::Present
                && self.test.in_snapshot(self.after, change)? == Presence::Present
            {
                if change.after != Entry::Absent {
                    return Ok(true);
                }
                deletions += 1;
            }
        }
        Ok(deletions == self.changed.len())
    }
}
