//! What is new about a check's tests, and how to say it.

use std::collections::BTreeMap;

use belay_records::internal::text::{count, list_within};
use belay_records::{ReceiptId, codes};
use serde::{Deserialize, Serialize};

use super::ids;
use crate::baseline::Baseline;
use crate::receipt::documents::Incomplete;

/// How many tests a line of text names, and how many bytes it gives to each.
const NAMED: usize = 3;
const WIDTH: usize = 70;

/// A result's tests, compared with the baseline and with the run's earlier results.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestChanges {
    /// How many tests there were, or 0 if that is not known.
    pub total: usize,
    /// The failures that are not `known`.
    pub new: Vec<String>,
    /// The failures that the baseline has too, and that have not passed since.
    pub known: Vec<String>,
    /// The baseline's failures that pass now.
    pub fixed: Vec<String>,
    /// The tests that passed on a retry, or ended otherwise the last time on the same content.
    pub flaky: Vec<String>,
    pub lost: Vec<String>,
    /// How each of `lost` was lost.
    pub losses: BTreeMap<String, Loss>,
    /// How many fewer tests ran than before, where the runner does not name them.
    pub missing: usize,
    pub incomplete: Option<Incomplete>,
    pub baseline: Option<Baseline>,
    /// True if the check fails, and only as it did in the baseline.
    pub only_known: bool,
    /// True if an exact baseline might show that some of `new` are old.
    pub needs_baseline: bool,
}

/// How and when a test stopped counting.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Loss {
    pub kind: LossKind,
    /// A step on which it still ran as it was.
    pub since: u32,
    /// The first step on which it was found lost.
    pub step: u32,
    /// Some of the test and settings files that were edited in between.
    pub files: Vec<String>,
}

codes! {
    pub enum LossKind: "kind of lost test" {
        /// It is gone from the source.
        Removed = "removed",
        Skipped = "skipped",
        /// The runner no longer runs it, as when it is deselected.
        NotRun = "not_run",
        /// It failed, and passed once only tests had been edited.
        Edited = "edited",
    }
}

impl LossKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Skipped => "now skipped",
            Self::NotRun => "no longer run",
            Self::Edited => "turned green when only tests were edited",
        }
    }
}

impl TestChanges {
    /// Whether an earlier result shows that the failures in `new` are new.
    pub fn tells_new(&self) -> bool {
        self.baseline.is_some() || !self.new.is_empty() && !self.needs_baseline
    }

    pub fn has_losses(&self) -> bool {
        !self.lost.is_empty() || self.missing > 0
    }

    /// One phrase for each lost test, or one for all that cannot be named.
    pub fn describe_losses(&self) -> Vec<String> {
        self.losses_named_by(|id| id)
    }

    fn losses_named_by(&self, name: fn(&str) -> &str) -> Vec<String> {
        let named = self
            .losses
            .iter()
            .map(|(id, loss)| format!("{} ({})", name(id), loss.kind.words()));
        let unnamed = (self.missing > 0).then(|| {
            format!(
                "{} that the runner does not name",
                count(self.missing, "test")
            )
        });
        named.chain(unnamed).collect()
    }

    /// Such as `1 lost test: test_a (removed)`.
    pub(crate) fn losses_in_brief(&self) -> Option<String> {
        let lost = self.lost.len() + self.missing;
        (lost > 0).then(|| {
            format!(
                "{}: {}",
                count(lost, "lost test"),
                list_within(&self.losses_named_by(ids::short), NAMED, 2 * WIDTH)
            )
        })
    }

    /// When the known failures were seen, such as `before the run began`.
    pub fn when_known(&self) -> String {
        match &self.baseline {
            Some(Baseline {
                is_exact: false,
                step,
                run,
                ..
            }) => format!("at step {step} of the earlier run {run}"),
            _ => "before the run began".to_owned(),
        }
    }

    /// `result`, which says how the check ended, with what is new before it.
    pub(crate) fn leading(&self, receipt: &ReceiptId, result: &str) -> String {
        let names = |ids: &[String]| {
            list_within(
                &Vec::from_iter(ids.iter().map(|id| ids::short(id))),
                NAMED,
                WIDTH,
            )
        };
        let is_baseline = self
            .baseline
            .iter()
            .any(|baseline| baseline.receipt == *receipt);
        let mut parts = Vec::from_iter(self.losses_in_brief());
        if is_baseline && !self.known.is_empty() {
            parts.push(format!("{result}: {}", names(&self.known)));
        } else if self.new.is_empty() {
            parts.extend((self.only_known && !is_baseline).then(|| "no new failure".to_owned()));
            parts.push(result.to_owned());
        } else if self.tells_new() {
            parts.insert(
                0,
                format!(
                    "{}: {}",
                    count(self.new.len(), "new failure"),
                    names(&self.new)
                ),
            );
            parts.push(result.to_owned());
        } else {
            parts.push(format!("{result}: {}", names(&self.new)));
        }
        if !self.known.is_empty() && !is_baseline {
            parts.push(format!("{} failed {}", self.known.len(), self.when_known()));
        }
        parts.extend(
            self.incomplete
                .map(|why| format!("{}, so its list of tests is incomplete", why.words())),
        );
        parts.join("; ")
    }
}
