//! Checking the claims of receipts that another program wrote.

use std::collections::BTreeMap;

use belay_documents::document;
use belay_records::IndicatorState::{Mismatch, Unavailable, Verified};
use belay_records::internal::text;
use belay_records::{CaptureState, Claim, Indicator, canonical_json};
use serde_json::Value;

use super::{Document, ReceiptWithArtifacts};
use crate::receipt::RESULT;

/// The `proof` indicator of another program's receipt. The format does not say which artifact is
/// the result document, so it is the one called `result`, or else one with the addresses.
pub(super) fn proof(loaded: &ReceiptWithArtifacts) -> Indicator {
    let receipt = &loaded.receipt;
    let claims = &loaded.receipt.result.results;
    if claims.iter().all(|claim| claim.fields.is_empty()) {
        return Unavailable.because("it states no status");
    }
    let not_at_hand =
        Unavailable.because("no result document is at hand; give its folder with --blobs");
    if receipt.artifacts.contains_key(RESULT) {
        return match (
            loaded.intact(RESULT).map(document::parse_bytes),
            &loaded.result,
        ) {
            (Some(Some(document)), _) => judge_all(claims, &document),
            (Some(None), _) => Unavailable.because("its result document is not JSON"),
            (None, Document::Absent) => not_at_hand,
            (None, _) => Mismatch.because("its result document is not the one it names"),
        };
    }
    // With an artifact missing, that could be the result, and one here only the expected outcome.
    if !receipt
        .artifacts
        .keys()
        .all(|name| loaded.found_in_folder.get(name) == Some(&true))
    {
        return not_at_hand;
    }
    let has_any = |document: &&Value| {
        let mut pointers = claims.iter().filter_map(pointer_of);
        pointers.any(|pointer| document.pointer(pointer).is_some())
    };
    let candidates = loaded.other_documents.iter().filter(has_any);
    let mut verdicts = candidates.map(|document| judge_all(claims, document));
    match verdicts.next() {
        None => Unavailable.because("no artifact has its addresses, read as JSON Pointers"),
        Some(first) if verdicts.all(|other| other.state == first.state) => first,
        Some(_) => {
            Unavailable.because("its artifacts disagree, and it does not say which is the result")
        }
    }
}

/// Checks every claim against `document`. One mismatch outweighs any that cannot be checked.
fn judge_all(claims: &[Claim], document: &Value) -> Indicator {
    let stated = claims.iter().filter(|claim| !claim.fields.is_empty());
    let problems = stated.filter_map(|claim| problem_with(claim, document));
    let gravest = problems.min_by_key(|problem| problem.state != Mismatch);
    gravest.unwrap_or_else(|| Verified.because("every status is in the result document"))
}

/// The claim's address as a JSON Pointer. A URI fragment with `%` is refused, since its writer may
/// not have meant that as an escape.
fn pointer_of(claim: &Claim) -> Option<&str> {
    let fragment = claim
        .address
        .strip_prefix('#')
        .filter(|rest| !rest.contains('%'));
    let pointer = fragment.unwrap_or(&claim.address);
    (pointer.is_empty() || pointer.starts_with('/')).then_some(pointer)
}

/// Why `document` does not confirm `claim`, if it does not. The address is that of the status, or
/// of the object that has it. A claim may have fields that the document lacks only beside one that
/// is called a status: otherwise any of them could be the status.
fn problem_with(claim: &Claim, document: &Value) -> Option<Indicator> {
    let address = text::one_line(&claim.address, 80);
    let fields = &claim.fields;
    let Some(pointer) = pointer_of(claim) else {
        return Some(Unavailable.because(format!("the address {address:?} is no JSON Pointer")));
    };
    let Some(found) = document.pointer(pointer) else {
        return Some(Mismatch.because(format!("the result has nothing at {address}")));
    };
    let is_status = |field: &str| field.to_ascii_lowercase().ends_with("status");
    let mut unknown = None;
    for (field, claimed) in fields {
        let there = match found {
            Value::Object(object) => object.get(field),
            _ => Some(found)
                .filter(|_| fields.len() == 1 || is_status(field) || is_same(found, claimed)),
        };
        match there {
            Some(there) if is_same(there, claimed) => {}
            None if !is_status(field) => unknown = Some(field),
            _ => {
                let [claimed, found] = [claimed, there.unwrap_or(found)]
                    .map(|value| text::one_line(&value.to_string(), 80));
                let field = text::one_line(field, 40);
                return Some(Mismatch.because(format!(
                    "its {field} at {address} is {claimed}, where the result has {found}"
                )));
            }
        }
    }
    let field = text::one_line(
        unknown.filter(|_| !fields.keys().any(|field| is_status(field)))?,
        40,
    );
    Some(Unavailable.because(format!("the result has no {field} at {address}")))
}

/// Compares JSON values. `1.0` equals `1`, and whole numbers are not rounded.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if !one.is_f64() && !other.is_f64() => {
            one == other
        }
        _ => canonical_json(one)
            .is_ok_and(|one| canonical_json(other).is_ok_and(|other| one == other)),
    }
}

/// A sentence that counts another program's statuses. Belay does not know what they mean.
pub fn statuses(loaded: &ReceiptWithArtifacts) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for status in loaded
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
    let producer = text::one_line(&loaded.receipt.producer.name, 60);
    let capture = match loaded.receipt.capture.state {
        CaptureState::Complete => String::new(),
        other => format!("; its capture is {other}"),
    };
    format!(
        "{} is from {producer}, whose statuses Belay does not judge: {stated}{capture}",
        loaded.receipt.run_id
    )
}
