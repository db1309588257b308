//! Queries about branches and their reflogs.

use crate::git::refs::ReflogEntry;
use crate::{Commit, Error, GitId, Result, Worktree};

const COMMITS_SEARCHED: usize = 100;

impl Worktree {
    /// The commits at the tips of all branches, here and at remotes, and of the last fetch.
    pub fn all_tips(&self) -> Vec<GitId> {
        let Some(repo) = &self.repo else {
            return Vec::new();
        };
        let fetched = std::fs::read(repo.git_dir().join("FETCH_HEAD")).unwrap_or_default();
        let fetched = String::from_utf8_lossy(&fetched);
        let ids = fetched.lines().filter_map(|line| line.split('\t').next());
        let mut tips = Vec::from_iter(ids.filter_map(|id| Some(self.revision(id)?.id)));
        // Not the stash, whose commits hold this worktree's own files, nor tags or notes.
        let is_branch = |name: &str| {
            let others = ["refs/stash", "refs/tags/", "refs/notes/"];
            !others.iter().any(|other| name.starts_with(other))
        };
        let references = self.references("refs/").into_iter();
        let branches = references.filter(|(name, _)| is_branch(name));
        tips.extend(branches.filter_map(|(_, id)| Some(self.commit(id).ok()?.id)));
        tips.sort();
        tips.dedup();
        tips
    }

    pub fn has_branch(&self, name: &str) -> bool {
        self.tip(&format!("refs/heads/{name}")).is_some()
    }

    /// The branch that work is merged into: `origin`'s, else the first usual name that exists.
    pub fn default_branch(&self) -> Option<String> {
        let configured = self
            .repo
            .as_ref()?
            .config_snapshot()
            .string("init.defaultBranch");
        let usual = ["main", "master", "trunk"].map(str::to_owned);
        let mut names = configured
            .map(|name| name.to_string())
            .into_iter()
            .chain(usual);
        self.origin_default_branch()
            .or_else(|| names.find(|name| self.has_branch(name)))
    }

    /// The branch that `origin/HEAD` names. A clone has that reference, but a CI checkout may not.
    pub fn origin_default_branch(&self) -> Option<String> {
        let target = self.symbolic_target("refs/remotes/origin/HEAD")?;
        Some(target.strip_prefix("refs/remotes/origin/")?.to_owned())
    }

    /// The tips of a branch here and at `origin`.
    pub fn tips(&self, branch: &str) -> Result<Vec<Commit>> {
        let tips = ["heads", "remotes/origin"].map(|at| self.tip(&format!("refs/{at}/{branch}")));
        tips.into_iter()
            .flatten()
            .map(|id| self.commit(id))
            .collect()
    }

    /// The branch that `branch` was created or renamed from, and when, in seconds since 1970.
    ///
    /// The name is a commit id if it was created from a detached HEAD.
    pub fn parent_branch(&self, branch: &str) -> Option<(String, i64)> {
        let log = self.reflog(&format!("refs/heads/{branch}"));
        let renamed = log.iter().rev().find_map(|line| {
            let names = line.message.strip_prefix("Branch: renamed refs/heads/")?;
            Some((names.split_once(" to ")?.0.to_owned(), line.at))
        });
        renamed.or_else(|| {
            let first = log.first()?;
            let source = first.message.strip_prefix("branch: Created from ")?;
            if source != "HEAD" {
                return Some((
                    source.trim_start_matches("refs/heads/").to_owned(),
                    first.at,
                ));
            }
            let moves = self.reflog("HEAD");
            let since = moves.iter().filter(|line| line.at >= first.at);
            let (from, _) = since
                .filter_map(ReflogEntry::checkout)
                .find(|(_, to)| *to == branch)?;
            Some((from.to_owned(), first.at))
        })
    }

    /// The newest of HEAD's recent first-parent commits whose message has this line.
    pub fn find_commit_with_line(&self, line: &str) -> Result<Option<GitId>> {
        let mut next = self.head()?.commit.map(|commit| commit.id);
        for _ in 0..COMMITS_SEARCHED {
            let Some(id) = next.filter(|id| self.has_commit(*id)) else {
                break;
            };
            let commit = self.git()?.find_commit(id.0).map_err(Error::repository)?;
            if commit
                .message_raw_sloppy()
                .split(|byte| *byte == b'\n')
                .any(|candidate| candidate == line.as_bytes())
            {
                return Ok(Some(id));
            }
            next = commit
                .parent_ids()
                .next()
                .map(|parent| GitId(parent.detach()));
        }
        Ok(None)
    }

    pub fn parents(&self, id: GitId) -> Result<Vec<GitId>> {
        let commit = self.git()?.find_commit(id.0).map_err(Error::repository)?;
        Ok(commit.parent_ids().map(|id| GitId(id.detach())).collect())
    }
}
