//! What the owners of categories have made of the council's contested findings.

use std::collections::BTreeMap;

use belay_council::Tier;
use belay_records::Verdict;
use belay_records::internal::control::{
    Effect, Intent, NewFinding, ReviewFact, RoleName, Severity, Token,
};
use belay_review::change::DiffFingerprint;
use belay_review::round;

use crate::Result;
use crate::facts::FactsReader;
use crate::history::{JobStart, submissions};
use crate::role::council;
use crate::run_evidence::RunEvidence;

/// How far a contested finding has got with the owner of its category.
#[derive(PartialEq)]
enum Standing {
    Awaiting(RoleName),
    Upheld,
    Dismissed,
}

/// Takes the findings that an owner has dismissed out of `review`, which is the council's, and names
/// the owner of each that is yet to be settled.
pub(crate) fn apply(
    reader: &FactsReader<'_>,
    evidence: &RunEvidence,
    review: &mut ReviewFact,
) -> Result<()> {
    let standings = standings(reader, evidence)?;
    let before = review.findings.len();
    review
        .findings
        .retain(|open| standings.get(&open.id) != Some(&Standing::Dismissed));
    for open in &mut review.findings {
        if let Some(Standing::Awaiting(owner)) = standings.get(&open.id) {
            open.owner = Some(owner.clone());
        }
    }
    let is_all_dismissed = review.findings.len() < before
        && review
            .findings
            .iter()
            .all(|open| open.severity > Severity::Major);
    if is_all_dismissed
        && let Some(id) = evidence.review.as_ref().and_then(|state| state.id.as_ref())
    {
        // The findings in doubt were one reason for the WARN. No other may be left.
        let ruling = round::manifest(reader.repo, id)?.verdict;
        review.is_settled = ruling.is_some_and(|ruling| ruling.reasons.len() == 1);
    }
    Ok(())
}

/// The ids of the findings that an owner has dismissed.
pub(crate) fn dismissed(reader: &FactsReader<'_>, evidence: &RunEvidence) -> Result<Vec<Token>> {
    let mut standings = standings(reader, evidence)?;
    standings.retain(|_, standing| *standing == Standing::Dismissed);
    Ok(standings.into_keys().collect())
}

/// The standing of each contested blocker or major that has an owner, by its id.
fn standings(
    reader: &FactsReader<'_>,
    evidence: &RunEvidence,
) -> Result<BTreeMap<Token, Standing>> {
    let findings = evidence.review.iter().flat_map(|state| &state.findings);
    let mut standings = BTreeMap::new();
    for finding in
        findings.filter(|finding| finding.tier == Tier::Contested && finding.raised.is_grave())
    {
        let id = council::id_of(finding);
        let finding = council::finding(finding);
        let mut roles = reader.settings.roles.iter();
        let Some(owner) = roles.find(|role| role.adjudicates(finding.category)) else {
            continue;
        };
        let submissions = submissions(reader.repo, reader.run)?;
        let is_about_it = |start: &JobStart| {
            (&start.role, start.intent) == (owner.name(), Intent::AdjudicateFindings)
                && start.about.contains(&id)
        };
        let is_fresh = |then: &DiffFingerprint| then.differences(&evidence.fingerprint).is_empty();
        let standing = match reader.latest_submitted(is_about_it, &submissions, is_fresh) {
            None => Standing::Awaiting(owner.name().clone()),
            Some(ruling) if upholds(ruling.effect, &finding) => Standing::Upheld,
            Some(_) => Standing::Dismissed,
        };
        standings.insert(id, standing);
    }
    Ok(standings)
}

/// Whether an owner's ruling raises `contested` again. One that objects and names no file upholds all.
fn upholds(ruling: &Effect, contested: &NewFinding) -> bool {
    let Effect::SubmitReview {
        verdict, findings, ..
    } = ruling
    else {
        return true;
    };
    let path = |finding: &NewFinding| finding.location.as_ref().map(|at| at.path.clone());
    let grave = Vec::from_iter(
        findings
            .iter()
            .filter(|finding| finding.severity <= Severity::Major),
    );
    let is_same = |finding: &&NewFinding| {
        path(finding)
            .zip(path(contested))
            .is_none_or(|(one, other)| one == other)
    };
    grave.iter().any(is_same) || grave.is_empty() && *verdict != Verdict::Pass
}
