//! The errors of this crate.

use std::path::PathBuf;
use std::{fmt, io};

use crate::{BlobError, GitId, RepoPath, SkipReason};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a worktree or its repository could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read the git repository: {0}")]
    Repository(String),
    #[error("git's index cannot be read: {0}")]
    CorruptIndex(String),
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("neither git nor the store has the content of {}", list(.0))]
    ContentMissing(Vec<RepoPath>),
    #[error("git here lacks the tree {0}, so a commit that the run was on has not been fetched")]
    TreeMissing(GitId),
    #[error("the changes conflict in {}", list(.0))]
    Conflict(Vec<RepoPath>),
    #[error("this would overwrite what Belay has not stored: {}", list_obstacles(.0))]
    InTheWay(Vec<(RepoPath, Obstacle)>),
    #[error("{0} changed while Belay was at work")]
    ChangedMeanwhile(RepoPath),
    #[error("a stored snapshot cannot be read: {0}")]
    BadSnapshot(String),
    #[error("`git {command}` failed: {message}")]
    GitCommand { command: String, message: String },
    /// Holds what the hook printed.
    #[error("a git hook refused the commit: {0}")]
    CommitRefused(String),
    #[error(transparent)]
    Blobs(#[from] BlobError),
}

impl Error {
    pub(crate) fn repository(error: impl std::error::Error) -> Self {
        Self::Repository(with_causes(&error))
    }

    pub(crate) fn reading<E: Into<io::Error>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |source| Self::Read {
            path: path.into(),
            source: source.into(),
        }
    }

    pub(crate) fn writing<E: Into<io::Error>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |source| Self::Write {
            path: path.into(),
            source: source.into(),
        }
    }
}

pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.dedup();
    messages.join(": ")
}

fn list(items: &[impl ToString]) -> String {
    const SHOWN: usize = 20;
    let names: Vec<_> = items.iter().take(SHOWN).map(ToString::to_string).collect();
    match items.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn list_obstacles(obstacles: &[(RepoPath, Obstacle)]) -> String {
    let describe = |(path, obstacle): &(RepoPath, Obstacle)| format!("{path} ({obstacle})");
    list(&obstacles.iter().map(describe).collect::<Vec<_>>())
}

/// Why a file cannot be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Ignored,
    Skipped(SkipReason),
    CaseCollision,
    /// A file that stays is where a folder must go, or inside a folder that must go.
    Occupied,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ignored => "ignored",
            Self::Skipped(reason) => reason.explanation(),
            Self::CaseCollision => "differs from another path only in case",
            Self::Occupied => "in the way of a file or folder to be restored",
        })
    }
}
