//! Each kind of change that `repair` makes, and each reason to make none.

use serde_json::{Value, json};

use super::seeds::{self, legacy, small};
use super::{holding, lines, problems, report, with};

/// The file afterwards, and what the report says of it.
#[track_caller]
fn repaired(document: &Value) -> (Value, Value) {
    let folder = holding("a.json", document.to_string());
    let file = report(&folder, "repair --write a.json")["files"][0].take();
    (serde_json::from_str(&folder.read("a.json")).unwrap(), file)
}

#[test]
fn a_legacy_bundle_becomes_strict_and_keeps_what_does_not_fit() {
    let (after, _) = repaired(&with(legacy(), "/meta/pr", 7));
    assert_eq!(after["meta"]["closed_at"], "2026-01-31T00:00:00Z");
    let index = json!({ "schema_version": 2, "slug": "retry", "artifacts": [
        { "path": "a.md", "type": "review-findings", "stage": "review-code", "produced_by": "Reviewer", "tier": 1 },
        { "path": "b.md", "type": "other", "tier": 1, "sha": null },
    ] });
    assert_eq!(after["index"], index);
    let context = json!({ "route": "slow", "pr": 7, "legacy": {
        "/meta/schema_version": 1, "/meta/branch": "", "/meta/route": "fäst 😀",
        "/meta/created_at": "2026-01-29", "/meta/updated_at": "2026-01-30", "/meta/closed_at": "2026-01-31",
        "/index/schema_version": 1, "/index/made_by": "a script",
        "/index/artifacts/0/type": "Findings", "/index/artifacts/0/stage": "code",
        "/index/artifacts/0/produced_by": "reviewer", "/index/artifacts/0/sha": "0123456789ab",
        "/index/artifacts/1/type": "report", "/index/artifacts/1/tier": "1",
        "/index/artifacts/1/schema": "b.json", "/index/artifacts/1/bytes": 5,
    } });
    assert_eq!(after["meta"]["context"], context);
}

#[test]
fn a_written_ticket_a_stray_key_and_a_taken_name_lose_nothing() {
    let bundle = with(
        with(small(), "/meta/ticket", "acme/app#12"),
        "/meta/legacy",
        true,
    );
    let meta = repaired(&with(bundle, "/extra", 1)).0["meta"].take();
    assert_eq!(
        meta["ticket"],
        json!({ "owner": "acme", "repo": "app", "number": 12 })
    );
    assert_eq!(
        meta["context"],
        json!({ "legacy": true, "legacy_2": { "/meta/ticket": "acme/app#12", "/extra": 1 } })
    );
}

#[test]
fn a_part_that_cannot_become_strict_stays_legacy_and_the_other_moves() {
    let cases = [
        (
            with(legacy(), "/meta/close_commit_sha", ()),
            "meta",
            "a whole commit id",
        ),
        (
            with(small(), "/meta/state", "archived"),
            "meta",
            "\"closed_at\", which is missing",
        ),
        (with(small(), "/meta/schema_version", 3), "meta", "newer"),
        (
            with(small(), "/index/artifacts/0/tier", 2),
            "index",
            "expected 1, found 2",
        ),
    ];
    for (bundle, part, reason) in cases {
        let (after, file) = repaired(&bundle);
        let other = if part == "meta" { "index" } else { "meta" };
        assert_eq!(
            after[part]["schema_version"],
            bundle[part]["schema_version"]
        );
        assert_eq!(after[other]["schema_version"], 2);
        assert!(
            file["obstacles"][0]["message"]
                .as_str()
                .unwrap()
                .contains(reason),
            "{file:#}"
        );
    }
}

#[test]
fn a_reason_names_the_line_of_its_bundle() {
    let folder = holding(
        "a.jsonl",
        lines(&[small(), with(small(), "/index/artifacts/0/tier", 2)]),
    );
    assert!(
        folder
            .belay("repair a.jsonl")
            .contains("legacy a.jsonl:2: /index/artifacts/0/tier: index cannot")
    );
}

#[test]
fn a_blank_is_left_out_wherever_the_hint_promises_it() {
    for (seed, pointer, blank) in [
        (seeds::strict(), "/working_notes", json!(null)),
        (seeds::checkpoint(), "/soft/risks", json!(null)),
        (seeds::receipt(), "/note", json!(null)),
        (seeds::council(), "/droppedMembers", json!([])),
    ] {
        let document = with(seed, pointer, blank);
        let found = report(&holding("a.json", document.to_string()), "validate a.json");
        assert!(
            found["problems"][0]["hint"]
                .as_str()
                .unwrap()
                .contains("belay repair")
        );
        let (after, file) = repaired(&document);
        assert_eq!(
            (after.pointer(pointer), problems(&file)),
            (None, Vec::new())
        );
    }
}

#[test]
fn a_document_that_would_stay_invalid_is_left_as_it_is() {
    let bundle = with(small(), "/meta/state", "done");
    let (after, file) = repaired(&bundle);
    assert_eq!(after, bundle);
    assert_eq!(problems(&file), ["1:33 wrong_value /meta/state"]);
}
