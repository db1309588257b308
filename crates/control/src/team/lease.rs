//! One worker's right to an item, and the thread that keeps its leases alive.
//!
//! A new holder's first act is a push. Only one writer can make a run's next push, so from then on
//! the remote itself refuses the earlier holder, whatever that one still believes.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Instant, SystemTime};

use belay_history::repo::Repo;
use belay_screen::secret::Secret;
use belay_store::Run;
use belay_sync::push::{self, PushContent, Pushed};
use belay_sync::remote::Remote;
use belay_sync::team::Team;
use belay_sync::team::leases::{Fence, Worker};

use crate::{Error, Result};

/// Renewals in one term, so that one or two may fail.
const BEATS: u32 = 4;

/// What all of one worker's leases share.
pub(super) struct LeaseContext {
    pub team: Team,
    pub remote: Remote,
    pub worker: Worker,
    leases: Mutex<Vec<Weak<Lease>>>,
}

pub(crate) struct Lease {
    context: Arc<LeaseContext>,
    name: String,
    fence: Fence,
    /// Of a task. A forge keeps the work on its own items.
    run: Mutex<Option<Run>>,
    state: Mutex<State>,
}

struct State {
    /// By both clocks: one can be set back, and the other stands still while a laptop sleeps.
    renewed_at: (Instant, SystemTime),
    /// Why it was lost.
    loss: Option<String>,
    pushed: Option<Pushed>,
    withheld: Vec<Secret>,
}

/// Its thread ends when it is dropped.
pub(super) struct Heartbeat(#[expect(dead_code, reason = "held for its effect")] Sender<()>);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn instant() -> (Instant, SystemTime) {
    (Instant::now(), SystemTime::now())
}

impl LeaseContext {
    /// `line` is a connection for the heartbeat alone, so that no other query delays it.
    pub fn open(
        team: Team,
        line: Team,
        remote: Remote,
        worker: Worker,
    ) -> Result<(Arc<Self>, Heartbeat)> {
        team.attend(&worker)?;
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
            while dropped.recv_timeout(beating.worker.term / BEATS)
                == Err(RecvTimeoutError::Timeout)
            {
                locked(&beating.leases).retain(|lease| lease.strong_count() > 0);
                let leases =
                    Vec::from_iter(locked(&beating.leases).iter().filter_map(Weak::upgrade));
                // A lease that cannot be renewed runs out, which is all that its holder needs to know.
                let _ = leases
                    .iter()
                    .try_for_each(|lease| lease.renew(&line))
                    .and_then(|()| Ok(line.attend(&beating.worker)?));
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
    /// As far as this process knows, without asking.
    pub fn is_held(&self) -> bool {
        self.loss().is_none()
    }

    pub(super) fn loss(&self) -> Option<String> {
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

    /// Asks the database. In doubt, the lease is given up.
    pub fn confirm(&self) -> Result<()> {
        if let Err(error) = self.renew(&self.context.team) {
            self.lose(&error);
        }
        self.loss().map_or(Ok(()), |why| Err(Error::LeaseLost(why)))
    }

    pub(super) fn task(&self) -> Option<Run> {
        locked(&self.run).clone()
    }

    pub(super) fn set_task(&self, run: Run) {
        *locked(&self.run) = Some(run);
    }

    /// Confirms it, and pushes what a task has gained. Nothing may follow a failure.
    pub fn publish(&self, repo: &Repo) -> Result<()> {
        self.confirm()?;
        if let Err(error) = self.push(repo) {
            self.lose(&error);
        }
        self.loss().map_or(Ok(()), |why| Err(Error::LeaseLost(why)))
    }

    /// For work under way, which one failed push need not stop.
    pub(super) fn push(&self, repo: &Repo) -> Result<()> {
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

    pub(super) fn pushed(&self) -> Option<Pushed> {
        locked(&self.state).pushed.clone()
    }

    pub(super) fn take_withheld(&self) -> Vec<Secret> {
        std::mem::take(&mut locked(&self.state).withheld)
    }

    /// Unless it `is_at_rest`, the next worker goes on with it.
    pub(super) fn release(&self, is_at_rest: bool) -> Result<()> {
        let rested = self
            .pushed()
            .filter(|_| is_at_rest)
            .map(|pushed| pushed.push);
        self.lose(&"it was given back");
        Ok(self
            .context
            .team
            .release(&self.context.worker, &self.name, self.fence, rested)?)
    }
}
