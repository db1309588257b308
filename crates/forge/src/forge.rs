//! The interface to one repository on a forge.

use belay_records::internal::control::{MergeMethod, StatusState};
use jiff::Timestamp;

use crate::{
    Comment, Dated, InlineComment, Issue, JobLog, Listing, NewPull, NewReview, Pull, Result,
    Review, Status, Thread,
};

/// How fresh a cached reply must be: it is used if the forge confirmed it at or after this time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Since(pub Timestamp);

impl Since {
    /// Accepts no cached reply without asking the forge.
    pub const NOW: Self = Self(Timestamp::MAX);
}

/// Reads and writes one repository on a forge.
///
/// A list is either complete or an error, unless it is a [`Listing`]. A write that may have
/// happened is never retried.
pub trait Forge: Send + Sync {
    /// The open pull requests, most recently updated first.
    fn open_pulls(&self, since: Since) -> Listing<Pull>;
    /// The open issues, without pull requests.
    fn open_issues(&self, since: Since) -> Listing<Issue>;
    fn pull(&self, number: u64, since: Since) -> Result<Dated<Pull>>;
    /// Reads an issue. The number of a pull request gives a "not found" error.
    fn issue(&self, number: u64, since: Since) -> Result<Dated<Issue>>;
    /// The commit that a branch is at, or `None` if there is no such branch.
    fn branch(&self, name: &str, since: Since) -> Result<Dated<Option<String>>>;
    /// The comments on an issue or a pull request, oldest first.
    fn comments(&self, number: u64, since: Since) -> Result<Dated<Vec<Comment>>>;
    /// The submitted reviews of a pull request, oldest first.
    fn reviews(&self, number: u64, since: Since) -> Result<Dated<Vec<Review>>>;
    /// The inline comments of one review, without those that the forge shows as resolved.
    fn inline_comments(
        &self,
        number: u64,
        review: u64,
        since: Since,
    ) -> Result<Dated<Vec<InlineComment>>>;

    /// The logs of the failed jobs of the forge's own CI on a commit, of those that `is_wanted` by name.
    fn failed_job_logs(
        &self,
        commit: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<JobLog>>;

    /// The latest state of each status and check run of a commit.
    fn statuses(&self, commit: &str, since: Since) -> Result<Dated<Vec<Status>>>;
    /// Who last added this label, and when.
    fn labelled_by(
        &self,
        number: u64,
        label: &str,
        since: Since,
    ) -> Result<Dated<Option<(String, Timestamp)>>>;
    /// Whether this account can push. One that does not exist cannot.
    fn can_write(&self, login: &str, since: Since) -> Result<bool>;
    /// The login of the token's account, or `None` if the token is an app's or a CI job's.
    fn account(&self, since: Since) -> Result<Option<String>>;
    /// The unresolved review threads. It is empty on a forge that cannot resolve threads.
    fn open_threads(&self, number: u64) -> Result<Vec<Thread>>;

    fn open_pull(&self, pull: &NewPull) -> Result<Pull>;
    /// Replaces a pull request's description.
    fn describe_pull(&self, number: u64, body: &str) -> Result<()>;

    fn comment(&self, number: u64, body: &str) -> Result<Comment>;
    fn edit_comment(&self, id: u64, body: &str) -> Result<Comment>;
    /// Submits a review as a comment, which neither approves nor blocks.
    fn submit_review(&self, number: u64, review: &NewReview) -> Result<()>;
    fn resolve_thread(&self, thread: &Thread) -> Result<()>;
    fn set_status(
        &self,
        commit: &str,
        name: &str,
        state: StatusState,
        description: &str,
    ) -> Result<()>;
    /// Adds a label to an item, and first creates the label if need be.
    fn add_label(&self, number: u64, label: &str) -> Result<()>;
    /// Removes a label from an item, if the item has it.
    fn remove_label(&self, number: u64, label: &str) -> Result<()>;
    /// Merges a pull request at once, but only if `head` is still its head.
    fn merge(&self, number: u64, head: &str, method: MergeMethod) -> Result<()>;
}
