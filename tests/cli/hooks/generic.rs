//! `belay hook generic`, the protocol for any other agent.

use serde_json::{Value, json};

use super::hooked_repo;
use crate::checks::assert_has;
use crate::support::Sandbox;

#[track_caller]
fn send(repo: &Sandbox, event: &str, mut fields: Value) -> Value {
    fields["event"] = event.into();
    fields["conversation"] = "c".into();
    repo.write("../payload", fields.to_string());
    repo.sh("belay hook generic < ~/payload").parse().unwrap()
}

#[test]
fn a_turn_is_recorded_held_counted_and_undone() {
    let repo = hooked_repo();
    repo.write("belay.toml", "[checks.test]\nrun = 'grep -q 2 b'\n");
    assert_has(
        send(&repo, "start", json!({}))["context"].as_str().unwrap(),
        "belay check",
    );
    send(&repo, "prompt", json!({ "prompt": "Count" }));
    let edit = json!({ "tool": { "name": "write", "paths": ["a"] } });
    send(&repo, "before_tool", edit.clone());
    repo.sh("echo 1 > a; echo mine > c");
    send(&repo, "after_tool", edit);
    let command = json!({ "tool": { "name": "sh", "command": "echo 2 > b" } });
    send(&repo, "before_tool", command.clone());
    repo.write("b", "2");
    send(&repo, "after_tool", command);
    assert_has(
        send(&repo, "stop", json!({ "canHold": true }))["hold"]
            .as_str()
            .unwrap(),
        "test: never run",
    );
    let test =
        json!({ "tool": { "name": "sh", "command": "grep -q 2 b", "exit": 0, "output": "" } });
    send(&repo, "before_tool", test.clone());
    send(&repo, "after_tool", test);
    let usage = json!([{ "id": "1", "model": "own", "input": 7, "output": 3, "costUsd": 0.5 }]);
    assert_eq!(
        send(
            &repo,
            "stop",
            json!({ "reply": "Counted.", "usage": usage })
        ),
        json!({})
    );

    assert_eq!(
        repo.edits(),
        [
            "person: belay.toml",
            "person: c",
            "generic: a",
            "generic: b"
        ]
    );
    assert_eq!(repo.check_state(), "passed");
    let turn = &repo.json("log --turns")[0];
    assert_eq!(
        [&turn["reply"], &turn["usage"]["input"], &turn["costUsd"]],
        [&json!("Counted."), &json!(7), &json!(0.5)]
    );
    repo.belay("undo --yes");
    assert_eq!(repo.sh("cat a b c"), "a\nb\nmine");
    assert_has(&repo.belay("resume"), "Count (its changes were undone)");
}

#[test]
fn a_mistake_in_the_payload_is_named() {
    let repo = hooked_repo();
    for (event, lacking) in [
        ("begin", "known event"),
        ("prompt", "prompt"),
        ("after_tool", "tool.name"),
    ] {
        let answer = send(&repo, event, json!({}));
        assert_has(
            answer["systemMessage"].as_str().unwrap(),
            &format!("the payload has no {lacking}"),
        );
    }
    repo.error("init --agent generic --yes", "usage");
}

#[test]
fn an_agent_is_known_through_an_adapter_or_a_launcher() {
    let tool = r#""tool": {"name": "sh", "command": "belay approve"}"#;
    let through_an_adapter = format!(
        r#"echo '{{"event": "before_tool", "conversation": "c", "pid": '$$', {tool}}}' | agent -c 'belay hook generic; true'"#
    );
    let payload = r#"{"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}"#;
    let through_a_launcher =
        format!("echo '{payload}' | agent -c 'BELAY_LAUNCHER_PID=$$ belay hook claude-code; true'");
    for hook in [through_an_adapter, through_a_launcher] {
        let repo = hooked_repo();
        repo.write("../script", format!("{hook}; ! belay approve --yes --json"));
        assert_has(
            &repo.sh("ln -s /bin/sh ~/bin/agent; agent ~/script"),
            "error",
        );
    }
}

#[test]
fn a_tag_that_the_person_typed_is_no_attachment_of_pis() {
    let repo = hooked_repo();
    let prompt = r#"Keep <file name="a.txt"> and its closing </file> tag"#;
    let payload = json!({ "event": "prompt", "conversation": "c", "prompt": prompt });
    repo.write("../payload", payload.to_string());
    repo.sh("belay hook pi < ~/payload");
    assert_eq!(repo.json("log --turns")[0]["prompt"], prompt);
}
