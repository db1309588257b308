//! Looking back: the log, one step, a file at a step, and diffs.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use belay_store::{EntryKind, Run};
use belay_worktree::{
    Change, Entry, Patch, RepoPath, Selection, Skipped, Snapshot, mark_newly_ignored,
};

use crate::{
    Error, Freshness, Note, ObservedCheck, Prompt, Repo, Result, Round, Step, StepRef,
    StoredReceipt,
};

/// One side of a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Point {
    /// Where the run began.
    Base,
    Step(u32),
    Worktree,
}

impl serde::Serialize for Point {
    fn serialize<S: serde::Serializer>(
        &self,
        serializer: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Self::Base => serializer.serialize_str("base"),
            Self::Step(number) => serializer.serialize_u32(*number),
            Self::Worktree => serializer.serialize_str("worktree"),
        }
    }
}

/// A run's journal, oldest first, and how its checks stand now.
#[derive(Default)]
pub struct Log {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    pub prompts: Vec<Prompt>,
    pub observed: Vec<ObservedCheck>,
    pub receipts: Vec<StoredReceipt>,
    pub checks: Vec<Freshness>,
    pub rounds: Vec<Round>,
    /// The latest step that `gc` has thinned.
    pub thinned: Option<u32>,
}

#[derive(Clone)]
pub struct Comparison {
    pub from: Point,
    pub to: Point,
    pub changes: Vec<Change>,
    before: Snapshot,
    after: Snapshot,
}

impl Comparison {
    /// What the later side lacks.
    pub fn skipped(&self) -> Vec<Skipped> {
        self.after.skipped()
    }

    /// Not for a run's work in a repository, where a file that has left git is a deletion.
    fn mark_newly_ignored(&mut self) {
        mark_newly_ignored(&mut self.changes, &self.before, &self.after);
    }
}

impl Repo {
    /// The current run's steps, oldest first.
    pub fn steps(&self) -> Result<Vec<Step>> {
        Ok(self
            .store()
            .steps_between(self.current_run()?.id, 1, u32::MAX)?)
    }

    pub fn log(&self) -> Result<Log> {
        let (run, store) = (self.current_run()?, self.store());
        Ok(Log {
            steps: store.steps_between(run.id, 1, u32::MAX)?,
            notes: store.entries(run.id, EntryKind::Note)?,
            prompts: store.entries(run.id, EntryKind::Prompt)?,
            observed: self.all_observed(&run)?,
            receipts: store.entries(run.id, EntryKind::Receipt)?,
            rounds: self.rounds(&run)?,
            thinned: self.thinned_up_to(&run)?,
            checks: match self.config.declared().is_empty() {
                true => Vec::new(),
                // The past can be read even while the worktree cannot.
                false => self.states_in_run(&run).unwrap_or_default(),
            },
        })
    }

    /// A step, and what it changed.
    pub fn show(&self, step: &StepRef) -> Result<(Step, Comparison)> {
        let run = self.current_run()?;
        let step = self.resolve(&run, step)?;
        let from = match step.number {
            0 | 1 => Point::Base,
            number => Point::Step(number - 1),
        };
        let before = (from, self.snapshot_before(&run, &step)?);
        let after = self.snapshot_with_inventories(&run, &step)?;
        let mut comparison = self.comparison(before, (Point::Step(step.number), after))?;
        comparison.mark_newly_ignored();
        Ok((step, comparison))
    }

    /// Without `to`, up to the worktree. Without `from` too, the run's own work.
    pub fn diff(
        &self,
        from: Option<&StepRef>,
        to: Option<&StepRef>,
        only: &Selection,
    ) -> Result<Comparison> {
        let run = self.current_run()?;
        let mut before = match from {
            Some(step) => self.point(&run, step)?,
            None => (Point::Base, self.base(&run)?),
        };
        let (after, mut upstream) = match to {
            Some(step) => (self.point(&run, step)?, Vec::new()),
            None if from.is_none() && self.require_its_files(&run).is_err() => (
                self.point(&run, &self.last_step(&run)?.number.into())?,
                Vec::new(),
            ),
            None => {
                let scan = self.read_only_scan(&run)?;
                ((Point::Worktree, scan.snapshot), scan.upstream)
            }
        };
        if from.is_none() {
            upstream.splice(..0, self.upstream_after(&run, 0)?);
            // Or lines of theirs that a conflict's resolution dropped would not show.
            before.1 = self
                .objects()
                .with_upstream(before.1, &upstream, after.1.commit)?;
        }
        let mut comparison = self.comparison(before, after)?;
        comparison
            .changes
            .retain(|change| only.includes(&change.path));
        if from.is_none() {
            comparison.changes = self.own(comparison.changes, &upstream)?;
        }
        if from.is_some() || !self.worktree.is_repository() {
            comparison.mark_newly_ignored();
        }
        Ok(comparison)
    }

    fn point(&self, run: &Run, step: &StepRef) -> Result<(Point, Snapshot)> {
        let step = self.resolve(run, step)?;
        let snapshot = self.snapshot_with_inventories(run, &step)?;
        Ok((Point::Step(step.number), snapshot))
    }

    fn comparison(
        &self,
        (from, before): (Point, Snapshot),
        (to, after): (Point, Snapshot),
    ) -> Result<Comparison> {
        let changes = self.objects().compare(&before, &after)?;
        Ok(Comparison {
            from,
            to,
            changes,
            before,
            after,
        })
    }

    /// Hands over one file's patch at a time, so a large diff is never held whole.
    pub fn each_patch<E: From<Error>>(
        &self,
        comparison: &Comparison,
        mut visit: impl FnMut(&Change, Patch) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let Comparison {
            changes,
            before,
            after,
            ..
        } = comparison;
        let objects = self.objects();
        let patches = objects
            .patches(before, after, changes, Patch::USUAL_CONTEXT)
            .map_err(Error::from)?;
        for (change, patch) in changes.iter().zip(patches) {
            visit(change, patch.map_err(Error::from)?)?;
        }
        Ok(())
    }

    /// Writes a file as it was at a step. As in git, `path` is from the root unless it starts
    /// with `./` or `../`.
    pub fn show_file(
        &self,
        step: &StepRef,
        path: &Path,
        out: &mut dyn Write,
    ) -> Result<(u32, RepoPath)> {
        let run = self.current_run()?;
        let step = self.resolve(&run, step)?;
        let found = match path.starts_with(".") || path.starts_with("..") || path.is_absolute() {
            true => self.repo_path(path)?,
            false => RepoPath::new(path.as_os_str().as_bytes()),
        };
        let path = found.ok_or_else(|| Error::PathOutside(path.to_owned()))?;
        let (objects, snapshot) = (self.objects(), self.intact_snapshot(&run, &step)?);
        let why = match objects.entry(&snapshot, &path)? {
            Entry::File(file) => {
                let written = objects.write_file(&snapshot, &path, &file, out);
                written.map_err(|error| self.blame_gc(&run, step.number, error.into()))?;
                return Ok((step.number, path));
            }
            Entry::Absent => {
                let place = format!("among the files of step {}", step.number);
                return Err(Error::UnknownPath { path, place });
            }
            Entry::Skipped(reason) => reason.explanation(),
            Entry::Submodule { .. } => "it is a submodule",
        };
        Err(Error::NotCaptured {
            path,
            step: step.number,
            why,
        })
    }
}
