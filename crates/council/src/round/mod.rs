//! Runs a round: its stages in order, and how it ends.

mod call;
mod chair;
mod debate;
mod judge;
mod output_cap;
mod record;
mod review;
mod wave;

#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use belay_records::internal::text::list;

use crate::budget::Budget;
use crate::host::{Call, CallId};
use crate::provider::{Gateway, block_on};
use crate::tally::{Debate, tally};
use crate::{
    Channel, Dossier, Error, HostError, Log, LogEntry, Manifest, Observer, Plan, Providers, Result,
    Ruling, StageName, Status, Subject,
};

/// How often a round checks whether the user has interrupted it.
const TICK: Duration = Duration::from_millis(50);

/// The inputs that a round runs with.
#[derive(Clone, Copy)]
pub struct RoundContext<'a> {
    pub plan: &'a Plan,
    pub dossier: &'a Dossier,
    pub subject: &'a dyn Subject,
    pub log: &'a dyn Log,
    pub observer: &'a dyn Observer,
    /// Whether FAIL makes the exit status 1.
    pub gate: bool,
}

struct Round<'a, G> {
    context: RoundContext<'a>,
    gateway: &'a G,
    /// The calls that ended before this process began. They are not made again.
    finished: HashMap<CallId, Call>,
    /// The manifest from before the round was resumed, which has the times of its stages.
    earlier: Option<Manifest>,
    manifest: RefCell<Manifest>,
    budget: RefCell<Budget>,
    /// Wakes the calls that wait for a reservation, when another has ended.
    released: tokio::sync::Notify,
    /// The calls whose replies reached their output cap.
    cut_off: RefCell<Vec<CallId>>,
    /// Whether servers stay up between stages.
    shares_servers: Cell<bool>,
}

/// Runs or resumes a round. Every program that it started has ended when it returns.
pub fn convene(context: RoundContext<'_>, providers: Providers) -> Result<Manifest> {
    block_on(async move { run_round(context, &providers).await }).map_err(HostError::from)?
}

async fn run_round(context: RoundContext<'_>, gateway: &impl Gateway) -> Result<Manifest> {
    let entries = context.log.entries()?;
    let round = Round {
        budget: Budget::new(context.plan.options.max_cost, &entries).into(),
        finished: entries
            .into_iter()
            .filter_map(|entry| match entry {
                LogEntry::Finished(call) => Some((call.call.clone(), call)),
                LogEntry::Started { .. } => None,
            })
            .collect(),
        earlier: context.log.manifest()?,
        manifest: Manifest::new(context.plan, context.dossier).into(),
        cut_off: RefCell::default(),
        released: tokio::sync::Notify::new(),
        shares_servers: Cell::new(true),
        context,
        gateway,
    };
    let interruption = async {
        loop {
            match context.observer.interruption() {
                Some(signal) => break signal,
                None => tokio::time::sleep(TICK).await,
            }
        }
    };
    let ending = tokio::select! {
        biased;
        signal = interruption => Ending::Aborted(signal),
        ending = round.stages() => ending?,
    };
    gateway.stop_servers();
    round.end(ending)?;
    Ok(round.manifest.into_inner())
}

enum Ending {
    Ruled(Ruling),
    /// The round reached no verdict, for this reason.
    NoVerdict(String),
    Aborted(u8),
}

impl<G: Gateway> Round<'_, G> {
    async fn stages(&self) -> std::result::Result<Ending, Error> {
        let RoundContext { plan, .. } = self.context;
        self.note_dropped_members();
        self.share_servers().await?;

        let mut reviews = self.review().await?;
        if reviews.seats.len() < 2 {
            let real = reviews.seats.len();
            let seats = plan.seats.len();
            let why =
                format!("only {real} of {seats} seats gave a review, and a verdict needs two");
            return Ok(Ending::NoVerdict(why));
        }
        let ballots = self.judge(&reviews).await?;
        reviews.settle_fixed(&ballots);
        let reviewers: Vec<_> = reviews
            .seats
            .iter()
            .map(|(seat, _)| seat.id.clone())
            .collect();
        let count = |debate: &Debate| tally(&reviewers, &reviews.raised, &ballots, debate);
        let mut tally = count(&Debate::default());
        let mut stage = StageName::Tally;
        self.note_thin_votes(&reviews, &ballots, &tally);
        if plan.options.debate {
            self.record_instant_stage(StageName::ProvisionalTally)?;
            (tally, stage) = (self.debate(tally, count).await?, StageName::FinalTally);
        }
        tally.fixed = Vec::from_iter(reviews.fixed.iter().map(|(_, fixed)| fixed.clone()));
        let summary = self.chair(&reviews, &tally).await?;
        self.note_cost();

        let ruling = self.rule(&tally, summary);
        self.manifest.borrow_mut().tally = Some(tally);
        self.record_instant_stage(stage)?;
        self.record_instant_stage(StageName::Verdict)?;
        Ok(Ending::Ruled(ruling))
    }

    fn rule(&self, tally: &crate::Tally, chair: Option<crate::verdict::ChairSummary>) -> Ruling {
        let manifest = self.manifest.borrow();
        let reviewers = manifest
            .coverage
            .iter()
            .filter(|seat| manifest.reviews.contains_key(&seat.seat));
        let mut gaps: Vec<_> = reviewers
            .flat_map(|seat| &seat.unseen)
            .map(String::as_str)
            .collect();
        gaps.sort_unstable();
        gaps.dedup();
        Ruling::new(tally, manifest.is_degraded(), &gaps, chair)
            .upholding(self.context.dossier.objection)
    }

    fn note_dropped_members(&self) {
        let dropped = &self.context.plan.dropped;
        if !dropped.is_empty() {
            let members: Vec<_> = dropped.iter().map(|dropped| &dropped.member).collect();
            let reasons: Vec<_> = dropped
                .iter()
                .map(|dropped| format!("{}: {}", dropped.member, dropped.reason))
                .collect();
            self.degrade(
                Channel::DroppedMembers,
                [
                    &format!("{} did not sit", list(&members)),
                    &reasons.join("; "),
                    "the bench is smaller than its preset",
                    "Mend the member, or take it out of the preset.",
                ],
            );
        }
    }

    fn note_cost(&self) {
        let cost = self.budget.borrow().total().cost;
        let Some(ceiling) = self.context.plan.options.max_cost else {
            return;
        };
        let unpriced = self.budget.borrow().called_models();
        let unpriced = unpriced
            .iter()
            .filter(|alias| self.model(alias).is_ok_and(|model| model.price.is_none()));
        let unpriced: Vec<_> = unpriced.collect();
        if !unpriced.is_empty() {
            self.degrade(
                Channel::UnpricedCalls,
                [
                    &format!(
                        "the ceiling of {ceiling} could not bind {}",
                        list(&unpriced)
                    ),
                    "a call can be reserved only for a model with prices, and never for a program",
                    "the round may have cost more than the ceiling",
                    "Give each model its `input_price` and `output_price`, or set no ceiling.",
                ],
            );
        } else if cost.amount > ceiling {
            self.degrade(
                Channel::CeilingPassed,
                [
                    &format!("the round cost {}", cost.amount),
                    "a provider charged more than the model's prices and output cap allow",
                    &format!("the ceiling of {ceiling} was passed"),
                    "Correct the model's `input_price` and `output_price`.",
                ],
            );
        }
    }

    fn end(&self, ending: Ending) -> Result<()> {
        self.save(|manifest| {
            let now = crate::clock::now();
            match ending {
                Ending::Ruled(ruling) => {
                    manifest.status = if manifest.is_degraded() {
                        Status::Partial
                    } else {
                        Status::Complete
                    };
                    manifest.verdict = Some(ruling);
                }
                Ending::NoVerdict(why) => {
                    (manifest.status, manifest.error) = (Status::Error, Some(why))
                }
                Ending::Aborted(signal) => {
                    (manifest.status, manifest.exit_code) =
                        (Status::Aborted, Some(signal.saturating_add(128)));
                    let running = manifest
                        .stages
                        .iter_mut()
                        .filter(|stage| stage.status == Status::Running);
                    running.for_each(|stage| stage.status = Status::Aborted);
                }
            }
            manifest.exit_code = Some(manifest.exit(self.context.gate));
            manifest.completed_at = Some(now);
        })
    }
}
