//! The line index: who wrote each line of each recorded version of a file.
//!
//! It is a database of its own, filled from the journal by whoever asks, so recording never writes
//! to it or waits for it. It holds no text, and outlasts the content that `gc` deletes.

use std::io::Read;
use std::time::Duration;

use belay_records::Digest;
use rusqlite::{Connection, OptionalExtension, Params, Transaction, TransactionBehavior};

use crate::{Error, Position, Result, RunId, Store, frame};

const FILE: &str = "lines-1.sqlite";
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY, position INTEGER, entry BLOB);
    CREATE TABLE IF NOT EXISTS turns (
        id INTEGER PRIMARY KEY, run INTEGER, prompt TEXT, number INTEGER, position INTEGER,
        model TEXT, last_step INTEGER, UNIQUE (run, prompt), UNIQUE (run, number)
    );
    CREATE TABLE IF NOT EXISTS replies (
        turn INTEGER, position INTEGER, PRIMARY KEY (turn, position)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS origins (
        id INTEGER PRIMARY KEY, run INTEGER, step INTEGER, agent TEXT, conversation TEXT,
        turn INTEGER, previous INTEGER
    );
    CREATE INDEX IF NOT EXISTS origins_by_turn ON origins (turn);
    CREATE TABLE IF NOT EXISTS versions (
        id INTEGER PRIMARY KEY, path BLOB, is_excerpt INTEGER, fingerprint INTEGER,
        run INTEGER, head TEXT, base INTEGER, frame BLOB
    );
    CREATE INDEX IF NOT EXISTS versions_by_path ON versions (path, is_excerpt);
    CREATE INDEX IF NOT EXISTS versions_by_content ON versions (fingerprint);
    CREATE TABLE IF NOT EXISTS sightings (
        line INTEGER, is_excerpt INTEGER, version INTEGER, turn INTEGER,
        PRIMARY KEY (line, is_excerpt, version)
    ) WITHOUT ROWID;";
/// How long to wait for another process that is filling the index.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// How many of the latest versions that have a line, or some content, are looked at.
const SIGHTINGS_READ: u32 = 8;

/// An open line index.
pub struct LineIndex(Connection);

/// Where a line index is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexPlace {
    Disk,
    /// On disk, in place of the index that is there.
    NewFile,
    Memory,
}

/// The key of an [`OriginRow`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct OriginId(pub u32);

impl OriginId {
    /// The origin of a line that nobody was seen to write. It has no row.
    pub const UNKNOWN: Self = Self(0);
}

/// The key of a [`TurnRow`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TurnId(i64);

/// The key of a [`VersionRow`]. Later versions have higher keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VersionId(i64);

/// The step that wrote some lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginRow {
    pub run: RunId,
    /// `None` for edits that no step has yet.
    pub step: Option<u32>,
    /// `None` for the person.
    pub agent: Option<String>,
    pub conversation: Option<String>,
    pub turn: Option<TurnId>,
    /// The origin of the lines that these replaced.
    pub previous: OriginId,
}

/// Where the journal has the parts of one turn.
#[derive(Debug, Clone)]
pub struct TurnRow {
    pub run: RunId,
    pub number: u32,
    pub prompt: Position,
    pub model: Option<String>,
    /// The last of its steps that changed a file.
    pub last_step: Option<u32>,
}

/// Whether a version has all of its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    WholeFile,
    /// Only the lines around an edit.
    Excerpt,
}

/// One version of a file.
#[derive(Debug, Clone)]
pub struct VersionRow {
    pub path: Vec<u8>,
    pub coverage: Coverage,
    pub fingerprint: u64,
    pub run: RunId,
    /// The commit that was checked out at the time.
    pub head: Option<String>,
    /// The caller's encoding of its lines and their origins.
    pub body: Vec<u8>,
}

impl Coverage {
    fn is_excerpt(self) -> bool {
        self == Self::Excerpt
    }
}

impl Store {
    pub fn line_index(&self, place: IndexPlace) -> Result<LineIndex> {
        let path = self.dir.join(FILE);
        if place == IndexPlace::NewFile {
            let _ = std::fs::remove_file(&path);
        }
        let db = match place {
            IndexPlace::Disk | IndexPlace::NewFile => Connection::open(&path)?,
            IndexPlace::Memory => Connection::open_in_memory()?,
        };
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(32);
        db.execute_batch(TABLES)?;
        Ok(LineIndex(db))
    }
}

impl LineIndex {
    /// The position and the digest of the last journal entry that was indexed.
    pub fn progress(&self) -> Result<Option<(Position, Vec<u8>)>> {
        let select = self
            .0
            .query_row("SELECT position, entry FROM progress", [], |row| {
                row.try_into()
            });
        Ok(select.optional()?)
    }

    pub fn set_progress(&self, position: Position, entry: Digest) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO progress VALUES (1, ?, ?)",
            (position, &entry.as_bytes()[..]),
        )
    }

    /// Runs `fill` in one transaction.
    pub fn extend<T, E: From<Error>>(
        &self,
        fill: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let transaction = Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)
            .map_err(Error::from)?;
        let result = fill()?;
        transaction.commit().map_err(Error::from)?;
        Ok(result)
    }

    /// What is added from now on is dropped when the index is closed. Other writers wait until then.
    pub fn keep_nothing_more(&self) -> Result<()> {
        Ok(self.0.execute_batch("BEGIN IMMEDIATE")?)
    }

    /// Adds the next turn of `run`, unless the index has that prompt.
    pub fn add_turn(&self, run: RunId, prompt: &str, position: Position) -> Result<()> {
        let sql = "INSERT INTO turns (run, prompt, position, number)
            VALUES (?1, ?2, ?3, (SELECT coalesce(max(number), 0) + 1 FROM turns WHERE run = ?1))
            ON CONFLICT (run, prompt) DO UPDATE SET position = ?3";
        self.execute(sql, (run.0, prompt, position))
    }

    pub fn turn_of(&self, run: RunId, prompt: &str) -> Result<Option<TurnId>> {
        let sql = "SELECT id FROM turns WHERE run = ? AND prompt = ?";
        Ok(self.column(sql, (run.0, prompt))?.pop().map(TurnId))
    }

    pub fn add_reply(&self, turn: TurnId, position: Position) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO replies VALUES (?, ?)",
            (turn.0, position),
        )
    }

    pub fn set_model(&self, turn: TurnId, model: &str) -> Result<()> {
        self.execute("UPDATE turns SET model = ? WHERE id = ?", (model, turn.0))
    }

    pub fn set_last_step(&self, turn: TurnId, step: u32) -> Result<()> {
        self.execute(
            "UPDATE turns SET last_step = ? WHERE id = ?",
            (step, turn.0),
        )
    }

    pub fn turn(&self, id: TurnId) -> Result<TurnRow> {
        let sql = "SELECT run, number, position, model, last_step FROM turns WHERE id = ?";
        let (run, number, prompt, model, last_step) = self
            .0
            .prepare_cached(sql)?
            .query_row([id.0], |row| row.try_into())?;
        Ok(TurnRow {
            run: RunId(run),
            number,
            prompt,
            model,
            last_step,
        })
    }

    /// The positions of a turn's replies, oldest first.
    pub fn replies(&self, turn: TurnId) -> Result<Vec<Position>> {
        self.column(
            "SELECT position FROM replies WHERE turn = ? ORDER BY position",
            [turn.0],
        )
    }

    pub fn add_origin(&self, origin: &OriginRow) -> Result<OriginId> {
        let sql = "INSERT INTO origins VALUES (NULL, ?, ?, ?, ?, ?, ?) RETURNING id";
        let values = (
            origin.run.0,
            origin.step,
            &origin.agent,
            &origin.conversation,
            origin.turn.map(|turn| turn.0),
            origin.previous.0,
        );
        Ok(OriginId(
            self.0
                .prepare_cached(sql)?
                .query_row(values, |row| row.get(0))?,
        ))
    }

    /// `None` for [`OriginId::UNKNOWN`].
    pub fn origin(&self, id: OriginId) -> Result<Option<OriginRow>> {
        let sql = "SELECT run, step, agent, conversation, turn, previous FROM origins WHERE id = ?";
        let found = self.0.prepare_cached(sql)?.query_row([id.0], |row| {
            Ok(OriginRow {
                run: RunId(row.get(0)?),
                step: row.get(1)?,
                agent: row.get(2)?,
                conversation: row.get(3)?,
                turn: row.get::<_, Option<i64>>(4)?.map(TurnId),
                previous: OriginId(row.get(5)?),
            })
        });
        Ok(found.optional()?)
    }

    pub fn origins_of(&self, turn: TurnId) -> Result<Vec<OriginId>> {
        let ids = self.column("SELECT id FROM origins WHERE turn = ?", [turn.0])?;
        Ok(ids.into_iter().map(OriginId).collect())
    }

    /// Stores a version. If it is much like the version `like`, only the difference takes room.
    pub fn add_version(&self, version: &VersionRow, like: Option<VersionId>) -> Result<VersionId> {
        let mut stored = (None, frame::whole(&version.body).map_err(damaged)?);
        if let Some(like) = like {
            // A base is never a difference itself, so a version is two reads away at most.
            let sql = "SELECT id, frame FROM versions
                WHERE id = (SELECT coalesce(base, id) FROM versions WHERE id = ?)";
            let (base, base_frame): (i64, Vec<u8>) = self
                .0
                .prepare_cached(sql)?
                .query_row([like.0], |row| row.try_into())?;
            let difference =
                frame::difference(&version.body, &unpack(&base_frame, &[])?).map_err(damaged)?;
            if difference.len() < stored.1.len() / 8 + 64 {
                stored = (Some(base), difference);
            }
        }
        let values = (
            &version.path,
            version.coverage.is_excerpt(),
            version.fingerprint.cast_signed(),
            version.run.0,
            &version.head,
            stored.0,
            stored.1,
        );
        self.execute(
            "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            values,
        )?;
        Ok(VersionId(self.0.last_insert_rowid()))
    }

    pub fn version(&self, id: VersionId) -> Result<VersionRow> {
        let sql =
            "SELECT own.path, own.is_excerpt, own.fingerprint, own.run, own.head, own.frame, base.frame
            FROM versions own LEFT JOIN versions base ON base.id = own.base WHERE own.id = ?";
        let (path, is_excerpt, fingerprint, run, head, frame, base): (
            _,
            bool,
            i64,
            _,
            _,
            Vec<u8>,
            Option<Vec<u8>>,
        ) = self
            .0
            .prepare_cached(sql)?
            .query_row([id.0], |row| row.try_into())?;
        let base = base.map(|base| unpack(&base, &[])).transpose()?;
        Ok(VersionRow {
            path,
            coverage: if is_excerpt {
                Coverage::Excerpt
            } else {
                Coverage::WholeFile
            },
            fingerprint: fingerprint.cast_unsigned(),
            run: RunId(run),
            head,
            body: unpack(&frame, &base.unwrap_or_default())?,
        })
    }

    /// The whole versions of `path` that have this fingerprint: the latest few, and the first.
    pub fn versions_with(&self, path: &[u8], fingerprint: u64) -> Result<Vec<VersionId>> {
        let sql = "SELECT id FROM versions INDEXED BY versions_by_content
            WHERE fingerprint = ? AND path = ? AND NOT is_excerpt ORDER BY id DESC";
        let mut ids = self.versions(sql, (fingerprint.cast_signed(), path))?;
        let last = ids.len().saturating_sub(1);
        ids.drain(last.min(SIGHTINGS_READ as usize)..last);
        Ok(ids)
    }

    /// The latest `count` versions of `path`, the latest first.
    pub fn versions_of(
        &self,
        path: &[u8],
        coverage: Coverage,
        count: u32,
    ) -> Result<Vec<VersionId>> {
        let sql =
            "SELECT id FROM versions WHERE path = ? AND is_excerpt = ? ORDER BY id DESC LIMIT ?";
        self.versions(sql, (path, coverage.is_excerpt(), count))
    }

    /// Notes that `version` has a line which `turn`, or someone outside a turn, wrote or removed.
    pub fn add_sighting(
        &self,
        line: u64,
        (version, coverage): (VersionId, Coverage),
        turn: Option<TurnId>,
    ) -> Result<()> {
        let values = (
            line.cast_signed(),
            coverage.is_excerpt(),
            version.0,
            turn.map(|turn| turn.0),
        );
        self.execute(
            "INSERT OR REPLACE INTO sightings VALUES (?, ?, ?, ?)",
            values,
        )
    }

    /// The latest versions in which a line was sighted, the latest first, each with the turn.
    pub fn sightings(
        &self,
        line: u64,
        coverage: Coverage,
    ) -> Result<Vec<(VersionId, Option<TurnId>)>> {
        let mut select = self.0.prepare_cached(
            "SELECT version, turn FROM sightings WHERE line = ? AND is_excerpt = ?
             ORDER BY version DESC LIMIT ?",
        )?;
        let values = (line.cast_signed(), coverage.is_excerpt(), SIGHTINGS_READ);
        let found = select.query_map(values, |row| {
            Ok((
                VersionId(row.get(0)?),
                row.get::<_, Option<i64>>(1)?.map(TurnId),
            ))
        })?;
        Ok(found.collect::<rusqlite::Result<_>>()?)
    }

    fn versions(&self, sql: &str, values: impl Params) -> Result<Vec<VersionId>> {
        Ok(self
            .column(sql, values)?
            .into_iter()
            .map(VersionId)
            .collect())
    }

    fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Vec<T>> {
        let mut select = self.0.prepare_cached(sql)?;
        let found = select.query_map(values, |row| row.get(0))?;
        Ok(found.collect::<rusqlite::Result<_>>()?)
    }

    fn execute(&self, sql: &str, values: impl Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }
}

fn unpack(frame: &[u8], base: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    frame::reader(frame, base)
        .and_then(|mut reader| reader.read_to_end(&mut bytes))
        .map_err(damaged)?;
    Ok(bytes)
}

fn damaged(error: std::io::Error) -> Error {
    Error::Damaged(format!("{FILE}: {error}"))
}
