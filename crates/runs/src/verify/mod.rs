//! Verifying receipts against content and a policy. Stored indicators are never trusted.

mod blobs;
mod file;
mod foreign;
mod indicators;
mod policy;
mod replay;
mod reviews;
mod verdict;

use std::path::PathBuf;

use belay_records::{Indicator, IndicatorName, Receipt, codes};
use belay_worktree::{Commit, Snapshot};
use serde::Serialize;

use self::blobs::Blobs;
use self::file::{BundleClaims, EvidenceFile};
use self::indicators::ReceiptWithArtifacts;
pub(crate) use self::policy::Policy;
use self::verdict::judge_receipts;
use crate::{CheckName, CheckState, Error, Listener, Outcome, Repo, Result, ReviewRecord};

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

#[derive(Debug, Clone, Default, Serialize)]
pub struct Verification {
    pub ok: bool,
    /// Every receipt was replayed, or it and its bundle are signed by a listed key.
    pub authenticated: bool,
    /// With their indicators filled in.
    pub receipts: Vec<Receipt>,
    /// Why it is not `ok`, the gravest first.
    pub findings: Vec<Finding>,
    /// True, and worth knowing, but no failure.
    pub remarks: Vec<String>,
    /// Of a bundle as a whole.
    pub signature: Option<Indicator>,
    /// Those of a bundle, by its own account.
    pub reviews: Vec<ReviewRecord>,
    #[serde(skip)]
    pub outcomes: Vec<Option<Outcome>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: FindingCode,
    pub message: String,
}

codes! {
    pub enum FindingCode: "finding" {
        Corrupt = "corrupt",
        OlderBase = "older_base",
        ChangedSinceClose = "changed_since_close",
        Stale = "stale",
        CheckFailed = "check_failed",
        ReplayDiffers = "replay_differs",
        ReviewNotPassing = "review_not_passing",
        NoReceipt = "no_receipt",
        NotVerified = "not_verified",
    }
}

impl FindingCode {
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
            Self::NotVerified => "not verified",
        }
    }
}

/// What is put before the verifier.
#[derive(Default)]
struct VerifyInputs {
    exhibits: Vec<ReceiptWithArtifacts>,
    sealed: Option<Box<BundleClaims>>,
    /// Receipts were asked about by themselves, so other checks need none.
    is_single: bool,
    flaky: Vec<CheckName>,
}

impl Verification {
    fn find(&mut self, code: FindingCode, message: String) {
        self.findings.push(Finding { code, message });
    }
}

impl Repo {
    pub fn verify(
        &self,
        request: &VerifyRequest,
        listener: &mut dyn Listener,
    ) -> Result<Verification> {
        let resolve = |revision: &Option<String>| {
            revision
                .as_ref()
                .map(|name| self.revision(name))
                .transpose()
        };
        let (policy_at, at) = (resolve(&request.policy)?, resolve(&request.at)?);
        let policy = self.policy(
            request.policy.as_deref().zip(policy_at),
            request.signers.as_deref(),
        )?;
        let mut report = Verification::default();

        let single = |exhibits| VerifyInputs {
            exhibits,
            is_single: true,
            ..VerifyInputs::default()
        };
        let file = request.what.as_ref().filter(|what| {
            self.location.dir.join(what).exists()
                || what.extension().is_some()
                || what.components().count() > 1
        });
        let mut case = match (file, &request.what) {
            (Some(file), _) => match self.read_evidence(file, &policy)? {
                EvidenceFile::Receipts(exhibits) => single(exhibits),
                EvidenceFile::Bundle(sealed, exhibits) => VerifyInputs {
                    flaky: sealed.context.flaky.clone(),
                    sealed: Some(sealed),
                    exhibits,
                    is_single: false,
                },
                EvidenceFile::Corrupt(why) => {
                    report.find(FindingCode::Corrupt, why);
                    return Ok(report);
                }
            },
            (None, Some(id)) => single(vec![self.exhibit_by_id(&id.to_string_lossy())?]),
            (None, None) => VerifyInputs::default(),
        };
        let subject = match (at, &case.sealed) {
            (Some(commit), _) => Snapshot::clean(Some(commit)),
            (None, Some(_)) => Snapshot::clean(Some(self.revision("HEAD")?)),
            (None, None) => self.objects().pin(&mut self.read_only_scan(None)?)?,
        };
        if request.what.is_none() {
            if at.is_none() {
                self.require_its_files(&self.current_run()?)?;
                report.remarks.extend(self.failed_reviews()?);
            }
            self.gather(&mut case, &policy, &subject)?;
        } else if case.is_single {
            let states = self.states_of(&policy.checks, None, (&subject, &subject))?;
            let flaky = states.into_iter().filter(|s| s.state == CheckState::Flaky);
            case.flaky.extend(flaky.map(|state| state.name));
        }

        if let Some(dir) = &request.blobs {
            let blobs = Blobs::in_folder(&self.location.dir.join(dir), dir)?;
            case.exhibits
                .iter_mut()
                .try_for_each(|exhibit| blobs.lend_to(exhibit))?;
        }

        for exhibit in &case.exhibits {
            let mut receipt = exhibit.receipt.clone();
            receipt.checks = self.indicators(exhibit, &policy, &subject)?;
            if request.replay {
                receipt.checks.replay = self.replay(
                    exhibit,
                    (&policy, &subject),
                    &receipt.checks.inputs,
                    listener,
                )?;
            }
            report.receipts.push(receipt);
            report.outcomes.push(exhibit.outcome());
        }
        let moved = match &case.sealed {
            Some(sealed) => self.judge_bundle(
                &mut report,
                (sealed, &case.exhibits),
                request,
                (&policy, policy_at),
                &subject,
            )?,
            None => FindingCode::Stale,
        };
        judge_receipts(&mut report, &case, &policy, request, moved);
        Ok(report)
    }

    fn exhibit_by_id(&self, id: &str) -> Result<ReceiptWithArtifacts> {
        let unknown = match self.receipt(id) {
            Ok(stored) => return self.exhibit_of(stored),
            Err(unknown) => unknown,
        };
        let imported = self
            .imported_document(id)?
            .and_then(|document| file::receipt_from(document).ok());
        self.exhibit(imported.ok_or(unknown)?, None)
    }

    fn revision(&self, name: &str) -> Result<Commit> {
        self.worktree
            .revision(name)
            .ok_or_else(|| Error::UnknownRevision(name.to_owned()))
    }

    /// For each declared check, the receipt that `status` would go by.
    fn gather(&self, case: &mut VerifyInputs, policy: &Policy, subject: &Snapshot) -> Result<()> {
        let run = self.current_run()?;
        for state in self.states_of(&policy.checks, Some(&run), (subject, subject))? {
            case.flaky
                .extend((state.state == CheckState::Flaky).then_some(state.name));
            if let Some(stored) = state.stored {
                case.exhibits.push(self.exhibit_of(*stored)?);
            }
        }
        Ok(())
    }
}
