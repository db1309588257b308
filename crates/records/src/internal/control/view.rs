//! The feed's documents: the result of a pass, as commands and pages show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Actor, Attention, Choice, ContentId, Gap, Intent, Item, JobId, PassId, Path, Question, Reason,
    Release, State, Tag, Time, Token, Url,
};
use crate::DocumentKind;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ViewMeta {
    pub schema: Tag<{ DocumentKind::ViewMeta as usize }>,
    pub pass: PassId,
    pub release: Release,
    pub now: Time,
    /// Null if that could not be read.
    pub paused: Option<bool>,
    pub active_runs: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ViewItems {
    pub schema: Tag<{ DocumentKind::ViewItems as usize }>,
    pub pass: PassId,
    pub release: Release,
    /// What needs a person comes first.
    pub items: Vec<ViewItem>,
    /// Why a forge's pull requests and issues are missing, or some of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ViewItem {
    pub item: Item,
    pub state: State,
    pub reason: Reason,
    pub attention: Attention,
    pub evidence: Vec<Token>,
    pub next_actor: Actor,
    pub decision_required: Option<DecisionRequired>,
    pub content_id: Option<ContentId>,
    /// Since it last moved.
    pub age_hours: f64,
    /// These three are since its allowance was last renewed.
    pub attempts: Vec<Attempts>,
    pub runs: u32,
    pub cost_usd: Option<f64>,
    /// The jobs that they count.
    pub sources: Vec<JobId>,
    pub url: Option<Url>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<Path>,
    pub untrusted: Untrusted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecisionRequired {
    pub question: Question,
    #[schemars(length(min = 1))]
    pub choices: Vec<Choice>,
    pub evidence: Vec<Token>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attempts {
    pub intent: Intent,
    pub count: u32,
}

/// Anyone may have written this. Show it as text, and decide nothing by it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Untrusted {
    pub title: Option<String>,
}
