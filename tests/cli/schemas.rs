//! Belay's documents against the published schemas, which are kept outside the repository.

use std::path::{Path, PathBuf};

use belay_records::{ArtifactType, Role, Stage};
use serde_json::Value;

use crate::support::Sandbox;
use crate::verify::{BUNDLE, read_json, verify};

pub fn shared() -> PathBuf {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    std::env::var_os("BELAY_SHARED").map_or_else(beside, PathBuf::from)
}

#[track_caller]
pub fn assert_valid(format: &str, documents: &[Value]) {
    let schema = std::fs::read(shared().join(format!("formats/{format}.schema.json")));
    let schema = serde_json::from_slice(&schema.expect("the schemas are in ../shared")).unwrap();
    let options = jsonschema::options().should_validate_formats(true);
    let validator = options.build(&schema).unwrap();
    assert!(!documents.is_empty() && !validator.is_valid(&Value::Null));
    for document in documents {
        let errors: Vec<_> = validator
            .iter_errors(document)
            .map(|e| e.to_string())
            .collect();
        assert!(errors.is_empty(), "{errors:?} in {document:#}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_kind_of_checkpoint_validates() {
    let folder = Sandbox::plain();
    folder.sh("belay start x --goal g; git init -q; echo 1 > a; belay run -- git add a
        git commit -qm a; belay attach a --type plan; git init -q nested
        belay checkpoint --goal g --next '' --risk '' --risk r --phase p --id 'an id'
        belay checkpoint --trigger resume-sync --confidence 0
        belay checkpoint --trigger gate-resolution; rm -rf nested; belay close -y
        git checkout -q --detach; belay start x; echo 2 > a; belay rewind last -y; belay undo last -y");
    assert_valid("checkpoint", folder.json("log").as_array().unwrap());
}

#[test]
#[ignore = "needs ../shared"]
fn every_kind_of_bundle_validates() {
    let repo = Sandbox::repo();
    repo.step();
    let bare = repo.json("close -y")["bundle"].take();
    repo.sh("git checkout -q --detach; belay start full --ticket a/b.c#1 --epic 2; belay note n");
    let labels = Stage::NAMES
        .iter()
        .zip(Role::NAMES)
        .zip(ArtifactType::NAMES);
    for ((stage, role), kind) in labels {
        repo.sh(&format!(
            ": > ~/{kind}; belay attach ~/{kind} --type {kind} --stage {stage} --by {role} --ref 'any text'"
        ));
    }
    repo.belay("close -y --force");
    let full = serde_json::from_str(&repo.read("runs/archive/full.json")).unwrap();
    assert_valid("run-bundle", &[bare, full]);
}

#[test]
#[ignore = "needs ../shared"]
fn every_kind_of_receipt_validates_and_so_does_a_bundle_with_receipts() {
    let repo = Sandbox::repo();
    let config = r#"[checks]
        passes = { run = "echo '<testsuite><testcase name=\"t\"/></testsuite>' > r.xml", junit = "r.xml" }
        fails = { run = "false" }
        missing = { run = "./missing" }
        slow = { run = "sleep 600", timeout = "50ms" }"#;
    repo.write("belay.toml", config);
    repo.sh("belay start work; belay run -- true; belay check -- sh -c 'echo 2 > a' || true
        git add .; git commit -qm work; belay check || belay bisect fails || belay close -y --force");
    let database = repo.database();
    let sql = "SELECT body ->> 'receipt' FROM journal JOIN receipts USING (position)";
    let mut select = database.prepare(sql).unwrap();
    let rows = select.query_map((), |row| row.get::<_, String>(0)).unwrap();
    let mut receipts: Vec<Value> = rows
        .map(|row| serde_json::from_str(&row.unwrap()).unwrap())
        .collect();
    let all = Value::from(receipts.clone()).to_string();
    for kind in [
        "passed",
        "failed",
        "refused",
        "partial",
        "timed_out",
        "agent",
        "impact",
    ] {
        assert!(all.contains(&format!("\"{kind}\"")), "{kind}");
    }
    let report = verify(&repo, &format!("{BUNDLE} --replay"));
    receipts.extend(report["receipts"].as_array().unwrap().clone());
    assert_eq!(receipts.len(), 11);
    assert_valid("run-record", &receipts);
    assert_valid("run-bundle", &[read_json(&repo, BUNDLE)]);
}
