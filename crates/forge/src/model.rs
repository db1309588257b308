//! What both forges have in common. Any text in it is anyone's. Logins are in lower case, and a
//! commit is always hex digits.

use belay_records::internal::control::{Evidence, ItemState};
use jiff::Timestamp;

use crate::Error;

#[derive(Debug, Clone)]
pub struct Dated<T> {
    pub value: T,
    /// When the forge last gave or confirmed it; of several replies, the oldest.
    pub at: Timestamp,
}

/// As much of a list as could be read.
#[derive(Debug, Clone)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub at: Timestamp,
    /// Why it is not whole.
    pub gap: Option<Error>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Issue {
    pub number: u64,
    pub state: ItemState,
    pub title: String,
    pub body: String,
    /// Empty for a deleted account.
    pub author: String,
    pub labels: Vec<String>,
    pub updated_at: Timestamp,
    pub url: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Pull {
    pub issue: Issue,
    pub is_draft: bool,
    pub head: String,
    pub branch: String,
    /// Its head is no branch of this repository.
    pub is_from_fork: bool,
    pub base: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    pub author: String,
    pub stance: Stance,
    /// The forge counts its author among the repository's own people.
    pub is_official: bool,
    /// The head that it was given on.
    pub commit: String,
    pub body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stance {
    Approves,
    RequestsChanges,
    Comments,
    Dismissed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    pub name: String,
    /// `Missing` while it is pending, and `Unreadable` for a state that is not known.
    pub state: Evidence,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Thread {
    pub id: String,
    /// Of its first comment.
    pub body: String,
}

#[derive(Debug, Clone)]
pub struct NewPull {
    pub title: String,
    pub body: String,
    pub branch: String,
    pub base: String,
}

#[derive(Debug, Clone)]
pub struct NewReview {
    pub commit: String,
    pub body: String,
    pub remarks: Vec<Remark>,
}

/// On a line of the new file that the diff shows.
#[derive(Debug, Clone)]
pub struct Remark {
    pub path: String,
    pub line: u32,
    pub body: String,
}
