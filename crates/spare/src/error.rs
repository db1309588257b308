//! Why a spare copy could not be made, or used.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("neither HOME nor XDG_STATE_HOME is set")]
    NoStateFolder,
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("another process is working on it")]
    Locked,
    #[error("there was too much to copy in a hook's time")]
    OutOfTime,
    #[error("the commits that no remote has take more than limits.spare_mib")]
    OverBudget,
    #[error("the repository is gone, or has lost a part")]
    RepositoryGone,
    #[error("the branch {0} is gone from under HEAD")]
    BranchGone(String),
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error(transparent)]
    Store(#[from] belay_store::Error),
}

impl Error {
    /// Returns a `map_err` function for I/O errors on the file at `path`.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}
