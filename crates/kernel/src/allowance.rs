//! The jobs and the cost that count against an item's bounds.

use alloc::vec::Vec;

use belay_records::internal::control::{Context, Ending, Facts, Intent, JobRecord, RoleName};

use crate::Bounds;

/// The jobs that an item has had since a person last renewed its allowance.
#[derive(Debug, Clone, Copy)]
pub struct Allowance<'a> {
    /// The jobs that count against the bounds, oldest first.
    pub jobs: &'a [&'a JobRecord],
}

impl<'a> Allowance<'a> {
    /// Selects the jobs since the last renewal from all of the item's `jobs`, oldest first.
    pub fn of(facts: &Facts, jobs: &'a [&'a JobRecord]) -> Self {
        let renewed_after = facts.renewed_after.unwrap_or(0) as usize;
        Self {
            jobs: jobs.get(renewed_after..).unwrap_or_default(),
        }
    }

    /// The jobs of `role` and `intent` that ended in `ending`.
    pub(crate) fn ended(
        &self,
        role: &RoleName,
        intent: Intent,
        ending: Ending,
    ) -> Vec<&'a JobRecord> {
        let is_match =
            |job: &&JobRecord| (&job.role, job.intent, job.outcome) == (role, intent, Some(ending));
        self.jobs.iter().copied().filter(is_match).collect()
    }

    /// The total cost of the jobs, or `None` if none of them reported a cost.
    pub(crate) fn cost_usd(&self) -> Option<f64> {
        self.jobs
            .iter()
            .filter_map(|job| job.cost_usd)
            .reduce(|sum, cost| sum + cost)
    }

    /// The US dollars left under the lower of the repository's ceiling and the user's.
    pub fn money_left(&self, bounds: &Bounds, context: &Context) -> f64 {
        let ceiling = context
            .max_cost_usd
            .map_or(bounds.max_cost_usd, |own| own.min(bounds.max_cost_usd));
        ceiling - self.cost_usd().unwrap_or(0.0)
    }
}
