//! The errors of this crate.

use std::io;
use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

/// Why an agent's settings could not be changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("HOME is not set, so the agents' settings cannot be found")]
    NoHome,
    #[error("{}: {cause}", path.display())]
    InvalidSettings { path: PathBuf, cause: String },
    #[error("cannot change {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
}
