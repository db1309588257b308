//! Running one job or act on a claimed item, in a thread of its own.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use belay_records::Digest;
use belay_records::internal::control::{Act, JobId};
use belay_store::{Lock, Run};

use crate::cancel::CancelWatcher;
use crate::history::Entry;
use crate::item::OpenItem;
use crate::settings::Settings;
use crate::team_worker::lease::Lease;
use crate::work::{Job, JobAdmission};
use crate::{Error, ItemName, Result};

/// Everything that a thread needs to work on one item.
pub(crate) struct WorkThread {
    pub claims: Vec<Lock>,
    pub name: ItemName,
    pub root: PathBuf,
    pub run: Run,
    pub settings: Arc<Settings>,
    pub order: WorkOrder,
    pub lease: Option<Arc<Lease>>,
}

pub(crate) enum WorkOrder {
    Job(Box<JobAdmission>),
    Act(Act, Digest),
}

pub(crate) enum FinishedWork {
    Job(JobId),
    Act(String),
}

impl WorkOrder {
    pub fn entry(&self) -> Entry {
        match self {
            Self::Job(admitted) => Entry::Started(admitted.start.clone()),
            &Self::Act(act, content) => Entry::Acting { act, content },
        }
    }
}

impl WorkThread {
    /// Does the work, and turns a panic into an error. The claims are released before it returns.
    pub fn carry_out_or_fail(self, signal: &AtomicUsize) -> (ItemName, Result<FinishedWork>) {
        let attempt = std::panic::AssertUnwindSafe(|| self.carry_out(signal));
        // The controller would otherwise wait for this thread for ever.
        let finished = std::panic::catch_unwind(attempt)
            .unwrap_or(Err(belay_evidence::Error::Interrupted.into()));
        let finished = finished.or_else(|error| match error {
            Error::LeaseLost(_) => Ok(FinishedWork::Act(
                "stopped; nothing more of this work is applied or shared".to_owned(),
            )),
            other => Err(other),
        });
        drop(self.claims);
        (self.name, finished)
    }

    fn carry_out(&self, signal: &AtomicUsize) -> Result<FinishedWork> {
        let item = OpenItem {
            lease: self.lease.as_deref(),
            ..OpenItem::open(&self.root, self.run.clone(), &self.settings)?
        };
        // Push first, so that the work counts against the bounds even if this machine dies.
        item.publish()?;
        let history = item.history()?;
        let cancel = CancelWatcher::new(signal, Some((&item, history.closes)));
        let work = Job {
            item: &item,
            history: &history,
            cancel: &cancel,
        };
        let finished = match &self.order {
            WorkOrder::Job(admitted) => work
                .run(admitted)
                .map(|_| FinishedWork::Job(admitted.start.run.clone())),
            &WorkOrder::Act(act, content) => work.act(act, content).map(FinishedWork::Act),
        }?;
        item.publish().map(|()| finished)
    }
}
