//! `verify --blobs` on the run records of other programs.

use belay_records::Digest;
use serde_json::{Value, json};

use super::documents::{ANSWERS, LOG, RECORD_ID, artifact, record, with};
use crate::checks::assert_has;
use crate::support::Sandbox;
use crate::verify::{assert_verdict, state, verify};

const ARGUMENTS: &str = "record.json --blobs blobs --require bytes,proof";

fn blob(bytes: &str) -> String {
    format!("blobs/{}", Digest::of(bytes.as_bytes()))
}

/// No repository: only the record and its blobs.
fn folder_with(record: &Value) -> Sandbox {
    let folder = Sandbox::plain();
    folder.write("record.json", record.to_string());
    for bytes in [ANSWERS, LOG] {
        folder.write(blob(bytes), bytes);
    }
    folder
}

#[test]
fn an_intact_record_is_consistent_and_its_id_is_no_mismatch() {
    let folder = folder_with(&record());
    let report = assert_verdict(&folder, ARGUMENTS, "ok");
    assert_eq!(report["authenticated"], false);
    assert_has(
        report["remarks"][0].as_str().unwrap(),
        "does not judge: \"holds\" (1)",
    );
    let report = assert_verdict(
        &folder,
        "record.json --blobs blobs --replay",
        "not_verified",
    );
    let states =
        ["bytes", "inputs", "replay", "proof", "producer"].map(|name| state(&report, name));
    assert_eq!(
        states,
        [
            "verified",
            "unavailable",
            "unavailable",
            "verified",
            "unavailable"
        ]
    );
    assert_verdict(&folder, "record.json --require bytes", "not_verified");
    assert!(!folder.exists(".belay"));
}

#[test]
fn a_capture_that_is_not_complete_is_named() {
    let folder = folder_with(&with(record(), [("/capture/state", json!("partial"))]));
    assert_has(
        &folder.belay(&format!("verify {ARGUMENTS}")),
        "its capture is partial",
    );
}

#[test]
fn blobs_are_found_in_the_usual_layouts() {
    for layout in [
        "HEX.json",
        "sha256/HEX",
        "sha256:HEX",
        "sha256-HEX.bin",
        "HEAD/TAIL",
        "sha256/HEAD/HEX",
    ] {
        let folder = Sandbox::plain();
        folder.write("record.json", record().to_string());
        for bytes in [ANSWERS, LOG] {
            let hex = Digest::of(bytes.as_bytes()).to_string();
            let name = layout
                .replace("HEX", &hex)
                .replace("HEAD", &hex[..2])
                .replace("TAIL", &hex[2..]);
            folder.write(format!("blobs/{name}"), bytes);
            folder.write(format!("blobs/{hex}.meta"), "about it");
        }
        assert_verdict(&folder, ARGUMENTS, "ok");
    }
}

#[test]
fn a_changed_blob_is_a_mismatch_and_a_missing_one_is_unavailable() {
    for bytes in [ANSWERS, LOG] {
        let folder = folder_with(&record());
        folder.write(blob(bytes), bytes.replace('1', "2"));
        assert_eq!(
            state(&assert_verdict(&folder, ARGUMENTS, "corrupt"), "bytes"),
            "mismatch"
        );
        folder.sh(&format!("rm {}", blob(bytes)));
        assert_eq!(
            state(&assert_verdict(&folder, ARGUMENTS, "not_verified"), "bytes"),
            "unavailable"
        );
        folder.error("verify record.json --blobs nowhere", "io");
    }
}

#[test]
fn each_claim_is_held_against_the_result_document() {
    let unknown = json!({ "address": "$.cases[0]", "status": "holds" });
    let false_one = json!({ "address": "/cases/0", "status": "fails" });
    for (claims, expected) in [
        (
            json!([{ "address": "#/cases/0", "status": "holds", "label": "mine" }]),
            "verified",
        ),
        (
            json!([{ "address": "/cases/0/status", "value": "holds" }]),
            "verified",
        ),
        (
            json!([{ "address": "/cases/0", "status": "holds", "weight": 1 }]),
            "verified",
        ),
        (json!([false_one]), "mismatch"),
        (
            json!([{ "address": "/cases/0/status", "status": "fails", "was": "holds" }]),
            "mismatch",
        ),
        (
            json!([{ "address": "/cases", "status": "holds" }]),
            "mismatch",
        ),
        (json!([unknown, false_one]), "mismatch"),
        (json!([unknown]), "unavailable"),
        (
            json!([{ "address": "/cases/0", "name": "vat", "passed": true }]),
            "unavailable",
        ),
        (json!([{ "address": "/cases/0" }]), "unavailable"),
        (json!([]), "unavailable"),
    ] {
        for name in ["answers", "result"] {
            let artifacts = json!({ name: artifact(ANSWERS) });
            let record = with(
                record(),
                [
                    ("/artifacts", artifacts),
                    ("/result/results", claims.clone()),
                ],
            );
            let report = verify(&folder_with(&record), ARGUMENTS);
            assert_eq!(state(&report, "proof"), expected, "{claims} in {name}");
            assert_eq!(report["ok"], expected == "verified");
        }
    }
}

#[test]
fn what_was_expected_is_not_taken_for_the_result() {
    let actual = ANSWERS.replace("holds", "fails");
    let folder = folder_with(&with(record(), [("/artifacts/actual", artifact(&actual))]));
    assert_verdict(
        &folder,
        "record.json --blobs blobs --require proof",
        "not_verified",
    );
    folder.write(blob(&actual), &actual);
    assert_verdict(&folder, ARGUMENTS, "not_verified");
}

#[test]
fn an_imported_record_is_verified_by_its_id() {
    let folder = folder_with(&record());
    folder.belay("import record.json");
    for id in [RECORD_ID, "abcdef"] {
        assert_verdict(&folder, &ARGUMENTS.replace("record.json", id), "ok");
        assert_eq!(folder.json(&format!("show {id}")), record());
    }
    folder.error("verify run:ab", "unknown_receipt");
}

#[test]
fn one_bad_record_among_many_or_none_at_all_is_no_pass() {
    let folder = folder_with(&record());
    let wrong = with(record(), [("/result/results/0/status", json!("fails"))]);
    for text in [
        json!([record(), wrong]).to_string(),
        "[]".to_owned(),
        String::new(),
    ] {
        folder.write("record.json", text);
        assert_verdict(&folder, ARGUMENTS, "corrupt");
    }
}
