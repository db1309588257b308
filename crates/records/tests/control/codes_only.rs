//! No schema has room for prose, but for an effect's body and an item's title.

use belay_records::internal::control::Class;
use belay_records::{DocumentKind as Kind, schema};
use serde_json::{Value, json};

use crate::examples::kinds;

/// The keywords that the walker follows, or knows to let no text in.
const KNOWN: &str = "$id $schema additionalProperties allOf const default description enum format if items \
    maxItems maxLength maximum minItems minimum pattern properties required then title type";

/// The places in a document that `shape` lets hold any text.
fn free_text(shape: &Value, at: &str) -> Vec<String> {
    let keywords = shape
        .as_object()
        .into_iter()
        .flatten()
        .map(|(keyword, _)| keyword);
    let is_followed = keywords
        .into_iter()
        .all(|keyword| KNOWN.split(' ').any(|known| known == keyword));
    let is_code = ["enum", "const", "pattern"]
        .iter()
        .any(|key| shape.get(key).is_some())
        || shape["format"] == "date-time";
    if is_code || *shape == false || shape["properties"]["schema"]["const"] == "finding/1" {
        return Vec::new();
    }
    let may_be = |name: &str| match &shape["type"] {
        Value::Null => true,
        Value::Array(names) => names.contains(&json!(name)),
        one => one == name,
    };
    if may_be("string") || !is_followed {
        return vec![at.to_owned()];
    }
    let mut found = Vec::new();
    for (key, field) in shape["properties"].as_object().into_iter().flatten() {
        found.extend(free_text(field, &format!("{at}/{key}")));
    }
    let cases = shape["allOf"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([shape]);
    let forms = Vec::from_iter(
        cases.filter_map(|case| case.get("then").or((case != shape).then_some(case))),
    );
    found.extend(forms.iter().flat_map(|form| free_text(form, at)));
    // An object that chooses among forms is closed by each of them.
    if may_be("object") && forms.is_empty() && shape["additionalProperties"] != false {
        found.push(format!("{at}/*"));
    }
    if may_be("array") {
        found.extend(free_text(&shape["items"], &format!("{at}/*")));
    }
    found.dedup();
    found
}

#[test]
fn only_a_body_and_a_title_are_free() {
    for (kind, class) in kinds() {
        let expected: &[&str] = match kind {
            Kind::Result => &["/effects/*/body"],
            Kind::ViewItems => &["/items/*/untrusted/title"],
            // It is dropped on reading.
            _ if class == Class::Data => &["/schema"],
            _ => &[],
        };
        assert_eq!(free_text(&schema(kind), ""), expected, "{kind}");
    }
}

#[test]
fn the_walker_finds_free_text_wherever_it_is_planted() {
    let deep =
        "/then/properties/items/items/properties/facts/properties/item/allOf/1/then/properties";
    for (planted, below) in [
        (json!({ "type": "string" }), ""),
        (
            json!({ "type": ["string", "null"], "maxLength": 80, "format": "uri" }),
            "",
        ),
        (json!(true), ""),
        (json!({ "$ref": "#/$defs/Note" }), ""),
        (
            json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] }),
            "",
        ),
        (json!({ "type": "object" }), "/*"),
        (json!({ "type": "array" }), "/*"),
        (
            json!({ "type": "array", "items": { "type": "string" } }),
            "/*",
        ),
    ] {
        let mut shape = schema(Kind::Pass);
        shape.pointer_mut(deep).unwrap()["note"] = planted;
        assert_eq!(
            free_text(&shape, ""),
            [format!("/items/*/facts/item/note{below}")]
        );
    }
}
