//! What a run has cost, as far as anyone has said.

use belay_council::Usd;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_store::{EntryKind, JournalEntry, Run};
use serde::{Deserialize, Serialize};

use crate::{Result, round};

/// For a Role that is a program. A review's cost is in its round.
pub fn add_cost(repo: &Repo, run: &Run, amount: Usd) -> Result<()> {
    Ok(steps::append(repo, run, &JobCost(amount))?)
}

/// `None` if nothing had a price.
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

/// What a role that is a program said that it cost.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct JobCost(Usd);

impl JournalEntry for JobCost {
    const KIND: EntryKind = EntryKind::Cost;
}
