//! The crate's error type.

pub(crate) mod forge_problem;

use belay_records::Slug;
use belay_records::internal::control::{Choice, Item, RoleName};
use belay_records::internal::text::list;
use belay_sync::bucket::error::RemoteError;
use belay_worktree::RepoPath;

use crate::{ItemName, Problem};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a pass, a job or an answer failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    History(#[from] belay_history::Error),
    #[error(transparent)]
    Evidence(#[from] belay_evidence::Error),
    #[error(transparent)]
    Review(#[from] belay_review::Error),
    #[error(transparent)]
    Runs(#[from] belay_runs::Error),
    #[error(transparent)]
    Sync(#[from] belay_sync::Error),
    /// A file on the base branch breaks a rule.
    #[error("{cause}")]
    Settings { cause: String, hint: String },
    #[error("there is no {what} called {name}")]
    UnknownRole {
        what: &'static str,
        name: RoleName,
        known: Vec<RoleName>,
    },
    /// Holds the names of the authors that the settings declare.
    #[error("no author is chosen, and no coding agent is on PATH")]
    NoAuthor(Vec<RoleName>),
    #[error(
        "work is judged by the default branch's settings, and there is no telling which branch that is"
    )]
    NoDefaultBranch,
    #[error("`belay drive` is at work on {0}")]
    BeingDriven(Slug),
    #[error("the role {role} needs {program}, which is not on PATH")]
    NoProgram { role: RoleName, program: String },
    #[error("{0} has no eval set")]
    NoEvals(RoleName),
    #[error("{choice} answers nothing that {item} is asking")]
    NotAsked {
        item: ItemName,
        choice: Choice,
        offered: Vec<Choice>,
    },
    #[error("its lease is lost: {0}")]
    LeaseLost(String),
    #[error("{0} is shared with the team")]
    Shared(Slug),
    #[error("{0} is not open")]
    NotOpen(Slug),
    #[error("{}", .0.message)]
    Forge(Problem),
    #[error("no forge is known for this repository's `origin`")]
    NoForge,
    #[error("your configuration does not let Belay write to {repo}")]
    NotWritable { repo: String, reply: Option<String> },
    #[error("#{0} is no open pull request or issue")]
    UnknownItem(u64),
    #[error("this run is Belay's work on {0}")]
    OfForge(Item),
    #[error("{0} has changed since then")]
    Moved(ItemName),
    #[error("uncommitted work on {branch} is in the way: {}", list(paths))]
    InTheWay {
        branch: String,
        paths: Vec<RepoPath>,
    },
    #[error("the default branch moved each time that the merge was checked")]
    BaseKeepsMoving,
    #[error("a git hook committed {} with the bundle, and no check has seen that", list(.0))]
    Unchecked(Vec<RepoPath>),
    #[error("{check} fails without {}, which git ignores and so would stay behind", list(.ignored))]
    NeedsIgnoredFiles {
        check: String,
        ignored: Vec<RepoPath>,
    },
    #[error("{0}")]
    NotAPass(String),
    #[error("this pass is not Belay's: it was written by {0}")]
    ForeignPass(String),
    #[error("pass {pass} was decided under a configuration that is not here")]
    OtherConfig {
        pass: String,
        commit: Option<String>,
    },
}

belay_history::wraps_history_error!(Error);

impl From<RemoteError> for Error {
    fn from(error: RemoteError) -> Self {
        Self::Sync(error.into())
    }
}

impl From<belay_forge::Error> for Error {
    fn from(error: belay_forge::Error) -> Self {
        Self::Forge(error.into())
    }
}

impl Error {
    pub(crate) fn settings(cause: impl Into<String>, remedy: &str) -> Self {
        let hint =
            format!("{remedy} Settings are read from the base branch, so commit the change there.");
        Self::Settings {
            cause: cause.into(),
            hint,
        }
    }

    /// Whether trying again may succeed.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Sync(error) => error.is_transient(),
            Self::LeaseLost(_) | Self::Review(belay_review::Error::ReviewSuperseded(_)) => true,
            _ => false,
        }
    }
}

/// Formats an error with its hint, for a row of the feed or a job's record. The binary supplies it,
/// since only the binary knows the commands that hints name.
pub type Explain = fn(&Error) -> String;
