//! Belay's verdict against another validator's, on mutants of valid documents.
#![allow(clippy::print_stderr, reason = "--nocapture shows what was covered")]

use std::collections::BTreeSet;

use belay_records::{DocumentKind, validate};
use serde_json::Value;

use super::mutants::{Mutator, leaves};
use super::{holding, lines, report, seeds};
use crate::schemas::shared;
use crate::support::Sandbox;

fn oracle(schema: &Value) -> impl Fn(&Value) -> bool + use<> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.enable_format_assertions();
    compiler
        .add_resource("file:///schema.json", schema.clone())
        .unwrap();
    let index = compiler
        .compile("file:///schema.json", &mut schemas)
        .unwrap();
    move |document| schemas.validate(document, index).is_ok()
}

fn own_schema(kind: DocumentKind) -> Value {
    serde_json::from_str(&Sandbox::plain().belay(&format!("schema {kind}"))).unwrap()
}

/// The names that follow `keyword` in a schema, or with "enum", that it lists.
fn names(schema: &Value, keyword: &str) -> BTreeSet<String> {
    let name =
        |(pointer, leaf): (String, &Value)| match pointer.rsplit_once(&format!("/{keyword}/"))? {
            _ if keyword == "enum" => Some(leaf.as_str()?.to_owned()),
            (_, rest) => rest.split('/').next().map(String::from),
        };
    leaves(schema).into_iter().filter_map(name).collect()
}

/// Every mutant goes through the library and the printed schema, and a tenth through the binary.
fn assert_agreement(kind: DocumentKind, schema: &Value, count: usize) {
    let (is_valid, is_valid_as_printed) = (oracle(schema), oracle(&own_schema(kind)));
    let seeds = seeds::of(kind);
    assert!(
        seeds
            .iter()
            .all(|seed| is_valid(seed) && validate(kind, seed).is_empty())
    );
    let (keys, seeded) = (names(schema, "properties"), lines(&seeds));
    for key in &keys {
        assert!(seeded.contains(&format!("\"{key}\":")), "no seed has {key}");
    }

    let mut mutator = Mutator::new(
        kind,
        keys.into_iter().chain(names(schema, "enum")).collect(),
    );
    let (mut valid, mut piped) = (0, Vec::new());
    for number in 0..count {
        let mutant = mutator.mutant();
        let (expected, problems) = (is_valid(&mutant), validate(kind, &mutant));
        let verdict = problems.iter().all(|problem| problem.code.is_warning());
        assert_eq!(verdict, expected, "{problems:?} in {mutant}");
        assert_eq!(is_valid_as_printed(&mutant), expected, "{mutant}");
        assert!(
            !expected || DocumentKind::of(&mutant) == Some(kind),
            "{mutant}"
        );
        for problem in problems {
            assert!(
                mutant.pointer(&problem.pointer).is_some(),
                "{problem:?} in {mutant}"
            );
            assert!(
                !problem.message.contains("expected ,") && !problem.hint.contains("with ."),
                "{problem:?}"
            );
        }
        valid += usize::from(expected);
        // The binary reads a list item by item.
        piped.extend((number % 10 == 0 && !mutant.is_array()).then_some(mutant));
    }
    eprintln!(
        "{kind}: {valid} of {count} are valid; {} piped",
        piped.len()
    );
    assert!((count / 5..count * 4 / 5).contains(&valid));

    let found = report(
        &holding("all.jsonl", lines(&piped)),
        &format!("validate --kind {kind} all.jsonl"),
    );
    let errors = found["problems"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|problem| problem["severity"] == "error");
    let rejected: BTreeSet<_> = errors
        .map(|error| error["line"].as_u64().unwrap())
        .collect();
    assert_eq!(found["documents"], piped.len());
    for (line, mutant) in (1..).zip(&piped) {
        assert_eq!(!rejected.contains(&line), is_valid(mutant), "{mutant}");
    }
}

fn assert_agreement_with_published(kind: DocumentKind) {
    let schema = std::fs::read(shared().join(format!("formats/{kind}.schema.json")));
    let schema = serde_json::from_slice(&schema.expect("the schemas are in ../shared")).unwrap();
    assert_agreement(kind, &schema, 20_000);
}

#[test]
fn the_printed_schemas_give_the_same_verdicts() {
    for kind in seeds::KINDS {
        assert_agreement(kind, &own_schema(kind), 500);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn bundles_are_judged_as_published() {
    assert_agreement_with_published(DocumentKind::RunBundle);
}

#[test]
#[ignore = "needs ../shared"]
fn checkpoints_are_judged_as_published() {
    assert_agreement_with_published(DocumentKind::Checkpoint);
}

#[test]
#[ignore = "needs ../shared"]
fn run_records_are_judged_as_published() {
    assert_agreement_with_published(DocumentKind::RunRecord);
}

#[test]
#[ignore = "needs ../shared"]
fn council_manifests_are_judged_as_published() {
    assert_agreement_with_published(DocumentKind::CouncilRun);
}

/// boon lets the signs through, and Python refuses the leap second.
#[test]
fn times_that_validators_differ_on_follow_rfc_3339() {
    let is_valid = |time: &str| {
        validate(
            DocumentKind::Checkpoint,
            &super::with(seeds::checkpoint(), "/createdAt", time),
        )
        .is_empty()
    };
    assert!(!is_valid("2026-+1-31T09:30:00Z") && !is_valid("2026-01-31T+9:30:00Z"));
    assert!(is_valid("2016-12-31T23:59:60Z"));
}
