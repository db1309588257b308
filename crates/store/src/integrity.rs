//! Reading the whole store to find damage.

use std::io;
use std::path::PathBuf;

use belay_records::Digest;

use crate::usage::entries;
use crate::{Error, Result, Store, schema, sums};

impl Store {
    /// What is wrong with the database, the blobs and the raw output, one sentence each.
    pub fn damage(&self) -> Result<Vec<String>> {
        let mut damage = match self.database_damage() {
            // A damaged definition can make any statement fail, in any way.
            Err(Error::Database(error)) => vec![error.to_string()],
            found => found?,
        };
        if damage.is_empty() {
            damage.extend(self.damaged_blobs()?.into_iter().map(|(_, what)| what));
            let describe = |path: PathBuf| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                format!("the output {name:.12} has changed")
            };
            damage.extend(self.damaged_output().into_iter().map(describe));
        }
        Ok(damage)
    }

    fn database_damage(&self) -> Result<Vec<String>> {
        let mut check = self.db.prepare("PRAGMA integrity_check(10)")?;
        let lines = check.query_map([], |row| row.get::<_, String>(0))?;
        let mut damage = lines.collect::<rusqlite::Result<Vec<_>>>()?;
        damage.retain(|line| line != "ok");
        let found = schema::definitions(&self.db)?;
        let expected = schema::definitions(&schema::empty_database()?)?;
        if !expected.iter().all(|one| found.contains(one)) {
            damage.push("the definition of a table has changed".to_owned());
        }
        if !damage.is_empty() {
            return Ok(damage);
        }
        for table in sums::tables() {
            let is_intact = sums::is_intact(table);
            let sql = format!("SELECT count(*) FROM {table} WHERE NOT {is_intact}");
            match self.db.query_row(&sql, [], |row| row.get::<_, u32>(0))? {
                0 => {}
                1 => damage.push(format!("a row of `{table}` has changed")),
                rows => damage.push(format!("{rows} rows of `{table}` have changed")),
            }
        }
        Ok(damage)
    }

    /// The blobs that cannot be read back, each with a description of the damage.
    pub(crate) fn damaged_blobs(&self) -> Result<Vec<(Digest, String)>> {
        let mut select = self.db.prepare("SELECT digest FROM blobs")?;
        let digests = select.query_map([], |row| row.get::<_, [u8; 32]>(0))?;
        let mut damaged = Vec::new();
        for digest in digests.collect::<rusqlite::Result<Vec<_>>>()? {
            match self.copy_blob(&digest.into(), &mut io::sink()) {
                Err(Error::Damaged(what)) => damaged.push((digest.into(), what)),
                other => _ = other?,
            }
        }
        Ok(damaged)
    }

    pub(crate) fn damaged_output(&self) -> Vec<PathBuf> {
        let has_changed = |path: &PathBuf| {
            let name = path.file_name().and_then(|name| name.to_str());
            name.and_then(|name| name.parse().ok())
                .is_some_and(|digest: Digest| {
                    let found = self.measure_output(&digest).ok().flatten();
                    found.is_none_or(|found| found.digest != digest)
                })
        };
        let files = entries(&self.dir.join("output")).map(|entry| entry.path());
        files.filter(has_changed).collect()
    }
}
