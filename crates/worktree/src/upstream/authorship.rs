//! Whose work a commit is, by git's reflog and by the commit's author and committer.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use bstr::{BString, ByteSlice};

use crate::git::refs::ReflogEntry;
use crate::{GitId, Worktree};

/// How many of the latest commits made here are compared with one that was picked.
const COMMITS_COMPARED: usize = 500;

/// Where a commit came from, as seen from this worktree.
pub(crate) enum CommitOrigin {
    Own,
    /// Made here, to replace the given commit.
    Amends(GitId),
    /// Made here, as a copy of someone else's commit.
    Picked,
    Elsewhere,
}

/// The parts of a commit that stay the same when it is cherry-picked or rebased.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct CommitIdentity {
    /// The author's address, in lower case.
    pub email: BString,
    /// The author date, in seconds since 1970.
    at: i64,
    subject: BString,
}

pub(crate) struct CommitHeader {
    pub authored: CommitIdentity,
    /// The committer's address, in lower case.
    pub committer: BString,
    /// The commit date, in seconds since 1970.
    pub committed_at: i64,
    pub is_merge: bool,
}

impl CommitHeader {
    /// Reads the header of a commit. `None` if git lacks the commit, or cannot read it.
    pub fn read(worktree: &Worktree, id: GitId) -> Option<Self> {
        if !worktree.has_commit(id) {
            return None;
        }
        let repo = worktree.repo.as_ref()?;
        let commit = repo.find_commit(id.0).ok()?;
        let author = commit.author().ok()?;
        let committer = commit.committer().ok()?;
        let subject = commit.message_raw_sloppy().lines().next();
        Some(Self {
            authored: CommitIdentity {
                email: author.email.to_ascii_lowercase().into(),
                at: author.seconds(),
                subject: subject.unwrap_or_default().into(),
            },
            committer: committer.email.to_ascii_lowercase().into(),
            committed_at: committer.seconds(),
            is_merge: commit.parent_ids().count() > 1,
        })
    }

    fn has_other_author(&self) -> bool {
        self.authored.email != self.committer
    }
}

/// The address of whoever commits here, in lower case.
pub(crate) fn own_email(worktree: &Worktree) -> Option<BString> {
    let committer = worktree.repo.as_ref()?.committer()?.ok()?;
    Some(committer.email.to_ascii_lowercase().into())
}

/// How a line of the reflog made its commit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Commit,
    Amend(GitId),
    Pick,
}

impl Action {
    /// Classifies a reflog line. `None` for a line that only moves HEAD. `from` is where HEAD was
    /// before it.
    fn of(action: &str, detail: &str, from: Option<GitId>) -> Option<Self> {
        let command = action.split(' ').next().unwrap_or_default();
        let is_one_of = |steps: &[&str]| steps.iter().any(|step| action.ends_with(step));
        if is_one_of(&["(amend)", "(squash)", "(fixup)"]) {
            Some(from.map_or(Self::Commit, Self::Amend))
        } else if matches!(command, "cherry-pick" | "am")
            || is_one_of(&[
                "(pick)",
                "(reword)",
                "(edit)",
                "(continue)",
                "(cherry-pick)",
            ])
        {
            Some(Self::Pick)
        } else if matches!(command, "commit" | "revert")
            || is_one_of(&["(merge)"])
            || detail.starts_with("Merge made by")
        {
            Some(Self::Commit)
        } else {
            None
        }
    }
}

/// The commits made in this worktree while it was on a branch of the run.
///
/// A commit made here on an older branch, and then merged in, is upstream like anyone else's.
pub(crate) struct LocalCommits<'a> {
    worktree: &'a Worktree,
    /// The commits with how each was made, oldest first.
    made: Vec<(GitId, Action)>,
    actions: HashMap<GitId, Action>,
    /// The time of the previous step, set only if the reflog lacks HEAD's commit.
    unlogged_since: Option<i64>,
    written: OnceCell<HashSet<CommitIdentity>>,
}

impl<'a> LocalCommits<'a> {
    /// Reads the commits from HEAD's reflog. In `branches`, `None` is a detached HEAD. `since` is
    /// the time of the step before.
    pub fn read(
        worktree: &'a Worktree,
        head: GitId,
        branches: &[Option<&str>],
        since: i64,
    ) -> Self {
        let log = worktree.reflog("HEAD");
        let made = made_on(worktree, &log, branches, since);
        // Jujutsu logs every move of HEAD alike.
        let is_logged = !worktree.is_managed_by_jj() && log.iter().any(|line| line.to == head);
        Self {
            worktree,
            actions: made.iter().copied().collect(),
            made,
            unlogged_since: (!is_logged).then_some(since),
            written: OnceCell::new(),
        }
    }

    pub fn origin(&self, id: GitId) -> CommitOrigin {
        match self.actions.get(&id) {
            Some(Action::Commit) => CommitOrigin::Own,
            Some(&Action::Amend(replaced)) if self.worktree.has_commit(replaced) => {
                CommitOrigin::Amends(replaced)
            }
            Some(Action::Amend(_)) => CommitOrigin::Own,
            Some(Action::Pick) if self.is_by_someone_else(id) => CommitOrigin::Picked,
            Some(Action::Pick) => CommitOrigin::Own,
            None => self.unlogged_origin(id).unwrap_or(CommitOrigin::Elsewhere),
        }
    }

    /// Whether a picked commit has another author, and copies none that was made here. The name
    /// alone is not enough, since an agent may commit under an author name of its own.
    fn is_by_someone_else(&self, id: GitId) -> bool {
        let written = || {
            let made = self.made.iter().rev();
            made.filter(|(_, action)| *action != Action::Pick)
                .take(COMMITS_COMPARED)
                .filter_map(|(id, _)| CommitHeader::read(self.worktree, *id))
                .map(|header| header.authored)
                .collect()
        };
        CommitHeader::read(self.worktree, id).is_some_and(|header| {
            header.has_other_author()
                && !self.written.get_or_init(written).contains(&header.authored)
        })
    }

    /// Without a reflog, a commit was made here if it is new, is no merge, and has our committer.
    fn unlogged_origin(&self, id: GitId) -> Option<CommitOrigin> {
        let since = self.unlogged_since?;
        let header = CommitHeader::read(self.worktree, id)?;
        let is_unpublished = || {
            let tips = self.worktree.references("refs/remotes/").into_iter();
            let tips = Vec::from_iter(tips.map(|(_, tip)| tip));
            self.worktree
                .merge_base_of_many(id, &tips)
                .is_ok_and(|base| base != Some(id))
        };
        // Jujutsu has an address of its own for the user.
        let is_mine = own_email(self.worktree).is_none_or(|email| email == header.committer)
            || self.worktree.is_managed_by_jj() && is_unpublished();
        if !is_mine || header.committed_at < since || header.is_merge {
            None
        } else if header.has_other_author() && header.authored.at < header.committed_at {
            Some(CommitOrigin::Picked)
        } else {
            Some(CommitOrigin::Own)
        }
    }
}

/// The commits in `log` that were made on one of `branches`, where `None` is a detached HEAD,
/// or on a branch that was made from one of them after the time `since`.
fn made_on(
    worktree: &Worktree,
    log: &[ReflogEntry],
    branches: &[Option<&str>],
    since: i64,
) -> Vec<(GitId, Action)> {
    // The log spells a detached target as it was typed, so any name but a branch's may be one.
    let is_ours = |name: &str| {
        branches.contains(&Some(name)) || branches.contains(&None) && !worktree.has_branch(name)
    };
    let is_new = |name: &str| {
        let created = worktree
            .reflog(&format!("refs/heads/{name}"))
            .first()
            .map(|line| line.at);
        created.is_none_or(|at| at > since) && worktree.default_branch().as_deref() != Some(name)
    };
    let first_checkout = log.iter().find_map(ReflogEntry::checkout);
    let mut is_on_ours = first_checkout.is_none_or(|(from, _)| is_ours(from));
    let mut made = Vec::new();
    let mut rebase_start = None;
    let mut from = None;
    for line in log {
        let (action, detail) = line.message.split_once(": ").unwrap_or((&line.message, ""));
        if let Some((_, to)) = line.checkout() {
            let branches_off = is_on_ours && line.at > since && from == Some(line.to) && is_new(to);
            (is_on_ours, rebase_start) = (branches_off || is_ours(to), None);
        } else if let Some(branch) = detail.strip_prefix("returning to refs/heads/") {
            // Only its end says which branch a rebase was rewriting.
            is_on_ours = branches.contains(&Some(branch));
            if let Some(start) = rebase_start.take()
                && !is_on_ours
            {
                made.truncate(start);
            }
        } else if action.ends_with("(start)") {
            (is_on_ours, rebase_start) = (true, Some(made.len()));
        } else if is_on_ours
            // An amend within the same second can give the very same commit.
            && from != Some(line.to)
            && let Some(action) = Action::of(action, detail, from)
        {
            made.push((line.to, action));
        }
        from = Some(line.to);
    }
    made
}
