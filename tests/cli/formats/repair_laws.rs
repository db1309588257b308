//! What holds for the repair of any document.

use belay_records::{DocumentKind, repair, validate};
use serde_json::Value;

use super::mutants::{Mutator, leaves};
use super::{holding, lines, seeds};

const BUNDLE: DocumentKind = DocumentKind::RunBundle;

fn is_valid(kind: DocumentKind, document: &Value) -> bool {
    validate(kind, document)
        .iter()
        .all(|problem| problem.code.is_warning())
}

fn valid_bundles(count: usize) -> Vec<Value> {
    let mut mutator = Mutator::new(BUNDLE, Vec::new());
    let mutants = std::iter::repeat_with(|| mutator.mutant());
    mutants
        .filter(|mutant| is_valid(BUNDLE, mutant))
        .take(count)
        .collect()
}

/// Each leaf under every pointer that it may have had before the repair.
fn traced(bundle: &Value) -> Vec<(Vec<String>, &Value)> {
    let trace = |(pointer, leaf): (String, _)| {
        let mut origins = vec![pointer.clone()];
        if let Some(rest) = pointer.strip_prefix("/meta/context/") {
            origins.push(format!("/meta/{rest}"));
            if let Some((_, kept)) = rest
                .strip_prefix("legacy")
                .and_then(|rest| rest.split_once('/'))
            {
                let (key, below) = kept.split_at(kept.find('/').unwrap_or(kept.len()));
                origins.push(key.replace("~1", "/").replace("~0", "~") + below);
            }
        }
        (origins, leaf)
    };
    leaves(bundle).into_iter().map(trace).collect()
}

#[test]
fn a_second_repair_changes_nothing_even_in_an_invalid_document() {
    for kind in seeds::KINDS {
        let mut mutator = Mutator::new(kind, Vec::new());
        for mutant in std::iter::repeat_with(|| mutator.mutant()).take(1000) {
            let once = repair(kind, &mutant);
            assert_eq!(once.changes.is_empty(), once.document == mutant, "{mutant}");
            assert!(
                is_valid(kind, &once.document) || !is_valid(kind, &mutant),
                "{mutant}"
            );
            let twice = repair(kind, &once.document);
            assert_eq!(
                (twice.document, twice.changes),
                (once.document, Vec::new()),
                "{mutant}"
            );
        }
    }
}

#[test]
fn each_part_becomes_strict_or_the_reason_is_given() {
    for bundle in valid_bundles(500) {
        let repair = repair(BUNDLE, &bundle);
        for part in ["meta", "index"] {
            let has_reason = repair
                .obstacles
                .iter()
                .any(|obstacle| obstacle.message.starts_with(part));
            assert_ne!(
                repair.document[part]["schema_version"] == 2.0,
                has_reason,
                "{bundle}"
            );
        }
    }
}

#[test]
fn every_value_is_kept_under_a_name_that_says_where_it_was() {
    for bundle in valid_bundles(500) {
        let after = repair(BUNDLE, &bundle).document;
        let kept = traced(&after);
        for (pointer, leaf) in leaves(&bundle) {
            let is_kept = kept
                .iter()
                .any(|(origins, value)| *value == leaf && origins.contains(&pointer));
            let was_filled =
                leaf.is_object() && after.pointer(&pointer).is_some_and(Value::is_object);
            assert!(is_kept || was_filled, "{pointer} of {bundle}");
        }
    }
}

#[test]
fn a_new_value_says_no_more_than_the_old_one_did() {
    let stem = |value: &Value| {
        value
            .as_str()
            .unwrap()
            .to_lowercase()
            .replace(['_', '-'], "")
            .replace("review", "")
    };
    for bundle in valid_bundles(500) {
        let after = repair(BUNDLE, &bundle).document;
        for (origins, new) in traced(&after) {
            if origins
                .iter()
                .any(|origin| bundle.pointer(origin) == Some(new))
            {
                continue;
            }
            let old = bundle.pointer(&origins[0]).unwrap_or(&Value::Null);
            let is_implied = match origins[0].rsplit_once('/').unwrap().1 {
                "schema_version" => new == 2,
                "tier" => new == 1 && (old.is_null() || old == "1"),
                "ticket" => new.is_null(),
                "slug" => *new == bundle["meta"]["slug"],
                "type" if new == "other" => true,
                "type" | "stage" | "produced_by" => stem(new).contains(&stem(old)),
                _ => *new == format!("{}T00:00:00Z", old.as_str().unwrap()),
            };
            assert!(is_implied, "{origins:?} of {bundle}");
        }
    }
}

#[test]
fn a_file_gets_what_the_library_gives_and_keeps_the_text_of_the_rest() {
    // Spellings that no serialiser would choose.
    let notes = r#""working_notes":"caf\u00E9 \/""#;
    let mut bundles = valid_bundles(200);
    bundles.retain(|bundle| !bundle.to_string().contains("e+"));
    bundles
        .iter_mut()
        .for_each(|bundle| bundle["working_notes"] = "café /".into());
    let indented: String = bundles
        .iter()
        .map(|bundle| format!("{bundle:#}\n\n"))
        .collect();
    let list = format!("{:#}", Value::from(bundles.clone()));
    for text in [lines(&bundles), indented, list] {
        let folder = holding("all", text.replace("café /", r"caf\u00E9 \/"));
        folder.belay("repair --write all");
        let text = folder.read("all");
        assert_eq!(
            text.replace("\": ", "\":").matches(notes).count(),
            bundles.len()
        );
        let values = serde_json::Deserializer::from_str(&text)
            .into_iter::<Value>()
            .map(Result::unwrap);
        let written = values.flat_map(|value| value.as_array().cloned().unwrap_or(vec![value]));
        assert!(written.eq(bundles.iter().map(|bundle| repair(BUNDLE, bundle).document)));
    }
}
