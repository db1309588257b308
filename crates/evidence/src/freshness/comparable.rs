//! Selecting the receipts for some inputs whose surroundings match the present ones.

use std::collections::BTreeSet;

use belay_history::config::checks::Check;
use belay_history::repo::Repo;
use belay_records::Digest;
use jiff::{SignedDuration, Timestamp};

use crate::Result;
use crate::receipt::StoredReceipt;
use crate::receipt::documents::Outcome;
use crate::surroundings::{
    Part, PartKind, Places, Readings, SurroundingsState, are_alike, read, worktree_id,
};

/// The receipts for one digest of inputs, sorted out by their surroundings.
#[derive(Default)]
pub(crate) struct Comparable {
    /// The receipts that count now, oldest first.
    pub receipts: Vec<StoredReceipt>,
    /// If no receipt counts, the latest one, with the paths of the parts that have changed since.
    pub outdated: Option<(StoredReceipt, Vec<String>)>,
    /// Whether a failure in this worktree is left out.
    pub omits_failure: bool,
}

/// A receipt, compared with the present surroundings.
struct Candidate {
    stored: StoredReceipt,
    is_local: bool,
    /// Digests of its surroundings at its start and end. `None` for a receipt without a stamp.
    states: Option<[Digest; 2]>,
    changed: Vec<String>,
}

impl Candidate {
    fn outcome(&self) -> Outcome {
        self.stored.summary.outcome
    }

    fn is_finished(&self) -> bool {
        self.outcome() == Outcome::Passed || self.outcome().is_failure()
    }
}

impl Comparable {
    /// Sorts out `all`, given oldest first. `is_here` means that the content is this worktree's.
    pub fn among(
        all: Vec<StoredReceipt>,
        repo: &Repo,
        check: &Check,
        is_here: bool,
    ) -> Result<Self> {
        if all.is_empty() {
            return Ok(Self::default());
        }
        let now = is_here.then(|| Present::read(repo, check, &all));
        let now = now.transpose()?.unwrap_or_default();
        let mut all: Vec<_> = all.into_iter().map(|stored| now.compare(stored)).collect();

        // A finished result from this worktree outweighs those from others.
        let has_local = all.iter().any(|one| one.is_local && one.is_finished());
        let is_current = |one: &&Candidate| {
            one.changed.is_empty() && (one.is_local || one.states.is_none() || !has_local)
        };
        let current = all.iter().filter(is_current);
        let latest = current.max_by_key(|one| one.is_finished());
        let Some(current) = first_flaky(&all).or(latest) else {
            all.retain(|one| !one.changed.is_empty());
            let outdated = all.pop().map(|one| (one.stored, one.changed));
            return Ok(Self {
                outdated,
                ..Self::default()
            });
        };
        let current = current.states;
        let (counted, others): (Vec<_>, Vec<_>) =
            all.into_iter()
                .partition(|one| match (current, one.states) {
                    (Some(ours), Some(theirs)) => are_alike(ours, theirs),
                    _ => one.changed.is_empty(),
                });
        Ok(Self {
            receipts: counted.into_iter().map(|one| one.stored).collect(),
            outdated: None,
            omits_failure: others
                .iter()
                .any(|one| one.is_local && one.outcome().is_failure()),
        })
    }
}

/// The first failure with a pass in the same surroundings. It stays flaky in new surroundings.
fn first_flaky(all: &[Candidate]) -> Option<&Candidate> {
    let passes = all.iter().filter(|one| one.outcome() == Outcome::Passed);
    let passes: BTreeSet<_> = passes.filter_map(|pass| pass.states).collect();
    let mut failures = all.iter().filter(|one| one.outcome().is_failure());
    failures.find(|failure| {
        let mut pairs = passes
            .iter()
            .filter_map(|pass| Some((*pass, failure.states?)));
        pairs.any(|(pass, failure)| are_alike(pass, failure))
    })
}

/// The surroundings as they are now. The default stands for those of another worktree.
#[derive(Default)]
struct Present {
    worktree: Option<Digest>,
    readings: Readings,
    saved_state: SurroundingsState,
}

impl Present {
    /// Reads the surroundings in all the places that this worktree's `receipts` recorded.
    fn read(repo: &Repo, check: &Check, receipts: &[StoredReceipt]) -> Result<Self> {
        let root = repo.root();
        let saved_state = SurroundingsState::load(repo)?;
        let worktree = worktree_id(root);
        let stamps = receipts.iter().filter_map(|r| r.summary.stamp.as_ref());
        let mut places = Places::default();
        places.projects.insert(String::new());
        for stamp in stamps.filter(|stamp| stamp.worktree == worktree) {
            places.projects.extend(stamp.projects.iter().cloned());
            for (path, part) in &stamp.parts {
                match part.kind {
                    PartKind::Program => _ = places.programs.insert(path.into()),
                    PartKind::IgnoredSource => _ = places.sources.insert(path.into()),
                    _ => {}
                }
            }
        }
        Ok(Self {
            worktree: Some(worktree),
            readings: read(root, check, &places, &saved_state),
            saved_state,
        })
    }

    fn compare(&self, stored: StoredReceipt) -> Candidate {
        let summary = &stored.summary;
        let stamp = stored.summary.stamp.as_ref();
        let is_local = stamp.is_some_and(|stamp| Some(stamp.worktree) == self.worktree);
        let duration = SignedDuration::from_millis(summary.millis.try_into().unwrap_or(0));
        let started_at = summary.at.checked_sub(duration).unwrap_or(Timestamp::MIN);
        let mut changed = Vec::new();
        let mut unnoticed = Vec::new();
        for (path, &(kind, reading)) in &self.readings {
            let then = stamp.and_then(|stamp| stamp.parts.get(path));
            let then = then.map(|part| part.digest);
            let digest = reading.digest;
            let is_incomparable = matches!(
                kind,
                PartKind::Program | PartKind::Environment | PartKind::IgnoredSource
            ) && (then.is_none() || !is_local);
            if is_incomparable || kind == PartKind::SetUp || self.is_unchanged(path, then) {
                continue;
            }
            // Without a stamp from here, only the time says whether a part has changed since.
            let is_known = is_local && (then.is_some() || kind != PartKind::IgnoredFile);
            let since = if is_local { started_at } else { summary.at };
            if is_known || reading.changed_at > since {
                changed.push(path.clone());
            } else if is_local {
                unnoticed.push((path.clone(), Part { kind, digest }));
            }
        }
        let own = stamp
            .filter(|_| is_local)
            .into_iter()
            .flat_map(|s| &s.parts);
        let gone = own.filter(|(path, part)| {
            part.kind != PartKind::SetUp
                && !self.readings.contains_key(*path)
                && !self.is_unchanged(path, Some(part.digest))
        });
        changed.extend(gone.map(|(path, _)| path.clone()));
        Candidate {
            states: stamp.map(|stamp| stamp.states(&unnoticed)),
            stored,
            is_local,
            changed,
        }
    }

    /// Whether the part at `path` still has the digest `then`, apart from changes that checks made.
    fn is_unchanged(&self, path: &str, then: Option<Digest>) -> bool {
        let now = self.readings.get(path).map(|(_, reading)| reading.digest);
        let by_checks = self.saved_state.changed_by_checks.get(path);
        then == now
            || by_checks.is_some_and(|states| states.last() == Some(&now) && states.contains(&then))
    }
}
