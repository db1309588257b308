//! The search index. It is a cache in a database of its own, filled from the journal by whoever
//! searches, so recording never writes to it or waits for it.

use std::time::Duration;

use rusqlite::types::Value;
use rusqlite::{Connection, Transaction, TransactionBehavior, params_from_iter};

use crate::{Error, Position, Result, RunId, Store};

/// The index's file name. A new layout gets a new name, so that the index is rebuilt.
pub(crate) const FILE: &str = "search-2.sqlite";
const EARLIER_FILE: &str = "search-1.sqlite";

const TABLES: &str = "
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(
        text, run UNINDEXED, kind UNINDEXED, step UNINDEXED, at UNINDEXED, agent UNINDEXED, id UNINDEXED,
        tokenize = 'trigram remove_diacritics 1'
    );
    CREATE TABLE IF NOT EXISTS touches (
        run INTEGER, path BLOB, step INTEGER, change TEXT, PRIMARY KEY (run, path, step)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, position INTEGER, gaps INTEGER);
    INSERT OR IGNORE INTO progress VALUES (1, 0, 0);";
/// How long to wait for another search that is filling the index.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const TRIGRAM: usize = 3;

/// An open index of the journal's texts and of the paths that each step changed.
pub struct SearchIndex(Connection);

/// One searchable text, and where it comes from.
#[derive(Debug, Clone)]
pub struct Text {
    pub run: RunId,
    pub kind: String,
    pub step: Option<u32>,
    /// Milliseconds since 1970.
    pub at: i64,
    pub agent: Option<String>,
    /// The id of the record that the text is part of, if it has one.
    pub id: Option<String>,
    pub text: String,
}

/// One step's change to one path.
pub struct Touch {
    pub path: Vec<u8>,
    pub step: u32,
    pub change: String,
}

/// A search: the words to find, conditions on the results, and which page of them to return.
pub struct Filter<'a> {
    /// The words that a text must contain. Each is matched literally.
    pub words: &'a [String],
    pub run: Option<RunId>,
    pub since: Option<i64>,
    pub agent: Option<&'a str>,
    pub skip: u32,
    pub count: u32,
}

impl Store {
    /// Opens the index, after deleting it if `is_anew`. Where no file can be written, the index is
    /// held in memory.
    pub fn search_index(&self, is_anew: bool) -> Result<SearchIndex> {
        let path = self.dir.join(FILE);
        if is_anew {
            let _ = std::fs::remove_file(&path);
        }
        let _ = std::fs::remove_file(self.dir.join(EARLIER_FILE));
        let prepare = |db: Connection| -> Result<_> {
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.execute_batch(TABLES)?;
            Ok(SearchIndex(db))
        };
        match Connection::open(&path)
            .map_err(Error::from)
            .and_then(prepare)
        {
            Err(Error::ReadOnly(_) | Error::Full(_)) => prepare(Connection::open_in_memory()?),
            opened => opened,
        }
    }
}

impl SearchIndex {
    /// The position of the last indexed entry, and how many entries could not be read whole.
    pub fn progress(&self) -> Result<(Position, u32)> {
        Ok(self
            .0
            .query_row("SELECT position, gaps FROM progress", [], |row| {
                row.try_into()
            })?)
    }

    /// Runs `fill` in one transaction. It gets the [`Self::progress`], and returns the new one.
    pub fn extend<E: From<Error>>(
        &self,
        fill: impl FnOnce((Position, u32)) -> std::result::Result<(Position, u32), E>,
    ) -> std::result::Result<(), E> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)
            .map_err(Error::from)?;
        let progress = fill(self.progress()?)?;
        let stored = self
            .0
            .execute("UPDATE progress SET position = ?, gaps = ?", progress);
        Ok(stored
            .and_then(|_| transaction.commit())
            .map_err(Error::from)?)
    }

    pub fn add_text(&self, text: &Text) -> Result<()> {
        let values = (
            &text.text,
            text.run.0,
            &text.kind,
            text.step,
            text.at,
            &text.agent,
            &text.id,
        );
        self.0
            .prepare_cached("INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .execute(values)?;
        Ok(())
    }

    pub fn add_touch(&self, run: RunId, touch: &Touch) -> Result<()> {
        let values = (run.0, &touch.path, touch.step, &touch.change);
        self.0
            .prepare_cached("INSERT OR REPLACE INTO touches VALUES (?, ?, ?, ?)")?
            .execute(values)?;
        Ok(())
    }

    /// The texts that have every word, newest first.
    pub fn find(&self, filter: &Filter<'_>) -> Result<Vec<Text>> {
        let (long, short): (Vec<_>, Vec<_>) = filter
            .words
            .iter()
            .partition(|word| word.chars().count() >= TRIGRAM);
        let phrases: Vec<_> = long
            .iter()
            .map(|word| format!("\"{}\"", word.replace('"', "\"\"")))
            .collect();
        let mut terms: Vec<(&str, Value)> = Vec::new();
        terms.extend((!phrases.is_empty()).then(|| ("texts MATCH ?", phrases.join(" ").into())));
        terms.extend(
            short
                .into_iter()
                .map(|word| ("instr(lower(text), lower(?))", word.clone().into())),
        );
        terms.extend(filter.run.map(|run| ("run = ?", run.0.into())));
        terms.extend(filter.since.map(|since| ("at >= ?", since.into())));
        terms.extend(
            filter
                .agent
                .map(|agent| ("agent = ? COLLATE NOCASE", agent.to_owned().into())),
        );
        let (clauses, mut values): (Vec<_>, Vec<_>) = terms.into_iter().unzip();
        values.extend([filter.count, filter.skip].map(Value::from));
        let sql = format!(
            "SELECT * FROM texts WHERE {} ORDER BY rowid DESC LIMIT ? OFFSET ?",
            clauses.join(" AND ")
        );
        let mut select = self.0.prepare(&sql)?;
        let found = select.query_map(params_from_iter(values), |row| {
            let (text, run, kind, step, at, agent, id) = row.try_into()?;
            Ok(Text {
                run: RunId(run),
                kind,
                step,
                at,
                agent,
                id,
                text,
            })
        })?;
        Ok(found.collect::<rusqlite::Result<_>>()?)
    }

    /// A run's changes to `path` and to the paths below it.
    pub fn touches(&self, run: RunId, path: &[u8]) -> Result<Vec<Touch>> {
        let sql = "SELECT path, step, change FROM touches WHERE run = ?1 AND path >= ?2 AND path < ?4 AND (path = ?2 OR path >= ?3)";
        let mut select = self.0.prepare(sql)?;
        // `0` is the byte after `/`.
        let values = (run.0, path, [path, b"/"].concat(), [path, b"0"].concat());
        let found = select.query_map(values, |row| {
            Ok(Touch {
                path: row.get(0)?,
                step: row.get(1)?,
                change: row.get(2)?,
            })
        })?;
        Ok(found.collect::<rusqlite::Result<_>>()?)
    }
}
