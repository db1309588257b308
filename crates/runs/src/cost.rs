//! What a run has cost, as far as anyone has said.

use belay_council::Usd;
use belay_store::{EntryKind, Run};

use crate::{Repo, Result};

impl Repo {
    /// For a Role that is a program. A review's cost is in its round.
    pub fn add_cost(&self, run: &Run, amount: Usd) -> Result<()> {
        self.append(run, EntryKind::Cost, &amount)
    }

    /// `None` if nothing had a price.
    pub(crate) fn cost_of(&self, run: &Run) -> Result<Option<Usd>> {
        let reviews = self
            .rounds(run)?
            .into_iter()
            .filter_map(|round| Some(round.ending?.cost));
        let total: Usd = reviews
            .chain(self.store().entries::<Usd>(run.id, EntryKind::Cost)?)
            .sum();
        Ok((total > Usd::ZERO).then_some(total))
    }
}
