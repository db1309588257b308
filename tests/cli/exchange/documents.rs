//! Documents as other programs write them.

use belay_records::Digest;
use serde_json::{Value, json};

use crate::support::Sandbox;

pub const LONG_AGO: &str = "2020-01-02T03:04:05Z";

/// `document` with the values at some JSON Pointers set.
pub fn with<const N: usize>(mut document: Value, edits: [(&str, Value); N]) -> Value {
    for (pointer, value) in edits {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        document.pointer_mut(parent).unwrap()[key] = value;
    }
    document
}

/// An old anchor of the run `pay-7`, on a commit that no repository has.
pub fn checkpoint(id: &str) -> Value {
    let git =
        json!({ "head": "1".repeat(40), "branch": "main", "dirty": false, "dirtyHash": null });
    json!({
        "id": id, "featureCode": "PAY-7", "phase": "build", "createdAt": LONG_AGO, "trigger": "manual",
        "fingerprint": { "capturedAt": LONG_AGO, "git": git },
    })
}

/// An anchor of the repository as it is now, by the format's own recipe.
pub fn anchor(repo: &Sandbox, id: &str) -> Value {
    let [status, diff] =
        ["git status --porcelain", "git diff"].map(|git| repo.sh(git).trim().to_owned());
    let hash = (!status.is_empty()).then(|| Digest::of((status + &diff).as_bytes()));
    let git = json!({
        "head": repo.sh("git rev-parse HEAD"), "branch": repo.sh("git rev-parse --abbrev-ref HEAD"),
        "dirty": hash.is_some(), "dirtyHash": hash,
    });
    let now = json!(jiff::Timestamp::now());
    with(
        checkpoint(id),
        [("/fingerprint/git", git), ("/createdAt", now)],
    )
}

pub fn narrative(repo: &Sandbox, id: &str) -> Value {
    let soft =
        json!({ "goal": "Take refunds", "nextStep": "Round the cents", "risks": ["rates move"] });
    with(anchor(repo, id), [("/soft", soft)])
}

pub fn artifact(bytes: &str) -> Value {
    json!({ "digest": format!("sha256:{}", Digest::of(bytes.as_bytes())), "size": bytes.len() })
}

pub const RECORD_ID: &str = "run:abcdef0123456789abcdef0123456789";
pub const ANSWERS: &str = r#"{"cases":[{"name":"vat","status":"holds","weight":1.0}]}"#;
pub const LOG: &str = "1 case\n";

/// It says of itself that everything was verified.
pub fn record() -> Value {
    let yes = json!({ "state": "verified", "note": "" });
    json!({
        "schema": "law.run/0.1", "runId": RECORD_ID, "producer": { "name": "abacus" }, "event": "e1",
        "route": { "kind": "serve" },
        "artifacts": { "answers": artifact(ANSWERS), "log": artifact(LOG) },
        "result": { "results": [{ "address": "/cases/0", "status": "holds" }] },
        "capture": { "state": "complete", "missing": [] },
        "checks": { "bytes": yes, "inputs": yes, "replay": yes, "proof": yes, "producer": yes },
        "links": {}, "savedAt": "noon",
    })
}

pub fn review() -> Value {
    json!({
        "schemaVersion": 2, "type": "council-run", "runId": "panel-1", "status": "complete",
        "stages": [{ "name": "read", "status": "complete" }], "bench": ["x", "y"], "chair": "x",
        "theirOwn": { "cost": 0.25 },
    })
}

pub fn legacy_bundle(slug: &str) -> Value {
    json!({
        "meta": { "slug": slug, "state": "archived", "created_at": "2019-05-06", "pr": 12 },
        "index": { "artifacts": [{ "path": "plan.md", "sha": "0123456789ab" }] },
        "working_notes": "Mind the cents.",
    })
}

pub fn strict_bundle(slug: &str) -> Value {
    json!({
        "meta": {
            "schema_version": 2, "slug": slug, "branch": "topic", "state": "archived",
            "created_at": LONG_AGO, "updated_at": LONG_AGO, "closed_at": LONG_AGO,
            "close_commit_sha": "2".repeat(40), "ticket": { "owner": "o", "repo": "r", "number": 3 },
        },
        "index": { "schema_version": 2, "slug": slug, "artifacts": [] },
        "review_history": [{ "stage": "code", "rounds": 2, "final_verdict": "WARN" }],
    })
}

pub fn one_of_each() -> [Value; 4] {
    [checkpoint("c1"), record(), review(), legacy_bundle("old")]
}
