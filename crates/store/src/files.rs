//! Rows keyed by path: each step's snapshot, and each worktree's stat cache.

use std::collections::BTreeMap;

use rusqlite::Params;

use crate::{Error, Result, RunId, Store, Transaction};

/// The `until` of a row that the latest step still holds.
const STILL_CURRENT: u32 = u32::MAX;

/// A path and the caller's encoding of what is there.
pub type PathRow = (Vec<u8>, Vec<u8>);

/// A callback that borrows each path and its row.
type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]);

/// For each step, the rows that it changed, by path. `None` means that it removed the row.
pub type FileChanges = BTreeMap<u32, BTreeMap<Vec<u8>, Option<Vec<u8>>>>;

/// A row, and the range of steps whose snapshots have it.
pub struct FileSpan {
    pub row: PathRow,
    pub since: u32,
    /// The first step that no longer has the row; `None` while the latest step has it.
    pub until: Option<u32>,
}

impl Store {
    /// The rows of one step's snapshot.
    ///
    /// A row is stored once, with the range of steps it holds for, so a step writes only what it
    /// changed and the latest step is read without touching any older row.
    pub fn each_file_at(&self, run: RunId, step: u32, visit: Visit<'_>) -> Result<()> {
        let current = "SELECT path, entry FROM files WHERE run = ?1 AND until = ?3 AND since <= ?2";
        self.each_row(current, (run.0, step, STILL_CURRENT), visit)?;
        let ended = "SELECT 1 FROM files WHERE run = ? AND until > ? AND until < ?";
        if !self
            .db
            .prepare_cached(ended)?
            .exists((run.0, step, STILL_CURRENT))?
        {
            return Ok(());
        }
        // A row whose span has N digits began within 10^N steps, so a long run is never read whole.
        let of_span = "SELECT path, entry FROM files INDEXED BY files_by_span
                       WHERE run = ?1 AND length(until - since) = ?3 AND since BETWEEN ?4 AND ?2
                       AND until > ?2 AND until < 4294967295";
        for digits in 1..=10 {
            let earliest = i64::from(step) - 10_i64.pow(digits);
            self.each_row(of_span, (run.0, step, digits, earliest), visit)?;
        }
        Ok(())
    }

    /// Every row that is in the snapshot of `step` or of a later step.
    pub fn file_spans_from(&self, run: RunId, step: u32) -> Result<Vec<FileSpan>> {
        let sql = "SELECT path, entry, since, until FROM files WHERE run = ? AND until > ?";
        let mut select = self.db.prepare_cached(sql)?;
        let spans = select.query_map((run.0, step), |row| {
            let (path, entry, since, until) = row.try_into()?;
            let until = Some(until).filter(|until| *until != STILL_CURRENT);
            Ok(FileSpan {
                row: (path, entry),
                since,
                until,
            })
        })?;
        Ok(spans.collect::<rusqlite::Result<_>>()?)
    }

    pub fn file_changes_after(&self, run: RunId, step: u32) -> Result<FileChanges> {
        let mut changes = FileChanges::new();
        for FileSpan {
            row: (path, entry),
            since,
            until,
        } in self.file_spans_from(run, step)?
        {
            if let Some(until) = until {
                changes
                    .entry(until)
                    .or_default()
                    .entry(path.clone())
                    .or_default();
            }
            if since > step {
                changes.entry(since).or_default().insert(path, Some(entry));
            }
        }
        Ok(changes)
    }

    /// Visits the rows of a worktree's stat cache, in path order. Losing them costs only time.
    pub fn each_stat_cache_row(&self, worktree: &str, visit: Visit<'_>) -> Result<()> {
        let sql = "SELECT path, entry FROM seen WHERE worktree = ? ORDER BY path";
        self.each_row(sql, [worktree], visit)
    }

    /// The row for `path` in a worktree's stat cache.
    pub fn stat_cache_row(&self, worktree: &str, path: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT path, entry FROM seen WHERE worktree = ? AND path = ?";
        let mut found = None;
        self.each_row(sql, (worktree, path), &mut |_, row| {
            found = Some(row.to_vec())
        })?;
        Ok(found)
    }

    fn each_row(&self, sql: &str, values: impl Params, visit: Visit<'_>) -> Result<()> {
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query(values)?;
        while let Some(row) = rows.next()? {
            let bytes = |column| {
                row.get_ref(column)?
                    .as_blob()
                    .map_err(|error| Error::Damaged(error.to_string()))
            };
            visit(bytes(0)?, bytes(1)?);
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Sets the row for `path` from `step` on, or removes it if `entry` is `None`.
    pub fn set_file(&self, run: RunId, step: u32, path: &[u8], entry: Option<&[u8]>) -> Result<()> {
        let end = "UPDATE files SET until = ?1, sum = sum - until + ?1
                   WHERE run = ?2 AND until = ?3 AND path = ?4";
        let values = (step, run.0, STILL_CURRENT, path);
        self.db.prepare_cached(end)?.execute(values)?;
        if let Some(entry) = entry {
            let begin = "INSERT INTO files VALUES (?1, ?2, ?3, ?4, ?5, crc(?1, ?3, ?4, ?5) + ?2)";
            let values = (run.0, STILL_CURRENT, path, step, entry);
            self.db.prepare_cached(begin)?.execute(values)?;
        }
        Ok(())
    }

    /// Sets the row for `path` in a worktree's stat cache, or removes it if `entry` is `None`.
    pub fn set_stat_cache_row(
        &self,
        worktree: &str,
        path: &[u8],
        entry: Option<&[u8]>,
    ) -> Result<()> {
        match entry {
            Some(entry) => {
                let sql = "INSERT OR REPLACE INTO seen VALUES (?, ?, ?)";
                let values = (worktree, path, entry);
                self.db.prepare_cached(sql)?.execute(values)?
            }
            None => {
                let sql = "DELETE FROM seen WHERE worktree = ? AND path = ?";
                self.db.prepare_cached(sql)?.execute((worktree, path))?
            }
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_reads_back_the_rows_it_had() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let run = RunId(1);
        let rows = |tx: &Transaction<'_>| {
            tx.set_file(run, 1, b"a", Some(b"one"))?;
            tx.set_file(run, 3, b"a", Some(b"two"))?;
            tx.set_file(run, 4, b"a", None)?;
            tx.set_file(RunId(2), 1, b"b", Some(b"other"))
        };
        store.write(crate::Durability::Crash, rows).unwrap();

        let rows_at = |run, step| {
            let mut rows = Vec::new();
            store
                .each_file_at(run, step, &mut |path, entry| {
                    rows.push((path.to_vec(), entry.to_vec()))
                })
                .unwrap();
            rows
        };
        let at = |step| rows_at(run, step);
        let row = |entry: &[u8]| vec![(b"a".to_vec(), entry.to_vec())];
        let expected = [row(b"one"), row(b"one"), row(b"two"), vec![]];
        assert_eq!([at(1), at(2), at(3), at(4)], expected);

        // Spans on each side of every power of ten.
        for (path, span) in [9, 10, 11, 99, 100, 101, 100_000].into_iter().enumerate() {
            let run = RunId(3 + path as i64);
            let rows = |tx: &Transaction<'_>| {
                tx.set_file(run, 5, b"a", Some(b"one"))?;
                tx.set_file(run, 5 + span, b"a", None)
            };
            store.write(crate::Durability::Crash, rows).unwrap();
            let found = [4, 5, 4 + span, 5 + span].map(|step| rows_at(run, step).len());
            assert_eq!(found, [0, 1, 1, 0], "{span}");
        }
    }
}
