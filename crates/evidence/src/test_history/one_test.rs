//! One test's results in a run.

use std::collections::BTreeSet;

use belay_history::repo::Repo;
use belay_records::{ReceiptId, codes};
use belay_store::Run;
use jiff::Timestamp;
use serde::Serialize;

use super::{LossKind, changes_then, ids};
use crate::Result;
use crate::junit::TestStatus;
use crate::receipt::documents::ResultDocument;
use crate::receipt::{self, Source, StoredReceipt};

/// How many of the run's latest receipts are read.
const RECEIPTS_READ: u32 = 200;

/// The results of one test, oldest content first.
#[derive(Debug, Serialize)]
pub struct TestHistory {
    pub test: String,
    pub results: Vec<TestResult>,
}

#[derive(Debug, Serialize)]
pub struct TestResult {
    pub step: u32,
    pub at: Timestamp,
    pub receipt: ReceiptId,
    pub command: String,
    pub source: Source,
    pub status: Seen,
    /// Where and why it failed, or how it was lost.
    pub message: Option<String>,
}

codes! {
    /// What one result shows of a test.
    pub enum Seen: "result of a test" {
        Passed = "passed",
        Failed = "failed",
        Skipped = "skipped",
        Lost = "lost",
        /// The runner named only its failures, and this was none of them.
        NotFailed = "not_failed",
    }
}

/// What a search for a test found.
pub enum TestLookup {
    Unknown,
    /// The ids of all the tests that the name fits.
    Ambiguous(Vec<String>),
    Found(TestHistory),
}

/// The id that pytest's report gives a test that a person named as pytest prints it.
pub fn normalized(wanted: &str) -> String {
    if wanted.contains(".py::") {
        crate::runners::pytest_id(wanted)
    } else {
        wanted.to_owned()
    }
}

/// The history of the test whose id is `wanted`, or ends with it.
pub fn history_of(repo: &Repo, run: &Run, wanted: &str) -> Result<TestLookup> {
    let wanted = &normalized(wanted);
    let mut receipts: Vec<StoredReceipt> = repo.store().last_entries(run.id, RECEIPTS_READ)?;
    receipts.retain(|stored| stored.is_of_check() || stored.summary.source == Source::Baseline);
    receipts.sort_by_key(|stored| (stored.summary.step, stored.summary.at));
    // Each receipt, with only the tests and losses that the name fits.
    let mut found = Vec::new();
    for stored in receipts {
        if let Some(mut result) = receipt::result_of(repo, &stored)? {
            result
                .tests
                .retain(|test| ids::is_meant(&test.name, wanted));
            result.tests.shrink_to_fit();
            result.messages.retain(|id, _| ids::is_meant(id, wanted));
            let mut losses = changes_then(repo, &stored)?.unwrap_or_default().losses;
            losses.retain(|id, _| ids::is_meant(id, wanted));
            found.push((stored, result, losses));
        }
    }
    let names = found.iter().flat_map(|(_, result, losses)| {
        result
            .tests
            .iter()
            .map(|test| &test.name)
            .chain(losses.keys())
    });
    let names = BTreeSet::from_iter(names.cloned());
    let test = match names.first() {
        None => return Ok(TestLookup::Unknown),
        Some(_) if names.contains(wanted) => wanted.clone(),
        Some(only) if names.len() == 1 => only.clone(),
        Some(_) => return Ok(TestLookup::Ambiguous(names.into_iter().collect())),
    };
    let having = found.iter().filter(|(_, result, losses)| {
        result.status_of(&test).is_some() || losses.contains_key(&test)
    });
    let checks =
        BTreeSet::from_iter(having.filter_map(|(stored, ..)| stored.summary.check.clone()));
    let mut results = Vec::new();
    for (
        StoredReceipt {
            receipt, summary, ..
        },
        mut result,
        losses,
    ) in found
    {
        let is_own_check = summary
            .check
            .as_ref()
            .is_some_and(|check| checks.contains(check));
        let kind = losses.get(&test).map(|loss| loss.kind);
        let loss = kind
            .filter(|kind| *kind != LossKind::Skipped)
            .map(|kind| kind.words().to_owned());
        let status = match result.status_of(&test) {
            Some(TestStatus::Passed) => Seen::Passed,
            Some(TestStatus::Failed) => Seen::Failed,
            Some(TestStatus::Skipped) => Seen::Skipped,
            None if kind == Some(LossKind::Skipped) => Seen::Skipped,
            None if kind.is_some() => Seen::Lost,
            None if is_own_check && names_only_failures(&result) => Seen::NotFailed,
            None => continue,
        };
        results.push(TestResult {
            step: summary.step,
            at: summary.at,
            receipt: receipt.run_id,
            command: summary.command,
            source: summary.source,
            status,
            message: result.messages.remove(&test).or(loss),
        });
    }
    Ok(TestLookup::Found(TestHistory { test, results }))
}

fn names_only_failures(result: &ResultDocument) -> bool {
    result.is_complete()
        && result
            .printed
            .as_ref()
            .is_some_and(|totals| !totals.names_passes)
}
