//! A person's approval of an agent's changes to the rules.

use belay_platform::Durability;

use crate::approved_rules::{self, RulesState, held_file, watch_file};
use crate::config::rules::RuleChange;
use crate::repo::Repo;
use crate::{Error, Result, step_lock};

/// Puts `changes` in force, unless others wait by now.
pub fn approve_changes(repo: &Repo, changes: &[RuleChange]) -> Result<()> {
    approved_rules::require_a_person(repo)?;
    repo.require_config()?;
    let _lock = step_lock::lock_for_step(repo)?;
    let file = watch_file(repo)?;
    let mut watched: RulesState = file.read().unwrap_or_default();
    if watched.changes() != changes {
        return Err(Error::PlanOutdated);
    }
    watched.held.clear();
    file.write(&watched, Durability::Synced)?;
    let held = watched.digest.map(|digest| held_file(repo, digest));
    held.map_or(Ok(()), |file| file?.remove())
}
