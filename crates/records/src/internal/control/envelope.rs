//! The envelope of a control document: its `schema`, `release` and id fields.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Token;
use crate::DocumentKind;

/// Which envelope fields a kind of document has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// It has `schema`, `release`, and an id under this key.
    Document(&'static str),
    /// It has only `schema`.
    Record,
    /// It has none of the three, and occurs only inside another document.
    Part,
    /// It is configuration data, whose `schema` readers ignore.
    Data,
}

/// The kinds in each class, including those that Belay does not use.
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
    /// The class of `kind`. Returns `None` for the four published formats, which have envelopes of
    /// their own.
    pub fn of(kind: DocumentKind) -> Option<Self> {
        // Skip the parts: none stands alone, and one shares the name `run-record` with a receipt.
        let mut standalone = KINDS.iter().filter(|(class, _)| *class != Self::Part);
        let found = standalone.find(|(_, names)| names.contains(&kind.as_str()));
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

/// The `schema` field of a [`Class::Data`] document. Its value is dropped on reading.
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

    /// This version of Belay.
    pub fn own() -> Self {
        Self(Token::from_text(&format!(
            "{}{}",
            Self::OWN_PREFIX,
            env!("CARGO_PKG_VERSION")
        )))
    }

    /// Whether `text` is the release of any version of Belay.
    pub fn is_from_belay(text: &str) -> bool {
        text.starts_with(Self::OWN_PREFIX)
    }
}
