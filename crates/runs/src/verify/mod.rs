//! Verifying receipts against content and a policy. Stored indicators are never trusted.

pub mod archive;
mod file;
mod reviews;
mod verdict;

use std::path::PathBuf;

use belay_evidence::check::process::Listener;
use belay_evidence::freshness::{self, CheckState};
use belay_evidence::indicators::blobs::Blobs;
use belay_evidence::indicators::policy::{self, Policy};
use belay_evidence::indicators::{self, ReceiptWithArtifacts, kept, replay};
use belay_evidence::receipt;
use belay_evidence::receipt::documents::Outcome;
use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
use belay_history::{current, scan};
use belay_records::{Indicator, IndicatorName, Receipt, codes};
use belay_review::record::ReviewRecord;
use belay_worktree::{Commit, Snapshot};
use serde::Serialize;

use self::file::{BundleClaims, EvidenceFile};
use self::verdict::{PolicyAt, judge_receipts};
use crate::{Result, imports};

/// What to verify, and against which content and policy.
#[derive(Debug, Clone, Default)]
pub struct VerifyRequest {
    /// A file or a receipt's id. Without it, the declared checks of the current run.
    pub what: Option<PathBuf>,
    /// The content to compare with, instead of the worktree or, for a bundle, HEAD.
    pub at: Option<String>,
    pub policy: Option<String>,
    pub signers: Option<PathBuf>,
    /// A folder with the receipts' artifacts, named by digest.
    pub blobs: Option<PathBuf>,
    pub replay: bool,
    pub require: Option<Vec<IndicatorName>>,
}

/// The result of a verification.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    /// True if every receipt was replayed, or it and its bundle are signed by a listed key.
    pub authenticated: bool,
    /// The receipts, with their indicators filled in.
    pub receipts: Vec<Receipt>,
    /// Why it is not `ok`, the gravest first.
    pub findings: Vec<Finding>,
    /// Facts that are worth knowing, but are no failure.
    pub remarks: Vec<String>,
    /// The state of a bundle's own signature.
    pub signature: Option<Indicator>,
    /// The reviews that a bundle claims.
    pub reviews: Vec<ReviewRecord>,
    #[serde(skip)]
    pub outcomes: Vec<Option<Outcome>>,
}

/// One reason why a verification failed.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: FindingCode,
    pub message: String,
}

codes! {
    /// The kind of a [`Finding`], the gravest first.
    pub enum FindingCode: "finding" {
        Corrupt = "corrupt",
        OlderBase = "older_base",
        ChangedSinceClose = "changed_since_close",
        Stale = "stale",
        CheckFailed = "check_failed",
        ReplayDiffers = "replay_differs",
        ReviewNotPassing = "review_not_passing",
        NoReceipt = "no_receipt",
        NoBundle = "no_bundle",
        NotVerified = "not_verified",
    }
}

impl FindingCode {
    /// The code as a phrase for a message.
    pub fn words(self) -> &'static str {
        match self {
            Self::Corrupt => "corrupt",
            Self::OlderBase => "intact, but tested on an older base",
            Self::ChangedSinceClose => "changed since close",
            Self::Stale => "stale",
            Self::CheckFailed => "a check did not pass",
            Self::ReplayDiffers => "the replay differs",
            Self::ReviewNotPassing => "the review did not pass",
            Self::NoReceipt => "a receipt is missing",
            Self::NoBundle => "there is no bundle",
            Self::NotVerified => "not verified",
        }
    }
}

/// The receipts to verify, with what their bundle claims.
#[derive(Default)]
struct VerifyInputs {
    receipts: Vec<ReceiptWithArtifacts>,
    claims: Option<Box<BundleClaims>>,
    /// True if receipts were named without a bundle, so other checks need none.
    is_single: bool,
    flaky: Vec<CheckName>,
}

impl Verification {
    fn add_finding(&mut self, code: FindingCode, message: String) {
        self.findings.push(Finding { code, message });
    }

    /// Fails a file of receipts where a bundle is due, since receipts need not cover every check.
    fn fail_unless_bundle(mut self) -> Self {
        if self.signature.is_none() && !self.receipts.is_empty() {
            self.findings.clear();
            self.add_finding(FindingCode::Corrupt, "it is not a bundle".to_owned());
            (self.ok, self.authenticated) = (false, false);
        }
        self
    }
}

/// Recomputes the indicators of a bundle, of receipts, or of the current run's checks.
pub fn verify(
    repo: &Repo,
    request: &VerifyRequest,
    listener: &mut dyn Listener,
) -> Result<Verification> {
    let at = named_policy(repo, request)?;
    let signers = policy::signers(repo, at, request.signers.as_deref())?;
    let policy = policy::policy(repo, at, signers)?;
    verify_under(repo, request, &policy, listener)
}

/// Like [`verify`], with the checks and signers of `policy`.
fn verify_under(
    repo: &Repo,
    request: &VerifyRequest,
    policy: &Policy,
    listener: &mut dyn Listener,
) -> Result<Verification> {
    let policy_at = named_policy(repo, request)?.map(|(_, commit)| commit);
    let at = request.at.as_ref().map(|name| commit_named(repo, name));
    let at = at.transpose()?;
    let mut report = Verification::default();

    let single = |receipts| VerifyInputs {
        receipts,
        is_single: true,
        ..VerifyInputs::default()
    };
    let file = request.what.as_ref().filter(|what| {
        repo.location.dir.join(what).exists()
            || what.extension().is_some()
            || what.components().count() > 1
    });
    let mut inputs = match (file, &request.what) {
        (Some(file), _) => match file::read_evidence(repo, file, policy)? {
            EvidenceFile::Receipts(receipts) => single(receipts),
            EvidenceFile::Bundle(claims, receipts) => VerifyInputs {
                flaky: claims.context.flaky.clone(),
                claims: Some(claims),
                receipts,
                is_single: false,
            },
            EvidenceFile::Corrupt(why) => {
                report.add_finding(FindingCode::Corrupt, why);
                return Ok(report);
            }
        },
        (None, Some(id)) => single(vec![load_by_id(repo, &id.to_string_lossy())?]),
        (None, None) => VerifyInputs::default(),
    };
    let subject = match (at, &inputs.claims) {
        (Some(commit), _) => Snapshot::clean(Some(commit)),
        (None, Some(_)) => Snapshot::clean(Some(commit_named(repo, "HEAD")?)),
        (None, None) => repo.objects().pin(&mut scan::read_only(repo, None)?)?,
    };
    if request.what.is_none() {
        if at.is_none() {
            current::require_run_checked_out(repo, &current::current_run(repo)?)?;
            report.remarks.extend(reviews::failed_reviews(repo)?);
        }
        gather(repo, &mut inputs, policy, &subject)?;
    } else if inputs.is_single {
        let states = freshness::states_of(repo, &policy.checks, None, (&subject, &subject))?;
        let flaky = states.into_iter().filter(|s| s.state == CheckState::Flaky);
        inputs.flaky.extend(flaky.map(|state| state.name));
    }

    if let Some(dir) = &request.blobs {
        let blobs = Blobs::in_folder(&repo.location.dir.join(dir), dir)?;
        inputs
            .receipts
            .iter_mut()
            .try_for_each(|loaded| blobs.add_artifacts_to(loaded))?;
    }

    for loaded in &inputs.receipts {
        let mut receipt = loaded.receipt.clone();
        receipt.checks = indicators::indicators(repo, loaded, policy, &subject)?;
        if request.replay {
            receipt.checks.replay = replay::replay(
                repo,
                loaded,
                policy,
                &subject,
                &receipt.checks.inputs,
                listener,
            )?;
        }
        kept::keep(repo, &mut receipt);
        report.receipts.push(receipt);
        report.outcomes.push(loaded.outcome());
    }
    let mismatch_code = match &inputs.claims {
        Some(claims) => verdict::judge_bundle(
            repo,
            &mut report,
            claims,
            &inputs.receipts,
            request,
            PolicyAt {
                policy,
                commit: policy_at,
            },
            &subject,
        )?,
        None => FindingCode::Stale,
    };
    judge_receipts(&mut report, &inputs, policy, request, mismatch_code);
    Ok(report)
}

fn load_by_id(repo: &Repo, id: &str) -> Result<ReceiptWithArtifacts> {
    let unknown = match receipt::by_id(repo, id) {
        Ok(stored) => return Ok(indicators::with_stored_artifacts(repo, stored)?),
        Err(unknown) => unknown,
    };
    let imported = imports::imported_document(repo, id)?
        .and_then(|document| file::receipt_from(document).ok());
    Ok(indicators::with_artifacts(
        repo,
        imported.ok_or(unknown)?,
        None,
    )?)
}

/// The revision that the request takes its policy from, with its commit.
fn named_policy<'a>(repo: &Repo, request: &'a VerifyRequest) -> Result<Option<(&'a str, Commit)>> {
    let with_commit = |name| Ok((name, commit_named(repo, name)?));
    request.policy.as_deref().map(with_commit).transpose()
}

fn commit_named(repo: &Repo, name: &str) -> Result<Commit> {
    Ok(repo
        .worktree
        .revision(name)
        .ok_or_else(|| belay_history::Error::UnknownRevision(name.to_owned()))?)
}

/// Adds to `inputs` the receipt that `status` would go by for each declared check.
fn gather(
    repo: &Repo,
    inputs: &mut VerifyInputs,
    policy: &Policy,
    subject: &Snapshot,
) -> Result<()> {
    let run = current::current_run(repo)?;
    for state in freshness::states_of(repo, &policy.checks, Some(&run), (subject, subject))? {
        inputs
            .flaky
            .extend((state.state == CheckState::Flaky).then_some(state.name));
        if let Some(stored) = state.stored {
            inputs
                .receipts
                .push(indicators::with_stored_artifacts(repo, *stored)?);
        }
    }
    Ok(())
}
