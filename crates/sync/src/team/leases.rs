//! Leases, which say which team worker has which shared item. Only the server's clock counts.

use std::time::Duration;

use tokio_postgres::Row;

use super::{Result, Team};

/// One process of `belay drive`.
pub struct Worker {
    pub repository: String,
    pub id: String,
    pub machine: String,
    /// For how long a lease holds unless it is renewed.
    pub term: Duration,
}

/// A fencing token. It grows with each lease, so an earlier holder's requests match nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fence(i64);

/// A task or other item that the team's workers share.
pub struct SharedItem {
    pub name: String,
    pub push: u32,
    /// True unless a worker has found nothing left to do since the last push.
    pub may_have_work: bool,
    pub is_leased: bool,
}

impl Team {
    /// Offers an item to the workers at push number `push`. A leased item is left as it is.
    pub fn share(&self, repository: &str, name: &str, push: u32) -> Result<()> {
        let sql = "INSERT INTO belay.items AS old (repository, name, push) VALUES ($1, $2, $3)
                   ON CONFLICT (repository, name) DO UPDATE SET push = $3, rested = 0 WHERE old.leased_until <= now()";
        self.query(sql, &[&repository, &name, &i64::from(push)])
            .map(drop)
    }

    /// The items that may have work left, and those in `names`, oldest first.
    pub fn items(&self, repository: &str, names: &[String]) -> Result<Vec<SharedItem>> {
        let sql = "SELECT name, push, rested < push AS is_moving, leased_until > now() AS is_leased FROM belay.items
                   WHERE repository = $1 AND (rested < push OR name = ANY ($2)) ORDER BY added_at";
        let read = |row: &Row| {
            Ok(SharedItem {
                name: self.column(row, "name")?,
                push: self
                    .column::<i64>(row, "push")?
                    .try_into()
                    .unwrap_or(u32::MAX),
                may_have_work: self.column(row, "is_moving")?,
                is_leased: self.column(row, "is_leased")?,
            })
        };
        self.query(sql, &[&repository, &names])?
            .iter()
            .map(read)
            .collect()
    }

    /// Marks the worker as alive for one term, so that it counts when leases are shared out.
    pub fn mark_alive(&self, worker: &Worker) -> Result<()> {
        let sql = "INSERT INTO belay.workers VALUES ($1, $2, now() + make_interval(secs => $3))
                   ON CONFLICT (repository, worker) DO UPDATE SET alive_until = excluded.alive_until";
        self.query(
            sql,
            &[&worker.repository, &worker.id, &worker.term.as_secs_f64()],
        )
        .map(drop)
    }

    /// Removes the worker from those that are alive.
    pub fn leave(&self, worker: &Worker) -> Result<()> {
        let sql = "DELETE FROM belay.workers WHERE repository = $1 AND worker = $2";
        self.query(sql, &[&worker.repository, &worker.id]).map(drop)
    }

    /// Takes the lease on an item. Returns `None` if another worker has it, the repository's
    /// workers hold `at_once` items, or this one has its share. An item with no work left needs
    /// `even_at_rest`.
    pub fn lease(
        &self,
        worker: &Worker,
        name: &str,
        at_once: u32,
        even_at_rest: bool,
    ) -> Result<Option<Fence>> {
        let Worker {
            repository,
            id,
            machine,
            term,
        } = worker;
        let sql = "SELECT belay.lease($1, $2, $3, $4, $5, $6, $7) AS fence";
        let rows = self.query(
            sql,
            &[
                repository,
                &name,
                id,
                machine,
                &term.as_secs_f64(),
                &i64::from(at_once),
                &even_at_rest,
            ],
        )?;
        let fence = rows
            .first()
            .map(|row| self.column::<Option<i64>>(row, "fence"))
            .transpose()?;
        Ok(fence.flatten().map(Fence))
    }

    /// Extends a lease, and returns whether it still held. An expired one is never revived.
    pub fn renew(&self, worker: &Worker, name: &str, fence: Fence) -> Result<bool> {
        let sql = "UPDATE belay.items SET leased_until = clock_timestamp() + make_interval(secs => $5)
                   WHERE repository = $1 AND name = $2 AND worker = $3 AND fence = $4 AND leased_until > clock_timestamp()
                   RETURNING 1";
        let rows = self.query(
            sql,
            &[
                &worker.repository,
                &name,
                &worker.id,
                &fence.0,
                &worker.term.as_secs_f64(),
            ],
        )?;
        Ok(!rows.is_empty())
    }

    /// Gives up a lease. `rested` is the push at which nothing was left to do, if that is so.
    pub fn release(
        &self,
        worker: &Worker,
        name: &str,
        fence: Fence,
        rested: Option<u32>,
    ) -> Result<()> {
        let sql = "UPDATE belay.items SET leased_until = '-infinity', rested = $5, push = greatest(push, $5)
                   WHERE repository = $1 AND name = $2 AND worker = $3 AND fence = $4";
        let rested = i64::from(rested.unwrap_or(0));
        self.query(
            sql,
            &[&worker.repository, &name, &worker.id, &fence.0, &rested],
        )
        .map(drop)
    }
}
