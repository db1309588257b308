//! Rounds as part of a run: freshness, open findings, receipts and the bundle.

use belay_records::Digest;
use serde_json::{Value, json};

use super::{
    Answer, CODE, Call, Council, a_finds_it, assert_has, assert_lacks, column, items, says_nothing,
    text, votes,
};
use crate::verify::verify;

const BUNDLE: &str = "runs/archive/work.json";

fn state(council: &Council) -> Value {
    council.json("status")["review"]["state"].take()
}

pub fn fix(council: &Council) {
    council.write("lib.rs", CODE.replace("len()]", "len() - 1]"));
}

pub fn reports(call: &Call, status: &str) -> Option<Answer> {
    let earlier = call
        .findings()
        .into_iter()
        .map(|finding| json!({ "id": finding["id"], "status": status }));
    let review =
        json!({ "overall": "Looked again.", "findings": [], "earlier": Value::from_iter(earlier) });
    (call.stage() == "review" && call.fenced("earlier").is_some()).then(|| Answer::text(review))
}

#[test]
fn a_review_outlives_a_commit_and_a_base_that_moves_but_not_an_edit() {
    let council = Council::new(|_| None);
    let lines =
        |range: std::ops::Range<u32>| range.map(|n| format!("line {n}\n")).collect::<String>();
    council.write("long", lines(0..40));
    council.sh("echo '*.txt text eol=crlf' > .gitattributes; git add long .gitattributes; git commit -qm long; git checkout -qb work");
    council.write("long", lines(0..30) + "mine\n" + &lines(30..40));
    council.write("dos.txt", "one\r\n");
    council.review("");
    for script in [
        "git add .; git commit -qm work",
        "git commit -q --amend -m reworded",
        "git checkout -q main; echo theirs > other; rewrite '1{x;s/^/theirs/;G;}' long; git add .; git commit -qm theirs; git checkout -q work",
        "git rebase -q main",
    ] {
        council.sh(script);
        assert_eq!(state(&council), "fresh", "{script}");
    }
    for script in [
        "echo 1 > new",
        "chmod +x lib.rs",
        "rm a",
        "rewrite '/mine/d; 20{x;s/.*/mine/;G;}' long",
    ] {
        council.sh(script);
        assert_eq!(state(&council), "stale", "{script}");
        council.sh("git reset -q --hard; git clean -fdq");
    }
    council.write("lib.rs", "edited\n");
    assert_has(
        &council.belay("resume"),
        "stale: PASS in round 1, then lib.rs changed",
    );
}

#[test]
fn on_the_default_branch_what_was_pulled_is_not_reviewed_but_what_was_merged_is() {
    let council = Council::new(|_| None);
    council.sh("git clone -q . ../origin; git remote add origin ../origin; belay start work
        cd ../origin; echo theirs > pulled; git add .; git commit -qm theirs; cd ../work; git pull -q origin main; belay checkpoint");
    assert_eq!(
        council.review("").manifest["coverage"][0]["seen"],
        json!(["lib.rs"])
    );
    council.sh("git checkout -qb side; echo 1 > merged; git add merged; git commit -qm side; git checkout -q main; git merge -q side");
    assert_eq!(
        council.json("--run work status")["review"]["changed"],
        json!(["merged"])
    );
}

#[test]
fn a_review_of_part_of_the_change_does_not_stand_for_all_of_it() {
    let council = Council::new(|_| None);
    council.sh("git checkout -qb work; git add .; git commit -qm first; echo 2 > a");
    assert_eq!(
        council.review("--base HEAD").manifest["coverage"][0]["seen"],
        json!(["a"])
    );
    assert_has(
        &council.belay("status"),
        "stale: PASS in round 1 on the change since HEAD",
    );
    council.review("--base main");
    assert_eq!(state(&council), "fresh");
}

#[test]
fn a_later_round_reports_each_open_finding_and_it_keeps_its_permanent_id() {
    let council = Council::new(|call| {
        let is_fixed = call.user().contains("len() - 1");
        reports(call, if is_fixed { "fixed" } else { "open" }).or_else(|| a_finds_it(call))
    });
    let id = council.review("").findings()[0]["permanentId"].clone();
    assert_has(
        &council.belay("resume"),
        "major at lib.rs:2: It reads past the end.",
    );

    council.write("lib.rs", format!("// Fixed.\n\n{CODE}"));
    let second = council.review("");
    let open = &second.findings()[0];
    assert_eq!(
        [&open["permanentId"], &open["id"], &open["line"]],
        [&id, &json!("P1"), &json!(4)]
    );
    assert_eq!(
        (second.ending().2, &open["earlier"]["round"]),
        ("FAIL", &json!(1))
    );

    fix(&council);
    let third = council.review("");
    assert_eq!(
        (
            third.ending().2,
            &third.manifest["tally"]["fixed"][0]["permanentId"]
        ),
        ("PASS", &id)
    );
    assert_eq!(council.json("status")["review"]["findings"], json!([]));
}

#[test]
fn asking_again_clears_no_finding_unless_the_judges_dispute_it() {
    let council = Council::new(|call| match (call.stage(), call.earlier) {
        ("judge", 1 | 2) => votes(call, "neutral"),
        ("judge", 3) => votes(call, "dispute"),
        ("review", 2) => says_nothing(call),
        _ => reports(call, "fixed").or_else(|| a_finds_it(call)),
    });
    assert_eq!(council.review("").ending().2, "FAIL");
    assert_eq!(
        council.review("").ending().2,
        "FAIL",
        "called fixed, on the same content"
    );
    council.write("unrelated", "1\n");
    assert_eq!(
        council.review("").ending().2,
        "FAIL",
        "not mentioned, with its file untouched"
    );
    assert_eq!(council.review("").ending().2, "PASS");
}

/// FAIL, then a fix and PASS, then a close.
fn closed_after_two_rounds() -> (Council, Value) {
    let council = Council::new(|call| reports(call, "fixed").or_else(|| a_finds_it(call)));
    council.sh("git checkout -qb work; printf '[review]\\nrequire = \"PASS\"\\n' > belay.toml; git add .; git commit -qm work; belay start work");
    assert_has(
        &council.error("close -y", "review_not_passing"),
        "never run",
    );
    assert_has(&council.belay("status"), "run `belay review`");
    council.review("");
    assert_has(
        &council.error("close -y", "review_not_passing"),
        "FAIL in round 1 (1 major)",
    );
    fix(&council);
    council.review("--out ../out");
    council.sh("echo more > a; git commit -qam fix");
    assert_has(
        &council.error("close -y", "review_not_passing"),
        "stale: PASS",
    );
    council.sh("echo a > a; git commit -qam back");
    let bundle = council.json("close -y")["bundle"].take();
    (council, bundle)
}

#[test]
fn a_required_review_gates_closing_and_the_bundle_holds_every_round() {
    let (council, bundle) = closed_after_two_rounds();
    let round = |round, verdict, majors| json!({ "round": round, "overall_verdict": verdict, "blockers": 0, "majors": majors, "minors": 0 });
    let history = json!([{ "stage": "code", "rounds": 2, "final_verdict": "PASS", "per_round": [round(1, "FAIL", 1), round(2, "PASS", 0)] }]);
    assert_eq!(bundle["review_history"], history);
    let artifacts = &bundle["index"]["artifacts"];
    assert_eq!(column(artifacts, "stage"), ["review-code"; 6]);
    for artifact in items(artifacts).skip(3) {
        let name = text(&artifact["path"]).rsplit('/').next().unwrap();
        assert_eq!(
            artifact["sha"],
            Digest::of(council.read(format!("../out/{name}")).as_bytes()).to_string()
        );
    }
    assert!(!bundle.to_string().contains("past the end"));
    council.sh("git clone -q . ../clone");
    assert_eq!(verify(&council.at("../clone"), BUNDLE)["ok"], true);
}

#[test]
fn a_forced_close_without_the_required_review_does_not_verify_until_it_is_reviewed() {
    let council = Council::new(|_| None);
    council.sh("git checkout -qb work; printf '[review]\\nrequire = \"WARN\"\\n' > belay.toml; git add .; git commit -qm work
        belay start work; belay close -y --force");
    assert_eq!(
        column(&verify(&council, BUNDLE)["findings"], "code"),
        ["review_not_passing"]
    );
    council.review("");
    council.belay("close -y");
    assert_eq!(verify(&council, BUNDLE)["ok"], true);
}

#[test]
fn each_round_has_an_ask_receipt_that_passes_only_with_its_verdict() {
    let council = Council::new(a_finds_it);
    let failed = council.review("");
    fix(&council);
    council.review("");
    let receipts = council.json("export receipts");
    let ids = column(&receipts, "runId");
    assert!(items(&receipts).all(|receipt| receipt["route"]["kind"] == "ask"));
    assert_eq!(
        verify(
            &council,
            &format!("{} --require bytes,inputs,proof", ids[1])
        )["ok"],
        true
    );
    assert_eq!(
        column(&verify(&council, ids[0])["findings"], "code"),
        ["stale", "check_failed"]
    );
    assert_eq!(council.json("export reviews")[0], failed.manifest);
    assert_eq!(
        council.json("checkpoint")["fingerprint"]["testRef"],
        Value::Null
    );
}

#[test]
#[ignore = "needs ../shared"]
fn a_reviewed_runs_bundle_and_receipts_satisfy_the_published_schemas() {
    let (council, bundle) = closed_after_two_rounds();
    crate::schemas::assert_valid("run-bundle", &[bundle]);
    crate::schemas::assert_valid(
        "run-record",
        council.json("export receipts").as_array().unwrap(),
    );
}

#[test]
fn only_a_round_on_the_runs_change_gives_the_bundle_its_verdict_on_the_code() {
    let council = Council::new(|call| match (call.stage(), call.earlier) {
        ("judge", 1..) => votes(call, "dispute"),
        _ => a_finds_it(call),
    });
    council.sh("git checkout -qb work; git add .; git commit -qm first; belay start work; echo 2 > a; git commit -qam second; git diff HEAD~1 > ../a.diff");
    assert_eq!(council.review("").ending().2, "FAIL");
    for arguments in [
        "--prompt-file a",
        "--diff ../a.diff",
        "--prompt-file a --stage code",
        "--base HEAD~1",
    ] {
        assert_eq!(council.review(arguments).ending().2, "PASS", "{arguments}");
    }
    fix(&council);
    assert_eq!(council.review("").ending().2, "PASS");
    council.sh("git checkout -q lib.rs");

    let history = council.json("close -y")["bundle"]["review_history"].take();

    assert_eq!(
        column(&history, "stage"),
        ["code", "document", "diff", "code-other"]
    );
    assert_eq!(
        column(&history, "final_verdict"),
        ["FAIL", "PASS", "PASS", "PASS"]
    );
    assert_eq!([&history[0]["rounds"], &history[3]["rounds"]], [1, 3]);
    assert_lacks(
        &council.json(&format!("validate {BUNDLE}")).to_string(),
        "_differ",
    );
}

#[test]
fn the_review_of_a_run_on_another_branch_goes_by_that_branch() {
    let council = Council::new(|_| None);
    council.sh("git switch -qc work; belay start work; git add .; git commit -qm work");
    council.review("");
    let seen_from = |branch: &str| {
        council.sh(&format!("git switch -q {branch}"));
        let status = council.json("--run work status");
        assert_eq!(column(&status["changed"], "path"), ["lib.rs"]);
        status["review"]["state"].clone()
    };
    assert_eq!(seen_from("main"), "fresh");
    council.sh("git switch -qc same main; belay start same; git checkout -q work lib.rs; git commit -qm same");
    council.sh("git switch -q work; echo >> lib.rs; git commit -qam later");
    assert_eq!(seen_from("same"), "stale");
}
