//! Measuring the store's disk usage, and freeing space.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use belay_records::Digest;

use crate::store::LOG;
use crate::{Durability, Error, Lock, Result, Store, search};

/// How many pages one transaction frees. Other writers wait for it.
const PAGES_AT_ONCE: u32 = 2000;
/// A scratch file that has not been written for this long belongs to no running command.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A blob's identity and size on disk, without its content.
#[derive(Debug, Clone, Copy)]
pub struct BlobCost {
    /// The blob's row id. Later blobs have higher numbers.
    pub number: i64,
    pub digest: Digest,
    /// The blob that this one is stored as a difference from, and so needs in order to be read.
    pub base: Option<Digest>,
    /// The compressed size on disk.
    pub bytes: u64,
}

impl Store {
    /// The store's size in bytes, found without listing any folder. It leaves out scratch files and
    /// reports.
    pub fn usage(&self) -> Result<u64> {
        let sql = "SELECT bytes FROM tally";
        let outside: i64 = self.db.query_row(sql, [], |row| row.get(0))?;
        let pages = self.pragma("page_count")? - self.pragma("freelist_count")?;
        let known = outside.saturating_add(pages * self.pragma("page_size")?);
        let others = [LOG, search::FILE].map(|name| size_of(&self.dir.join(name)));
        Ok(known.max(0).cast_unsigned() + others.iter().sum::<u64>())
    }

    fn pragma(&self, name: &str) -> Result<i64> {
        Ok(self.db.pragma_query_value(None, name, |row| row.get(0))?)
    }

    /// The bytes of all checks' and reviews' raw output.
    pub fn output_usage(&self) -> u64 {
        size_of(&self.dir.join("output"))
    }

    /// Corrects [`Self::usage`] by measuring the files, which other programs may have changed.
    pub fn recount(&self) -> Result<()> {
        let bytes = self.output_usage() + size_of(&self.dir.join("blobs"));
        let sql = "UPDATE tally SET bytes = ?";
        self.write(Durability::Crash, |_| {
            Ok::<_, Error>(self.db.execute(sql, [bytes.cast_signed()]).map(drop)?)
        })?;
        self.checkpoint_wal();
        Ok(())
    }

    /// Up to `count` blobs that were stored after the one numbered `after`.
    pub fn blobs_after(&self, after: i64, count: u32) -> Result<Vec<BlobCost>> {
        let sql = "SELECT rowid, digest, base, length(data) FROM blobs
                   WHERE rowid > ? ORDER BY rowid LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map((after, count), |row| {
            let (number, digest, base, inline) =
                <(i64, [u8; 32], Option<[u8; 32]>, Option<u32>)>::try_from(row)?;
            let digest = Digest::from(digest);
            Ok(BlobCost {
                number,
                digest,
                base: base.map(Digest::from),
                bytes: inline.map_or_else(|| size_of(&self.blob_path(&digest)), u64::from),
            })
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// The highest number of a blob. It falls when that blob is deleted.
    pub fn last_blob(&self) -> Result<i64> {
        let sql = "SELECT coalesce(max(rowid), 0) FROM blobs";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    /// Up to `count` ids of the git objects that have copies, in order, each with its blob.
    pub fn git_objects_after(&self, id: &[u8], count: u32) -> Result<Vec<(Vec<u8>, Digest)>> {
        let sql = "SELECT id, digest FROM git_objects WHERE id > ? ORDER BY id LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map((id, count), |row| {
            Ok((row.get(0)?, row.get::<_, [u8; 32]>(1)?.into()))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// Deletes `blobs`, and the rows that map the git object ids in `names` to them.
    pub fn delete_blobs(&self, _exclusive: &Lock, blobs: &[Digest], names: &[&[u8]]) -> Result<()> {
        // Synced, so that no row comes back after its file is gone.
        self.write(Durability::PowerLoss, |_| -> Result<()> {
            for id in names {
                let sql = "DELETE FROM git_objects WHERE id = ?";
                self.db.prepare_cached(sql)?.execute([id])?;
            }
            for digest in blobs {
                let sql = "DELETE FROM blobs WHERE digest = ?";
                self.db.prepare_cached(sql)?.execute([digest.as_bytes()])?;
            }
            Ok(())
        })?;
        blobs
            .iter()
            .try_for_each(|digest| remove(&self.blob_path(digest)))
    }

    /// Deletes the files of blobs that a crash left without a row.
    pub fn delete_stray_files(&self, _exclusive: &Lock) -> Result<()> {
        for file in entries(&self.dir.join("blobs")).flat_map(|folder| entries(&folder.path())) {
            if let Some(Ok(digest)) = file.file_name().to_str().map(str::parse)
                && !self.has_blob(&digest)?
            {
                remove(&file.path())?;
            }
        }
        Ok(())
    }

    /// Deletes what commands that were killed left in the scratch folder.
    pub fn delete_abandoned_files(&self) -> Result<()> {
        for entry in entries(&self.scratch_dir()?) {
            let written = entry.metadata().and_then(|meta| meta.modified());
            if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Gives the database's free pages back to the disk, a few at a time.
    pub fn shrink(&self) -> Result<()> {
        let mut free = i64::MAX;
        while let now @ 1.. = self.pragma("freelist_count")?
            && now < free
        {
            free = now;
            self.write(Durability::Crash, |_| -> Result<()> {
                let sql = format!("PRAGMA incremental_vacuum({PAGES_AT_ONCE})");
                let mut vacuum = self.db.prepare(&sql)?;
                // SQLite frees one page for each row that is fetched.
                let mut pages = vacuum.query([])?;
                while pages.next()?.is_some() {}
                Ok(())
            })?;
        }
        self.recount()
    }
}

pub(crate) fn entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn size_of(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(meta) if meta.is_dir() => entries(path).map(|entry| size_of(&entry.path())).sum(),
        meta => meta.map_or(0, |meta| meta.len()),
    }
}

/// Removes a file or a folder, which need not exist.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    };
    match removed {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::at(path)(error)),
        _ => Ok(()),
    }
}
