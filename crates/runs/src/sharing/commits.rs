//! Commits that `git push` does not bring: a shared task's, and those that were rewritten.

use std::collections::{BTreeMap, BTreeSet};

use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId, Snapshot};
use serde::Deserialize;

use super::reference::Commits;
use crate::screen::{Secret, TextScreen, secrets_in_commits};
use crate::{Repo, Result, Step};

/// All that is read of a step.
#[derive(Deserialize)]
struct Committed {
    commit: Option<Commit>,
}

impl Repo {
    /// What it has committed since its first step, unless that is `known` already.
    pub(super) fn pack_commits(
        &self,
        run: &Run,
        last: &Step,
        known: Option<Commits>,
    ) -> Result<Option<std::result::Result<Commits, Secret>>> {
        let ends = self
            .step(run, 1)?
            .commit
            .zip(last.commit)
            .map(|(base, tip)| (base.id, tip.id));
        let is_news = |(base, tip): &(GitId, GitId)| {
            base != tip
                && known.is_none_or(|known| known.tip != *tip)
                && self.worktree.has_commit(*tip)
        };
        let Some((base, tip)) = ends.filter(is_news) else {
            return Ok(None);
        };
        let found = secrets_in_commits(self, run, &Snapshot::clean(last.commit), None)?;
        if let Some((_, secret)) = found.into_iter().next() {
            return Ok(Some(Err(secret)));
        }
        let pack = self
            .worktree
            .pack_commits(base, tip, &self.store().scratch_dir()?)?;
        Ok(Some(Ok(Commits {
            tip,
            pack: self.store().put_blob(&mut &pack[..])?.0,
        })))
    }

    /// The listings of the run's commits that were amended or rebased away, which git will never
    /// bring. Notes those commits in `sent`.
    pub(super) fn rewritten_history(
        &self,
        run: &Run,
        last: &Step,
        screen: &TextScreen,
        sent: &mut BTreeSet<GitId>,
    ) -> Result<BTreeMap<GitId, Vec<u8>>> {
        let (objects, mut copies) = (self.objects(), BTreeMap::new());
        let Some(tip) = last.commit.filter(|tip| self.worktree.has_commit(tip.id)) else {
            return Ok(copies);
        };
        let steps: Vec<Committed> = self.store().steps_between(run.id, 1, last.number)?;
        let commits = steps.into_iter().filter_map(|step| step.commit);
        for (id, commit) in BTreeMap::from_iter(commits.map(|commit| (commit.id, commit))) {
            if !sent.contains(&id)
                && self.worktree.ancestry(Some(id), Some(tip.id))? != Ancestry::Descends
            {
                copies.extend(objects.listings_beyond(commit, tip)?);
                // The commit itself only leads to its parents, so one with a secret stays home.
                if let Some(bytes) = copies.get(&id)
                    && screen.has_secret(&String::from_utf8_lossy(bytes))
                {
                    copies.remove(&id);
                }
                sent.insert(id);
            }
        }
        Ok(copies)
    }

    /// Gives them to git, once it has the commit that they follow.
    pub(super) fn unpack_commits(&self, run: &Run, commits: Commits) -> Result<()> {
        let has_base = self
            .step(run, 1)?
            .commit
            .is_some_and(|base| self.worktree.has_commit(base.id));
        let mut pack = Vec::new();
        if has_base
            && !self.worktree.has_commit(commits.tip)
            && self.store().copy_blob(&commits.pack, &mut pack)?
        {
            self.worktree
                .unpack_commits(&pack, &self.store().scratch_dir()?)?;
        }
        Ok(())
    }

    /// Of the run's first step and of `step`, those that git here lacks. Of the first, its listings will do.
    pub(crate) fn commits_lacking(&self, run: &Run, step: &Step) -> Result<Vec<GitId>> {
        let mut first = self.step(run, 1)?.commit;
        if let Some(commit) = first
            && self.store().git_object(commit.tree.as_bytes())?.is_some()
        {
            first = None;
        }
        let mut commits = Vec::from_iter(
            [first, step.commit]
                .into_iter()
                .flatten()
                .map(|commit| commit.id),
        );
        commits.dedup();
        commits.retain(|id| !self.worktree.has_commit(*id));
        Ok(commits)
    }
}
