//! Belay's own JSON Schemas of the formats, built from its codes.
//!
//! They choose between forms with `if`, never with `oneOf`, so that each error has one cause.

mod bundle;
mod checkpoint;
mod council;
mod receipt;
mod shape;

use serde_json::{Value, json};

use crate::DocumentKind;

/// The JSON Schema (draft 2020-12) of a kind. With formats asserted, it accepts exactly what
/// [`validate`](crate::validate) finds no error in.
///
/// ```
/// use belay_records::{DocumentKind, schema};
///
/// assert_eq!(schema(DocumentKind::Checkpoint)["required"][0], "id");
/// ```
pub fn schema(kind: DocumentKind) -> Value {
    let (description, shape) = match kind {
        DocumentKind::RunBundle => (
            "A closed run, committed as runs/archive/SLUG.json.",
            bundle::bundle(),
        ),
        DocumentKind::Checkpoint => ("One step of a run.", checkpoint::checkpoint()),
        DocumentKind::RunRecord => (
            "One stored execution, with five separate indicators.",
            receipt::receipt(),
        ),
        DocumentKind::CouncilRun => ("The manifest of one round of review.", council::manifest()),
    };
    let heading = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": format!("urn:belay:schema:{kind}"),
        "description": description,
    });
    shape::both(heading, shape)
}
