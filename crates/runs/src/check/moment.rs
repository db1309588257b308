//! The worktree before and after an execution, and what changed in between.

use std::collections::BTreeSet;
use std::time::SystemTime;

use belay_store::{Durability, Run};
use belay_worktree::{Entry, Snapshot};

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

    /// A remark on inputs that were written to since `started`, although they end as they began.
    /// A generator does that harmlessly, and `git stash` with `git stash pop` does not; only the
    /// person can tell which it was.
    pub(super) fn rewritten_meanwhile(
        &self,
        check: &Check,
        started: SystemTime,
        after: &Moment,
    ) -> Option<String> {
        let (scope, execution) = (check.scope(), started..SystemTime::now());
        let mut paths = after.seen.look.matching("**");
        paths.retain(|path| {
            let meta = self.root().join(path.as_path()).symlink_metadata();
            let written = meta.and_then(|meta| meta.modified());
            written.is_ok_and(|at| execution.contains(&at)) && scope.includes(path)
        });
        (!paths.is_empty()).then(|| {
            let paths = text::list_within(&paths, 5, 60);
            format!("rewritten while it ran, so it may have seen other content: {paths}")
        })
    }

    pub(super) fn changed_meanwhile(
        &self,
        check: &Check,
        before: &Moment,
        after: &Moment,
    ) -> Result<Vec<String>> {
        let objects = self.objects();
        let mut changes = objects.compare(&before.pinned, &after.pinned)?;
        // A recorder may have seen a file change and change back. A test's own new files come and go.
        for number in (before.step + 1..after.step).filter(|_| before.run.id == after.run.id) {
            let between = self.snapshot(&before.run, &self.step(&before.run, number)?)?;
            let seen = objects
                .compare(&before.seen.look.snapshot, &between)?
                .into_iter();
            changes.extend(seen.filter(|change| change.before != Entry::Absent));
        }
        let scope = check.scope();
        changes.retain(|change| {
            scope.may_depend_on(change) && !change.before.is_same_to_git(&change.after)
        });
        let paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
        let mut named: Vec<_> = paths
            .iter()
            .take(NAMED)
            .map(|path| format!("{path} changed while it ran"))
            .collect();
        named.extend(
            (paths.len() > NAMED)
                .then(|| format!("so did {}", text::count(paths.len() - NAMED, "other file"))),
        );
        Ok(named)
    }
}
