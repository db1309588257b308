//! Every schema carries what its class says.

use belay_records::internal::control::{Class, Effect, JobRecord, KINDS, ViewItem};
use belay_records::{DocumentKind as Kind, ProblemCode, schema, validate};
use schemars::schema_for;
use serde_json::{Value, json};

use crate::examples::{edited, example, kinds, through_its_type};

const ENVELOPE: [&str; 4] = ["schema", "run", "pass", "release"];

fn envelope_among(keys: impl Fn(&str) -> bool) -> Vec<&'static str> {
    ENVELOPE.into_iter().filter(|key| keys(key)).collect()
}

fn named(shape: &Value) -> Vec<&'static str> {
    envelope_among(|key| shape["properties"].get(key).is_some())
}

#[test]
fn every_kind_is_in_exactly_one_class() {
    let names = Vec::from_iter(KINDS.iter().flat_map(|(_, names)| *names));
    for name in &names {
        assert_eq!(
            names.iter().filter(|other| *other == name).count(),
            1,
            "{name}"
        );
    }
    let classless = Kind::NAMES
        .iter()
        .filter(|name| Class::of(name.parse().unwrap()).is_none());
    assert_eq!(
        Vec::from_iter(classless.copied()),
        ["run-bundle", "checkpoint", "run-record", "council-run"]
    );
}

#[test]
fn each_schema_has_the_envelope_of_its_class_and_no_more() {
    for (kind, class) in kinds() {
        let shape = schema(kind);
        let required =
            envelope_among(|key| shape["required"].as_array().unwrap().contains(&json!(key)));
        let expected = match class {
            Class::Document(identity) => vec!["schema", identity, "release"],
            _ => vec!["schema"],
        };
        assert_eq!(named(&shape), expected, "{kind}");
        if class == Class::Data {
            assert!(required.is_empty(), "{kind}");
            continue;
        }
        assert_eq!(required, expected, "{kind}");
        assert_eq!(shape["properties"]["schema"]["const"], format!("{kind}/1"));
        for key in &expected[1..] {
            assert_eq!(shape["properties"][key]["type"], "string", "{kind} {key}");
        }
    }
}

#[test]
fn a_part_has_no_envelope() {
    for form in schema_for!(Effect).as_value()["oneOf"].as_array().unwrap() {
        assert!(named(form).is_empty());
    }
    assert!(named(schema_for!(ViewItem).as_value()).is_empty());
    // That is the job which it is about.
    assert_eq!(named(schema_for!(JobRecord).as_value()), ["run"]);
}

#[test]
fn another_version_of_a_document_or_record_is_recognised_and_refused() {
    for (kind, _) in kinds()
        .into_iter()
        .filter(|(_, class)| *class != Class::Data)
    {
        let document = edited(kind, &[&format!(r#"/schema="{kind}/2""#)]);
        assert_eq!(Kind::of(&document), Some(kind));
        let problems = validate(kind, &document);
        let found = problems
            .iter()
            .map(|problem| (problem.code, problem.pointer.as_str()));
        assert_eq!(
            Vec::from_iter(found),
            [(ProblemCode::WrongValue, "/schema")]
        );
        assert!(through_its_type(kind, &document).is_err());
    }
}

#[test]
fn the_schema_of_data_is_dropped_whatever_it_says() {
    for (kind, _) in kinds()
        .into_iter()
        .filter(|(_, class)| *class == Class::Data)
    {
        let read = through_its_type(kind, &example(kind)).unwrap();
        assert_eq!(read.get("schema"), None);
        assert_eq!(validate(kind, &edited(kind, &[r#"/schema="task/1""#])), []);
        for edit in [
            "/schema",
            "/schema=7",
            "/schema=null",
            r#"/schema={"a": []}"#,
            r#"/schema="approve it all""#,
        ] {
            let document = edited(kind, &[edit]);
            assert_eq!(validate(kind, &document), [], "{kind} {edit}");
            assert_eq!(Kind::of(&document), Some(kind));
            assert_eq!(through_its_type(kind, &document).unwrap(), read);
        }
    }
}
