//! Whether a run is open, parked or closed. Only closing is stored; the rest is derived.

use belay_records::{Bundle, Epic, Slug, Ticket, codes};
use belay_store::{EntryKind, JournalEntry, Mark, Run, Transaction};
use belay_worktree::{Ancestry, Commit, Entry, Merger, Objects, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::repo::Repo;
use crate::step::Cause;
use crate::step::Step;
use crate::{Error, Result, steps, work};

codes! {
    /// Where a run is in its life.
    pub enum State: "run state" {
        Open = "open",
        /// Merged, given up, or idle for a week. Its next step opens it again.
        Parked = "parked",
        Closed = "closed",
    }
}

/// A journal entry that closes, reopens or parks a run. The latest one counts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Closure {
    /// Written before `git commit` starts. After a crash, git's history says how it ended.
    Committing {
        at: Timestamp,
        parent: Commit,
    },
    Closed {
        at: Timestamp,
    },
    Open {
        at: Timestamp,
    },
    /// A person gave the run up at this step.
    Parked {
        step: u32,
    },
}

impl JournalEntry for Closure {
    const KIND: EntryKind = EntryKind::Closure;
}

/// A journal entry with a run's ticket and epic. The latest one counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Links {
    pub ticket: Option<Ticket>,
    pub epic: Option<Epic>,
}

impl JournalEntry for Links {
    const KIND: EntryKind = EntryKind::Links;
}

/// The default branch, here and at `origin`.
pub struct DefaultBranch<'a> {
    pub name: String,
    pub tips: Vec<Commit>,
    /// A reader that caches git trees, which many runs share.
    objects: Objects<'a>,
}

pub fn bundle_path(slug: &Slug) -> Result<RepoPath> {
    let path = Bundle::path(slug);
    RepoPath::new(path.as_str()).ok_or_else(|| Error::PathOutside(path.into()))
}

pub fn links(repo: &Repo, run: &Run) -> Result<Links> {
    Ok(repo.store().last_entry(run.id)?.unwrap_or_default())
}

/// When the run was closed, or `None` if it is not closed.
pub fn closed_at(repo: &Repo, run: &Run) -> Result<Option<Timestamp>> {
    closed_by(repo, run, repo.store().last_entry(run.id)?)
}

fn closed_by(repo: &Repo, run: &Run, closure: Option<Closure>) -> Result<Option<Timestamp>> {
    Ok(match closure {
        Some(Closure::Closed { at }) => Some(at),
        Some(Closure::Committing { at, parent }) => {
            has_bundle_since(repo, run, parent)?.then_some(at)
        }
        Some(Closure::Open { .. } | Closure::Parked { .. }) | None => None,
    })
}

/// Whether a bundle of `run` was committed after `parent`.
pub fn has_bundle_since(repo: &Repo, run: &Run, parent: Commit) -> Result<bool> {
    let objects = repo.objects();
    let path = bundle_path(&run.slug)?;
    let tips = run
        .branch
        .as_deref()
        .map(|branch| repo.worktree.tips(branch));
    let local_tip = tips.transpose()?.and_then(|tips| tips.first().copied());
    for tip in [repo.worktree.head()?.commit, local_tip]
        .into_iter()
        .flatten()
    {
        // Ancestry first: git may have pruned a parent that nothing descends from.
        if repo.worktree.ancestry(Some(parent.id), Some(tip.id))? != Ancestry::Descends {
            continue;
        }
        let after = objects.committed(Some(tip), &path)?;
        if after != Entry::Absent && after != objects.committed(Some(parent), &path)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn reopen(tx: &Transaction<'_>, repo: &Repo, run: &Run) -> Result<()> {
    let entry = Closure::Open { at: repo.now() };
    Ok(tx.append(run.id, &entry)?)
}

/// Parks the run until its next step.
pub fn park(repo: &Repo, run: &Run) -> Result<()> {
    let step = steps::last_step(repo, run)?.number;
    steps::append(repo, run, &Closure::Parked { step })
}

pub fn default_branch(repo: &Repo) -> Result<Option<DefaultBranch<'_>>> {
    let trunk = |name: String| {
        Ok(DefaultBranch {
            tips: repo.worktree.tips(&name)?,
            objects: repo.objects(),
            name,
        })
    };
    repo.worktree.default_branch().map(trunk).transpose()
}

/// The state of `run`, whose latest step is `last`.
pub fn state(repo: &Repo, run: &Run, last: &Step) -> Result<State> {
    state_given(
        repo,
        run,
        last,
        default_branch(repo)?.as_ref(),
        last.is_idle(repo.now()),
    )
}

/// Like [`state`], for a caller that has the default branch. `is_forgotten` parks the run as idle.
pub(crate) fn state_given(
    repo: &Repo,
    run: &Run,
    last: &Step,
    trunk: Option<&DefaultBranch>,
    is_forgotten: bool,
) -> Result<State> {
    let closure = repo.store().last_entry(run.id)?;
    let is_given_up = matches!(closure, Some(Closure::Parked { step }) if step == last.number);
    Ok(if closed_by(repo, run, closure)?.is_some() {
        State::Closed
    } else if is_given_up
        || is_forgotten
        || last.cause == Cause::Imported
        || is_merged(repo, run, last, trunk)?
    {
        State::Parked
    } else {
        State::Open
    })
}

/// Whether the default branch has all of the run's work, by a merge or a squash.
fn is_merged(repo: &Repo, run: &Run, last: &Step, trunk: Option<&DefaultBranch>) -> Result<bool> {
    let (Some(trunk), Some(commit)) = (trunk, last.commit) else {
        return Ok(false);
    };
    let is_dirty = last.checkpoint.fingerprint.git.dirty;
    if is_dirty
        || run.is_away() && !steps::commits_lacking(repo, run, last)?.is_empty()
        || run
            .branch
            .as_ref()
            .is_none_or(|branch| *branch == trunk.name)
    {
        return Ok(false);
    }
    let objects = &trunk.objects;
    let changes = objects.compare(
        &work::base(repo, run)?,
        &steps::snapshot_of(repo, run, last)?,
    )?;
    let work = work::own_changes(repo, changes, &steps::upstream_after(repo, run, 0)?)?;
    if work.is_empty() {
        return Ok(false);
    }
    for &tip in &trunk.tips {
        let has = |change: &belay_worktree::Change| {
            let merged = objects.committed(Some(tip), &change.path);
            merged.is_ok_and(|merged| merged.is_same_to_git(&change.after))
        };
        if work.iter().all(has)
            || repo.worktree.ancestry(Some(commit.id), Some(tip.id))? == Ancestry::Descends
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The step that opened a gate which no person has resolved yet, if there is one.
pub fn open_gate(repo: &Repo, run: &Run) -> Result<Option<Step>> {
    let Some(gate) = steps::last_marked(repo, run, Mark::Gate)? else {
        return Ok(None);
    };
    let resolution = steps::last_marked(repo, run, Mark::GateResolution)?;
    Ok(resolution
        .is_none_or(|step| step.number < gate.number)
        .then_some(gate))
}

/// The tip of `origin`'s default branch, as last fetched.
pub fn origin_tip(repo: &Repo) -> Option<Commit> {
    let name = repo.worktree.default_branch()?;
    repo.worktree
        .revision(&format!("refs/remotes/origin/{name}"))
}

/// The commit of the default branch that is being merged into a feature branch here, if any.
pub fn default_branch_being_merged(repo: &Repo) -> Result<Option<Commit>> {
    let worktree = &repo.worktree;
    let Some(theirs) = Merger::of(worktree).under_way() else {
        return Ok(None);
    };
    let branch = worktree.head()?.branch;
    let trunk = default_branch(repo)?.filter(|trunk| Some(&trunk.name) != branch.as_ref());
    for tip in trunk.into_iter().flat_map(|trunk| trunk.tips) {
        if worktree.ancestry(Some(theirs), Some(tip.id))? == Ancestry::Descends {
            return Ok(Some(worktree.commit(theirs)?));
        }
    }
    Ok(None)
}

/// Whether `run`, which is closed, is on a branch that the default branch has yet to merge.
pub(crate) fn awaits_merge(repo: &Repo, run: &Run, trunk: Option<&DefaultBranch>) -> Result<bool> {
    let (Some(trunk), Some(branch)) = (trunk, &run.branch) else {
        return Ok(false);
    };
    let bundle = bundle_path(&run.slug)?;
    let has_bundle = |tip: &Commit| {
        trunk
            .objects
            .committed(Some(*tip), &bundle)
            .is_ok_and(|entry| entry != Entry::Absent)
    };
    // The bundle comes along with a squash too, whatever has become of the other files since.
    Ok(!trunk.tips.iter().any(has_bundle)
        && repo
            .worktree
            .revision(&format!("refs/heads/{branch}"))
            .as_ref()
            .is_some_and(has_bundle)
        && repo
            .store()
            .latest_run_on(&run.worktree, branch)?
            .is_some_and(|latest| latest.id == run.id)
        && !is_merged(repo, run, &steps::last_step(repo, run)?, Some(trunk))?)
}
