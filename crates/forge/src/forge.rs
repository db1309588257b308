//! What Belay asks of a forge, about one repository.

use belay_records::internal::control::{MergeMethod, StatusState};
use jiff::Timestamp;

use crate::{
    Comment, Dated, Issue, Listing, NewPull, NewReview, Pull, Result, Review, Status, Thread,
};

/// A kept reply that the forge gave or confirmed at or after this is used without asking again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Since(pub Timestamp);

impl Since {
    /// Always ask.
    pub const NOW: Self = Self(Timestamp::MAX);
}

/// A list is read whole or is an error, unless it is a [`Listing`]. A write is sent once, and never
/// again by itself.
pub trait Forge: Send + Sync {
    /// The most recently updated first.
    fn open_pulls(&self, since: Since) -> Listing<Pull>;
    /// Without pull requests.
    fn open_issues(&self, since: Since) -> Listing<Issue>;
    fn pull(&self, number: u64, since: Since) -> Result<Dated<Pull>>;
    /// A pull request is not found.
    fn issue(&self, number: u64, since: Since) -> Result<Dated<Issue>>;
    /// Its commit; `None` if there is no such branch.
    fn branch(&self, name: &str, since: Since) -> Result<Dated<Option<String>>>;
    /// Of an issue or a pull request, oldest first.
    fn comments(&self, number: u64, since: Since) -> Result<Dated<Vec<Comment>>>;
    /// Those that were submitted, oldest first.
    fn reviews(&self, number: u64, since: Since) -> Result<Dated<Vec<Review>>>;
    /// The latest of each status and check run, each judged by itself.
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
    /// The token's own; `None` for one that belongs to an app or to a CI job.
    fn account(&self, since: Since) -> Result<Option<String>>;
    /// Those that are not resolved. Empty where the forge cannot resolve any.
    fn open_threads(&self, number: u64) -> Result<Vec<Thread>>;

    fn open_pull(&self, pull: &NewPull) -> Result<Pull>;
    fn comment(&self, number: u64, body: &str) -> Result<Comment>;
    fn edit_comment(&self, id: u64, body: &str) -> Result<Comment>;
    /// As a comment: it neither approves nor blocks.
    fn submit_review(&self, number: u64, review: &NewReview) -> Result<()>;
    fn resolve_thread(&self, thread: &Thread) -> Result<()>;
    fn set_status(
        &self,
        commit: &str,
        name: &str,
        state: StatusState,
        description: &str,
    ) -> Result<()>;
    /// Adds it, creating it if need be; or removes it, if it is there.
    fn set_label(&self, number: u64, label: &str, is_set: bool) -> Result<()>;
    /// Now, and only if `head` is still its head.
    fn merge(&self, number: u64, head: &str, method: MergeMethod) -> Result<()>;
}
