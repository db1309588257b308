//! The team's PostgreSQL database: an index of pushed runs, and leases. Every call blocks.
//!
//! It stores no run itself, so all that is in it can be rebuilt by pushing again.

mod address;
pub mod index;
pub mod leases;
mod schema;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Client, Row};

use self::address::Address;
use crate::bucket::error::{Fault, RemoteError, Service, root_cause, runtime};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);

type Result<T> = std::result::Result<T, RemoteError>;

/// A blocking client for the team's database.
pub struct Team {
    address: Address,
    /// The connection, made on first use and again after a failure.
    client: Mutex<Option<Client>>,
    runtime: Runtime,
}

impl Team {
    /// Creates the client, without connecting yet.
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        Ok(Self {
            address: Address::parse(url, password)?,
            client: Mutex::default(),
            runtime: runtime(Service::Database)?,
        })
    }

    pub fn label(&self) -> &str {
        &self.address.label
    }

    /// Runs one statement as one transaction. It may be sent twice, so it must be safe to repeat.
    fn query(&self, sql: &str, values: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        let mut kept = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        self.runtime.block_on(async {
            loop {
                let (is_new, client) = match kept.take() {
                    Some(client) => (false, client),
                    None => (true, self.connect().await?),
                };
                match timeout(QUERY_TIMEOUT, client.query(sql, values))
                    .await
                    .map_err(|_| self.timed_out())?
                {
                    Ok(rows) => {
                        *kept = Some(client);
                        return Ok(rows);
                    }
                    // The server may have closed an idle connection, or restarted.
                    Err(_) if !is_new => {}
                    Err(error) => return Err(self.failed(&error)),
                }
            }
        })
    }

    async fn connect(&self) -> Result<Client> {
        let connected = timeout(
            CONNECT_TIMEOUT,
            self.address.config.connect(self.address.tls.clone()),
        )
        .await;
        let (client, connection) = connected
            .map_err(|_| self.timed_out())?
            .map_err(|error| self.failed(&error))?;
        tokio::spawn(connection);
        timeout(QUERY_TIMEOUT, self.upgrade(&client))
            .await
            .map_err(|_| self.timed_out())??;
        Ok(client)
    }

    fn column<'a, T: FromSql<'a>>(&self, row: &'a Row, name: &str) -> Result<T> {
        row.try_get(name)
            .map_err(|error| self.error(Fault::Damaged, &root_cause(&error)))
    }

    fn timed_out(&self) -> RemoteError {
        self.error(Fault::Unreachable, "it does not answer")
    }

    fn failed(&self, error: &tokio_postgres::Error) -> RemoteError {
        let Some(reply) = error.as_db_error() else {
            let cause = root_cause(error);
            let fault = if cause.contains("password") {
                Fault::Denied
            } else {
                Fault::Unreachable
            };
            return self.error(fault, &cause);
        };
        let fault = match reply.code().code() {
            "28000" | "28P01" | "42501" => Fault::Denied,
            "42P01" | "42703" | "42883" => Fault::Damaged,
            _ => Fault::Unreachable,
        };
        self.error(fault, reply.message())
    }

    fn error(&self, fault: Fault, cause: &str) -> RemoteError {
        RemoteError::new(
            Service::Database,
            fault,
            format!("cannot use {}: {cause}", self.label()),
        )
    }
}
