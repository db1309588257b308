//! Building a new database from whatever can be read of a damaged one.

mod damaged_db;
mod rescue;

use std::fs::{self};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use belay_platform::sync_paths;
use serde::de::DeserializeOwned;

use self::damaged_db::DamagedDb;
use self::rescue::rescue;
use crate::lock::Access;
use crate::store::{DATABASE, LOG, SHARED_MEMORY, create_private_dir};
use crate::usage::remove;
use crate::{Durability, Error, Lock, Result, RunId, Store, Transaction, search};

/// A new database that has not replaced the damaged one yet. No other process has either open.
pub struct Salvage {
    /// The folder that holds the damaged files as they were found.
    pub aside: PathBuf,
    /// The number of entries, rounds and imports known to be lost, and of unindexed receipts.
    pub lost_entries: u32,
    /// True if the damaged database's rows could not be counted, so `lost_entries` may be too low.
    pub may_have_lost_more: bool,
    /// True if a receipt has lost its index row, or an index row its receipt.
    pub has_lost_receipts: bool,
    pub lost_blobs: usize,
    pub lost_output: usize,
    work: tempfile::TempDir,
    _exclusive: Lock,
}

impl Salvage {
    /// Builds the new database from a copy of the damaged one, whose content stays as it is. `name`
    /// is the folder under `damaged/` in which the damaged files are kept.
    pub fn begin(dir: &Path, name: &str) -> Result<(Self, Store)> {
        let exclusive = Lock::on_store(dir, Access::Exclusive)?;
        let scratch = dir.join("tmp");
        let aside = dir.join("damaged").join(name);
        create_private_dir(&scratch)?;
        let work = tempfile::TempDir::new_in(&scratch).map_err(Error::at(&scratch))?;
        copy_database(dir, work.path())?;
        let damaged = DamagedDb::open(&work.path().join(DATABASE))?;
        create_private_dir(&aside)?;
        copy_database(dir, &aside)?;

        let mut store = Store::open(&work.path().join("new"))?;
        store.dir = dir.to_owned();
        let ((lost, is_all), (unkeyed, orphaned_keys)) = store.write(Durability::Crash, |_| {
            Ok::<_, Error>((rescue(&damaged, &store.db)?, store.drop_orphaned_rows()?))
        })?;
        let mut salvage = Self {
            aside,
            lost_entries: lost + unkeyed,
            may_have_lost_more: !is_all,
            has_lost_receipts: unkeyed > 0 || orphaned_keys > 0,
            lost_blobs: 0,
            lost_output: 0,
            work,
            _exclusive: exclusive,
        };
        salvage.drop_damaged_content(&store)?;
        Ok((salvage, store))
    }

    fn drop_damaged_content(&mut self, store: &Store) -> Result<()> {
        let blobs = store.damaged_blobs()?;
        let output = store.damaged_output();
        (self.lost_blobs, self.lost_output) = (blobs.len(), output.len());
        store.write(Durability::Crash, |_| -> Result<()> {
            for (digest, _) in &blobs {
                let sql = "DELETE FROM blobs WHERE digest = ?";
                store.db.execute(sql, [digest.as_bytes()])?;
            }
            let sql = "DELETE FROM git_objects WHERE digest NOT IN (SELECT digest FROM blobs)";
            Ok(store.db.execute_batch(sql)?)
        })?;
        let files = blobs.iter().map(|(digest, _)| store.blob_path(digest));
        for path in files.chain(output).filter(|path| path.exists()) {
            let moved = fs::rename(&path, self.aside.join(path.file_name().unwrap_or_default()));
            moved.map_err(Error::at(&path))?;
        }
        Ok(())
    }

    /// Puts the new database in the place of the damaged one.
    pub fn finish(self, store: Store) -> Result<()> {
        let dir = store.dir.clone();
        let new = self.work.path().join("new");
        store.recount()?;
        drop(store);
        let put = || {
            sync_paths(&[new.join(DATABASE)])?;
            fs::rename(new.join(DATABASE), dir.join(DATABASE))?;
            sync_paths(std::slice::from_ref(&dir))
        };
        if new.join(LOG).metadata().is_ok_and(|log| log.len() > 0) {
            return Err(Error::Full("the new database could not be written".into()));
        }
        // First, since the old log would be read into the new database.
        for name in [LOG, SHARED_MEMORY, search::FILE] {
            remove(&dir.join(name))?;
        }
        put().map_err(Error::at(&dir))
    }
}

fn copy_database(from: &Path, to: &Path) -> Result<()> {
    for name in [DATABASE, LOG] {
        let copy = to.join(name);
        match fs::copy(from.join(name), &copy).and_then(|_| sync_paths(std::slice::from_ref(&copy)))
        {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            copied => copied.map_err(Error::at(&copy))?,
        }
    }
    Ok(())
}

impl Store {
    /// Deletes index rows without a receipt, and malformed blob rows. Returns the number of
    /// receipts without an index row, and the number of index rows deleted.
    fn drop_orphaned_rows(&self) -> Result<(u32, usize)> {
        let unkeyed = "SELECT count(*) FROM journal WHERE kind = 'receipt' AND position NOT IN (SELECT position FROM receipts)";
        let unkeyed = self.db.query_row(unkeyed, [], |row| row.get(0))?;
        let without_entry = "DELETE FROM receipts WHERE position NOT IN (SELECT position FROM journal WHERE kind = 'receipt')";
        let orphaned_keys = self.db.execute(without_entry, [])?;
        self.db
            .execute_batch("DELETE FROM blobs WHERE length(digest) != 32 OR length(base) != 32")?;
        Ok((unkeyed, orphaned_keys))
    }

    /// Every run that any row refers to, with the highest step number that its rows mention.
    pub fn referenced_runs(&self) -> Result<Vec<(RunId, u32)>> {
        let mut select = self.db.prepare(
            "SELECT run, max(step) FROM (
                SELECT id AS run, 1 AS step FROM runs
                UNION ALL SELECT run, coalesce(max(step), 1) FROM journal GROUP BY run
                UNION ALL SELECT run, max(step) FROM marks GROUP BY run
                UNION ALL SELECT run, max(max(since, until % 4294967295)) FROM files GROUP BY run
            ) GROUP BY run",
        )?;
        let runs = select.query_map([], |row| Ok((RunId(row.get(0)?), row.get(1)?)))?;
        Ok(runs.collect::<rusqlite::Result<_>>()?)
    }
}

impl Transaction<'_> {
    /// Clears the indexed inputs of the receipts that `is_doubted` picks, so that a lookup by
    /// inputs no longer finds them.
    pub fn unindex_receipt_inputs<T: DeserializeOwned>(
        &self,
        is_doubted: impl Fn(T) -> bool,
    ) -> Result<()> {
        let sql = "SELECT position FROM receipts WHERE inputs IS NOT NULL";
        let mut select = self.db.prepare(sql)?;
        let positions = select.query_map([], |row| row.get(0))?;
        for position in positions.collect::<rusqlite::Result<Vec<i64>>>()? {
            let receipt = self.bodies("WHERE position = ?", [position])?.pop();
            if receipt.is_none_or(&is_doubted) {
                let sql = "UPDATE receipts SET inputs = NULL, sum = crc(id, run, name, NULL, output) WHERE position = ?";
                self.db.execute(sql, [position])?;
            }
        }
        Ok(())
    }

    /// Moves a step that was just appended to where the lost one was. It keeps that one's marks, so
    /// that `last-green` and `before-rewind` fail instead of finding an older step.
    pub fn take_place_of_lost_step(&self, run: RunId, step: u32) -> Result<()> {
        let into_gap = "UPDATE journal SET position = (
            SELECT taken + 1 FROM (SELECT 0 AS taken UNION ALL SELECT position FROM journal)
            WHERE taken >= coalesce((SELECT position FROM journal WHERE run = ?1 AND step = ?2 - 1), 0)
            AND NOT EXISTS (SELECT 1 FROM journal WHERE position = taken + 1) LIMIT 1
        ) WHERE run = ?1 AND step = ?2";
        self.db.execute(into_gap, (run.0, step))?;
        Ok(())
    }
}
