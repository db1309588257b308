//! Copying the intact rows of a damaged database.

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::damaged_db::DamagedDb;
use crate::{Error, Result, sums};

/// The tables to copy, each with its key columns. The other tables are caches.
const TABLES: [(&str, &str); 13] = [
    ("runs", "rowid"),
    ("journal", "rowid"),
    ("marks", "run, mark, step"),
    ("receipts", "rowid"),
    ("files", "run, until, path"),
    ("blobs", "rowid"),
    ("git_objects", "id"),
    ("conversations", "worktree, name"),
    ("imports", "rowid"),
    ("reviews", "rowid"),
    ("review_calls", "rowid"),
    ("passes", "rowid"),
    ("tracked", "remote, name"),
];
/// The tables whose lost rows are counted for the report.
const COUNTED: [&str; 3] = ["journal", "reviews", "imports"];

/// Copies every intact row. Returns how many entries, rounds and imports are known to be lost, and
/// whether that count is complete.
pub(super) fn rescue(from: &DamagedDb, to: &Connection) -> Result<(u32, bool)> {
    let mut lost = 0;
    let mut is_all = true;
    for (table, key) in TABLES {
        let count = |db: &Connection, what: &str| {
            let sql = format!("SELECT coalesce({what}, 0) FROM {table} NOT INDEXED");
            db.query_row(&sql, [], |row| row.get::<_, u32>(0))
        };
        let rows = Rows::of(table, &from.db, to)?;
        let mut written = None;
        from.each_part(table, || {
            written.get_or_insert_with(|| count(&from.db, "count(*)"));
            // A damaged row ends the query, so the rows after it are read from the other end.
            if !rows.copy(key)? {
                rows.copy(&format!("{} DESC", key.replace(',', " DESC,")))?;
            }
            Ok(())
        })?;
        if COUNTED.contains(&table) {
            let written = written.and_then(|counted| counted.ok());
            is_all &= written.is_some();
            // Rows are numbered without gaps, but that shows none that were lost at the end.
            let written = written.or(count(to, "max(rowid)").ok()).unwrap_or(0);
            lost += written.saturating_sub(count(to, "count(*)")?);
        }
    }
    Ok((lost, is_all))
}

struct Rows<'a> {
    table: &'a str,
    from: &'a Connection,
    to: &'a Connection,
    insert: String,
    columns: usize,
}

impl<'a> Rows<'a> {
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

    /// Copies intact rows in `order`. Returns false if damage stopped it before the last row.
    fn copy(&self, order: &str) -> Result<bool> {
        let table = self.table;
        let is_intact = sums::is_intact(self.table);
        let sql = format!("SELECT *, {is_intact} FROM {table} NOT INDEXED ORDER BY {order}");
        let Ok(mut select) = self.from.prepare(&sql) else {
            return Ok(false);
        };
        let mut rows = select.raw_query();
        loop {
            let row = match rows.next() {
                Ok(Some(row)) => row,
                end => return Ok(end.is_ok()),
            };
            let values = (0..self.columns).map(|column| row.get_ref(column).ok()?.try_into().ok());
            let values: Option<Vec<Value>> = values.collect();
            if let (Ok(true), Some(values)) = (row.get(self.columns), values) {
                let mut insert = self.to.prepare_cached(&self.insert)?;
                let inserted = insert.execute(params_from_iter(values));
                match inserted.map_err(Error::from) {
                    // A value of the wrong type is damage too.
                    Ok(_) | Err(Error::Database(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
}
