//! The documents of a job, in which one role carries out one intent on one item.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ContentId, Effect, Intent, Item, JobId, Path, Permit, Release, RoleName, Tag, Tier, Time, Token,
};
use crate::DocumentKind;

/// What a Role is given. The prose is in the files that it names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub schema: Tag<{ DocumentKind::Task as usize }>,
    pub run: JobId,
    pub release: Release,
    pub item: Item,
    pub role: RoleName,
    pub intent: Intent,
    pub tier: Tier,
    pub content_id: ContentId,
    pub permitted_effects: Vec<Permit>,
    #[schemars(range(min = 0))]
    pub max_cost_usd: f64,
    /// The interrupted job whose work this one takes up.
    pub continues: Option<JobId>,
    /// What to do, in words. It is on standard input too.
    pub prompt: Path,
    /// The change, for a reviewer.
    pub diff: Option<Path>,
}

/// What a Role returns. The controller knows who wrote it, and about what content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleResult {
    pub schema: Tag<{ DocumentKind::Result as usize }>,
    pub run: JobId,
    pub release: Release,
    #[schemars(length(max = 20))]
    pub effects: Vec<Effect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub schema: Tag<{ DocumentKind::Outcome as usize }>,
    pub run: JobId,
    pub release: Release,
    pub outcome: Ending,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Fault>,
}

impl Outcome {
    pub fn new(run: JobId, fault: Option<Fault>) -> Self {
        Self {
            schema: Tag,
            run,
            release: Release::own(),
            outcome: fault.map_or(Ending::Success, Fault::class),
            reason: fault,
        }
    }
}

/// What the kernel is told of a job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobRecord {
    pub run: JobId,
    pub item: Item,
    pub role: RoleName,
    pub intent: Intent,
    /// When it began.
    pub content_id: ContentId,
    pub status: JobStatus,
    pub outcome: Option<Ending>,
    pub reason: Option<Fault>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// Null if nobody said.
    pub cost_usd: Option<f64>,
}

impl From<&JobId> for Token {
    fn from(id: &JobId) -> Self {
        Self::from_text(id.as_str())
    }
}

control_codes! {
    pub enum JobStatus: "status of a job" {
        Running = "running",
        /// The controller died before the job had a result.
        Interrupted = "interrupted",
        /// The controller died after the job had a result, and before applying it.
        Unapplied = "unapplied",
        Completed = "completed",
    }

    /// How a job ended: with success, or with a class of [`Fault`].
    pub enum Ending: "outcome" {
        Success = "success",
        /// The work or the role is at fault. Only this ending uses up an attempt.
        Item = "item",
        Capacity = "capacity",
        Environment = "environment",
        Superseded = "superseded",
    }

    /// Why a job did not succeed.
    pub enum Fault: "fault" {
        ResultInvalid = "result_invalid",
        EffectRefused = "effect_refused",
        RoleFailed = "role_failed",
        NoChange = "no_change",
        TimedOut = "timed_out",
        RateLimited = "rate_limited",
        NotStarted = "not_started",
        SetupFailed = "setup_failed",
        NoVerdict = "no_verdict",
        ControllerFailed = "controller_failed",
        Interrupted = "interrupted",
        ItemChanged = "item_changed",
    }
}

impl Fault {
    pub fn class(self) -> Ending {
        use Fault::*;
        match self {
            ResultInvalid | EffectRefused | RoleFailed | NoChange | TimedOut => Ending::Item,
            RateLimited => Ending::Capacity,
            NotStarted | SetupFailed | NoVerdict | ControllerFailed => Ending::Environment,
            Interrupted | ItemChanged => Ending::Superseded,
        }
    }
}
