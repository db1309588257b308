//! The data types that both forges share. Their text is untrusted. Logins are in lower case, and a
//! commit id is always hex digits.

use belay_records::internal::control::{Evidence, ItemState};
use jiff::Timestamp;

use crate::Error;

/// A value read from a forge, with its age.
#[derive(Debug, Clone)]
pub struct Dated<T> {
    pub value: T,
    /// When the forge last sent or confirmed the value. For several replies, it is the oldest time.
    pub at: Timestamp,
}

/// As much of a list as could be read.
#[derive(Debug, Clone)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub at: Timestamp,
    /// Why the list is incomplete, if it is.
    pub gap: Option<Error>,
}

/// An issue, or the fields that a pull request shares with one.
#[derive(Debug, Clone, PartialEq)]
pub struct Issue {
    pub number: u64,
    pub state: ItemState,
    pub title: String,
    pub body: String,
    /// The author's login, which is empty for a deleted account.
    pub author: String,
    pub labels: Vec<String>,
    pub updated_at: Timestamp,
    pub url: String,
}

/// A pull request.
#[derive(Debug, Clone, PartialEq)]
pub struct Pull {
    pub issue: Issue,
    pub is_draft: bool,
    pub head: String,
    pub branch: String,
    /// Whether its head is outside this repository's branches.
    pub is_from_fork: bool,
    pub base: String,
}

/// A comment in the conversation of an issue or a pull request.
#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
}

/// A submitted review of a pull request.
#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    pub id: u64,
    pub author: String,
    pub stance: Stance,
    /// Whether the forge counts the author as an owner, member or collaborator of the repository.
    pub is_official: bool,
    /// The commit that was reviewed.
    pub commit: String,
    pub body: String,
}

/// A submitted review's comment on a part of the diff.
#[derive(Debug, Clone, PartialEq)]
pub struct InlineComment {
    pub id: u64,
    pub author: String,
    pub path: String,
    /// The part of the diff that ends with the line it is on.
    pub hunk: String,
    pub body: String,
}

/// The end of the log of a CI job that has failed.
#[derive(Debug, Clone, PartialEq)]
pub struct JobLog {
    pub name: String,
    pub end: String,
}

/// What a review says about merging.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    Approves,
    RequestsChanges,
    Comments,
    Dismissed,
}

/// A commit status or a check run.
#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    pub name: String,
    /// `Missing` while it is pending, and `Unreadable` for a state that is not known.
    pub state: Evidence,
    /// What its reporter says of it.
    pub description: String,
}

/// A thread of review comments.
#[derive(Debug, Clone, PartialEq)]
pub struct Thread {
    pub id: String,
    /// The text of its first comment.
    pub body: String,
}

/// A pull request to open, from `branch` into `base`.
#[derive(Debug, Clone)]
pub struct NewPull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
}

/// A review to submit.
#[derive(Debug, Clone)]
pub struct NewReview {
    pub commit: String,
    pub body: String,
    pub remarks: Vec<Remark>,
}

/// A review comment on one line of the new file. The line must be in the diff.
#[derive(Debug, Clone)]
pub struct Remark {
    pub path: String,
    pub line: u32,
    pub body: String,
}

impl Issue {
    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| is_same_label(label, name))
    }
}

/// GitHub ignores case in labels. Gitea does not, but people who type them there do.
pub(crate) fn is_same_label(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}
