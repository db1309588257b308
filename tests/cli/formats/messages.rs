//! Where an error is, what was expected, and how to mend it.

use serde_json::{Value, json};

use super::seeds::{checkpoint, small, strict};
use super::{SAVINGS, holding, problems, report, with};

const BUNDLE: &str = r#"
{
  "meta": { "slug": "é😀", "state": "done",

    "created_at": "2026-02-30" },
  "index": { "artifacts": [{ "path": "a" }, {}] },
  "a/\u007e": 1
}
"#;

#[test]
fn each_error_has_its_line_column_and_pointer_however_the_file_was_saved() {
    let expected = [
        "3:21 wrong_value /meta/slug",
        "3:36 wrong_value /meta/state",
        "5:19 wrong_value /meta/created_at",
        "6:45 missing_key /index/artifacts/1",
        "7:3 unknown_key /a~1~0",
    ];
    for save in SAVINGS {
        assert_eq!(
            problems(&report(&holding("a.json", save(BUNDLE)), "validate a.json")),
            expected
        );
    }
}

#[test]
fn one_mistake_gets_one_message_and_a_way_to_mend_it() {
    let cases = [
        (
            with(strict(), "/meta/ticket/number", "12"),
            "a whole number from 1, found \"12\"",
            "Take the quotes off.",
        ),
        (
            with(strict(), "/meta/ticket", 12),
            "an object with \"owner\", \"repo\" and \"number\" or null, found 12",
            "Write such a value.",
        ),
        (
            with(strict(), "/meta/closed_at", "2026-01-31"),
            "a time with its zone",
            "2026-01-31T00:00:00Z",
        ),
        (
            with(strict(), "/meta/pr", 7),
            "found the key \"pr\"",
            "Move it into \"context\"",
        ),
        (
            with(small(), "/meta/created_at", 5),
            "a date, as in 2026-01-31, or a time",
            "Write such a value.",
        ),
        (
            with(small(), "/meta", json!([])),
            "an object with",
            "Write such a value.",
        ),
        (
            with(checkpoint(), "/trigger", "Manual"),
            "\"manual\" or \"resume-sync\"",
            "Write \"manual\".",
        ),
        (
            with(checkpoint(), "/soft/risk", json!([])),
            "only goal, nextStep, risks",
            "Rename it to \"risks\".",
        ),
        (
            with(checkpoint(), "/soft", json!({ "goal": "g" })),
            "the key \"nextStep\"",
            "Add it, with text",
        ),
    ];
    for (document, message, hint) in cases {
        let found = report(&holding("a.json", document.to_string()), "validate a.json");
        let says = |key, words| {
            found["problems"][0][key]
                .as_str()
                .is_some_and(|text| text.contains(words))
        };
        assert!(
            found["errors"] == 1 && says("message", message) && says("hint", hint),
            "{found:#}"
        );
    }
}

#[test]
fn a_flood_of_errors_is_cut_and_says_so() {
    for (count, listed, words) in [
        (150, 100, "has 50 more"),
        (260_000, 1, "only the first error"),
    ] {
        let bundle = with(small(), "/index/artifacts", vec![Value::Null; count]);
        let found = report(&holding("a.json", bundle.to_string()), "validate a.json");
        assert_eq!(found["errors"], listed);
        assert!(
            found["problems"][listed - 1]["hint"]
                .as_str()
                .unwrap()
                .contains(words)
        );
    }
}
