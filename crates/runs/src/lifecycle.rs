//! Whether a run is open, parked or closed. Only closing is stored; the rest is derived.

use belay_records::{Bundle, Epic, Slug, Ticket, codes};
use belay_store::{EntryKind, Run};
use belay_worktree::{Ancestry, Commit, Entry, Objects, RepoPath};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::workspace::now;
use crate::{Error, Repo, Result, Step};

pub(crate) const PARKED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

codes! {
    pub enum State: "run state" {
        Open = "open",
        /// Merged, given up, or idle for a week. Its next step opens it again.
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
    /// A person gave the run up at this step.
    Parked {
        step: u32,
    },
}

/// A journal entry; the latest one counts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Links {
    pub ticket: Option<Ticket>,
    pub epic: Option<Epic>,
}

/// The default branch, here and at `origin`.
pub(crate) struct DefaultBranch<'a> {
    pub name: String,
    pub tips: Vec<Commit>,
    /// It remembers the trees that it has read, which many runs share.
    objects: Objects<'a>,
}

pub(crate) fn bundle_path(slug: &Slug) -> Result<RepoPath> {
    let path = Bundle::path(slug);
    RepoPath::new(path.as_str()).ok_or_else(|| Error::PathOutside(path.into()))
}

impl Step {
    pub(crate) fn is_long_ago(&self) -> bool {
        now().duration_since(self.at()) > PARKED_AFTER
    }
}

impl Repo {
    pub(crate) fn links(&self, run: &Run) -> Result<Links> {
        Ok(self
            .store()
            .last_entry(run.id, EntryKind::Links)?
            .unwrap_or_default())
    }

    pub(crate) fn closed_at(&self, run: &Run) -> Result<Option<Timestamp>> {
        self.closed_by(run, self.store().last_entry(run.id, EntryKind::Closure)?)
    }

    fn closed_by(&self, run: &Run, closure: Option<Closure>) -> Result<Option<Timestamp>> {
        Ok(match closure {
            Some(Closure::Closed { at }) => Some(at),
            Some(Closure::Committing { at, parent }) => {
                self.has_bundle_since(run, parent)?.then_some(at)
            }
            Some(Closure::Open { .. } | Closure::Parked { .. }) | None => None,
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
        Ok(self.store().append(run.id, EntryKind::Closure, &entry)?)
    }

    /// Until its next step.
    pub fn park(&self, run: &Run) -> Result<()> {
        let step = self.last_step(run)?.number;
        self.append(run, EntryKind::Closure, &Closure::Parked { step })
    }

    pub(crate) fn trunk(&self) -> Result<Option<DefaultBranch<'_>>> {
        let trunk = |name: String| {
            Ok(DefaultBranch {
                tips: self.worktree.tips(&name)?,
                objects: self.objects(),
                name,
            })
        };
        self.worktree.default_branch().map(trunk).transpose()
    }

    pub(crate) fn state(&self, run: &Run, last: &Step) -> Result<State> {
        self.state_beside(run, last, self.trunk()?.as_ref(), last.is_long_ago())
    }

    pub(crate) fn state_beside(
        &self,
        run: &Run,
        last: &Step,
        trunk: Option<&DefaultBranch>,
        is_forgotten: bool,
    ) -> Result<State> {
        let closure = self.store().last_entry(run.id, EntryKind::Closure)?;
        let is_given_up = matches!(closure, Some(Closure::Parked { step }) if step == last.number);
        Ok(if self.closed_by(run, closure)?.is_some() {
            State::Closed
        } else if is_given_up || is_forgotten || self.is_merged(run, last, trunk)? {
            State::Parked
        } else {
            State::Open
        })
    }

    /// Whether the default branch has all of the run's work, by a merge or a squash.
    fn is_merged(&self, run: &Run, last: &Step, trunk: Option<&DefaultBranch>) -> Result<bool> {
        let (Some(trunk), Some(commit)) = (trunk, last.commit) else {
            return Ok(false);
        };
        let is_dirty = last.checkpoint.fingerprint.git.dirty;
        if is_dirty
            || run.is_away() && !self.commits_lacking(run, last)?.is_empty()
            || run
                .branch
                .as_ref()
                .is_none_or(|branch| *branch == trunk.name)
        {
            return Ok(false);
        }
        let objects = &trunk.objects;
        let changes = objects.compare(&self.base(run)?, &self.snapshot(run, last)?)?;
        let work = self.own(changes, &self.upstream_after(run, 0)?)?;
        for &tip in trunk.tips.iter().filter(|_| !work.is_empty()) {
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
