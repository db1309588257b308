//! Reading git's index from the disk: early, and with one checksum for each version of it.

use std::fs;
use std::path::PathBuf;
use std::thread::{Builder, JoinHandle};

use belay_records::Digest;
use gix::index::State;
use rustix::io::Errno;

use crate::error::with_causes;
use crate::stamp::{self, Stamp};
use crate::{Error, Result, Worktree};

/// An index of this many bytes takes longer to read than a thread takes to start.
const WORTH_A_THREAD: u64 = 100_000;
/// In the store: for each worktree, the stamp of the index whose checksum was last found right.
const VERIFIED: &str = "verified";

/// One version of the index.
#[derive(Clone)]
pub(crate) struct IndexFile {
    path: PathBuf,
    hash: gix::hash::Kind,
    pub stamp: Stamp,
    is_settled: bool,
    is_verified: bool,
}

pub(crate) type ReadAhead = (IndexFile, JoinHandle<Result<State>>);

impl IndexFile {
    fn read(&self) -> Result<State> {
        let file =
            gix::index::File::at(&self.path, self.hash, self.is_verified, Default::default());
        file.map(State::from)
            .map_err(|error| Error::CorruptIndex(with_causes(&error)))
    }
}

impl Worktree {
    /// Has another thread read the index for the next look, while this one turns to the store.
    pub fn read_index_ahead(&self) {
        let mut ahead = self.index_ahead.borrow_mut();
        if ahead.is_none()
            && let Ok(Some(file)) = self.index_file()
            && file.stamp.size > WORTH_A_THREAD
        {
            let same = file.clone();
            *ahead = Builder::new()
                .spawn(move || same.read())
                .ok()
                .map(|reader| (file, reader));
        }
    }

    /// `None` if there is no index.
    pub(crate) fn read_index(&self) -> Result<Option<(IndexFile, State)>> {
        let Some(file) = self.index_file()? else {
            return Ok(None);
        };
        let is_same = |(earlier, _): &ReadAhead| earlier.stamp == file.stamp;
        Ok(Some(match self.index_ahead.take().filter(is_same) {
            Some((file, reader)) => {
                let read = reader.join();
                (
                    file,
                    read.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                )
            }
            None => (file.clone(), file.read()?),
        }))
    }

    /// For one that has been read. Best effort: without it, the checksum is verified again.
    pub(crate) fn note_verified(&self, file: &IndexFile) {
        if file.is_settled && !file.is_verified {
            let _ = fs::create_dir(self.store_dir.join(VERIFIED));
            let _ = fs::write(self.verified_path(), file.stamp.to_bytes());
        }
    }

    fn index_file(&self) -> Result<Option<IndexFile>> {
        let Some(repo) = &self.repo else {
            return Ok(None);
        };
        let (path, looked) = (repo.git_dir().join("index"), stamp::now());
        let stamp = match rustix::fs::stat(&path) {
            Ok(stat) => Stamp::of(&stat),
            Err(Errno::NOENT) => return Ok(None),
            Err(error) => return Err(Error::CorruptIndex(error.to_string())),
        };
        Ok(Some(IndexFile {
            hash: self.hash(),
            is_settled: stamp.is_settled_by(looked),
            is_verified: fs::read(self.verified_path())
                .is_ok_and(|noted| noted == stamp.to_bytes()),
            path,
            stamp,
        }))
    }

    fn verified_path(&self) -> PathBuf {
        let name = Digest::of(self.name().as_bytes());
        self.store_dir.join(format!("{VERIFIED}/{name:.32}"))
    }
}
