//! Mending a document without dropping or inventing anything.

mod bundle;
mod spelling;

use serde::Serialize;
use serde_json::Value;

use crate::validate::split;
use crate::{DocumentKind, ProblemCode};

/// A document after [`repair`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The mended document. It can still be invalid, if it lacks something that only a person knows.
    pub document: Value,
    /// What was changed.
    pub changes: Vec<Remark>,
    /// Why a part of a bundle stays in the legacy profile.
    pub obstacles: Vec<Remark>,
}

/// A sentence about one place in the original document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Remark {
    /// A JSON Pointer.
    pub pointer: String,
    /// It quotes the document, so escape it for display.
    pub message: String,
}

impl Remark {
    fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            pointer: pointer.into(),
            message: message.into(),
        }
    }
}

/// Moves each part of a bundle to the strict profile, where it can go. Every value that is replaced
/// or does not fit is kept in `meta.context.legacy`, under the pointer that it had. In the other
/// kinds, a key that says nothing and may not (a `null`, an empty `droppedMembers`) is left out.
///
/// Repairing the result changes nothing.
///
/// ```
/// use belay_records::{DocumentKind, repair};
/// use serde_json::json;
///
/// let legacy = json!({
///     "meta": { "slug": "x", "state": "active", "created_at": "2026-01-31", "updated_at": "2026-02-01", "pr": 7 },
///     "index": { "artifacts": [{ "path": "plan.md", "type": "Plan", "sha": "0123456789ab" }] },
/// });
/// let strict = repair(DocumentKind::RunBundle, &legacy).document;
/// assert_eq!(strict["meta"]["created_at"], "2026-01-31T00:00:00Z");
/// assert_eq!(strict["meta"]["context"]["pr"], 7);
/// assert_eq!(strict["meta"]["context"]["legacy"]["/index/artifacts/0/sha"], "0123456789ab");
/// assert!(repair(DocumentKind::RunBundle, &strict).changes.is_empty());
/// ```
pub fn repair(kind: DocumentKind, document: &Value) -> Repair {
    let mut repair = Repair {
        document: document.clone(),
        changes: Vec::new(),
        obstacles: Vec::new(),
    };
    match kind {
        DocumentKind::RunBundle => bundle::make_strict(&mut repair),
        _ => leave_out_blanks(kind, &mut repair),
    }
    repair
}

fn leave_out_blanks(kind: DocumentKind, repair: &mut Repair) {
    let blanks = crate::validate(kind, &repair.document)
        .into_iter()
        .filter(|problem| {
            let is_null = repair
                .document
                .pointer(&problem.pointer)
                .is_some_and(Value::is_null);
            problem.code == ProblemCode::NoneDropped || is_null && problem.is_optional
        });
    for problem in blanks.collect::<Vec<_>>() {
        if let Some(blank) = take(&mut repair.document, &problem.pointer) {
            repair.changes.push(Remark::new(
                problem.pointer,
                format!("left out, since it was {blank}"),
            ));
        }
    }
}

/// Removes a key from its object. An item of a list stays.
fn take(document: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, key) = split(pointer)?;
    document
        .pointer_mut(parent)?
        .as_object_mut()?
        .shift_remove(&key)
}

pub(crate) fn is_date(text: &str) -> bool {
    text.len() == 10
        && text.bytes().filter(|byte| *byte == b'-').count() == 2
        && text.parse::<jiff::civil::Date>().is_ok()
}
