//! What an item has used since a person last renewed its allowance.

use alloc::vec::Vec;

use belay_records::internal::control::{Context, Ending, Facts, Intent, JobRecord, RoleName};

use crate::Bounds;

#[derive(Debug, Clone, Copy)]
pub struct Allowance<'a> {
    /// Oldest first.
    pub runs: &'a [&'a JobRecord],
}

impl<'a> Allowance<'a> {
    /// `runs` are all those of the item, oldest first.
    pub fn of(facts: &Facts, runs: &'a [&'a JobRecord]) -> Self {
        let renewed_after = facts.renewed_after.unwrap_or(0) as usize;
        Self {
            runs: runs.get(renewed_after..).unwrap_or_default(),
        }
    }

    pub(crate) fn ended(
        &self,
        role: &RoleName,
        intent: Intent,
        ending: Ending,
    ) -> Vec<&'a JobRecord> {
        let is_it =
            |run: &&JobRecord| (&run.role, run.intent, run.outcome) == (role, intent, Some(ending));
        self.runs.iter().copied().filter(is_it).collect()
    }

    /// `None` if no job has said what it cost.
    pub(crate) fn cost_usd(&self) -> Option<f64> {
        self.runs
            .iter()
            .filter_map(|run| run.cost_usd)
            .reduce(|sum, cost| sum + cost)
    }

    /// Under the lower of the repository's ceiling and the user's.
    pub fn money_left(&self, bounds: &Bounds, context: &Context) -> f64 {
        let ceiling = context
            .max_cost_usd
            .map_or(bounds.max_cost_usd, |own| own.min(bounds.max_cost_usd));
        ceiling - self.cost_usd().unwrap_or(0.0)
    }
}
