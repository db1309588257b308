//! The log of the controller's passes that led to an action.

use serde::Serialize;

use crate::{Result, Store, Transaction};

impl Store {
    /// Visits the JSON of each pass, oldest first. The inner error is that of `visit`.
    pub fn each_pass<E>(
        &self,
        mut visit: impl FnMut(&str) -> std::result::Result<(), E>,
    ) -> Result<std::result::Result<(), E>> {
        let mut select = self
            .db
            .prepare("SELECT body FROM passes ORDER BY position")?;
        for body in select.query_map([], |row| row.get::<_, String>(0))? {
            if let Err(error) = visit(&body?) {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }
}

impl Transaction<'_> {
    pub fn add_pass(&self, pass: &impl Serialize) -> Result<()> {
        self.db.execute(
            "INSERT INTO passes (body) VALUES (?)",
            [serde_json::to_string(pass)?],
        )?;
        Ok(())
    }
}
