//! The `inputs` and `result` documents behind a receipt.

use std::collections::BTreeMap;

use belay_history::config::checks::{Check, CheckDefinition, CheckName};
use belay_history::redaction;
use belay_history::repo::Repo;
use belay_history::step::Exit;
use belay_records::{Claim, Digest, canonical_digest, codes};
use belay_worktree::{GitId, Snapshot};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::object;
use crate::Result;
use crate::inputs::Inputs;
use crate::junit::{Test, TestStatus};
use crate::runners::{Counts, RunnerKind};

/// How many tests a receipt repeats from its result document, failed ones first.
const CLAIMED_TESTS: usize = 100;

codes! {
    /// How an execution ended.
    pub enum Outcome: "outcome" {
        Passed = "passed",
        Failed = "failed",
        TimedOut = "timed_out",
        Interrupted = "interrupted",
        /// The command could not start.
        Refused = "refused",
        /// It exited with 0, and found no test or skipped them all.
        Skipped = "skipped",
        /// It exited with 0, and its report is missing, old, empty or cannot be read.
        Unreported = "unreported",
    }
}

impl Outcome {
    /// Whether the outcome is evidence that the content is broken.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut)
    }

    /// Whether the command ran to its own end.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Passed | Self::Failed | Self::Skipped)
    }

    /// The outcome as a phrase for a message, such as "timed out".
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Interrupted => "was interrupted",
            Self::Refused => "could not start",
            Self::Skipped => "ran no test",
            Self::Unreported => "left no usable report",
        }
    }
}

/// The `inputs` artifact.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InputsDocument {
    pub tree: GitId,
    /// `tree` less what `paths` and `exclude` leave out.
    pub narrowed: GitId,
    pub check: Option<CheckName>,
    /// The definition, redacted. `digest` covers it as it was written.
    pub definition: CheckDefinition,
    pub digest: Digest,
    pub unpinned: Vec<String>,
    pub platform: String,
}

impl InputsDocument {
    pub fn new(repo: &Repo, check: &Check, pinned: &Snapshot, inputs: Inputs) -> Result<Self> {
        Ok(Self {
            tree: repo.objects().tree_id(pinned, &check.whole_tree())?,
            narrowed: inputs.narrowed,
            check: check.name.clone(),
            definition: check.definition.redacted(redaction::redactor(repo)?),
            digest: inputs.digest,
            unpinned: inputs.unpinned,
            platform: format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
        })
    }
}

/// The `result` artifact.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultDocument {
    pub status: Outcome,
    pub exit: Option<Exit>,
    /// Sorted by name.
    pub tests: Vec<Test>,
    /// The names of the tests that passed only on a retry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<String>,
    /// Where and why each test failed, by name. It is output, so it stays out of the artifact.
    #[serde(skip)]
    pub messages: BTreeMap<String, String>,
    /// Set if the tests were read without `junit`. `tests` then has only those that were named,
    /// and the artifact only the failed ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub printed: Option<PrintedTotals>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<Incomplete>,
    pub remarks: Vec<String>,
    pub duration_ms: u64,
    /// The score, if this is the result of an evaluation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<serde_json::Map<String, serde_json::Value>>,
}

/// The totals that the runners printed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PrintedTotals {
    pub runners: Vec<RunnerKind>,
    #[serde(flatten)]
    pub counts: Counts,
    /// False if some tests passed that the runner did not count.
    pub is_whole: bool,
    /// True if every test that passed is named.
    pub names_passes: bool,
    /// How many lines were printed after the last totals.
    pub lines_after: usize,
    /// The errors that the runner blamed on no test.
    pub other_errors: usize,
}

codes! {
    /// Why a result may lack some of the check's tests.
    pub enum Incomplete: "reason for an incomplete list of tests" {
        StoppedEarly = "stopped_early",
        /// The agent that ran it passed on only a part of the output.
        OutputCut = "output_cut",
        /// Some reports were not written anew, or cannot be read.
        ReportsMissing = "reports_missing",
    }
}

impl Incomplete {
    pub fn words(self) -> &'static str {
        match self {
            Self::StoppedEarly => "the runner stopped early",
            Self::OutputCut => "its output was cut",
            Self::ReportsMissing => "not every report was written",
        }
    }
}

impl ResultDocument {
    /// How many tests there were, or 0 if that is not known.
    pub fn total(&self) -> usize {
        match &self.printed {
            Some(totals) if totals.is_whole => totals.counts.total(),
            Some(_) => 0,
            None => self.tests.len(),
        }
    }

    pub fn of(status: Outcome, exit: Option<Exit>) -> Self {
        Self {
            status,
            exit,
            tests: Vec::new(),
            flaky: Vec::new(),
            messages: BTreeMap::new(),
            printed: None,
            incomplete: None,
            remarks: Vec::new(),
            duration_ms: 0,
            score: None,
        }
    }

    pub fn with_remark(mut self, remark: impl Into<String>) -> Self {
        self.remarks.push(remark.into());
        self
    }

    pub fn count(&self, status: TestStatus) -> usize {
        if let Some(PrintedTotals { counts, .. }) = &self.printed {
            return match status {
                TestStatus::Passed => counts.passed,
                TestStatus::Failed => counts.failed,
                TestStatus::Skipped => counts.skipped,
            };
        }
        self.tests
            .iter()
            .filter(|test| test.status == status)
            .count()
    }

    /// Whether a runner's tests were read, even if it had none.
    pub(crate) fn has_tests(&self) -> bool {
        self.printed.is_some() || !self.tests.is_empty()
    }

    /// Whether the runner got through all its tests, and Belay saw that.
    pub(crate) fn is_complete(&self) -> bool {
        self.has_tests() && self.incomplete.is_none() && self.status.is_finished()
    }

    pub(crate) fn names_passes(&self) -> bool {
        self.is_complete()
            && self
                .printed
                .as_ref()
                .is_none_or(|totals| totals.names_passes)
    }

    /// How many tests passed or failed, if that is known.
    pub(crate) fn tests_run(&self) -> Option<usize> {
        let is_known =
            self.is_complete() && self.printed.as_ref().is_none_or(|totals| totals.is_whole);
        is_known.then(|| {
            self.count(TestStatus::Passed)
                .saturating_add(self.count(TestStatus::Failed))
        })
    }

    /// The result of the test called `name`, if it is named. Of two with that name, the worse.
    pub fn status_of(&self, name: &str) -> Option<TestStatus> {
        let first = self.tests.partition_point(|test| test.name.as_str() < name);
        self.tests
            .get(first)
            .filter(|test| test.name == name)
            .map(|test| test.status)
    }

    /// The names of the failed tests, each once.
    pub fn failures(&self) -> Vec<&str> {
        let failed = self
            .tests
            .iter()
            .filter(|test| test.status == TestStatus::Failed);
        let mut names = Vec::from_iter(failed.map(|test| test.name.as_str()));
        names.dedup();
        names
    }

    pub(crate) fn hash(&self) -> Result<String> {
        // What a runner prints depends on its terminal and timing, so a replay need not match it.
        let tests = if self.printed.is_some() {
            &[]
        } else {
            &self.tests[..]
        };
        let outcomes = json!({ "status": self.status, "exit": self.exit, "tests": tests });
        Ok(format!("sha256:{}", canonical_digest(&outcomes)?))
    }

    pub(super) fn claims(&self) -> Vec<Claim> {
        let claim = |address, fields| Claim {
            address,
            fields: object(fields),
        };
        let mut tests: Vec<_> = self.tests.iter().enumerate().collect();
        tests.sort_by_key(|(_, test)| test.status);
        let tests = tests.into_iter().take(CLAIMED_TESTS);
        let whole = claim(
            String::new(),
            json!({ "status": self.status, "exit": self.exit }),
        );
        let tests = tests.map(|(position, test)| claim(format!("/tests/{position}"), json!(test)));
        [whole].into_iter().chain(tests).collect()
    }
}
