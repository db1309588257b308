//! The kernel's decision on one item: its state, the reason, and what to do next.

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
    /// Where an item is in its lifecycle.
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

    /// How much an item needs a person's attention, the most pressing first.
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
        /// The controller does an [`Act`] itself.
        Act = "act",
        /// The controller starts a job.
        Admit = "admit",
    }

    /// Work that the controller does itself, without starting a job.
    pub enum Act: "act" {
        RunChecks = "run-checks",
        /// Apply a job's result that a crash left unapplied.
        Apply = "apply",
        /// Commit what is left in a worktree that the controller opened.
        Commit = "commit",
        /// Merge the default branch into a worktree that the controller opened.
        MergeBase = "merge-base",
        /// Check out the head commit from the forge in a worktree.
        CheckOut = "check-out",
        /// Update the forge to match that worktree.
        Publish = "publish",
        /// Close the run, so that its bundle is merged with it.
        Seal = "seal",
        Merge = "merge",
    }

    /// Who acts next on an item.
    pub enum Actor: "actor" {
        /// A person.
        Maintainer = "maintainer",
        /// The controller.
        Factory = "factory",
        Author = "author",
        /// A reviewer.
        Lens = "lens",
        /// The forge.
        Platform = "platform",
        Nobody = "nobody",
    }
}
