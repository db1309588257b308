//! The summary of a receipt that is stored beside it in the journal.

use belay_history::config::checks::CheckName;
use belay_history::step::Exit;
use belay_records::internal::text;
use belay_records::{Digest, Slug};
use belay_store::Run;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::documents::Outcome;
use crate::receipt;
use crate::surroundings::SurroundingsStamp;
use crate::test_history::StoredComparison;

/// What `status` and `log` need, without reading an artifact. `verify` and `close` never use it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReceiptSummary {
    pub run: Slug,
    /// The step that holds the content it ran on.
    pub step: u32,
    pub at: Timestamp,
    pub check: Option<CheckName>,
    pub command: String,
    pub outcome: Outcome,
    pub exit: Option<Exit>,
    /// True if a known runner ran, even if `tests` is 0.
    #[serde(default)]
    pub has_tests: bool,
    /// True if its list of tests is incomplete.
    #[serde(default)]
    pub is_incomplete: bool,
    pub tests: usize,
    pub failed_tests: usize,
    #[serde(default)]
    pub skipped_tests: usize,
    #[serde(default)]
    pub flaky_tests: usize,
    #[serde(default, skip_serializing_if = "Source::is_belay")]
    pub source: Source,
    /// The blob with what the result artifact leaves out. It is not pushed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) details: Option<Digest>,
    /// How its tests compared with earlier results when it was stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) comparison: Option<StoredComparison>,
    pub millis: u64,
    pub unpinned: Vec<String>,
    pub remarks: Vec<String>,
    /// A declared check's surroundings. Release 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stamp: Option<SurroundingsStamp>,
}

/// Who ran the command of a receipt, and on what.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    #[default]
    Belay,
    /// The watcher ran it, in a scratch checkout.
    Watcher,
    /// An agent ran it, and its harness reported how it ended.
    Agent,
    /// Belay ran it in a scratch checkout, on the content that the run began with.
    Baseline,
}

impl Source {
    fn is_belay(&self) -> bool {
        *self == Self::Belay
    }
}

impl ReceiptSummary {
    pub(crate) fn is_pinned_pass(&self) -> bool {
        self.outcome == Outcome::Passed && self.unpinned.is_empty()
    }

    /// Whether a sandboxed program reported the result. Such a result is never signed.
    pub fn is_from_sandbox(&self) -> bool {
        self.remarks
            .iter()
            .any(|remark| remark == receipt::SANDBOX_REMARK)
    }

    /// Whether a program other than this Belay reported the result. Such a result is never signed,
    /// and `close` runs the check again.
    pub fn is_second_hand(&self) -> bool {
        self.source == Source::Agent || self.is_from_sandbox()
    }

    /// What was new when it was stored, such as `2 new failures, 1 known`.
    pub fn news(&self) -> Option<String> {
        self.comparison
            .as_ref()
            .filter(|_| self.source != Source::Baseline)?
            .headline()
    }

    /// A short detail for a message, such as `3 of 10 tests` or `exit 1`.
    pub fn detail(&self) -> Option<String> {
        let tests = text::count(self.tests, "test");
        match (self.outcome, self.failed_tests, self.tests) {
            (_, failed @ 1.., 0) => Some(text::count(failed, "test")),
            (_, failed @ 1.., _) => Some(format!("{failed} of {tests}")),
            (Outcome::Passed, _, 1..) => {
                let odd = [(self.skipped_tests, "skipped"), (self.flaky_tests, "flaky")];
                let odd = odd.iter().filter(|(count, _)| *count > 0);
                Some(odd.fold(tests, |text, (count, kind)| {
                    format!("{text}, {count} {kind}")
                }))
            }
            (Outcome::Skipped, _, 1..) => Some(format!("{tests} skipped")),
            (Outcome::Skipped, ..) => Some("it found none".to_owned()),
            (Outcome::Passed | Outcome::Unreported, ..) => None,
            _ => self.exit.map(|exit| exit.to_string()),
        }
    }

    pub(crate) fn describe(&self, current: Option<&Run>) -> String {
        let is_here = current.is_some_and(|run| run.slug == self.run);
        let of_run = if is_here {
            String::new()
        } else {
            format!(" of {}", self.run)
        };
        let detail = self
            .detail()
            .map(|detail| format!(" ({detail})"))
            .unwrap_or_default();
        let by = match self.source {
            Source::Agent => ", run by the agent",
            Source::Watcher => ", in the background",
            Source::Belay | Source::Baseline => "",
        };
        format!(
            "{} at step {}{of_run}{detail}{by}",
            self.outcome.words(),
            self.step
        )
    }
}
