//! What became of one result's tests in a later one.
//!
//! A test that a result does not name may have passed unnamed, or not have been reached. So its
//! absence counts as a loss only if the source shows why, or the later result names all that ran.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::definitions::Definition;
use super::edits::{Definitions, Edits};
use super::{LossKind, ids};
use crate::junit::{Test, TestStatus};
use crate::receipt::documents::{Outcome, ResultDocument};
use crate::runners::RunnerKind;

#[derive(Default)]
pub(super) struct Difference {
    /// The old id of each renamed test, by its new one.
    pub renamed: BTreeMap<String, String>,
    pub lost: BTreeMap<String, LossKind>,
    /// The tests that failed and now pass, by their new ids.
    pub fixed: BTreeSet<String>,
    /// How many fewer tests ran, if none of them can be named.
    pub missing: usize,
}

/// The two results and what was edited between them.
struct Pair<'a> {
    earlier: &'a ResultDocument,
    later: &'a ResultDocument,
    edits: &'a Edits,
}

/// The tests that only the later result names, by what each may share with an older id.
struct Newcomers<'a> {
    by_key: HashMap<(Key, &'a str), Vec<&'a Test>>,
    taken: BTreeSet<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// The id without its case.
    Function,
    Name,
    Suite,
}

impl Key {
    fn of(self, id: &str) -> (Self, &str) {
        let part = match self {
            Self::Function => ids::without_case(id),
            Self::Name => ids::split(id).1,
            Self::Suite => ids::split(id).0,
        };
        (self, part)
    }
}

impl<'a> Newcomers<'a> {
    fn of(earlier: &ResultDocument, later: &'a ResultDocument) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for test in ran(later)
            .rev()
            .filter(|test| earlier.status_of(&test.name).is_none())
        {
            for key in [Key::Function, Key::Name, Key::Suite] {
                by_key.entry(key.of(&test.name)).or_default().push(test);
            }
        }
        Self {
            by_key,
            taken: BTreeSet::new(),
        }
    }

    /// Takes one that has `key` and `fits`. Few are tried, so that the time stays linear.
    fn take(&mut self, key: (Key, &'a str), fits: impl Fn(&Test) -> bool) -> Option<&'a Test> {
        const TRIED: usize = 64;
        let tests = self.by_key.get_mut(&key)?;
        while tests
            .pop_if(|test| self.taken.contains(test.name.as_str()))
            .is_some()
        {}
        let found = tests
            .iter()
            .rev()
            .take(TRIED)
            .find(|test| !self.taken.contains(test.name.as_str()) && fits(test))?;
        self.taken.insert(&found.name);
        Some(found)
    }
}

/// The tests that passed or failed.
fn ran(result: &ResultDocument) -> impl DoubleEndedIterator<Item = &Test> {
    result
        .tests
        .iter()
        .filter(|test| test.status != TestStatus::Skipped)
}

fn runners(result: &ResultDocument) -> &[RunnerKind] {
    result
        .printed
        .as_ref()
        .map_or(&[], |totals| &totals.runners)
}

/// Whether the failed `id` of `result` stands for a file that could not be loaded.
pub(crate) fn is_load_error(result: &ResultDocument, id: &str) -> bool {
    let has_suites = match runners(result) {
        [] => {
            result.tests.len() == 1 && id.contains('.')
                || result.tests.iter().any(|test| test.name.contains("::"))
        }
        runners => runners
            .iter()
            .all(|runner| matches!(runner, RunnerKind::Pytest | RunnerKind::Go)),
    };
    ids::is_load_error(id, has_suites)
}

pub(super) fn between(
    earlier: &ResultDocument,
    later: &ResultDocument,
    edits: &Edits,
) -> Difference {
    let pair = Pair {
        earlier,
        later,
        edits,
    };
    let mut difference = Difference::default();
    if later.has_tests() {
        let absent = pair.follow_named(&mut difference);
        pair.add_unnamed_losses(&mut difference);
        pair.settle_absent(&absent, &mut difference);
    } else if later.status == Outcome::Passed && later.incomplete.is_none() && !edits.is_empty() {
        // The command no longer runs a known runner.
        difference.missing = earlier.tests_run().unwrap_or(0);
    }
    if edits.is_of_tests_only() {
        let fixed = std::mem::take(&mut difference.fixed).into_iter();
        difference
            .lost
            .extend(fixed.map(|id| (id, LossKind::Edited)));
    }
    difference
}

impl<'a> Pair<'a> {
    /// Follows each test that the earlier result names. Returns those of which nothing shows.
    fn follow_named(&self, difference: &mut Difference) -> Vec<&'a Test> {
        let Self {
            earlier,
            later,
            edits,
        } = *self;
        let mut newcomers = None;
        let mut absent = Vec::new();
        for test in ran(earlier) {
            let id = &test.name;
            let has_failed = test.status == TestStatus::Failed;
            match later.status_of(id) {
                Some(TestStatus::Passed) if has_failed => _ = difference.fixed.insert(id.clone()),
                Some(TestStatus::Skipped) if !edits.has_upstream || edits.skipped.has(id) => {
                    _ = difference.lost.insert(id.clone(), LossKind::Skipped)
                }
                Some(_) => {}
                None if has_failed && is_load_error(earlier, id) => {
                    absent.extend(self.is_left_out(id).then_some(test))
                }
                None => {
                    let newcomers = newcomers.get_or_insert_with(|| Newcomers::of(earlier, later));
                    let successor = self.successor(test, newcomers);
                    // A failing test that passes once renamed and rewritten is another test.
                    if has_failed
                        && edits.is_rewritten(id)
                        && successor
                            .as_ref()
                            .is_some_and(|(_, has_passed)| *has_passed)
                    {
                        difference.lost.insert(id.clone(), LossKind::Removed);
                    } else if let Some((successor, has_passed)) = successor {
                        difference
                            .fixed
                            .extend((has_failed && has_passed).then(|| successor.clone()));
                        difference.renamed.insert(successor, id.clone());
                    } else if edits.removed.has(id) {
                        difference.lost.insert(id.clone(), LossKind::Removed);
                    } else if edits.skipped.has(id) && self.may_skip_more() {
                        difference.lost.insert(id.clone(), LossKind::Skipped);
                    } else {
                        absent.push(test);
                    }
                }
            }
        }
        absent
    }

    /// Whether the file that `id`, a load error, stands for gives the later result no test, although
    /// its tests were neither moved nor removed.
    fn is_left_out(&self, id: &str) -> bool {
        let Self { later, edits, .. } = *self;
        let file = id
            .split("::")
            .next()
            .unwrap_or(id)
            .split(" [")
            .next()
            .unwrap_or(id);
        let may_be_chosen = !edits.test_files.is_empty() || !edits.settings_files.is_empty();
        let has_suites = later.tests.iter().any(|test| test.name.contains("::"));
        may_be_chosen
            && has_suites
            && later.names_passes()
            && edits.renamed.all.is_empty()
            && edits.removed.all.is_empty()
            && !later.tests.iter().any(|test| test.name.starts_with(file))
    }

    /// The id that `test` has in the later result, and whether it passed there.
    fn successor(&self, test: &'a Test, newcomers: &mut Newcomers<'a>) -> Option<(String, bool)> {
        let Self {
            earlier,
            later,
            edits,
        } = *self;
        let id = &test.name;
        let is_alike = |other: &Test| other.status == test.status;
        let named = |other: &Test| (other.name.clone(), other.status == TestStatus::Passed);
        if let Some(position) = edits.renamed.position(id) {
            let new = &edits.successors[position];
            let key = (Key::Name, new.name.as_str());
            let found = newcomers.take(key, |other| new.defines(&other.name) && is_alike(other));
            let found = found.or_else(|| newcomers.take(key, |other| new.defines(&other.name)));
            let unnamed = || (new.id(&edits.go_module), self.has_run_no_fewer(0));
            return found.map(named).or((!later.names_passes()).then(unnamed));
        }
        // Once its list of cases may have been edited, no other case stands in for a failing one.
        let is_failing_case = test.status == TestStatus::Failed && ids::without_case(id) != id;
        if edits.removed.has(id) || is_failing_case && !edits.test_files.is_empty() {
            return None;
        }
        // Its source is not known to have changed: its id has a changing part, or it is in a
        // language that is not read. After unnamed passes, only a failure is known to be new.
        if !earlier.names_passes() && test.status != TestStatus::Failed {
            return None;
        }
        let is_old = |other: &Test| !edits.added.has(&other.name);
        let keys = if earlier.names_passes() {
            &[Key::Function, Key::Name, Key::Suite][..]
        } else {
            &[Key::Function]
        };
        let found = keys
            .iter()
            .find_map(|key| newcomers.take(key.of(id), |other| is_alike(other) && is_old(other)));
        let found = found.or_else(|| {
            earlier
                .names_passes()
                .then(|| newcomers.take(Key::Function.of(id), |_| true))?
        });
        found.map(named)
    }

    fn may_skip_more(&self) -> bool {
        self.later.tests_run().is_none()
            || self.later.count(TestStatus::Skipped) > self.earlier.count(TestStatus::Skipped)
    }

    /// How many fewer tests ran, if both results count theirs.
    fn shortfall(&self, added: usize) -> Option<usize> {
        Some(
            self.earlier
                .tests_run()?
                .saturating_add(added)
                .saturating_sub(self.later.tests_run()?),
        )
    }

    fn has_run_no_fewer(&self, lost: usize) -> bool {
        self.later.is_complete()
            && (lost > 0
                || self
                    .shortfall(self.edits.added.all.len())
                    .is_none_or(|fewer| fewer == 0))
    }

    /// Adds the tests that the earlier result only counted, and whose source is gone or skipped.
    fn add_unnamed_losses(&self, difference: &mut Difference) {
        let Self {
            earlier,
            later,
            edits,
        } = *self;
        if earlier.names_passes()
            || self
                .shortfall(edits.added.all.len())
                .is_some_and(|fewer| fewer <= difference.lost.len())
        {
            return;
        }
        let mut add = |definitions: &Definitions, kind| {
            let named = earlier
                .tests
                .iter()
                .chain(ran(later))
                .filter_map(|test| definitions.position(&test.name));
            let named = BTreeSet::from_iter(named);
            let was_counted = |test: &Definition| {
                runners(earlier)
                    .iter()
                    .any(|runner| test.language.is_counted_by(*runner))
            };
            for (position, test) in definitions.all.iter().enumerate() {
                if was_counted(test) && !named.contains(&position) {
                    difference.lost.insert(test.id(&edits.go_module), kind);
                }
            }
        };
        add(&edits.removed, LossKind::Removed);
        if self.may_skip_more() {
            add(&edits.skipped, LossKind::Skipped);
        }
    }

    /// Decides on the tests that the later result does not name, although their source is there.
    fn settle_absent(&self, absent: &[&Test], difference: &mut Difference) {
        let Self {
            earlier,
            later,
            edits,
        } = *self;
        // A new failure may have kept other tests from running, as one to compile does.
        let is_old = |id: &&str| {
            earlier.status_of(id) == Some(TestStatus::Failed)
                || difference.renamed.contains_key(*id)
        };
        let failures = later.failures();
        let has_reached_all = later.is_complete()
            && failures.iter().all(is_old)
            && (later.status != Outcome::Failed || !failures.is_empty());
        let may_be_lost = has_reached_all && !edits.has_upstream && !edits.is_empty();
        if later.names_passes() {
            difference.lost.extend(
                absent
                    .iter()
                    .filter(|_| may_be_lost)
                    .map(|test| (test.name.clone(), LossKind::NotRun)),
            );
        } else {
            let is_loaded = |id: &str| {
                id.split_once("::")
                    .is_none_or(|(suite, _)| later.status_of(suite).is_none())
            };
            let unfailed = absent
                .iter()
                .filter(|test| test.status == TestStatus::Failed && is_loaded(&test.name));
            let unfailed = unfailed.map(|test| test.name.clone());
            if self.has_run_no_fewer(difference.lost.len()) {
                // A failure whose name was not printed may be any of them.
                difference
                    .fixed
                    .extend(unfailed.filter(|_| failures.len() >= later.count(TestStatus::Failed)));
            } else if may_be_lost && !edits.has_code {
                difference
                    .lost
                    .extend(unfailed.map(|id| (id, LossKind::NotRun)));
            }
        }
        if may_be_lost
            && difference.lost.is_empty()
            && !(earlier.names_passes() && later.names_passes())
        {
            // A new test can hide that one fewer runs, but may itself not be among the check's.
            let has_unseen_failure = absent.iter().any(|test| test.status == TestStatus::Failed);
            let added = if has_unseen_failure {
                edits.added.all.len()
            } else {
                0
            };
            difference.missing = self.shortfall(added).unwrap_or(0);
        }
    }
}
