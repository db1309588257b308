//! Computes the findings' tiers and the seats' ranks from the votes. It is pure, and does not
//! depend on the order of its input.

pub(crate) mod merge;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use belay_records::codes;
use belay_records::internal::control;
use belay_records::internal::control::NewFinding;
use serde::{Deserialize, Serialize};

use crate::{Action, Alias, FindingId, Label, Name, SeatId, Severity, Vote};

/// A finding as one seat raised it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Raised {
    pub id: Label,
    pub permanent_id: FindingId,
    pub seat: SeatId,
    pub severity: Severity,
    pub category: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    /// True if the path or line is not in the snapshot.
    pub unanchored: bool,
    pub claim: String,
    pub rationale: String,
    pub source: Vec<SourceLine>,
    /// Set if it was raised in an earlier round, and is still open.
    pub earlier: Option<Carried>,
}

/// A line of the reviewed file near a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    pub line: u32,
    pub text: String,
}

/// The history of a finding that is carried over from an earlier round.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    /// The round that first raised it.
    pub round: u32,
    /// Its tier in the last round.
    pub tier: Tier,
}

/// One judge's votes, ranking and reported duplicates.
#[derive(Debug, Clone)]
pub(crate) struct Ballot {
    pub judge: SeatId,
    /// The seats, with the best review first.
    pub ranking: Vec<SeatId>,
    pub votes: BTreeMap<Label, Cast>,
    pub duplicates: Vec<(Label, Label)>,
}

/// A vote with its reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cast {
    pub vote: Vote,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// The responses and revotes of a debate, by the finding's label and then by seat.
#[derive(Debug, Clone, Default)]
pub(crate) struct Debate {
    pub responses: BTreeMap<Label, BTreeMap<SeatId, Response>>,
    pub revotes: BTreeMap<Label, BTreeMap<SeatId, Vote>>,
}

/// An author's answer to the objections against its finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub action: Action,
    pub argument: String,
    pub claim: Option<String>,
}

codes! {
    /// How well the votes support a finding. The best supported sorts first.
    pub enum Tier: "tier" {
        Confirmed = "confirmed",
        Contested = "contested",
        Singleton = "singleton",
        Disputed = "disputed",
    }
}

/// The counted votes of a round.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The merged findings, with the most serious first.
    pub findings: Vec<Finding>,
    pub seats: Vec<Standing>,
    /// The findings of earlier rounds that are open no longer.
    pub fixed: Vec<Fixed>,
}

/// A finding with its duplicates, votes and tier.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub raised: Raised,
    pub tier: Tier,
    pub withdrawn: bool,
    pub agree: usize,
    pub dispute: usize,
    /// The peers' votes as they count: after any revote, and with each further raiser agreeing.
    pub votes: BTreeMap<SeatId, Cast>,
    pub duplicates: Vec<Raised>,
    /// The reasons of the peers who disputed it until the revote.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub conceded: BTreeMap<SeatId, String>,
    pub debate: BTreeMap<SeatId, Response>,
}

/// How one seat did in one round.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub seat: SeatId,
    pub mean_rank: Option<f64>,
    /// The mean rank without the seat's own ballot.
    pub mean_rank_by_peers: Option<f64>,
    pub raised: usize,
    pub confirmed: usize,
    pub disputed: usize,
}

/// A finding of an earlier round that the reviewers reported fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fixed {
    #[serde(flatten)]
    pub raised: Raised,
    /// The seats that reported it fixed. A round of release 0.1.0 may have none.
    pub by: Vec<SeatId>,
}

impl Tier {
    fn of(agree: usize, dispute: usize) -> Self {
        match (agree, dispute) {
            (_, 2..) if dispute > agree => Self::Disputed,
            (2.., _) if agree > dispute => Self::Confirmed,
            (1, 0) => Self::Confirmed,
            (_, 1..) => Self::Contested,
            _ => Self::Singleton,
        }
    }
}

impl Ballot {
    /// This judge's single vote on merged findings. A merge must not make the verdict laxer, so to
    /// agree with one is to agree with all, and a dispute must cover every blocker and major.
    fn vote_on_all<'a>(&self, members: impl Iterator<Item = &'a Raised> + Clone) -> Option<Cast> {
        let cast_on = |member: &Raised| self.votes.get(&member.id);
        let cast = members.clone().filter_map(cast_on).min_by_key(|c| c.vote)?;
        let is_disputed = |member| cast_on(member).is_some_and(|c| c.vote == Vote::Dispute);
        let mut grave = members.filter(|member| member.is_grave());
        Some(match cast.vote {
            Vote::Dispute if !grave.all(is_disputed) => Cast {
                vote: Vote::Neutral,
                reason: "disputed only a duplicate".to_owned(),
            },
            _ => cast.clone(),
        })
    }
}

impl Raised {
    /// Whether it is a blocker or a major.
    pub fn is_grave(&self) -> bool {
        self.severity <= Severity::Major
    }

    /// The finding's location, such as `src/lib.rs:12`.
    pub fn place(&self) -> String {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => format!("{path}:{line}"),
            (Some(path), None) => path.clone(),
            (None, _) => "no file".to_owned(),
        }
    }
}

impl Finding {
    /// Rebuilds a finding that was posted to a forge. A forge keeps neither votes nor seats, so a
    /// blocker or major of a failed review counts as confirmed.
    pub fn from_forge(posted: &NewFinding, id: &str, has_failed: bool) -> Self {
        let location = posted.location.as_ref();
        let raised = Raised {
            id: Label::new(Label::EARLIER, 0),
            permanent_id: id.parse().unwrap_or_else(|_| FindingId::of_text(id)),
            seat: SeatId::new(&Alias::from(&Name::built_in("council")), None),
            severity: match posted.severity {
                control::Severity::Blocker => Severity::Blocker,
                control::Severity::Major => Severity::Major,
                control::Severity::Minor => Severity::Minor,
                control::Severity::Nit => Severity::Nit,
            },
            category: posted.category.to_string(),
            path: location.map(|place| place.path.to_string()),
            line: location
                .map(|place| place.start_line)
                .filter(|line| *line > 0),
            unanchored: true,
            claim: posted.claim.clone(),
            rationale: posted.rationale.clone(),
            source: Vec::new(),
            earlier: None,
        };
        Self {
            tier: if has_failed && raised.is_grave() {
                Tier::Confirmed
            } else {
                Tier::Singleton
            },
            raised,
            withdrawn: false,
            agree: 0,
            dispute: 0,
            votes: BTreeMap::new(),
            duplicates: Vec::new(),
            conceded: BTreeMap::new(),
            debate: BTreeMap::new(),
        }
    }

    /// Whether it was neither disputed nor withdrawn.
    pub fn stands(&self) -> bool {
        self.tier != Tier::Disputed && !self.withdrawn
    }

    /// Whether the next round must account for it.
    pub fn is_open(&self) -> bool {
        self.stands() && self.raised.severity != Severity::Nit
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &Raised> {
        [&self.raised].into_iter().chain(&self.duplicates)
    }

    pub(crate) fn was_raised_by(&self, seat: &SeatId) -> bool {
        self.members().any(|member| member.seat == *seat)
    }
}

pub(crate) fn tally(
    reviewers: &[SeatId],
    raised: &[Raised],
    ballots: &[Ballot],
    debate: &Debate,
) -> Tally {
    let groups = merge::groups(raised, ballots);
    let findings = groups.iter().filter_map(|group| group.split_first());
    let mut findings: Vec<_> = findings
        .map(|(first, others)| count(first, others, ballots, debate))
        .collect();
    findings.sort_by_key(|finding| (finding.raised.severity, finding.tier));
    let reviewers: BTreeSet<_> = reviewers.iter().collect();
    Tally {
        seats: reviewers
            .into_iter()
            .map(|seat| standing(seat, &findings, ballots))
            .collect(),
        findings,
        fixed: Vec::new(),
    }
}

fn count(first: &Raised, others: &[&Raised], ballots: &[Ballot], debate: &Debate) -> Finding {
    let members = || [first].into_iter().chain(others.iter().copied());
    let responses = debate.responses.get(&first.id).cloned().unwrap_or_default();
    let has_withdrawn = |seat| {
        responses
            .get(seat)
            .is_some_and(|r: &Response| r.action == Action::Withdraw)
    };
    let is_raiser = |seat: &SeatId| members().any(|member| member.seat == *seat);
    let revotes = debate.revotes.get(&first.id);

    let mut votes = BTreeMap::new();
    let mut conceded = BTreeMap::new();
    for ballot in ballots.iter().filter(|ballot| !is_raiser(&ballot.judge)) {
        let Some(mut cast) = ballot.vote_on_all(members()) else {
            continue;
        };
        if let Some(&vote) = revotes.and_then(|revotes| revotes.get(&ballot.judge))
            && vote != cast.vote
        {
            conceded
                .extend((cast.vote == Vote::Dispute).then(|| (ballot.judge.clone(), cast.reason)));
            cast = Cast {
                vote,
                reason: "changed in the debate".to_owned(),
            };
        }
        votes.insert(ballot.judge.clone(), cast);
    }
    // Once the first raiser withdraws, the next one is the raiser, and no longer a peer.
    // What an earlier round left open is no longer its raiser's to withdraw.
    let mut holders = members()
        .filter(|member| member.earlier.is_some() || !has_withdrawn(&member.seat))
        .map(|member| &member.seat);
    let raiser = holders.next();
    for seat in holders.filter(|seat| Some(*seat) != raiser) {
        let reason = "raised it too".to_owned();
        votes.insert(
            seat.clone(),
            Cast {
                vote: Vote::Agree,
                reason,
            },
        );
    }

    let number = |vote| votes.values().filter(|cast| cast.vote == vote).count();
    let agree = number(Vote::Agree);
    let dispute = number(Vote::Dispute);
    let mut raised = first.clone();
    if let Some(oldest) = members()
        .filter(|m| m.earlier.is_some())
        .min_by_key(|m| m.earlier.map(|e| e.round))
    {
        (raised.permanent_id, raised.earlier) = (oldest.permanent_id.clone(), oldest.earlier);
    }
    let amendment = responses
        .get(&first.seat)
        .filter(|response| response.action == Action::Amend);
    if let Some(claim) = amendment.and_then(|response| response.claim.clone()) {
        raised.claim = claim;
    }
    Finding {
        // Only a refutation weakens what an earlier round established.
        tier: match Tier::of(agree, dispute) {
            Tier::Disputed => Tier::Disputed,
            tier => members()
                .filter_map(|member| Some(member.earlier?.tier))
                .fold(tier, Tier::min),
        },
        withdrawn: raiser.is_none(),
        raised,
        agree,
        dispute,
        votes,
        duplicates: others.iter().copied().cloned().collect(),
        conceded,
        debate: responses.clone(),
    }
}

fn standing(seat: &SeatId, findings: &[Finding], ballots: &[Ballot]) -> Standing {
    let rank =
        |ballot: &Ballot| Some(ballot.ranking.iter().position(|other| other == seat)? as f64 + 1.0);
    let is_new_from_seat =
        |member: &Raised| member.seat == *seat && member.id.order().0 != Some(Label::EARLIER);
    let own = || {
        findings
            .iter()
            .filter(|finding| finding.members().any(is_new_from_seat))
    };
    Standing {
        seat: seat.clone(),
        mean_rank: mean(ballots.iter().filter_map(rank)),
        mean_rank_by_peers: mean(
            ballots
                .iter()
                .filter(|ballot| ballot.judge != *seat)
                .filter_map(rank),
        ),
        raised: own().count(),
        confirmed: own()
            .filter(|finding| finding.stands() && finding.tier == Tier::Confirmed)
            .count(),
        disputed: own().filter(|finding| !finding.stands()).count(),
    }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
