//! Rows keyed by path: what each step's snapshot holds, and what the last scan saw.

use std::collections::BTreeMap;

use rusqlite::Params;

use crate::{Result, RunId, Store};

/// The `until` of a row that the latest step still holds.
const STILL_CURRENT: u32 = u32::MAX;

/// A path and the caller's encoding of what is there.
pub type PathRow = (Vec<u8>, Vec<u8>);

/// By step, the paths whose rows it set, or with `None` dropped.
pub type FileChanges = BTreeMap<u32, BTreeMap<Vec<u8>, Option<Vec<u8>>>>;

impl Store {
    /// The rows of one step's snapshot.
    ///
    /// A row is stored once, with the range of steps it holds for, so a step writes only what it
    /// changed and the latest step is read without touching any older row.
    pub fn files_at(&self, run: RunId, step: u32) -> Result<Vec<PathRow>> {
        let current = "SELECT path, entry FROM files WHERE run = ?1 AND until = ?3 AND since <= ?2";
        let mut rows = self.path_rows(current, (run.0, step, STILL_CURRENT))?;
        let ended = "SELECT 1 FROM files WHERE run = ? AND until > ? AND until < ?";
        if !self
            .db
            .prepare_cached(ended)?
            .exists((run.0, step, STILL_CURRENT))?
        {
            return Ok(rows);
        }
        // A row whose span has N digits began within 10^N steps, so a long run is never read whole.
        let of_span = "SELECT path, entry FROM files INDEXED BY files_by_span
                       WHERE run = ?1 AND length(until - since) = ?3 AND since BETWEEN ?4 AND ?2
                       AND until > ?2 AND until < 4294967295";
        for digits in 1..=10 {
            let earliest = i64::from(step) - 10_i64.pow(digits);
            rows.extend(self.path_rows(of_span, (run.0, step, digits, earliest))?);
        }
        Ok(rows)
    }

    pub fn file_changes_after(&self, run: RunId, step: u32) -> Result<FileChanges> {
        let sql = "SELECT path, since, until, entry FROM files WHERE run = ? AND until > ?";
        let mut select = self.db.prepare_cached(sql)?;
        let mut changes = FileChanges::new();
        for row in select.query_map((run.0, step), |row| {
            <(Vec<u8>, u32, u32, Vec<u8>)>::try_from(row)
        })? {
            let (path, since, until, entry) = row?;
            if until != STILL_CURRENT {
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

    /// From `step` on, `path` holds `entry`, or has no row. Call inside [`Store::write`].
    pub fn set_file(&self, run: RunId, step: u32, path: &[u8], entry: Option<&[u8]>) -> Result<()> {
        let end = "UPDATE files SET until = ? WHERE run = ? AND until = ? AND path = ?";
        let values = (step, run.0, STILL_CURRENT, path);
        self.db.prepare_cached(end)?.execute(values)?;
        if let Some(entry) = entry {
            let begin = "INSERT INTO files VALUES (?, ?, ?, ?, ?)";
            let values = (run.0, STILL_CURRENT, path, step, entry);
            self.db.prepare_cached(begin)?.execute(values)?;
        }
        Ok(())
    }

    /// What the last recorded scan of a worktree learnt. Losing it costs only time.
    pub fn seen(&self, worktree: &str) -> Result<Vec<PathRow>> {
        let sql = "SELECT path, entry FROM seen WHERE worktree = ?";
        self.path_rows(sql, [worktree])
    }

    /// Call inside [`Store::write`].
    pub fn set_seen(&self, worktree: &str, path: &[u8], entry: Option<&[u8]>) -> Result<()> {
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

    fn path_rows(&self, sql: &str, values: impl Params) -> Result<Vec<PathRow>> {
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map(values, |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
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
        store.set_file(run, 1, b"a", Some(b"one")).unwrap();
        store.set_file(run, 3, b"a", Some(b"two")).unwrap();
        store.set_file(run, 4, b"a", None).unwrap();
        store.set_file(RunId(2), 1, b"b", Some(b"other")).unwrap();

        let at = |step| store.files_at(run, step).unwrap();
        let row = |entry: &[u8]| vec![(b"a".to_vec(), entry.to_vec())];
        let expected = [row(b"one"), row(b"one"), row(b"two"), vec![]];
        assert_eq!([at(1), at(2), at(3), at(4)], expected);

        // Spans on each side of every power of ten.
        for (path, span) in [9, 10, 11, 99, 100, 101, 100_000].into_iter().enumerate() {
            let run = RunId(3 + path as i64);
            store.set_file(run, 5, b"a", Some(b"one")).unwrap();
            store.set_file(run, 5 + span, b"a", None).unwrap();
            let found =
                [4, 5, 4 + span, 5 + span].map(|step| store.files_at(run, step).unwrap().len());
            assert_eq!(found, [0, 1, 1, 0], "{span}");
        }
    }
}
