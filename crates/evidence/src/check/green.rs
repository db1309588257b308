//! The rule for a green step, which `last-green` names.

use belay_history::repo::Repo;
use belay_store::{Durability, Mark, Run};

use crate::Result;
use crate::freshness::{CheckState, Freshness};
use crate::receipt::StoredReceipt;

/// Whether all `declared` checks pass, or, if none is declared, all the commands in `just_run`.
pub(super) fn is_green<'a>(
    declared: &[Freshness],
    just_run: impl IntoIterator<Item = &'a StoredReceipt>,
) -> bool {
    if declared.is_empty() {
        just_run
            .into_iter()
            .all(|stored| stored.summary.is_pinned_pass())
    } else {
        declared
            .iter()
            .all(|check| check.state == CheckState::Passed)
    }
}

pub(super) fn mark(repo: &Repo, run: &Run, step: u32, is_green: bool) -> Result<()> {
    Ok(repo.store().write(Durability::PowerLoss, |tx| {
        tx.set_mark(run.id, Mark::Green, step, is_green)
    })?)
}
