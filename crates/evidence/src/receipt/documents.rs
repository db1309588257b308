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
        /// It exited with 0, and its report has only skipped tests.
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

    /// The outcome as a phrase for a message, such as "timed out".
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Interrupted => "was interrupted",
            Self::Refused => "could not start",
            Self::Skipped => "skipped every test",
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
    /// What some of the failed tests said, by name. It is output, so it stays out of the artifact.
    #[serde(skip)]
    pub messages: BTreeMap<String, String>,
    pub remarks: Vec<String>,
    pub duration_ms: u64,
    /// The score, if this is the result of an evaluation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<serde_json::Map<String, serde_json::Value>>,
}

impl ResultDocument {
    pub fn of(status: Outcome, exit: Option<Exit>) -> Self {
        Self {
            status,
            exit,
            tests: Vec::new(),
            flaky: Vec::new(),
            messages: BTreeMap::new(),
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
        self.tests
            .iter()
            .filter(|test| test.status == status)
            .count()
    }

    pub(crate) fn hash(&self) -> Result<String> {
        let outcomes = json!({ "status": self.status, "exit": self.exit, "tests": self.tests });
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
