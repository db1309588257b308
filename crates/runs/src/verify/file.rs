//! Reading a bundle, or a single receipt, that may be damaged in any way.

use std::path::Path;

use belay_records::{Bundle, Indicator, IndicatorState, Receipt, canonical_json};
use belay_worktree::{Commit, GitId};
use serde_json::Value;

use super::indicators::{Document, Exhibit, signed_by};
use super::{Policy, strict_json};
use crate::bundle::{CONTEXT_KEY, Context, SIGNATURE_KEY};
use crate::signing::{Envelope, Subject};
use crate::{Error, Result, Workspace};

const SIZE_LIMIT: u64 = 128 << 20;
/// How many commits back a base is sought on which the change is the one that was closed.
const BASES_TRIED: usize = 10;

pub(super) enum Contents {
    Bundle(Box<Sealed>, Vec<Exhibit>),
    Receipt(Box<Exhibit>),
    /// Why it is neither.
    Corrupt(String),
}

/// What a bundle says about itself.
pub(super) struct Sealed {
    pub context: Context,
    pub signature: Indicator,
}

impl Workspace {
    pub(super) fn read_evidence(&self, path: &Path, policy: &Policy) -> Result<Contents> {
        let full = self.location.dir.join(path);
        let meta = full.metadata().map_err(Error::file(path))?;
        if !meta.is_file() || meta.len() > SIZE_LIMIT {
            let cause = format!(
                "{} is not a file of at most {} MiB",
                path.display(),
                SIZE_LIMIT >> 20
            );
            return Err(Error::usage(
                cause,
                "Name a bundle, as in runs/archive/add-retry.json.",
            ));
        }
        let bytes = std::fs::read(&full).map_err(Error::file(path))?;
        let document = match strict_json::parse(&bytes) {
            Ok(document) => document,
            Err(error) => {
                return Ok(Contents::Corrupt(format!(
                    "it is not whole JSON in UTF-8: {error}"
                )));
            }
        };
        if document.get("runId").is_none() {
            return read_bundle(document, policy);
        }
        Ok(match serde_json::from_value::<Receipt>(document) {
            Ok(receipt) => {
                let envelope = self
                    .receipt(receipt.run_id.as_str())
                    .ok()
                    .and_then(|stored| stored.envelope);
                Contents::Receipt(self.exhibit(receipt, envelope)?.into())
            }
            Err(error) => Contents::Corrupt(format!("it is no receipt: {error}")),
        })
    }

    /// Whether `tip` is the closed change on top of some other base.
    pub(super) fn is_same_change(
        &self,
        closed: &Context,
        tip: Commit,
        policy_at: Option<Commit>,
    ) -> Result<bool> {
        let worktree = &self.worktree;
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
        // The id leaves out where lines are, so on the base it was closed on a match means nothing.
        bases.retain(|base| Some(*base) != closed.base);
        for base in bases {
            if self
                .objects()
                .change_id(Some(worktree.commit(base)?), tip)?
                == closed.change
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn read_bundle(mut document: Value, policy: &Policy) -> Result<Contents> {
    let ours = document
        .pointer_mut(&format!("/meta/context/{CONTEXT_KEY}"))
        .and_then(Value::as_object_mut);
    let Some(ours) = ours else {
        return Ok(Contents::Corrupt(format!(
            "it has no meta.context.{CONTEXT_KEY}, so no evidence from Belay"
        )));
    };
    let envelope = ours
        .remove(SIGNATURE_KEY)
        .map(serde_json::from_value::<Envelope>);
    let context = serde_json::from_value::<Context>(Value::Object(ours.clone()));
    let mut context = match serde_json::from_value::<Bundle>(document.clone()).and(context) {
        Ok(context) => context,
        Err(error) => {
            return Ok(Contents::Corrupt(format!(
                "it is not in the form of a bundle: {error}"
            )));
        }
    };
    let signature = match envelope {
        Some(Ok(envelope)) => {
            signed_by(envelope.verify(&Subject::bundle(&document)?, &policy.signers))
        }
        _ => IndicatorState::Mismatch.because("its signature is missing or cannot be read"),
    };
    let mut exhibits = Vec::new();
    for carried in std::mem::take(&mut context.receipts) {
        exhibits.push(Exhibit {
            receipt: carried.receipt,
            envelope: Some(carried.envelope),
            inputs: Document::Present(canonical_json(&carried.inputs)?),
            result: Document::Present(canonical_json(&carried.result)?),
        });
    }
    Ok(Contents::Bundle(
        Sealed { context, signature }.into(),
        exhibits,
    ))
}
