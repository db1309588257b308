//! Functions that build JSON Schemas. A `title` says what is expected, for error messages.

use serde_json::{Map, Value, json};

/// The properties of an object, each with its name and schema.
pub type Fields<'a> = &'a [(&'a str, Value)];

/// Merges the keywords of two schemas. On a clash, the second wins.
pub fn both(mut one: Value, other: Value) -> Value {
    if let (Some(one), Value::Object(other)) = (one.as_object_mut(), other) {
        one.extend(other);
    }
    one
}

pub fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

pub fn text() -> Value {
    of_type("string")
}

pub fn non_empty_text() -> Value {
    json!({ "type": "string", "minLength": 1, "title": "text that is not empty" })
}

pub fn matching(pattern: &str, title: &str) -> Value {
    json!({ "type": "string", "pattern": pattern, "title": title })
}

pub fn time() -> Value {
    json!({ "type": "string", "format": "date-time", "title": "a time with its zone, as in 2026-01-31T09:30:00Z" })
}

pub fn at_least(minimum: u8) -> Value {
    json!({ "type": "integer", "minimum": minimum, "title": format!("a whole number from {minimum}") })
}

pub fn one_of(names: &[&str]) -> Value {
    json!({ "enum": names })
}

pub fn exactly(value: impl Into<Value>) -> Value {
    json!({ "const": value.into() })
}

/// An array of `item`.
pub fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

/// An object with any keys.
pub fn map(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

/// `shape`, which also accepts null.
pub fn or_null(mut shape: Value) -> Value {
    match shape.get_mut("enum").and_then(Value::as_array_mut) {
        Some(names) => names.push(Value::Null),
        None => shape["type"] = json!([shape["type"], "null"]),
    }
    shape
}

/// An object that may have other keys too.
pub fn open(required: Fields<'_>, optional: Fields<'_>) -> Value {
    let names: Vec<_> = required.iter().map(|(name, _)| *name).collect();
    let fields = required.iter().chain(optional);
    let properties: Map<_, _> = fields
        .map(|(name, shape)| ((*name).to_owned(), shape.clone()))
        .collect();
    json!({ "type": "object", "required": names, "properties": properties })
}

/// An object that may have no other keys.
pub fn closed(required: Fields<'_>, optional: Fields<'_>) -> Value {
    both(
        open(required, optional),
        json!({ "additionalProperties": false }),
    )
}

/// A conditional schema: `then` applies to an object whose `key` has this value.
pub fn when(key: &str, value: impl Into<Value>, then: Value) -> Value {
    json!({ "if": { "required": [key], "properties": { key: exactly(value) } }, "then": then })
}

/// A field that is text or null.
pub fn maybe(name: &str) -> (&str, Value) {
    (name, or_null(text()))
}
