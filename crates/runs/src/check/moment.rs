//! The worktree before and after an execution, and what changed in between.

use std::collections::BTreeSet;

use belay_store::{Durability, Run};
use belay_worktree::{Entry, RepoPath, RewriteWatch, Snapshot};

use super::Check;
use crate::observe::{Observation, Purpose};
use crate::{Cause, Result, Workspace, text};

/// How many files that changed during an execution a receipt names.
const NAMED: usize = 20;

/// The worktree at one moment, held by a step.
pub(crate) struct Moment {
    pub run: Run,
    pub step: u32,
    pub seen: Observation,
    pub pinned: Snapshot,
}

impl Workspace {
    /// Takes a step unless the last one holds the worktree as it is.
    pub(crate) fn moment(&self, cause: Cause) -> Result<Moment> {
        let turn = self.take_turn()?;
        if cause != Cause::AfterCheck {
            self.require_named_run_here()?;
        }
        let target = self.target_unless_idle()?;
        let mut seen = self.observe(target.run(), Purpose::recording(&turn))?;
        let pinned = self.objects().pin(&mut seen.look)?;
        let (run, step) = match (target.run(), &seen.previous) {
            (Some(run), Some((last, _))) if seen.is_recorded() => {
                self.store()
                    .write(Durability::Crash, || self.store_seen(&seen))?;
                (run.clone(), last.number)
            }
            _ => {
                let recorded = self.store_step(target, &seen, cause.into())?;
                (recorded.run, recorded.step.number)
            }
        };
        Ok(Moment {
            run,
            step,
            seen,
            pinned,
        })
    }

    /// Why the inputs are not pinned: the files that changed, or may have changed and changed back.
    pub(super) fn changed_meanwhile(
        &self,
        check: &Check,
        (before, after): (&Moment, &Moment),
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
            let mut seen = objects.compare(&before.seen.look.snapshot, &between)?;
            seen.retain(|change| change.before != Entry::Absent || is_named(&change.path));
            changes.extend(seen);
        }
        let scope = check.scope();
        changes.retain(|change| {
            scope.may_depend_on(change) && !change.before.is_same_to_git(&change.after)
        });
        let mut paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
        let mut what = "changed";
        if paths.is_empty() {
            paths = watch.finish(&objects, &before.seen.look.snapshot)?;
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
