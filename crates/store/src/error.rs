//! The store's errors, and how I/O and SQLite errors map to them.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::FORMAT_VERSION;

pub type Result<T> = std::result::Result<T, Error>;

/// A failure of the store, sorted by what a person can do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store is locked by another process")]
    Locked,
    #[error("the store is read-only ({0})")]
    ReadOnly(String),
    #[error("there is no room left for the store ({0})")]
    Full(String),
    #[error(
        "the store has format version {0}, and this belay reads up to version {FORMAT_VERSION}"
    )]
    Newer(u32),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot use the store's database: {0}")]
    Database(#[source] rusqlite::Error),
    /// The bytes handed to the store could not be read; the store itself is fine.
    #[error(transparent)]
    Source(io::Error),
}

impl Error {
    /// Returns a `map_err` function for I/O errors on the store's file at `path`.
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        use io::ErrorKind::*;
        move |source| match source.kind() {
            PermissionDenied | ReadOnlyFilesystem => Self::ReadOnly(source.to_string()),
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full(source.to_string()),
            _ => Self::Io {
                path: path.to_owned(),
                source,
            },
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType};
        if matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..)) {
            return Self::Damaged(error.to_string());
        }
        // SQLite reports a full disk while it grows its shared memory under these codes.
        let cannot_grow = error.sqlite_error().is_some_and(|error| {
            use rusqlite::ffi::{SQLITE_IOERR_SHMOPEN, SQLITE_IOERR_SHMSIZE};
            [SQLITE_IOERR_SHMOPEN, SQLITE_IOERR_SHMSIZE].contains(&error.extended_code.get())
        });
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Locked,
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied | ErrorCode::CannotOpen) => {
                Self::ReadOnly(error.to_string())
            }
            Some(ErrorCode::DiskFull) => Self::Full(error.to_string()),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ if cannot_grow => Self::Full(error.to_string()),
            _ => Self::Database(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a journal entry cannot be read: {error}"))
    }
}
