//! Keeping a command's output: redacted, and with its middle cut out if there is too much.

use std::collections::VecDeque;
use std::io::{self, Write};

use belay_records::{ArtifactRef, Hasher, Redaction, Redactor};
use belay_store::Store;
use tempfile::NamedTempFile;

use crate::Result;

const START_LIMIT: u64 = 24 << 20;
const END_LIMIT: usize = 8 << 20;

/// A writer that redacts a command's output, and keeps its start and its end.
pub(crate) struct Output<'a> {
    redaction: Redaction<'a>,
    clean: Vec<u8>,
    kept: Kept,
}

struct Kept {
    file: NamedTempFile,
    hasher: Hasher,
    size: u64,
    /// The last bytes of the output beyond `START_LIMIT`.
    end: VecDeque<u8>,
    cut: u64,
    /// A full disk does not stop the command; it is reported afterwards.
    written: io::Result<()>,
}

impl<'a> Output<'a> {
    pub fn new(store: &Store, redactor: &'a Redactor) -> Result<Self> {
        Ok(Self {
            redaction: redactor.stream(),
            clean: Vec::new(),
            kept: Kept {
                file: store.new_file()?,
                hasher: Hasher::default(),
                size: 0,
                end: VecDeque::new(),
                cut: 0,
                written: Ok(()),
            },
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.redaction.push(bytes, &mut self.clean);
        self.kept.add(&self.clean);
        self.clean.clear();
    }

    /// Stores the output. Returns its reference, and how many bytes were cut out.
    pub fn finish(self, store: &Store) -> Result<(ArtifactRef, u64)> {
        let Self {
            redaction,
            mut clean,
            mut kept,
        } = self;
        redaction.finish(&mut clean);
        kept.add(&clean);
        if kept.cut > 0 {
            kept.write(format!("\n[belay: {} bytes were cut here]\n", kept.cut).as_bytes());
        }
        let mut end = std::mem::take(&mut kept.end);
        kept.write(end.make_contiguous());
        let digest = store.keep_output(kept.file, kept.written.map(|()| kept.hasher.finish()))?;
        Ok((
            ArtifactRef {
                digest,
                size: kept.size,
            },
            kept.cut,
        ))
    }
}

impl Kept {
    fn add(&mut self, bytes: &[u8]) {
        let room = START_LIMIT
            .saturating_sub(self.size)
            .min(bytes.len() as u64);
        let (start, rest) = bytes.split_at(room as usize);
        self.write(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(END_LIMIT);
        self.end.drain(..excess);
        self.cut += excess as u64;
    }

    fn write(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        if self.written.is_ok() {
            self.written = self.file.write_all(bytes);
        }
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
