//! Checksums for the rows that cannot be rebuilt, since SQLite does not notice a changed value.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

use crate::Result;

/// The SQL expression for each table's `sum` column. For `files`, `until` is added outside the CRC,
/// so that it can be updated without reading the rest of the row.
const SUMS: [(&str, &str); 8] = [
    (
        "runs",
        "crc(slug, uid, created_at, worktree, branch, hidden)",
    ),
    ("journal", "crc(run, kind, body, step, checkpoint)"),
    ("marks", "crc(run, mark, step)"),
    ("receipts", "crc(id, run, name, inputs, output)"),
    ("files", "crc(run, path, since, entry) + until"),
    ("git_objects", "crc(id, digest)"),
    ("reviews", "crc(id, run, body, manifest)"),
    ("imports", "crc(kind, run, id, at, digest, body)"),
];

/// An SQL condition that is true for a row of `table` whose checksum matches.
pub(crate) fn is_intact(table: &str) -> String {
    match SUMS.iter().find(|(name, _)| *name == table) {
        Some((_, sum)) => format!("sum IS {sum}"),
        None => "true".to_owned(),
    }
}

pub(crate) fn tables() -> impl Iterator<Item = &'static str> {
    SUMS.into_iter().map(|(table, _)| table)
}

/// Gives `db` the function `crc`: CRC-32 over each value's length and bytes, both little-endian.
pub(crate) fn define(db: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    Ok(db.create_scalar_function("crc", -1, flags, |values| {
        let mut crc = crc32fast::Hasher::new();
        for position in 0..values.len() {
            let bytes: &[u8] = match values.get_raw(position) {
                ValueRef::Null => &[],
                ValueRef::Integer(number) => &number.to_le_bytes(),
                ValueRef::Real(number) => &number.to_le_bytes(),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes,
            };
            crc.update(&(bytes.len() as u64).to_le_bytes());
            crc.update(bytes);
        }
        Ok(crc.finalize())
    })?)
}
