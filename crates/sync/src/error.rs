//! What can go wrong with a push, a pull or the team.

use belay_records::Slug;
use belay_records::internal::text;
use belay_screen::secret::Secret;
use belay_worktree::RepoPath;

use crate::bucket::error::{Fault, RemoteError};

pub type Result<T> = std::result::Result<T, Error>;

/// An error of this crate. It displays its cause; the binary adds a code and the next step.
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
    Remote(#[from] RemoteError),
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
    #[error("{} is closed, so no step of it has the later edits to {}", .0, text::list(.1))]
    EditedSinceClose(Slug, Vec<RepoPath>),
    #[error("another machine has pushed {0} since")]
    PushedElsewhere(Slug),
    #[error("a step was added to {0} during the pull")]
    RecordedMeanwhile(Slug),
    #[error("a run, branch or folder of your own is called {0}")]
    NameTaken(Slug),
}

belay_history::wraps_history_error!(Error);

impl Error {
    /// Whether the error affects only one run, so that a pull of other runs can go on.
    pub fn affects_only_one_run(&self) -> bool {
        match self {
            Self::Remote(error) => matches!(error.fault, Fault::Damaged | Fault::Newer),
            other => other.is_conflict(),
        }
    }

    /// Whether trying again may succeed.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Remote(error) if error.fault == Fault::Unreachable)
            || self.is_conflict()
    }

    fn is_conflict(&self) -> bool {
        matches!(self, Self::PushedElsewhere(_) | Self::RecordedMeanwhile(_))
    }
}
