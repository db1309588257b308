//! The worktree before and after an execution, and what changed in between.

use std::collections::BTreeSet;

use belay_store::{Durability, Run};
use belay_worktree::{Entry, RepoPath, RewriteWatch, Snapshot};

use super::Check;
use crate::observe::{ScanPurpose, ScanSinceStep};
use crate::{Cause, Repo, Result, text};

/// How many files that changed during an execution a receipt names.
const NAMED: usize = 20;

/// The worktree at one moment, held by a step.
pub(crate) struct PinnedStep {
    pub run: Run,
    pub step: u32,
    pub since_step: ScanSinceStep,
    pub pinned: Snapshot,
}

impl Repo {
    /// Takes a step unless the last one holds the worktree as it is.
    pub(crate) fn pinned_step(&self, cause: Cause) -> Result<PinnedStep> {
        let lock = self.lock_for_step()?;
        if cause != Cause::AfterCheck {
            self.require_named_run_here()?;
        }
        let target = self.target_unless_idle()?;
        let mut since_step = self.observe(target.run(), ScanPurpose::recording(&lock))?;
        let pinned = self.objects().pin(&mut since_step.scan)?;
        let (run, step) = match (target.run(), &since_step.previous) {
            (Some(run), Some((last, _))) if since_step.is_recorded() => {
                self.store()
                    .write(Durability::Crash, || self.store_seen(&since_step))?;
                (run.clone(), last.number)
            }
            _ => {
                let recorded = self.store_step(target, &since_step, cause.into())?;
                (recorded.run, recorded.step.number)
            }
        };
        Ok(PinnedStep {
            run,
            step,
            since_step,
            pinned,
        })
    }

    /// Why the inputs are not pinned: the files that changed, or may have changed and changed back.
    pub(super) fn changed_meanwhile(
        &self,
        check: &Check,
        (before, after): (&PinnedStep, &PinnedStep),
        watch: RewriteWatch,
    ) -> Result<Vec<String>> {
        let objects = self.objects();
        let mut changes = objects.compare(&before.pinned, &after.pinned)?;
        // A step may have seen a file change and change back. A test's own new files come and go,
        // but not those that a tool was given by name.
        for number in (before.step + 1..after.step).filter(|_| before.run.id == after.run.id) {
            let step = self.step(&before.run, number)?;
            let between = self.snapshot(&before.run, &step)?;
            let tool = step.author.and_then(|author| author.tool);
            let is_named = |path: &RepoPath| {
                let mut inputs = tool.iter().map(|tool| &tool.input);
                inputs.any(|input| input.contains(&path.to_string()))
            };
            let mut between = objects.compare(&before.since_step.scan.snapshot, &between)?;
            between.retain(|change| change.before != Entry::Absent || is_named(&change.path));
            changes.extend(between);
        }
        let scope = check.scope();
        changes.retain(|change| {
            scope.may_depend_on(change) && !change.before.is_same_to_git(&change.after)
        });
        let mut paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
        let mut what = "changed";
        if paths.is_empty() {
            paths = watch.finish(&objects, &before.since_step.scan.snapshot)?;
            what = "was rewritten";
        }
        let mut named: Vec<_> = paths
            .iter()
            .take(NAMED)
            .map(|path| format!("{path} {what} while it ran"))
            .collect();
        named.extend(
            (paths.len() > NAMED)
                .then(|| format!("and {}", text::count(paths.len() - NAMED, "other file"))),
        );
        Ok(named)
    }
}
