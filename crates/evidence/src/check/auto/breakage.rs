//! New failures that the watcher has found, kept until an agent is told of them.

use std::collections::BTreeMap;
use std::time::Duration;

use belay_agents::event::ConversationId;
use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
use belay_history::state_file::StateFile;
use belay_platform::Durability;
use belay_store::Run;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::freshness::{self, CheckState, Freshness};

/// Tests that have begun to fail, or a check without tests that has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Breakage {
    /// The uid of the run.
    pub(super) run: String,
    pub check: CheckName,
    /// The step on which it was found.
    pub found_at: u32,
    /// The number and the tool of the step that broke it, if that is known.
    pub broken_by: Option<(u32, String)>,
    /// The conversation that made that step. It alone is told.
    pub(super) conversation: Option<ConversationId>,
    /// Each test, with its message.
    pub tests: BTreeMap<String, String>,
}

/// Changes the list of what no agent has heard yet.
pub(super) fn update<T>(repo: &Repo, change: impl FnOnce(&mut Vec<Breakage>) -> T) -> Result<T> {
    let _lock = repo.store().lock(
        &format!("breakages {}", repo.worktree.name()),
        Duration::from_secs(2),
    )?;
    let file = file(repo)?;
    let mut untold = file.read().unwrap_or_default();
    let result = change(&mut untold);
    if untold.is_empty() {
        file.remove()?
    } else {
        file.write(&untold, Durability::Unsynced)?
    }
    Ok(result)
}

/// Drops what `states` show to be mended. A stale check shows nothing.
pub(super) fn drop_mended(repo: &Repo, states: &[Freshness]) -> Result<()> {
    let is_still_broken =
        |breakage: &mut Breakage| match states.iter().find(|state| state.name == breakage.check) {
            Some(state) if state.state == CheckState::Passed => false,
            Some(state) if state.state == CheckState::Failed && !breakage.tests.is_empty() => {
                breakage.tests.retain(|id, _| state.tests.new.contains(id));
                !breakage.tests.is_empty()
            }
            _ => true,
        };
    update(repo, |untold| untold.retain_mut(is_still_broken))
}

/// What `conversation` has yet to hear about `run`. From now on that counts as told.
pub fn take(repo: &Repo, run: &Run, conversation: &ConversationId) -> Result<Vec<Breakage>> {
    if !file(repo)?.exists() {
        return Ok(Vec::new());
    }
    // Files that were put back may have a result already, and then nothing has run since.
    drop_mended(repo, &freshness::present_states(repo)?)?;
    update(repo, |untold| {
        untold.retain(|breakage| breakage.run == run.uid);
        let is_for_it = |breakage: &mut Breakage| {
            breakage
                .conversation
                .as_ref()
                .is_none_or(|id| id == conversation)
        };
        untold.extract_if(.., is_for_it).collect()
    })
}

fn file(repo: &Repo) -> Result<StateFile> {
    Ok(StateFile::of_worktree(&repo.worktree, "breakages")?)
}
