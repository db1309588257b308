//! What can go wrong with a run.

mod advice;
mod code;

use std::io;
use std::path::PathBuf;

use belay_records::Slug;
use belay_store as store;
use belay_worktree::{self as worktree, BlobError, GitId, Operation, RepoPath};

pub use self::code::ErrorCode;
use crate::{CheckName, Secret, text};

pub type Result<T> = std::result::Result<T, Error>;

/// Each has a cause, which it displays, a [code](Error::code) and a [next step](Error::hint).
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Worktree(worktree::Error),
    #[error(transparent)]
    Remote(#[from] store::RemoteError),
    #[error("{}", wanted.as_ref().map_or("no remote is chosen".to_owned(), |name| format!("there is no remote called {name}")))]
    NoRemote {
        wanted: Option<String>,
        known: Vec<String>,
    },
    #[error("your configuration names no database for a team")]
    NoTeam,
    #[error("no run called {name} was pushed for {place}")]
    NotOnRemote { name: Slug, place: String },
    #[error("there is nothing to push: no file has been edited since the conversation began")]
    NothingToPush,
    #[error("an entry of the run's journal is over 32 MiB, the limit for a push")]
    TooLargeToPush,
    #[error("nothing was pushed, since there may be a secret in {}", text::list(.0))]
    Secrets(Vec<Secret>),
    #[error("nothing was pushed, since a step names the file {0}, whose name may have a secret")]
    SecretInName(String),
    #[error("the checks passed with an agent's changes to {}, which git ignores, so no clone has them", text::list(.0))]
    IgnoredSource(Vec<String>),
    #[error("{} is closed, so no step of it has the later edits to {}", .0, text::list(.1))]
    EditedSinceClose(Slug, Vec<RepoPath>),
    #[error("another machine has pushed {0} since")]
    PushedElsewhere(Slug),
    #[error("{0} was recorded in while it was being pulled")]
    RecordedMeanwhile(Slug),
    #[error("a run, branch or folder of your own is called {0}")]
    NameTaken(Slug),
    #[error("{0} was pulled, and has no worktree here")]
    RunAway(Slug),
    #[error("git here lacks {}", text::list(commits))]
    CommitsMissing {
        commits: Vec<GitId>,
        branch: Option<String>,
    },
    #[error(
        "step {step} of {run} has files that were not pushed: {}",
        text::list(files)
    )]
    FilesNotPushed {
        run: Slug,
        step: u32,
        files: Vec<RepoPath>,
    },
    #[error("{0}")]
    Config(String),
    #[error("{cause}")]
    Usage { cause: String, hint: String },
    #[error("no run has been recorded here")]
    NoRun,
    #[error("there is nothing to resume: no file has been edited since the conversation began")]
    NothingEdited,
    #[error("there is no run called {0}")]
    UnknownRun(Slug),
    #[error("{0} has only imported checkpoints, which hold no files")]
    OnlyImported(Slug),
    #[error("there is no {0}, and no such bundle was imported")]
    NoBundle(String),
    #[error("{0}")]
    InvalidDocument(String),
    #[error("{0} is being recorded in another worktree")]
    RunElsewhere(Slug),
    #[error("{0} belongs to another branch")]
    RunOnOtherBranch(Slug),
    #[error("{run} has no step {step}")]
    UnknownStep { run: Slug, step: String, last: u32 },
    #[error("more than one checkpoint id starts with {0}")]
    AmbiguousStep(String),
    #[error("{0} is outside the worktree")]
    PathOutside(PathBuf),
    #[error("there is no {path} {place}")]
    UnknownPath { path: RepoPath, place: String },
    #[error("step {step} did not capture {path}: {why}")]
    NotCaptured {
        path: RepoPath,
        step: u32,
        why: &'static str,
    },
    #[error("step {step} {why}, so undoing all of it could reverse someone else's work")]
    NeedsPaths { step: u32, why: &'static str },
    #[error("the run's changes conflict with commits that arrived later, in {}", text::list(.0))]
    UpstreamConflict(Vec<RepoPath>),
    #[error("a git {0} is in progress")]
    OperationInProgress(Operation),
    #[error("the worktree changed after the plan was shown")]
    PlanOutdated,
    #[error("the worktree is only partly restored: {0}")]
    PartlyRestored(Box<Error>),
    #[error("the files are restored, but no step could be taken afterwards: {0}")]
    RestoredUnrecorded(Box<Error>),
    #[error("the {0} was cut short, and HEAD has moved since")]
    MovedSinceRestore(crate::Cause),
    #[error(
        "`belay gc` has thinned step {step} of {run}, so the store lacks {}",
        text::list(files)
    )]
    Thinned {
        run: Slug,
        step: u32,
        files: Vec<RepoPath>,
    },
    #[error("the record of step {step} of {run} is damaged, so its files are not known")]
    StepDamaged { run: Slug, step: u32 },
    #[error("step {0} is lost, so it is not known which of the commits since are other people's")]
    LostBetween(u32),
    #[error("gc needs the limits of every worktree, and that of .git/{0} is not where git has it")]
    WorktreeNotFound(String),
    #[error("{0} has had no rewind or undo")]
    NeverRestored(Slug),
    #[error("{} is not an empty folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("this is for a person to decide, not for an agent or a recorded program")]
    NotAPerson,
    #[error("a bundle names the commit it closes, and there is none here")]
    NoCommit,
    #[error("the work is not committed: {}", text::list(.0))]
    Uncommitted(Vec<RepoPath>),
    #[error("{0} is already closed")]
    AlreadyClosed(Slug),
    #[error("no check is declared")]
    NoChecks,
    #[error("belay.toml declares no check called {name}")]
    UnknownCheck {
        name: CheckName,
        declared: Vec<CheckName>,
    },
    #[error("no single receipt has an id that starts with {0}")]
    UnknownReceipt(String),
    #[error("git has no commit called {0}")]
    UnknownRevision(String),
    #[error("no step of {0} has passed every check")]
    NeverGreen(Slug),
    #[error("not every check is fresh and passing: {}", unmet.join("; "))]
    ChecksNotPassing { unmet: Vec<String>, is_flaky: bool },
    #[error("an agent {} in belay.toml, and no person has approved that", .0.join(", "))]
    Unapproved(Vec<String>),
    #[error("the receipt {0} is damaged")]
    DamagedReceipt(belay_records::ReceiptId),
    #[error("interrupted")]
    Interrupted,
    #[error("the signing key cannot be used: {0}")]
    Key(String),
    #[error("{0}")]
    Signers(String),
    #[error("{0} belongs to another run")]
    BundleExists(RepoPath),
    #[error("{cause}")]
    NoModel { cause: String, hint: String },
    #[error("{cause}")]
    UnknownPreset { cause: String, hint: String },
    #[error("there is nothing to review: {0}")]
    NothingToReview(String),
    #[error("there is nothing to review: {0}")]
    EmptySubject(String),
    #[error("{0} is over 4 MiB, the limit for one review")]
    ReviewTooLarge(String),
    #[error("there is no review called {0}")]
    UnknownReview(String),
    #[error("{0} has had no review")]
    NeverReviewed(Slug),
    #[error("{cause}")]
    ReviewUnmet { cause: String, hint: &'static str },
    #[error("another review of {0} is under way")]
    ReviewRunning(Slug),
    #[error("another round, {0}, has reached a verdict since this one began")]
    ReviewSuperseded(belay_council::RoundId),
    #[error("belay.toml requires a review with {required}, and the review is: {summary}")]
    ReviewNotPassing {
        required: belay_records::Verdict,
        summary: String,
    },
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<belay_council::Error> for Error {
    fn from(error: belay_council::Error) -> Self {
        match error {
            belay_council::Error::NoModel { cause, hint } => Self::NoModel { cause, hint },
            belay_council::Error::UnknownPreset { cause, hint } => {
                Self::UnknownPreset { cause, hint }
            }
            belay_council::Error::Request { cause, hint } => Self::Usage { cause, hint },
            belay_council::Error::Host(inner) => match inner.downcast() {
                Ok(error) => *error,
                Err(other) => store::Error::Source(io::Error::other(other)).into(),
            },
        }
    }
}

impl From<worktree::Error> for Error {
    fn from(error: worktree::Error) -> Self {
        match error {
            worktree::Error::Blobs(BlobError::Store(inner)) => match inner.downcast() {
                Ok(error) => Self::Store(*error),
                Err(other) => Self::Worktree(BlobError::Store(other).into()),
            },
            other => Self::Worktree(other),
        }
    }
}

impl Error {
    pub fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let (cause, hint) = (cause.into(), hint.into());
        Self::Usage { cause, hint }
    }

    pub fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::File { path, source }
    }

    pub fn code(&self) -> ErrorCode {
        self.advice().0
    }

    /// Whether a pull of other runs can go on after it.
    pub fn is_of_one_run(&self) -> bool {
        matches!(
            self.code(),
            ErrorCode::RemoteDamaged | ErrorCode::RemoteNewer | ErrorCode::Conflict
        )
    }

    /// What to do next.
    pub fn hint(&self) -> String {
        self.advice().1
    }
}
