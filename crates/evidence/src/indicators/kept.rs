//! The indicators that `verify` last computed for each receipt, for `export receipts` to show.
//!
//! They are about this clone's content and policy, so they are local state, and are never pushed.

use belay_history::repo::Repo;
use belay_history::state_file::{StateFile, has_temporary_store};
use belay_platform::Durability;
use belay_records::{Digest, Indicators, Receipt};
use serde_json::json;

use crate::Result;
use crate::receipt::{self, PRODUCER};

fn file(repo: &Repo, receipt: &Receipt) -> Result<StateFile> {
    let key = Digest::of(receipt.run_id.as_str().as_bytes());
    Ok(StateFile::shared(&repo.worktree, "verified", key)?)
}

/// Names this version of Belay as the engine of each of the receipt's indicators, and keeps them if
/// the store has that very receipt. A store that cannot be written keeps nothing.
pub fn keep(repo: &Repo, receipt: &mut Receipt) {
    let engine = json!({ "name": PRODUCER, "version": env!("CARGO_PKG_VERSION") });
    let Indicators {
        bytes,
        inputs,
        replay,
        proof,
        producer,
    } = &mut receipt.checks;
    for indicator in [bytes, inputs, replay, proof, producer] {
        indicator.engine = engine.as_object().cloned();
    }
    let stored = receipt::by_id(repo, receipt.run_id.as_str());
    let is_stored = stored.is_ok_and(|stored| {
        Receipt {
            checks: receipt.checks.clone(),
            ..stored.receipt
        } == *receipt
    });
    if is_stored
        && !has_temporary_store(repo)
        && let Ok(file) = file(repo, receipt)
    {
        _ = file.write(&receipt.checks, Durability::Unsynced);
    }
}

/// The receipt with the indicators that were last computed for it, if any were.
pub fn with_kept(repo: &Repo, receipt: Receipt) -> Receipt {
    match file(repo, &receipt).ok().and_then(|file| file.read()) {
        Some(checks) => Receipt { checks, ..receipt },
        None => receipt,
    }
}
