//! What a schema cannot say.

use serde_json::json;

use super::seeds::{checkpoint, council, legacy, receipt, strict};
use super::{holding, report, with};

#[test]
fn each_doubt_is_a_warning_and_with_strict_an_error() {
    let cases = [
        ("slugs_differ", strict(), "/index/slug", json!("other")),
        (
            "rounds_differ",
            strict(),
            "/review_history/0/rounds",
            json!(3),
        ),
        (
            "verdicts_differ",
            strict(),
            "/review_history/0/final_verdict",
            json!("FAIL"),
        ),
        ("future_version", legacy(), "/meta/schema_version", json!(3)),
        (
            "future_version",
            legacy(),
            "/index/schema_version",
            json!(3),
        ),
        (
            "server_both_ways",
            council(),
            "/sharedServerUnavailable",
            json!({ "error": "busy" }),
        ),
        ("none_dropped", council(), "/droppedMembers", json!([])),
        (
            "stray_confidence",
            with(checkpoint(), "/trigger", "manual"),
            "/confidence",
            json!(1),
        ),
        ("critic_off_bench", council(), "/critic", json!("oak")),
        (
            "complete_but_missing",
            receipt(),
            "/capture/state",
            json!("complete"),
        ),
    ];
    for (code, seed, pointer, value) in cases {
        let folder = holding("a.json", with(seed, pointer, value).to_string());
        for (flag, severity) in [("", "warning"), ("--strict", "error")] {
            let found = report(&folder, &format!("validate {flag} a.json"));
            let [problem] = found["problems"].as_array().unwrap().as_slice() else {
                panic!("{found:#}");
            };
            assert_eq!(
                ["code", "pointer", "severity"].map(|key| problem[key].as_str().unwrap()),
                [code, pointer, severity]
            );
            assert_eq!(found["ok"], flag.is_empty());
        }
    }
}

#[test]
fn the_last_round_is_the_one_with_the_highest_number() {
    let mut bundle = strict();
    bundle["review_history"][0]["per_round"]
        .as_array_mut()
        .unwrap()
        .reverse();
    holding("a.json", bundle.to_string()).belay("validate --strict a.json");
}
