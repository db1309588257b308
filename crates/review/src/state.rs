//! What the rounds of code review say about the change as it is now.

use belay_council::{Finding, RoundId};
use belay_history::repo::Repo;
use belay_history::{current, scan};
use belay_records::internal::text::list_within;
use belay_records::{Verdict, codes};
use belay_store::Run;
use belay_worktree::Scan;
use serde::Serialize;

use crate::Result;
use crate::base::Baseline;
use crate::change::{self, OwnChange};
use crate::policy::CouncilRequirement;
use crate::record::ReviewRecord;
use crate::round::{self, Round};

codes! {
    /// Whether a review applies to the change as it is now.
    pub enum ReviewFreshness: "review state" {
        Fresh = "fresh",
        /// The rounds were about another change, or did not have the panel that is required.
        Stale = "stale",
        NeverRun = "never_run",
    }
}

/// The state of a run's code review, as `status` shows it.
#[derive(Debug, Clone, Serialize)]
pub struct ReviewState {
    pub state: ReviewFreshness,
    /// The round that the state rests on.
    pub id: Option<RoundId>,
    pub verdict: Option<Verdict>,
    /// The worst verdict with which the run may close.
    pub required: Option<Verdict>,
    /// The files that made it stale.
    pub changed: Vec<String>,
    /// A later round that `--resume` would finish.
    pub unfinished: Option<RoundId>,
    pub findings: Vec<Finding>,
    /// The state in a short sentence.
    pub summary: String,
}

impl ReviewState {
    /// The verdict on the change as it is now.
    pub fn fresh_verdict(&self) -> Option<Verdict> {
        self.verdict
            .filter(|_| self.state == ReviewFreshness::Fresh)
    }

    /// Whether no review is required, or a fresh verdict is good enough.
    pub fn allows_closing(&self) -> bool {
        self.required
            .is_none_or(|worst| self.fresh_verdict().is_some_and(|verdict| verdict <= worst))
    }
}

/// The review state of the run's present files. It scans them without recording a step.
pub(crate) fn present_review(
    repo: &Repo,
    run: &Run,
    baseline: Baseline,
) -> Result<Option<ReviewState>> {
    if repo.config.review.require.is_none()
        && !round::rounds(repo, run)?.iter().any(Round::is_of_code)
    {
        return Ok(None);
    }
    match current::files_elsewhere(repo, run)? {
        Some(files) => review_of(repo, run, || {
            change::change_elsewhere(repo, run, &files, baseline)
        }),
        None => review_state(repo, run, &mut scan::read_only(repo, run)?, baseline),
    }
}

pub(crate) fn is_current(repo: &Repo, run: &Run) -> bool {
    current::current_run(repo).is_ok_and(|current| current.id == run.id)
}

/// A warning for a reader of round `id`, if it is not the round that `status` reports as fresh.
pub fn review_caveat(repo: &Repo, id: &RoundId) -> Result<Option<String>> {
    let (run, round) = round::round(repo, id)?;
    if !round.is_of_code() || round.verdict().is_none() || !is_current(repo, &run) {
        return Ok(None);
    }
    let is_this = |state: &ReviewState| {
        state.id.as_ref() == Some(id) && state.state == ReviewFreshness::Fresh
    };
    Ok(present_review(repo, &run, Baseline::Local)?
        .filter(|state| !is_this(state))
        .map(|state| state.summary))
}

/// The review state for `scan`. `None`, after one query, if there is no code round and none is
/// required.
pub fn review_state(
    repo: &Repo,
    run: &Run,
    scan: &mut Scan,
    baseline: Baseline,
) -> Result<Option<ReviewState>> {
    review_of(repo, run, || {
        change::own_change(repo, run, scan, None, baseline)
    })
}

/// Like [`review_state`], but calls `change` for the run's change, and only if it is needed.
pub fn review_of(
    repo: &Repo,
    run: &Run,
    change: impl FnOnce() -> Result<OwnChange>,
) -> Result<Option<ReviewState>> {
    let mut rounds = round::rounds(repo, run)?;
    let required = repo.config.review.require;
    rounds.retain(Round::is_of_code);
    if rounds.is_empty() && required.is_none() {
        return Ok(None);
    }
    let mut state = ReviewState {
        state: ReviewFreshness::NeverRun,
        id: None,
        verdict: None,
        required,
        changed: Vec::new(),
        unfinished: None,
        findings: Vec::new(),
        summary: "never run".to_owned(),
    };
    let ruled: Vec<_> = rounds
        .iter()
        .filter(|round| round.verdict().is_some())
        .collect();
    if let Some(latest) = ruled.last() {
        let fingerprints: Vec<_> = ruled.iter().map(|round| &round.imprint).collect();
        let present = change::fingerprint(repo, &change()?, Some(&fingerprints))?;
        let mut fresh = ruled.clone();
        fresh.retain(|round| round.imprint.differences(&present).is_empty());
        let (fresh, shortfall) = decisive_among(repo, &fresh)?;
        let round = fresh.unwrap_or(latest);
        state.changed = round.imprint.differences(&present);
        let description = round.describe();
        let files = list_within(&state.changed, 3, 60);
        (state.state, state.summary) = match (fresh, &round.base) {
            _ if let Some(why) = shortfall => (
                ReviewFreshness::Stale,
                format!("{description} does not count: {why}"),
            ),
            (Some(_), _) => (ReviewFreshness::Fresh, description),
            (None, None) => (
                ReviewFreshness::Stale,
                format!("stale: {description}, then {files} changed"),
            ),
            (None, Some(base)) => (
                ReviewFreshness::Stale,
                format!(
                    "stale: {description} on the change since {base}; the run's differs in {files}"
                ),
            ),
        };
        (state.id, state.verdict) = (Some(round.id.clone()), round.verdict());
        state.findings = round::manifest(repo, &round.id)?
            .tally
            .unwrap_or_default()
            .findings;
        state.findings.retain(Finding::is_open);
    }
    if let Some(last) = rounds.last().filter(|round| round.verdict().is_none()) {
        state.unfinished = last.ending.is_none().then(|| last.id.clone());
        state.summary = if ruled.is_empty() {
            last.describe()
        } else {
            format!("{}; {}", state.summary, last.describe())
        };
    }
    Ok(Some(state))
}

/// Picks the deciding round among `rounds` on one change, with the reason if it does not count.
fn decisive_among<'a>(
    repo: &Repo,
    rounds: &[&'a Round],
) -> Result<(Option<&'a Round>, Option<String>)> {
    let Some(required) = CouncilRequirement::of(&repo.config) else {
        return Ok((rounds.last().copied(), None));
    };
    let mut records = Vec::new();
    for round in rounds {
        let manifest = round::manifest(repo, &round.id)?;
        let is_fresh = true;
        records.extend(ReviewRecord::of_round(&manifest, is_fresh));
    }
    let (record, shortfall) = required.decisive(&Vec::from_iter(&records)).unzip();
    let id = record.and_then(|record| record.id.as_deref());
    let round = rounds.iter().find(|round| Some(round.id.as_str()) == id);
    Ok((round.copied(), shortfall.flatten()))
}
