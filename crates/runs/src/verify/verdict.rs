//! From indicators to findings: what fails a verification, and what to call it.

use belay_evidence::indicators::policy::Policy;
use belay_evidence::indicators::{ReceiptWithArtifacts, foreign};
use belay_evidence::receipt::documents::Outcome;
use belay_history::repo::Repo;
use belay_history::{scan, work};
use belay_records::IndicatorName;
use belay_records::IndicatorState::{Mismatch, Verified};
use belay_records::internal::text::list_within;
use belay_worktree::{Commit, Scope, Snapshot};

use super::file::{self, BundleClaims};
use super::{FindingCode, Verification, VerifyInputs, VerifyRequest, reviews};
use crate::Result;

const REQUIRED_BY_DEFAULT: [IndicatorName; 2] = [IndicatorName::Inputs, IndicatorName::Proof];

/// A policy, and the commit that it was read from if `--policy` named one.
pub(super) struct PolicyAt<'a> {
    pub policy: &'a Policy,
    pub commit: Option<Commit>,
}

/// Adds the findings about a bundle as a whole. Returns the code for a receipt whose inputs differ.
pub(super) fn judge_bundle(
    repo: &Repo,
    report: &mut Verification,
    claims: &BundleClaims,
    receipts: &[ReceiptWithArtifacts],
    request: &VerifyRequest,
    PolicyAt {
        policy,
        commit: policy_at,
    }: PolicyAt<'_>,
    subject: &Snapshot,
) -> Result<FindingCode> {
    let BundleClaims {
        context, signature, ..
    } = claims;
    let needs_signer = request
        .require
        .iter()
        .flatten()
        .any(|name| *name == IndicatorName::Producer);
    if signature.state == Mismatch {
        report.add_finding(
            FindingCode::Corrupt,
            format!("the bundle: {}", signature.note),
        );
    } else if signature.state != Verified && needs_signer {
        report.add_finding(
            FindingCode::NotVerified,
            format!("the bundle is {}", signature.note),
        );
    }
    report.signature = Some(signature.clone());
    report.remarks.extend(
        context
            .forced
            .then(|| "it was closed with --force".to_owned()),
    );
    if !context.lost_tests.is_empty() {
        report.remarks.push(format!(
            "its run lost tests: {}",
            list_within(&context.lost_tests, 5, 150)
        ));
    }
    let named_policy = request.policy.as_deref().zip(policy_at);
    let needs_review = reviews::judge_reviews(repo, report, claims, named_policy, subject)?;
    if request.at.is_none() {
        report.remarks.extend(left_unverified(repo));
    }

    let tree = repo
        .objects()
        .tree_id(subject, &Scope::new(&[], &[], &policy.reports))?;
    let Some(tip) = subject.commit.filter(|_| tree != context.tree) else {
        return Ok(FindingCode::Stale);
    };
    let mismatch_code = if file::is_same_change(repo, context, tip, policy_at)? {
        FindingCode::OlderBase
    } else {
        FindingCode::ChangedSinceClose
    };
    let trees = format!(
        "it was closed on tree {:.12}, and this is tree {tree:.12}",
        context.tree
    );
    if mismatch_code == FindingCode::ChangedSinceClose && repo.worktree.is_shallow() {
        let remark = "this clone is shallow, so a moved base can look like a change";
        report.remarks.push(remark.to_owned());
    }
    // Only a check that the policy declares can show that a difference does not matter.
    let inputs = receipts.iter().zip(&report.receipts);
    let inputs: Vec<_> = inputs
        .filter(|(loaded, _)| policy.declared(loaded.check().as_ref()).is_some())
        .map(|(_, receipt)| receipt.checks.inputs.state)
        .collect();
    // A review covers every file of the change, so an edit outdates it but a new base does not.
    let outdates_review = needs_review && mismatch_code == FindingCode::ChangedSinceClose;
    if inputs.is_empty() || outdates_review {
        report.add_finding(mismatch_code, trees);
    } else if inputs.iter().all(|state| *state == Verified) {
        report
            .remarks
            .push(format!("{trees}; no check depends on the difference"));
    }
    Ok(mismatch_code)
}

/// A remark that names the uncommitted files, which a comparison with HEAD does not cover.
fn left_unverified(repo: &Repo) -> Option<String> {
    let scan = scan::read_only(repo, None).ok()?;
    let paths = work::uncommitted_work(repo, &scan);
    (!paths.is_empty()).then(|| {
        let paths = list_within(&paths, 3, 60);
        format!("HEAD was verified, not the uncommitted changes to {paths}")
    })
}

/// Adds the findings about each receipt, and sets `ok` and `authenticated`.
pub(super) fn judge_receipts(
    report: &mut Verification,
    inputs: &VerifyInputs,
    policy: &Policy,
    request: &VerifyRequest,
    mismatch_code: FindingCode,
) {
    let required = request.require.as_deref().unwrap_or(&REQUIRED_BY_DEFAULT);
    let mut findings = Vec::new();
    let mut authenticated = Vec::new();
    // The bundle says which receipts there are and which were flaky, so its signer counts too.
    let is_bundle_trusted =
        (inputs.claims.as_ref()).is_none_or(|claims| claims.signature.state == Verified);
    for (loaded, receipt) in inputs.receipts.iter().zip(&report.receipts) {
        let check = loaded.check();
        let title = check
            .as_ref()
            .map_or(receipt.run_id.to_string(), ToString::to_string);
        let is_declared = policy.declared(check.as_ref()).is_some();
        // A receipt that the policy has no use for need only be intact.
        let counts = is_declared || inputs.is_single;
        for (name, indicator) in receipt.checks.each() {
            let is_required = required.contains(&name)
                || name == IndicatorName::Replay && request.replay
                // A declared check's inputs must be verified, whatever `--require` lists.
                || name == IndicatorName::Inputs && is_declared && !inputs.is_single;
            let code = match (indicator.state, name) {
                (Verified, _) => continue,
                (Mismatch, IndicatorName::Inputs) => mismatch_code,
                (Mismatch, IndicatorName::Replay) => FindingCode::ReplayDiffers,
                (Mismatch, _) => FindingCode::Corrupt,
                _ if is_required && (counts || policy.checks.is_empty()) => {
                    FindingCode::NotVerified
                }
                _ => continue,
            };
            findings.push((code, format!("{title}: {name}: {}", indicator.note)));
        }
        match loaded.outcome() {
            _ if !counts => report
                .remarks
                .push(format!("{} does not declare {title}", policy.source)),
            Some(Outcome::Passed) if check.is_some_and(|name| inputs.flaky.contains(&name)) => {
                findings.push((
                    FindingCode::CheckFailed,
                    format!("{title} is flaky: it also failed on this content"),
                ));
            }
            Some(Outcome::Passed) => {}
            Some(other) => findings.push((
                FindingCode::CheckFailed,
                format!("{title} {}", other.words()),
            )),
            None if loaded.is_foreign() && inputs.is_single => {
                report.remarks.push(foreign::statuses(loaded))
            }
            None => findings.push((
                FindingCode::NotVerified,
                format!("{title}: its outcome is unknown"),
            )),
        }
        let checks = &receipt.checks;
        authenticated.extend(counts.then_some(
            is_bundle_trusted && checks.producer.state == Verified
                || checks.replay.state == Verified,
        ));
    }
    if !inputs.is_single {
        for check in &policy.checks {
            if !inputs
                .receipts
                .iter()
                .any(|loaded| loaded.check() == check.name)
            {
                findings.push((
                    FindingCode::NoReceipt,
                    format!("{} has no receipt", check.title()),
                ));
            }
        }
    }
    if policy.checks.is_empty() && !inputs.is_single {
        let nothing = format!(
            "{} declares no check, so nothing says that the work was tested",
            policy.source
        );
        // A bundle still has its own content to be verified, unless more was asked for.
        if inputs.claims.is_some() && request.require.is_none() && !request.replay {
            report.remarks.push(nothing)
        } else {
            findings.push((FindingCode::NoReceipt, nothing))
        }
    }
    findings
        .into_iter()
        .for_each(|(code, message)| report.add_finding(code, message));
    report.findings.sort_by_key(|finding| finding.code);
    report.ok = report.findings.is_empty();
    report.authenticated =
        report.ok && !authenticated.is_empty() && authenticated.iter().all(|is| *is);
}
