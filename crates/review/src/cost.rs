//! What a run has cost, as far as its reviews and jobs have reported.

use belay_council::Usd;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_store::{EntryKind, JournalEntry, Run};
use serde::{Deserialize, Serialize};

use crate::{Result, round};

/// Records the cost of a job of a role that is a program. A review's cost is in its round.
pub fn add_cost(repo: &Repo, run: &Run, amount: Usd) -> Result<()> {
    Ok(steps::append(repo, run, &JobCost(amount))?)
}

/// The total cost of the run's reviews and jobs, or `None` if nothing had a price.
pub fn cost_of(repo: &Repo, run: &Run) -> Result<Option<Usd>> {
    let reviews = round::rounds(repo, run)?
        .into_iter()
        .filter_map(|round| Some(round.ending?.cost));
    let total: Usd = reviews
        .chain(
            repo.store()
                .entries(run.id)?
                .into_iter()
                .map(|JobCost(amount)| amount),
        )
        .sum();
    Ok((total > Usd::ZERO).then_some(total))
}

/// The cost that a role's program reported for one job.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct JobCost(Usd);

impl JournalEntry for JobCost {
    const KIND: EntryKind = EntryKind::Cost;
}
