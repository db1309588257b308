//! The state of a controller that is one of a team's workers.

pub(crate) mod lease;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use self::lease::{Heartbeat, Lease, LeaseContext};
use crate::{Error, Result};

pub(crate) struct TeamWorker {
    pub(crate) context: Arc<LeaseContext>,
    /// The leases that it holds, by [`lease_name`].
    pub(crate) held: BTreeMap<String, Arc<Lease>>,
    /// The push number and the decision with which each item was last listed in the team's feed.
    pub(crate) listed: BTreeMap<String, (u32, belay_records::internal::control::Decision)>,
    /// Tasks that cannot be worked on here.
    pub(crate) skipped_tasks: BTreeSet<String>,
    pub(crate) reported_secrets: BTreeSet<String>,
    pub(crate) cut_off_since: Option<Instant>,
    /// Whether it has left the team. Its passes then cover every task that has a worktree here.
    pub(crate) has_ended: bool,
    pub(crate) _heartbeat: Heartbeat,
}

impl TeamWorker {
    /// Confirms the lease on the forge's item `number`, before a write to it.
    pub fn confirm(&self, number: u64) -> Result<()> {
        self.held
            .get(&format!("#{number}"))
            .ok_or_else(|| Error::LeaseLost("it was given back".to_owned()))?
            .confirm()
    }
}
