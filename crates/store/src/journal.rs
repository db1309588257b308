//! The append-only journal: JSON entries, in the order they happened.

use belay_records::{CheckpointId, codes};
use rusqlite::Params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result, RunId, Store, Transaction};

/// An entry's place in the journal, across all runs.
pub type Position = i64;

codes! {
    /// What a journal entry records.
    pub enum EntryKind: "journal entry" {
        Step = "step",
        Note = "note",
        Attachment = "attachment",
        Links = "links",
        CommandStarted = "command-started",
        CommandEnded = "command-ended",
        Closure = "closure",
        Receipt = "receipt",
        Prompt = "prompt",
        /// What an agent answered to a prompt.
        Reply = "reply",
        /// The tokens that the work on a prompt used.
        Usage = "usage",
        Observed = "observed",
        /// What the controller did to the run, and what people answered.
        Control = "control",
        /// What a role's job returned.
        Result = "result",
        /// The cost that a role's program reported.
        Cost = "cost",
        /// The lines that a step of an imported conversation wrote in one file.
        ImportedEdit = "imported-edit",
        /// How far a conversation has been imported.
        ImportProgress = "import-progress",
    }
}

codes! {
    /// A property by which steps are found without reading the others.
    pub enum Mark: "mark" {
        Narrative = "narrative",
        BeforeRestore = "before-restore",
        Upstream = "upstream",
        Diverged = "diverged",
        Sync = "sync",
        /// An agent's tool made the step's changes.
        ByAgent = "by-agent",
        /// Every declared check passed on the step's content.
        Green = "green",
        Gate = "gate",
        GateResolution = "gate-resolution",
        /// The latest step that `gc` has thinned.
        Thinned = "thinned",
        /// The store was salvaged while this was the latest step.
        Salvaged = "salvaged",
        /// The step is a placeholder for a lost one, or the first after steps were lost.
        Lost = "lost",
    }
}

/// A type that is stored as, or read from, the journal's entries of one kind.
pub trait JournalEntry {
    const KIND: EntryKind;
}

/// A journal entry whose body has not been parsed.
pub struct RawEntry {
    pub position: Position,
    pub run: RunId,
    /// `None` for a kind that this release does not know.
    pub kind: Option<EntryKind>,
    /// The entry as JSON text.
    pub body: String,
}

/// The keys by which a step is found.
pub struct StepKey<'a> {
    pub number: u32,
    pub id: &'a CheckpointId,
    pub marks: &'a [Mark],
}

impl Store {
    /// The position of the next entry. Call inside [`Store::write`].
    pub fn next_position(&self) -> Result<Position> {
        let sql = "SELECT coalesce(max(position), 0) + 1 FROM journal";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    /// All entries of one kind, oldest first.
    pub fn entries<T: JournalEntry + DeserializeOwned>(&self, run: RunId) -> Result<Vec<T>> {
        let clause = "WHERE run = ? AND kind = ? ORDER BY position";
        self.bodies(clause, (run.0, T::KIND.as_str()))
    }

    /// The last `count` entries of one kind, oldest first.
    pub fn last_entries<T: JournalEntry + DeserializeOwned>(
        &self,
        run: RunId,
        count: u32,
    ) -> Result<Vec<T>> {
        self.entries_from_end(run, 0, count)
    }

    pub fn last_entry<T: JournalEntry + DeserializeOwned>(&self, run: RunId) -> Result<Option<T>> {
        Ok(self.last_entries(run, 1)?.pop())
    }

    pub fn count_of(&self, run: RunId, kind: EntryKind) -> Result<u32> {
        let sql = "SELECT count(*) FROM journal WHERE run = ? AND kind = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row((run.0, kind.as_str()), |row| row.get(0))?)
    }

    /// The `count` entries of one kind before its last `skip`, oldest first.
    pub fn entries_from_end<T: JournalEntry + DeserializeOwned>(
        &self,
        run: RunId,
        skip: u32,
        count: u32,
    ) -> Result<Vec<T>> {
        let clause = "WHERE run = ? AND kind = ? ORDER BY position DESC LIMIT ? OFFSET ?";
        let mut entries = self.bodies(clause, (run.0, T::KIND.as_str(), count, skip))?;
        entries.reverse();
        Ok(entries)
    }

    /// The entries of one kind from step `first` on, oldest first. Only those whose JSON
    /// `is_wanted` picks are parsed.
    pub fn entries_from_step<T: JournalEntry + DeserializeOwned>(
        &self,
        run: RunId,
        first: u32,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<T>> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM journal WHERE run = ?1 AND kind = ?2
                AND position >= (SELECT position FROM journal WHERE run = ?1 AND step = ?3)
             ORDER BY position",
        )?;
        let mut rows = select.query((run.0, T::KIND.as_str(), first))?;
        let mut entries = Vec::new();
        while let Some(row) = rows.next()? {
            let body: String = row.get(0)?;
            if is_wanted(&body) {
                entries.push(serde_json::from_str(&body)?);
            }
        }
        Ok(entries)
    }

    /// Visits up to `count` entries of one kind from step `first` on, until `visit` returns false.
    pub fn each_entry_from_step<T: JournalEntry + DeserializeOwned>(
        &self,
        run: RunId,
        first: u32,
        count: u32,
        mut visit: impl FnMut(T) -> bool,
    ) -> Result<()> {
        let mut select = self.db.prepare_cached(
            "SELECT body FROM journal WHERE run = ?1 AND kind = ?2
                AND position >= (SELECT position FROM journal WHERE run = ?1 AND step = ?3)
             ORDER BY position LIMIT ?4",
        )?;
        let mut rows = select.query((run.0, T::KIND.as_str(), first, count))?;
        while let Some(row) = rows.next()?
            && visit(serde_json::from_str(&row.get::<_, String>(0)?)?)
        {}
        Ok(())
    }

    /// Visits the entries of one kind in every run.
    pub fn each_of_kind<T: JournalEntry + DeserializeOwned>(
        &self,
        mut visit: impl FnMut(RunId, T),
    ) -> Result<()> {
        let sql = "SELECT run, body FROM journal WHERE run IN (SELECT id FROM runs) AND kind = ?";
        let mut select = self.db.prepare(sql)?;
        let mut rows = select.query([T::KIND.as_str()])?;
        while let Some(row) = rows.next()? {
            visit(
                RunId(row.get(0)?),
                serde_json::from_str(&row.get::<_, String>(1)?)?,
            );
        }
        Ok(())
    }

    /// How many entries of one kind were stored after a step.
    pub fn count_after_step(&self, run: RunId, kind: EntryKind, step: u32) -> Result<u32> {
        let sql = "SELECT count(*) FROM journal WHERE run = ?1 AND kind = ?2
            AND position > (SELECT position FROM journal WHERE run = ?1 AND step = ?3)";
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row((run.0, kind.as_str(), step), |row| row.get(0))?)
    }

    pub fn has_entry(&self, run: RunId, kind: EntryKind) -> Result<bool> {
        let sql = "SELECT 1 FROM journal WHERE run = ? AND kind = ? LIMIT 1";
        Ok(self
            .db
            .prepare_cached(sql)?
            .exists((run.0, kind.as_str()))?)
    }

    pub fn last_step<T: DeserializeOwned>(&self, run: RunId) -> Result<Option<T>> {
        let clause = "WHERE run = ? AND step IS NOT NULL ORDER BY step DESC LIMIT 1";
        Ok(self.bodies(clause, [run.0])?.pop())
    }

    pub fn entry_at<T: DeserializeOwned>(&self, position: Position) -> Result<Option<T>> {
        Ok(self.bodies("WHERE position = ?", [position])?.pop())
    }

    pub fn step<T: DeserializeOwned>(&self, run: RunId, number: u32) -> Result<Option<T>> {
        let clause = "WHERE run = ? AND step = ?";
        Ok(self.bodies(clause, (run.0, number))?.pop())
    }

    /// The steps from `first` to `last`, both included, oldest first.
    pub fn steps_between<T: DeserializeOwned>(
        &self,
        run: RunId,
        first: u32,
        last: u32,
    ) -> Result<Vec<T>> {
        self.bodies(
            "WHERE run = ? AND step BETWEEN ? AND ? ORDER BY step",
            (run.0, first, last),
        )
    }

    /// The latest `count` entries between step `first` and the step after `last`, oldest first.
    pub fn entries_between<T: JournalEntry + DeserializeOwned>(
        &self,
        run: RunId,
        (first, last): (u32, u32),
        count: u32,
    ) -> Result<Vec<T>> {
        let clause = "WHERE run = ?1 AND kind = ?2
                      AND position > (SELECT position FROM journal WHERE run = ?1 AND step = ?3)
                      AND position < coalesce((SELECT position FROM journal WHERE run = ?1 AND step = ?4 + 1), 1 << 62)
                      ORDER BY position DESC LIMIT ?5";
        let mut entries = self.bodies(clause, (run.0, T::KIND.as_str(), first, last, count))?;
        entries.reverse();
        Ok(entries)
    }

    /// The number of the latest step that has `mark`.
    pub fn last_mark(&self, run: RunId, mark: Mark) -> Result<Option<u32>> {
        let sql = "SELECT max(step) FROM marks WHERE run = ? AND mark = ?";
        let mut select = self.db.prepare_cached(sql)?;
        Ok(select.query_row((run.0, mark.as_str()), |row| row.get(0))?)
    }

    /// The numbers of the steps from `first` to `last`, both included, that have `mark`.
    pub fn marked_between(
        &self,
        run: RunId,
        mark: Mark,
        first: u32,
        last: u32,
    ) -> Result<Vec<u32>> {
        let mut select = self.db.prepare_cached(
            "SELECT step FROM marks WHERE run = ? AND mark = ? AND step BETWEEN ? AND ?",
        )?;
        let steps = select.query_map((run.0, mark.as_str(), first, last), |row| row.get(0))?;
        Ok(steps.collect::<rusqlite::Result<_>>()?)
    }

    /// Up to `count` entries after `position`, from every run, oldest first.
    pub fn journal_after(&self, position: Position, count: u32) -> Result<Vec<RawEntry>> {
        let sql = "SELECT position, run, kind, body FROM journal WHERE position > ? ORDER BY position LIMIT ?";
        let mut select = self.db.prepare_cached(sql)?;
        let entries = select.query_map((position, count), |row| {
            let kind = row.get::<_, String>(2)?.parse().ok();
            Ok(RawEntry {
                position: row.get(0)?,
                run: RunId(row.get(1)?),
                kind,
                body: row.get(3)?,
            })
        })?;
        Ok(entries.collect::<rusqlite::Result<_>>()?)
    }

    /// Visits a run's entries in order, skipping the first `skip`, until `visit` returns false.
    pub fn each_entry<E: From<Error>>(
        &self,
        run: RunId,
        skip: u32,
        mut visit: impl FnMut(RawEntry) -> std::result::Result<bool, E>,
    ) -> std::result::Result<(), E> {
        // Only the positions are sorted, and no statement stays open while `visit` is at work.
        let positions = || -> Result<Vec<Position>> {
            let mut select = self.db.prepare_cached(
                "SELECT position FROM journal WHERE run = ? ORDER BY position LIMIT -1 OFFSET ?",
            )?;
            Ok(select
                .query_map((run.0, skip), |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?)
        };
        for position in positions()? {
            let entry = self.journal_after(position - 1, 1)?.pop();
            if !entry.map_or(Ok(false), &mut visit)? {
                break;
            }
        }
        Ok(())
    }

    pub fn entry_count(&self, run: RunId) -> Result<u32> {
        let sql = "SELECT count(*) FROM journal WHERE run = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row([run.0], |row| row.get(0))?)
    }

    /// Up to two steps whose checkpoint id starts with `prefix`; an exact match comes first.
    pub fn steps_by_id<T: DeserializeOwned>(&self, run: RunId, prefix: &str) -> Result<Vec<T>> {
        let clause = "WHERE run = ? AND checkpoint >= ? AND checkpoint < ?
                      ORDER BY checkpoint LIMIT 2";
        self.bodies(clause, (run.0, prefix, format!("{prefix}{}", char::MAX)))
    }

    /// The steps with `mark` that follow step `after`, oldest first.
    pub fn marked_steps<T: DeserializeOwned>(
        &self,
        run: RunId,
        mark: Mark,
        after: u32,
    ) -> Result<Vec<T>> {
        let clause = "WHERE run = ?1 AND step IN
                      (SELECT step FROM marks WHERE run = ?1 AND mark = ?2 AND step > ?3)
                      ORDER BY step";
        self.bodies(clause, (run.0, mark.as_str(), after))
    }

    pub fn last_marked_step<T: DeserializeOwned>(
        &self,
        run: RunId,
        mark: Mark,
    ) -> Result<Option<T>> {
        let clause = "WHERE run = ?1 AND step =
                      (SELECT max(step) FROM marks WHERE run = ?1 AND mark = ?2)";
        Ok(self.bodies(clause, (run.0, mark.as_str()))?.pop())
    }

    pub(crate) fn bodies<T: DeserializeOwned>(
        &self,
        clause: &str,
        values: impl Params,
    ) -> Result<Vec<T>> {
        self.documents(&format!("SELECT body FROM journal {clause}"), values)
    }

    /// Runs `sql`, which selects one column, and parses each value as JSON.
    pub(crate) fn documents<T: DeserializeOwned>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Vec<T>> {
        let mut select = self.db.prepare_cached(sql)?;
        let bodies = select.query_map(values, |row| row.get::<_, String>(0))?;
        bodies
            .map(|body| Ok(serde_json::from_str(&body?)?))
            .collect()
    }
}

impl Transaction<'_> {
    pub fn append<T: JournalEntry + Serialize>(&self, run: RunId, entry: &T) -> Result<()> {
        self.append_as(run, T::KIND, entry)
    }

    /// Appends an entry whose Rust type the caller does not know, such as a pulled one.
    pub fn append_as(&self, run: RunId, kind: EntryKind, body: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO journal (run, kind, body, sum) VALUES (?1, ?2, ?3, crc(?1, ?2, ?3, NULL, NULL))";
        let values = (run.0, kind.as_str(), serde_json::to_string(body)?);
        self.db.execute(sql, values)?;
        Ok(())
    }

    pub fn append_step(&self, run: RunId, key: &StepKey<'_>, body: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO journal (run, kind, body, step, checkpoint, sum)
                   VALUES (?1, ?2, ?3, ?4, ?5, crc(?1, ?2, ?3, ?4, ?5))";
        let kind = EntryKind::Step.as_str();
        let body = serde_json::to_string(body)?;
        let values = (run.0, kind, body, key.number, key.id.as_str());
        self.db.execute(sql, values)?;
        key.marks
            .iter()
            .try_for_each(|mark| self.set_mark(run, *mark, key.number, true))
    }

    /// Overwrites the body of a step. Use it only for a run that is still hidden.
    pub fn replace_step(&self, run: RunId, number: u32, body: &impl Serialize) -> Result<()> {
        let sql = "UPDATE journal SET body = ?1, sum = crc(run, kind, ?1, step, checkpoint)
                   WHERE run = ?2 AND step = ?3";
        self.db
            .execute(sql, (serde_json::to_string(body)?, run.0, number))?;
        Ok(())
    }

    /// Adds or removes a mark, for facts that are learnt about a step after it was taken.
    pub fn set_mark(&self, run: RunId, mark: Mark, step: u32, is_set: bool) -> Result<()> {
        let sql = if is_set {
            "INSERT OR IGNORE INTO marks VALUES (?1, ?2, ?3, crc(?1, ?2, ?3))"
        } else {
            "DELETE FROM marks WHERE run = ? AND mark = ? AND step = ?"
        };
        self.db.execute(sql, (run.0, mark.as_str(), step))?;
        Ok(())
    }
}
