//! Valid documents without warnings, which between them have every optional key.

use belay_records::DocumentKind;
use serde_json::{Value, json};

pub const TIME: &str = "2026-01-31T09:30:00Z";

pub const KINDS: [DocumentKind; 4] = [
    DocumentKind::RunBundle,
    DocumentKind::Checkpoint,
    DocumentKind::RunRecord,
    DocumentKind::CouncilRun,
];

pub fn of(kind: DocumentKind) -> Vec<Value> {
    match kind {
        DocumentKind::RunBundle => {
            let mixed = |meta: Value, index: Value| json!({ "meta": meta["meta"], "index": index["index"] });
            vec![
                strict(),
                legacy(),
                mixed(strict(), legacy()),
                mixed(legacy(), strict()),
                small(),
            ]
        }
        DocumentKind::Checkpoint => vec![checkpoint()],
        DocumentKind::RunRecord => vec![receipt()],
        _ => {
            let mut alone = council();
            alone.as_object_mut().unwrap().remove("sharedServer");
            alone["sharedServerUnavailable"] = json!({ "error": "busy", "at": TIME });
            vec![council(), alone]
        }
    }
}

/// A legacy bundle that can become strict.
pub fn small() -> Value {
    json!({
        "meta": { "slug": "retry", "state": "active", "created_at": TIME, "updated_at": TIME },
        "index": { "artifacts": [{ "path": "plan.md" }] },
    })
}

pub fn strict() -> Value {
    json!({
        "meta": {
            "schema_version": 2, "slug": "retry", "branch": "main", "worktree": "/w",
            "state": "archived", "created_at": TIME, "updated_at": TIME, "closed_at": TIME,
            "close_commit_sha": "a".repeat(40),
            "ticket": { "owner": "acme", "repo": "app", "number": 12 },
            "parent_epic": { "number": 3 }, "context": { "pr": 7 },
        },
        "index": {
            "schema_version": 2, "slug": "retry",
            "artifacts": [{
                "path": "plan.md", "type": "plan", "schema": "https://belay.invalid/plan", "tier": 1,
                "stage": "design", "produced_by": "Planner", "sha": "b".repeat(64), "tier2_ref": "wiki",
            }],
        },
        "working_notes": "naïve 😀",
        "review_history": [{
            "stage": "code", "rounds": 2, "final_verdict": "PASS",
            "per_round": [
                { "round": 1, "overall_verdict": "FAIL", "blockers": 1, "majors": 2, "minors": 3 },
                { "round": 2, "overall_verdict": "PASS", "blockers": 0, "majors": 0 },
            ],
        }],
    })
}

pub fn legacy() -> Value {
    json!({
        "meta": {
            "schema_version": 1, "slug": "retry", "branch": "", "worktree": null, "state": "archived",
            "created_at": "2026-01-29", "updated_at": "2026-01-30", "closed_at": "2026-01-31",
            "close_commit_sha": "c".repeat(64),
            "ticket": { "owner": "acme", "repo": "app", "number": 12 },
            "parent_epic": { "number": 3 }, "route": "fäst 😀", "context": { "route": "slow" },
        },
        "index": {
            "schema_version": 1, "slug": "retry", "made_by": "a script",
            "artifacts": [
                { "path": "a.md", "type": "Findings", "stage": "code", "produced_by": "reviewer", "sha": "0123456789ab" },
                { "path": "b.md", "type": "report", "tier": "1", "schema": "b.json", "sha": null, "bytes": 5 },
            ],
        },
    })
}

pub fn checkpoint() -> Value {
    json!({
        "id": "c1", "featureCode": "retry", "phase": "plan", "createdAt": TIME, "trigger": "resume-sync",
        "fingerprint": {
            "capturedAt": TIME,
            "git": { "head": "abc", "branch": "main", "dirty": true, "dirtyHash": "def" },
            "phaseArtifacts": { "design": "d", "blueprint": "b", "plan": null, "implementFiles": ["i"], "contracts": ["c"] },
            "testRef": "t.log", "buildStreamSeq": 4, "flowId": "f",
        },
        "soft": { "goal": "g", "nextStep": "n", "risks": ["r"] },
        "artifactIds": ["a"], "confidence": 0.5,
    })
}

pub fn receipt() -> Value {
    let check = json!({ "state": "verified", "note": "", "engine": {} });
    json!({
        "schema": "law.run/0.1", "runId": format!("run:{}", "d".repeat(32)),
        "producer": { "name": "p", "version": 1 }, "event": "e", "route": { "kind": "ask", "to": "x" },
        "artifacts": { "out": { "digest": format!("sha256:{}", "e".repeat(64)), "size": 0 } },
        "result": { "resultHash": "h", "results": [{ "address": "/a", "status": "ok" }], "score": {} },
        "capture": { "state": "partial", "missing": ["input"] },
        "checks": { "bytes": check, "inputs": check, "replay": check, "proof": check, "producer": check },
        "links": { "next": 1 }, "note": "n", "savedAt": TIME,
    })
}

pub fn council() -> Value {
    let debate = json!({
        "enabled": true, "outcome": "ran", "contested": 1, "disputed": 1, "defended": 1, "amended": 1,
        "withdrawn": 1, "noResponse": 1, "revoteJudges": 1, "revoteApplied": 1, "verdictChanges": 1,
    });
    json!({
        "schemaVersion": 2, "type": "council-run", "runId": "r", "status": "complete",
        "stages": [{ "name": "s", "status": "done", "startedAt": TIME, "completedAt": null, "waveId": "w", "waveIds": ["w"], "taskIds": ["t"] }],
        "bench": ["ash", "elm"], "chair": "oak", "critic": "elm", "criticSeat": "2", "lenses": ["l"],
        "droppedMembers": [{ "member": "yew", "reason": "gone" }], "labelMap": { "A": "ash" },
        "seats": [{ "id": "1", "alias": "ash", "role": "judge", "lens": "l", "position": 0 }],
        "options": {}, "pack": {}, "tag": "t", "template": {}, "usage": {}, "exitCode": 0,
        "budgetRefusals": [{ "waveId": "w", "models": ["m"], "reason": "cost", "at": TIME }],
        "sharedServer": { "acquired": true, "at": TIME, "goPid": 9, "models": 2 },
        "degrades": [{ "kind": "heal", "channel": "c", "what": "w", "why": "y", "effect": "e", "remedy": "r", "data": {} }],
        "chairAttempts": [{ "waveId": "w", "model": "oak", "outcome": "completed", "reason": null }],
        "debate": debate,
    })
}
