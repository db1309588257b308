//! The facts about one item that the kernel decides on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Act, Category, ContentId, ForgeFacts, Item, Path, RoleName, Severity, Tag, Time, Token,
};
use crate::internal::shape::one_of;
use crate::{DocumentKind, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Facts {
    pub schema: Tag<{ DocumentKind::Facts as usize }>,
    pub item: Item,
    pub state: ItemState,
    pub presence: Presence,
    /// The Role that it was handed to. With none, the controller edits nothing.
    pub author: Option<RoleName>,
    /// The controller opened it, in a worktree of its own.
    pub is_task: bool,
    pub worker: Option<Worker>,
    pub is_held: bool,
    pub is_gated: bool,
    pub is_recording_broken: bool,
    /// Its agent ended badly, and nothing has been said or done since.
    pub is_interrupted: bool,
    /// Git has begun a merge, a rebase or the like, and not finished.
    pub is_in_operation: bool,
    /// Its run is closed, and the default branch does not have its work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unmerged: bool,
    /// The requests for changes that its author has yet to carry out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<Token>,
    /// Its author was given all of those, and changed nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_revision_declined: bool,
    /// How many of its jobs came before a person last renewed its allowance, less one that was
    /// then running or unapplied.
    pub renewed_after: Option<u32>,
    /// Since its last job, a person's answer, or an edit that was not the act's own.
    pub acts: Vec<ActCount>,
    /// Null if it was not looked at, or could not be read.
    pub change: Option<Change>,
    /// For a pull request, an issue, or a run that a pull request has the work of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge: Option<ForgeFacts>,
    pub updated_at: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActCount {
    pub act: Act,
    pub count: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub content_id: ContentId,
    pub diff: Diff,
    pub is_committed: bool,
    /// The default branch has commits that the change does not build on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_behind: bool,
    /// The paths that conflict with the default branch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Path>,
    /// The changed paths that are protected.
    pub protected_paths: Vec<Path>,
    /// How many tests the change has removed, skipped or edited until they passed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub lost_tests: u32,
    /// What a person has accepted, as it is now.
    pub approved: Vec<Concern>,
    pub checks: Vec<CheckFact>,
    /// The task's own criteria.
    pub acceptance: Vec<CheckFact>,
    /// One for each reviewing Role that the change concerns.
    pub reviews: Vec<ReviewFact>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    pub files: u32,
    pub lines: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckFact {
    pub name: Token,
    pub state: Evidence,
    pub receipt: Option<Token>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewFact {
    pub role: RoleName,
    pub is_readable: bool,
    /// The round or the job that reviewed the present content, and its verdict.
    pub id: Option<Token>,
    pub verdict: Option<Verdict>,
    /// The worst verdict that the repository accepts, if it says.
    pub required: Option<Verdict>,
    pub findings: Vec<OpenFinding>,
    /// The only ground for its WARN was findings that their owners have dismissed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_settled: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenFinding {
    pub id: Token,
    pub severity: Severity,
    pub category: Category,
    /// The role that is to settle it, if it is contested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<RoleName>,
}

schema_of!(Verdict, one_of(Verdict::NAMES));

control_codes! {
    pub enum ItemState: "state of an item" {
        Open = "open",
        Closed = "closed",
        Merged = "merged",
    }

    /// Whether an item's files are checked out, so that they can be judged.
    pub enum Presence: "presence" {
        Present = "present",
        /// Its worktree holds another run or branch.
        SetAside = "set_aside",
        /// Its worktree is gone.
        Missing = "missing",
    }

    /// Who is working on an item right now.
    pub enum Worker: "worker" {
        Controller = "controller",
        Agent = "agent",
    }

    /// Something about a change that a person can approve.
    pub enum Concern: "concern" {
        ProtectedPaths = "protected_paths",
        Size = "size",
        LostTests = "lost_tests",
        Review = "review",
    }

    /// The state of a check on the item's present content.
    pub enum Evidence: "state of a check" {
        Passed = "passed",
        Failed = "failed",
        Flaky = "flaky",
        /// It has not run on this content.
        Missing = "missing",
        Skipped = "skipped",
        Cancelled = "cancelled",
        Unreadable = "unreadable",
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}
