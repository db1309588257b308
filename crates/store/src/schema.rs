//! The database's tables, and the migrations between format versions.

use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::{Error, Result};

/// Entry N takes a store from format version N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("schema/1.sql"),
    include_str!("schema/2.sql"),
    include_str!("schema/3.sql"),
    include_str!("schema/4.sql"),
    include_str!("schema/5.sql"),
    include_str!("schema/6.sql"),
];

/// The format version this build writes.
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;

pub(crate) fn upgrade(db: &Connection) -> Result<()> {
    upgrade_through(db, MIGRATIONS)
}

fn upgrade_through(db: &Connection, migrations: &[&str]) -> Result<()> {
    if pending(db, migrations)?.is_empty() {
        return Ok(());
    }
    // This lets `gc` free pages without rewriting the file. It affects only a new database.
    db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    if !is_on_network(db) {
        db.pragma_update(None, "journal_mode", "WAL")?;
    }
    let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
    // Asked again under the lock: another process may have got here first.
    for migration in pending(db, migrations)? {
        db.execute_batch(migration)?;
    }
    db.pragma_update(None, "user_version", migrations.len() as u32)?;
    Ok(transaction.commit()?)
}

/// Whether the database is on a network file system. It then cannot use a write-ahead log, which
/// needs memory that all writers share.
pub(crate) fn is_on_network(db: &Connection) -> bool {
    db.path()
        .is_some_and(|path| belay_platform::is_on_network(path.as_ref()))
}

fn pending<'a>(db: &Connection, migrations: &'a [&'a str]) -> Result<&'a [&'a str]> {
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    migrations
        .get(version as usize..)
        .ok_or_else(|| unknown(version))
}

fn unknown(version: u32) -> Error {
    match version {
        ..=255 => Error::Newer(version),
        _ => Error::Damaged(format!("{version} is no format version")),
    }
}

/// The name of each table and index, and the statement that defines it.
pub(crate) fn definitions(db: &Connection) -> Result<Vec<(String, String)>> {
    let mut select = db.prepare("SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL")?;
    let rows = select.query_map([], |row| row.try_into())?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Creates an empty in-memory database with the current schema.
pub(crate) fn empty_database() -> Result<Connection> {
    let db = Connection::open_in_memory()?;
    upgrade(&db)?;
    Ok(db)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE t (a); INSERT INTO t VALUES (7)";

    fn row(db: &Connection) -> rusqlite::Result<(i64, i64)> {
        db.query_row("SELECT a, b FROM t", [], |r| Ok((r.get(0)?, r.get(1)?)))
    }

    #[test]
    fn an_older_store_is_migrated_with_its_data() {
        let db = Connection::open_in_memory().unwrap();
        upgrade_through(&db, &[FIRST]).unwrap();
        upgrade_through(&db, &[FIRST, "ALTER TABLE t ADD b DEFAULT 8"]).unwrap();
        assert_eq!(row(&db).unwrap(), (7, 8));
        let older_build = upgrade_through(&db, &[FIRST]);
        assert!(matches!(older_build, Err(Error::Newer(2))));
    }

    #[test]
    fn a_failed_migration_leaves_the_old_version_whole() {
        let db = Connection::open_in_memory().unwrap();
        upgrade_through(&db, &[FIRST]).unwrap();
        assert!(upgrade_through(&db, &[FIRST, "ALTER TABLE t ADD b; nonsense"]).is_err());
        assert!(row(&db).is_err());
        assert!(pending(&db, &[FIRST]).unwrap().is_empty());
    }
}
