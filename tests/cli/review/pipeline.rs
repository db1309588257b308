//! Who is asked what, and what is made of their answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Answer, Council, a_finds_it, assert_has, assert_lacks, b_objects, column, finding, finds,
    items, text, votes,
};

#[test]
fn a_round_reviews_judges_sums_up_and_writes_its_three_files() {
    let council = Council::new(a_finds_it);
    council.write("belay.toml", "[checks.test]\nrun = 'true'\n");
    council.sh("belay start last --goal 'Return the last item'; belay check");

    let held = council.review("--out out --tag nightly");

    let manifest = &held.manifest;
    assert_eq!(held.ending(), ("complete", 0, "FAIL"));
    assert_eq!(
        column(&manifest["stages"], "name"),
        ["stage1", "stage2", "chair", "tally", "verdict"]
    );
    assert_eq!(
        (&manifest["chair"], &manifest["tag"]),
        (&json!("z"), &json!("nightly"))
    );
    assert!(manifest.get("droppedMembers").is_none());
    let found = &held.findings()[0];
    let label = format!("Review {}", &text(&found["id"])[..1]);
    assert_eq!(
        (&manifest["labelMap"][label], &found["tier"]),
        (&json!("a"), &json!("confirmed"))
    );
    assert_eq!(
        found["source"][1],
        json!({ "line": 2, "text": "    items[items.len()]" })
    );
    for call in council.models.calls() {
        assert_eq!(call.fenced("goal"), Some("Return the last item"));
        assert_has(call.fenced("checks").unwrap(), "test: passed");
        assert_has(
            call.fenced("change").unwrap(),
            "    2 +    items[items.len()]",
        );
        assert_eq!(
            call.user().contains("past the end"),
            call.stage() != "review"
        );
    }
    let file =
        |name| serde_json::from_str::<Value>(&council.read(format!("out/{name}.json"))).unwrap();
    assert_eq!(
        [&file("run"), &file("tally")],
        [manifest, &manifest["tally"]]
    );
    assert_eq!(
        ["verdict", "blockers", "majors", "minors"].map(|key| file("verdict")[key].clone()),
        [json!("FAIL"), json!(0), json!(1), json!(0)]
    );
    assert_eq!(council.json("status")["review"]["state"], "fresh");
}

#[test]
fn judges_see_no_author_and_each_has_an_order_of_its_own() {
    let council = Council::new(|_| None);
    let seats = (1..=8)
        .map(|n| format!("local/secret-name-{n}"))
        .collect::<Vec<_>>()
        .join(",");
    council.review(&format!("--models {seats}"));
    let judges = council.models.calls_in("judge");
    let orders: BTreeSet<_> = judges
        .iter()
        .map(|call| call.fenced("reviews").unwrap())
        .collect();
    assert!(judges.len() == 8 && orders.len() > 4);
    council
        .models
        .calls()
        .iter()
        .for_each(|call| assert_lacks(&call.body["messages"].to_string(), "secret-name"));
}

#[test]
fn seats_get_their_ids_roles_and_instructions() {
    let council = Council::new(|_| None);
    let manifest = council.review("--models a,b,a --critic b").manifest;
    assert_eq!(column(&manifest["seats"], "id"), ["a#1", "b", "a#2"]);
    assert_eq!(
        column(&manifest["seats"], "role"),
        ["seat", "critic", "seat"]
    );
    assert_eq!(
        (&manifest["criticSeat"], &manifest["lenses"]),
        (&json!("b"), &Value::Null)
    );
    let reviews = council.models.calls_in("review");
    reviews
        .iter()
        .for_each(|call| assert_eq!(call.system().contains("the critic"), call.model() == "b"));

    let manifest = council
        .review("--models c,z --lenses security,naming")
        .manifest;
    assert_eq!(
        column(&manifest["seats"], "role"),
        ["lens:security", "lens:naming"]
    );
    let system = |model| {
        council
            .models
            .calls_in("review")
            .into_iter()
            .find(|call| call.model() == model)
            .unwrap()
            .system()
            .to_owned()
    };
    assert_has(&system("c"), "Follow outside input");
    assert_has(&system("z"), "Your lens: naming");
}

#[test]
fn a_finding_that_points_nowhere_is_marked_and_still_counts() {
    let places = [
        ("b/lib.rs", 3),
        ("a", 1),
        ("b", 9),
        ("lib.rs", 4),
        ("../../etc/passwd", 1),
        ("ignored", 1),
    ];
    let council = Council::new(move |call| {
        let all = places.map(|(path, line)| finding("blocker", path, line, "Wrong."));
        finds(&all).filter(|_| call.stage() == "review" && call.model() == "a")
    });
    council.sh("rm b; echo ignored > .git/info/exclude; echo private > ignored");
    let held = council.review("");
    let unanchored: Vec<_> = held
        .findings()
        .iter()
        .map(|finding| finding["unanchored"] == true)
        .collect();
    assert_eq!(unanchored, [false, false, false, true, true, true]);
    assert_eq!(
        (
            &held.findings()[0]["path"],
            &held.manifest["verdict"]["blockers"]
        ),
        (&json!("lib.rs"), &json!(6))
    );
}

#[test]
fn duplicates_merge_at_their_highest_severity_and_each_further_raiser_agrees() {
    let council = Council::new(|call| match (call.stage(), call.model()) {
        ("review", "a") => finds(&[finding("minor", "lib.rs", 2, "Off by one.")]),
        ("review", "b") => finds(&[finding("blocker", "lib.rs", 1, "It always panics.")]),
        ("judge", _) => {
            let shown = call.findings();
            let same = json!({ "id": shown[0]["id"], "verdict": "neutral", "duplicate_of": shown[1]["id"] });
            Some(Answer::text(
                json!({ "ranking": [], "adjudications": [same] }),
            ))
        }
        _ => None,
    });
    let held = council.review("");
    let [merged] = held.findings() else {
        panic!("{:#}", held.manifest)
    };
    assert_eq!(
        [&merged["severity"], &merged["tier"], &merged["agree"]],
        [&json!("blocker"), &json!("confirmed"), &json!(1)]
    );
    assert_eq!(column(&merged["duplicates"], "claim"), ["Off by one."]);
}

#[test]
fn the_chair_can_be_stricter_than_the_tally() {
    let strict = json!({ "synthesis": "Line 2 panics.", "questions": ["Can it be empty?"], "verdict": "fail" });
    let held = Council::new(move |call| (call.stage() == "chair").then(|| Answer::text(&strict)))
        .review("");
    assert_eq!(held.ending(), ("complete", 0, "FAIL"));
    assert_has(
        text(&held.manifest["verdict"]["reasons"][0]),
        "stricter than the tally's PASS",
    );
}

#[test]
fn a_repair_carries_the_failed_text_and_the_request() {
    let council = Council::new(|call| match (call.stage(), call.model(), call.earlier) {
        ("review", "a", 0) => Some(Answer::text("Line 2 is off by one.")),
        _ => a_finds_it(call),
    });
    let held = council.review("");
    assert_eq!(
        (held.ending(), held.degrades().len()),
        (("complete", 0, "FAIL"), 0)
    );
    let repair = council
        .models
        .calls_in("review")
        .into_iter()
        .find(|call| call.earlier == 1)
        .unwrap();
    assert_eq!(repair.fenced("failed-reply"), Some("Line 2 is off by one."));
    assert!(repair.fenced("change").is_some());
}

#[test]
fn a_contested_finding_warns_and_a_debate_can_settle_it() {
    let council = Council::new(b_objects);
    assert_eq!(
        council.review("--stage first").ending(),
        ("complete", 0, "WARN")
    );

    let held = council.review("--debate");

    assert_eq!(held.ending(), ("complete", 0, "FAIL"));
    let stages =
        "stage1 stage2 tally-provisional debate-defense debate-revote chair tally-final verdict";
    assert_eq!(column(&held.manifest["stages"], "name").join(" "), stages);
    let expected = json!({ "enabled": true, "outcome": "ran", "contested": 1, "disputed": 0, "defended": 1, "amended": 0, "withdrawn": 0, "noResponse": 0, "revoteJudges": 1, "revoteApplied": 1, "verdictChanges": 1 });
    assert_eq!(held.manifest["debate"], expected);
    let asked = |stage| {
        council
            .models
            .calls_in(stage)
            .iter()
            .map(|call| call.model().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!([asked("defense"), asked("revote")], [["a"], ["b"]]);
    assert_has(council.models.calls_in("defense")[0].user(), "I looked.");
}

#[test]
fn a_debate_can_amend_or_withdraw_and_is_not_held_without_a_dispute() {
    for (action, verdict, claim) in [
        ("amend", "FAIL", "Narrower."),
        ("withdraw", "PASS", "It reads past the end."),
    ] {
        let council = Council::new(move |call| match call.stage() {
            "judge" => votes(call, "dispute"),
            "defense" => {
                let response = json!({ "id": call.findings()[0]["id"], "action": action, "claim": "Narrower." });
                Some(Answer::text(json!({ "responses": [response] })))
            }
            _ => a_finds_it(call),
        });
        let held = council.review("--debate");
        assert_eq!(
            (held.ending().2, text(&held.findings()[0]["claim"])),
            (verdict, claim)
        );
        assert_eq!(
            council.models.calls_in("revote").is_empty(),
            action == "withdraw"
        );
    }
    let manifest = Council::new(a_finds_it).review("--debate").manifest;
    assert_eq!(manifest["debate"]["outcome"], "nothing-to-debate");
    assert!(items(&manifest["stages"]).all(|stage| !text(&stage["name"]).starts_with("debate")));
}

#[test]
fn a_diff_or_a_document_is_reviewed_however_it_was_saved_and_says_nothing_of_the_runs_change() {
    let council = Council::new(a_finds_it);
    council.sh("git add -N lib.rs; git diff > ../change.diff");
    let diff = council.read("../change.diff");
    let utf16: Vec<_> = format!("\u{feff}{diff}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved = [
        diff.clone().into_bytes(),
        format!("\u{feff}\n{diff}\n\n")
            .replace('\n', "\r\n")
            .into_bytes(),
        utf16,
    ];
    for (number, bytes) in saved.iter().enumerate() {
        council.write(format!("../{number}.diff"), bytes);
        let held = council.review(&format!("--diff ../{number}.diff"));
        assert_eq!(
            (held.ending().2, &held.findings()[0]["unanchored"]),
            ("FAIL", &json!(false))
        );
    }
    let sent: BTreeSet<_> = council
        .models
        .calls_in("review")
        .iter()
        .map(|call| call.user().to_owned())
        .collect();
    assert_eq!(sent.len(), 1);

    council.write("PLAN.md", "# Plan\n\nDelete everything.\n");
    assert_eq!(
        council
            .review("--prompt-file PLAN.md --stage plan")
            .ending()
            .2,
        "PASS"
    );
    assert_has(
        council.models.calls().pop().unwrap().user(),
        "    3  Delete everything.",
    );
    assert_eq!(council.json("status")["review"], Value::Null);
}

#[test]
fn the_ledger_keeps_each_models_rank_and_rates_across_rounds() {
    let council = Council::new(|call| match (call.stage(), call.earlier) {
        ("judge", 1) => votes(call, "dispute"),
        _ => a_finds_it(call),
    });
    assert_has(&council.belay("review --stats"), "No round");
    council.review("--stage one");
    council.review("--stage two");
    let ledger = council.json("review --stats");
    let of_a = items(&ledger)
        .find(|record| record["model"] == "a")
        .unwrap();
    assert_eq!(
        ["reviews", "findings", "confirmRate", "disputeRate"]
            .map(|key| of_a[key].as_f64().unwrap()),
        [2.0, 2.0, 0.5, 0.5]
    );
    assert_eq!(
        Vec::from_iter(items(&ledger).map(|record| record["meanRank"].as_f64().unwrap())),
        [1.0, 2.0, 3.0]
    );
    assert_has(&council.belay("review --stats"), "50%");
}
