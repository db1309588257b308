//! Telling the commits a run made from those it took in by pull, merge, rebase or checkout.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::branches::Move;
use crate::{Ancestry, Change, Commit, GitId, Head, Objects, Previous, Result, Snapshot, Worktree};

/// Other people's work that HEAD gained: all that lies between two commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    /// The newest commit that was already there; `None` if the histories are unrelated.
    pub from: Option<Commit>,
    pub to: Commit,
}

impl Objects<'_> {
    /// Walks back from HEAD through the run's own commits. Any other new commit is upstream.
    pub(crate) fn upstream_since(
        &self,
        previous: &Previous<'_>,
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
        let log = worktree.reflog("HEAD");
        let is_logged = log.iter().any(|line| line.to == new);
        let own = worktree.own_commits(&log, [previous.branch, head.branch.as_deref()]);

        let (mut gained, mut visited, mut pending) = (Vec::new(), HashSet::new(), vec![new]);
        while let Some(id) = pending.pop() {
            if !visited.insert(id) || Some(id) == old || !worktree.has_commit(id) {
                continue;
            }
            if worktree.ancestry(Some(id), old)? == Ancestry::Descends {
                continue;
            }
            if own.contains(&id) || !is_logged && worktree.looks_own(id, previous.taken_at) {
                pending.extend(worktree.parents(id)?);
                continue;
            }
            let from = old
                .map(|old| worktree.merge_base(old, id))
                .transpose()?
                .flatten();
            gained.push(Upstream {
                from: from.map(|from| worktree.commit(from)).transpose()?,
                to: worktree.commit(id)?,
            });
        }
        Ok(gained)
    }

    pub(crate) fn upstream_changes(&self, upstream: &Upstream) -> Result<Vec<Change>> {
        self.compare_trees(upstream.from.map(|from| from.tree), Some(upstream.to.tree))
    }

    /// `base` with each file that `upstream`, oldest first, changed from there. A gain that `head`
    /// no longer has is left out.
    pub fn with_upstream(
        &self,
        mut base: Snapshot,
        upstream: &[Upstream],
        head: Option<Commit>,
    ) -> Result<Snapshot> {
        for gain in upstream {
            let head = head.map(|head| head.id);
            if self.worktree.ancestry(Some(gain.to.id), head)? != Ancestry::Descends {
                continue;
            }
            for change in self.upstream_changes(gain)? {
                if self
                    .entry(&base, &change.path)?
                    .is_same_to_git(&change.before)
                {
                    base.overlay.insert(change.path, change.after);
                }
            }
        }
        Ok(base)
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

fn makes_commit(action: &str, detail: &str) -> bool {
    const COMMANDS: [&str; 4] = ["commit", "cherry-pick", "revert", "am"];
    const REBASE_STEPS: [&str; 7] = [
        "(pick)",
        "(reword)",
        "(edit)",
        "(squash)",
        "(fixup)",
        "(continue)",
        "(merge)",
    ];
    COMMANDS.contains(&action.split(' ').next().unwrap_or_default())
        || REBASE_STEPS.iter().any(|step| action.ends_with(step))
        || detail.starts_with("Merge made by")
}

impl Worktree {
    /// The commits made in this worktree while it was on one of `branches`; `None` is detached.
    ///
    /// A commit made here on another branch, and then merged in, is upstream like anyone else's.
    fn own_commits(&self, log: &[Move], branches: [Option<&str>; 2]) -> HashSet<GitId> {
        // The log spells a detached target as it was typed, so any name but a branch's may be one.
        let is_ours = |name: &str| {
            branches.contains(&Some(name)) || branches.contains(&None) && !self.has_branch(name)
        };
        let first_checkout = log.iter().find_map(Move::checkout);
        let mut is_on_ours = first_checkout.is_none_or(|(from, _)| is_ours(from));
        let (mut own, mut rebase_start) = (Vec::new(), None);
        for line in log {
            let (action, detail) = line.message.split_once(": ").unwrap_or((&line.message, ""));
            if let Some((_, to)) = line.checkout() {
                (is_on_ours, rebase_start) = (is_ours(to), None);
            } else if let Some(branch) = detail.strip_prefix("returning to refs/heads/") {
                // Only its end says which branch a rebase was rewriting.
                is_on_ours = branches.contains(&Some(branch));
                if let Some(start) = rebase_start.take().filter(|_| !is_on_ours) {
                    own.truncate(start);
                }
            } else if action.ends_with("(start)") {
                (is_on_ours, rebase_start) = (true, Some(own.len()));
            } else if is_on_ours && makes_commit(action, detail) {
                own.push(line.to);
            }
        }
        own.into_iter().collect()
    }

    /// Without a reflog: is this a plain commit, made since `since`, by whoever commits here?
    fn looks_own(&self, id: GitId, since: i64) -> bool {
        let check = || {
            let repo = self.repo.as_ref()?;
            let commit = repo.find_commit(id.0).ok()?;
            let committer = commit.committer().ok()?;
            let me = repo.committer().and_then(|me| me.ok());
            let is_mine = me.is_none_or(|me| me.email == committer.email);
            Some(is_mine && committer.seconds() >= since && commit.parent_ids().count() <= 1)
        };
        check().unwrap_or(false)
    }
}
