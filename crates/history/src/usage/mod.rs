//! The tokens and the cost of turns: how they are stored, and how they add up.

pub mod meter;

use std::collections::{BTreeMap, HashMap};

use belay_agents::usage::{ModelCall, Prices, Usage};
use belay_council::Usd;
use belay_store::{EntryKind, JournalEntry, Run};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::config::UserConfig;
use crate::repo::Repo;
use crate::step::PromptId;

/// A journal entry with calls that were made for one prompt. Storing one twice changes no total.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UsageReport {
    pub prompt: PromptId,
    pub calls: Vec<ModelCall>,
    /// What the agent says that the prompt's calls have cost, since its last such figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
}

/// One turn's part of an agent's figure for a whole conversation.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Share {
    /// That figure, which identifies the share.
    pub of_total: Usd,
    pub amount: Usd,
}

impl JournalEntry for UsageReport {
    const KIND: EntryKind = EntryKind::Usage;
}

/// An amount of money, and how sure it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cost {
    pub amount: Usd,
    /// True if some of it was computed from prices, and not named by the agent.
    pub is_estimate: bool,
}

/// What one turn used.
#[derive(Debug, Clone)]
pub struct Spend {
    pub usage: Usage,
    /// The model of the main agent's last call.
    pub model: Option<String>,
    /// `None` if the agent names no cost, and a model has no price.
    pub cost: Option<Cost>,
}

/// What several turns used, and how many of them that leaves out.
#[derive(Debug, Clone, Copy, Default)]
pub struct Total {
    pub turns: usize,
    pub usage: Option<Usage>,
    pub cost: Option<Cost>,
    /// Turns with tokens but no cost.
    pub unpriced: usize,
    /// Turns of which no tokens are known.
    pub uncounted: usize,
}

impl Total {
    pub fn of<'a>(spends: impl IntoIterator<Item = Option<&'a Spend>>) -> Self {
        let mut total = Self::default();
        for spend in spends {
            total.turns += 1;
            let Some(spend) = spend else {
                total.uncounted += 1;
                continue;
            };
            total.usage = Some(total.usage.unwrap_or_default() + spend.usage);
            match spend.cost {
                Some(cost) => total.cost = Some(total.cost.unwrap_or_default().plus(cost)),
                None => total.unpriced += 1,
            }
        }
        total
    }
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            amount: self.amount + other.amount,
            is_estimate: self.is_estimate || other.is_estimate,
        }
    }
}

/// One turn's reports, folded.
#[derive(Default)]
struct Tally {
    /// Each call by its id, with whether a share covers it.
    calls: HashMap<String, (ModelCall, bool)>,
    shares: BTreeMap<Usd, Usd>,
    model: Option<String>,
}

impl Tally {
    fn add(&mut self, report: UsageReport) {
        for call in report.calls {
            if !call.is_subagent || self.model.is_none() {
                self.model.clone_from(&call.model);
            }
            match self.calls.get_mut(&call.id) {
                Some((known, _)) if call.replaces(known) => *known = call,
                Some(_) => {}
                None => _ = self.calls.insert(call.id.clone(), (call, false)),
            }
        }
        if let Some(share) = report.share {
            self.shares.insert(share.of_total, share.amount);
            self.calls
                .values_mut()
                .for_each(|(_, is_covered)| *is_covered = true);
        }
    }

    fn spend(self, prices: &Prices) -> Option<Spend> {
        let usage = self
            .calls
            .values()
            .map(|(call, _)| call.usage)
            .reduce(|sum, usage| sum + usage)?;
        let named = Cost {
            amount: self.shares.into_values().sum(),
            is_estimate: false,
        };
        let mut others = self.calls.values().filter(|(_, is_covered)| !is_covered);
        let cost = others.try_fold(named, |sum, (call, _)| {
            let amount = call
                .cost_usd
                .or_else(|| prices.estimate(call))?
                .try_into()
                .ok()?;
            Some(sum.plus(Cost {
                amount,
                is_estimate: call.cost_usd.is_none(),
            }))
        });
        Some(Spend {
            usage,
            model: self.model,
            cost,
        })
    }
}

/// What each prompt of `reports` used. Estimates follow today's prices, so that a price which is
/// configured later applies to earlier turns.
pub(crate) fn spends(reports: Vec<UsageReport>) -> Result<HashMap<PromptId, Spend>> {
    let prices = if reports.is_empty() {
        Prices::default()
    } else {
        UserConfig::load()?.prices
    };
    let mut tallies = HashMap::<_, Tally>::new();
    for report in reports {
        tallies
            .entry(report.prompt.clone())
            .or_default()
            .add(report);
    }
    let spends = tallies
        .into_iter()
        .filter_map(|(prompt, tally)| Some((prompt, tally.spend(&prices)?)));
    Ok(spends.collect())
}

/// What all turns of the run used.
pub fn total_of(repo: &Repo, run: &Run) -> Result<Total> {
    let spends = spends(repo.store().entries(run.id)?)?;
    let turns = repo.store().count_of(run.id, EntryKind::Prompt)? as usize;
    let uncounted = std::iter::repeat_n(None, turns.saturating_sub(spends.len()));
    Ok(Total::of(spends.values().map(Some).chain(uncounted)))
}
