//! Which local run matches which run on a remote, and the last push that both have.

use belay_records::Slug;
use rusqlite::Params;

use crate::{Error, Result, RunId, Store, Transaction};

/// The link between a local run and its copy on one remote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrackedRun {
    /// The run's name on the remote.
    pub name: Slug,
    pub run: RunId,
    /// The number of the last push that this store has.
    pub push: u32,
    /// How many journal entries that push ended with.
    pub entries: u32,
}

impl Store {
    pub fn tracked_run(&self, remote: &str, run: RunId) -> Result<Option<TrackedRun>> {
        Ok(self.select_tracked("AND run = ?", (remote, run.0))?.pop())
    }

    pub fn tracked_name(&self, remote: &str, name: &Slug) -> Result<Option<TrackedRun>> {
        Ok(self
            .select_tracked("AND name = ?", (remote, name.as_str()))?
            .pop())
    }

    pub fn all_tracked(&self, remote: &str) -> Result<Vec<TrackedRun>> {
        self.select_tracked("", [remote])
    }

    fn select_tracked(&self, clause: &str, values: impl Params) -> Result<Vec<TrackedRun>> {
        let sql = format!("SELECT name, run, push, entries FROM tracked WHERE remote = ? {clause}");
        let mut select = self.db.prepare_cached(&sql)?;
        let rows = select.query_map(values, |row| <(String, i64, u32, u32)>::try_from(row))?;
        rows.map(|row| {
            let (name, run, push, entries) = row?;
            let name = name
                .parse::<Slug>()
                .map_err(|error| Error::Damaged(error.to_string()))?;
            Ok(TrackedRun {
                name,
                run: RunId(run),
                push,
                entries,
            })
        })
        .collect()
    }
}

impl Transaction<'_> {
    pub fn track(&self, remote: &str, tracked: &TrackedRun) -> Result<()> {
        let TrackedRun {
            name,
            run,
            push,
            entries,
        } = tracked;
        let sql = "INSERT OR REPLACE INTO tracked VALUES (?, ?, ?, ?, ?)";
        self.db
            .execute(sql, (remote, name.as_str(), run.0, push, entries))?;
        Ok(())
    }
}
