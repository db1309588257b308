//! Creates and migrates the team's tables.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::{Result, Team};
use crate::bucket::error::Fault;

/// Entry N takes the database from version N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("schema/1.sql")];

impl Team {
    pub(super) async fn upgrade(&self, client: &Client) -> Result<()> {
        let read = client
            .query_typed(
                "SELECT coalesce(max(version), 0) AS version FROM belay.migrations",
                &[],
            )
            .await;
        let version = match read {
            Ok(rows) => rows
                .first()
                .map_or(Ok(0), |row| self.column::<i32>(row, "version"))?,
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => 0,
            Err(error) => return Err(self.failed(&error)),
        };
        let known = MIGRATIONS.len();
        if usize::try_from(version).is_ok_and(|version| version > known) {
            return Err(self.error(
                Fault::Newer,
                &format!(
                    "its tables have version {version}, and this belay reads up to version {known}"
                ),
            ));
        }
        for (number, migration) in (1..)
            .zip(MIGRATIONS)
            .filter(|(number, _)| *number > version)
        {
            // One message is one transaction. The insert fails if another process got here first.
            let script = format!(
                "SELECT pg_advisory_xact_lock(hashtext('belay migration'));
                 DO $$ BEGIN IF to_regnamespace('belay') IS NULL THEN CREATE SCHEMA belay; END IF; END $$;
                 CREATE TABLE IF NOT EXISTS belay.migrations (version integer PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());
                 INSERT INTO belay.migrations (version) VALUES ({number});
                 {migration}"
            );
            match client.batch_execute(&script).await {
                Err(error)
                    if error.as_db_error().and_then(|reply| reply.constraint())
                        != Some("migrations_pkey") =>
                {
                    return Err(self.failed(&error));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
