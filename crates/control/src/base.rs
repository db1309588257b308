//! Following the default branch: how an item stands to it, and merging it into the item's worktree.

use belay_history::lifecycle::{self, Closure};
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::{pinned_step, run_names, steps};
use belay_records::Digest;
use belay_worktree::{Ancestry, GitId, Merger, RepoPath};

use crate::history::{BaseMerge, Entry, ItemHistory};
use crate::item::OpenItem;
use crate::{Error, Result};

/// How an item's worktree stands to the default branch.
#[derive(Debug, Clone, Default)]
pub(crate) struct BaseState {
    /// The tip that the item must pass with, unless the item is on the default branch itself.
    pub tip: Option<GitId>,
    pub is_behind: bool,
    pub conflicts: Vec<RepoPath>,
}

/// The tip of the default branch that the item is to be merged with.
fn tip(repo: &Repo, history: &ItemHistory) -> Result<Option<GitId>> {
    // Work that leaves this clone must not take along the commits that only this clone has.
    let tip = if history.origin().is_some() || history.is_shared {
        lifecycle::origin_tip(repo)
    } else {
        lifecycle::default_branch(repo)?.and_then(|trunk| trunk.tips.first().copied())
    };
    let branch = repo.worktree.head()?.branch;
    let is_followed = run_names::is_on_feature_branch(repo, branch.as_deref());
    Ok(tip.filter(|_| is_followed).map(|tip| tip.id))
}

impl BaseState {
    /// Compares the worktree with the default branch. Only work that `is_committed` is tried for
    /// conflicts, since uncommitted edits may well be their resolution.
    pub fn read(repo: &Repo, history: &ItemHistory, is_committed: bool) -> Result<Self> {
        let worktree = &repo.worktree;
        let (Some(tip), Some(head)) = (tip(repo, history)?, worktree.head()?.commit) else {
            return Ok(Self::default());
        };
        // A branch with a history of its own, as for a website, is never merged.
        let is_behind = worktree
            .merge_base(tip, head.id)?
            .is_some_and(|fork| fork != tip);
        let mut conflicts = unresolved(repo, history)?;
        if conflicts.is_empty() && is_behind && is_committed {
            conflicts = Merger::of(worktree).conflicts(head.id, tip)?;
        }
        Ok(Self {
            tip: Some(tip),
            is_behind,
            conflicts,
        })
    }
}

/// Whether the controller's own merge of the default branch has begun, and is not committed.
pub(crate) fn is_merging(repo: &Repo, history: &ItemHistory) -> bool {
    let begun = history.merge.as_ref();
    begun.is_some_and(|merge| Merger::of(&repo.worktree).under_way() == Some(merge.base))
}

/// The conflicts of the controller's latest merge that nobody has resolved. Such a file has markers,
/// or is as git left it and not staged: a binary or a deleted file gets no marker.
pub(crate) fn unresolved(repo: &Repo, history: &ItemHistory) -> Result<Vec<RepoPath>> {
    let Some(merge) = &history.merge else {
        return Ok(Vec::new());
    };
    let is_merging = is_merging(repo, history);
    let unmerged = if is_merging {
        Merger::of(&repo.worktree).unmerged()?
    } else {
        Vec::new()
    };
    // Only the closing marker names this merge. A person who commits the other one means it.
    let closing = format!(">>>>>>> {}", merge.base);
    let is_marker = |line: &[u8]| {
        line.starts_with(closing.as_bytes()) || is_merging && line.starts_with(b"<<<<<<< HEAD")
    };
    let is_unresolved = |(position, path): &(usize, RepoPath)| {
        let content = content_of(repo, path);
        let is_untouched = || {
            merge
                .as_left
                .get(*position)
                .is_none_or(|left| *left == Digest::of(&content))
        };
        content.split(|byte| *byte == b'\n').any(is_marker)
            || unmerged.contains(path) && is_untouched()
    };
    let conflicts = merge.conflicts().enumerate().filter(is_unresolved);
    Ok(conflicts.map(|(_, path)| path).collect())
}

/// The bytes of a file, the target of a link, or nothing.
fn content_of(repo: &Repo, path: &RepoPath) -> Vec<u8> {
    let file = repo.root().join(path.as_path());
    match file.read_link() {
        Ok(target) => target.into_os_string().into_encoded_bytes(),
        Err(_) if file.is_file() => std::fs::read(file).unwrap_or_default(),
        Err(_) => Vec::new(),
    }
}

/// Merges the default branch into the files, and leaves that uncommitted. Returns the conflicts.
pub(crate) fn begin_merge(item: &OpenItem<'_>) -> Result<Vec<RepoPath>> {
    let repo = &item.repo;
    let step = pinned_step::take(repo, Cause::Checkpoint)?;
    let uncommitted = belay_history::work::uncommitted_work(repo, &step.since_step.scan);
    if !uncommitted.is_empty() {
        return Err(belay_runs::Error::Uncommitted(uncommitted).into());
    }
    let state = BaseState::read(repo, &item.history()?, true)?;
    let base = state.tip.ok_or(Error::NoDefaultBranch)?;
    if lifecycle::closed_at(repo, &item.run)?.is_some() {
        // Its bundle is about to be out of date.
        steps::append(repo, &item.run, &Closure::Open { at: repo.now() })?;
    }
    // Recorded first, so that after a crash the merge is known for the controller's own.
    item.record(&Entry::Merging(BaseMerge::new(
        base,
        &state.conflicts,
        Vec::new(),
    )))?;
    let conflicts = Merger::of(&repo.worktree).begin(base)?;
    let as_left = conflicts
        .iter()
        .map(|path| Digest::of(&content_of(repo, path)));
    item.record(&Entry::Merging(BaseMerge::new(
        base,
        &conflicts,
        as_left.collect(),
    )))?;
    Ok(conflicts)
}

/// The default branch's name, for a message.
pub(crate) fn name(repo: &Repo) -> String {
    repo.worktree.default_branch().unwrap_or_default()
}

/// The message of a merge into the worktree, in git's own form, which linters of messages allow.
pub(crate) fn merge_message(repo: &Repo) -> Result<String> {
    let branch = repo.worktree.head()?.branch.unwrap_or_default();
    Ok(format!("Merge branch '{}' into {branch}", name(repo)))
}

/// Whether `commit` is `head` itself, or adds nothing to it but merges of the default branch.
pub(crate) fn is_trial_merge_of(repo: &Repo, mut commit: GitId, head: GitId) -> Result<bool> {
    let worktree = &repo.worktree;
    let tip = lifecycle::origin_tip(repo).map(|tip| tip.id);
    while commit != head {
        match worktree.parents(commit)?[..] {
            [ours, theirs] if worktree.ancestry(Some(theirs), tip)? == Ancestry::Descends => {
                commit = ours
            }
            _ => return Ok(false),
        }
    }
    Ok(true)
}
