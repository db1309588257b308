//! Byte strings named by SHA-256: small ones in the database, large ones as files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use belay_records::{Digest, Hasher};
use rusqlite::OptionalExtension;

use crate::{Durability, Error, Lock, Result, Store, frame};

/// Larger blobs become files.
const INLINE_LIMIT: u64 = 1 << 20;
/// Larger blobs are streamed, and so are never stored as differences.
const DIFFERENCE_LIMIT: u64 = 16 << 20;
/// Compressed bytes held in memory before they are written without waiting for a transaction.
const PENDING_LIMIT: usize = 8 << 20;
/// A blob is stored as a difference only if that is this many times smaller than its base.
/// Otherwise it is stored whole, and can become a new base.
const MIN_DIFFERENCE_RATIO: usize = 3;
const CHUNK: usize = 64 << 10;

/// Blobs that the next transaction writes, so that many small files cost one commit.
#[derive(Default)]
pub(crate) struct PendingBlobs {
    blobs: HashMap<Digest, Row>,
    git_objects: HashMap<Vec<u8>, Digest>,
    bytes: usize,
    /// The total size of the new blob and output files, which are outside the database.
    pub file_bytes: u64,
    /// Keeps `gc` from deleting those files as strays before their rows are committed.
    keep_lock: Option<Lock>,
}

#[derive(Clone)]
struct Row {
    size: u64,
    /// The zstd frame, or `None` when the blob is a file.
    compressed: Option<Vec<u8>>,
    /// The blob that this one is stored as a difference from. A base is never a difference itself.
    base: Option<Digest>,
}

impl Store {
    /// Stores all of `source`, and returns its digest and size. The next transaction commits it.
    pub fn put_blob(&self, source: &mut dyn Read) -> Result<(Digest, u64)> {
        self.put_blob_like(source, None)
    }

    /// Like [`Self::put_blob`], but takes less room if the bytes resemble those of the blob `like`.
    pub fn put_blob_like(
        &self,
        source: &mut dyn Read,
        like: Option<Digest>,
    ) -> Result<(Digest, u64)> {
        let mut start = Vec::new();
        let limit = if like.is_some() {
            DIFFERENCE_LIMIT
        } else {
            INLINE_LIMIT
        };
        let read = source.take(limit + 1).read_to_end(&mut start);
        let size = read.map_err(Error::Source)? as u64;
        if size <= limit {
            let digest = Digest::of(&start);
            let inline = match like.and_then(|like| self.difference(digest, &start, like)) {
                Some((base, difference)) => Some((Some(base), difference)),
                None if size <= INLINE_LIMIT => {
                    Some((None, frame::whole(&start).map_err(Error::Source)?))
                }
                None => None,
            };
            if let Some((base, compressed)) = inline {
                self.add_pending(
                    digest,
                    Row {
                        size,
                        compressed: Some(compressed),
                        base,
                    },
                )?;
                return Ok((digest, size));
            }
        }
        let (digest, size) = self.write_blob_file(&mut start.as_slice().chain(source))?;
        self.add_pending(
            digest,
            Row {
                size,
                compressed: None,
                base: None,
            },
        )?;
        Ok((digest, size))
    }

    /// A base and the frame that leads from it to `bytes`, unless they are better stored whole.
    fn difference(&self, digest: Digest, bytes: &[u8], like: Digest) -> Option<(Digest, Vec<u8>)> {
        // A blob that is stored already may be a base or need repair, so it is written whole.
        self.has_blob(&digest).ok().filter(|has| !has)?;
        let (base, row) = match self.blob_row(&like).ok()?? {
            Row {
                base: Some(base), ..
            } => (base, self.blob_row(&base).ok()??),
            row => (like, row),
        };
        // Without this check, a few bytes could keep `gc` from deleting a large, unrelated base.
        let is_alike = row.size <= DIFFERENCE_LIMIT.min(2 * bytes.len() as u64);
        if !is_alike || row.base.is_some() {
            return None;
        }
        let whole = match &row.compressed {
            Some(compressed) => compressed.len(),
            None => self.blob_path(&base).metadata().ok()?.len() as usize,
        };
        let mut base_bytes = Vec::new();
        self.unpack(&base, row, &mut base_bytes).ok()?;
        let difference = frame::difference(bytes, &base_bytes).ok()?;
        let limit = (whole / MIN_DIFFERENCE_RATIO).min(INLINE_LIMIT as usize);
        (difference.len() <= limit).then_some((base, difference))
    }

    fn add_pending(&self, digest: Digest, row: Row) -> Result<()> {
        let mut pending = self.pending.borrow_mut();
        pending.bytes += row.compressed.as_ref().map_or(0, Vec::len);
        pending.blobs.insert(digest, row);
        let is_full = pending.bytes > PENDING_LIMIT;
        drop(pending);
        if is_full {
            self.write(Durability::Crash, |_| Ok::<_, Error>(()))?;
        }
        Ok(())
    }

    fn write_blob_file(&self, source: &mut dyn Read) -> Result<(Digest, u64)> {
        let failed = Error::at(&self.dir);
        let mut encoder = zstd::Encoder::new(self.new_file()?, frame::LEVEL).map_err(&failed)?;
        let (digest, size) = copy_hashing(source, Error::Source, &mut encoder, &failed)?;
        let file = encoder.finish().map_err(&failed)?;
        let path = self.blob_path(&digest);
        self.pending.borrow_mut().keep_lock = Some(self.keep_blobs()?);
        self.count_file(&path, file.as_file());
        self.put_file(file, &path)?;
        Ok((digest, size))
    }

    /// Adds a new file's size to the store's usage. Call before `file` is given the name `path`.
    pub(crate) fn count_file(&self, path: &Path, file: &File) {
        if let (false, Ok(meta)) = (path.exists(), file.metadata()) {
            self.pending.borrow_mut().file_bytes += meta.len();
        }
    }

    pub(crate) fn blob_path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(format!("blobs/{digest:.2}/{digest}"))
    }

    pub fn has_blob(&self, digest: &Digest) -> Result<bool> {
        if self.pending.borrow().blobs.contains_key(digest) {
            return Ok(true);
        }
        let sql = "SELECT 1 FROM blobs WHERE digest = ?";
        Ok(self.db.prepare_cached(sql)?.exists([digest.as_bytes()])?)
    }

    /// Writes a blob to `out`, or returns false if there is none.
    ///
    /// Bytes that do not match their digest end in an error, so use `out` only after success.
    pub fn copy_blob(&self, digest: &Digest, out: &mut dyn Write) -> Result<bool> {
        let Some(row) = self.blob_row(digest)? else {
            return Ok(false);
        };
        match self.unpack(digest, row, out) {
            // `gc` deleted it meanwhile.
            Err(Error::Damaged(_)) if !self.has_blob(digest)? => Ok(false),
            unpacked => unpacked.map(|()| true),
        }
    }

    fn unpack(&self, digest: &Digest, row: Row, out: &mut dyn Write) -> Result<()> {
        let damaged = |cause: io::Error| Error::Damaged(format!("blob {digest:.12}: {cause}"));
        let mut base_bytes = Vec::new();
        if let Some(base) = &row.base {
            let whole = self
                .blob_row(base)?
                .filter(|row| row.base.is_none() && row.size <= DIFFERENCE_LIMIT);
            let whole = whole.ok_or_else(|| damaged(io::Error::other("its base is missing")))?;
            self.unpack(base, whole, &mut base_bytes)?;
        }
        let bytes: Box<dyn Read> = match &row.compressed {
            Some(compressed) => Box::new(frame::reader(compressed, &base_bytes).map_err(damaged)?),
            None => Box::new(
                File::open(self.blob_path(digest))
                    .and_then(zstd::Decoder::new)
                    .map_err(damaged)?,
            ),
        };
        if copy_hashing(&mut bytes.take(row.size), damaged, out, Error::Source)?
            == (*digest, row.size)
        {
            Ok(())
        } else {
            Err(damaged(io::Error::other("its content has changed")))
        }
    }

    fn blob_row(&self, digest: &Digest) -> Result<Option<Row>> {
        if let Some(row) = self.pending.borrow().blobs.get(digest) {
            return Ok(Some(row.clone()));
        }
        let sql = "SELECT size, data, base FROM blobs WHERE digest = ?";
        let mut select = self.db.prepare_cached(sql)?;
        let row = select.query_row([digest.as_bytes()], |row| {
            Ok(Row {
                size: row.get::<_, i64>(0)?.cast_unsigned(),
                compressed: row.get(1)?,
                base: row.get::<_, Option<[u8; 32]>>(2)?.map(Digest::from),
            })
        });
        Ok(row.optional()?)
    }

    /// Notes that the git object `id` has the bytes of the blob `digest`.
    pub fn name_git_object(&self, id: &[u8], digest: Digest) {
        let git_objects = &mut self.pending.borrow_mut().git_objects;
        git_objects.insert(id.to_vec(), digest);
    }

    /// The blob that holds the bytes of the git object `id`.
    pub fn git_object(&self, id: &[u8]) -> Result<Option<Digest>> {
        if let Some(digest) = self.pending.borrow().git_objects.get(id) {
            return Ok(Some(*digest));
        }
        let sql = "SELECT digest FROM git_objects WHERE id = ?";
        let mut select = self.db.prepare_cached(sql)?;
        let bytes = select.query_row([id], |row| row.get::<_, [u8; 32]>(0));
        Ok(bytes.optional()?.map(Digest::from))
    }

    pub(crate) fn insert_pending(&self) -> Result<()> {
        let pending = self.pending.borrow();
        for (digest, row) in &pending.blobs {
            let base = row.base.as_ref().map(Digest::as_bytes);
            let values = (
                digest.as_bytes(),
                row.size.cast_signed(),
                &row.compressed,
                base,
            );
            // Storing a blob whole repairs a damaged copy. A base never becomes a difference.
            let sql = "INSERT INTO blobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO
                       UPDATE SET size = ?2, data = ?3, base = NULL
                       WHERE ?4 IS NULL AND (size != ?2 OR data IS NOT ?3 OR base IS NOT NULL)";
            self.db.prepare_cached(sql)?.execute(values)?;
        }
        for (id, digest) in &pending.git_objects {
            let values = (id, digest.as_bytes());
            let sql = "INSERT OR IGNORE INTO git_objects VALUES (?1, ?2, crc(?1, ?2))";
            self.db.prepare_cached(sql)?.execute(values)?;
        }
        if pending.file_bytes > 0 {
            let sql = "UPDATE tally SET bytes = bytes + ?";
            self.db.execute(sql, [pending.file_bytes.cast_signed()])?;
        }
        Ok(())
    }
}

/// Like `io::copy`, but returns the digest and size, and tells read errors from write errors.
fn copy_hashing(
    source: &mut dyn Read,
    read_failed: impl Fn(io::Error) -> Error,
    out: &mut dyn Write,
    write_failed: impl Fn(io::Error) -> Error,
) -> Result<(Digest, u64)> {
    let mut hasher = Hasher::default();
    let mut size = 0;
    let mut chunk = vec![0; CHUNK];
    loop {
        let bytes = match source.read(&mut chunk) {
            Ok(0) => return Ok((hasher.finish(), size)),
            Ok(count) => &chunk[..count],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(read_failed(error)),
        };
        hasher.update(bytes);
        size += bytes.len() as u64;
        out.write_all(bytes).map_err(&write_failed)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(store: &Store) {
        let nothing_else = |_: &crate::Transaction<'_>| Ok::<_, Error>(());
        store.write(Durability::Crash, nothing_else).unwrap();
    }

    #[test]
    fn small_and_large_blobs_come_back_in_another_process() {
        let dir = tempfile::tempdir().unwrap();
        for size in [0, 10, INLINE_LIMIT, INLINE_LIMIT + 1, 3 * INLINE_LIMIT] {
            let bytes: Vec<u8> = (0..size).map(|n| (n % 251) as u8).collect();
            let store = Store::open(dir.path()).unwrap();
            let stored = store.put_blob(&mut bytes.as_slice()).unwrap();
            assert_eq!(stored, (Digest::of(&bytes), size));
            commit(&store);

            let mut copy = Vec::new();
            let reopened = Store::open(dir.path()).unwrap();
            assert!(reopened.copy_blob(&stored.0, &mut copy).unwrap());
            assert!(copy == bytes, "{size}");
        }
    }

    #[test]
    fn versions_of_a_file_take_little_room_and_each_comes_back() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        for (lines, edits) in [(300, 200), (15_000, 20)] {
            let line = |seed: u32| format!("{}\n", Digest::of(&(lines + seed).to_le_bytes()));
            let mut text = Vec::from_iter((0..lines).map(line));
            let mut like = None;
            let before = store.last_blob().unwrap();
            let mut versions = Vec::new();
            for edit in 0..edits {
                text[(edit * 7919 % lines) as usize] = line(lines + edit);
                let bytes = text.concat();
                like = Some(store.put_blob_like(&mut bytes.as_bytes(), like).unwrap().0);
                versions.push((like.unwrap(), bytes));
                commit(&store);
            }
            let stored = store.blobs_after(before, edits).unwrap();
            let total: u64 = stored.iter().map(|blob| blob.bytes).sum();
            assert!(total < stored[0].bytes * u64::from(edits) / 4, "{total}");
            for (digest, bytes) in versions {
                let mut copy = Vec::new();
                assert!(store.copy_blob(&digest, &mut copy).unwrap() && copy == bytes.as_bytes());
            }
        }
    }

    #[test]
    fn a_blob_with_other_content_is_an_error_until_it_is_stored_again() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let (digest, _) = store.put_blob(&mut &b"one"[..]).unwrap();
        commit(&store);
        let other = zstd::bulk::compress(b"two", 1).unwrap();
        let sql = "UPDATE blobs SET data = ?";
        store.db.execute(sql, [other]).unwrap();

        let copied = store.copy_blob(&digest, &mut Vec::new());
        assert!(matches!(copied, Err(Error::Damaged(_))));

        store.put_blob(&mut &b"one"[..]).unwrap();
        commit(&store);
        assert!(store.copy_blob(&digest, &mut Vec::new()).unwrap());
    }
}
