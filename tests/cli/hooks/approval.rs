//! Tools that wait for the person's approval, are refused, or are killed after it.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::dialect::{Call, Event};
use super::{Agent, Chat, assert_lacks, checked_repo, hooked_repo};
use crate::checks::assert_has;
use crate::support::Sandbox;

/// Cursor has no event for the question.
const ASKING: [Agent; 4] = [
    Agent::ClaudeCode,
    Agent::Codex,
    Agent::Gemini,
    Agent::OpenCode,
];

/// Reports the start of a call, and that it waits for approval.
fn ask_approval(chat: &Chat, call: &Call) {
    chat.send(Event::Before(call));
    chat.send(Event::Asked(call));
}

/// Sends `event` with these fields added or replaced.
fn send_with(chat: &Chat, event: Event<'_>, fields: Value) {
    let mut payload = chat.payload(event);
    for (name, value) in fields.as_object().unwrap() {
        payload[name] = value.clone();
    }
    assert_eq!(chat.through(chat.hook(), &payload).warning(), None);
}

fn interrupt(chat: &Chat, reason: &str) {
    send_with(
        chat,
        Event::End,
        json!({ "hook_event_name": "Interrupt", "reason": reason }),
    );
}

#[track_caller]
fn assert_nothing_was_interrupted(repo: &Sandbox) {
    assert_eq!(repo.json("status")["commands"], json!([]));
    assert_lacks(
        &Chat::new(repo, Agent::Codex, "next").brief(),
        "interrupted",
    );
}

#[test]
fn a_refused_command_did_nothing() {
    for agent in ASKING {
        for next in [Event::Prompt("Explain it"), Event::Stop { is_retry: false }] {
            let repo = checked_repo();
            let chat = repo.chat(agent).asked("Clean up");
            ask_approval(&chat, &chat.shell_call("make nuke"));
            repo.write("b", "mine");
            assert_eq!(chat.send(next).objection(), None);
            assert_eq!(repo.edits(), ["person: b"], "{agent:?}");
            assert_nothing_was_interrupted(&repo);
        }
    }
}

#[test]
fn a_refusal_that_is_reported_ends_the_call() {
    let refusals = [
        (
            Agent::ClaudeCode,
            json!({ "hook_event_name": "PermissionDenied" }),
        ),
        (
            Agent::ClaudeCode,
            json!({ "hook_event_name": "Interrupt", "reason": "permission_denied" }),
        ),
        (
            Agent::ClaudeCode,
            json!({
                "hook_event_name": "PostToolBatch",
                "tool_calls": [{ "tool_name": "Read", "tool_use_id": "other" }, { "tool_name": "Bash", "tool_use_id": "call-0" }],
            }),
        ),
        (
            Agent::Cursor,
            json!({ "hook_event_name": "postToolUseFailure", "failure_type": "permission_denied" }),
        ),
        (Agent::OpenCode, json!({ "output": { "state": "refused" } })),
    ];
    for (agent, refusal) in refusals {
        let repo = hooked_repo();
        let chat = repo.chat(agent).asked("Clean up");
        let call = chat.begin("make nuke");
        repo.write("a", "mine");
        send_with(&chat, Event::After(&call, 0), refusal.clone());
        repo.write("b", "mine");
        chat.send(Event::End);
        chat.prompt("Explain it");
        let edits = repo.edits();
        assert!(
            !edits.is_empty() && edits.iter().all(|step| step.starts_with("person")),
            "{refusal}: {edits:?}"
        );
        assert_nothing_was_interrupted(&repo);
    }
}

#[test]
fn a_batch_does_not_disown_a_command_whose_hook_failed() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Generate");
    let call = chat.begin("generate");
    repo.sh("echo 1 > a; mv .git/index ~/index; echo junk > .git/index");
    assert!(chat.try_send(Event::After(&call, 0)).warning().is_some());
    repo.sh("mv ~/index .git/index");
    let calls = json!([{ "tool_name": "Bash", "tool_use_id": call.id }]);
    send_with(
        &chat,
        Event::End,
        json!({ "hook_event_name": "PostToolBatch", "tool_calls": calls }),
    );
    chat.stop();
    assert_eq!(repo.edits(), ["claude-code: a"]);
}

#[test]
fn leaving_from_the_prompt_interrupts_nothing() {
    for (reason, is_question_reported) in [("prompt_input_exit", true), ("clear", false)] {
        let repo = hooked_repo();
        let chat = repo.chat(Agent::ClaudeCode).asked("Clean up");
        chat.edit("a", "1");
        let call = chat.begin("make nuke");
        if is_question_reported {
            chat.send(Event::Asked(&call));
            repo.write("b", "mine");
        }
        send_with(&chat, Event::End, json!({ "reason": reason }));
        assert_lacks(&repo.edits().concat(), "claude-code: b");
        assert_nothing_was_interrupted(&repo);
    }
}

#[test]
fn gemini_needs_no_question_since_it_reports_the_end_of_all_that_ran() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Gemini).asked("Clean up");
    chat.begin("make nuke");
    repo.write("b", "mine");
    chat.prompt("Explain it");
    assert_eq!(repo.edits(), ["person: b"]);
}

#[test]
fn an_approved_command_that_is_killed_stays_the_agents() {
    for is_hangup in [false, true] {
        let repo = hooked_repo();
        let chat = repo.chat(Agent::ClaudeCode).asked("Migrate");
        ask_approval(&chat, &chat.shell_call("migrate --all"));
        repo.write("a", "half");
        if is_hangup {
            send_with(&chat, Event::End, json!({ "reason": "other" }));
        } else {
            interrupt(&chat, "stop");
        }
        repo.write("b", "mine");
        assert_has(
            &Chat::new(&repo, Agent::Codex, "next").brief(),
            "was interrupted",
        );
        assert_eq!(repo.edits(), ["claude-code: a", "person: b"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn after_a_crash_a_command_may_have_been_approved_and_an_edit_was_not() {
    for agent in ASKING {
        for is_command in [true, false] {
            let repo = hooked_repo();
            let chat = repo.chat(agent);
            let call = if is_command {
                chat.shell_call("migrate")
            } else {
                chat.edit_call("a")
            };
            // Through a file, since a shell's `echo` would expand the escapes in a patch.
            repo.write("../before", chat.payload(Event::Before(&call)).to_string());
            repo.write("../asked", chat.payload(Event::Asked(&call)).to_string());
            let hook = format!("belay hook {}", agent.name());
            let script = format!("{hook} < ~/before; {hook} < ~/asked; echo 1 > a; kill -9 $$");
            chat.process(&script).output().unwrap();

            let brief = Chat::new(&repo, Agent::Codex, "next").brief();
            assert_eq!(brief.contains("was interrupted"), is_command, "{brief}");
            let who = if is_command { agent.name() } else { "person" };
            assert_eq!(repo.edits(), [format!("{who}: a")]);
        }
    }
}

/// Another conversation takes the step, or Codex says only that its turn was interrupted.
#[test]
#[cfg(target_os = "linux")]
fn a_command_that_asked_owns_changes_only_once_it_has_a_process() {
    for (start, who) in [
        (":", "person"),
        ("sleep 600 & trap \"kill $!\" EXIT", "codex"),
    ] {
        for is_interrupt in [false, true] {
            let repo = hooked_repo();
            let chat = repo.chat(Agent::Codex);
            let call = chat.shell_call("generate");
            let [before, asked] =
                [Event::Before(&call), Event::Asked(&call)].map(|it| chat.sending(it));
            let next = if is_interrupt {
                chat.sending(Event::End).replace("SessionEnd", "Interrupt")
            } else {
                Chat::new(&repo, Agent::Codex, "other").sending(Event::Start)
            };
            let script =
                format!("exec > /dev/null; {before}; {asked}; {start}; echo 1 > a; {next}");
            assert!(chat.process(&script).status().unwrap().success());
            assert_eq!(repo.edits(), [format!("{who}: a")]);
        }
    }
}

#[test]
fn what_was_written_before_an_approved_command_began_is_the_persons() {
    let repo = hooked_repo();
    repo.sh(
        "mkdir old; echo 1 > old/c; mkdir notes; echo 1 > notes/d; git add .; git commit -qm more",
    );
    let chat = repo.chat(Agent::ClaudeCode).asked("Generate");
    let call = chat.shell_call("generate");
    ask_approval(&chat, &call);
    repo.sh("echo mine > b; rm notes/d");
    // A write in the last second before a command counts as the command's.
    sleep(Duration::from_millis(1200));
    let began = std::time::Instant::now();
    repo.sh("echo 1 > a; mv old new; git add a; git commit -qm generated");
    // Generous about the hook's own start, so that a busy machine changes nothing.
    let duration = began.elapsed().as_millis() + 100;
    send_with(
        &chat,
        Event::After(&call, 0),
        json!({ "duration_ms": duration }),
    );

    assert_eq!(
        repo.edits(),
        ["person: b notes/d", "claude-code: a new/c old/c"]
    );
    repo.belay("undo last --yes");
    assert_eq!(
        [repo.read("a"), repo.read("b"), repo.read("old/c")],
        ["a\n", "mine\n", "1\n"]
    );
}

#[test]
fn a_prompt_that_claude_code_makes_itself_is_not_the_persons() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::ClaudeCode).asked("Watch the build");
    chat.edit("a", "1");
    for source in ["system", "loop_wakeup", "schedule_wakeup"] {
        send_with(
            &chat,
            Event::Prompt("Look again"),
            json!({ "source": source }),
        );
    }
    // Release 2.1.358 leaves `source` out.
    let wakeup = chat.call(("ScheduleWakeup", json!({ "prompt": "Look again soon" })));
    chat.send(Event::Before(&wakeup));
    chat.prompt("Look again soon");
    assert_lacks(&repo.belay("log"), "Look again");
    send_with(
        &chat,
        Event::Prompt("Look again"),
        json!({ "source": "user" }),
    );
    assert_has(&repo.belay("resume"), "Look again");
}

#[test]
fn codexs_transcript_tells_a_refusal_from_a_stop() {
    for (turn, status, who) in [
        ("now", "declined", "person"),
        ("now", "failed", "codex"),
        ("earlier", "declined", "codex"),
    ] {
        let repo = hooked_repo();
        let chat = repo.chat(Agent::Codex).asked("Clean up");
        ask_approval(&chat, &chat.shell_call("make nuke"));
        repo.write("a", "1");
        let item = json!({ "type": "CommandExecution", "status": status });
        let row = json!({ "payload": { "turn_id": turn, "item": item } });
        repo.write(
            "../transcript",
            format!("{}\n{row}\n{{\"cut", "x".repeat(100_000)),
        );
        let transcript = repo.path("../transcript");
        let fields = json!({ "hook_event_name": "Interrupt", "turn_id": "now", "transcript_path": transcript });
        send_with(&chat, Event::End, fields);
        assert_eq!(repo.edits(), [format!("{who}: a")]);
    }
}
