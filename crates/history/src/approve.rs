//! A person's approval of an agent's changes to the rules.

use belay_platform::Durability;

use crate::approved_rules::{self, RulesState, held_file, rules_state_file};
use crate::config::rules::RuleChange;
use crate::repo::Repo;
use crate::{Error, Result, step_lock};

/// Puts `changes` in force. Fails if they are no longer exactly the changes that await approval.
pub fn approve_changes(repo: &Repo, changes: &[RuleChange]) -> Result<()> {
    approved_rules::require_a_person(repo)?;
    repo.require_config()?;
    let _lock = step_lock::lock_for_step(repo)?;
    let file = rules_state_file(repo)?;
    let mut state: RulesState = file.read().unwrap_or_default();
    if state.changes() != changes {
        return Err(Error::PlanOutdated);
    }
    state.held.clear();
    file.write(&state, Durability::Synced)?;
    let held = state.digest.map(|digest| held_file(repo, digest));
    held.map_or(Ok(()), |file| file?.remove())
}
