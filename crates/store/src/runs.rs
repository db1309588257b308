//! The table of runs, with the worktree and branch that each belongs to.

use belay_records::Slug;
use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Params, Row};

use crate::{Result, Store, Transaction};

/// A run's key in this store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub(crate) i64);

/// One piece of work. Its steps and other entries are in the journal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub id: RunId,
    pub slug: Slug,
    /// A unique id, which tells this run from one with the same slug in another clone.
    pub uid: String,
    pub created_at: Timestamp,
    pub worktree: String,
    pub branch: Option<String>,
    /// True if a hook opened the run and nothing has been edited in it yet.
    pub is_hidden: bool,
}

impl Run {
    /// The `worktree` of a run that has none here. No real worktree's name starts with a colon.
    pub const AWAY: &str = ":away";

    /// Whether the run's latest steps were pulled or imported, so that no worktree has their files.
    pub fn is_away(&self) -> bool {
        self.worktree == Self::AWAY
    }
}

impl Store {
    /// Every run, most recently used first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.select_runs("ORDER BY turn DESC", ())
    }

    pub fn run_named(&self, slug: &Slug) -> Result<Option<Run>> {
        Ok(self.select_runs("WHERE slug = ?", [slug.as_str()])?.pop())
    }

    pub fn run_with_uid(&self, uid: &str) -> Result<Option<Run>> {
        Ok(self
            .select_runs("WHERE uid = ? ORDER BY turn DESC LIMIT 1", [uid])?
            .pop())
    }

    pub fn run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self.select_runs("WHERE id = ?", [id.0])?.pop())
    }

    /// The run most recently used in a worktree, on any branch.
    pub fn latest_run_in(&self, worktree: &str) -> Result<Option<Run>> {
        let clause = "WHERE worktree = ? ORDER BY turn DESC LIMIT 1";
        Ok(self.select_runs(clause, [worktree])?.pop())
    }

    pub fn latest_run_on(&self, worktree: &str, branch: &str) -> Result<Option<Run>> {
        let clause = "WHERE worktree = ? AND branch = ? ORDER BY turn DESC LIMIT 1";
        Ok(self.select_runs(clause, [worktree, branch])?.pop())
    }

    pub(crate) fn select_runs(&self, clause: &str, values: impl Params) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT id, slug, uid, created_at, worktree, branch, hidden FROM runs {clause}"
        );
        let mut select = self.db.prepare_cached(&sql)?;
        let runs = select.query_map(values, read_run)?;
        Ok(runs.collect::<rusqlite::Result<_>>()?)
    }
}

impl Transaction<'_> {
    pub fn create_run(
        &self,
        slug: &Slug,
        uid: &str,
        created_at: Timestamp,
        worktree: &str,
        branch: Option<&str>,
    ) -> Result<Run> {
        let sql = "INSERT INTO runs (slug, uid, created_at, worktree, branch, turn, sum)
                   VALUES (?1, ?2, ?3, ?4, ?5, (SELECT coalesce(max(turn), 0) + 1 FROM runs),
                   crc(?1, ?2, ?3, ?4, ?5, 0))";
        let millis = created_at.as_millisecond();
        let values = (slug.as_str(), uid, millis, worktree, branch);
        self.db.execute(sql, values)?;
        Ok(Run {
            id: RunId(self.db.last_insert_rowid()),
            slug: slug.clone(),
            uid: uid.to_owned(),
            created_at,
            worktree: worktree.to_owned(),
            branch: branch.map(str::to_owned),
            is_hidden: false,
        })
    }

    /// Makes `run` the most recently used run of a worktree and a branch.
    pub fn bind_run(&self, run: RunId, worktree: &str, branch: Option<&str>) -> Result<()> {
        let sql =
            "UPDATE runs SET worktree = ?1, branch = ?2, turn = (SELECT max(turn) + 1 FROM runs),
                   sum = crc(slug, uid, created_at, ?1, ?2, hidden) WHERE id = ?3";
        self.db.execute(sql, (worktree, branch, run.0))?;
        Ok(())
    }

    /// Gives a new run the id of one whose own row was lost, so that it owns that run's other rows.
    pub fn renumber_run(&self, run: RunId, lost: RunId) -> Result<()> {
        let sql = "UPDATE runs SET id = ? WHERE id = ?";
        self.db.execute(sql, (lost.0, run.0))?;
        Ok(())
    }

    /// Deletes a run and its rows. It is meant for a run of which no step is left.
    pub fn forget_run(&self, run: RunId) -> Result<()> {
        for table in [
            "journal", "marks", "receipts", "files", "reviews", "tracked",
        ] {
            self.db
                .execute(&format!("DELETE FROM {table} WHERE run = ?"), [run.0])?;
        }
        self.db.execute("DELETE FROM runs WHERE id = ?", [run.0])?;
        Ok(())
    }

    /// Makes `run` the least recently used.
    pub fn put_run_last(&self, run: RunId) -> Result<()> {
        let sql = "UPDATE runs SET turn = (SELECT min(turn) - 1 FROM runs) WHERE id = ?";
        self.db.execute(sql, [run.0])?;
        Ok(())
    }

    /// Stores the run's slug and whether it is hidden.
    pub fn update_run(&self, run: &Run) -> Result<()> {
        let sql = "UPDATE runs SET slug = ?1, hidden = ?2,
                   sum = crc(?1, uid, created_at, worktree, branch, ?2) WHERE id = ?3";
        self.db
            .execute(sql, (run.slug.as_str(), run.is_hidden, run.id.0))?;
        Ok(())
    }
}

fn read_run(row: &Row<'_>) -> rusqlite::Result<Run> {
    use rusqlite::Error::FromSqlConversionFailure as Invalid;
    let slug = row.get::<_, String>(1)?.parse::<Slug>();
    let created_at = Timestamp::from_millisecond(row.get(3)?);
    Ok(Run {
        id: RunId(row.get(0)?),
        slug: slug.map_err(|error| Invalid(1, Type::Text, error.into()))?,
        uid: row.get(2)?,
        created_at: created_at.map_err(|error| Invalid(3, Type::Integer, error.into()))?,
        worktree: row.get(4)?,
        branch: row.get(5)?,
        is_hidden: row.get(6)?,
    })
}
