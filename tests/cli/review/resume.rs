//! A round that is killed, and taken up again.

use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Answer, Council, assert_has, assert_lacks, b_objects, text};
use crate::support::wait_until;

/// Starts a round in which one call never returns, and waits until every other has.
fn stuck_in(stage: &'static str, model: &'static str, finished: usize) -> (Council, Child, String) {
    let council = Council::new(
        move |call| match (call.stage(), call.model(), call.earlier) {
            found if found == (stage, model, 0) => Some(Answer::Hang),
            _ => b_objects(call),
        },
    );
    council.step();
    let review = council
        .review_command("--debate --max-cost 5 --out ../out")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let manifest = || {
        serde_json::from_slice::<Value>(&std::fs::read(council.path("../out/run.json")).ok()?).ok()
    };
    wait_until("the round is stuck", || {
        council.models.calls().len() > finished
            && manifest()
                .is_some_and(|manifest| manifest["usage"]["cost"]["estimatedLegs"] == finished)
    });
    let id = text(&manifest().unwrap()["runId"]).to_owned();
    (council, review, id)
}

#[test]
fn killed_at_any_stage_a_round_is_finished_without_repeating_a_finished_call() {
    let places = [
        ("review", "c", 2),
        ("judge", "a", 5),
        ("defense", "a", 6),
        ("revote", "b", 7),
        ("chair", "z", 8),
    ];
    for ((stage, model, finished), signal) in places
        .into_iter()
        .flat_map(|place| [(place, Signal::KILL), (place, Signal::INT)])
    {
        let (council, mut review, id) = stuck_in(stage, model, finished);
        kill_process(Pid::from_child(&review), signal).unwrap();
        review.wait().unwrap();
        assert_has(
            &council.belay("status"),
            &format!("belay review --resume {id}"),
        );
        assert_has(
            &council.belay("resume"),
            &format!("belay review --resume {id}"),
        );
        council.write("lib.rs", "edited since\n");

        let held = council.review(&format!("--resume {id}"));

        assert_eq!(
            (held.ending(), held.id()),
            (("complete", 0, "FAIL"), &*id),
            "{stage}"
        );
        let calls = council.models.calls();
        assert_eq!(calls.len(), 9 + 1, "{stage}");
        assert_eq!(
            calls
                .iter()
                .filter(|call| call.earlier > 0)
                .map(|call| (call.stage(), call.model()))
                .collect::<Vec<_>>(),
            [(stage, model)]
        );
        calls
            .iter()
            .for_each(|call| assert_lacks(call.user(), "edited since"));
        // The call that was cut off may have been paid for.
        let cost = &held.manifest["usage"]["cost"];
        assert!(
            cost["amount"] == 0.018 && cost["atMost"].as_f64() > Some(0.17),
            "{cost}"
        );
        assert_eq!(council.json("status")["review"]["state"], "stale");
    }
}

#[test]
fn a_finished_round_is_only_shown_again_even_if_it_was_killed_before_its_receipt() {
    let council = Council::new(b_objects);
    let first = council.review("--debate");
    council
        .database()
        .execute(
            "UPDATE reviews SET body = json_set(body, '$.ending', null)",
            (),
        )
        .unwrap();
    council.set_user_config("");

    let again = council.review(&format!("--resume {} --gate --out ../out", first.id()));

    assert_eq!((&again.manifest, again.exit), (&first.manifest, 1));
    assert_eq!(council.models.calls().len(), 9);
    assert_eq!(council.json("export receipts").as_array().unwrap().len(), 1);
    assert_eq!(council.json("status")["review"]["verdict"], "FAIL");
    assert!(council.exists("../out/verdict.json"));
}

#[test]
fn a_run_has_one_round_at_a_time_and_an_overtaken_one_is_not_finished() {
    let (council, mut review, id) = stuck_in("chair", "z", 8);
    assert_has(&council.refusal("", "store_locked"), "under way");
    review.kill().unwrap();
    review.wait().unwrap();
    let later = council.review("");
    assert_has(
        &council.refusal(&format!("--resume {id}"), "conflict"),
        later.id(),
    );
}
