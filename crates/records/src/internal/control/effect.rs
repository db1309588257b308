//! The effects that a role may request, and the record of applying them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, JobId, NewFinding, Release, Tag, Token};
use crate::{DocumentKind, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Effect {
    /// Commit the worktree, with `body` as the message.
    Commit { id: Token, body: String },
    /// Add `body` to the run's notes.
    Comment { id: Token, body: String },
    SubmitReview {
        id: Token,
        verdict: Verdict,
        #[serde(default)]
        findings: Vec<NewFinding>,
        #[serde(default)]
        body: String,
    },
}

/// The fields that every [`Effect`] has.
pub struct Requested<'a> {
    pub id: &'a Token,
    pub permit: Permit,
    pub body: &'a str,
}

impl Effect {
    pub fn requested(&self) -> Requested<'_> {
        let (id, permit, body) = match self {
            Self::Commit { id, body } => (id, Permit::Commit, body),
            Self::Comment { id, body } => (id, Permit::Comment, body),
            Self::SubmitReview { id, body, .. } => (id, Permit::SubmitReview, body),
        };
        Requested { id, permit, body }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Applied {
    pub schema: Tag<{ DocumentKind::Applied as usize }>,
    pub run: JobId,
    pub release: Release,
    pub effects: Vec<AppliedEffect>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AppliedEffect {
    pub id: Token,
    #[serde(rename = "type")]
    pub kind: EffectType,
    pub state: EffectState,
    /// What was read back: a commit, a note or a review.
    pub key: Option<Token>,
    pub reason: Option<Refusal>,
}

control_codes! {
    /// A kind of effect that a role can be permitted to request.
    pub enum Permit: "effect" {
        Commit = "commit",
        Comment = "comment",
        SubmitReview = "submit_review",
    }

    /// The kind of an applied effect. It is a superset of [`Permit`].
    pub enum EffectType: "effect" {
        Commit = "commit",
        Comment = "comment",
        SubmitReview = "submit_review",
        CreateCheckRun = "create_check_run",
    }

    /// What became of a requested effect.
    pub enum EffectState: "state of an effect" {
        Applied = "applied",
        AlreadyApplied = "already_applied",
        Refused = "refused",
        Failed = "failed",
    }

    /// Why an effect was not applied.
    pub enum Refusal: "reason" {
        NotPermitted = "not_permitted",
        /// Another effect was refused, and a result is applied whole or not at all.
        OtherRefused = "other_refused",
        ItemHeld = "item_held",
        ItemClosed = "item_closed",
        ItemChanged = "item_changed",
        Paused = "paused",
        /// The controller commits only where it opened the worktree.
        NotOwnWorktree = "not_own_worktree",
        NothingToCommit = "nothing_to_commit",
        GitRefused = "git_refused",
        NotReadBack = "not_read_back",
    }
}

impl From<Permit> for EffectType {
    fn from(permit: Permit) -> Self {
        match permit {
            Permit::Commit => Self::Commit,
            Permit::Comment => Self::Comment,
            Permit::SubmitReview => Self::SubmitReview,
        }
    }
}
