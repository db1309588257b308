//! A history for each test: which failures are new, which were there before, and which tests were lost.
//!
//! A result is compared when it is stored, so that `status` reads no list of tests.

mod changes;
mod compare;
mod definitions;
mod difference;
mod edits;
pub(crate) mod ids;
pub mod one_test;

use std::collections::BTreeSet;

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_records::internal::text::count;
use belay_records::{Digest, ReceiptId};
use belay_store::Run;
use serde::{Deserialize, Serialize};

pub use self::changes::{Loss, LossKind, TestChanges};
use self::compare::{Comparer, Comparison, Execution};
pub(crate) use self::difference::is_load_error;
use self::edits::Edits;
use crate::receipt::documents::{Outcome, ResultDocument};
use crate::receipt::{self, Source, StoredReceipt};
use crate::{Result, baseline};

/// How many of a check's latest receipts are searched for one with tests.
const RECEIPTS_READ: u32 = 10;

/// Where a receipt's comparison is, and its counts.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct StoredComparison {
    /// The uid of the run that it holds for.
    run: String,
    /// The receipt that was compared. A baseline that came late carries the latest result's.
    of: ReceiptId,
    /// The comparison itself. It is not pushed.
    blob: Digest,
    /// Whether the baseline is exact, if there is one.
    is_exact: Option<bool>,
    is_own_baseline: bool,
    new: usize,
    known: usize,
    lost: usize,
}

impl StoredComparison {
    pub fn headline(&self) -> Option<String> {
        let parts = [
            (self.new > 0).then(|| count(self.new, "new failure")),
            (self.lost > 0).then(|| count(self.lost, "lost test")),
            (self.known > 0 && !self.is_own_baseline).then(|| count(self.known, "known failure")),
        ];
        let parts = Vec::from_iter(parts.into_iter().flatten());
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn load(repo: &Repo, stored: Option<&StoredComparison>) -> Result<Option<Comparison>> {
    receipt::read_json(repo, stored.map(|stored| stored.blob))
}

/// The comparison that `stored` has for `run`.
fn own<'a>(stored: &'a StoredReceipt, run: &Run) -> Option<&'a StoredComparison> {
    stored
        .summary
        .comparison
        .as_ref()
        .filter(|comparison| comparison.run == run.uid)
}

/// The latest comparison of `stored` in `run`: its own, or that of a baseline which came later.
fn latest_comparison(
    repo: &Repo,
    run: &Run,
    check: &Check,
    stored: &StoredReceipt,
) -> Result<Option<StoredComparison>> {
    let late = baseline::from_scratch(repo, run, check)?
        .filter(|baseline| baseline.summary.at > stored.summary.at);
    let comparison = own(late.as_ref().unwrap_or(stored), run);
    Ok(comparison
        .filter(|comparison| comparison.of == stored.receipt.run_id)
        .cloned())
}

/// Compares `new`, a receipt that is about to be stored, if it is of a declared check. For a
/// baseline, it compares the check's latest result with that.
pub(crate) fn compare_and_store(
    repo: &Repo,
    run: &Run,
    new: &StoredReceipt,
    result: &ResultDocument,
) -> Result<Option<StoredComparison>> {
    let declared = repo.config.declared();
    let Some(check) = declared
        .iter()
        .find(|check| check.name == new.summary.check)
    else {
        return Ok(None);
    };
    let latest: Option<StoredReceipt> = repo
        .store()
        .receipts_of_check(run.id, check.title(), 1)?
        .pop();
    let last = latest
        .as_ref()
        .map(|latest| latest_comparison(repo, run, check, latest))
        .transpose()?
        .flatten();
    let carried = load(repo, last.as_ref())?.unwrap_or_default();
    let new = Execution {
        stored: new,
        result,
    };
    let (of, comparison) = if new.stored.summary.source == Source::Baseline {
        let Some(latest) = &latest else {
            return Ok(None);
        };
        (
            latest,
            compare_again(repo, run, check, latest, Some(new), carried)?,
        )
    } else {
        let previous = match &latest {
            Some(latest) if !has_tests(latest) && result.has_tests() => {
                let recent =
                    repo.store()
                        .receipts_of_check(run.id, check.title(), RECEIPTS_READ)?;
                recent.into_iter().find(has_tests)
            }
            latest => latest.clone().filter(has_tests),
        };
        (
            new.stored,
            compare(repo, run, check, new, Some(new), previous.as_ref(), carried)?,
        )
    };
    let changes = &comparison.changes;
    let bytes = serde_json::to_vec(&comparison)?;
    let (blob, _) = repo
        .store()
        .put_blob_like(&mut &bytes[..], last.map(|last| last.blob))?;
    Ok(Some(StoredComparison {
        run: run.uid.clone(),
        of: of.receipt.run_id.clone(),
        blob,
        is_exact: changes.baseline.as_ref().map(|baseline| baseline.is_exact),
        is_own_baseline: changes
            .baseline
            .iter()
            .any(|baseline| baseline.receipt == of.receipt.run_id),
        new: if changes.tells_new() {
            changes.new.len()
        } else {
            0
        },
        known: changes.known.len(),
        lost: changes.lost.len() + changes.missing,
    }))
}

/// Whether a known runner ran. Go, unasked, counts only its failures.
fn has_tests(stored: &StoredReceipt) -> bool {
    stored.summary.has_tests || stored.summary.tests > 0
}

/// Compares `now`. `unstored` is a receipt that the store lacks as yet, and that may be the baseline.
fn compare(
    repo: &Repo,
    run: &Run,
    check: &Check,
    now: Execution<'_>,
    unstored: Option<Execution<'_>>,
    previous: Option<&StoredReceipt>,
    carried: Comparison,
) -> Result<Comparison> {
    let found = baseline::find(repo, run, check, unstored.map(|execution| execution.stored))?;
    let is_found = |execution: &Execution<'_>| {
        found
            .as_ref()
            .is_some_and(|(baseline, _)| baseline.receipt == execution.stored.receipt.run_id)
    };
    let at_hand = unstored.into_iter().chain([now]).find(is_found);
    let loaded = match &found {
        Some((_, stored)) if at_hand.is_none() => receipt::result_of(repo, stored)?,
        _ => None,
    };
    let result = at_hand
        .map(|execution| execution.result)
        .or(loaded.as_ref());
    let baseline = found
        .as_ref()
        .zip(result)
        .map(|((baseline, stored), result)| (baseline.clone(), Execution { stored, result }));
    let is_of_run = now.stored.summary.run == run.slug || own(now.stored, run).is_some();
    // Another run's receipt counts here only while this run has its content.
    let step = if is_of_run {
        now.stored.summary.step
    } else {
        steps::last_step(repo, run)?.number
    };
    Comparer {
        repo,
        run,
        check,
        now,
        step,
        reverted: Default::default(),
    }
    .compare(baseline, previous, carried)
}

/// Compares a stored result with the baseline as it is now. `carried` is its earlier comparison.
fn compare_again(
    repo: &Repo,
    run: &Run,
    check: &Check,
    stored: &StoredReceipt,
    unstored: Option<Execution<'_>>,
    carried: Comparison,
) -> Result<Comparison> {
    let Some(mut result) = receipt::result_of(repo, stored)? else {
        return Ok(carried);
    };
    result.flaky.extend(carried.changes.flaky.iter().cloned());
    compare(
        repo,
        run,
        check,
        Execution {
            stored,
            result: &result,
        },
        unstored,
        None,
        carried,
    )
}

/// What is new about the tests of `stored`, a result of `check` that counts in `run`. `is_latest`
/// means that the run has no later result of the check, which might be a better baseline.
pub(crate) fn changes_of(
    repo: &Repo,
    run: &Run,
    check: &Check,
    stored: &StoredReceipt,
    is_latest: bool,
) -> Result<TestChanges> {
    let latest = latest_comparison(repo, run, check, stored)?;
    let is_final = latest
        .as_ref()
        .is_some_and(|latest| is_latest || latest.is_exact == Some(true));
    match load(repo, latest.as_ref().or(own(stored, run)))? {
        Some(comparison) if is_final => Ok(comparison.changes),
        // A pass from before the run's first result has nothing to be compared with.
        None if is_latest
            && stored.summary.outcome == Outcome::Passed
            && stored.summary.at < run.created_at =>
        {
            Ok(TestChanges {
                total: stored.summary.tests,
                ..TestChanges::default()
            })
        }
        carried => {
            Ok(compare_again(repo, run, check, stored, None, carried.unwrap_or_default())?.changes)
        }
    }
}

/// What was new about the tests of `stored` when it was stored, if that is known here.
pub fn changes_then(repo: &Repo, stored: &StoredReceipt) -> Result<Option<TestChanges>> {
    let own = stored
        .summary
        .comparison
        .as_ref()
        .filter(|own| own.of == stored.receipt.run_id);
    Ok(load(repo, own)?.map(|comparison| comparison.changes))
}

/// The ids of the tests that the run has added to the source of its checks, up to its last step.
pub fn added_tests(repo: &Repo, run: &Run) -> Result<Vec<String>> {
    let last = steps::last_step(repo, run)?.number;
    let mut ids = BTreeSet::new();
    for check in repo.config.declared() {
        let edits = Edits::between(repo, run, &check, 1, last);
        ids.extend(edits.added.all.iter().map(|test| test.id(&edits.go_module)));
    }
    Ok(Vec::from_iter(ids))
}
