//! Transfers the commits that `git push` does not: a shared task's, and rewritten ones.

use std::collections::{BTreeMap, BTreeSet};

use belay_history::redaction::text_screen::TextScreen;
use belay_history::repo::Repo;
use belay_history::step::Step;
use belay_history::steps;
use belay_screen::commits::secrets_in_commits;
use belay_screen::secret::Secret;
use belay_store::Run;
use belay_worktree::{Ancestry, Commit, GitId, Snapshot};
use serde::Deserialize;

use crate::Result;
use crate::reference::Commits;

/// The only field of a step that this module reads.
#[derive(Deserialize)]
struct Committed {
    commit: Option<Commit>,
}

/// Packs the commits since the run's first step, or returns the first secret in them. `None` if
/// there are none, git lacks them, or they are `known` already.
pub(crate) fn pack_commits(
    repo: &Repo,
    run: &Run,
    last: &Step,
    known: Option<Commits>,
) -> Result<Option<std::result::Result<Commits, Secret>>> {
    let ends = steps::numbered(repo, run, 1)?
        .commit
        .zip(last.commit)
        .map(|(base, tip)| (base.id, tip.id));
    let is_new = |(base, tip): &(GitId, GitId)| {
        base != tip && known.is_none_or(|known| known.tip != *tip) && repo.worktree.has_commit(*tip)
    };
    let Some((base, tip)) = ends.filter(is_new) else {
        return Ok(None);
    };
    let found = secrets_in_commits(repo, run, &Snapshot::clean(last.commit), None)?;
    if let Some((_, secret)) = found.into_iter().next() {
        return Ok(Some(Err(secret)));
    }
    let pack = repo
        .worktree
        .pack_commits(base, tip, &repo.store().scratch_dir()?)?;
    Ok(Some(Ok(Commits {
        tip,
        pack: repo.store().put_blob(&mut &pack[..])?.0,
    })))
}

/// The raw commit and tree objects of the run's commits that were amended or rebased away, which
/// git will never transfer. Adds those commits to `sent`.
pub(crate) fn rewritten_history(
    repo: &Repo,
    run: &Run,
    last: &Step,
    screen: &TextScreen,
    sent: &mut BTreeSet<GitId>,
) -> Result<BTreeMap<GitId, Vec<u8>>> {
    let objects = repo.objects();
    let mut copies = BTreeMap::new();
    let Some(tip) = last.commit.filter(|tip| repo.worktree.has_commit(tip.id)) else {
        return Ok(copies);
    };
    let steps: Vec<Committed> = repo.store().steps_between(run.id, 1, last.number)?;
    let commits = steps.into_iter().filter_map(|step| step.commit);
    for (id, commit) in BTreeMap::from_iter(commits.map(|commit| (commit.id, commit))) {
        if !sent.contains(&id)
            && repo.worktree.ancestry(Some(id), Some(tip.id))? != Ancestry::Descends
        {
            copies.extend(objects.commit_and_trees_beyond(commit, tip)?);
            // A commit object only leads to its parents, so one with a secret can be left out.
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

/// Adds pulled commits to git's objects, if git has the commit that they start from.
pub(crate) fn unpack_commits(repo: &Repo, run: &Run, commits: Commits) -> Result<()> {
    let has_base = steps::numbered(repo, run, 1)?
        .commit
        .is_some_and(|base| repo.worktree.has_commit(base.id));
    let mut pack = Vec::new();
    if has_base
        && !repo.worktree.has_commit(commits.tip)
        && repo.store().copy_blob(&commits.pack, &mut pack)?
    {
        repo.worktree
            .unpack_commits(&pack, &repo.store().scratch_dir()?)?;
    }
    Ok(())
}
