//! Finding the step that broke a check, in a scratch checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use belay_history::config::checks::{Check, CheckName};
use belay_history::repo::Repo;
use belay_history::step::{Cause, Exit, Step};
use belay_history::{current, pinned_step, redaction, steps, thinned};
use belay_records::internal::text::{list_within, one_line};
use belay_records::{ReceiptId, RouteKind};
use belay_store::Run;
use belay_worktree::Scratch;

use crate::check::process::Listener;
use crate::check::{self, runner};
use crate::freshness::{self, CheckState};
use crate::isolation::{Borrowing, Checkout};
use crate::junit::{Test, TestStatus};
use crate::receipt::documents::{InputsDocument, Outcome, ResultDocument};
use crate::receipt::{self, NewReceipt, StoredReceipt};
use crate::runners::command::TestCommand;
use crate::test_history::{ids, is_load_error, one_test};
use crate::{Error, Result, inputs};

/// How many of a check's receipts are searched for one that passed.
const RECEIPTS_READ: u32 = 1000;
/// With more tests to follow than this, the whole check is run.
const MOST_NARROWED: usize = 50;

/// What to search for.
pub enum Query {
    /// The new failures of a check, or of the one that is failing, or only the test called `test`.
    Check {
        name: Option<CheckName>,
        test: Option<String>,
    },
    /// The failure of this command, run in the current folder.
    Command(Vec<OsString>),
}

/// The result of a search for the step that broke a check.
pub struct Bisection {
    /// The check's name, or the command.
    pub title: String,
    /// The first step on which the check fails, or why none can be named.
    pub first_bad_step: std::result::Result<Step, String>,
    /// The step and outcome of each execution, in order. Only the followed tests decide it.
    pub probes: Vec<(u32, Outcome)>,
    /// The tests that were followed. None, if the exit status was.
    pub followed: Vec<String>,
    /// Those of them that fail on the first failing step, each with its message.
    pub failed_tests: BTreeMap<String, String>,
    pub receipt: ReceiptId,
}

struct Bisector<'a> {
    repo: &'a Repo,
    run: &'a Run,
    check: &'a Check,
    scratch: &'a mut Scratch,
    borrowing: Borrowing,
    listener: &'a mut dyn Listener,
    probes: Vec<(u32, Outcome)>,
    /// The test that was asked for.
    wanted: Option<String>,
    followed: BTreeSet<String>,
    /// The check's command, changed to run little more than `followed`.
    narrowed: Option<String>,
    failed_tests: BTreeMap<String, String>,
    /// The steps that cannot be tried, and why.
    gaps: Vec<(u32, &'static str)>,
}

/// An answer, or why there is none.
type Conclusive<T> = std::result::Result<T, String>;

/// What one execution says of a step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Good,
    Bad,
    /// Something else kept the followed tests from running.
    Untestable,
}

/// The check that `query` is about, and the id of the test that it asks for.
fn subject(repo: &Repo, run: &Run, query: &Query) -> Result<(Check, Option<String>)> {
    let (name, test) = match query {
        Query::Command(argv) => {
            let mut check = check::ad_hoc(repo, argv)?;
            let words = Vec::from_iter(argv.iter().map(|word| word.to_string_lossy()));
            // The stored command line is redacted, and so cannot be run.
            check.definition.run =
                shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or(check.definition.run);
            return Ok((check, None));
        }
        Query::Check { name, test } => (name, test.as_deref().map(one_test::normalized)),
    };
    let mut checks = repo.config.select(name.as_slice())?;
    if checks.len() > 1 {
        let mut states = freshness::states_in_run(repo, run)?;
        states.retain(|state| match &test {
            Some(test) => state
                .tests
                .new
                .iter()
                .chain(&state.tests.known)
                .any(|id| ids::is_meant(id, test)),
            None => state.state == CheckState::Failed,
        });
        let [state] = &states[..] else {
            return Err(Error::WhichCheck(
                checks.into_iter().filter_map(|check| check.name).collect(),
            ));
        };
        checks.retain(|check| check.name.as_ref() == Some(&state.name));
    }
    Ok((checks.swap_remove(0), test))
}

/// The step that the search starts from: the last on which the check passed, or else the first.
fn start(repo: &Repo, run: &Run, check: &Check, last: u32) -> Result<u32> {
    let Some(name) = &check.name else {
        return Ok(1);
    };
    let receipts: Vec<StoredReceipt> =
        repo.store()
            .receipts_of_check(run.id, name.as_str(), RECEIPTS_READ)?;
    let mut summaries = receipts.iter().map(|stored| &stored.summary);
    let good = summaries.find(|summary| summary.outcome == Outcome::Passed && summary.step < last);
    Ok(good.map_or(1, |summary| summary.step))
}

/// Finds the first step of the current run on which a test fails that is failing now and did not at
/// the start. Without tests it goes by the exit status. Every step is tested with the check as the
/// present `belay.toml` defines it.
pub fn bisect(repo: &Repo, query: &Query, listener: &mut dyn Listener) -> Result<Bisection> {
    repo.require_config()?;
    let (check, wanted) = subject(repo, &current::current_run(repo)?, query)?;
    let check = &check;
    let now = pinned_step::take(repo, Cause::BeforeCheck)?;
    let run = &now.run;
    let good = start(repo, run, check, now.step)?;
    let name = match &check.name {
        Some(name) => name.to_string(),
        None => format!(
            "`{}`",
            one_line(&redaction::redact(repo, &check.definition.run)?, 60)
        ),
    };
    let mut scratch = Scratch::new(&repo.worktree)?;
    let mut search = Bisector {
        wanted,
        ..Bisector::new(repo, run, check, &mut scratch, listener)
    };
    let first_bad_step = search.find_among(candidates(repo, run, check, good, now.step)?)?;
    let probe = |&(step, outcome): &(u32, Outcome)| Test {
        name: format!("step {step}"),
        status: if outcome == Outcome::Passed {
            TestStatus::Passed
        } else {
            TestStatus::Failed
        },
    };
    let mut result = match &first_bad_step {
        Ok(step) => ResultDocument::of(Outcome::Passed, None)
            .with_remark(format!("step {step} broke {name}")),
        Err(why) => {
            ResultDocument::of(Outcome::Failed, None).with_remark(format!("inconclusive: {why}"))
        }
    };
    result.tests = search.probes.iter().map(probe).collect();
    let new_receipt = NewReceipt {
        kind: RouteKind::Impact,
        inputs: InputsDocument::new(
            repo,
            check,
            &now.pinned,
            inputs::inputs(repo, check, &now.pinned)?,
        )?,
        result,
        output: None,
        missing: vec!["output: that of a bisect is not kept".to_owned()],
    };
    Ok(Bisection {
        receipt: receipt::store_receipt(repo, run, now.step, new_receipt)?
            .receipt
            .run_id,
        first_bad_step: match first_bad_step {
            Ok(number) => Ok(steps::numbered(repo, run, number)?),
            Err(why) => Err(why),
        },
        title: name,
        probes: search.probes,
        followed: search.followed.into_iter().collect(),
        failed_tests: search.failed_tests,
    })
}

/// The step that broke `check`, between two on which it has run in `scratch`. If only one step has
/// changed its inputs, nothing is run.
pub(crate) fn step_between(
    repo: &Repo,
    run: &Run,
    check: &Check,
    steps: std::ops::RangeInclusive<u32>,
    scratch: &mut Scratch,
    listener: &mut dyn Listener,
) -> Result<Option<u32>> {
    let candidates = candidates(repo, run, check, *steps.start(), *steps.end())?;
    if let [_] | [_, _] = candidates[..] {
        return Ok(candidates.get(1).copied());
    }
    let mut search = Bisector {
        borrowing: Borrowing::AllIgnored,
        ..Bisector::new(repo, run, check, scratch, listener)
    };
    Ok(search.find_among(candidates)?.ok())
}

/// The steps worth testing: `good`, then each up to `last` that may have changed an input.
fn candidates(repo: &Repo, run: &Run, check: &Check, good: u32, last: u32) -> Result<Vec<u32>> {
    let objects = repo.objects();
    let scope = check.scope();
    let mut candidates = vec![good];
    // `None` after a lost step, which may have changed anything.
    let mut previous = Some(steps::snapshot_of(
        repo,
        run,
        &steps::numbered(repo, run, good)?,
    )?);
    for number in good + 1..=last {
        let step = steps::numbered(repo, run, number)?;
        if step.cause == Cause::Lost {
            candidates.push(number);
            previous = None;
        } else if step.changed > 0 || previous.is_none() {
            let snapshot = steps::snapshot_of(repo, run, &step)?;
            let changes = previous.map(|previous| objects.compare(&previous, &snapshot));
            let matters = changes
                .transpose()?
                .is_none_or(|changes| changes.iter().any(|change| scope.may_depend_on(change)));
            candidates.extend(matters.then_some(number));
            previous = Some(snapshot);
        }
    }
    Ok(candidates)
}

impl<'a> Bisector<'a> {
    fn new(
        repo: &'a Repo,
        run: &'a Run,
        check: &'a Check,
        scratch: &'a mut Scratch,
        listener: &'a mut dyn Listener,
    ) -> Self {
        Self {
            repo,
            run,
            check,
            scratch,
            borrowing: Borrowing::Dependencies,
            listener,
            probes: Vec::new(),
            wanted: None,
            followed: BTreeSet::new(),
            narrowed: None,
            failed_tests: BTreeMap::new(),
            gaps: Vec::new(),
        }
    }

    /// Searches those of `candidates` whose files are still there.
    fn find_among(&mut self, candidates: Vec<u32>) -> Result<Conclusive<u32>> {
        let Self { repo, run, .. } = *self;
        let mut steps = Vec::new();
        let limit = thinned::thinned_up_to(repo, run)?.unwrap_or(0);
        for number in candidates {
            let step = steps::numbered(repo, run, number)?;
            if step.cause == Cause::Lost {
                self.gaps.push((number, "damage has taken"));
            } else if number <= limit
                && !steps::files_lacking(repo, &steps::snapshot_of(repo, run, &step)?)?.is_empty()
            {
                self.gaps.push((number, "`belay gc` has thinned"));
            } else {
                steps.push(number);
            }
        }
        self.find(steps)
    }

    /// Binary-searches `steps` for the first one that is bad.
    fn find(&mut self, mut steps: Vec<u32>) -> Result<Conclusive<u32>> {
        let (Some(&first), Some(&last)) = (steps.first(), steps.last()) else {
            return Ok(Err(
                "`belay gc` has thinned every step that could be tried".to_owned()
            ));
        };
        if let Err(why) = self.try_ends(first, last)? {
            return Ok(Err(why));
        }
        let mut good = 0;
        let mut bad = steps.len() - 1;
        while bad - good > 1 {
            let middle = self
                .latest_restore(&steps[good + 1..bad])?
                .map_or(good.midpoint(bad), |position| good + 1 + position);
            match self.judge(steps[middle])? {
                Ok(Verdict::Good) => good = middle,
                Ok(Verdict::Bad) => bad = middle,
                Ok(Verdict::Untestable) => {
                    self.gaps
                        .push((steps.remove(middle), "the failing tests did not run on"));
                    bad -= 1;
                }
                Err(why) => return Ok(Err(why)),
            }
        }
        let [good, bad] = [steps[good], steps[bad]];
        // Test both sides again, so that a flaky check cannot get a step blamed.
        for (step, expected) in [(good, Verdict::Good), (bad, Verdict::Bad)] {
            match self.judge(step)? {
                Ok(verdict) if verdict == expected => {}
                Ok(_) => return Ok(Err(flaky_on(step))),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(
            match self
                .gaps
                .iter()
                .filter(|(step, _)| (good..bad).contains(step))
                .min()
            {
                Some((first, why)) => Err(format!(
                    "one of the steps {first} to {bad} broke it, and {why} those before {bad}"
                )),
                None => Ok(bad),
            },
        )
    }

    /// The position of the last undo or rewind among `steps`. It is tried first, since it may have mended an
    /// earlier break of the same tests, which is then not the one to name.
    fn latest_restore(&self, steps: &[u32]) -> Result<Option<usize>> {
        for (position, &number) in steps.iter().enumerate().rev() {
            let cause = steps::numbered(self.repo, self.run, number)?.cause;
            if matches!(cause, Cause::Undo { .. } | Cause::Rewind { .. }) {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// Runs the check on both ends, and chooses the tests to follow: those that fail only on `last`.
    fn try_ends(&mut self, first: u32, last: u32) -> Result<Conclusive<()>> {
        self.followed.clear();
        self.narrowed = None;
        let newest = self.execute(last)?;
        if let Err(why) = self.verdict(last, &newest) {
            return Ok(Err(why));
        }
        let mut failing = newest.failures();
        failing.retain(|id| {
            self.wanted
                .as_ref()
                .is_none_or(|wanted| ids::is_meant(id, wanted))
        });
        if let Some(wanted) = self.wanted.as_ref().filter(|_| failing.is_empty()) {
            return Ok(Err(format!(
                "no test called {wanted} fails on the files as they are now, in a scratch checkout"
            )));
        } else if newest.status == Outcome::Passed {
            return Ok(Err(
                "it passes on the files as they are now, in a scratch checkout".to_owned(),
            ));
        }
        let oldest = self.execute(first)?;
        let is_new = |id: &&&str| oldest.status_of(id) != Some(TestStatus::Failed);
        self.followed = failing
            .iter()
            .filter(is_new)
            .map(|id| (*id).to_owned())
            .collect();
        match self.verdict(first, &oldest) {
            Ok(Verdict::Good) if first == last => return Ok(Err(flaky_on(first))),
            Ok(Verdict::Good) if self.wanted.is_none() || !self.followed.is_empty() => {}
            Ok(_) if self.borrow_more()? => return self.try_ends(first, last),
            Ok(_) if self.followed.is_empty() && !failing.is_empty() => {
                let known = list_within(&failing, 3, 80);
                return Ok(Err(format!(
                    "no failure is new: {known} failed at step {first} too, where the search starts"
                )));
            }
            Ok(_) => {
                return Ok(Err(format!(
                    "step {first} is where the search starts, and it does not pass there either; if it needs build output or a submodule, give it a `setup`"
                )));
            }
            Err(why) => return Ok(Err(why)),
        }
        self.narrow(last, &newest).map(Ok)
    }

    /// From now on runs only the followed tests, if the runner can and they still fail that way.
    fn narrow(&mut self, last: u32, newest: &ResultDocument) -> Result<()> {
        let definition = &self.check.definition;
        let cwd = definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
        let names = Vec::from_iter(BTreeSet::from_iter(self.followed.iter().map(|id| {
            let (_, name) = ids::split(id);
            name.rsplit("::").next().unwrap_or(name)
        })));
        let is_worthwhile = (1..=MOST_NARROWED).contains(&names.len())
            && !self.followed.iter().any(|id| is_load_error(newest, id));
        let command = TestCommand::parse(&definition.run, &self.repo.root().join(cwd))
            .filter(|_| is_worthwhile);
        self.narrowed = command.and_then(|command| command.narrowed(&definition.run, &names));
        if self.narrowed.is_some() {
            let result = self.execute(last)?;
            if !self
                .followed
                .iter()
                .all(|id| result.status_of(id) == Some(TestStatus::Failed))
            {
                self.narrowed = None;
            }
        }
        Ok(())
    }

    /// Switches to a new scratch checkout that borrows all ignored files, and returns whether that
    /// adds any. This is the fallback because some may have been generated from the present code.
    fn borrow_more(&mut self) -> Result<bool> {
        let source = &self.repo.worktree;
        let checkout = Checkout::of_scratch(source, self.scratch, self.borrowing);
        let has_more = checkout
            .could_borrow_more()
            .map_err(Error::file(source.root()))?;
        if has_more {
            *self.scratch = Scratch::new(source)?;
            self.borrowing = Borrowing::AllIgnored;
        }
        Ok(has_more)
    }

    fn execute(&mut self, number: u32) -> Result<ResultDocument> {
        let repo = self.repo;
        let snapshot =
            steps::intact_snapshot(repo, self.run, &steps::numbered(repo, self.run, number)?)?;
        let mut definition = self.check.definition.clone();
        definition.run = self.narrowed.clone().unwrap_or(definition.run);
        let title = format!("step {number}");
        let result = runner::run_in_scratch(
            repo,
            self.scratch,
            self.borrowing,
            &snapshot,
            &title,
            &definition,
            self.listener,
        )?;
        self.probes.push((number, result.status));
        Ok(result)
    }

    fn judge(&mut self, number: u32) -> Result<Conclusive<Verdict>> {
        let result = self.execute(number)?;
        Ok(self.verdict(number, &result))
    }

    /// What `result`, the latest execution, says of the step `number`.
    fn verdict(&mut self, number: u32, result: &ResultDocument) -> Conclusive<Verdict> {
        let failures = result.failures();
        let failed = failures
            .iter()
            .filter(|id| self.followed.is_empty() || self.followed.contains(**id));
        self.failed_tests = failed
            .map(|id| {
                (
                    (*id).to_owned(),
                    result.messages.get(*id).cloned().unwrap_or_default(),
                )
            })
            .collect();
        // With an exit status the shell did start, and the step may have removed a script.
        if result.status == Outcome::Refused && result.exit.is_none() {
            return Err(format!("on step {number}, {}", result.remarks.join("; ")));
        }
        if self.followed.is_empty() {
            return match result.status {
                // These outcomes are inconclusive, unless the newest step has them too.
                Outcome::Skipped if self.probes[0].1 != Outcome::Skipped => {
                    Err(format!("it ran no test on step {number}"))
                }
                Outcome::Unreported if self.probes[0].1 != Outcome::Unreported => {
                    Err(format!("it left no test report on step {number}"))
                }
                Outcome::Passed => Ok(Verdict::Good),
                _ => Ok(Verdict::Bad),
            };
        }
        // A followed test that is absent from a run that got through has yet to be written.
        let has_got_through =
            result.is_complete() && !failures.iter().any(|id| is_load_error(result, id));
        let have_passed = self
            .followed
            .iter()
            .all(|id| result.status_of(id) == Some(TestStatus::Passed));
        let is_skipped = self
            .followed
            .iter()
            .any(|id| result.status_of(id) == Some(TestStatus::Skipped));
        // A report of no test is all that a narrowed command leaves before they are written.
        let is_unreported = result.status == Outcome::Unreported && self.narrowed.is_none();
        if !self.failed_tests.is_empty() {
            Ok(Verdict::Bad)
        } else if !is_skipped
            && !is_unreported
            && (have_passed || has_got_through || result.exit == Some(Exit::Code(0)))
        {
            self.probes.pop();
            self.probes.push((number, Outcome::Passed));
            Ok(Verdict::Good)
        } else {
            Ok(Verdict::Untestable)
        }
    }
}

fn flaky_on(step: u32) -> String {
    format!("it both passed and failed on step {step}")
}
