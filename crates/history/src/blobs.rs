//! The store's implementation of the worktree crate's [`Blobs`] trait.

use std::io::{Read, Write};
use std::path::PathBuf;

use belay_records::Digest;
use belay_spare::Spare;
use belay_store::{Error, Store};
use belay_worktree::{BlobError, Blobs, GitId};

pub(crate) struct StoreBlobs(pub Store);

pub(crate) fn for_worktree(error: Error) -> BlobError {
    match error {
        Error::Source(error) => BlobError::Stream(error),
        other => BlobError::Store(other.into()),
    }
}

impl Blobs for StoreBlobs {
    fn put(&self, source: &mut dyn Read, like: Option<Digest>) -> Result<(Digest, u64), BlobError> {
        self.0.put_blob_like(source, like).map_err(for_worktree)
    }

    fn has(&self, digest: &Digest) -> Result<bool, BlobError> {
        self.0.has_blob(digest).map_err(for_worktree)
    }

    fn copy(&self, digest: &Digest, out: &mut dyn Write) -> Result<bool, BlobError> {
        self.0.copy_blob(digest, out).map_err(for_worktree)
    }

    fn spare_git_dirs(&self) -> Vec<PathBuf> {
        Spare::of_store(self.0.dir()).map_or_else(Vec::new, |spare| spare.git_dirs())
    }

    fn name_git_object(&self, id: GitId, digest: Digest) {
        self.0.name_git_object(id.as_bytes(), digest);
    }

    fn git_object(&self, id: GitId) -> Result<Option<Digest>, BlobError> {
        self.0.git_object(id.as_bytes()).map_err(for_worktree)
    }
}
