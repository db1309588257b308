//! Streaming a loose blob. Both `gix` and git would hold or map all of it.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};

use gix::zlib::{Decompress, stream};

use crate::GitId;

struct Inflating {
    file: BufReader<File>,
    state: Decompress,
}

impl Read for Inflating {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        stream::inflate::read(&mut self.file, &mut self.state, buffer)
    }
}

/// A blob's content, which fails if it ends before its size.
pub(crate) struct LooseBlob(io::Take<BufReader<Inflating>>);

impl LooseBlob {
    /// Opens a blob for streaming. `None` if it is not a loose object of this repository.
    pub fn open(repo: &gix::Repository, id: GitId, size: u64) -> Option<Self> {
        let hex = id.to_string();
        let path = repo
            .common_dir()
            .join(format!("objects/{}/{}", &hex[..2], &hex[2..]));
        let file = BufReader::new(File::open(path).ok()?);
        let state = Decompress::new();
        let mut content = BufReader::new(Inflating { file, state });
        // The header ends in a NUL.
        content.skip_until(0).ok()?;
        Some(Self(content.take(size)))
    }
}

impl Read for LooseBlob {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
            count => Ok(count),
        }
    }
}
