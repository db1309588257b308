//! The facts about an item's pull request or issue on a forge.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckFact, Read, Reason, Token};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgeFacts {
    pub reads: Vec<Read>,
    /// What else keeps it from moving, such as a write that has failed.
    pub gap: Option<Gap>,
    /// The commit that the forge has. An issue has none at first.
    pub head: Option<Token>,
    pub is_draft: bool,
    pub is_from_fork: bool,
    pub is_labelled: bool,
    /// The repository has the controller judge it.
    pub is_served: bool,
    /// Someone with write access stands behind its code and its text, as they are now.
    pub is_admitted: bool,
    /// The user's configuration lets this controller write there.
    pub may_write: bool,
    /// Those that count, without Belay's own.
    pub statuses: Vec<CheckFact>,
    pub are_changes_requested: bool,
    /// A person has answered `merge` for this head.
    pub is_merge_approved: bool,
    /// What Belay last said there of this head, unless an answer or a setting has outdated that.
    pub told: Option<Reason>,
    /// A worktree here goes on from this head.
    pub is_checked_out: bool,
    /// The forge has every commit, job and answer that is known here.
    pub is_in_step: bool,
    /// Its bundle is committed.
    pub is_sealed: bool,
}

impl ForgeFacts {
    /// Whether the item may be merged without asking, in a repository that has Belay merge by
    /// itself.
    pub fn may_merge_unasked(&self) -> bool {
        self.is_labelled && !self.is_from_fork
    }

    /// The first reason why a read from the forge, or else a write to it, is incomplete.
    pub fn first_gap(&self) -> Option<Gap> {
        self.reads.iter().find_map(|read| read.gap).or(self.gap)
    }
}

control_codes! {
    /// Why something on a forge is not known, or was not written.
    pub enum Gap: "gap" {
        /// The forge was not asked.
        Unread = "unread",
        Unreachable = "unreachable",
        BadToken = "bad_token",
        PermissionMissing = "permission_missing",
        RateLimited = "rate_limited",
        Incomplete = "incomplete",
        NotFound = "not_found",
        BranchMissing = "branch_missing",
        LedgerUnreadable = "ledger_unreadable",
        Refused = "refused",
    }

    pub enum ForgeKind: "kind of forge" {
        Github = "github",
        Gitea = "gitea",
    }

    pub enum MergeMethod: "merge method" {
        Merge = "merge",
        Squash = "squash",
        Rebase = "rebase",
    }

    /// The state of the commit status that Belay sets.
    pub enum StatusState: "state of a status" {
        Pending = "pending",
        Failure = "failure",
        Success = "success",
    }
}

impl From<Gap> for Reason {
    fn from(gap: Gap) -> Self {
        match gap {
            Gap::Unread => Self::ForgeUnread,
            Gap::Unreachable => Self::ForgeUnreachable,
            Gap::BadToken => Self::BadToken,
            Gap::PermissionMissing => Self::PermissionMissing,
            Gap::RateLimited => Self::ForgeRateLimited,
            Gap::Incomplete | Gap::NotFound => Self::ForgeIncomplete,
            Gap::BranchMissing => Self::BranchMissing,
            Gap::LedgerUnreadable => Self::LedgerUnreadable,
            Gap::Refused => Self::WriteRefused,
        }
    }
}
