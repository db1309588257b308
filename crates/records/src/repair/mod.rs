//! Repairs a document without dropping or inventing anything.

mod bundle;
mod spelling;

use serde::Serialize;
use serde_json::Value;

use crate::validate::{is_huge, split};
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
    /// What happened there. It quotes the document, so escape it for display.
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
/// or does not fit is kept in `meta.context.legacy`, under the pointer that it had. In every
/// kind, a key that says nothing and may not (a `null`, an empty `droppedMembers`) is left out.
///
/// Repairing the result changes nothing. A document that is too large for
/// [`validate`](crate::validate) to find all its errors stays as it is.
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
    if !is_huge(kind, document) {
        leave_out_blanks(kind, &mut repair);
    }
    if kind == DocumentKind::RunBundle {
        bundle::make_strict(&mut repair);
    }
    repair
}

fn leave_out_blanks(kind: DocumentKind, repair: &mut Repair) {
    let is_null = |pointer| repair.document.pointer(pointer).is_some_and(Value::is_null);
    let problems = crate::validate(kind, &repair.document);
    let blanks = problems.iter().filter(|problem| {
        problem.code == ProblemCode::NoneDropped || problem.is_optional && is_null(&problem.pointer)
    });
    let blanks = blanks.map(|problem| problem.pointer.clone()).collect();
    for (pointer, blank) in take(&mut repair.document, blanks) {
        let message = format!("left out, since it was {blank}");
        repair.changes.push(Remark::new(pointer, message));
    }
}

/// Removes the keys at `pointers`, and returns them with their values. An item of a list stays.
fn take(document: &mut Value, pointers: Vec<String>) -> Vec<(String, Value)> {
    let take_one = |pointer: String| {
        let (parent, key) = split(&pointer)?;
        let object = document.pointer_mut(parent)?.as_object_mut()?;
        let value = object.shift_remove(&key)?;
        Some((pointer, value))
    };
    // From the end, since removing a key moves all those after it.
    let mut taken: Vec<_> = pointers.into_iter().rev().filter_map(take_one).collect();
    taken.reverse();
    taken
}

pub(crate) fn is_date(text: &str) -> bool {
    text.len() == 10
        && text.bytes().filter(|byte| *byte == b'-').count() == 2
        && text.parse::<jiff::civil::Date>().is_ok()
}
