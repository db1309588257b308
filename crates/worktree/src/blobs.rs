//! The traits that callers implement: a blob store and a progress reporter.

use std::io;
use std::io::{Read, Write};

use belay_records::Digest;

use crate::GitId;

/// A place to keep bytes by their digest.
pub trait Blobs {
    /// Stores all of `source`, and returns its digest and size. `like` names a blob that may be
    /// similar, as a hint for compression.
    fn put(&self, source: &mut dyn Read, like: Option<Digest>) -> Result<(Digest, u64), BlobError>;
    fn has(&self, digest: &Digest) -> Result<bool, BlobError>;
    /// Writes a blob to `out`, or returns false if there is none.
    fn copy(&self, digest: &Digest, out: &mut dyn Write) -> Result<bool, BlobError>;
    /// Notes that the git object `id` has the bytes of the blob `digest`.
    fn name_git_object(&self, id: GitId, digest: Digest);
    /// The digest of the stored copy of the git object `id`, if there is one.
    fn git_object(&self, id: GitId) -> Result<Option<Digest>, BlobError>;

    /// Copies of git folders, which may have objects that git has pruned or lost.
    fn spare_git_dirs(&self) -> Vec<std::path::PathBuf> {
        Vec::new()
    }
}

/// A failure to read or write a blob.
#[derive(Debug, thiserror::Error)]
pub enum BlobError {
    /// The reader or writer that was passed in failed.
    #[error(transparent)]
    Stream(io::Error),
    #[error(transparent)]
    Store(Box<dyn std::error::Error + Send + Sync>),
}

/// Receives progress reports from slow operations.
pub trait Progress {
    /// `done` of `total` files have been through `task`.
    fn report(&self, task: &'static str, done: usize, total: usize);
}

impl Progress for () {
    fn report(&self, _: &'static str, _: usize, _: usize) {}
}
