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

/// Returns what to call content that is not what the receipts were got on.
pub(super) fn judge_bundle(
    repo: &Repo,
    report: &mut Verification,
    (sealed, exhibits): (&BundleClaims, &[ReceiptWithArtifacts]),
    request: &VerifyRequest,
    (policy, policy_at): (&Policy, Option<Commit>),
    subject: &Snapshot,
) -> Result<FindingCode> {
    let BundleClaims {
        context, signature, ..
    } = sealed;
    let needs_signer = request
        .require
        .iter()
        .flatten()
        .any(|name| *name == IndicatorName::Producer);
    if signature.state == Mismatch {
        report.find(
            FindingCode::Corrupt,
            format!("the bundle: {}", signature.note),
        );
    } else if signature.state != Verified && needs_signer {
        report.find(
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
    let named_policy = request.policy.as_deref().zip(policy_at);
    let needs_review = reviews::judge_reviews(repo, report, sealed, named_policy, subject)?;
    if request.at.is_none() {
        report.remarks.extend(left_unverified(repo));
    }

    let tree = repo
        .objects()
        .tree_id(subject, &Scope::new(&[], &[], &policy.reports))?;
    let Some(tip) = subject.commit.filter(|_| tree != context.tree) else {
        return Ok(FindingCode::Stale);
    };
    let moved = if file::is_same_change(repo, context, tip, policy_at)? {
        FindingCode::OlderBase
    } else {
        FindingCode::ChangedSinceClose
    };
    let trees = format!(
        "it was closed on tree {:.12}, and this is tree {tree:.12}",
        context.tree
    );
    if moved == FindingCode::ChangedSinceClose && repo.worktree.is_shallow() {
        let remark = "this clone is shallow, so a moved base can look like a change";
        report.remarks.push(remark.to_owned());
    }
    // Only a check of the policy's can say that a difference does not matter.
    let inputs = exhibits.iter().zip(&report.receipts);
    let inputs: Vec<_> = inputs
        .filter(|(exhibit, _)| policy.declared(exhibit.check().as_ref()).is_some())
        .map(|(_, receipt)| receipt.checks.inputs.state)
        .collect();
    // A review saw every file, but not the base.
    let outdates_review = needs_review && moved == FindingCode::ChangedSinceClose;
    if inputs.is_empty() || outdates_review {
        report.find(moved, trees);
    } else if inputs.iter().all(|state| *state == Verified) {
        report
            .remarks
            .push(format!("{trees}; no check depends on the difference"));
    }
    Ok(moved)
}

/// A bundle is compared with HEAD, and a pass must not be taken to cover the files on disk.
fn left_unverified(repo: &Repo) -> Option<String> {
    let scan = scan::read_only(repo, None).ok()?;
    let paths = work::uncommitted_work(repo, &scan);
    (!paths.is_empty()).then(|| {
        let paths = list_within(&paths, 3, 60);
        format!("HEAD was verified, not the uncommitted changes to {paths}")
    })
}

pub(super) fn judge_receipts(
    report: &mut Verification,
    case: &VerifyInputs,
    policy: &Policy,
    request: &VerifyRequest,
    moved: FindingCode,
) {
    let required = request.require.as_deref().unwrap_or(&REQUIRED_BY_DEFAULT);
    let mut findings = Vec::new();
    let mut vouched = Vec::new();
    // The bundle says which receipts there are and which were flaky, so its signer counts too.
    let is_sealed = (case.sealed.as_ref()).is_none_or(|sealed| sealed.signature.state == Verified);
    for (exhibit, receipt) in case.exhibits.iter().zip(&report.receipts) {
        let check = exhibit.check();
        let title = check
            .as_ref()
            .map_or(receipt.run_id.to_string(), ToString::to_string);
        let is_declared = policy.declared(check.as_ref()).is_some();
        // A receipt that the policy has no use for need only be intact.
        let counts = is_declared || case.is_single;
        for (name, indicator) in receipt.checks.each() {
            let is_required = required.contains(&name)
                || name == IndicatorName::Replay && request.replay
                // A receipt of unknown content is no receipt, whatever else was asked for.
                || name == IndicatorName::Inputs && is_declared && !case.is_single;
            let code = match (indicator.state, name) {
                (Verified, _) => continue,
                (Mismatch, IndicatorName::Inputs) => moved,
                (Mismatch, IndicatorName::Replay) => FindingCode::ReplayDiffers,
                (Mismatch, _) => FindingCode::Corrupt,
                _ if is_required && (counts || policy.checks.is_empty()) => {
                    FindingCode::NotVerified
                }
                _ => continue,
            };
            findings.push((code, format!("{title}: {name}: {}", indicator.note)));
        }
        match exhibit.outcome() {
            _ if !counts => report
                .remarks
                .push(format!("{} does not declare {title}", policy.source)),
            Some(Outcome::Passed) if check.is_some_and(|name| case.flaky.contains(&name)) => {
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
            None if exhibit.is_foreign() && case.is_single => {
                report.remarks.push(foreign::statuses(exhibit))
            }
            None => findings.push((
                FindingCode::NotVerified,
                format!("{title}: its outcome is unknown"),
            )),
        }
        let checks = &receipt.checks;
        vouched.extend(counts.then_some(
            is_sealed && checks.producer.state == Verified || checks.replay.state == Verified,
        ));
    }
    for check in policy.checks.iter().filter(|_| !case.is_single) {
        if !case
            .exhibits
            .iter()
            .any(|exhibit| exhibit.check() == check.name)
        {
            findings.push((
                FindingCode::NoReceipt,
                format!("{} has no receipt", check.title()),
            ));
        }
    }
    if policy.checks.is_empty() && !case.is_single {
        let nothing = format!(
            "{} declares no check, so nothing says that the work was tested",
            policy.source
        );
        // A bundle still has its own content to be verified, unless more was asked for.
        if case.sealed.is_some() && request.require.is_none() && !request.replay {
            report.remarks.push(nothing)
        } else {
            findings.push((FindingCode::NoReceipt, nothing))
        }
    }
    findings
        .into_iter()
        .for_each(|(code, message)| report.find(code, message));
    report.findings.sort_by_key(|finding| finding.code);
    report.ok = report.findings.is_empty();
    report.authenticated = report.ok && !vouched.is_empty() && vouched.iter().all(|is| *is);
}
