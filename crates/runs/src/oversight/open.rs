//! The open runs of every worktree, without looking at a file.

use std::path::PathBuf;

use belay_records::Slug;
use belay_store::{Mark, Run};
use jiff::Timestamp;

use crate::lifecycle::DefaultBranch;
use crate::{Error, Location, Repo, Result, State};

#[derive(Debug, Clone)]
pub struct OpenRun {
    pub run: Run,
    /// Only a run that was asked for by name can be in another.
    pub state: State,
    pub updated_at: Timestamp,
    pub is_gated: bool,
    /// It has had no step for a week. That parks it, unless a controller has had to do with it.
    pub is_idle: bool,
}

#[derive(Debug, Clone)]
pub struct CheckedOutRun {
    pub run: Option<Slug>,
    pub branch: Option<String>,
}

impl Repo {
    /// Oldest first.
    pub fn open_runs(&self) -> Result<Vec<OpenRun>> {
        self.store().read(|| self.read_open_runs())
    }

    fn read_open_runs(&self) -> Result<Vec<OpenRun>> {
        let (trunk, mut runs) = (self.trunk()?, self.store().runs()?);
        runs.retain(|run| !run.is_hidden && !run.is_away());
        runs.sort_by_key(|run| run.created_at);
        let mut open = Vec::new();
        for run in runs {
            // Most runs of an old repository end here, with one query.
            if self.closed_at(&run)?.is_none() {
                open.extend(
                    Some(self.overview(run, trunk.as_ref())?)
                        .filter(|run| run.state == State::Open),
                );
            }
        }
        Ok(open)
    }

    pub fn run_called(&self, slug: &Slug) -> Result<OpenRun> {
        let run = self
            .store()
            .run_named(slug)?
            .ok_or_else(|| Error::UnknownRun(slug.clone()))?;
        self.overview(run, self.trunk()?.as_ref())
    }

    fn overview(&self, run: Run, trunk: Option<&DefaultBranch>) -> Result<OpenRun> {
        let last = self.last_step(&run)?;
        let is_idle = last.is_long_ago();
        let is_forgotten = is_idle
            && self
                .store()
                .last_entry::<serde::de::IgnoredAny>(run.id, belay_store::EntryKind::Control)?
                .is_none();
        Ok(OpenRun {
            state: self.state_beside(&run, &last, trunk, is_forgotten)?,
            is_idle,
            updated_at: last.at(),
            is_gated: self.open_gate(&run)?.is_some(),
            run,
        })
    }

    /// The person's latest prompt, or else the goal.
    pub fn title(&self, run: &Run) -> Result<Option<String>> {
        let narrative = self.last_marked(run, Mark::Narrative)?;
        let asked = self.asked_since(run, narrative.as_ref(), Some(1))?.pop();
        Ok(asked
            .map(|prompt| prompt.text)
            .or_else(|| Some(narrative?.checkpoint.soft?.goal)))
    }

    /// `None` if that worktree is gone.
    pub fn root_of(&self, worktree: &str) -> Option<PathBuf> {
        self.worktree
            .root_of(worktree)
            .filter(|_| worktree != Run::AWAY)
    }

    /// Another worktree of this repository. With `run`, every step goes to that run.
    pub fn sibling(&self, worktree: &str, run: Option<&Slug>) -> Result<Option<Self>> {
        let Some(dir) = self.root_of(worktree) else {
            return Ok(None);
        };
        let sibling = Self::open(
            &Location {
                dir,
                run: run.cloned(),
            },
            self.progress.clone(),
        );
        let is_it = |other: &Self| {
            (other.worktree.name(), other.store().dir()) == (worktree, self.store().dir())
        };
        match sibling {
            // Its folder has since been put to another use.
            Err(Error::NoRun | Error::UnknownRun(_)) => Ok(None),
            opened => opened.map(|other| Some(other).filter(is_it)),
        }
    }

    /// For reading the run `slug`: in its own worktree, or here if that is gone.
    pub fn at_run(&self, slug: &Slug) -> Result<Self> {
        let run = self
            .store()
            .run_named(slug)?
            .ok_or_else(|| Error::UnknownRun(slug.clone()))?;
        let here = || {
            Self::open(
                &Location {
                    dir: self.root().to_owned(),
                    run: Some(slug.clone()),
                },
                self.progress.clone(),
            )
        };
        self.sibling(&run.worktree, Some(slug))?
            .map_or_else(here, Ok)
    }

    /// The worktree of the run that `--run` names, where that is another one.
    pub fn at_named_run(self) -> Result<Self> {
        let named = self.location.run.as_ref();
        let run = named.map(|slug| self.store().run_named(slug)).transpose()?;
        Ok(match run.flatten() {
            Some(run) if run.worktree != self.worktree.name() => {
                let visited = |mut there: Self| {
                    there.is_visited = true;
                    there
                };
                self.sibling(&run.worktree, named)?.map_or(self, visited)
            }
            _ => self,
        })
    }

    pub fn runs_here(&self) -> Result<Vec<Run>> {
        let mut runs = self.store().runs()?;
        runs.retain(|run| run.worktree == self.worktree.name());
        Ok(runs)
    }

    /// What this worktree holds, whatever `--run` says.
    pub fn resident(&self) -> Result<CheckedOutRun> {
        let head = self.worktree.head()?;
        Ok(CheckedOutRun {
            run: self.run_of_head(&head)?.map(|run| run.slug),
            branch: head.branch,
        })
    }
}
