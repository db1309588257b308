//! Passes, Runs and effects, until only a person can act.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use belay_kernel::{Allowance, Bounds};
use belay_records::internal::control::{Act, Decision, Reason, RunId, Time};
use belay_records::{Digest, Slug};
use belay_store::{Durability, Kind, Lock, Run};

use crate::history::{Entry, RunReport, Start};
use crate::item::{OpenItem, claim_name, present, random};
use crate::leash::Leash;
use crate::settings::Settings;
use crate::work::{Admitted, Work};
use crate::{Controller, Result, Row, Survey};

/// Between passes while nothing ends, for what people and other controllers do meanwhile.
const BETWEEN_PASSES: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);
/// Another pass may hold the admission lock for as long as it takes to scan every worktree.
const ADMISSION_PATIENCE: Duration = Duration::from_secs(600);
/// A reader that asks whether a claim is held holds it for an instant.
const CLAIM_PATIENCE: Duration = Duration::from_millis(200);

pub struct Drive<'a> {
    /// With none, every open run.
    pub only: &'a [Slug],
    pub once: bool,
    pub may_use_found_models: bool,
    /// Set to a signal's number to stop.
    pub signal: &'a AtomicUsize,
}

pub enum Event<'a> {
    Began(&'a Row),
    Ran(&'a Slug, &'a RunReport),
    /// What came of an act, in words.
    Acted(&'a Slug, &'a str),
    /// It can go on by itself, but not yet.
    Waiting(&'a Row, &'a Bounds),
}

struct Job {
    claim: Lock,
    root: PathBuf,
    run: Run,
    settings: Arc<Settings>,
    order: Order,
}

enum Order {
    Run(Admitted),
    Act(Act, Digest),
}

enum Finished {
    Run(RunId),
    Act(String),
}

impl Controller {
    /// Returns the feed as it leaves it.
    pub fn drive(
        &mut self,
        drive: &Drive<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<Survey> {
        let (since, (sender, finished)) = (present(), mpsc::channel());
        let is_stopped = || drive.signal.load(Ordering::SeqCst) != 0;
        let (mut working, mut failure, mut decided, mut may_start) = (0, None, Vec::new(), true);
        thread::scope(|scope| {
            loop {
                let mut is_waiting = false;
                if may_start && !is_stopped() {
                    match self.admit(drive, since, working, &mut decided, on_event) {
                        Ok((jobs, waits)) => {
                            (working, is_waiting) = (working + jobs.len(), waits && !drive.once);
                            for job in jobs {
                                let sender = sender.clone();
                                scope.spawn(move || {
                                    sender.send(job.carry_out_or_fail(drive.signal))
                                });
                            }
                        }
                        Err(error) => failure = Some(error),
                    }
                }
                may_start = !drive.once && failure.is_none();
                if working == 0 && !is_waiting {
                    return;
                }
                let mut ticks = (0..BETWEEN_PASSES.div_duration_f32(TICK) as u32)
                    .take_while(|_| working > 0 || !is_stopped());
                if let Some((slug, ended)) = ticks.find_map(|_| finished.recv_timeout(TICK).ok()) {
                    working -= 1;
                    // What is under way is left to finish, and nothing more is started.
                    if let Err(error) = ended.and_then(|ended| self.tell(&slug, ended, on_event)) {
                        (failure, may_start) = (Some(error), false);
                    }
                }
            }
        });
        failure.map_or_else(|| self.pass(drive.only, Some(since)), Err)
    }

    /// What `drive` would start on its first pass.
    pub fn rehearse(&self, only: &[Slug]) -> Result<Survey> {
        self.pass(only, Some(present()))
    }

    fn tell(
        &self,
        slug: &Slug,
        finished: Finished,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<()> {
        match finished {
            Finished::Act(said) => on_event(Event::Acted(slug, &said)),
            Finished::Run(id) => self
                .report(id.as_str())?
                .iter()
                .for_each(|report| on_event(Event::Ran(slug, report))),
        }
        Ok(())
    }

    /// One pass, and a claim on each item that it starts work on. Also says whether any item will
    /// move by itself later. Controllers take turns here, so they share the bounds.
    fn admit(
        &mut self,
        drive: &Drive<'_>,
        since: Time,
        working: usize,
        decided: &mut Vec<Decision>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(Vec<Job>, bool)> {
        self.settings = Arc::new(Settings::load(&self.workspace)?);
        let store = self.workspace.store();
        let turn = store.lock("admission", ADMISSION_PATIENCE)?;
        let mut survey = self.pass(drive.only, Some(since))?;
        let (mut jobs, mut began, mut waiting) = (Vec::new(), Vec::new(), Vec::new());
        for row in &survey.rows {
            let (decision, is_full) = (
                &row.decision,
                working + jobs.len() >= survey.bounds.at_once as usize,
            );
            let is_wanted = decision.admit.is_some() || decision.act.is_some();
            match (is_wanted && !is_full)
                .then(|| self.claim(row, &survey, drive))
                .transpose()?
                .flatten()
            {
                Some(job) => {
                    jobs.push(job);
                    began.push(row);
                }
                None if is_wanted || will_move(row, drive) => waiting.push(row),
                None => {}
            }
        }
        let minted = |decision: &Decision| {
            jobs.iter().find_map(|job| match &job.order {
                Order::Run(admitted) if admitted.name == decision.item => {
                    Some(admitted.start.run.clone())
                }
                _ => None,
            })
        };
        survey
            .pass
            .local_runs
            .iter_mut()
            .for_each(|judged| judged.run = minted(&judged.decision));
        let decisions: Vec<_> = survey
            .pass
            .local_runs
            .iter()
            .map(|judged| judged.decision.clone())
            .collect();
        // A pass that only confirms the one before is not worth keeping.
        if !jobs.is_empty() || decisions != *decided {
            store.write(Durability::PowerLoss, || {
                store.add_pass(&survey.pass)?;
                jobs.iter()
                    .try_for_each(|job| store.append(job.run.id, Kind::Control, &job.order.entry()))
            })?;
        }
        drop(turn);
        began
            .into_iter()
            .for_each(|row| on_event(Event::Began(row)));
        let is_news = |row: &&&Row| {
            matches!(
                row.decision.reason,
                Reason::RateLimited | Reason::AtCapacity
            ) && !decided.contains(&row.decision)
        };
        waiting
            .iter()
            .filter(is_news)
            .for_each(|row| on_event(Event::Waiting(row, &survey.bounds)));
        *decided = decisions;
        Ok((jobs, !waiting.is_empty()))
    }

    /// `None` if another controller has yet to let go of it.
    fn claim(&self, row: &Row, survey: &Survey, drive: &Drive<'_>) -> Result<Option<Job>> {
        let (Some(root), Some(seen)) = (&row.root, &row.seen) else {
            return Ok(None);
        };
        let claim = match self
            .workspace
            .store()
            .lock(&claim_name(&row.run), CLAIM_PATIENCE)
        {
            Err(belay_store::Error::Locked) => return Ok(None),
            claim => claim?,
        };
        let order = match (row.decision.admit.clone(), row.decision.act) {
            (Some(admit), _) => {
                let runs: Vec<_> = survey
                    .pass
                    .runs
                    .iter()
                    .filter(|run| run.item == row.facts.item)
                    .collect();
                Order::Run(Admitted {
                    start: Start {
                        run: RunId::from(random()),
                        role: admit.role,
                        intent: admit.intent,
                        content_id: admit.content_id,
                        content: seen.content,
                        at: present(),
                    },
                    name: row.facts.item.clone(),
                    money_left_usd: Allowance::of(&row.facts, &runs)
                        .money_left(&survey.bounds, &survey.pass.context),
                    may_use_found_models: drive.may_use_found_models,
                })
            }
            (None, Some(act)) => Order::Act(act, seen.content),
            (None, None) => return Ok(None),
        };
        Ok(Some(Job {
            claim,
            root: root.clone(),
            run: row.run.clone(),
            settings: Arc::clone(&self.settings),
            order,
        }))
    }
}

/// An item that was asked for by name is seen through, even if another controller has it now.
fn will_move(row: &Row, drive: &Drive<'_>) -> bool {
    match row.decision.reason {
        Reason::RateLimited | Reason::AtCapacity => true,
        Reason::RunActive => !drive.only.is_empty(),
        _ => false,
    }
}

impl Order {
    fn entry(&self) -> Entry {
        match self {
            Self::Run(admitted) => Entry::Started(admitted.start.clone()),
            &Self::Act(act, content) => Entry::Acting { act, content },
        }
    }
}

impl Job {
    /// The claim is let go before anyone hears that the work has ended.
    fn carry_out_or_fail(self, signal: &AtomicUsize) -> (Slug, Result<Finished>) {
        let attempt = std::panic::AssertUnwindSafe(|| self.carry_out(signal));
        // The controller would otherwise wait for this thread for ever.
        let finished =
            std::panic::catch_unwind(attempt).unwrap_or(Err(belay_runs::Error::Interrupted.into()));
        drop(self.claim);
        (self.run.slug, finished)
    }

    fn carry_out(&self, signal: &AtomicUsize) -> Result<Finished> {
        let item = OpenItem::open(&self.root, self.run.clone(), &self.settings)?;
        let history = item.history()?;
        let leash = Leash::new(signal, Some((&item, history.closes)));
        let work = Work {
            item: &item,
            history: &history,
            leash: &leash,
        };
        match &self.order {
            Order::Run(admitted) => work
                .run(admitted)
                .map(|_| Finished::Run(admitted.start.run.clone())),
            &Order::Act(act, content) => work.act(act, content).map(Finished::Act),
        }
    }
}
