//! Whether a run is open, parked or closed. Only closing is stored; the rest is derived.

use belay_records::{Bundle, Epic, Slug, Ticket, codes};
use belay_store::{Kind, Run};
use belay_worktree::{Ancestry, Commit, Entry, RepoPath};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::workspace::now;
use crate::{Error, Result, Step, Workspace};

pub(crate) const PARKED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

codes! {
    pub enum State: "run state" {
        Open = "open",
        /// Merged, or idle for a week. Its next step opens it again.
        Parked = "parked",
        Closed = "closed",
    }
}

/// A journal entry; the latest one counts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub(crate) enum Closure {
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
}

/// A journal entry; the latest one counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Links {
    pub ticket: Option<Ticket>,
    pub epic: Option<Epic>,
}

pub(crate) fn bundle_path(slug: &Slug) -> Result<RepoPath> {
    let path = Bundle::path(slug);
    RepoPath::new(path.as_str()).ok_or_else(|| Error::PathOutside(path.into()))
}

impl Workspace {
    pub(crate) fn links(&self, run: &Run) -> Result<Links> {
        Ok(self
            .store()
            .last_entry(run.id, Kind::Links)?
            .unwrap_or_default())
    }

    pub(crate) fn closed_at(&self, run: &Run) -> Result<Option<Timestamp>> {
        Ok(match self.store().last_entry(run.id, Kind::Closure)? {
            Some(Closure::Closed { at }) => Some(at),
            Some(Closure::Committing { at, parent }) => {
                self.has_bundle_since(run, parent)?.then_some(at)
            }
            Some(Closure::Open { .. }) | None => None,
        })
    }

    /// Whether a bundle of `run` was committed after `parent`.
    pub(crate) fn has_bundle_since(&self, run: &Run, parent: Commit) -> Result<bool> {
        let (objects, path) = (self.objects(), bundle_path(&run.slug)?);
        let tips = run
            .branch
            .as_deref()
            .map(|branch| self.worktree.tips(branch));
        let local_tip = tips.transpose()?.and_then(|tips| tips.first().copied());
        for tip in [self.worktree.head()?.commit, local_tip]
            .into_iter()
            .flatten()
        {
            // Ancestry first: git may have pruned a parent that nothing descends from.
            if self.worktree.ancestry(Some(parent.id), Some(tip.id))? != Ancestry::Descends {
                continue;
            }
            let after = objects.committed(Some(tip), &path)?;
            if after != Entry::Absent && after != objects.committed(Some(parent), &path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Call inside a transaction.
    pub(crate) fn reopen(&self, run: &Run) -> Result<()> {
        let entry = Closure::Open { at: now() };
        Ok(self.store().append(run.id, Kind::Closure, &entry)?)
    }

    pub(crate) fn state(&self, run: &Run, last: &Step) -> Result<State> {
        Ok(if self.closed_at(run)?.is_some() {
            State::Closed
        } else if now().duration_since(last.at()) > PARKED_AFTER || self.is_merged(run, last)? {
            State::Parked
        } else {
            State::Open
        })
    }

    /// Whether the default branch has all of the run's work, by a merge or a squash.
    fn is_merged(&self, run: &Run, last: &Step) -> Result<bool> {
        let default = self.worktree.default_branch();
        let (Some(default), Some(commit)) = (default, last.commit) else {
            return Ok(false);
        };
        let is_dirty = last.checkpoint.fingerprint.git.dirty;
        if is_dirty || run.branch.as_ref().is_none_or(|branch| *branch == default) {
            return Ok(false);
        }
        let objects = self.objects();
        let work = self.work(run, &self.snapshot(run, last)?, &[])?;
        for tip in self
            .worktree
            .tips(&default)?
            .into_iter()
            .filter(|_| !work.is_empty())
        {
            let has = |change: &belay_worktree::Change| {
                let merged = objects.committed(Some(tip), &change.path);
                merged.is_ok_and(|merged| merged.is_same_to_git(&change.after))
            };
            if work.iter().all(has)
                || self.worktree.ancestry(Some(commit.id), Some(tip.id))? == Ancestry::Descends
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
