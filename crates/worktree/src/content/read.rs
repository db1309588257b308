//! Getting back the bytes of a captured file.

use std::io;
use std::io::{Read, Write};

use belay_records::{Digest, Hasher};

use crate::disk::Opened;
use crate::git::filters::{Filter, Filters};
use crate::git::lfs;
use crate::snapshot::entry::{Content, Entry, File, Mode, Raw};
use crate::{BlobError, Error, GitId, Objects, RepoPath, Result, Snapshot, disk};

/// What a snapshot has at a path, for a reader of text.
#[derive(Debug)]
pub enum FileText {
    Text(Vec<u8>),
    Absent,
    Binary,
    TooLarge,
    /// Neither git nor the store has its content.
    Missing,
    /// A link, a repository, or something that was skipped.
    NoFile,
}

impl Objects<'_> {
    /// Writes the bytes that `file` had on disk when `snapshot` was taken.
    pub fn write_file(
        &self,
        snapshot: &Snapshot,
        path: &RepoPath,
        file: &File,
        out: &mut dyn Write,
    ) -> Result<()> {
        let mut filters = Filters::of_snapshot(self, snapshot, [path])?;
        self.write_content(&mut filters, path, file, out)
    }

    /// The file at `path`, if there is one. It is empty unless it is text that could be diffed.
    pub fn text_at(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let Entry::File(file) = self.entry(snapshot, path)? else {
            return Ok(None);
        };
        let mut filters = Filters::of_snapshot(self, snapshot, [path])?;
        let bytes = match self.content_up_to(TEXT_LIMIT, &mut filters, path, &file) {
            Err(Error::ContentMissing(_)) => None,
            bytes => bytes?,
        };
        Ok(Some(
            bytes.filter(|bytes| !is_binary(bytes)).unwrap_or_default(),
        ))
    }

    /// The text at `path`, if it has at most `limit` bytes.
    pub fn file_text(
        &self,
        snapshot: &Snapshot,
        path: &RepoPath,
        limit: usize,
    ) -> Result<FileText> {
        let file = match self.entry(snapshot, path)? {
            Entry::File(file) if !file.is_link() => file,
            Entry::Absent => return Ok(FileText::Absent),
            _ => return Ok(FileText::NoFile),
        };
        let mut filters = Filters::of_snapshot(self, snapshot, [path])?;
        Ok(match self.content_up_to(limit, &mut filters, path, &file) {
            Err(Error::ContentMissing(_)) => FileText::Missing,
            Err(error) => return Err(error),
            Ok(None) => FileText::TooLarge,
            Ok(Some(bytes)) if is_binary(&bytes) => FileText::Binary,
            Ok(Some(bytes)) => FileText::Text(bytes),
        })
    }

    /// Stores `bytes` as another version of a file that was read from disk, with the same mode.
    /// `None` if `entry` is no such file.
    pub fn store_version(&self, entry: &Entry, mut bytes: &[u8]) -> Result<Option<Entry>> {
        let (Entry::File(file), Some(like)) = (entry, entry.raw()) else {
            return Ok(None);
        };
        let (digest, size) = self.blobs.put(&mut bytes, Some(like.digest))?;
        let content = Content::Raw(Raw {
            digest,
            size,
            git_id: None,
            round_trips: false,
            committed: false,
            ..*like
        });
        Ok(Some(Entry::File(File { content, ..*file })))
    }

    pub(crate) fn write_content(
        &self,
        filters: &mut Filters,
        path: &RepoPath,
        file: &File,
        out: &mut dyn Write,
    ) -> Result<()> {
        let written = match file.content {
            Content::Raw(raw) => self.write_raw(path, raw.digest, out),
            Content::Git(id) if file.mode == Mode::Link => self.write_blob(id, out),
            Content::Git(id) => self.write_checkout(filters, path, id, out),
        };
        match written {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::ContentMissing(vec![path.clone()])),
            Err(Error::Blobs(BlobError::Stream(error))) => {
                Err(Error::writing(path.as_path())(error))
            }
            Err(error) => Err(error),
        }
    }

    /// The bytes of `file`, or `None` if there are more than `limit`.
    pub(crate) fn content_up_to(
        &self,
        limit: usize,
        filters: &mut Filters,
        path: &RepoPath,
        file: &File,
    ) -> Result<Option<Vec<u8>>> {
        let mut out = Bounded {
            bytes: Vec::new(),
            limit,
            overflowed: false,
        };
        match self.write_content(filters, path, file, &mut out) {
            Err(_) if out.overflowed => Ok(None),
            written => written.map(|()| Some(out.bytes)),
        }
    }

    /// The bytes of `file` with no filter applied, as git reads `.gitignore` and `.gitattributes`.
    pub(crate) fn unfiltered(&self, path: &RepoPath, file: &File) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let is_found = match file.content {
            Content::Raw(raw) => self.write_raw(path, raw.digest, &mut bytes)?,
            Content::Git(id) => self.write_blob(id, &mut bytes)?,
        };
        let missing = || Error::ContentMissing(vec![path.clone()]);
        is_found.then_some(bytes).ok_or_else(missing)
    }

    /// Writes raw content from the store, or else from the disk, where a scan that stored nothing
    /// leaves it. Returns false if neither has it.
    fn write_raw(&self, path: &RepoPath, digest: Digest, out: &mut dyn Write) -> Result<bool> {
        if self.blobs.copy(&digest, out)? {
            return Ok(true);
        }
        let root = disk::open_root(self.worktree)?;
        let Ok(mut file) = Opened::open(&root, path) else {
            return Ok(false);
        };
        // An older version, which was thinned or never pushed, may happen to be there too.
        if !self.worktree.unstored.borrow().contains(&digest) && file.digest().ok() != Some(digest)
        {
            return Ok(false);
        }
        let source = file.reader().map_err(Error::reading(path.as_path()))?;
        if copy_checked(source, digest, out)? {
            Ok(true)
        } else {
            Err(Error::ChangedMeanwhile(path.clone()))
        }
    }

    fn write_blob(&self, id: GitId, out: &mut dyn Write) -> Result<bool> {
        if let Some(digest) = self.blobs.git_object(id)?
            && self.blobs.copy(&digest, out)?
        {
            return Ok(true);
        }
        let copy = |blob: &mut dyn Read| Ok(io::copy(blob, out).map_err(BlobError::Stream)?);
        Ok(self.stream_from_git(id, copy)?.is_some())
    }

    fn write_checkout(
        &self,
        filters: &mut Filters,
        path: &RepoPath,
        id: GitId,
        out: &mut dyn Write,
    ) -> Result<bool> {
        let mut start = Bounded {
            bytes: Vec::new(),
            limit: SAMPLE as usize,
            overflowed: false,
        };
        let found = self.write_blob(id, &mut start);
        if !start.overflowed && !found? {
            return Ok(false);
        }
        let filter = filters.filter(path)?;
        let blob = match filter {
            Filter::Lfs => {
                return match lfs::target(&start.bytes) {
                    Some(digest) => self.write_lfs_content(digest, out),
                    None => self.write_blob(id, out),
                };
            }
            _ if !start.overflowed => start.bytes,
            // No conversion touches its start, so it is streamed as it is.
            Filter::BuiltIn if filters.smudge(path, &start.bytes)? == start.bytes => {
                return self.write_blob(id, out);
            }
            _ => match self.object(id)? {
                Some(blob) => blob,
                None => return Ok(false),
            },
        };
        let bytes = filters.smudge(path, &blob)?;
        out.write_all(&bytes).map_err(BlobError::Stream)?;
        Ok(true)
    }

    fn write_lfs_content(&self, digest: Digest, out: &mut dyn Write) -> Result<bool> {
        if self.blobs.copy(&digest, out)? {
            return Ok(true);
        }
        match lfs::open_content(self, digest) {
            Some(mut content) => copy_checked(&mut content, digest, out),
            None => Ok(false),
        }
    }
}

/// Copies `source` to `out`, and returns whether the bytes had the digest `expected`.
fn copy_checked(source: &mut dyn Read, expected: Digest, out: &mut dyn Write) -> Result<bool> {
    struct Tee<'a>(Hasher, &'a mut dyn Write);
    impl Write for Tee<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            self.1.write_all(bytes).map(|()| bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            self.1.flush()
        }
    }
    let mut tee = Tee(Hasher::default(), out);
    io::copy(source, &mut tee).map_err(BlobError::Stream)?;
    Ok(tee.0.finish() == expected)
}

/// Keeps the first `limit` bytes, then fails so that the rest is not produced.
struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
    overflowed: bool,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.limit - self.bytes.len();
        self.bytes.extend(&bytes[..bytes.len().min(room)]);
        self.overflowed |= bytes.len() > room;
        if self.overflowed {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(bytes.len())
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Text is diffed and merged in memory up to this size.
pub(crate) const TEXT_LIMIT: usize = 16 << 20;

/// Git's own test: a NUL among the first 8,000 bytes.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|&byte| byte == 0)
}

/// Enough of a large file to see whether a conversion applies to it.
pub(crate) const SAMPLE: u64 = 256 << 10;
