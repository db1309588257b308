//! What every kind carries around its content.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Token;
use crate::DocumentKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// `schema`, `release`, and its identity under this key.
    Document(&'static str),
    /// `schema` only.
    Record,
    /// None of the three.
    Part,
    /// A `schema` that readers ignore.
    Data,
}

/// Every kind of the format, those that Belay does not use too.
pub const KINDS: [(Class, &[&str]); 5] = [
    (
        Class::Document("run"),
        &["task", "result", "applied", "outcome"],
    ),
    (
        Class::Document("pass"),
        &["pass", "view-meta", "view-items"],
    ),
    (
        Class::Record,
        &[
            "facts",
            "issue-facts",
            "decision",
            "issue-decision",
            "finding",
        ],
    ),
    (
        Class::Part,
        &[
            "effect",
            "disposition",
            "coverage",
            "run-name",
            "run-record",
            "view-item",
        ],
    ),
    (
        Class::Data,
        &[
            "config",
            "hooks",
            "lifecycle",
            "authority",
            "apps",
            "rubric",
            "acceptance",
            "trial",
            "role",
            "feed",
        ],
    ),
];

impl Class {
    /// `None` for the four published formats, which have envelopes of their own.
    pub fn of(kind: DocumentKind) -> Option<Self> {
        // A receipt shares its name with a part, and no part stands alone.
        let mut standing = KINDS.iter().filter(|(class, _)| *class != Self::Part);
        let found = standing.find(|(_, names)| names.contains(&kind.as_str()));
        found.map(|(class, _)| *class)
    }
}

/// The `schema` field of the kind with this discriminant: `<kind>/1`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tag<const KIND: usize>;

impl<const KIND: usize> Tag<KIND> {
    fn text() -> String {
        format!("{}/1", DocumentKind::NAMES[KIND])
    }
}

impl<const KIND: usize> Serialize for Tag<KIND> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&Self::text())
    }
}

impl<'de, const KIND: usize> Deserialize<'de> for Tag<KIND> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if String::deserialize(deserializer)? == Self::text() {
            Ok(Self)
        } else {
            Err(de::Error::custom(format!("expected {}", Self::text())))
        }
    }
}

impl<const KIND: usize> JsonSchema for Tag<KIND> {
    fn schema_name() -> Cow<'static, str> {
        Self::text().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "const": Self::text() })
    }
}

/// The `schema` field of data. Whatever it says is dropped on reading.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ignored;

impl<'de> Deserialize<'de> for Ignored {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        de::IgnoredAny::deserialize(deserializer).map(|_| Self)
    }
}

schema_of!(
    Ignored,
    serde_json::json!({ "description": "Readers ignore it." })
);

/// The program that wrote a document, and its version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Release(Token);

impl Release {
    pub(crate) const OWN_PREFIX: &str = "belay/";

    pub fn own() -> Self {
        Self(Token::from_text(&format!(
            "{}{}",
            Self::OWN_PREFIX,
            env!("CARGO_PKG_VERSION")
        )))
    }

    pub fn is_belays(text: &str) -> bool {
        text.starts_with(Self::OWN_PREFIX)
    }
}
