//! Checks that run by themselves: on a run's latest step, in a scratch checkout that is kept.

pub mod breakage;
pub mod consent;
pub mod priority;

use std::collections::BTreeMap;
use std::time::Duration;

use belay_history::clock::unique_id;
use belay_history::config::checks::Check;
use belay_history::pinned_step::PinnedStep;
use belay_history::repo::Repo;
use belay_history::{redaction, steps};
use belay_records::{ReceiptId, RouteKind};
use belay_worktree::{Entry, Scratch};

use self::breakage::Breakage;
use self::priority::Background;
use super::green;
use super::output::Output;
use super::process::Listener;
use super::runner::CheckRunner;
use super::shell::shell;
use crate::freshness::{self, CheckState, Freshness};
use crate::inputs::{self, Inputs};
use crate::isolation::Borrowing;
use crate::receipt::documents::{InputsDocument, Outcome};
use crate::receipt::{self, Local, NewReceipt, ReceiptSummary, Source, StoredReceipt};
use crate::runners::command::without_fail_fast;
use crate::surroundings::{Stamping, SurroundingsStamp};
use crate::{Error, Result, baseline, bisect};

/// How many of a check's receipts are searched for the last that is about a whole step.
const RECEIPTS_READ: u32 = 32;

/// Why a check gave no result by itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unusable {
    /// The step lacks this file, for this reason.
    Uncaptured(String),
    /// It fails in a scratch checkout on the files that the run began with, so its failures there say
    /// nothing of the work.
    FailsInScratch,
    /// It changed this one of its inputs.
    Rewrites(String),
}

/// Runs the checks of one worktree by themselves, and keeps what it needs from step to step.
#[derive(Default)]
pub struct AutoRunner {
    /// It is kept with its build cache.
    scratch: Option<Scratch>,
    /// For each check, the surroundings that `scratch` has borrowed or copied.
    surroundings: BTreeMap<String, SurroundingsStamp>,
    /// For each check, the latest step that needed no execution, with the id of the receipt that covered it.
    covered: BTreeMap<String, (u32, ReceiptId)>,
}

impl AutoRunner {
    /// Runs `check` on `now` unless it has a result there, after the run's baseline. A new failure is
    /// traced to its step, and left as a [`Breakage`]. It is [interrupted](Error::Interrupted) by any other check.
    pub fn run(
        &mut self,
        repo: &Repo,
        now: &PinnedStep,
        check: &Check,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<Option<Unusable>> {
        let scan = &now.since_step.scan;
        if let Some((path, why)) = scan.snapshot.unpinned(&check.scope()).pop() {
            return Ok(Some(Unusable::Uncaptured(format!("{path}: {why}"))));
        }
        let inputs = inputs::inputs(repo, check, &now.pinned)?;
        let state = states(repo, now, std::slice::from_ref(check))?.pop();
        let is_due =
            |state: &Freshness| matches!(state.state, CheckState::Stale | CheckState::NeverRun);
        if !state.as_ref().is_some_and(is_due) || !inputs.unpinned.is_empty() {
            let receipt = state.and_then(|state| state.receipt);
            self.covered
                .extend(receipt.map(|id| (check.title().to_owned(), (now.step, id))));
            return Ok(None);
        }
        let listener = &mut Background::begin(repo, now, is_stopped).ok_or(Error::Interrupted)?;
        // Taken first: what is installed in the worktree from now on must make the result stale.
        let stamp = Stamping::begin(repo, check, scan)?.finish(repo, check, scan)?;
        let previous = self.latest_result(repo, now, check)?;
        let scratch = self.scratch_for(repo, check, &stamp)?;
        let start = match baseline::from_scratch(repo, &now.run, check)? {
            Some(start)
                if start.summary.command == check.definition.run
                    && start.summary.outcome != Outcome::Refused =>
            {
                start
            }
            _ => baseline::take_in(repo, &now.run, check, scan, scratch, listener)?,
        };
        listener.usual = receipt::result_of(repo, &start)?
            .map(|result| Duration::from_millis(result.duration_ms));
        let new_receipt = match execute(repo, now, check, inputs, scratch, listener)? {
            Ok(new_receipt) => new_receipt,
            Err(why) => return Ok(Some(why)),
        };
        let outcome = new_receipt.result.status;
        if outcome != Outcome::Passed
            && !(outcome.is_failure() && works_in_scratch(repo, now, check, &start.summary)?)
        {
            return Ok(Some(Unusable::FailsInScratch));
        }
        let local = Local {
            source: Source::Watcher,
            ..Local::stamped(Some(stamp))
        };
        let stored =
            receipt::store_with(repo, unique_id(), &now.run, now.step, new_receipt, local)?;
        let states = states(repo, now, &repo.config.declared())?;
        green::mark(repo, &now.run, now.step, green::is_green(&states, []))?;
        // Another result may have come meanwhile, whose owner has seen it.
        if let Some(state) = states
            .iter()
            .find(|state| state.receipt.as_ref() == Some(&stored.receipt.run_id))
        {
            breakage::drop_mended(repo, std::slice::from_ref(state))?;
            let (good, previous) = previous.unwrap_or((1, start));
            if let Some(tests) = newly_failing(repo, state, &stored, &previous)? {
                let step = bisect::step_between(
                    repo,
                    &now.run,
                    check,
                    good..=now.step,
                    scratch,
                    listener,
                )?;
                leave_breakage(repo, now, state, step, tests)?;
            }
        }
        Ok(None)
    }

    /// Gives up the scratch checkout, as after a failure that may be its fault.
    pub fn discard_scratch(&mut self) {
        self.scratch = None;
        self.surroundings.clear();
    }

    /// The kept checkout, or a new one if that has other dependencies than `stamp` names.
    fn scratch_for(
        &mut self,
        repo: &Repo,
        check: &Check,
        stamp: &SurroundingsStamp,
    ) -> Result<&mut Scratch> {
        if self
            .surroundings
            .get(check.title())
            .is_some_and(|then| then != stamp)
        {
            self.discard_scratch();
        }
        self.surroundings
            .insert(check.title().to_owned(), stamp.clone());
        let scratch = self
            .scratch
            .take()
            .map_or_else(|| Scratch::new(&repo.worktree), Ok)?;
        Ok(self.scratch.insert(scratch))
    }

    /// The latest step of the run for which the check has a result, and that result.
    fn latest_result(
        &self,
        repo: &Repo,
        now: &PinnedStep,
        check: &Check,
    ) -> Result<Option<(u32, StoredReceipt)>> {
        let receipts: Vec<StoredReceipt> =
            repo.store()
                .receipts_of_check(now.run.id, check.title(), RECEIPTS_READ)?;
        let covered = self.covered.get(check.title());
        let with_step = |stored: StoredReceipt| match covered {
            Some((step, id)) if *id == stored.receipt.run_id => (*step, stored),
            _ => (stored.summary.step, stored),
        };
        let results = receipts.into_iter().rev().map(with_step).filter(
            |(step, StoredReceipt { summary, .. })| {
                summary.outcome.is_finished() && summary.unpinned.is_empty() && *step <= now.step
            },
        );
        Ok(results.max_by_key(|(step, _)| *step))
    }
}

fn states(repo: &Repo, now: &PinnedStep, checks: &[Check]) -> Result<Vec<Freshness>> {
    freshness::states_of(
        repo,
        checks,
        Some(&now.run),
        (&now.pinned, &now.since_step.scan.snapshot),
    )
}

/// Whether the check's result `start`, from a scratch checkout, is as good as any on the same files.
fn works_in_scratch(
    repo: &Repo,
    now: &PinnedStep,
    check: &Check,
    start: &ReceiptSummary,
) -> Result<bool> {
    let best =
        baseline::find(repo, &now.run, check, None)?.filter(|(baseline, _)| baseline.is_exact);
    let is_as_good = best.is_none_or(|(_, best)| {
        best.summary.outcome != Outcome::Passed && start.failed_tests <= best.summary.failed_tests
    });
    Ok(start.outcome == Outcome::Passed
        || start.failed_tests > 0
            && start.tests > start.failed_tests + start.skipped_tests
            && is_as_good)
}

fn execute(
    repo: &Repo,
    now: &PinnedStep,
    check: &Check,
    inputs: Inputs,
    scratch: &mut Scratch,
    listener: &mut dyn Listener,
) -> Result<std::result::Result<NewReceipt, Unusable>> {
    let objects = repo.objects();
    let definition = &check.definition;
    scratch.check_out(&objects, &now.since_step.scan.snapshot)?;
    let refusal =
        CheckRunner::in_scratch(repo, scratch, Borrowing::AllIgnored, definition, listener)?
            .set_up("setup");
    let before = scratch.files(&objects)?;
    let redactor = redaction::thorough_redactor(repo)?;
    let mut output = Output::new(repo.store(), &redactor)?;
    let mut runner =
        CheckRunner::in_scratch(repo, scratch, Borrowing::AllIgnored, definition, listener)?;
    let refusal =
        refusal.or_else(|| runner.prepare(check.title(), &mut |bytes| output.push(bytes)));
    let result = refusal.unwrap_or_else(|| {
        runner.run(
            check.title(),
            shell(&without_fail_fast(&definition.run)),
            &mut |bytes| output.push(bytes),
        )
    });
    if result.status == Outcome::Interrupted {
        return Err(Error::Interrupted);
    }
    let scope = check.scope();
    let changes = objects.compare(&before, &scratch.files(&objects)?)?;
    let is_input = |path| {
        scope.includes(path)
            && objects
                .entry(&now.pinned, path)
                .is_ok_and(|entry| entry != Entry::Absent)
    };
    if let Some(change) = changes.iter().find(|change| is_input(&change.path)) {
        return Ok(Err(Unusable::Rewrites(change.path.to_string())));
    }
    let (output, cut) = output.finish(repo.store())?;
    Ok(Ok(NewReceipt {
        kind: RouteKind::EvaluateTest,
        inputs: InputsDocument::new(repo, check, &now.pinned, inputs)?,
        result,
        output: Some(output),
        missing: Vec::from_iter(
            (cut > 0).then(|| format!("output: {cut} bytes were cut from its middle")),
        ),
    }))
}

/// If `stored` has a failure that `previous` had not, the tests with their messages. A check without tests has none.
fn newly_failing(
    repo: &Repo,
    state: &Freshness,
    stored: &StoredReceipt,
    previous: &StoredReceipt,
) -> Result<Option<BTreeMap<String, String>>> {
    let has_failed = state.state == CheckState::Failed;
    let (Some(result), Some(earlier)) = (
        receipt::result_of(repo, stored)?,
        receipt::result_of(repo, previous)?,
    ) else {
        return Ok(None);
    };
    let known = std::collections::BTreeSet::from_iter(earlier.failures());
    let new = state
        .tests
        .new
        .iter()
        .filter(|id| !known.contains(id.as_str()));
    let tests = BTreeMap::from_iter(new.map(|id| {
        (
            id.clone(),
            result.messages.get(id).cloned().unwrap_or_default(),
        )
    }));
    Ok(Some(tests)
        .filter(|tests| has_failed && (!tests.is_empty() || earlier.status == Outcome::Passed)))
}

fn leave_breakage(
    repo: &Repo,
    now: &PinnedStep,
    state: &Freshness,
    step: Option<u32>,
    tests: BTreeMap<String, String>,
) -> Result<()> {
    let step = step
        .map(|number| steps::numbered(repo, &now.run, number))
        .transpose()?;
    // The person's unfinished work is not for the agent to mend.
    if step.as_ref().is_some_and(|step| !step.is_by_agent()) {
        return Ok(());
    }
    let author = step.as_ref().and_then(|step| step.author.as_ref());
    let tool = author.and_then(|author| Some(author.tool.as_ref()?.to_string()));
    let breakage = Breakage {
        run: now.run.uid.clone(),
        check: state.name.clone(),
        found_at: now.step,
        broken_by: step.as_ref().map(|step| step.number).zip(tool),
        conversation: author.map(|author| author.conversation.clone()),
        tests,
    };
    breakage::update(repo, |untold| untold.push(breakage))
}
