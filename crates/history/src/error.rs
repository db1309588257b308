//! What can go wrong with a run and its steps.

use std::io;
use std::path::PathBuf;

use belay_records::Slug;
use belay_records::internal::text;
use belay_store as store;
use belay_worktree::{self as worktree, BlobError, Operation, RepoPath};

use crate::config::checks::CheckName;
use crate::step::Cause;
use crate::step_ref::{TurnNumber, TurnRange};

pub type Result<T> = std::result::Result<T, Error>;

/// An error of this crate. It displays its cause; the binary adds a code and a hint.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Worktree(worktree::Error),
    #[error("the spare copy cannot be used: {0}")]
    Spare(#[from] belay_spare::Error),
    #[error("{0} was pulled, and has no worktree here")]
    RunAway(Slug),
    #[error("{0}")]
    Config(String),
    #[error("{cause}")]
    Usage { cause: String, hint: String },
    #[error("this branch has no current run")]
    NoRun,
    #[error("there is no run called {0}")]
    UnknownRun(Slug),
    #[error("{0} has only imported checkpoints, which hold no files")]
    OnlyImported(Slug),
    #[error("{0} was imported from a transcript, so its steps have no snapshot of the files")]
    NoSnapshot(Slug),
    #[error("{0} is being recorded in another worktree")]
    RunElsewhere(Slug),
    #[error("{0} belongs to another branch")]
    RunOnOtherBranch(Slug),
    #[error("{run} has no step {step}")]
    UnknownStep { run: Slug, step: String, last: u32 },
    #[error("{run} has no turn {turn}")]
    UnknownTurn {
        run: Slug,
        turn: TurnNumber,
        count: u32,
    },
    #[error("no turn of {0} has changes left to undo")]
    NothingToUndo(Slug),
    #[error(
        "{turns} cannot be undone, because other work changed the same lines of {}",
        text::list(paths)
    )]
    TurnConflict {
        turns: TurnRange,
        /// The step before the first of theirs.
        before: u32,
        paths: Vec<RepoPath>,
    },
    #[error("{turn} cannot be undone, because {path} cannot be brought back: {why}")]
    TurnLeft {
        turn: TurnNumber,
        path: RepoPath,
        why: &'static str,
    },
    #[error("more than one checkpoint id starts with {0}")]
    AmbiguousStep(String),
    #[error("{0} is outside the worktree")]
    PathOutside(PathBuf),
    #[error("there is no {path} {place}")]
    UnknownPath { path: RepoPath, place: String },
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
    MovedSinceRestore(Cause),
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
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("this is for a person to decide, not for an agent or a recorded program")]
    NotAPerson,
    #[error("no check is declared")]
    NoChecks,
    #[error("belay.toml declares no check called {name}")]
    UnknownCheck {
        name: CheckName,
        declared: Vec<CheckName>,
    },
    #[error("git has no commit called {0}")]
    UnknownRevision(String),
    #[error("no step of {0} has passed every check")]
    NeverGreen(Slug),
    #[error("the signing key cannot be used: {0}")]
    Key(String),
    #[error("{0} belongs to another run")]
    BundleExists(RepoPath),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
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
    /// An error in a command's arguments, with a hint on how to correct it.
    pub fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        let cause = cause.into();
        let hint = hint.into();
        Self::Usage { cause, hint }
    }

    /// Returns a `map_err` function for I/O errors on the file at `path`.
    pub fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::File { path, source }
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Store(store::Error::ReadOnly(_)))
    }
}

/// Gives an error type that wraps this crate's the same conversions and constructors.
#[macro_export]
macro_rules! wraps_history_error {
    ($error:ty) => {
        $crate::wraps_history_error!($error: belay_store::Error, belay_worktree::Error, serde_json::Error);

        impl $error {
            pub fn usage(cause: impl Into<String>, hint: impl Into<String>) -> Self {
                $crate::Error::usage(cause, hint).into()
            }

            pub fn file(path: impl Into<std::path::PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
                let wrap = $crate::Error::file(path);
                |source| wrap(source).into()
            }
        }
    };
    ($error:ty: $($source:ty),+) => {
        $(impl From<$source> for $error {
            fn from(error: $source) -> Self {
                $crate::Error::from(error).into()
            }
        })+
    };
}
