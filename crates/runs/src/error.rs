//! What can go wrong with closing, reporting on or importing a run.

use std::path::PathBuf;

use belay_records::Slug;
use belay_records::internal::text;
use belay_worktree::{GitId, RepoPath};

pub type Result<T> = std::result::Result<T, Error>;

/// An error of this crate. It displays its cause; the binary adds a code and a hint.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    History(#[from] belay_history::Error),
    #[error(transparent)]
    Evidence(#[from] belay_evidence::Error),
    #[error(transparent)]
    Review(#[from] belay_review::Error),
    #[error("`belay recover` was cut short here")]
    RecoveryUnfinished,
    #[error("there is no spare copy of a project at {}", dir.display())]
    NoSpareCopy {
        dir: PathBuf,
        /// The roots of the lost projects of which there is one.
        lost: Vec<PathBuf>,
    },
    #[error("the checks passed with an agent's changes to {}, which git ignores, so no clone has them", text::list(.0))]
    IgnoredSource(Vec<String>),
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
    #[error("there is nothing to resume: no file has been edited since the conversation began")]
    NothingEdited,
    #[error("there is no {0}, and no such bundle was imported")]
    NoBundle(String),
    #[error("{0}")]
    InvalidDocument(String),
    #[error("step {step} did not capture {path}: {why}")]
    NotCaptured {
        path: RepoPath,
        step: u32,
        why: &'static str,
    },
    #[error("{path} {why}")]
    NoLines {
        path: RepoPath,
        why: crate::why::NoLines,
    },
    #[error("{path} has no line {line}: it has {}", text::count(*count as usize, "line"))]
    NoSuchLine {
        path: RepoPath,
        line: u32,
        count: u32,
    },
    #[error("there is no commit here to say the writers of")]
    NoCommits,
    #[error("{} is not an empty folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("a bundle names the commit it closes, and there is none here")]
    NoCommit,
    #[error("the work is not committed: {}", text::list(.0))]
    Uncommitted(Vec<RepoPath>),
    #[error("{0} is already closed")]
    AlreadyClosed(Slug),
    #[error("not every check is fresh and passing: {}", unmet.join("; "))]
    ChecksNotPassing { unmet: Vec<String>, is_flaky: bool },
    #[error("the task's `--accept {command}` is not passing: {summary}")]
    NotAccepted {
        slug: Slug,
        command: String,
        summary: String,
    },
    #[error("an agent {} in belay.toml, and no person has approved that", .0.join(", "))]
    Unapproved(Vec<String>),
    #[error("the receipt {0} is damaged")]
    DamagedReceipt(belay_records::ReceiptId),
}

belay_history::wraps_history_error!(Error);

belay_history::wraps_history_error!(Error: belay_spare::Error);
