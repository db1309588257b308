//! The commit that a run's change is measured from.

use belay_history::repo::Repo;
use belay_history::{lifecycle, run_names, steps};
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId};

use crate::Result;

/// What a run's change is measured from, and whose review settings hold for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Baseline {
    /// The local branches.
    Local,
    /// The default branch of `origin`: the run is for a pull request or an issue.
    Forge,
}

/// The base of the run's change: where its branch left the default one, or where the run began.
pub fn base_commit(
    repo: &Repo,
    run: &Run,
    head: Commit,
    baseline: Baseline,
) -> Result<Option<Commit>> {
    base_on(
        repo,
        repo.worktree.head()?.branch.as_deref(),
        run,
        head,
        baseline,
    )
}

/// Like [`base_commit`], for a branch that need not be checked out.
pub fn base_on(
    repo: &Repo,
    branch: Option<&str>,
    run: &Run,
    head: Commit,
    baseline: Baseline,
) -> Result<Option<Commit>> {
    let worktree = &repo.worktree;
    // While the default branch is being merged in, the files already have its changes.
    if let Some(merged) = lifecycle::default_branch_being_merged(repo)?
        && worktree.head()?.commit == Some(head)
    {
        return Ok(Some(merged));
    }
    if baseline == Baseline::Forge
        && let Some(tip) = lifecycle::origin_tip(repo)
    {
        let fork = worktree.merge_base(head.id, tip.id)?;
        return Ok(Some(fork.map_or(Ok(tip), |fork| worktree.commit(fork))?));
    }
    let mut base: Option<GitId> = None;
    let first = steps::numbered(repo, run, 1)?.commit;
    if let Some(default) = worktree.default_branch()
        && run_names::is_on_feature_branch(repo, branch)
    {
        for tip in worktree.tips(&default)? {
            // A tip that contains HEAD has merged the run's work, unless the run has no commit yet.
            let fork = worktree
                .merge_base(head.id, tip.id)?
                .filter(|fork| *fork != head.id || first == Some(head));
            if fork.is_some() && worktree.ancestry(base, fork)? == Ancestry::Descends {
                base = fork;
            }
        }
    }
    if base.is_none()
        && let Some(first) = first
        && let Some(first) = repo.objects().surviving_commit(first.id)?
    {
        base = worktree.merge_base(head.id, first)?;
    }
    Ok(base.map(|base| worktree.commit(base)).transpose()?)
}
