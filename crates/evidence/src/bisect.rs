//! Finding the step that broke a check, in a scratch checkout.

use belay_history::config::checks::{Check, CheckName};
use belay_history::repo::Repo;
use belay_history::step::{Cause, Step};
use belay_history::{current, pinned_step, steps, thinned};
use belay_records::{ReceiptId, RouteKind};
use belay_store::Run;
use belay_worktree::Scratch;

use crate::check::process::Listener;
use crate::check::runner;
use crate::isolation::{Borrowing, Checkout};
use crate::junit::{Test, TestStatus};
use crate::receipt::documents::{InputsDocument, Outcome, ResultDocument};
use crate::receipt::{self, NewReceipt, StoredReceipt};
use crate::{Error, Result, inputs};

/// How many of a check's receipts are searched for one that passed.
const RECEIPTS_READ: u32 = 1000;

/// The result of a search for the step that broke a check.
pub struct Bisection {
    /// The first step on which the check fails, or why none can be named.
    pub first_bad_step: std::result::Result<Step, String>,
    /// The step and outcome of each execution, in order.
    pub probes: Vec<(u32, Outcome)>,
    /// The tests that fail on the first failing step.
    pub failed_tests: Vec<Test>,
    pub receipt: ReceiptId,
}

struct Bisector<'a> {
    repo: &'a Repo,
    run: &'a Run,
    check: &'a Check,
    scratch: Scratch,
    borrowing: Borrowing,
    listener: &'a mut dyn Listener,
    probes: Vec<(u32, Outcome)>,
    failed_tests: Vec<Test>,
}

/// An answer, or why there is none.
type Conclusive<T> = std::result::Result<T, String>;

/// Finds the first step of the current run on which the check `name` fails. Every step is tested
/// with the check as the present `belay.toml` defines it.
pub fn bisect(repo: &Repo, name: &CheckName, listener: &mut dyn Listener) -> Result<Bisection> {
    repo.require_config()?;
    let checks = repo.config.select(std::slice::from_ref(name))?;
    let check = &checks[0];
    current::current_run(repo)?;
    let now = pinned_step::take(repo, Cause::BeforeCheck)?;
    let run = &now.run;

    let receipts: Vec<StoredReceipt> =
        repo.store()
            .receipts_of_check(run.id, name.as_str(), RECEIPTS_READ)?;
    let passed = |stored: &&StoredReceipt| {
        stored.summary.outcome == Outcome::Passed && stored.summary.step < now.step
    };
    let good = receipts
        .iter()
        .find(passed)
        .map_or(1, |stored| stored.summary.step);
    let mut search = Bisector {
        repo,
        run,
        check,
        scratch: Scratch::new(&repo.worktree)?,
        borrowing: Borrowing::Dependencies,
        listener,
        probes: Vec::new(),
        failed_tests: Vec::new(),
    };
    let mut steps = Vec::new();
    let mut gaps = Vec::new();
    let limit = thinned::thinned_up_to(repo, run)?.unwrap_or(0);
    for number in candidates(repo, run, check, good, now.step)? {
        let step = steps::numbered(repo, run, number)?;
        if step.cause == Cause::Lost {
            gaps.push((number, "damage has taken"));
        } else if number <= limit
            && !steps::files_lacking(repo, &steps::snapshot_of(repo, run, &step)?)?.is_empty()
        {
            gaps.push((number, "`belay gc` has thinned"));
        } else {
            steps.push(number);
        }
    }
    let first_bad_step = search.find(&steps)?.and_then(|bad| {
        let good = steps.iter().rfind(|step| **step < bad).unwrap_or(&0);
        match gaps.iter().find(|(step, _)| (*good..bad).contains(step)) {
            Some((first, why)) => Err(format!(
                "one of the steps {first} to {bad} broke it, and {why} those before {bad}"
            )),
            None => Ok(bad),
        }
    });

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
        probes: search.probes,
        failed_tests: search.failed_tests,
    })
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

impl Bisector<'_> {
    /// Binary-searches `steps` for the first one on which the check fails.
    fn find(&mut self, steps: &[u32]) -> Result<Conclusive<u32>> {
        let (mut good, Some(mut bad)) = (0, steps.len().checked_sub(1)) else {
            return Ok(Err(
                "`belay gc` has thinned every step that could be tried".to_owned()
            ));
        };
        let expectations = [
            (
                steps[bad],
                false,
                "it passes on the files as they are now, in a scratch checkout",
            ),
            (
                steps[good],
                true,
                "it does not pass there either; if it needs build output or a submodule, give it a `setup`",
            ),
        ];
        for (step, expected, why) in expectations {
            match self.passes(step)? {
                Ok(passes) if passes == expected => {}
                Ok(true) => return Ok(Err(why.to_owned())),
                Ok(false) if self.borrow_more()? => return self.find(steps),
                Ok(false) => {
                    return Ok(Err(format!(
                        "step {step} is where the search starts, and {why}"
                    )));
                }
                Err(why) => return Ok(Err(why)),
            }
        }
        if good == bad {
            return Ok(Err(flaky_on(steps[good])));
        }
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.passes(steps[middle])? {
                Ok(true) => good = middle,
                Ok(false) => bad = middle,
                Err(why) => return Ok(Err(why)),
            }
        }
        // Test both sides again, so that a flaky check cannot get a step blamed.
        for (step, expected) in [(steps[good], true), (steps[bad], false)] {
            match self.passes(step)? {
                Ok(passes) if passes == expected => {}
                Ok(_) => return Ok(Err(flaky_on(step))),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(steps[bad]))
    }

    /// Switches to a new scratch checkout that borrows all ignored files, and returns whether that
    /// adds any. This is the fallback because some may have been generated from the present code.
    fn borrow_more(&mut self) -> Result<bool> {
        let source = &self.repo.worktree;
        let checkout = Checkout::of_scratch(source, &self.scratch, self.borrowing);
        let has_more = checkout
            .could_borrow_more()
            .map_err(Error::file(source.root()))?;
        if has_more {
            self.scratch = Scratch::new(source)?;
            self.borrowing = Borrowing::AllIgnored;
        }
        Ok(has_more)
    }

    fn passes(&mut self, number: u32) -> Result<Conclusive<bool>> {
        let repo = self.repo;
        let snapshot =
            steps::intact_snapshot(repo, self.run, &steps::numbered(repo, self.run, number)?)?;
        let mut result = runner::run_in_scratch(
            repo,
            &mut self.scratch,
            self.borrowing,
            &snapshot,
            &format!("step {number}"),
            &self.check.definition,
            self.listener,
        )?;
        self.probes.push((number, result.status));
        result
            .tests
            .retain(|test| test.status == TestStatus::Failed);
        self.failed_tests = result.tests;
        Ok(match (result.status, result.exit) {
            // With an exit status the shell did start, and the step may have removed a script.
            (Outcome::Refused, None) => {
                Err(format!("on step {number}, {}", result.remarks.join("; ")))
            }
            // These outcomes are inconclusive, unless the newest step has them too.
            (Outcome::Skipped, _) if self.probes[0].1 != Outcome::Skipped => {
                Err(format!("it skipped every test on step {number}"))
            }
            (Outcome::Unreported, _) if self.probes[0].1 != Outcome::Unreported => {
                Err(format!("it left no test report on step {number}"))
            }
            (status, _) => Ok(status == Outcome::Passed),
        })
    }
}

fn flaky_on(step: u32) -> String {
    format!("it both passed and failed on step {step}")
}
