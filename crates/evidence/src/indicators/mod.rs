//! Recomputing a receipt's five indicators: bytes, inputs, replay, proof and producer.

pub mod blobs;
pub mod foreign;
pub mod kept;
pub mod policy;
pub mod replay;

use std::collections::BTreeMap;

use belay_history::config::checks::{Check, CheckName};
use belay_history::repo::Repo;
use belay_records::IndicatorState::{Mismatch, Unavailable, Verified};
use belay_records::internal::text::list_within;
use belay_records::{ArtifactRef, Indicator, Indicators, Receipt};
use belay_worktree::Snapshot;
use serde_json::Value;

use self::policy::Policy;
use crate::receipt::documents::{InputsDocument, Outcome, ResultDocument};
use crate::receipt::{self, INPUTS, OUTPUT, PRODUCER, RESULT, StoredReceipt};
use crate::signing::envelope::{Envelope, Signed, Subject};
use crate::{Error, Result, inputs};

/// A receipt with whatever of its artifacts is at hand.
pub struct ReceiptWithArtifacts {
    pub receipt: Receipt,
    pub envelope: Option<Envelope>,
    pub inputs: Document,
    pub result: Document,
    /// The artifacts that were found in a folder, and whether each is intact.
    pub found_in_folder: BTreeMap<String, bool>,
    /// Those artifacts from the folder that are JSON, other than `inputs` and `result`.
    pub other_documents: Vec<Value>,
}

/// A receipt's `inputs` or `result` document, as it was found.
pub enum Document {
    Present(Vec<u8>),
    Absent,
    Damaged,
}

impl ReceiptWithArtifacts {
    /// A receipt with none of its artifacts loaded.
    pub fn bare(receipt: Receipt, envelope: Option<Envelope>) -> Self {
        Self {
            receipt,
            envelope,
            inputs: Document::Absent,
            result: Document::Absent,
            found_in_folder: BTreeMap::new(),
            other_documents: Vec::new(),
        }
    }

    /// Whether another program wrote the receipt. Those are checked less strictly, so a changed
    /// producer name alone is not enough.
    pub fn is_foreign(&self) -> bool {
        let has_our_id = || {
            let mut ours = self.receipt.clone();
            PRODUCER.clone_into(&mut ours.producer.name);
            ours.computed_id().is_ok_and(|id| id == ours.run_id)
        };
        self.receipt.producer.name != PRODUCER
            && self.envelope.is_none()
            && self.inputs_document().is_none()
            && !has_our_id()
    }

    /// The bytes of the document `name`, if they have the digest and size that the receipt states.
    pub fn intact(&self, name: &str) -> Option<&[u8]> {
        let Document::Present(bytes) = self.document(name) else {
            return None;
        };
        (self.receipt.artifacts.get(name) == Some(&ArtifactRef::of(bytes))).then_some(bytes)
    }

    fn document(&self, name: &str) -> &Document {
        if name == INPUTS {
            &self.inputs
        } else {
            &self.result
        }
    }

    fn inputs_document(&self) -> Option<InputsDocument> {
        serde_json::from_slice(self.intact(INPUTS)?).ok()
    }

    pub(super) fn result_document(&self) -> Option<ResultDocument> {
        serde_json::from_slice(self.intact(RESULT)?).ok()
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.result_document().map(|result| result.status)
    }

    /// The declared check that the receipt names.
    pub fn check(&self) -> Option<CheckName> {
        let route = &self.receipt.route;
        if !receipt::is_check_route(route.kind) {
            return None;
        }
        route.more.get("check")?.as_str()?.parse().ok()
    }
}

/// Loads a receipt's `inputs` and `result` documents from the store.
pub fn with_artifacts(
    repo: &Repo,
    receipt: Receipt,
    envelope: Option<Envelope>,
) -> Result<ReceiptWithArtifacts> {
    let load = |name| match receipt::artifact(repo, &receipt, name) {
        Ok(found) => Ok(found.map_or(Document::Absent, Document::Present)),
        Err(Error::History(belay_history::Error::Store(belay_store::Error::Damaged(_)))) => {
            Ok(Document::Damaged)
        }
        Err(error) => Err(error),
    };
    let inputs = load(INPUTS)?;
    let result = load(RESULT)?;
    Ok(ReceiptWithArtifacts {
        inputs,
        result,
        ..ReceiptWithArtifacts::bare(receipt, envelope)
    })
}

pub fn with_stored_artifacts(repo: &Repo, stored: StoredReceipt) -> Result<ReceiptWithArtifacts> {
    with_artifacts(repo, stored.receipt, stored.envelope)
}

/// Computes every indicator but `replay`, against the content `subject`.
pub fn indicators(
    repo: &Repo,
    loaded: &ReceiptWithArtifacts,
    policy: &Policy,
    subject: &Snapshot,
) -> Result<Indicators> {
    Ok(Indicators {
        bytes: bytes(repo, loaded)?,
        inputs: same_inputs(repo, loaded, policy, subject)?,
        replay: belay_records::IndicatorState::NotChecked.because("--replay runs it again"),
        proof: if loaded.is_foreign() {
            foreign::proof(loaded)
        } else {
            proof(loaded)?
        },
        producer: match &loaded.envelope {
            Some(envelope) => {
                signed_by(envelope.verify(&Subject::receipt(&loaded.receipt)?, &policy.signers))
            }
            None => Unavailable.because("it has no signature"),
        },
    })
}

fn bytes(repo: &Repo, loaded: &ReceiptWithArtifacts) -> Result<Indicator> {
    let receipt = &loaded.receipt;
    let mut absent = Vec::new();
    for (name, artifact) in &receipt.artifacts {
        let is_intact = match (name.as_str(), loaded.document(name)) {
            _ if loaded.found_in_folder.contains_key(name) => {
                loaded.found_in_folder.get(name).copied()
            }
            (INPUTS | RESULT, Document::Absent) => None,
            (INPUTS | RESULT, _) => Some(loaded.intact(name).is_some()),
            (OUTPUT, _) => repo
                .store()
                .measure_output(&artifact.digest)
                .ok()
                .flatten()
                .map(|found| found == *artifact),
            _ => None,
        };
        match is_intact {
            Some(true) => {}
            Some(false) => {
                return Ok(
                    Mismatch.because(format!("its {name} ({:.12}) has changed", artifact.digest))
                );
            }
            None => absent.push(name),
        }
    }
    Ok(
        if !loaded.is_foreign() && receipt.computed_id()? != receipt.run_id {
            Mismatch.because("its id is not that of its content")
        } else if !absent.is_empty() {
            Unavailable.because(format!(
                "not at hand: its {}; the rest is intact",
                list_within(&absent, 5, 40)
            ))
        } else if receipt.artifacts.is_empty() {
            Unavailable.because("it names no artifact")
        } else if loaded.is_foreign() {
            Verified.because(
                "every artifact has its digest and size; another producer's id is not recomputed",
            )
        } else {
            Verified.because("every artifact has its digest and size")
        },
    )
}

fn same_inputs(
    repo: &Repo,
    loaded: &ReceiptWithArtifacts,
    policy: &Policy,
    subject: &Snapshot,
) -> Result<Indicator> {
    let Some(recorded) = loaded.inputs_document() else {
        return Ok(Unavailable.because(if loaded.is_foreign() {
            "another producer's cannot be compared; `--require bytes,proof` does without them"
        } else {
            "its inputs document is missing or damaged"
        }));
    };
    let receipt = &loaded.receipt;
    let is = |map: &serde_json::Map<_, _>, key: &str, value: Value| map.get(key) == Some(&value);
    if !is(&receipt.links, "tree", recorded.tree.to_string().into())
        || !is(
            &receipt.route.more,
            "check",
            serde_json::to_value(&recorded.check)?,
        )
    {
        return Ok(Mismatch.because("the receipt names another tree or check than its inputs do"));
    }
    if !recorded.unpinned.is_empty() {
        return Ok(Unavailable.because(format!(
            "they were not pinned: {}",
            list_within(&recorded.unpinned, 3, 90)
        )));
    }
    let declared = policy.declared(loaded.check().as_ref());
    let as_recorded = Check::new(None, recorded.definition.clone(), &policy.reports);
    let present = inputs::inputs(repo, declared.unwrap_or(&as_recorded), subject)?;
    Ok(if !present.unpinned.is_empty() {
        Unavailable.because(format!(
            "they cannot be pinned here: {}",
            list_within(&present.unpinned, 3, 90)
        ))
    } else if inputs::inputs(repo, &as_recorded, subject)?.narrowed != recorded.narrowed {
        Mismatch.because(format!(
            "it ran on other content: tree {:.12}",
            recorded.tree
        ))
    } else if declared.is_some() && present.digest != recorded.digest {
        Mismatch.because(format!("{} defines the check differently", policy.source))
    } else {
        Verified.because(format!("the same content: tree {:.12}", recorded.narrowed))
    })
}

fn proof(loaded: &ReceiptWithArtifacts) -> Result<Indicator> {
    let document = loaded
        .intact(RESULT)
        .and_then(|bytes| serde_json::from_slice::<Value>(bytes).ok());
    let Some(document) = document else {
        return Ok(match loaded.result {
            Document::Absent => Unavailable.because("its result document is missing"),
            _ => Mismatch.because("its result document is not the one it names"),
        });
    };
    let results = &loaded.receipt.result;
    for claim in &results.results {
        let found = document.pointer(&claim.address).unwrap_or(&Value::Null);
        if let Some((field, claimed)) = claim
            .fields
            .iter()
            .find(|(field, claimed)| found.get(field) != Some(claimed))
        {
            let address = format!("{}/{field}", claim.address);
            return Ok(Mismatch.because(format!(
                "it says {claimed} at {address}, where the result has {}",
                found[field]
            )));
        }
    }
    let hash = loaded
        .result_document()
        .map(|result| result.hash())
        .transpose()?;
    Ok(if hash.is_none() || hash != results.result_hash {
        Mismatch.because("its resultHash is not that of its result")
    } else if !results
        .results
        .iter()
        .any(|claim| claim.fields.contains_key("status"))
    {
        Unavailable.because("it states no status")
    } else {
        Verified.because("every status is in the result document")
    })
}

/// The `producer` indicator for the result of checking a signature.
pub fn signed_by(signed: Signed) -> Indicator {
    match signed {
        Signed::Listed(principals) => Verified.because(format!("signed by {principals}")),
        Signed::Unlisted(key) => {
            Unavailable.because(format!("signed by a key that is not listed: {key}"))
        }
        Signed::Bad(why) => Mismatch.because(why),
    }
}
