//! The manifest of a round, in the `council-run` format.

use std::collections::BTreeMap;

use belay_records::{Verdict, codes};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::money::{Charge, CostSource, Tokens};
use crate::plan::bench::Dropped;
use crate::plan::{Named, Options};
use crate::subject::About;
use crate::{
    Alias, Dossier, FaultKind, Name, Objection, Panel, PanelSeat, Plan, RoundId, Ruling, Seat,
    SeatId, Tally, Usd,
};

/// The full record of a round, rewritten as the round goes on.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    schema_version: u8,
    #[serde(rename = "type")]
    kind: belay_records::DocumentKind,
    pub run_id: RoundId,
    pub status: Status,
    pub exit_code: Option<u8>,
    /// Why there is no verdict.
    pub error: Option<String>,
    pub created_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    pub subject: About,
    pub bench: Vec<Alias>,
    pub chair: Alias,
    /// The model id and provider that each seat's alias stood for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    model_ids: BTreeMap<Alias, String>,
    critic: Option<Alias>,
    critic_seat: Option<SeatId>,
    lenses: Option<Vec<Name>>,
    pub seats: Vec<Seat>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dropped_members: Vec<Dropped>,
    pub label_map: Option<BTreeMap<String, SeatId>>,
    pub options: Options,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pack: Option<Named>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    template: Option<Named>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    custom_briefing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<Name>,
    pub stages: Vec<Stage>,
    pub usage: Usage,
    pub seat_usage: BTreeMap<SeatId, Usage>,
    pub chair_usage: Option<Usage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) budget_refusals: Vec<BudgetRefusal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shared_server: Option<SharedServer>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shared_server_unavailable: Option<ServerUnavailable>,
    pub degrades: Vec<Degrade>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) chair_attempts: Vec<ChairAttempt>,
    pub debate: DebateSummary,
    pub coverage: Vec<Coverage>,
    /// Each reviewer's summary: the `overall` field of its reply.
    pub reviews: BTreeMap<SeatId, String>,
    pub tally: Option<Tally>,
    pub verdict: Option<Ruling>,
}

codes! {
    /// The status of a round, or of one stage.
    pub enum Status: "status" {
        Running = "running",
        Complete = "complete",
        Partial = "partial",
        Error = "error",
        Aborted = "aborted",
    }
}

codes! {
    /// The stages of a round.
    pub enum StageName: "stage" {
        Review = "stage1",
        Judge = "stage2",
        ProvisionalTally = "tally-provisional",
        Defense = "debate-defense",
        Revote = "debate-revote",
        Chair = "chair",
        Tally = "tally",
        FinalTally = "tally-final",
        Verdict = "verdict",
    }
}

/// The status and times of one stage.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub name: StageName,
    pub status: Status,
    pub started_at: Timestamp,
    pub completed_at: Option<Timestamp>,
    /// The first of `wave_ids`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave_id: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wave_ids: Vec<String>,
}

/// The cost and tokens of a set of calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Usage {
    pub cost: Cost,
    pub tokens: Tokens,
}

/// The cost of a set of calls. The `_legs` fields count the calls by their [`CostSource`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub amount: Usd,
    /// `amount` plus the worst case of priced calls of unknown usage. The ceiling bounds this.
    pub at_most: Usd,
    currency: String,
    source: CostSource,
    pub reported_legs: usize,
    pub estimated_legs: usize,
    pub unpriced_legs: usize,
}

impl Usage {
    /// Sums up `charges`. `open` is the worst-case cost of the calls that have not ended.
    pub(crate) fn of(charges: impl Iterator<Item = Charge>, open: Usd) -> Self {
        let charges: Vec<_> = charges.collect();
        let legs = |source| {
            charges
                .iter()
                .filter(|charge| charge.source == source)
                .count()
        };
        let first = charges
            .first()
            .map_or(CostSource::Estimated, |charge| charge.source);
        Self {
            cost: Cost {
                amount: charges.iter().map(|charge| charge.amount).sum(),
                at_most: open + charges.iter().map(|charge| charge.at_most).sum(),
                currency: "USD".to_owned(),
                source: if legs(first) == charges.len() {
                    first
                } else {
                    CostSource::Mixed
                },
                reported_legs: legs(CostSource::Reported),
                estimated_legs: legs(CostSource::Estimated),
                unpriced_legs: legs(CostSource::Unpriced),
            },
            tokens: charges
                .iter()
                .fold(Tokens::default(), |sum, charge| sum + charge.tokens),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BudgetRefusal {
    pub wave_id: String,
    pub models: Vec<SeatId>,
    pub reason: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SharedServer {
    pub acquired: bool,
    pub at: Timestamp,
    /// The server's process id, or `None` if it was running already.
    pub go_pid: Option<u32>,
    pub models: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ServerUnavailable {
    pub error: String,
    pub at: Timestamp,
}

/// A problem that weakened the round, or one that it recovered from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Degrade {
    pub kind: DegradeKind,
    pub channel: Channel,
    pub what: String,
    pub why: String,
    pub effect: String,
    pub remedy: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<DeadLeg>,
}

/// The seat, stage and fault of a failed call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeadLeg {
    pub seat: SeatId,
    pub stage: StageName,
    pub reason: FaultKind,
}

codes! {
    /// Whether a problem weakened the round.
    pub enum DegradeKind: "kind of degrade" {
        Degrade = "degrade",
        /// Something failed, but a retry or a substitute succeeded.
        Heal = "heal",
    }
}

codes! {
    /// The category of a [`Degrade`].
    pub enum Channel: "channel" {
        DeadLeg = "dead-leg",
        BudgetRefusal = "budget-refusal",
        DroppedMembers = "dropped-members",
        ChairFailed = "chair-failed",
        ThinCrossReview = "thin-cross-review",
        UnpricedCalls = "unpriced-calls",
        CeilingPassed = "ceiling-passed",
        SharedServerUnavailable = "shared-server-unavailable",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChairAttempt {
    pub wave_id: String,
    pub model: Alias,
    pub outcome: AttemptOutcome,
    pub reason: Option<String>,
}

codes! {
    pub(crate) enum AttemptOutcome: "outcome" {
        Completed = "completed",
        Error = "error",
        Timeout = "timeout",
        NoOutput = "no-output",
    }
}

/// Whether a debate was asked for, and its counts if it took place.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DebateSummary {
    pub enabled: bool,
    #[serde(flatten)]
    pub held: Option<DebateCounts>,
}

/// How many findings were debated, and what became of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DebateCounts {
    pub outcome: DebateOutcome,
    pub contested: usize,
    pub disputed: usize,
    pub defended: usize,
    pub amended: usize,
    pub withdrawn: usize,
    pub no_response: usize,
    pub revote_judges: usize,
    pub revote_applied: usize,
    /// How many findings ended in another tier.
    pub verdict_changes: usize,
}

codes! {
    /// Whether the debate took place, or why it did not.
    pub enum DebateOutcome: "outcome of a debate" {
        Ran = "ran",
        NothingToDebate = "nothing-to-debate",
        SkippedCostCeiling = "skipped-cost-ceiling",
    }
}

/// What one seat reviewed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Coverage {
    pub seat: SeatId,
    /// How many calls the change was split into.
    pub parts: usize,
    /// The files that the seat saw in full.
    pub seen: Vec<String>,
    pub unseen: Vec<String>,
}

impl Manifest {
    /// The chair's verdict, if it was stricter than the findings alone.
    pub fn objection(&self) -> Option<Objection> {
        let (ruling, tally) = self.verdict.as_ref().zip(self.tally.as_ref())?;
        Some(Objection {
            round: self.subject.round,
            verdict: ruling.chairs_own_verdict(tally)?,
        })
    }

    /// Who reviewed in this round, and how they were briefed.
    pub fn panel(&self) -> Panel {
        let seat = |seat: &Seat| PanelSeat {
            model: seat.alias.clone(),
            id: self.model_ids.get(&seat.alias).cloned(),
            lens: seat.lens.clone(),
            critic: seat.is_critic(),
            reviewed: self.reviews.contains_key(&seat.id) && !self.has_lost_a_part(&seat.id),
        };
        // `--template` may have named a file, whose folder must not be published.
        let template = |named: &Named| named.name.rsplit('/').next().map(str::to_owned);
        Panel {
            seats: self.seats.iter().map(seat).collect(),
            dropped: Vec::from_iter(self.dropped_members.iter().map(|it| it.member.clone())),
            chair: self.chair.clone(),
            debate: self.options.debate,
            preset: self.options.council.clone(),
            pack: self.pack.as_ref().map(|pack| pack.name.clone()),
            template: self.template.as_ref().and_then(template),
            custom_briefing: self.custom_briefing,
        }
    }

    /// Whether `seat` gave no review of some part of the change.
    fn has_lost_a_part(&self, seat: &SeatId) -> bool {
        let losses = self
            .degrades
            .iter()
            .filter(|it| it.kind == DegradeKind::Degrade);
        let mut legs = losses.filter_map(|entry| entry.data.as_ref());
        legs.any(|leg| leg.seat == *seat && leg.stage == StageName::Review)
    }

    /// Creates the manifest of a round that has yet to make a call.
    pub fn new(plan: &Plan, dossier: &Dossier) -> Self {
        let critic = plan.seats.iter().find(|seat| seat.is_critic());
        // A local server's id for a model can be the path of its file.
        let model_id = |seat: &Seat| {
            let id = plan.describe(&seat.alias);
            let file = id
                .rsplit_once('/')
                .filter(|_| id.starts_with(['/', '~', '.']));
            (
                seat.alias.clone(),
                file.map_or(&*id, |(_, name)| name).to_owned(),
            )
        };
        Self {
            schema_version: 2,
            kind: belay_records::DocumentKind::CouncilRun,
            run_id: plan.id.clone(),
            status: Status::Running,
            exit_code: None,
            error: None,
            created_at: plan.created_at,
            completed_at: None,
            subject: dossier.about(),
            bench: plan.seats.iter().map(|seat| seat.alias.clone()).collect(),
            chair: plan.chair.clone(),
            model_ids: plan.seats.iter().map(model_id).collect(),
            critic: critic.map(|seat| seat.alias.clone()),
            critic_seat: critic.map(|seat| seat.id.clone()),
            lenses: plan.seats.iter().map(|seat| seat.lens.clone()).collect(),
            seats: plan.seats.clone(),
            dropped_members: plan.dropped.clone(),
            label_map: None,
            options: plan.options.clone(),
            pack: plan.pack.clone(),
            template: plan.template.clone(),
            custom_briefing: plan.has_custom_briefing,
            tag: plan.tag.clone(),
            stages: Vec::new(),
            usage: Usage::of(std::iter::empty(), Usd::ZERO),
            seat_usage: BTreeMap::new(),
            chair_usage: None,
            budget_refusals: Vec::new(),
            shared_server: None,
            shared_server_unavailable: None,
            degrades: Vec::new(),
            chair_attempts: Vec::new(),
            debate: DebateSummary {
                enabled: plan.options.debate,
                held: None,
            },
            coverage: Vec::new(),
            reviews: BTreeMap::new(),
            tally: None,
            verdict: None,
        }
    }

    /// Whether the round has ended, so that resuming it would change nothing.
    pub fn is_final(&self) -> bool {
        !matches!(self.status, Status::Running | Status::Aborted)
    }

    pub fn is_degraded(&self) -> bool {
        self.degrades
            .iter()
            .any(|entry| entry.kind == DegradeKind::Degrade)
    }

    /// The exit status for this round, where `gate` makes FAIL a failure.
    pub fn exit(&self, gate: bool) -> u8 {
        let has_failed = self
            .verdict
            .as_ref()
            .is_some_and(|ruling| ruling.verdict == Verdict::Fail);
        match self.status {
            Status::Aborted => self.exit_code.unwrap_or(1),
            _ if gate && has_failed => 1,
            Status::Complete => 0,
            Status::Partial => 2,
            Status::Error | Status::Running => 1,
        }
    }
}
