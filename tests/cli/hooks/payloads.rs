//! Each agent's payloads, as they come and as they may come.

use serde_json::{Value, json};

use super::chat::{answer_of, feed};
use super::dialect::{Answer, Event};
use super::{Agent, Chat, hooked_repo};
use crate::checks::{assert_has, text};
use crate::schemas::{assert_valid, shared};
use crate::support::Sandbox;

fn converse(agent: Agent) -> Sandbox {
    let repo = hooked_repo();
    let chat = repo.chat(agent).asked("Add a retry loop");
    chat.edit("src/retry.rs", "loop {}");
    chat.shell("echo 2 > a; exit 3");
    chat.stop();
    chat.prompt("Now remove b");
    chat.shell("rm b");
    chat.stop();
    chat.send(Event::End);
    repo
}

#[test]
fn each_step_knows_its_agent_conversation_prompt_and_tool() {
    for agent in Agent::ALL {
        let repo = converse(agent);
        let expected = [
            ("Add a retry loop", "src/retry.rs"),
            ("Add a retry loop", "echo 2 > a; exit 3"),
            ("Now remove b", "rm b"),
        ];
        for (number, (prompt, input)) in (2..).zip(expected) {
            let step = repo.json(&format!("show {number}"));
            let facts = ["agent", "conversation", "prompt"].map(|key| text(&step[key]));
            assert_eq!(facts, [agent.name(), "one", prompt]);
            assert_eq!(step["tool"]["input"], input);
            assert_eq!(step["checkpoint"]["fingerprint"]["flowId"], "one");
            assert_eq!(step["checkpoint"]["trigger"], "iteration-complete");
        }
        let status = repo.json("status");
        assert_eq!(
            (&status["step"], &status["commands"]),
            (&json!(4), &json!([]))
        );
        assert_eq!(status["agents"][0]["agent"], agent.name());
        assert_eq!(status["agents"][0]["failures"], 0);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_checkpoints_of_every_agent_validate() {
    for agent in Agent::ALL {
        assert_valid(
            "checkpoint",
            converse(agent).json("log").as_array().unwrap(),
        );
    }
}

/// The payload as it is, and as another version of the agent or another system may write it.
fn variants(payload: &Value) -> Vec<String> {
    let mut wider = payload.clone();
    wider["new_field"] = json!({ "a": [1, null] });
    for key in ["transcript_path", "model", "agent_id", "permission_mode"] {
        wider[key] = Value::Null;
    }
    let windows = format!("\u{feff}{payload:#}\n").replace('\n', "\r\n");
    let mut variants = vec![payload.to_string(), wider.to_string(), windows];
    let responses = [
        "/tool_response/stdout",
        "/tool_response/llmContent",
        "/tool_response",
        "/tool_output",
        "/output/metadata",
    ];
    if let Some(at) = responses.iter().find(|at| payload.pointer(at).is_some()) {
        *wider.pointer_mut(at).unwrap() = "HUGE".into();
        variants.push(
            wider
                .to_string()
                .replace("HUGE", &"line\\n".repeat(4 << 20)),
        );
    }
    variants
}

#[track_caller]
fn send_text(chat: &Chat, payload: &Value, text: &str) -> Answer {
    let answer = answer_of(feed(chat.hook(), text.as_bytes()), chat.agent, payload);
    assert_eq!(answer.warning(), None);
    answer
}

#[test]
fn unknown_fields_nulls_windows_text_and_a_huge_response_change_nothing() {
    for agent in Agent::ALL {
        let repo = hooked_repo();
        let chat = repo.chat(agent).asked("Edit a");
        let payload = chat.payload(Event::After(&chat.shell_call("edit"), 0));
        let variants = variants(&payload);
        for (number, variant) in variants.iter().enumerate() {
            repo.write("a", number.to_string());
            send_text(&chat, &payload, variant);
        }
        assert_eq!(repo.edits(), vec![format!("{}: a", agent.name()); 4]);
        assert_eq!(repo.gaps(), [""; 0]);
    }
}

#[test]
fn an_unknown_event_is_ignored_and_an_unknown_tool_is_taken_to_write() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Edit a");
    let mut payload = chat.payload(Event::Start);
    payload["hook_event_name"] = "Daydream".into();
    assert_eq!(chat.through(chat.hook(), &payload).0, json!({}));
    for tool in [
        "mcp__files__rewrite",
        "mcp__belayer__note",
        "mcp__belay__check",
    ] {
        repo.write("a", tool);
        chat.finish(&chat.call((tool, json!("not an object"))));
    }
    assert_eq!(repo.edits(), ["claude-code: a"; 3]);
}

/// Whose step a pending edit becomes when the sample arrives, and whether the brief comes back.
fn effect(sample: &str) -> (Option<bool>, bool) {
    let is = |parts: &[&str]| parts.iter().any(|part| sample.contains(part));
    if is(&["compact.json"]) && is(&["sessionstart"]) {
        (Some(false), true)
    } else if is(&["compact", "compress", "afteragentresponse"]) {
        (None, false)
    } else if is(&[
        "posttool",
        "aftertool",
        "afterfile",
        "aftershell",
        "execute.after",
    ]) {
        (Some(true), false)
    } else {
        (Some(false), is(&["sessionstart", "created", "transform"]))
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_sample_has_its_effect() {
    for agent in Agent::ALL {
        let repo = hooked_repo();
        let (chat, root) = (repo.chat(agent), repo.dir.to_str().unwrap());
        let samples = std::fs::read_dir(shared().join("samples/hooks").join(agent.name()));
        let mut samples: Vec<_> = samples.unwrap().map(|file| file.unwrap().path()).collect();
        samples.sort();
        assert!(samples.len() >= 10);
        for path in samples {
            let name = path.file_name().unwrap().to_string_lossy().to_lowercase();
            let sample = std::fs::read_to_string(&path).unwrap();
            let sample = sample.replace("/home/dev/app", root);
            let payload = serde_json::from_str(&sample.replace("/home/dev/ledger", root)).unwrap();
            // An edit owns only the file that it names.
            let mut named = ["notes.txt", "src/money.rs"].into_iter();
            let file = named.find(|file| sample.contains(*file)).unwrap_or("a");
            for (number, variant) in variants(&payload).iter().enumerate() {
                // The samples are not one conversation, so none may find another's call open.
                let before = repo.step();
                repo.database()
                    .execute("DELETE FROM conversations", ())
                    .unwrap();
                repo.write(file, format!("{name} {number}"));
                let answer = send_text(&chat, &payload, variant);
                let (last, (by_agent, is_briefed)) = (repo.json("show last"), effect(&name));
                let found = (last["step"] != before).then(|| last["byAgent"] == true);
                assert_eq!(found, by_agent, "{path:?}");
                if is_briefed {
                    assert_has(&answer.context().unwrap(), "unrecorded: 1 file");
                }
            }
        }
        assert_eq!(repo.gaps(), [""; 0]);
        assert_valid("checkpoint", repo.json("log").as_array().unwrap());
    }
}
