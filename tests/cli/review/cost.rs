//! What a round costs, and its ceiling. With a cap of 10,000 tokens, a call's worst case is a
//! little over $0.10; each reply costs $0.002.

use serde_json::json;

use super::{Answer, Council, assert_has, b_objects, column};

fn capped(council: Council) -> Council {
    council.configure("max_output = 10000", "");
    council
}

#[test]
fn the_total_is_the_sum_of_every_call_and_a_reported_cost_outranks_an_estimate() {
    let council = Council::new(|call| {
        let usage = json!({ "prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25 });
        let body = json!({ "choices": [{ "message": { "content": call.agreeable().to_string() } }], "usage": usage });
        (call.stage() == "chair").then(|| Answer::http(200, body))
    });
    let manifest = council.review("").manifest;
    let expected = json!({ "amount": 0.262, "atMost": 0.262, "currency": "USD", "source": "mixed", "reportedLegs": 1, "estimatedLegs": 6, "unpricedLegs": 0 });
    assert_eq!(manifest["usage"]["cost"], expected);
    assert_eq!(manifest["seatUsage"]["a"]["cost"]["amount"], 0.004);
    assert_eq!(
        council.review("--max-cost 0.25 --models a,b").degrades(),
        ["degrade ceiling-passed"]
    );
}

#[test]
fn reasoning_counts_once_whether_or_not_the_completion_tokens_include_it() {
    for (completion, total) in [(100, 6000), (5000, 6000), (5000, 0)] {
        let council = Council::new(move |call| {
            let usage = json!({ "prompt_tokens": 1000, "completion_tokens": completion, "total_tokens": total });
            let choice = json!({ "message": { "content": call.agreeable().to_string() } });
            Some(Answer::http(
                200,
                json!({ "choices": [choice], "usage": usage }),
            ))
        });
        let usage = council.review("").manifest["chairUsage"].take();
        assert_eq!(usage["tokens"], json!({ "input": 1000, "output": 5000 }));
        assert_eq!(usage["cost"]["amount"], 0.051);
    }
}

#[test]
fn seats_take_turns_where_only_one_worst_case_fits() {
    let council = capped(Council::new(|_| None));
    let held = council.review("--max-cost 0.15");
    assert_eq!(held.ending(), ("complete", 0, "PASS"));
    assert_eq!(council.models.calls_in("review").len(), 3);
}

#[test]
fn a_seat_that_does_not_fit_is_refused_and_the_round_goes_on() {
    let council = capped(Council::new(|_| None));
    make_dear(&council, "c");
    let held = council.review("--max-cost 0.25");
    assert_eq!(held.ending(), ("partial", 2, "WARN"));
    assert_eq!(held.degrades(), ["degrade budget-refusal over-budget"]);
    assert_eq!(held.manifest["budgetRefusals"][0]["models"], json!(["c"]));
    assert_eq!(
        held.manifest["budgetRefusals"][0]["waveId"],
        held.manifest["stages"][0]["waveId"]
    );
    assert!(
        council
            .models
            .calls()
            .iter()
            .all(|call| call.model() != "c" && call.body["max_tokens"] == 10_000)
    );
}

/// Raises the worst case of a call to `model` to over a dollar.
fn make_dear(council: &Council, model: &str) {
    let price = format!("id = '{model}'\ninput_price = 1\noutput_price = 10");
    council.set_user_config(
        &council
            .read("../.config/belay/config.toml")
            .replace(&price, &format!("{price}0")),
    );
}

#[test]
fn nothing_is_spent_on_a_lone_seat() {
    let council = capped(Council::new(|_| None));
    make_dear(&council, "b");
    make_dear(&council, "c");
    let held = council.review("--max-cost 0.15");
    assert_eq!(held.ending(), ("error", 1, "none"));
    assert_eq!(
        held.manifest["budgetRefusals"][0]["models"],
        json!(["a", "b", "c"])
    );
    assert!(council.models.calls().is_empty());
}

#[test]
fn a_call_whose_use_is_not_known_counts_at_its_worst_so_debate_and_chair_are_skipped() {
    let council = capped(Council::new(|call| {
        let Answer::Http { body, .. } = b_objects(call).unwrap_or(Answer::text(call.agreeable()))
        else {
            return None;
        };
        let choices = serde_json::from_str::<serde_json::Value>(&body).unwrap()["choices"].take();
        Some(Answer::http(200, json!({ "choices": choices })))
    }));
    let held = council.review("--max-cost 0.70 --debate");
    assert_eq!(held.manifest["debate"]["outcome"], "skipped-cost-ceiling");
    assert_eq!(held.ending(), ("partial", 2, "WARN"));
    assert!(held.manifest.get("chairAttempts").is_none());
    assert_eq!(
        column(&held.manifest["degrades"], "channel"),
        ["budget-refusal"; 2]
    );
    assert!((0.6..=0.7).contains(&held.manifest["usage"]["cost"]["atMost"].as_f64().unwrap()));
}

#[test]
fn an_unpriced_call_is_never_free_and_under_a_ceiling_it_is_a_degrade() {
    let council = Council::new(|_| None);
    let (exit, printed) = council.printed("--models a,local/other");
    assert_eq!(exit, 0);
    assert_has(&printed, "and 2 unpriced calls");
    let held = council.review("--models a,local/other --max-cost 5");
    assert_eq!(
        (held.ending(), held.degrades()),
        (
            ("partial", 2, "WARN"),
            vec!["degrade unpriced-calls".to_owned()]
        )
    );
}

#[test]
fn a_repository_can_lower_the_users_ceiling_but_not_raise_it() {
    let council = Council::new(|_| None);
    let settings = council.read("../.config/belay/config.toml");
    council.set_user_config(&settings.replace("[review]", "[review]\nmax_cost = 2"));
    let ceiling = |toml: &str, arguments| {
        council.write("belay.toml", toml);
        council.review(arguments).manifest["options"]["maxCost"]
            .as_f64()
            .unwrap()
    };
    assert_eq!(ceiling("[review]\nmax_cost = 1", ""), 1.0);
    assert_eq!(ceiling("[packs.deep]\nmax_cost = 50", "--pack deep"), 2.0);
    assert_eq!(ceiling("[review]\nmax_cost = 1", "--max-cost 9"), 9.0);
}

#[test]
fn the_models_that_a_ceiling_cannot_bind_are_named_before_the_round() {
    let council = Council::new(|_| None);
    council.configure(
        "",
        "[models.free]\nprovider = 'local'\nid = 'free'\ninput_price = 0\n",
    );
    let warning = |arguments| {
        let output = council.review_command(arguments).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert_has(
        &warning("--models a,free,local/other --max-cost 5"),
        "cannot bind local/other:",
    );
    assert_eq!(warning("--models a,local/other"), "");
}
