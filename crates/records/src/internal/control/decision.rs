//! What the kernel says of one item.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ContentId, Intent, Item, Reason, RoleName, Tag, Token};
use crate::DocumentKind;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub schema: Tag<{ DocumentKind::Decision as usize }>,
    pub item: Item,
    pub state: State,
    pub reason: Reason,
    /// The jobs, checks, receipts, rounds or findings that the reason rests on.
    pub evidence: Vec<Token>,
    pub attention: Attention,
    pub outcome: Directive,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub admit: Option<Admission>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<Act>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    pub role: RoleName,
    pub intent: Intent,
    pub content_id: ContentId,
}

control_codes! {
    pub enum State: "state" {
        Draft = "draft",
        Verifying = "verifying",
        Addressing = "addressing",
        Adjudicating = "adjudicating",
        Converged = "converged",
        Queued = "queued",
        Merged = "merged",
        Held = "held",
        Closed = "closed",
        NotServed = "not_served",

        // Only an issue has these.
        New = "new",
        Triage = "triage",
        Ready = "ready",
        InProgress = "in_progress",
        InReview = "in_review",
        Done = "done",
        Declined = "declined",
    }

    /// The most pressing first.
    pub enum Attention: "attention" {
        NeedsYou = "needs_you",
        Failed = "failed",
        Ready = "ready",
        Review = "review",
        Working = "working",
        Stale = "stale",
        None = "none",
    }

    /// What the controller is to do.
    pub enum Directive: "outcome" {
        Nothing = "nothing",
        Defer = "defer",
        Hold = "hold",
        /// The controller does it itself.
        Act = "act",
        /// It starts a job.
        Admit = "admit",
    }

    pub enum Act: "act" {
        RunChecks = "run-checks",
        /// Apply a Result that a crash left behind.
        Apply = "apply",
        /// Commit what is left in a worktree that the controller opened.
        Commit = "commit",
        /// Bring a forge's head into a worktree.
        CheckOut = "check-out",
        /// Bring the forge in step with that worktree.
        Publish = "publish",
        /// Close the run, so that its bundle is merged with it.
        Seal = "seal",
        Merge = "merge",
    }

    pub enum Actor: "actor" {
        Maintainer = "maintainer",
        /// The controller.
        Factory = "factory",
        Author = "author",
        /// A reviewer.
        Lens = "lens",
        Platform = "platform",
        Nobody = "nobody",
    }
}
