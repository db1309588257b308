//! What the server will not do.

use serde_json::json;

use super::client::Client;
use crate::checks::{assert_has, declaring};
use crate::support::Sandbox;

#[test]
fn only_declared_checks_run() {
    let repo = declaring("touch ran", "");
    let mut client = Client::start(&repo);
    for arguments in [
        json!({ "names": ["touch ran"] }),
        json!({ "names": ["--", "touch", "ran"] }),
        json!({ "names": ["test", "undeclared"] }),
        json!({ "command": ["touch", "ran"] }),
        json!({ "stand_in": "test" }),
    ] {
        client.call("check", arguments).unwrap_err();
    }
    client
        .call("verify", json!({ "replay": true }))
        .unwrap_err();
    assert!(!repo.exists("ran"));
}

#[test]
fn no_call_resolves_a_gate() {
    let repo = Sandbox::repo();
    let mut client = Client::start(&repo);
    let sync = |confidence| json!({ "goal": "g", "next": "n", "confidence": confidence });
    client.call("checkpoint", sync(0.1)).unwrap();
    client
        .call("checkpoint", json!({ "trigger": "gate-resolution" }))
        .unwrap_err();
    for arguments in [
        sync(1.0),
        json!({ "phase": "gate-resolution" }),
        json!({ "goal": "g", "next": "n" }),
    ] {
        client.call("checkpoint", arguments).unwrap();
        assert_eq!(repo.json("resume")["action"], "gate");
    }
}

#[test]
fn bad_input_is_explained_and_the_session_goes_on() {
    let repo = Sandbox::repo();
    repo.step();
    let mut client = Client::start(&repo);
    for (name, arguments) in [
        ("note", json!({})),
        ("note", json!({ "text": 1 })),
        ("status", json!({ "nope": 1 })),
        ("status", json!({ "worktree": 1 })),
        ("checkpoint", json!({ "goal": "g" })),
        ("checkpoint", json!({ "risks": ["r"] })),
        ("checkpoint", json!({ "confidence": 2 })),
        ("diff", json!({ "from": 99 })),
        ("diff", json!({ "from": [1] })),
        ("diff", json!({ "paths": ["../x"] })),
        ("verify", json!({ "target": "missing.json" })),
    ] {
        assert_has(&client.call(name, arguments).unwrap_err(), "hint:");
    }
    assert_eq!(
        client.ask("tools/call", json!({ "name": "rewind" }))["error"]["code"],
        -32602
    );
    client.send("not json");
    client.call("status", json!({})).unwrap();
    assert_eq!(repo.json("log").as_array().unwrap().len(), 1);
}

#[test]
fn worktree_reaches_this_repositorys_worktrees_and_nothing_else() {
    let repo = Sandbox::repo();
    repo.sh("git worktree add -q ../linked; git init -q ../other; git init -q nested; ln -s ../other link");
    let mut client = Client::start(&repo);
    let mut checkpoint = |dir: &str| client.call("checkpoint", json!({ "worktree": dir }));
    for dir in [
        "..",
        "../other",
        "nested",
        "link",
        "../missing",
        "missing",
        "missing/../../other",
    ] {
        checkpoint(dir).expect_err(dir);
    }
    assert_eq!(repo.sh("find .. -name .belay -o -name journal.sqlite"), "");
    checkpoint(repo.path("../linked").to_str().unwrap()).unwrap();
    repo.at("../linked").belay("show 1");
    repo.error("show 1", "no_run");
}

#[test]
fn nothing_is_created_outside_a_repository() {
    let folder = Sandbox::plain();
    let mut client = Client::start(&folder);
    for name in ["checkpoint", "check", "status"] {
        assert_has(
            &client.call(name, json!({})).unwrap_err(),
            "outside any repository",
        );
    }
    assert_eq!(folder.sh("ls -A"), "");
}

#[test]
fn a_failure_to_start_is_not_written_to_the_protocol() {
    let output = Sandbox::repo()
        .belay_command("--json mcp")
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stdout), (Some(1), vec![]));
}
