//! An agent running a declared check's command itself.

use serde_json::json;

use super::dialect::{Call, Event};
use super::{Agent, Chat, assert_lacks, checked_repo};
use crate::checks::{assert_has, declaring};

/// The hook's rewrite, for an agent that runs every command without asking.
fn unattended(chat: &Chat, call: &Call) -> Option<String> {
    let mut payload = chat.payload(Event::Before(call));
    payload["permission_mode"] = "bypassPermissions".into();
    payload["canWrap"] = true.into();
    let mut agent = chat.process(&format!("belay hook {}", chat.agent.name()));
    agent.args(["agent", "--yolo"]);
    chat.through(agent, &payload).rewrite()
}

fn rewrite(chat: &Chat, command: &str) -> Option<String> {
    chat.send(Event::Before(&chat.shell_call(command)))
        .rewrite()
}

#[test]
fn a_wrapped_command_yields_a_receipt_and_keeps_its_output_and_status() {
    for agent in [
        Agent::ClaudeCode,
        Agent::Codex,
        Agent::Gemini,
        Agent::OpenCode,
    ] {
        let repo = checked_repo();
        let chat = repo.chat(agent).asked("Test it");
        for (content, status, state) in [("bad", 3, "failed"), ("good", 0, "passed")] {
            chat.edit("a", content);
            let mut call = chat.shell_call("sh test.sh");
            let command = unattended(&chat, &call).unwrap();
            let (exit, output) = chat.execute(&command);
            assert_eq!((exit, output.matches("testing\n").count()), (status, 1));
            call.input["command"] = command.into();
            chat.send(Event::After(&call, exit));
            assert_eq!(repo.check_state(), state);
        }
        assert_eq!(repo.json("status")["commands"], json!([]));
        assert_lacks(&repo.belay("log"), "observed");
        assert_eq!(chat.stop(), None);
    }
}

#[test]
fn a_pipe_does_not_turn_a_failure_green() {
    let repo = checked_repo();
    let chat = repo.chat(Agent::Codex).asked("Test it");
    chat.edit("a", "bad");
    chat.shell("cd . && sh test.sh 2>&1 | tail -1");
    assert_eq!(repo.check_state(), "failed");
}

#[test]
fn a_rewrite_keeps_the_rest_of_claude_codes_input() {
    let chat = checked_repo().chat(Agent::ClaudeCode);
    let mut payload = chat.payload(Event::Before(&chat.shell_call("sh test.sh")));
    payload["permission_mode"] = "bypassPermissions".into();
    payload["tool_input"]["timeout"] = 9000.into();
    let answer = chat.through(chat.hook(), &payload).0;
    assert_eq!(
        answer["hookSpecificOutput"]["updatedInput"]["timeout"],
        9000
    );
}

#[test]
fn where_a_rewrite_could_change_an_approval_a_piped_command_is_observed_and_never_green() {
    for agent in Agent::ALL {
        let repo = checked_repo();
        let rule = r#"prefix_rule(pattern = ["sh", "test.sh"], decision = "allow")"#;
        repo.write("../.codex/rules/default.rules", rule);
        let chat = repo.chat(agent).asked("Test it");
        chat.edit("a", "good");
        chat.shell("sh test.sh | tail -1");
        assert_eq!(repo.check_state(), "never_run");
        for command in ["status", "log", "resume"] {
            assert_has(&repo.belay(command), "observed, not evidence");
        }
        repo.error("show last-green", "unknown_step");
        assert_eq!(chat.stop().is_some(), agent != Agent::OpenCode);
    }
    let cursor = checked_repo().chat(Agent::Cursor);
    assert_eq!(unattended(&cursor, &cursor.shell_call("sh test.sh")), None);
}

#[test]
fn a_failure_observed_after_a_pass_is_shown_each_time() {
    let repo = checked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Test it");
    for _ in 0..2 {
        repo.belay("check");
        assert_lacks(&repo.belay("status"), "later");
        chat.send(Event::After(&chat.begin("sh test.sh"), 3));
        assert_has(&repo.belay("status"), "a later execution failed");
    }
}

#[test]
fn only_the_same_command_in_the_same_folder_is_wrapped_unless_that_is_turned_off() {
    let repo = checked_repo();
    repo.sh("mkdir sub");
    let chat = repo.chat(Agent::Codex);
    for other in ["sh test.sh one", "X=1 sh test.sh", "cd sub && sh test.sh"] {
        assert_eq!(rewrite(&chat, other), None, "{other}");
    }
    repo.write(
        "../.config/belay/config.toml",
        "[hooks]\nwrap_checks = false",
    );
    assert_eq!(rewrite(&chat, "sh test.sh"), None);
    let prepared = declaring("true", "prepare = 'rm a'").hooked();
    assert_eq!(rewrite(&prepared.chat(Agent::Codex), "true"), None);
}

#[test]
fn a_wrapped_command_runs_plainly_where_it_cannot_count() {
    let repo = checked_repo();
    repo.write("sub/test.sh", "echo other; exit 7");
    let chat = repo.chat(Agent::Codex);
    let command = rewrite(&chat, "sh test.sh").unwrap();
    // Codex does not say in which folder a command runs.
    assert_eq!(
        chat.execute(&format!("cd sub; {command}")),
        (7, "other\n".into())
    );
    assert_eq!(repo.check_state(), "never_run");
    repo.database()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert_eq!(chat.execute(&command), (0, "testing\n".into()));
}
