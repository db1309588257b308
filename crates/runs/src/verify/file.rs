//! Reading a bundle, or receipts, that may be damaged in any way.

use std::path::Path;

use belay_documents::diagnostic::{Diagnostic, DiagnosticCode, ReadingCode};
use belay_documents::source::Source;
use belay_evidence::indicators::policy::Policy;
use belay_evidence::indicators::{self, Document, ReceiptWithArtifacts, signed_by};
use belay_evidence::receipt;
use belay_evidence::signing::envelope::{Envelope, Subject};
use belay_history::repo::Repo;
use belay_records::internal::json::{VALUE_LIMIT, count_values};
use belay_records::{Bundle, DocumentKind, Indicator, IndicatorState, Receipt, canonical_json};
use belay_review::record::ReviewRecord;
use belay_worktree::{Commit, GitId};
use serde::Deserialize;
use serde_json::Value;

use super::reviews::reviews_in;
use crate::bundle::{CONTEXT_KEY, Context, SIGNATURE_KEY};
use crate::{Error, Result};

/// How many commits back a base is sought on which the change is the one that was closed.
const BASES_TRIED: usize = 10;

/// What a file that is given to `verify` holds.
pub(super) enum EvidenceFile {
    Bundle(Box<BundleClaims>, Vec<ReceiptWithArtifacts>),
    Receipts(Vec<ReceiptWithArtifacts>),
    /// Neither a bundle nor receipts, for this reason.
    Corrupt(String),
}

/// What a bundle says about itself.
pub(super) struct BundleClaims {
    pub context: Context,
    pub signature: Indicator,
    pub reviews: Vec<ReviewRecord>,
}

pub(super) fn read_evidence(repo: &Repo, path: &Path, policy: &Policy) -> Result<EvidenceFile> {
    if !repo
        .location
        .dir
        .join(path)
        .metadata()
        .map_err(Error::file(path))?
        .is_file()
    {
        let hint = "Name a bundle, as in runs/archive/add-retry.json.";
        return Err(Error::usage(
            format!("{} is not a file", path.display()),
            hint,
        ));
    }
    let mut documents = Vec::new();
    let mut values = 0;
    // Read it as a bundle. The real kind is decided below, by a rule that survives damage.
    let read = Source::file(&repo.location.dir, path).read(
        Some(DocumentKind::RunBundle),
        &mut |document| {
            let document = document?;
            // All documents stay in memory, so the limit for one applies to their sum.
            values += 1 + count_values(document.text.as_bytes());
            if values > VALUE_LIMIT {
                return Err(Diagnostic::of_file(
                    &path.display().to_string(),
                    ReadingCode::TooLarge,
                    "it has too many values to verify at once; split it",
                    "",
                ));
            }
            documents.push(document.value);
            Ok::<_, Diagnostic>(())
        },
    );
    let corrupt = |why| Ok(EvidenceFile::Corrupt(format!("{}: {why}", path.display())));
    match read {
        Err(diagnostic) if diagnostic.code == DiagnosticCode::Reading(ReadingCode::TooLarge) => {
            return Err(Error::InvalidDocument(diagnostic.to_string()));
        }
        Err(diagnostic) => return Ok(EvidenceFile::Corrupt(diagnostic.to_string())),
        Ok(()) => {}
    }
    if let [document] = &mut documents[..]
        && document.get("runId").is_none()
    {
        return match read_bundle(document.take(), policy)? {
            EvidenceFile::Corrupt(why) => corrupt(why),
            bundle => Ok(bundle),
        };
    }
    if documents.is_empty() {
        return corrupt("it has no receipt".to_owned());
    }
    let mut receipts = Vec::new();
    for document in documents {
        let receipt = match receipt_from(document) {
            Ok(receipt) => receipt,
            Err(error) => return corrupt(format!("it is no receipt: {error}")),
        };
        let envelope = receipt::by_id(repo, receipt.run_id.as_str())
            .ok()
            .and_then(|stored| stored.envelope);
        receipts.push(indicators::with_artifacts(repo, receipt, envelope)?);
    }
    Ok(EvidenceFile::Receipts(receipts))
}

/// Whether `tip` is the closed change on top of some other base.
pub(super) fn is_same_change(
    repo: &Repo,
    closed: &Context,
    tip: Commit,
    policy_at: Option<Commit>,
) -> Result<bool> {
    let worktree = &repo.worktree;
    let default_tips = worktree
        .default_branch()
        .map(|branch| worktree.tips(&branch))
        .transpose()?;
    let mut bases: Vec<GitId> = Vec::new();
    for other in policy_at
        .into_iter()
        .chain(default_tips.unwrap_or_default())
    {
        bases.extend(worktree.merge_base(tip.id, other.id)?);
    }
    let parent = |id: &GitId| {
        worktree
            .parents(*id)
            .ok()?
            .first()
            .copied()
            .filter(|id| worktree.has_commit(*id))
    };
    bases.extend(std::iter::successors(parent(&tip.id), parent).take(BASES_TRIED));
    // The change id ignores line positions, so a match on the original base proves nothing.
    bases.retain(|base| Some(*base) != closed.base);
    for base in bases {
        if repo
            .objects()
            .change_id(Some(worktree.commit(base)?), tip)?
            == closed.change
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Parses a receipt leniently: another program may write a size as `3.0`, or `null` for no value.
pub(super) fn receipt_from(document: Value) -> serde_json::Result<Receipt> {
    Receipt::deserialize(&document).or_else(|_| {
        let mended = belay_records::repair(DocumentKind::RunRecord, &document).document;
        serde_json::from_slice(&canonical_json(&mended)?)
    })
}

fn read_bundle(mut document: Value, policy: &Policy) -> Result<EvidenceFile> {
    let ours = document
        .pointer_mut(&format!("/meta/context/{CONTEXT_KEY}"))
        .and_then(Value::as_object_mut);
    let Some(ours) = ours else {
        return Ok(EvidenceFile::Corrupt(format!(
            "it has no meta.context.{CONTEXT_KEY}, so no evidence from Belay; `belay validate` checks its form"
        )));
    };
    let envelope = ours
        .remove(SIGNATURE_KEY)
        .map(serde_json::from_value::<Envelope>);
    let subject = Subject::bundle(&document)?;
    // A large bundle is moved, not copied.
    let ours = document["meta"]["context"][CONTEXT_KEY].take();
    let context = serde_json::from_value::<Context>(ours);
    let bundle = serde_json::from_value::<Bundle>(document);
    let (bundle, mut context) = match bundle.and_then(|bundle| Ok((bundle, context?))) {
        Ok(both) => both,
        Err(error) => {
            return Ok(EvidenceFile::Corrupt(format!(
                "it is not in the form of a bundle: {error}"
            )));
        }
    };
    let signature = match envelope {
        Some(Ok(envelope)) => signed_by(envelope.verify(&subject, &policy.signers)),
        _ => IndicatorState::Mismatch.because("its signature is missing or cannot be read"),
    };
    let mut receipts = Vec::new();
    for carried in std::mem::take(&mut context.receipts) {
        receipts.push(ReceiptWithArtifacts {
            inputs: Document::Present(canonical_json(&carried.inputs)?),
            result: Document::Present(canonical_json(&carried.result)?),
            ..ReceiptWithArtifacts::bare(carried.receipt, Some(carried.envelope))
        });
    }
    let claims = BundleClaims {
        reviews: reviews_in(&bundle, &context),
        context,
        signature,
    };
    Ok(EvidenceFile::Bundle(claims.into(), receipts))
}
