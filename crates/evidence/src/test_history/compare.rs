//! Comparing a result with its baseline, and with the results between them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::steps;
use belay_store::{Mark, Run};
use serde::{Deserialize, Serialize};

use super::difference::{self, Difference};
use super::edits::{Edits, snapshot_at};
use super::{Loss, LossKind, TestChanges};
use crate::Result;
use crate::baseline::Baseline;
use crate::junit::TestStatus;
use crate::receipt::documents::{Incomplete, Outcome, ResultDocument};
use crate::receipt::{self, OUTPUT, StoredReceipt};
use crate::runners::as_place;
use crate::runners::command::TestCommand;

/// The most edited files that a loss remembers.
const FILES_KEPT: usize = 5;

/// A comparison, with what the next one needs to know of the run so far.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Comparison {
    pub changes: TestChanges,
    /// The first id of each renamed test, by its present one.
    renamed: BTreeMap<String, String>,
    /// The failing tests that have passed during the run.
    broken: BTreeSet<String>,
}

/// A receipt with its result.
#[derive(Clone, Copy)]
pub(super) struct Execution<'a> {
    pub stored: &'a StoredReceipt,
    pub result: &'a ResultDocument,
}

/// All that one comparison rests on.
pub(super) struct Comparer<'a> {
    pub repo: &'a Repo,
    pub run: &'a Run,
    pub check: &'a Check,
    pub now: Execution<'a>,
    /// The step of `run` that has the content of `now`.
    pub step: u32,
    /// The answers of [`Self::is_reverted`] so far.
    pub reverted: RefCell<BTreeMap<(u32, Vec<String>), bool>>,
}

impl Comparer<'_> {
    /// Compares with `baseline` and with `previous`, the run's last result that had tests.
    /// `carried` is the comparison of the last result of any kind.
    pub fn compare(
        &self,
        baseline: Option<(Baseline, Execution<'_>)>,
        previous: Option<&StoredReceipt>,
        carried: Comparison,
    ) -> Result<Comparison> {
        let result = self.now.result;
        let mut comparison = Comparison {
            changes: TestChanges {
                total: result.total(),
                flaky: result.flaky.clone(),
                incomplete: result.incomplete,
                ..TestChanges::default()
            },
            renamed: carried.renamed,
            broken: carried.broken,
        };
        let mut losses = carried.changes.losses;
        let mut missing = 0;
        let mut edits = Edits::unknown();
        if let Some(stored) = previous
            && let Some(earlier) = receipt::result_of(self.repo, stored)?
        {
            edits = self.edits_since(stored.summary.step);
            if let Some(fewer) = self.follow(
                Execution {
                    stored,
                    result: &earlier,
                },
                &edits,
                &mut comparison,
                &mut losses,
            )? {
                // Tests that were missing already stay so, until more of them run.
                let regained = result
                    .tests_run()
                    .zip(earlier.tests_run())
                    .map_or(0, |(now, then)| now.saturating_sub(then));
                missing = carried
                    .changes
                    .missing
                    .saturating_add(fewer)
                    .saturating_sub(regained);
            }
        } else {
            missing = carried.changes.missing;
        }
        losses.retain(|id, loss| loss.step == self.step || !self.is_regained(id, loss, &edits));
        comparison
            .broken
            .retain(|id| result.status_of(id) == Some(TestStatus::Failed) || !result.is_complete());

        let mut known = BTreeSet::new();
        if let Some((baseline, then)) = baseline {
            // The steps of another run say nothing of this one's edits.
            let edits = if baseline.is_exact {
                self.edits_since(1)
            } else {
                Edits::unknown()
            };
            let mut difference = difference::between(then.result, result, &edits);
            if baseline.is_exact {
                missing = missing.max(difference.missing);
                let renamed = BTreeSet::from_iter(comparison.renamed.values());
                difference.lost.retain(|id, _| !renamed.contains(id));
                self.add_losses(&difference, &edits, 1, &mut losses);
            }
            // A baseline that may have run on the run's own work excuses nothing.
            let is_sound = then.stored.summary.unpinned.is_empty();
            let has_failed =
                |id: &str| is_sound && then.result.status_of(id) == Some(TestStatus::Failed);
            // Tests of different files share an id where the runner gives them no suite.
            let is_other = |id: &str| {
                !id.contains("::")
                    && file_of(result, id)
                        .zip(file_of(then.result, id))
                        .is_some_and(|(now, then)| now != then && !edits.renamed.has(id))
            };
            for id in result.failures() {
                let mut names = [&comparison.renamed, &difference.renamed]
                    .into_iter()
                    .filter_map(|renamed| renamed.get(id));
                if (has_failed(id) || names.any(|old| has_failed(old)))
                    && !comparison.broken.contains(id)
                    && !is_other(id)
                {
                    known.insert(id);
                }
            }
            comparison.changes.only_known = self.has_only_known_failures(then, known.len());
            comparison.changes.fixed = difference
                .fixed
                .into_iter()
                .filter(|id| !losses.contains_key(id))
                .collect();
            comparison.changes.baseline = Some(baseline);
        }
        let changes = &mut comparison.changes;
        let flaky = BTreeSet::from_iter(std::mem::take(&mut changes.flaky));
        let new = result
            .failures()
            .into_iter()
            .filter(|id| !known.contains(id) && !flaky.contains(*id));
        changes.new = new.map(str::to_owned).collect();
        changes.known = known
            .into_iter()
            .filter(|id| !flaky.contains(*id))
            .map(str::to_owned)
            .collect();
        changes.fixed.retain(|id| !flaky.contains(id));
        changes.flaky = flaky.into_iter().collect();
        let is_exact = changes.baseline.iter().any(|baseline| baseline.is_exact);
        changes.needs_baseline =
            !is_exact && changes.new.iter().any(|id| !comparison.broken.contains(id));
        changes.lost = losses.keys().cloned().collect();
        changes.missing = if losses.is_empty() { missing } else { 0 };
        changes.losses = losses;
        Ok(comparison)
    }

    fn edits_since(&self, step: u32) -> Edits {
        Edits::between(self.repo, self.run, self.check, step, self.step)
    }

    /// Notes what became of the tests of `previous`. Returns how many of them are missing unnamed,
    /// or `None` if work was undone or the check's command changed since, which loses nothing.
    fn follow(
        &self,
        previous: Execution<'_>,
        edits: &Edits,
        comparison: &mut Comparison,
        losses: &mut BTreeMap<String, Loss>,
    ) -> Result<Option<usize>> {
        let Execution {
            stored,
            result: earlier,
        } = previous;
        let result = self.now.result;
        let step = stored.summary.step;
        let command =
            |stored| receipt::inputs_of(self.repo, stored).map(|inputs| inputs.definition.run);
        if self.has_gone_back_before(step)? || command(stored) != command(self.now.stored) {
            comparison.broken.clear();
            return Ok(None);
        }
        let difference = difference::between(earlier, result, edits);
        let names_failures = earlier.tests_run().is_some()
            && earlier.failures().len() >= earlier.count(TestStatus::Failed);
        let newly_failed = result
            .failures()
            .into_iter()
            .filter(|id| match earlier.status_of(id) {
                Some(status) => status == TestStatus::Passed && !losses.contains_key(*id),
                None => {
                    names_failures
                        && !earlier.names_passes()
                        && losses.is_empty()
                        && !difference.renamed.contains_key(*id)
                        && earlier.tests_run() >= result.tests_run()
                }
            });
        let newly_failed = Vec::from_iter(newly_failed.map(str::to_owned));
        if self.is_repeat_of(stored) && edits.is_empty() {
            comparison
                .changes
                .flaky
                .extend(newly_failed.into_iter().chain(difference.fixed));
            return Ok(Some(0));
        }
        comparison.broken.extend(newly_failed);
        self.add_losses(&difference, edits, step, losses);
        for (new, old) in difference.renamed {
            let first = comparison.renamed.remove(&old).unwrap_or(old);
            comparison.renamed.insert(new, first);
        }
        Ok(Some(difference.missing))
    }

    /// Whether an undo or a rewind since `step` may have taken back work that `step` had.
    fn has_gone_back_before(&self, step: u32) -> Result<bool> {
        let last = self.step.saturating_sub(1);
        for before in
            self.repo
                .store()
                .marked_between(self.run.id, Mark::BeforeRestore, step, last)?
        {
            let keeps_step = match steps::numbered(self.repo, self.run, before + 1)?.cause {
                Cause::Rewind { to, .. } => to >= step,
                Cause::Undo { first, .. } => first > step,
                _ => false,
            };
            if !keeps_step {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `previous` ran the same command in the same surroundings.
    fn is_repeat_of(&self, previous: &StoredReceipt) -> bool {
        let [then, now] = [previous, self.now.stored].map(|stored| &stored.summary);
        let stamps = then.stamp.as_ref().zip(now.stamp.as_ref());
        then.command == now.command
            && then.source == now.source
            && stamps.is_none_or(|(then, now)| then.is_like(now))
    }

    fn add_losses(
        &self,
        difference: &Difference,
        edits: &Edits,
        since: u32,
        losses: &mut BTreeMap<String, Loss>,
    ) {
        let files = edits
            .test_files
            .iter()
            .chain(&edits.settings_files)
            .take(FILES_KEPT);
        let files = Vec::from_iter(files.map(ToString::to_string));
        for (id, kind) in &difference.lost {
            let loss = Loss {
                kind: *kind,
                since,
                step: self.step,
                files: files.clone(),
            };
            let known = losses.entry(id.clone()).or_insert(loss);
            known.kind = *kind;
        }
    }

    /// Whether a test that was lost before is back as it was. `edits` are those since the last result.
    fn is_regained(&self, id: &str, loss: &Loss, edits: &Edits) -> bool {
        let result = self.now.result;
        match (result.status_of(id), loss.kind) {
            (Some(TestStatus::Failed), _) => true,
            (Some(TestStatus::Skipped), _) => false,
            (_, LossKind::Edited) => self.is_reverted(loss),
            (Some(TestStatus::Passed), _) => true,
            (None, _) => edits.added.has(id) || edits.unskipped.has(id) || self.is_reverted(loss),
        }
    }

    /// Whether the files that were edited when a test was lost are as they were before.
    fn is_reverted(&self, loss: &Loss) -> bool {
        let is_same = || -> Result<bool> {
            let then = snapshot_at(self.repo, self.run, loss.since)?;
            let changes = self
                .repo
                .objects()
                .compare(&then, &snapshot_at(self.repo, self.run, self.step)?)?;
            Ok(changes
                .iter()
                .all(|change| !loss.files.contains(&change.path.to_string())))
        };
        // Comparing snapshots is slow, and many losses share their files.
        !loss.files.is_empty()
            && *self
                .reverted
                .borrow_mut()
                .entry((loss.since, loss.files.clone()))
                .or_insert_with(|| is_same().unwrap_or(false))
    }

    /// Whether the failed tests may not be all that is wrong: they kept other tests or a later
    /// command from running, or a script printed more after them than in the baseline `then`.
    fn may_hide_failures(&self, then: &ResultDocument) -> bool {
        let result = self.now.result;
        let definition = &self.check.definition;
        let dir = self
            .repo
            .root()
            .join(definition.cwd.as_ref().map_or(".", |cwd| &cwd.0));
        let is_runner = |command: &str| TestCommand::parse(command, &dir).is_some();
        let commands = Vec::from_iter(
            definition
                .run
                .trim()
                .split(['\n', ';'])
                .flat_map(|list| list.split("&&")),
        );
        let lines_after = |result: &ResultDocument| {
            result
                .printed
                .as_ref()
                .map_or(0, |totals| totals.lines_after)
        };
        let is_alone =
            TestCommand::parse(&definition.run, &dir).is_some_and(|command| !command.is_script());
        matches!(
            result.incomplete,
            Some(Incomplete::StoppedEarly | Incomplete::OutputCut)
        ) || commands
            .iter()
            .rev()
            .skip(1)
            .any(|command| is_runner(command))
            || !is_alone && lines_after(result) > lines_after(then)
    }

    /// Whether the check fails only as it did in the baseline `then`, of whose failures `known` remain.
    fn has_only_known_failures(&self, then: Execution<'_>, known: usize) -> bool {
        let Execution { stored, result } = self.now;
        let unnamed = |result: &ResultDocument| {
            let other_errors = result
                .printed
                .as_ref()
                .map_or(0, |totals| totals.other_errors);
            result
                .count(TestStatus::Failed)
                .saturating_sub(result.failures().len())
                .saturating_add(other_errors)
        };
        let output = |stored: &StoredReceipt| {
            stored
                .receipt
                .artifacts
                .get(OUTPUT)
                .map(|output| output.digest)
        };
        let is_as_before = if result.failures().is_empty() {
            output(stored).is_some() && output(stored) == output(then.stored)
        } else {
            known == result.failures().len()
                && unnamed(result) <= unnamed(then.result)
                && !self.may_hide_failures(then.result)
        };
        result.status == Outcome::Failed && result.exit == then.result.exit && is_as_before
    }
}

/// The file in which the test `id` failed, if its message begins with that.
fn file_of<'a>(result: &'a ResultDocument, id: &str) -> Option<&'a str> {
    as_place(result.messages.get(id)?)?.split(':').next()
}
