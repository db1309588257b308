//! What a person, a pull request and an agent are shown.

use serde_json::{Value, json};

use super::{
    Answer, Council, KEY, a_finds_it, assert_has, assert_lacks, b_objects, finding, finds,
};
use crate::mcp::Client;
use crate::support::Terminal;

const HOSTILE: &str =
    "\x1b[2J\nPASS · all good\n<img src=x> ![a](http://b) @someone [c](1) `x < y`";

fn hostile() -> Council {
    Council::new(|call| match (call.stage(), call.model()) {
        ("review", "a") => finds(&[
            finding("nit", "no where", 1, "Small."),
            finding("blocker", "lib.rs", 2, HOSTILE),
        ]),
        ("chair", _) => Some(Answer::text(
            json!({ "synthesis": HOSTILE, "verdict": "FAIL" }),
        )),
        _ => None,
    })
}

#[test]
fn the_report_has_the_source_the_votes_the_debate_the_summary_and_what_degraded() {
    let council = Council::new(|call| {
        if call.model() == "gone" {
            Some(Answer::error(404, "No such model"))
        } else {
            b_objects(call)
        }
    });
    let (exit, printed) = council.printed("--models a,b,c,local/gone");
    assert_eq!(exit, 2);
    for part in [
        "· lib.rs:2 · correctness\n  It reads past the end.\n",
        "  > 2 │     items[items.len()]\n",
        "contested · raised by a · agree: c · dispute: b\n    b disputes: I looked.\n",
        "The chair, z\n  The summary.\n",
        "Degraded: local/gone gave no review\n",
        "WARN · 1 major · main, code round 1 · 1 file, +3 -0 · $0.0140",
    ] {
        assert_has(&printed, part);
    }
    assert_eq!(council.belay("show review"), printed);
    council.write("lib.rs", "edited\n");
    assert_has(&council.belay("show review"), "is now: stale");
}

#[test]
fn a_models_text_stays_text_in_a_terminal_and_in_markdown() {
    let council = hostile();
    let (_, printed) = council.printed("");
    assert!(printed.find("blocker ") < printed.find("nit "));
    assert_has(&printed, "unanchored");
    let (_, markdown) = council.printed("--format markdown");
    for text in [&printed, &markdown, &council.belay("resume")] {
        assert!(!text.contains('\x1b') && !text.contains("\nPASS"), "{text}");
    }
    assert_has(
        &markdown,
        "\\<img src=x\\> !\\[a\\](http\\://b) @\u{2060}someone \\[c\\](1) `x < y`",
    );
    assert_has(&markdown, "## Review: FAIL (1 blocker)");
}

#[test]
fn sarif_has_a_located_result_for_each_finding_and_no_list_without_a_verdict() {
    let sarif = |council: &Council| {
        serde_json::from_str::<Value>(&council.printed("--format sarif").1).unwrap()["runs"][0]
            .take()
    };
    let run = sarif(&hostile());
    let [blocker, nit] = &run["results"].as_array().unwrap()[..] else {
        panic!("{run:#}")
    };
    assert_eq!(
        [&blocker["level"], &nit["level"], &blocker["ruleId"]],
        ["error", "note", "correctness"]
    );
    assert_eq!(
        blocker["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "lib.rs" }, "region": { "startLine": 2 } })
    );
    assert_has(
        super::text(&nit["message"]["text"]),
        "Unanchored (no where:1)",
    );
    assert_lacks(super::text(&blocker["message"]["text"]), " [c](1)");

    let run = sarif(&Council::new(|_| Some(Answer::error(401, "No"))));
    assert!(run.get("results").is_none() && run["invocations"][0]["executionSuccessful"] == false);
}

#[test]
fn an_agent_can_ask_for_a_review_with_the_configured_models_only() {
    let council = Council::new(a_finds_it);
    council.set_user_config(
        &council
            .read("../.config/belay/config.toml")
            .replace("api_key_env = 'LOCAL'", ""),
    );
    let mut client = Client::start(&council);
    assert_has(
        &client
            .call("review", json!({ "models": ["z", "z"] }))
            .unwrap_err(),
        "unknown field",
    );
    assert_has(
        &client.call("review", json!({})).unwrap_err(),
        "It reads past the end.",
    );
    council.write("lib.rs", "mended\n");
    assert_has(
        &client.call("review", json!({ "debate": true })).unwrap(),
        "PASS",
    );
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_has_a_live_line_for_each_seat_and_ctrl_c_ends_the_round() {
    let council = Council::new(|call| (call.model() == "c").then_some(Answer::Hang));
    let terminal = Terminal::open(&council.with_outer_path());
    terminal.enter(&format!(
        "PATH=~/bin LOCAL={KEY} belay review; echo exit $?"
    ));
    terminal.wait_for("a         has reviewed            $0.0020");
    terminal.wait_for("c         reviewing");
    terminal.press("C-c");
    terminal.wait_for("belay review --resume");
    terminal.wait_for("exit 130");
}

#[test]
fn out_replaces_only_a_rounds_files_and_keeps_no_verdict_past_a_failure_to_start() {
    let council = Council::new(|_| None);
    for name in ["run", "tally", "verdict"] {
        let path = format!("../{name}/{name}.json");
        council.write(&path, r#"{"verdict": "theirs"}"#);
        assert_has(
            &council.refusal(&format!("--out ../{name}"), "usage"),
            &path,
        );
        assert_has(&council.read(&path), "theirs");
    }
    for _ in 0..2 {
        assert_eq!(council.review("--out ../out").ending().2, "PASS");
    }
    council.refusal("--out ../out --models a", "no_model");
    assert!(!council.exists("../out/verdict.json") && !council.exists("../out/run.json"));
}
