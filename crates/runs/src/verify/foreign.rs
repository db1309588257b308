//! Artifacts from a folder, and the claims of receipts that another program wrote.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use belay_records::IndicatorState::{Mismatch, Unavailable, Verified};
use belay_records::{ArtifactRef, Claim, Hasher, Indicator};
use serde_json::Value;

use super::indicators::{Document, Exhibit};
use crate::evidence::{INPUTS, RESULT};
use crate::{Error, Result, documents, text};

/// A larger artifact is measured, and not searched for statuses.
const DOCUMENT_LIMIT: u64 = 64 << 20;

/// The files below a folder, by the last 64 hex digits of their paths: `HEX`, `HEX.json`,
/// `sha256/HEX` and `HE/X…` are all found.
pub(super) struct Blobs(BTreeMap<String, PathBuf>);

impl Blobs {
    pub fn in_folder(dir: &Path, given: &Path) -> Result<Self> {
        fs::read_dir(dir).map_err(Error::file(given))?;
        let files = walkdir::WalkDir::new(dir)
            .max_depth(4)
            .into_iter()
            .flatten();
        let by_digest = files
            .map(walkdir::DirEntry::into_path)
            .filter(|path| path.is_file())
            .filter_map(|path| {
                let stem = path
                    .strip_prefix(dir)
                    .ok()?
                    .with_extension("")
                    .to_str()?
                    .replace('/', "");
                Some((
                    stem.get(stem.len().checked_sub(64)?..)?
                        .to_ascii_lowercase(),
                    path,
                ))
            });
        Ok(Self(by_digest.collect()))
    }

    /// Gives `exhibit` the artifacts that are here. They outrank the store's.
    pub fn lend_to(&self, exhibit: &mut Exhibit) -> Result<()> {
        for (name, artifact) in exhibit.receipt.artifacts.clone() {
            let Some(path) = self.0.get(&artifact.digest.to_string()) else {
                continue;
            };
            let is_intact = is_intact(path, &artifact).map_err(Error::file(path))?;
            let document = match is_intact {
                true if artifact.size > DOCUMENT_LIMIT => Document::Absent,
                true => Document::Present(fs::read(path).map_err(Error::file(path))?),
                false => Document::Damaged,
            };
            match (name.as_str(), document) {
                (INPUTS, document) => exhibit.inputs = document,
                (RESULT, document) => exhibit.result = document,
                (_, Document::Present(bytes)) => exhibit
                    .other_documents
                    .extend(documents::parse_bytes(&bytes)),
                _ => {}
            }
            exhibit.lent.insert(name, is_intact);
        }
        Ok(())
    }
}

fn is_intact(path: &Path, artifact: &ArtifactRef) -> io::Result<bool> {
    let (mut file, mut hasher) = (File::open(path)?, Hasher::default());
    Ok(file.metadata()?.len() == artifact.size
        && io::copy(&mut file, &mut hasher)? == artifact.size
        && hasher.finish() == artifact.digest)
}

/// The format does not say which artifact is the result document. It is the one called `result`, or
/// else the one that has the addresses.
pub(super) fn proof(exhibit: &Exhibit) -> Indicator {
    let claims = &exhibit.receipt.result.results;
    if !claims.iter().any(|claim| !claim.fields.is_empty()) {
        return Unavailable.because("it states no status");
    }
    if let Some(other) = claims.iter().find(|claim| pointer_of(claim).is_none()) {
        return Unavailable.because(format!(
            "the address {:?} is no JSON Pointer",
            text::one_line(&other.address, 80)
        ));
    }
    let named = exhibit.intact(RESULT).and_then(documents::parse_bytes);
    let has_any = |document: &&Value| {
        claims.iter().any(|claim| {
            pointer_of(claim)
                .and_then(|at| document.pointer(at))
                .is_some()
        })
    };
    let is_all_here = exhibit.lent.len() == exhibit.receipt.artifacts.len()
        && exhibit.lent.values().all(|is_intact| *is_intact);
    let candidates: Vec<_> = match (&named, &exhibit.result) {
        (Some(document), _) => vec![document],
        (None, Document::Damaged) => {
            return Mismatch.because("its result document is not the one it names");
        }
        _ if exhibit.receipt.artifacts.contains_key(RESULT) => Vec::new(),
        _ => exhibit.other_documents.iter().filter(has_any).collect(),
    };
    let objections = candidates
        .iter()
        .map(|document| claims.iter().find_map(|claim| objection(claim, document)));
    match objections.min() {
        Some(None) => Verified.because("every status is in the result document"),
        Some(Some(objection)) if named.is_some() || is_all_here => Mismatch.because(objection),
        _ => Unavailable.because("no result document is at hand; give its folder with --blobs"),
    }
}

fn pointer_of(claim: &Claim) -> Option<&str> {
    let pointer = claim.address.strip_prefix('#').unwrap_or(&claim.address);
    (pointer.is_empty() || pointer.starts_with('/')).then_some(pointer)
}

/// The address is that of the status itself, or of the object that has it. A claim may add labels
/// of its own, but must share something with the document, and may contradict nothing.
fn objection(claim: &Claim, document: &Value) -> Option<String> {
    let (address, fields) = (&claim.address, &claim.fields);
    let Some(found) = pointer_of(claim).and_then(|pointer| document.pointer(pointer)) else {
        return Some(format!("the result has nothing at {address}"));
    };
    let is_status = |field: &str| field.to_ascii_lowercase().ends_with("status");
    let agrees = match found.as_object() {
        Some(object) => {
            let is_borne_out = |(field, claimed): (&String, &Value)| {
                object
                    .get(field)
                    .map_or(!is_status(field), |there| there == claimed)
            };
            fields.iter().all(is_borne_out) && fields.keys().any(|field| object.contains_key(field))
        }
        None => {
            fields.values().any(|claimed| claimed == found)
                && fields
                    .iter()
                    .all(|(field, claimed)| !is_status(field) || claimed == found)
        }
    };
    (!agrees && !fields.is_empty()).then(|| {
        format!(
            "it says {} at {address}, where the result has {found}",
            Value::from(fields.clone())
        )
    })
}

/// Belay does not know what another program's statuses mean, so it only repeats them.
pub(super) fn statuses(exhibit: &Exhibit) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for status in exhibit
        .receipt
        .result
        .results
        .iter()
        .filter_map(|claim| claim.fields.get("status"))
    {
        *counts.entry(status.to_string()).or_default() += 1;
    }
    let counts: Vec<_> = counts
        .iter()
        .map(|(status, count)| format!("{status} ({count})"))
        .collect();
    let stated = if counts.is_empty() {
        "none".to_owned()
    } else {
        text::list_within(&counts, 6, 40)
    };
    let producer = text::one_line(&exhibit.receipt.producer.name, 60);
    format!(
        "{} is from {producer}, whose statuses Belay does not judge: {stated}",
        exhibit.receipt.run_id
    )
}
