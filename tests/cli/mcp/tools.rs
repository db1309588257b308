//! What the tools answer.

use serde_json::json;

use super::client::Client;
use crate::checks::{assert_has, declaring, text};
use crate::support::Sandbox;

#[test]
fn every_tool_has_a_plain_schema_and_says_whether_it_writes() {
    let listed = Client::start(&Sandbox::repo()).ask("tools/list", json!({}));
    let mut reading = Vec::new();
    for tool in listed["result"]["tools"].as_array().unwrap() {
        let schema = &tool["inputSchema"];
        assert!(jsonschema::meta::is_valid(schema), "{tool}");
        for property in schema["properties"].as_object().unwrap().values() {
            assert!(property["type"].is_string(), "{tool}");
        }
        if tool["annotations"]["readOnlyHint"] == true {
            reading.push(text(&tool["name"]));
        }
    }
    assert_eq!(
        reading,
        ["status", "next", "resume", "log", "diff", "why", "verify"]
    );
}

#[test]
fn work_recorded_through_the_tools_is_the_commands_own() {
    let repo = declaring("true", "");
    let mut client = Client::start(&repo);
    let mut call = |name, arguments| client.call(name, arguments).unwrap();
    call(
        "checkpoint",
        json!({ "goal": "the goal", "next": "go on", "risks": null }),
    );
    repo.write("a", "edited\n");
    call("checkpoint", json!({}));
    call("note", json!({ "text": "--a dead end" }));
    call("check", json!({ "names": ["test"] }));
    assert_has(&call("check", json!({ "if_stale": true })), "not run again");
    assert_has(&call("resume", json!({})), "the goal");
    assert_has(&call("log", json!({})), "--a dead end");
    assert_has(&call("status", json!({})), "passed");
    assert_eq!(
        call("diff", json!({ "from": 1, "to": "2" })),
        repo.belay("diff 1 2")
    );
    assert_eq!(call("diff", json!({ "to": 1 })), "");
    assert_eq!(call("diff", json!({ "paths": ["b"] })), "");
    call("verify", json!({}));
    repo.belay("verify");
}

#[test]
fn a_failed_or_stale_result_is_an_error() {
    let repo = declaring("grep -q a a", "");
    let mut client = Client::start(&repo);
    client.call("verify", json!({})).unwrap_err();
    client.call("check", json!({})).unwrap();
    repo.write("a", "x");
    client.call("verify", json!({})).unwrap_err();
    for arguments in [json!({}), json!({ "if_stale": true })] {
        assert_has(&client.call("check", arguments).unwrap_err(), "failed");
    }
}

#[test]
fn a_check_neither_writes_to_the_protocol_nor_reads_from_it() {
    let run = r"cat; seq 100000; printf '\033]0;t\007\377'; echo the end >&2; false";
    let repo = declaring(run, "");
    let answer = Client::start(&repo).call("check", json!({})).unwrap_err();
    assert!(answer.starts_with("[only the end") && answer.len() < 16 << 10);
    assert!(!answer.contains('\x1b'));
    assert_has(&answer, "the end\n");
}

#[test]
fn a_huge_diff_is_cut_and_says_so() {
    let repo = Sandbox::repo();
    repo.step();
    repo.write("a", "é\n".repeat(100_000));
    let patch = Client::start(&repo).call("diff", json!({})).unwrap();
    assert!(patch.len() < 41 << 10);
    assert_has(&patch, "[cut at 40 KiB");
}

#[test]
fn a_check_that_is_asked_for_here_has_the_route_mcp_and_counts_like_any_other() {
    let repo = declaring("true", "");
    Client::start(&repo).call("check", json!({})).unwrap();
    assert_eq!(repo.json("export receipts")[0]["route"]["kind"], "mcp");
    assert_eq!(repo.json("status")["checks"][0]["state"], "passed");
    assert_eq!(repo.json("verify")["ok"], true);
}
