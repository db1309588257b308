//! Leases, which give one worker an item for a time, and the thread that renews them.
//!
//! A new holder pushes before anything else. Only one writer can make a run's next push, so from
//! then on the remote itself refuses the earlier holder, even one that thinks it has the lease.

use std::sync::mpsc::{RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::thread;
use std::time::{Instant, SystemTime};

use belay_history::repo::Repo;
use belay_screen::secret::Secret;
use belay_store::Run;
use belay_sync::push;
use belay_sync::push::{PushContent, Pushed};
use belay_sync::remote::Remote;
use belay_sync::team::Team;
use belay_sync::team::leases::{Fence, Worker};

use crate::{Error, Result};

/// How often a lease is renewed in one term, so that one or two renewals may fail.
const RENEWALS_PER_TERM: u32 = 4;

/// What all of one worker's leases share.
pub(crate) struct LeaseContext {
    pub team: Team,
    pub remote: Remote,
    pub worker: Worker,
    leases: Mutex<Vec<Weak<Lease>>>,
}

pub(crate) struct Lease {
    context: Arc<LeaseContext>,
    name: String,
    fence: Fence,
    /// The task's run. It is `None` for a forge's item, whose work is kept on the forge.
    run: Mutex<Option<Run>>,
    state: Mutex<State>,
}

struct State {
    /// The last renewal by both clocks: one can be set back, and the other stops during sleep.
    renewed_at: (Instant, SystemTime),
    /// Why the lease was lost, if it was.
    loss: Option<String>,
    pushed: Option<Pushed>,
    withheld: Vec<Secret>,
}

/// What remains to be done for an item when its lease is released.
pub(crate) enum WorkLeft {
    Nothing,
    ForNextWorker,
}

/// A handle on the thread that renews leases. Dropping it ends the thread.
pub(crate) struct Heartbeat(#[expect(dead_code, reason = "held for its effect")] Sender<()>);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn instant() -> (Instant, SystemTime) {
    (Instant::now(), SystemTime::now())
}

impl LeaseContext {
    /// Registers the worker and starts its heartbeat. The heartbeat has its own connection, so that
    /// no other query delays it.
    pub fn open(
        team: Team,
        heartbeat_connection: Team,
        remote: Remote,
        worker: Worker,
    ) -> Result<(Arc<Self>, Heartbeat)> {
        team.mark_alive(&worker)?;
        let (context, (sender, dropped)) = (
            Arc::new(Self {
                team,
                remote,
                worker,
                leases: Mutex::default(),
            }),
            mpsc::channel(),
        );
        let beating = Arc::clone(&context);
        let beat = move || {
            while dropped.recv_timeout(beating.worker.term / RENEWALS_PER_TERM)
                == Err(RecvTimeoutError::Timeout)
            {
                locked(&beating.leases).retain(|lease| lease.strong_count() > 0);
                let leases =
                    Vec::from_iter(locked(&beating.leases).iter().filter_map(Weak::upgrade));
                // Errors are ignored: a lease that cannot be renewed simply runs out.
                let _ = leases
                    .iter()
                    .try_for_each(|lease| lease.renew(&heartbeat_connection))
                    .and_then(|()| Ok(heartbeat_connection.mark_alive(&beating.worker)?));
            }
        };
        thread::Builder::new()
            .spawn(beat)
            .map_err(Error::file("a thread"))?;
        Ok((context, Heartbeat(sender)))
    }

    pub fn lease(
        self: &Arc<Self>,
        name: &str,
        at_once: u32,
        even_at_rest: bool,
    ) -> Result<Option<Arc<Lease>>> {
        let renewed_at = instant();
        let Some(fence) = self.team.lease(&self.worker, name, at_once, even_at_rest)? else {
            return Ok(None);
        };
        let state = State {
            renewed_at,
            loss: None,
            pushed: None,
            withheld: Vec::new(),
        };
        let lease = Arc::new(Lease {
            context: Arc::clone(self),
            name: name.to_owned(),
            fence,
            run: Mutex::default(),
            state: state.into(),
        });
        locked(&self.leases).push(Arc::downgrade(&lease));
        Ok(Some(lease))
    }
}

impl Lease {
    /// Whether the lease is held as far as this process knows, without asking the database.
    pub fn is_held(&self) -> bool {
        self.loss().is_none()
    }

    pub(crate) fn loss(&self) -> Option<String> {
        let mut state = locked(&self.state);
        let term = self.context.worker.term;
        let (steady, wall) = state.renewed_at;
        if steady.elapsed() >= term || wall.elapsed().is_ok_and(|elapsed| elapsed >= term) {
            state.loss.get_or_insert_with(|| "it ran out".to_owned());
        }
        state.loss.clone()
    }

    fn lose(&self, why: &dyn ToString) {
        locked(&self.state)
            .loss
            .get_or_insert_with(|| why.to_string());
    }

    fn renew(&self, team: &Team) -> Result<()> {
        let asked_at = instant();
        if self.is_held() && team.renew(&self.context.worker, &self.name, self.fence)? {
            let mut state = locked(&self.state);
            state.renewed_at = state.renewed_at.max(asked_at);
        } else {
            self.lose(&"it ran out");
        }
        Ok(())
    }

    /// Renews the lease in the database. If that fails for any reason, the lease is given up.
    pub fn confirm(&self) -> Result<()> {
        if let Err(error) = self.renew(&self.context.team) {
            self.lose(&error);
        }
        self.loss().map_or(Ok(()), |why| Err(Error::LeaseLost(why)))
    }

    pub(crate) fn task(&self) -> Option<Run> {
        locked(&self.run).clone()
    }

    pub(crate) fn set_task(&self, run: Run) {
        *locked(&self.run) = Some(run);
    }

    /// Confirms the lease, and pushes the task's new entries. After a failure, work must stop.
    pub fn publish(&self, repo: &Repo) -> Result<()> {
        self.confirm()?;
        if let Err(error) = self.push(repo) {
            self.lose(&error);
        }
        self.loss().map_or(Ok(()), |why| Err(Error::LeaseLost(why)))
    }

    /// Pushes the task's new entries. A failure loses the lease only if another worker has pushed.
    pub(crate) fn push(&self, repo: &Repo) -> Result<()> {
        let (Some(run), sent) = (self.task(), self.pushed().map(|pushed| pushed.entries)) else {
            return Ok(());
        };
        if !self.is_held() || sent == Some(repo.store().entry_count(run.id)?) {
            return Ok(());
        }
        let pushed = push::push(repo, &self.context.remote, &run, PushContent::Task).inspect_err(
            |error| {
                if matches!(error, belay_sync::Error::PushedElsewhere(_)) {
                    self.lose(error);
                }
            },
        )?;
        let mut state = locked(&self.state);
        state.withheld.extend(pushed.withheld.iter().cloned());
        state.pushed = state
            .pushed
            .take()
            .filter(|other| other.push > pushed.push)
            .or(Some(pushed));
        Ok(())
    }

    pub(crate) fn pushed(&self) -> Option<Pushed> {
        locked(&self.state).pushed.clone()
    }

    pub(crate) fn take_withheld(&self) -> Vec<Secret> {
        std::mem::take(&mut locked(&self.state).withheld)
    }

    /// Gives the lease back.
    pub(crate) fn release(&self, work: WorkLeft) -> Result<()> {
        let rested = match work {
            WorkLeft::Nothing => self.pushed().map(|pushed| pushed.push),
            WorkLeft::ForNextWorker => None,
        };
        self.lose(&"it was given back");
        Ok(self
            .context
            .team
            .release(&self.context.worker, &self.name, self.fence, rested)?)
    }
}
