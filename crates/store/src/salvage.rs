//! Building a new database from whatever can be read of a damaged one.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use crate::lock::Access;
use crate::store::{DATABASE, LOG, SHARED_MEMORY, create_private_dir};
use crate::usage::remove;
use crate::{Durability, Error, FORMAT_VERSION, Lock, Result, RunId, Store, schema, search, sums};

/// The start of every database that Belay has made: pages of 4 KiB, in WAL mode.
const HEADER: &[u8; 24] = b"SQLite format 3\0\x10\x00\x02\x02\x00\x40\x20\x20";
/// Each with its key, if that is not its rowid. The others are caches.
const TABLES: [(&str, Option<&str>); 13] = [
    ("runs", None),
    ("journal", None),
    ("marks", Some("run, mark, step")),
    ("receipts", None),
    ("files", Some("run, until, path")),
    ("blobs", None),
    ("git_objects", Some("id")),
    ("conversations", Some("worktree, name")),
    ("imports", None),
    ("reviews", None),
    ("review_calls", None),
    ("passes", None),
    ("tracked", Some("remote, name")),
];

/// A new database that has not replaced the damaged one yet. No other process has either open.
pub struct Salvage {
    /// Holds the damaged files as they were found.
    pub aside: PathBuf,
    /// Entries, rounds and imports that are known to be lost, and receipts that cannot be found again.
    pub lost_entries: u32,
    pub lost_blobs: usize,
    pub lost_output: usize,
    work: tempfile::TempDir,
    _alone: Lock,
}

impl Salvage {
    /// Changes nothing that the damaged database holds. `name` names the folder for its copy.
    pub fn begin(dir: &Path, name: &str) -> Result<(Self, Store)> {
        let alone = Lock::on_store(dir, Access::Alone)?;
        let (scratch, aside) = (dir.join("tmp"), dir.join("damaged").join(name));
        create_private_dir(&scratch)?;
        let work = tempfile::TempDir::new_in(&scratch).map_err(Error::at(&scratch))?;
        copy_database(dir, work.path())?;
        let damaged = open_damaged(&work.path().join(DATABASE))?;
        create_private_dir(&aside)?;
        copy_database(dir, &aside)?;

        let mut store = Store::open(&work.path().join("new"))?;
        store.dir = dir.to_owned();
        let mut lost_entries = 0;
        store.write(Durability::Crash, || -> Result<()> {
            for (table, key) in TABLES {
                let rescue = Rescue::of(table, &damaged, &store.db)?;
                match key {
                    Some(key) => rescue.read_from_both_ends(key)?,
                    None => rescue.read_around_damage()?,
                }
            }
            lost_entries = store.drop_loose_ends(&damaged)?;
            Ok(())
        })?;
        let mut salvage = Self {
            aside,
            lost_entries,
            lost_blobs: 0,
            lost_output: 0,
            work,
            _alone: alone,
        };
        salvage.drop_damaged_content(&store)?;
        Ok((salvage, store))
    }

    fn drop_damaged_content(&mut self, store: &Store) -> Result<()> {
        let (blobs, output) = (store.damaged_blobs()?, store.damaged_output());
        (self.lost_blobs, self.lost_output) = (blobs.len(), output.len());
        store.write(Durability::Crash, || -> Result<()> {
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
        let (dir, new) = (store.dir.clone(), self.work.path().join("new"));
        store.recount()?;
        drop(store);
        let put = || {
            File::open(new.join(DATABASE))?.sync_all()?;
            fs::rename(new.join(DATABASE), dir.join(DATABASE))?;
            File::open(&dir)?.sync_all()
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
        match fs::copy(from.join(name), &copy).and_then(|_| File::open(&copy)?.sync_all()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            copied => copied.map_err(Error::at(&copy))?,
        }
    }
    Ok(())
}

/// Writes over all of a scratch copy that is the same in every store.
fn open_damaged(path: &Path) -> Result<Connection> {
    let mut options = File::options();
    let file = options.write(true).create(true).truncate(false).open(path);
    let mended = file.and_then(|file| {
        file.set_len(file.metadata()?.len().next_multiple_of(4096).max(4096))?;
        file.write_all_at(HEADER, 0)?;
        // The schema's format, and UTF-8.
        file.write_all_at(&4_u32.to_be_bytes(), 44)?;
        file.write_all_at(&1_u32.to_be_bytes(), 56)
    });
    mended.map_err(Error::at(path))?;
    let db = Connection::open(path)?;
    sums::define(&db)?;
    db.execute_batch("PRAGMA writable_schema = ON")?;
    let version = db.pragma_query_value(None, "user_version", |row| row.get(0));
    match version {
        Ok(version @ ..=255) if version > FORMAT_VERSION => return Err(Error::Newer(version)),
        Ok(1..FORMAT_VERSION) if schema::upgrade(&db).is_ok() => {}
        _ => {}
    }
    for (name, sql) in schema::expected()? {
        // What cannot be mended is found out when its table is read.
        let mend = "UPDATE sqlite_schema SET type = 'table', name = ?1, tbl_name = ?1, sql = ?2
                    WHERE (name = ?1 OR sql = ?2) AND ?2 LIKE 'CREATE TABLE%'";
        let _ = db.execute(mend, (name, sql));
    }
    // The indexes may be what is damaged, and the new database makes its own.
    let _ = db.execute_batch("DELETE FROM sqlite_schema WHERE type != 'table' AND sql IS NOT NULL");
    db.execute_batch("PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON")?;
    Ok(db)
}

/// Copies the intact rows of one table.
struct Rescue<'a> {
    table: &'a str,
    from: &'a Connection,
    to: &'a Connection,
    insert: String,
    columns: usize,
}

impl<'a> Rescue<'a> {
    fn of(table: &'a str, from: &'a Connection, to: &'a Connection) -> Result<Self> {
        let columns = to
            .prepare(&format!("SELECT * FROM {table}"))?
            .column_count();
        let places = vec!["?"; columns].join(", ");
        Ok(Self {
            insert: format!("INSERT OR IGNORE INTO {table} VALUES ({places})"),
            table,
            from,
            to,
            columns,
        })
    }

    fn read_from_both_ends(&self, key: &str) -> Result<()> {
        if !self.read("0", &format!("ORDER BY {key}"))?.1 {
            self.read(
                "0",
                &format!("ORDER BY {} DESC", key.replace(',', " DESC,")),
            )?;
        }
        Ok(())
    }

    /// Where a page cannot be read, it tries ever later rows, and reads back from the first that can.
    fn read_around_damage(&self) -> Result<()> {
        let (mut after, mut skip) = (0_i64, 0);
        while let Some(from) = after.checked_add(skip) {
            let (last, is_done) =
                self.read("rowid", &format!("WHERE rowid > {from} ORDER BY rowid"))?;
            if skip > 0 && (is_done || last.is_some()) {
                self.read(
                    "rowid",
                    &format!("WHERE rowid > {after} AND rowid <= {from} ORDER BY rowid DESC"),
                )?;
            }
            (after, skip) = match (last.filter(|last| *last > from), skip.checked_mul(2)) {
                _ if is_done => break,
                (Some(last), _) => (last, 1),
                (None, Some(double)) => (after, double.max(1)),
                (None, None) => break,
            };
        }
        Ok(())
    }

    /// Returns `number` in the last row that was read, and whether the end was reached.
    fn read(&self, number: &str, clause: &str) -> Result<(Option<i64>, bool)> {
        let (table, is_intact) = (self.table, sums::is_intact(self.table));
        let sql = format!("SELECT *, {is_intact}, {number} FROM {table} NOT INDEXED {clause}");
        let Ok(mut select) = self.from.prepare(&sql) else {
            return Ok((None, false));
        };
        let (mut rows, mut last) = (select.raw_query(), None);
        loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                end => return Ok((last, end.is_ok())),
            };
            last = row.get(self.columns + 1).ok().or(last);
            let values = (0..self.columns).map(|column| row.get_ref(column).ok()?.try_into().ok());
            if let (Ok(true), Some(values)) = (
                row.get(self.columns),
                values.collect::<Option<Vec<Value>>>(),
            ) {
                let mut insert = self.to.prepare_cached(&self.insert)?;
                // A value of the wrong type is damage too.
                match insert
                    .execute(params_from_iter(values))
                    .map_err(Error::from)
                {
                    Ok(_) | Err(Error::Database(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
}

impl Store {
    /// Returns how many entries are known to be lost.
    fn drop_loose_ends(&self, damaged: &Connection) -> Result<u32> {
        let count = |db: &Connection, sql| db.query_row(sql, [], |row| row.get::<_, u32>(0));
        let kept = count(&self.db, "SELECT count(*) FROM journal")?;
        // Entries are numbered without gaps.
        let last = "SELECT coalesce(max(position), 0) FROM journal";
        let written = count(damaged, "SELECT count(*) FROM journal NOT INDEXED")
            .or_else(|_| count(&self.db, last))?;
        let unkeyed = "SELECT count(*) FROM journal WHERE kind = 'receipt' AND position NOT IN (SELECT position FROM receipts)";
        let unkeyed = count(&self.db, unkeyed)?;
        let without_entry = "DELETE FROM receipts WHERE position NOT IN (SELECT position FROM journal WHERE kind = 'receipt')";
        if self.db.execute(without_entry, [])? > 0 || unkeyed > 0 {
            // The lost one may have been the failure that made a pass flaky.
            self.db.execute_batch(
                "UPDATE receipts SET inputs = NULL, sum = crc(id, run, name, NULL, output)",
            )?;
        }
        self.db
            .execute_batch("DELETE FROM blobs WHERE length(digest) != 32 OR length(base) != 32")?;
        let others = "SELECT (SELECT count(*) FROM reviews NOT INDEXED) + (SELECT count(*) FROM imports NOT INDEXED)";
        let others = count(damaged, others)
            .unwrap_or(0)
            .saturating_sub(count(&self.db, others)?);
        Ok(written.saturating_sub(kept) + unkeyed + others)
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

    /// Every run that a row refers to, with the last step that one does.
    pub fn traces_of_runs(&self) -> Result<Vec<(RunId, u32)>> {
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
