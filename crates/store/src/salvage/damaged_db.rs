//! Reading a damaged database without trusting its schema or the inner pages of its b-trees.
//!
//! SQLite still decodes every row. It is given a schema of one table, whose root is whichever page
//! is to be read. <https://sqlite.org/fileformat2.html> describes the bytes that are written here.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use rusqlite::Connection;

use crate::store::LOG;
use crate::usage::remove;
use crate::{Error, Result, schema, sums};

type Page = u32;

const PAGE_BYTES: usize = 4096;
/// The start of every database that Belay has made: pages of 4 KiB, in WAL mode.
const HEADER: &[u8; 24] = b"SQLite format 3\0\x10\x00\x02\x02\x00\x40\x20\x20";
/// A page of the pointer map gives a kind and a parent for each of the pages up to the next one.
const POINTER_BYTES: usize = 5;
const CHILD_IN_A_TREE: u8 = 5;
const LEAF_WITH_ROWIDS: u8 = 0x0d;
const LEAF_WITHOUT_ROWIDS: u8 = 0x0a;

/// An open scratch copy of the damaged database. Reading it modifies the copy.
pub(super) struct DamagedDb {
    pub db: Connection,
    tables: HashMap<String, Table>,
}

struct Table {
    sql: String,
    /// The pages of the table's b-tree, the root first.
    pages: Vec<Page>,
}

impl DamagedDb {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = Error::at(path);
        let mut options = File::options();
        let options = options.read(true).write(true).create(true).truncate(false);
        let file = options.open(path).map_err(&failed)?;
        repair_header(&file).map_err(&failed)?;
        let found = migrate_and_read_roots(path, &file)?;
        let expected = expected_tables()?;

        // The migrations put each root in one place, unless the file has been through a `VACUUM`.
        let is_in_place =
            |(name, _, root): &&(_, _, Page)| found.get(name).is_none_or(|at| at == root);
        let has_expected_roots = expected.iter().filter(is_in_place).count() * 2 > expected.len();
        let children = if has_expected_roots {
            children_by_parent(&file).map_err(&failed)?
        } else {
            HashMap::new()
        };
        let mut tables = HashMap::new();
        for (name, sql, root) in expected {
            let root = has_expected_roots
                .then_some(root)
                .or(found.get(&name).copied());
            let pages = root.map_or_else(Vec::new, |root| tree(root, &children));
            let leaves = pages.iter().filter(|page| !children.contains_key(page));
            if has_expected_roots {
                for leaf in leaves {
                    repair_leaf(&file, *leaf, &sql).map_err(&failed)?;
                }
            }
            tables.insert(name, Table { sql, pages });
        }
        // If the log is still there, it would bring the old first page back.
        remove(&path.with_file_name(LOG))?;
        write_at(&file, &empty_first_page(), 0).map_err(&failed)?;
        drop(file);

        let db = Connection::open(path)?;
        sums::define(&db)?;
        db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        Ok(Self { db, tables })
    }

    /// Defines `table` on its whole b-tree and calls `read`. If the tree is damaged, repeats that
    /// with each page below the root in the root's place.
    pub fn each_part(&self, table: &str, mut read: impl FnMut() -> Result<()>) -> Result<()> {
        let Some(Table { sql, pages }) = self.tables.get(table) else {
            return Ok(());
        };
        for (done, page) in pages.iter().enumerate() {
            if self.define_table_at(table, sql, *page).is_err() {
                continue;
            }
            read()?;
            if done == 0 && self.is_whole(table) {
                break;
            }
        }
        Ok(())
    }

    /// Makes `table`, with its root at the page `root`, the only table in the schema.
    fn define_table_at(&self, table: &str, sql: &str, root: Page) -> Result<()> {
        let db = &self.db;
        db.execute_batch("PRAGMA writable_schema = ON; DELETE FROM sqlite_schema")?;
        let define = "INSERT INTO sqlite_schema VALUES ('table', ?1, ?1, ?2, ?3)";
        db.execute(define, (table, root, sql))?;
        // With `writable_schema` left on, SQLite overlooks that the table's indexes are missing.
        Ok(db.execute_batch("PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON")?)
    }

    fn is_whole(&self, table: &str) -> bool {
        let check = format!("PRAGMA quick_check({table})");
        let verdict = self.db.query_row(&check, [], |row| row.get::<_, String>(0));
        verdict.is_ok_and(|verdict| verdict == "ok")
    }
}

fn write_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Rewrites the parts of the header that are the same in every store.
fn repair_header(file: &File) -> io::Result<()> {
    let length = file.metadata()?.len().max(1);
    file.set_len(length.next_multiple_of(PAGE_BYTES as u64))?;
    write_at(file, HEADER, 0)?;
    // The schema's format, and UTF-8.
    write_at(file, &4_u32.to_be_bytes(), 44)?;
    write_at(file, &1_u32.to_be_bytes(), 56)
}

/// The first page of a database with no table, free page, pointer map or write-ahead log.
fn empty_first_page() -> [u8; PAGE_BYTES] {
    let mut page = [0; PAGE_BYTES];
    page[..HEADER.len()].copy_from_slice(HEADER);
    // Without a log; the schema's format; UTF-8.
    (page[18], page[19], page[47], page[59]) = (1, 1, 4, 1);
    // A leaf whose cells would begin at its end.
    (page[100], page[105]) = (LEAF_WITH_ROWIDS, (PAGE_BYTES >> 8) as u8);
    page
}

/// The name, definition and root page of each table in a newly created store.
fn expected_tables() -> Result<Vec<(String, String, Page)>> {
    let db = schema::empty_database()?;
    let mut select =
        db.prepare("SELECT name, sql, rootpage FROM sqlite_schema WHERE type = 'table'")?;
    let rows = select.query_map([], |row| row.try_into())?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

/// Moves the write-ahead log into the file and migrates an older format. Returns the root page of
/// each table, as far as the schema can be read.
fn migrate_and_read_roots(path: &Path, file: &File) -> Result<HashMap<String, Page>> {
    let db = Connection::open(path)?;
    sums::define(&db)?;
    db.execute_batch("PRAGMA writable_schema = ON")?;
    // SQLite moves the log in when `db` closes, but not into a truncated file.
    if let Ok(pages) = db.pragma_query_value(None, "page_count", |row| row.get::<_, Page>(0)) {
        let length = offset(pages.saturating_add(1));
        let failed = Error::at(path);
        if file.metadata().map_err(&failed)?.len() < length {
            file.set_len(length).map_err(&failed)?;
        }
    }
    // Version 0 is that of an empty file, in which there is nothing to migrate.
    if let Ok(1_u32..) = db.pragma_query_value(None, "user_version", |row| row.get(0))
        && let Err(newer @ Error::Newer(_)) = schema::upgrade(&db)
    {
        return Err(newer);
    }
    let sql = "SELECT name, rootpage FROM sqlite_schema WHERE type = 'table'";
    let Ok(mut select) = db.prepare(sql) else {
        return Ok(HashMap::new());
    };
    let rows = select.query_map([], |row| row.try_into());
    Ok(rows.into_iter().flatten().flatten().collect())
}

/// Each page's child pages, read from SQLite's pointer map, which survives damage to a b-tree.
fn children_by_parent(mut file: &File) -> io::Result<HashMap<Page, Vec<Page>>> {
    let last = Page::try_from(file.metadata()?.len() / PAGE_BYTES as u64).unwrap_or(Page::MAX);
    let (mut children, mut map) = (HashMap::<_, Vec<_>>::new(), [0; PAGE_BYTES]);
    for place in (2..last).step_by(PAGE_BYTES / POINTER_BYTES + 1) {
        file.seek(SeekFrom::Start(offset(place)))?;
        file.read_exact(&mut map)?;
        for (page, pointer) in (place + 1..=last).zip(map.as_chunks::<POINTER_BYTES>().0) {
            if let [CHILD_IN_A_TREE, parent @ ..] = *pointer {
                let siblings = children.entry(Page::from_be_bytes(parent)).or_default();
                siblings.push(page);
            }
        }
    }
    Ok(children)
}

fn tree(root: Page, children: &HashMap<Page, Vec<Page>>) -> Vec<Page> {
    let mut pages = vec![root];
    let mut next = 0;
    while let Some(parent) = pages.get(next) {
        // Each page has one parent, so only the root could close a loop.
        let below = children.get(parent).into_iter().flatten();
        pages.extend(below.filter(|page| **page != root));
        next += 1;
    }
    pages
}

/// Repairs the byte that gives a leaf page's kind. One wrong bit there would hide all its rows.
fn repair_leaf(file: &File, page: Page, sql: &str) -> io::Result<()> {
    let right = if sql.ends_with("WITHOUT ROWID") {
        LEAF_WITHOUT_ROWIDS
    } else {
        LEAF_WITH_ROWIDS
    };
    let mut kind = [0];
    let is_there = belay_platform::read_at(file, &mut kind, offset(page))? == 1;
    // An inner page's kind is 8 less. It looks like a leaf where the pointer map is damaged.
    if is_there && kind != [right] && kind != [right - 8] {
        write_at(file, &[right], offset(page))
    } else {
        Ok(())
    }
}

fn offset(page: Page) -> u64 {
    u64::from(page.saturating_sub(1)) * PAGE_BYTES as u64
}
