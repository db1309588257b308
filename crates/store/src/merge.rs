//! Adding the runs of another store to this one.

use std::fs;
use std::path::Path;

use crate::usage::entries;
use crate::{Durability, Error, Result, Run, RunId, Store};

/// Copies what belongs to no run. A difference comes only with a base that is whole here too.
const SHARED_ROWS: &str = "
    INSERT INTO blobs SELECT * FROM other.blobs WHERE true
        ON CONFLICT DO UPDATE SET data = excluded.data, base = NULL
        WHERE excluded.base IS NULL AND base IS NOT NULL;
    INSERT OR IGNORE INTO git_objects SELECT * FROM other.git_objects;
    INSERT OR IGNORE INTO imports (kind, run, id, at, digest, body, sum)
        SELECT kind, run, id, at, digest, body, sum FROM other.imports;";

/// Copies one run's rows. `?1` is its id there, `?2` its id here, and `?3` is added to positions.
const ROWS_OF_RUN: [&str; 6] = [
    "INSERT INTO journal SELECT position + ?3, ?2, kind, body, step, checkpoint,
        crc(?2, kind, body, step, checkpoint) FROM other.journal WHERE run = ?1",
    "INSERT INTO receipts SELECT position + ?3, id, ?2, name, inputs, output,
        crc(id, ?2, name, inputs, output) FROM other.receipts WHERE run = ?1",
    "INSERT INTO marks SELECT ?2, mark, step, crc(?2, mark, step) FROM other.marks WHERE run = ?1",
    "INSERT INTO files SELECT ?2, until, path, since, entry, crc(?2, path, since, entry) + until
        FROM other.files WHERE run = ?1",
    "INSERT INTO review_calls (review, body) SELECT review, body FROM other.review_calls
        WHERE review IN (SELECT id FROM other.reviews WHERE run = ?1 EXCEPT SELECT id FROM main.reviews)",
    "INSERT INTO reviews (id, run, body, manifest, sum) SELECT id, ?2, body, manifest,
        crc(id, ?2, body, manifest) FROM other.reviews WHERE run = ?1",
];

impl Store {
    /// Adds the blobs of `other`, and those of its runs whose latest step this store lacks. A run
    /// whose name is taken gets a number. Returns the added runs; doing it again adds none.
    pub fn merge(&self, other: &Store) -> Result<Vec<Run>> {
        for folder in ["blobs", "output"] {
            link_missing(&other.dir.join(folder), &self.dir.join(folder))
                .map_err(Error::at(&self.dir))?;
        }
        let database = other.dir.join(crate::store::DATABASE);
        let name = database.as_os_str().as_encoded_bytes();
        self.db.execute("ATTACH CAST(? AS TEXT) AS other", [name])?;
        let added = self.write(Durability::PowerLoss, |tx| {
            self.db.execute_batch(SHARED_ROWS)?;
            let offset = self.next_position()?;
            let mut added = Vec::new();
            for theirs in other.runs()?.into_iter().rev() {
                if self.has_latest_step_of(theirs.id)? {
                    continue;
                }
                let mut slug = theirs.slug.clone();
                for number in 2.. {
                    if self.run_named(&slug)?.is_none() {
                        break;
                    }
                    slug = theirs.slug.numbered(number);
                }
                let branch = theirs.branch.as_deref();
                let mut run = tx.create_run(
                    &slug,
                    &theirs.uid,
                    theirs.created_at,
                    &theirs.worktree,
                    branch,
                )?;
                run.is_hidden = theirs.is_hidden;
                tx.update_run(&run)?;
                for sql in ROWS_OF_RUN {
                    let mut insert = self.db.prepare(sql)?;
                    let values = [theirs.id.0, run.id.0, offset];
                    let used = &values[..insert.parameter_count()];
                    insert.execute(rusqlite::params_from_iter(used))?;
                }
                added.push(run);
            }
            Ok::<_, Error>(added)
        });
        self.db.execute_batch("DETACH other")?;
        self.recount()?;
        added
    }

    fn has_latest_step_of(&self, theirs: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM main.journal WHERE checkpoint = (
            SELECT checkpoint FROM other.journal WHERE run = ? AND step IS NOT NULL ORDER BY step DESC LIMIT 1)";
        Ok(self.db.prepare(sql)?.exists([theirs.0])?)
    }
}

/// Links or copies each file below `from` that is not below `to`.
fn link_missing(from: &Path, to: &Path) -> std::io::Result<()> {
    for entry in entries(from) {
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            link_missing(&entry.path(), &target)?;
        } else if !target.exists() {
            belay_platform::create_private_dir(to)?;
            fs::hard_link(entry.path(), &target)
                .or_else(|_| fs::copy(entry.path(), &target).map(drop))?;
        }
    }
    Ok(())
}
