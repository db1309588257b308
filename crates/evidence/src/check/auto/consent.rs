//! Which checks may run by themselves. They run an agent's code outside its sandbox, so a person must
//! have run that very definition in this repository.
//!
//! The mark is kept outside the project, where neither a clone, an archive nor a sandbox can put one.

use std::path::PathBuf;

use belay_history::approved_rules;
use belay_history::config::checks::Check;
use belay_history::conversation::active;
use belay_history::repo::Repo;
use belay_history::spare_copy::AUTO_CONSENTS;
use belay_platform::{Durability, Readers};
use belay_records::canonical_digest;
use serde_json::json;

use crate::{Error, Result};

fn mark(repo: &Repo, check: &Check) -> Option<PathBuf> {
    let store = repo.store().dir();
    // A new clone in the same place has a new store.
    let created = store.metadata().and_then(|meta| meta.created()).ok();
    let id = json!([
        store.to_string_lossy(),
        format!("{created:?}"),
        check.name,
        check.definition
    ]);
    Some(
        belay_platform::state_dir()?
            .join(AUTO_CONSENTS)
            .join(format!("{:.32}", canonical_digest(&id).ok()?)),
    )
}

pub fn is_allowed(repo: &Repo, check: &Check) -> bool {
    check.definition.auto && mark(repo, check).is_some_and(|mark| mark.exists())
}

/// Lets `check`, which has just run, run by itself if it asks to and a person ran it. Returns whether that is new.
pub fn allow(repo: &Repo, check: &Check) -> Result<bool> {
    let Some(mark) = mark(repo, check).filter(|mark| check.definition.auto && !mark.exists())
    else {
        return Ok(false);
    };
    // An agent's command in the background outlasts its call.
    if approved_rules::require_a_person(repo).is_err() || active::has_agent_as_ancestor(repo)? {
        return Ok(false);
    }
    belay_platform::write_file(&mark, b"", Readers::Owner, Durability::Synced)
        .map_err(Error::file(&mark))?;
    Ok(true)
}
