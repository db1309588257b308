//! Reading git's index from disk, and verifying the checksum of each version only once.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use belay_platform::FileStamp;
use belay_records::Digest;
use gix::index::State;
use jiff::Timestamp;

use crate::error::with_causes;
use crate::{Error, Result, Worktree};

/// A folder in the store that holds, for each worktree, the stamp of the last verified index.
const VERIFIED: &str = "verified";

/// One version of the index.
#[derive(Clone)]
pub(crate) struct IndexFile {
    pub stamp: FileStamp,
    is_settled: bool,
    is_verified: Arc<AtomicBool>,
}

impl IndexFile {
    /// Whether this is surely the version that `worktree` has now.
    pub fn is_current(&self, worktree: &Worktree) -> bool {
        let now = worktree.own_git_dir().join("index").metadata();
        self.is_settled && now.is_ok_and(|now| FileStamp::of(&now) == self.stamp)
    }
}

impl Worktree {
    /// Preloads git's index for the next scan, which reads it again only if it has changed.
    pub fn read_index_ahead(&self) {
        self.index_ahead.replace(self.read_index().ok().flatten());
    }

    /// Reads git's index, or takes the preloaded one. `None` if there is no index.
    pub(crate) fn read_index(&self) -> Result<Option<(IndexFile, State)>> {
        let Some(repo) = &self.repo else {
            return Ok(None);
        };
        let path = repo.git_dir().join("index");
        let read_at = Timestamp::now().as_nanosecond();
        let stamp = match path.metadata() {
            Ok(meta) => FileStamp::of(&meta),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(Error::CorruptIndex(error.to_string())),
        };
        let is_same = |(earlier, _): &(IndexFile, _)| earlier.is_settled && earlier.stamp == stamp;
        if let Some(ahead) = self.index_ahead.take().filter(is_same) {
            return Ok(Some(ahead));
        }
        let noted = fs::read(self.verified_path());
        let is_verified = noted.is_ok_and(|noted| noted == stamp.to_bytes());
        let file = IndexFile {
            is_settled: stamp.is_settled_by(read_at),
            is_verified: Arc::new(is_verified.into()),
            stamp,
        };
        let read = gix::index::File::at(&path, self.hash(), is_verified, Default::default());
        let read = read.map_err(|error| Error::CorruptIndex(with_causes(&error)))?;
        Ok(Some((file, read.into())))
    }

    /// Records that this version of the index was read with a valid checksum. A failure is ignored:
    /// it only means that the checksum is verified again.
    pub(crate) fn note_verified(&self, file: &IndexFile) {
        if file.is_settled && !file.is_verified.swap(true, Ordering::Relaxed) {
            let _ = fs::create_dir(self.store_dir.join(VERIFIED));
            let _ = fs::write(self.verified_path(), file.stamp.to_bytes());
        }
    }

    fn verified_path(&self) -> PathBuf {
        let name = Digest::of(self.name().as_bytes());
        self.store_dir.join(format!("{VERIFIED}/{name:.32}"))
    }
}
