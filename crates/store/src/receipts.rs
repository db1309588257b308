//! Finding receipts in the journal, and keeping their raw output.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use belay_records::{ArtifactRef, Digest, Hasher, ReceiptId};
use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::{EntryKind, Error, Result, RunId, Store, Transaction};

/// The keys by which a receipt is found.
pub struct ReceiptKey<'a> {
    pub id: &'a ReceiptId,
    /// The name of the declared check that the receipt is for.
    pub check: Option<&'a str>,
    /// The digest of the check's inputs, if they were pinned.
    pub inputs: Option<Digest>,
    pub output: Option<Digest>,
}

impl Store {
    /// Up to two receipts whose id starts with `prefix`.
    pub fn receipts_by_id<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>> {
        let clause = "WHERE position IN (SELECT min(position) FROM receipts WHERE id >= ? AND id < ? GROUP BY id LIMIT 2)";
        self.bodies(clause, (prefix, format!("{prefix}{}", char::MAX)))
    }

    /// The receipts with these inputs, from every run, oldest first.
    pub fn receipts_with_inputs<T: DeserializeOwned>(&self, inputs: Digest) -> Result<Vec<T>> {
        let clause = "WHERE position IN (SELECT min(position) FROM receipts WHERE inputs = ? GROUP BY id) ORDER BY position";
        self.bodies(clause, [inputs.as_bytes()])
    }

    /// A run's latest `count` receipts of one check, newest first.
    pub fn receipts_of_check<T: DeserializeOwned>(
        &self,
        run: RunId,
        check: &str,
        count: u32,
    ) -> Result<Vec<T>> {
        let clause = "WHERE position IN
                      (SELECT position FROM receipts WHERE run = ? AND name = ? ORDER BY position DESC LIMIT ?)
                      ORDER BY position DESC";
        self.bodies(clause, (run.0, check, count))
    }

    /// The digest of the raw output of a run's latest check.
    pub fn latest_output(&self, run: RunId) -> Result<Option<Digest>> {
        let sql = "SELECT output FROM receipts WHERE run = ? AND output IS NOT NULL ORDER BY position DESC LIMIT 1";
        let found = self
            .db
            .query_row(sql, [run.0], |row| row.get::<_, [u8; 32]>(0));
        Ok(found.optional()?.map(Digest::from))
    }

    /// The path of a raw output file, relative to the store. Raw output is a plain file, so that
    /// any program can read it.
    pub fn output_ref(digest: &Digest) -> String {
        format!("output/{digest}")
    }

    pub fn output_path(&self, digest: &Digest) -> PathBuf {
        self.dir.join(Self::output_ref(digest))
    }

    /// Stores a filled [`Self::new_file`] as raw output. `written` is the result of filling it: the
    /// digest of its content.
    pub fn keep_output(&self, file: NamedTempFile, written: io::Result<Digest>) -> Result<Digest> {
        let digest = written.map_err(Error::at(file.path()))?;
        self.count_file(&self.output_path(&digest), file.as_file());
        self.put_file(file, &self.output_path(&digest))?;
        Ok(digest)
    }

    /// The actual digest and size of the output file named after `digest`, if that file exists.
    pub fn measure_output(&self, digest: &Digest) -> io::Result<Option<ArtifactRef>> {
        let file = match File::open(self.output_path(digest)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let mut hasher = Hasher::default();
        let size = io::copy(
            &mut io::BufReader::with_capacity(256 << 10, file),
            &mut hasher,
        )?;
        let digest = hasher.finish();
        Ok(Some(ArtifactRef { digest, size }))
    }
}

impl Transaction<'_> {
    /// Appends a receipt and indexes it, unless one with the same id is stored already.
    pub fn append_receipt(
        &self,
        run: RunId,
        key: &ReceiptKey<'_>,
        body: &impl Serialize,
    ) -> Result<()> {
        let known = "SELECT 1 FROM receipts WHERE id = ?";
        if self.db.prepare(known)?.exists([key.id.as_str()])? {
            return Ok(());
        }
        self.append_as(run, EntryKind::Receipt, body)?;
        self.index_last_receipt(run, key)
    }

    /// Indexes the entry that was appended last as a receipt, under `key`.
    pub fn index_last_receipt(&self, run: RunId, key: &ReceiptKey<'_>) -> Result<()> {
        let [inputs, output] = [key.inputs, key.output].map(|digest| digest.map(|d| *d.as_bytes()));
        let values = (
            self.db.last_insert_rowid(),
            key.id.as_str(),
            run.0,
            key.check,
            inputs,
            output,
        );
        self.db.execute(
            "INSERT OR IGNORE INTO receipts VALUES (?1, ?2, ?3, ?4, ?5, ?6, crc(?2, ?3, ?4, ?5, ?6))",
            values,
        )?;
        Ok(())
    }
}
