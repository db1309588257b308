//! Rows keyed by path: what each step's snapshot holds, and what the last scan saw.

use rusqlite::Params;

use crate::{Result, RunId, Store};

/// The `until` of a row that the latest step still holds.
const STILL_CURRENT: u32 = u32::MAX;

/// A path and the caller's encoding of what is there.
pub type PathRow = (Vec<u8>, Vec<u8>);

impl Store {
    /// The rows of one step's snapshot.
    ///
    /// A row is stored once, with the range of steps it holds for, so a step writes only what it
    /// changed and the latest step is read without touching any older row.
    pub fn files_at(&self, run: RunId, step: u32) -> Result<Vec<PathRow>> {
        let sql = "SELECT path, entry FROM files WHERE run = ?1 AND until > ?2 AND since <= ?2";
        self.path_rows(sql, (run.0, step))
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
    }
}
