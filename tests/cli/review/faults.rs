//! Every stage against every fault, once and for good.

use belay_records::{DocumentKind, validate};
use serde_json::{Value, json};

use super::{Answer, Council, b_objects, column, items};

/// Each stage, with the one model that is made to fail in it.
const STAGES: [(&str, &str); 5] = [
    ("review", "c"),
    ("judge", "c"),
    ("defense", "a"),
    ("revote", "b"),
    ("chair", "z"),
];

/// The fault's code, its answer, and how many requests one try makes of it.
type Fault = (&'static str, fn() -> Answer, usize);

const FAULTS: [Fault; 7] = [
    ("timeout", || Answer::Hang, 1),
    (
        "rate-limited",
        || Answer::error(429, "slow down").with_header("Retry-After: 0"),
        4,
    ),
    (
        "provider-error",
        || Answer::error(500, "oops").with_header("Retry-After: 0"),
        4,
    ),
    ("provider-error", || Answer::error(200, "upstream died"), 1),
    (
        "truncated",
        || Answer::choice(json!({ "content": "{\"overall\": \"fine" }), "length"),
        1,
    ),
    (
        "refused",
        || Answer::choice(json!({ "content": null, "refusal": "No." }), "stop"),
        1,
    ),
    ("invalid", || Answer::text("{\"overall\": fine}"), 3),
];

/// Holds a round in which the fault strikes for one try or for good, and returns each write of
/// its manifest.
fn hold(
    (stage, victim): (&'static str, &'static str),
    (code, answer, requests): Fault,
    heals: bool,
) -> Vec<Value> {
    let council = Council::new(move |call| {
        let is_struck = match heals {
            true => call.model() == victim && call.earlier < requests,
            // The chair's replacement fails too.
            false => call.model() == victim || stage == "chair",
        };
        if call.stage() == stage && is_struck {
            Some(answer())
        } else {
            b_objects(call)
        }
    });
    council.step();
    let keep_writes = "CREATE TABLE writes (manifest);
        CREATE TRIGGER first AFTER INSERT ON reviews BEGIN INSERT INTO writes VALUES (new.manifest); END;
        CREATE TRIGGER later AFTER UPDATE OF manifest ON reviews BEGIN INSERT INTO writes VALUES (new.manifest); END";
    council.database().execute_batch(keep_writes).unwrap();

    let held = council.review(if code == "timeout" {
        "--debate --timeout 4s"
    } else {
        "--debate"
    });

    let case = format!("{code} in {stage}, heals: {heals}: {:#}", held.manifest);
    let channel = if stage == "chair" {
        "chair-failed"
    } else {
        "dead-leg"
    };
    // Without the defense or the second vote, the finding stays contested.
    let verdict = if !heals && matches!(stage, "defense" | "revote") {
        "WARN"
    } else {
        "FAIL"
    };
    let (ending, kind) = if heals {
        (("complete", 0, verdict), "heal")
    } else {
        (("partial", 2, verdict), "degrade")
    };
    assert_eq!(held.ending(), ending, "{case}");
    assert_eq!(held.manifest["exitCode"], held.exit, "{case}");
    assert_eq!(
        held.degrades(),
        [format!("{kind} {channel} {code}")],
        "{case}"
    );
    let asked = council
        .models
        .calls_in(stage)
        .iter()
        .filter(|call| call.model() == victim)
        .count();
    assert_eq!(
        asked,
        if heals { requests + 1 } else { 2 * requests },
        "{case}"
    );
    if stage == "chair" {
        let failed = match code {
            "timeout" => "timeout",
            "truncated" | "refused" => "no-output",
            _ => "error",
        };
        let expected = if heals {
            vec![failed, "completed"]
        } else {
            vec![failed; 3]
        };
        assert_eq!(
            column(&held.manifest["chairAttempts"], "outcome"),
            expected,
            "{case}"
        );
    }
    let unfinished = items(&held.manifest["stages"]).filter(|stage| stage["status"] != "complete");
    assert_eq!(unfinished.count(), usize::from(!heals), "{case}");

    let database = council.database();
    let mut select = database.prepare("SELECT manifest FROM writes").unwrap();
    let writes = select.query_map((), |row| row.get::<_, String>(0)).unwrap();
    let writes: Vec<Value> = writes
        .map(|text| serde_json::from_str(&text.unwrap()).unwrap())
        .collect();
    assert_eq!(
        (&writes[0]["stages"], writes.last()),
        (&json!([]), Some(&held.manifest))
    );
    writes
}

fn matrix() -> Vec<Value> {
    let of_stage = |stage| {
        FAULTS
            .into_iter()
            .flat_map(move |fault| [true, false].map(|heals| (stage, fault, heals)))
    };
    let (slow, quick): (Vec<_>, Vec<_>) = STAGES
        .into_iter()
        .flat_map(of_stage)
        .partition(|(_, fault, _)| fault.0 == "timeout");
    std::thread::scope(|scope| {
        // The timeouts only wait, so they do that side by side.
        let waiting: Vec<_> = slow
            .into_iter()
            .map(|(stage, fault, heals)| scope.spawn(move || hold(stage, fault, heals)))
            .collect();
        let writes: Vec<_> = quick
            .into_iter()
            .flat_map(|(stage, fault, heals)| hold(stage, fault, heals))
            .collect();
        waiting
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .chain(writes)
            .collect()
    })
}

#[test]
fn each_fault_in_each_stage_is_healed_or_named_and_every_manifest_is_valid() {
    for manifest in matrix() {
        assert_eq!(validate(DocumentKind::CouncilRun, &manifest), []);
        assert!(manifest["usage"]["cost"]["amount"].is_number());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_write_of_every_manifest_satisfies_the_published_schema() {
    crate::schemas::assert_valid("council-run", &matrix());
}

#[test]
fn a_chair_that_fails_twice_is_replaced_by_the_best_of_the_round_and_later_of_the_ledger() {
    let council = Council::new(|call| match (call.stage(), call.model()) {
        ("chair", "z") => Some(Answer::text("")),
        ("review", name) => Some(Answer::text(
            json!({ "overall": format!("from {name}"), "findings": [] }),
        )),
        ("judge", _) => {
            let best = if call.earlier == 0 {
                "from c"
            } else {
                "from b"
            };
            let reviews = call
                .fenced("reviews")?
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap());
            let mut reviews: Vec<_> = reviews.collect();
            reviews.sort_by_key(|review| review["overall"] != best);
            let ranking = Value::from_iter(reviews.iter().map(|review| review["label"].clone()));
            Some(Answer::text(
                json!({ "ranking": ranking, "adjudications": [] }),
            ))
        }
        _ => None,
    });
    for _ in ["a new install", "with a ledger"] {
        let held = council.review("");
        assert_eq!(held.ending(), ("complete", 0, "PASS"));
        assert_eq!(
            column(&held.manifest["chairAttempts"], "model"),
            ["z", "z", "c"]
        );
        assert_eq!(held.degrades(), ["heal chair-failed empty"]);
    }
}

#[test]
fn with_one_judge_left_the_cross_review_is_thin() {
    let council = Council::new(|call| {
        (call.stage() == "judge" && call.model() != "a").then(|| Answer::error(401, "no"))
    });
    let held = council.review("");
    assert_eq!(held.ending(), ("partial", 2, "WARN"));
    assert_eq!(held.degrades().last().unwrap(), "degrade thin-cross-review");
}
