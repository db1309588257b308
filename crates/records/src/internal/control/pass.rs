//! The record of one controller pass: the kernel's inputs and its decisions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Decision, Facts, Gap, JobId, JobRecord, PassId, Release, Tag, Time, Token};
use crate::{Digest, DocumentKind};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pass {
    pub schema: Tag<{ DocumentKind::Pass as usize }>,
    pub pass: PassId,
    pub release: Release,
    /// The version of the kernel's rules that decided it. Release 0.1.0 wrote none, which is 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rules: u32,
    pub now: Time,
    pub config: ConfigRef,
    pub context: Context,
    /// Those of one item are in the order in which they began.
    pub runs: Vec<JobRecord>,
    pub reads: Vec<Read>,
    /// In the order in which they were decided.
    pub items: Vec<Judged>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigRef {
    pub digest: Digest,
    /// Where the configuration was read.
    pub commit: Option<Token>,
}

/// What holds for every item.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Context {
    /// Null if that could not be read.
    pub paused: Option<bool>,
    /// Of every controller.
    pub active_runs: u32,
    /// A provider has asked for a rest.
    pub model_deferred_until: Option<Time>,
    /// When this controller started; null for a pass that only looks.
    pub passes_since: Option<Time>,
    /// The user's own ceiling for an item, which a repository cannot raise.
    pub max_cost_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub read: ReadKind,
    pub date: Time,
    /// In seconds, when the pass was decided.
    pub age: u64,
    /// Why it is not complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Judged {
    pub facts: Facts,
    pub decision: Decision,
    /// The id minted for the job that it admitted.
    pub run: Option<JobId>,
}

control_codes! {
    /// The kind of data that a pass read, from the store or from a forge.
    pub enum ReadKind: "read" {
        Runs = "runs",
        Facts = "facts",
        PullRequests = "pull_requests",
        Issues = "issues",
        Branch = "branch",
        Comments = "comments",
        Label = "label",
        Permissions = "permissions",
        Statuses = "statuses",
        Reviews = "reviews",
    }
}

fn is_zero(rules: &u32) -> bool {
    *rules == 0
}
