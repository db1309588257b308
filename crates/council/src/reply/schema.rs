//! The JSON schemas of replies, in the subset that every provider enforces. Reasons come before
//! verdicts, because a model writes in that order.

use belay_records::Verdict;
use belay_records::internal::shape;
use belay_records::internal::shape::{list, of_type, text};
use serde_json::{Value, json};

use super::{Action, FixStatus, Severity, Vote};

#[derive(Debug, Clone)]
pub(crate) struct Schema {
    pub name: &'static str,
    pub value: Value,
}

impl Schema {
    pub fn review(has_earlier: bool) -> Self {
        let finding = [
            ("path", text()),
            ("line", or_null(of_type("integer"))),
            ("claim", text()),
            ("rationale", text()),
            ("category", text()),
            ("severity", one_of(Severity::NAMES)),
        ];
        let report = [("id", text()), ("status", one_of(FixStatus::NAMES))];
        let earlier = has_earlier.then(|| ("earlier", list(object(report))));
        let fields = [
            ("findings", list(object(finding))),
            ("overall", text()),
            ("read", of_type("boolean")),
        ];
        Self::new("review", earlier.into_iter().chain(fields))
    }

    pub fn judge() -> Self {
        let adjudication = vote()
            .into_iter()
            .chain([("duplicate_of", or_null(text()))]);
        let fields = [
            ("adjudications", list(object(adjudication))),
            ("ranking", list(text())),
        ];
        Self::new("judge", fields)
    }

    pub fn defense() -> Self {
        let response = [
            ("id", text()),
            ("argument", text()),
            ("action", one_of(Action::NAMES)),
            ("claim", or_null(text())),
        ];
        Self::new("defense", [("responses", list(object(response)))])
    }

    pub fn revote() -> Self {
        Self::new("revote", [("revotes", list(object(vote())))])
    }

    pub fn chair() -> Self {
        let fields = [
            ("synthesis", text()),
            ("questions", list(text())),
            ("verdict", one_of(Verdict::NAMES)),
        ];
        Self::new("chair", fields)
    }

    fn new(name: &'static str, fields: impl IntoIterator<Item = Field>) -> Self {
        Self {
            name,
            value: object(fields),
        }
    }
}

type Field = (&'static str, Value);

fn vote() -> [Field; 3] {
    [
        ("id", text()),
        ("reason", text()),
        ("verdict", one_of(Vote::NAMES)),
    ]
}

/// Providers want every field required, and no other allowed.
fn object(fields: impl IntoIterator<Item = Field>) -> Value {
    shape::closed(&Vec::from_iter(fields), &[])
}

fn one_of(names: &[&str]) -> Value {
    shape::both(text(), shape::one_of(names))
}

/// Not every provider takes a list of types.
fn or_null(schema: Value) -> Value {
    json!({ "anyOf": [schema, { "type": "null" }] })
}
