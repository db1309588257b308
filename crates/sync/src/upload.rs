//! Sending records in packs, and large content in pieces.

use std::io::{self, Write};

use belay_records::{Digest, Hasher};

use crate::pack::{ContentKind, Label, OBJECT_LIMIT, add_record, compress};
use crate::remote::Remote;
use crate::{Error, Result};

/// A pack ends once it has this much, and larger content is cut into pieces of this size.
const PIECE: usize = 4 << 20;
/// Below this size, resending an object is quicker than asking whether the remote has it.
const EXISTENCE_CHECK_SIZE: usize = 256 << 10;

/// The upload of one push. Equal records give equal objects, so a retried push reuses them.
pub(crate) struct Upload<'a> {
    pub remote: &'a Remote,
    pack: Vec<u8>,
    packs: Vec<Digest>,
    pub bytes_sent: u64,
}

struct PieceWriter<'a, 'b> {
    upload: &'a mut Upload<'b>,
    held: Vec<u8>,
    sent: Vec<Digest>,
    hasher: Hasher,
    size: u64,
    /// The real error of a failed write, since `Write` can only return an `io::Error`.
    failure: Option<Error>,
}

impl<'a> Upload<'a> {
    pub fn new(remote: &'a Remote) -> Self {
        Self {
            remote,
            pack: Vec::new(),
            packs: Vec::new(),
            bytes_sent: 0,
        }
    }

    pub fn record(&mut self, label: &Label, body: &[u8]) -> Result<()> {
        if body.len() as u64 > OBJECT_LIMIT / 2 {
            return Err(Error::TooLargeToPush);
        }
        add_record(&mut self.pack, label, body)?;
        if self.pack.len() >= PIECE {
            self.end_pack()
        } else {
            Ok(())
        }
    }

    /// Sends the content that `write` produces, and fails if it does not match `digest`. Both
    /// return false if there is no such content.
    pub fn content(
        &mut self,
        content_kind: ContentKind,
        digest: Digest,
        write: impl FnOnce(&mut dyn Write) -> Result<bool>,
    ) -> Result<bool> {
        let mut pieces = PieceWriter {
            upload: self,
            held: Vec::new(),
            sent: Vec::new(),
            hasher: Hasher::default(),
            size: 0,
            failure: None,
        };
        let written = write(&mut pieces);
        let PieceWriter {
            mut held,
            mut sent,
            hasher,
            size,
            failure,
            ..
        } = pieces;
        if !failure.map_or(written, Err)? {
            return Ok(false);
        } else if hasher.finish() != digest {
            return Err(belay_store::Error::Damaged(format!(
                "the content of {digest:.12} has changed"
            ))
            .into());
        }
        if !sent.is_empty() && !held.is_empty() {
            sent.push(self.object(&std::mem::take(&mut held))?);
        }
        self.record(
            &Label::Content {
                content_kind,
                digest,
                size,
                pieces: sent,
            },
            &held,
        )?;
        Ok(true)
    }

    /// Sends the last pack, and returns the digests of all the packs in order.
    pub fn finish(&mut self) -> Result<Vec<Digest>> {
        self.end_pack()?;
        Ok(std::mem::take(&mut self.packs))
    }

    fn end_pack(&mut self) -> Result<()> {
        let pack = std::mem::take(&mut self.pack);
        if !pack.is_empty() {
            let digest = self.object(&pack)?;
            self.packs.push(digest);
        }
        Ok(())
    }

    fn object(&mut self, bytes: &[u8]) -> Result<Digest> {
        let object = compress(bytes).map_err(belay_store::Error::Source)?;
        let digest = Digest::of(&object);
        let size = object.len() as u64;
        let storage = &self.remote.storage;
        let key = self.remote.object_key(&digest);
        if object.len() < EXISTENCE_CHECK_SIZE || storage.size(&key)? != Some(size) {
            storage.put(&key, object)?;
            self.bytes_sent += size;
        }
        Ok(digest)
    }
}

impl Write for PieceWriter<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(PIECE - self.held.len())];
        self.held.extend(bytes);
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        if self.held.len() == PIECE {
            match self.upload.object(&std::mem::take(&mut self.held)) {
                Ok(digest) => self.sent.push(digest),
                Err(error) => {
                    self.failure = Some(error);
                    return Err(io::ErrorKind::Other.into());
                }
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
