//! Fetches objects into a folder of the store, so that an interrupted pull can reuse them.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use belay_history::repo::Repo;
use belay_records::{Digest, Hasher, Slug};

use crate::pack::{ContentKind, Label, OBJECT_LIMIT, decompress, records};
use crate::remote::Remote;
use crate::{Error, Result};

pub(crate) struct Download<'a> {
    repo: &'a Repo,
    pub remote: &'a Remote,
    dir: PathBuf,
    pub bytes_received: u64,
}

/// Reads the body of a record, and then its pieces.
struct ContentReader<'a> {
    download: &'a Download<'a>,
    piece: io::Cursor<Vec<u8>>,
    rest: std::slice::Iter<'a, Digest>,
    /// The real error of a failed read, since `Read` can only return an `io::Error`.
    failure: Option<Error>,
}

impl<'a> Download<'a> {
    pub fn new(repo: &'a Repo, remote: &'a Remote, name: &Slug) -> Result<Self> {
        let dir = repo.store().scratch_dir()?.join(format!("pull-{name}"));
        fs::create_dir_all(&dir).map_err(Error::file(&dir))?;
        Ok(Self {
            repo,
            remote,
            dir,
            bytes_received: 0,
        })
    }

    pub fn damaged(&self, what: impl std::fmt::Display) -> Error {
        self.remote.storage.damaged(&what).into()
    }

    fn path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(digest.to_string())
    }

    /// Fetches `packs`, and stores the content in them.
    pub fn fetch_with_content(&mut self, packs: &[Digest]) -> Result<()> {
        self.fetch("Fetching steps", packs.iter().copied())?;
        let mut wanted = Vec::new();
        self.each_record(packs, |label, _| {
            if let Label::Content {
                content_kind,
                digest,
                pieces,
                ..
            } = label
                && !self.has(content_kind, &digest)?
            {
                wanted.extend(pieces);
            }
            Ok(())
        })?;
        self.fetch("Fetching files", wanted)?;
        self.each_record(packs, |label, body| match label {
            Label::Content {
                content_kind,
                digest,
                size,
                pieces,
            } if !self.has(content_kind, &digest)? => {
                self.store(content_kind, digest, size, body, &pieces)
            }
            Label::Listing { id } if !self.repo.objects().store_tree_or_commit(id, body)? => {
                Err(self.damaged(format_args!("the git object {id:.12} does not have its id")))
            }
            _ => Ok(()),
        })
    }

    fn fetch(
        &mut self,
        task: &'static str,
        objects: impl IntoIterator<Item = Digest>,
    ) -> Result<()> {
        let is_here = |digest: &Digest| {
            fs::read(self.path(digest)).is_ok_and(|bytes| Digest::of(&bytes) == *digest)
        };
        let wanted = Vec::from_iter(
            BTreeSet::from_iter(objects)
                .into_iter()
                .filter(|digest| !is_here(digest)),
        );
        let keys = Vec::from_iter(wanted.iter().map(|digest| self.remote.object_key(digest)));
        let mut received = 0;
        self.remote
            .storage
            .get_each(&keys, OBJECT_LIMIT, &mut |position, bytes| {
                self.repo.progress.report(task, position + 1, keys.len());
                if Digest::of(&bytes) != wanted[position] {
                    return Err(self.damaged(format_args!(
                        "{} has changed since it was written",
                        keys[position]
                    )));
                }
                received += bytes.len() as u64;
                let path = self.path(&wanted[position]);
                fs::write(&path, bytes).map_err(Error::file(path))
            })?;
        self.bytes_received += received;
        Ok(())
    }

    fn open(&self, object: &Digest) -> Result<Vec<u8>> {
        let bytes = fs::read(self.path(object)).map_err(Error::file(self.path(object)))?;
        decompress(&bytes).ok_or_else(|| self.unreadable(object))
    }

    fn unreadable(&self, object: &Digest) -> Error {
        self.damaged(format_args!(
            "{} cannot be unpacked",
            self.remote.object_key(object)
        ))
    }

    pub fn each_record(
        &self,
        packs: &[Digest],
        mut visit: impl FnMut(Label, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for pack in packs {
            for record in records(&self.open(pack)?) {
                let (label, body) = record.ok_or_else(|| self.unreadable(pack))?;
                visit(label, body)?;
            }
        }
        Ok(())
    }

    fn has(&self, content_kind: ContentKind, digest: &Digest) -> Result<bool> {
        let store = self.repo.store();
        Ok(match content_kind {
            ContentKind::Blobs => store.has_blob(digest)?,
            ContentKind::Output => store.output_path(digest).is_file(),
        })
    }

    /// Stores one blob or output, and checks its digest. The store hashes what it reads, so a false
    /// label cannot put content under a wrong name.
    fn store(
        &self,
        content_kind: ContentKind,
        digest: Digest,
        size: u64,
        body: &[u8],
        pieces: &[Digest],
    ) -> Result<()> {
        let store = self.repo.store();
        let mut source = ContentReader {
            download: self,
            piece: io::Cursor::new(body.to_vec()),
            rest: pieces.iter(),
            failure: None,
        }
        .take(size);
        let stored = match content_kind {
            ContentKind::Blobs => store.put_blob(&mut source).map(|(digest, _)| digest),
            ContentKind::Output => {
                let mut file = store.new_file()?;
                let mut hasher = Hasher::default();
                let copied = io::copy(&mut source, &mut HashingWriter(&mut file, &mut hasher));
                store.keep_output(file, copied.map(|_| hasher.finish()))
            }
        };
        if source
            .into_inner()
            .failure
            .map_or(stored.map_err(Error::from), Err)?
            == digest
        {
            Ok(())
        } else {
            Err(self.damaged(format_args!(
                "the content {digest:.12} does not have its digest"
            )))
        }
    }

    /// Deletes the fetched objects. Call it once their content is in the store.
    pub fn discard(self) {
        // What is left behind is checked before it is used again.
        let _ = fs::remove_dir_all(&self.dir);
    }
}

impl Read for ContentReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.piece.read(buffer)?;
            let Some(next) = (count == 0 && !buffer.is_empty())
                .then(|| self.rest.next())
                .flatten()
            else {
                return Ok(count);
            };
            match self.download.open(next) {
                Ok(bytes) => self.piece = io::Cursor::new(bytes),
                Err(error) => {
                    self.failure = Some(error);
                    return Err(io::ErrorKind::Other.into());
                }
            }
        }
    }
}

struct HashingWriter<'a>(&'a mut dyn Write, &'a mut Hasher);

impl Write for HashingWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.update(bytes);
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
