//! Belay's own JSON Schemas of the formats, built from its codes.
//!
//! They choose between forms with `if`, never with `oneOf`, so that each error has one cause.

mod bundle;
mod checkpoint;
mod control;
mod council;
mod receipt;

use serde_json::{Value, json};

use crate::DocumentKind;
use crate::internal::{control as kinds, shape};

/// The JSON Schema (draft 2020-12) of a kind. With formats asserted, it accepts exactly what
/// [`validate`](crate::validate) finds no error in, apart from a
/// [broken rule](crate::ProblemCode::BrokenRule).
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
        DocumentKind::Task => ("What a Role is given.", control::written::<kinds::Task>()),
        DocumentKind::Result => ("What a Role returns.", control::read::<kinds::RoleResult>()),
        DocumentKind::Applied => (
            "What came of a Result's effects.",
            control::written::<kinds::Applied>(),
        ),
        DocumentKind::Outcome => ("How a job ended.", control::written::<kinds::Outcome>()),
        DocumentKind::Pass => (
            "What the kernel was given, and what it decided.",
            control::pass(),
        ),
        DocumentKind::ViewMeta => (
            "What the feed says of a pass as a whole.",
            control::written::<kinds::ViewMeta>(),
        ),
        DocumentKind::ViewItems => ("The feed.", control::written::<kinds::ViewItems>()),
        DocumentKind::Facts => (
            "What the kernel is told of one item.",
            control::written::<kinds::Facts>(),
        ),
        DocumentKind::Decision => (
            "What it says of one item.",
            control::written::<kinds::Decision>(),
        ),
        DocumentKind::Finding => (
            "A defect, as it was posted.",
            control::written::<kinds::Finding>(),
        ),
        DocumentKind::Role => ("The manifest of a Role.", control::read::<kinds::Role>()),
        DocumentKind::Feed => (
            "Who acts next, and what a person is asked.",
            control::read::<kinds::Feed>(),
        ),
        DocumentKind::Lifecycle => (
            "The states of an item, and who moves it on.",
            control::read::<kinds::Lifecycle>(),
        ),
    };
    let heading = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": format!("urn:belay:schema:{kind}"),
        "description": description,
    });
    shape::both(heading, shape)
}
