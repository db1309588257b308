//! The content of a new step that comes from its caller, not from the scan.

use belay_records::{CheckpointId, Confidence, Narrative, Slug, Trigger};

use crate::lifecycle::Links;
use crate::step::{Author, Cause};

/// The fields of a new step that a scan cannot supply.
#[derive(Debug, Clone)]
pub struct StepDraft {
    pub cause: Cause,
    pub trigger: Option<Trigger>,
    pub phase: Option<String>,
    pub narrative: Option<Narrative>,
    pub confidence: Option<Confidence>,
    pub id: Option<CheckpointId>,
    pub links: Option<Links>,
    /// The step's author. `None` means whoever has a tool running.
    pub author: Option<Author>,
    /// A name for the run, if it is new or hidden.
    pub topic: Option<Slug>,
    /// True if work resumes with this step, which then records how the worktree had diverged.
    pub resumes_work: bool,
    /// True if the step inherits an unresolved gate from an imported run.
    pub is_gated: bool,
}

impl From<Cause> for StepDraft {
    fn from(cause: Cause) -> Self {
        Self {
            resumes_work: matches!(cause, Cause::Start | Cause::BeforeCommand { .. }),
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
