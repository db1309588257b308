//! Checks a run's reviews against what the repository requires for closing it.

use std::collections::{BTreeMap, BTreeSet};

use belay_council::SubjectKind;
use belay_history::repo::Repo;
use belay_history::{base_config, committed_text, lifecycle, steps};
use belay_records::Verdict;
use belay_records::internal::control::RoleName;
use belay_store::Run;
use belay_worktree::{Commit, Scan, Snapshot};

use crate::base::{self, Baseline};
use crate::change::{self, OwnChange};
use crate::policy::{BindingRole, ReviewPolicy};
use crate::record::{ReviewRecord, describe_failures};
use crate::roles::RoleReviews;
use crate::round::{self, Round};
use crate::state::{self, ReviewState};
use crate::{Error, Result};

const COUNCIL_HINT: &str =
    "Mend any findings and run `belay review`, with `--models` if it must be another bench.";
const EARLIER_HINT: &str = "Mend its findings, and review it again with `belay --run NAME review`.";
const ROLE_HINT: &str =
    "`belay next` says what that review needs, and `belay drive` starts one that is due.";

/// The reviews of a run that is being closed, and the requirements that they do not meet.
pub struct ClosingReviews {
    /// What `status` says of the council.
    pub council: Option<ReviewState>,
    pub records: Vec<ReviewRecord>,
    /// The binding roles that this change does not need.
    pub exempt_roles: Vec<BindingRole>,
    /// For each reviewer whose pass is required and missing: why, and what to do about it.
    unmet: BTreeMap<RoleName, (String, &'static str)>,
}

impl ClosingReviews {
    /// Fails if a required review is missing or did not pass.
    pub fn require_passing(&self) -> Result<()> {
        if let Some(review) = self.council.as_ref().filter(|it| !it.allows_closing())
            && let Some(required) = review.required
        {
            let summary = review.summary.clone();
            return Err(Error::ReviewNotPassing { required, summary });
        }
        match self.unmet.values().next().cloned() {
            Some((cause, hint)) => Err(Error::ReviewUnmet { cause, hint }),
            None => Ok(()),
        }
    }

    /// What the person who closes must know: each FAIL, and whatever `--force` overrides.
    pub fn warnings(&self) -> Vec<String> {
        let unmet = self.unmet.values().map(|(cause, _)| cause.clone());
        unmet.chain(describe_failures(&self.records)).collect()
    }

    /// The ids of the reviews' rounds and jobs.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.records
            .iter()
            .filter_map(|review| review.id.as_deref())
    }
}

/// Collects the run's reviews, and checks them against every policy that applies.
pub fn reviews_for_closing(
    repo: &Repo,
    run: &Run,
    head: Commit,
    scan: &mut Scan,
    baseline: Baseline,
) -> Result<ClosingReviews> {
    let council = state::review_state(repo, run, scan, baseline)?;
    let change = change::own_change(repo, run, scan, None, baseline)?;
    let paths = Vec::from_iter(change.changes.iter().map(|change| change.path.clone()));
    let records = review_records(repo, run, || Ok(change))?;
    let (policies, new_roles) = policies_for_closing(repo, run, head, &records, baseline)?;
    let mut unmet = BTreeMap::new();
    let mut exempt_roles = new_roles;
    for policy in &policies {
        if let Some(why) = policy.unmet_by_council(&records) {
            unmet
                .entry(RoleName::council())
                .or_insert((why, COUNCIL_HINT));
        }
        for role in &policy.roles {
            exempt_roles.retain(|exempt| exempt != role);
            if !role.has_in_scope(&paths) {
                exempt_roles.push(role.clone());
            } else if let Some(why) = policy.unmet_by_role(role, &records) {
                unmet.entry(role.name.clone()).or_insert((why, ROLE_HINT));
            }
        }
    }
    if policies.iter().any(|policy| policy.council.is_some())
        && let Some(earlier) = failed_run_below(repo, run, head, baseline)?
    {
        let why = format!(
            "it builds on the work of the run {}, whose review ended in FAIL",
            earlier.slug
        );
        unmet
            .entry(RoleName::council())
            .or_insert((why, EARLIER_HINT));
    }
    Ok(ClosingReviews {
        council,
        records,
        exempt_roles,
        unmet,
    })
}

/// Finds an open run whose review failed, and some of whose work is in the commit that `run` starts
/// from. No review of `run` has seen that work.
fn failed_run_below(
    repo: &Repo,
    run: &Run,
    head: Commit,
    baseline: Baseline,
) -> Result<Option<Run>> {
    let objects = repo.objects();
    let base = Snapshot::clean(base::base_commit(repo, run, head, baseline)?);
    for other in repo.store().runs()? {
        if other.id == run.id
            || other.branch != run.branch
            || lifecycle::closed_at(repo, &other)?.is_some()
        {
            continue;
        }
        let rounds = round::rounds(repo, &other)?;
        let mut verdicts = rounds
            .iter()
            .filter(|round| round.is_of_code())
            .filter_map(Round::verdict);
        if verdicts.next_back() != Some(Verdict::Fail) {
            continue;
        }
        let start = Snapshot::clean(steps::numbered(repo, &other, 1)?.commit);
        let end = steps::snapshot_of(repo, &other, &steps::last_step(repo, &other)?)?;
        let since = objects.compare(&end, &base)?.into_iter();
        let since: BTreeSet<_> = since.map(|change| change.path).collect();
        if objects
            .compare(&start, &end)?
            .iter()
            .any(|change| !since.contains(&change.path))
        {
            return Ok(Some(other));
        }
    }
    Ok(None)
}

/// The policies that apply: the default branch's too, so a change cannot drop a requirement. Also
/// returns the roles that only this change declares, which `belay drive` cannot start yet.
fn policies_for_closing(
    repo: &Repo,
    run: &Run,
    head: Commit,
    records: &[ReviewRecord],
    baseline: Baseline,
) -> Result<(Vec<ReviewPolicy>, Vec<BindingRole>)> {
    let default = unless_invalid(default_branchs_policy(repo, baseline))?;
    // A forge's item is judged by the default branch alone.
    if baseline == Baseline::Forge {
        return Ok((Vec::from_iter(default), Vec::new()));
    }
    let mut own = ReviewPolicy::of_worktree(repo)?;
    let mut new_roles = Vec::new();
    let base = base::base_commit(repo, run, head, baseline)?.map(|base| ("the run's base", base));
    let mut before = unless_invalid(ReviewPolicy::read(|name| {
        Ok(committed_text::text_at(repo, base, name)?)
    }))?;
    if let Some(before) = &mut before {
        new_roles.extend(
            own.roles
                .extract_if(.., |role| !before.roles.contains(role)),
        );
        // Even on the default branch, removing a role does not answer its objection.
        before.council = None;
        before.roles.retain(|role| {
            let mut reviews = records.iter();
            reviews.any(|it| it.role.as_ref() == Some(&role.name) && it.objection().is_some())
        });
    }
    let policies = [Some(own), default, before].into_iter().flatten();
    Ok((policies.collect(), new_roles))
}

fn default_branchs_policy(repo: &Repo, baseline: Baseline) -> Result<ReviewPolicy> {
    let base = if baseline == Baseline::Forge {
        base_config::shared_base(repo)?
    } else {
        base_config::base_branch(repo)?
    };
    ReviewPolicy::read(|name| Ok(base_config::base_text(repo, &base, name)?))
}

/// The council's rounds on the change, each role's review, and every stage that ended in FAIL.
pub fn review_records(
    repo: &Repo,
    run: &Run,
    change: impl FnOnce() -> Result<OwnChange>,
) -> Result<Vec<ReviewRecord>> {
    let mut rounds = round::rounds(repo, run)?;
    let roles = RoleReviews::read(repo.store(), run)?;
    // A diff from elsewhere is not the run's work.
    rounds.retain(|round| round.verdict().is_some() && round.kind != SubjectKind::Diff);
    if rounds.is_empty() && roles.is_empty() {
        return Ok(Vec::new());
    }
    let present = change::fingerprint(repo, &change()?, None)?;
    let of_roles = roles.records(repo.store(), &present)?;
    let is_fresh = |round: &Round| {
        round.kind == SubjectKind::Change && round.imprint.differences(&present).is_empty()
    };
    let last: BTreeMap<_, _> = rounds
        .iter()
        .map(|round| (&round.stage, &round.id))
        .collect();
    let mut records = Vec::new();
    for round in &rounds {
        let is_open_failure = round.verdict() == Some(Verdict::Fail)
            && last.get(&round.stage) == Some(&&round.id)
            && of_roles.iter().all(|it| it.stage != round.stage.as_str());
        if round.is_of_code() && is_fresh(round) || is_open_failure {
            let manifest = round::manifest(repo, &round.id)?;
            records.extend(ReviewRecord::of_round(&manifest, is_fresh(round)));
        }
    }
    records.extend(of_roles);
    Ok(records)
}

/// Ignores a commit's invalid settings, which must not block the change that fixes them.
fn unless_invalid(policy: Result<ReviewPolicy>) -> Result<Option<ReviewPolicy>> {
    match policy {
        Err(Error::History(belay_history::Error::Config(_))) => Ok(None),
        other => other.map(Some),
    }
}
