//! Rounds of review: each has a body, a manifest that is replaced as it goes, and a log of calls.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Run, RunId, Store, Transaction};

impl Store {
    fn write_review(&self, sql: &str, id: &str, document: &impl Serialize) -> Result<()> {
        self.db
            .prepare_cached(sql)?
            .execute((id, serde_json::to_string(document)?))?;
        Ok(())
    }

    /// The bodies of a run's rounds, oldest first.
    pub fn reviews_of<T: DeserializeOwned>(&self, run: RunId) -> Result<Vec<T>> {
        self.documents(
            "SELECT body FROM reviews WHERE run = ? ORDER BY position",
            [run.0],
        )
    }

    /// The bodies of the rounds of every run, oldest first.
    pub fn reviews<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.documents(
            "SELECT body FROM reviews GROUP BY id ORDER BY min(position)",
            [],
        )
    }

    pub fn run_of_review(&self, id: &str) -> Result<Option<Run>> {
        Ok(self
            .select_runs(
                "WHERE id = (SELECT min(run) FROM reviews WHERE id = ?)",
                [id],
            )?
            .pop())
    }

    pub fn manifest<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        Ok(self
            .documents("SELECT manifest FROM reviews WHERE id = ?", [id])?
            .pop())
    }

    /// The logged calls of the round `id`, oldest first.
    pub fn calls<T: DeserializeOwned>(&self, id: &str) -> Result<Vec<T>> {
        self.documents(
            "SELECT body FROM review_calls WHERE review = ? ORDER BY position",
            [id],
        )
    }
}

impl Transaction<'_> {
    pub fn add_review(
        &self,
        run: RunId,
        id: &str,
        body: &impl Serialize,
        manifest: &impl Serialize,
    ) -> Result<()> {
        let sql = "INSERT INTO reviews (id, run, body, manifest, sum)
                   VALUES (?1, ?2, ?3, ?4, crc(?1, ?2, ?3, ?4))
                   ON CONFLICT DO UPDATE SET body = ?3, manifest = ?4, sum = excluded.sum";
        let values = (
            id,
            run.0,
            serde_json::to_string(body)?,
            serde_json::to_string(manifest)?,
        );
        self.db.execute(sql, values)?;
        Ok(())
    }

    pub fn set_review(&self, id: &str, body: &impl Serialize) -> Result<()> {
        self.write_review(
            "UPDATE reviews SET body = ?2, sum = crc(id, run, ?2, manifest) WHERE id = ?1",
            id,
            body,
        )
    }

    pub fn set_manifest(&self, id: &str, manifest: &impl Serialize) -> Result<()> {
        self.write_review(
            "UPDATE reviews SET manifest = ?2, sum = crc(id, run, body, ?2) WHERE id = ?1",
            id,
            manifest,
        )
    }

    pub fn append_call(&self, id: &str, entry: &impl Serialize) -> Result<()> {
        self.write_review(
            "INSERT INTO review_calls (review, body) VALUES (?1, ?2)",
            id,
            entry,
        )
    }
}
