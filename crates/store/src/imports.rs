//! Documents that other programs wrote, kept as their text.

use belay_records::{Digest, DocumentKind, Slug};

use crate::{Error, Result, Store, Transaction};

const CACHE_KIB: i32 = 16 << 10;

/// The keys by which an imported document is found.
pub struct ImportKey {
    pub kind: DocumentKind,
    /// The run that the document says it belongs to.
    pub run: Option<Slug>,
    /// The document's own id, which several versions of it can share.
    pub id: String,
    /// The document's time in milliseconds, which orders the documents of one run.
    pub at: i64,
    /// The digest of the document's content, whatever its formatting.
    pub digest: Digest,
}

impl Store {
    /// Enlarges SQLite's page cache. Imports write all over the index of digests, which soon
    /// outgrows the default cache.
    pub fn prepare_for_imports(&self) -> Result<()> {
        Ok(self.db.pragma_update(None, "cache_size", -CACHE_KIB)?)
    }

    pub fn has_imports(&self, kind: DocumentKind, run: &Slug) -> Result<bool> {
        let sql = "SELECT 1 FROM imports WHERE kind = ? AND run = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .exists([kind.as_str(), run.as_str()])?)
    }

    /// Visits documents in import order, until `visit` fails. With no `run`, it visits every run's.
    pub fn each_import<E>(
        &self,
        kind: DocumentKind,
        run: Option<&Slug>,
        visit: &mut dyn FnMut(&str) -> std::result::Result<(), E>,
    ) -> Result<std::result::Result<(), E>> {
        // The plus keeps SQLite from using an index, and then sorting every body.
        let sql = "SELECT body FROM imports WHERE +kind = ?1 AND (?2 IS NULL OR run = ?2) ORDER BY position";
        let mut select = self.db.prepare(sql)?;
        for text in select.query_map((kind.as_str(), run.map(Slug::as_str)), |row| {
            row.get::<_, String>(0)
        })? {
            if let Err(error) = visit(&text?) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    /// A run's documents of one kind, oldest first.
    pub fn imports_of(&self, kind: DocumentKind, run: &Slug) -> Result<Vec<String>> {
        self.texts(
            "SELECT body FROM imports WHERE kind = ? AND run = ? ORDER BY at, position",
            [kind.as_str(), run.as_str()],
        )
    }

    /// The last of [`Self::imports_of`].
    pub fn latest_import(&self, kind: DocumentKind, run: &Slug) -> Result<Option<String>> {
        let sql = "SELECT body FROM imports WHERE kind = ? AND run = ? ORDER BY at DESC, position DESC LIMIT 1";
        Ok(self.texts(sql, [kind.as_str(), run.as_str()])?.pop())
    }

    /// The last imported version of up to two documents whose id starts with `prefix`; an exact
    /// match comes first.
    pub fn imports_by_id(&self, kind: DocumentKind, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT body, max(position) FROM imports WHERE kind = ? AND id >= ? AND id < ? GROUP BY id ORDER BY id LIMIT 2";
        self.texts(
            sql,
            [kind.as_str(), prefix, &format!("{prefix}{}", char::MAX)],
        )
    }

    /// The runs that have documents of one kind, ordered by their latest document, newest first.
    pub fn imported_runs(&self, kind: DocumentKind) -> Result<Vec<Slug>> {
        self.imported_runs_since(kind, i64::MIN)
    }

    /// Like [`Self::imported_runs`], but skips documents older than `at`, in milliseconds.
    pub fn imported_runs_since(&self, kind: DocumentKind, at: i64) -> Result<Vec<Slug>> {
        let sql = "SELECT run FROM imports INDEXED BY imports_by_time WHERE kind = ? AND at >= ? AND run IS NOT NULL
                   GROUP BY run ORDER BY max(at) DESC, max(position) DESC";
        let slugs = self.texts(sql, (kind.as_str(), at))?.into_iter();
        slugs
            .map(|slug| {
                slug.parse()
                    .map_err(|error| Error::Damaged(format!("an import: {error}")))
            })
            .collect()
    }

    fn texts(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<String>> {
        let mut select = self.db.prepare_cached(sql)?;
        let texts = select.query_map(values, |row| row.get(0))?;
        Ok(texts.collect::<rusqlite::Result<_>>()?)
    }
}

impl Transaction<'_> {
    /// Stores a document. Returns false if one with the same digest is stored already.
    pub fn add_import(&self, key: &ImportKey, text: &str) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO imports (kind, run, id, at, digest, body, sum)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, crc(?1, ?2, ?3, ?4, ?5, ?6))";
        let run = key.run.as_ref().map(Slug::as_str);
        let values = (
            key.kind.as_str(),
            run,
            &key.id,
            key.at,
            key.digest.as_bytes(),
            text,
        );
        Ok(self.db.prepare_cached(sql)?.execute(values)? > 0)
    }
}
