//! Reading the whole store to find damage.

use belay_records::Digest;

use crate::{Error, Result, Store};

impl Store {
    /// What is wrong with the database and the blobs, one sentence each.
    pub fn damage(&self) -> Result<Vec<String>> {
        let mut check = self.db.prepare("PRAGMA integrity_check(10)")?;
        let lines = check.query_map([], |row| row.get::<_, String>(0))?;
        let mut damage = lines.collect::<rusqlite::Result<Vec<_>>>()?;
        damage.retain(|line| line != "ok");
        if !damage.is_empty() {
            return Ok(damage);
        }
        let mut select = self.db.prepare("SELECT digest FROM blobs")?;
        for digest in select.query_map([], |row| row.get::<_, [u8; 32]>(0))? {
            match self.copy_blob(&Digest::from(digest?), &mut std::io::sink()) {
                Err(Error::Damaged(what)) => damage.push(what),
                other => _ = other?,
            }
        }
        Ok(damage)
    }
}
