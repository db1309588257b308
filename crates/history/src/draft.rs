//! What a new step is to say, beyond what a scan finds.

use belay_records::{CheckpointId, Confidence, Narrative, Slug, Trigger};

use crate::lifecycle::Links;
use crate::step::{Author, Cause};

/// What a new step is to say, beyond what is observed.
#[derive(Debug, Clone)]
pub struct StepDraft {
    pub cause: Cause,
    pub trigger: Option<Trigger>,
    pub phase: Option<String>,
    pub narrative: Option<Narrative>,
    pub confidence: Option<Confidence>,
    pub id: Option<CheckpointId>,
    pub links: Option<Links>,
    /// By default, whoever has a tool running.
    pub author: Option<Author>,
    /// A name for the run, if it is new or hidden.
    pub topic: Option<Slug>,
    /// The step absorbs what moved while nobody was at work.
    pub takes_up_work: bool,
    /// It takes over a gate that is not resolved.
    pub is_gated: bool,
}

impl From<Cause> for StepDraft {
    fn from(cause: Cause) -> Self {
        Self {
            takes_up_work: matches!(cause, Cause::Start | Cause::BeforeCommand { .. }),
            is_gated: false,
            author: None,
            topic: None,
            cause,
            trigger: None,
            phase: None,
            narrative: None,
            confidence: None,
            id: None,
            links: None,
        }
    }
}
