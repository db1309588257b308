//! A hook that cannot record lets the agent go on, and `status` shows the gap.

use std::process::Stdio;

use serde_json::json;

use super::chat::{answer_of, feed};
use super::dialect::Event;
use super::{Agent, assert_lacks, checked_repo, hooked_repo};
use crate::checks::assert_has;

#[test]
fn a_bad_payload_is_a_gap_that_quotes_nothing() {
    let payloads: [&[u8]; 7] = [
        b"",
        b"private words",
        b"{\"prompt\": \"private",
        b"[\"private\"]",
        b"null",
        b"\xff\xfe\0",
        b"{\"hook_event_name\": 3, \"private\": 1}",
    ];
    for agent in Agent::ALL {
        let repo = hooked_repo();
        for payload in payloads {
            answer_of(feed(repo.chat(agent).hook(), payload), agent, &json!({}));
        }
        assert_eq!(repo.json("status")["agents"][0]["failures"], 7);
        assert_has(
            &repo.belay("status"),
            &format!("7 hooks of {} failed", agent.name()),
        );
        repo.sh("! grep -r private .git/belay");
    }
}

#[test]
fn a_locked_store_ends_at_the_deadline_and_the_next_hook_has_the_edit() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Gemini).asked("Edit a");
    let call = chat.begin("edit");
    repo.write("a", "1");
    let holder = repo.database();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_has(
        &chat.try_send(Event::After(&call, 0)).warning().unwrap(),
        "locked",
    );
    assert_has(&repo.gaps()[0], "locked");
    drop(holder);
    chat.stop();
    assert_eq!(repo.edits(), ["gemini: a"]);
}

#[test]
fn a_hook_that_is_slow_for_another_reason_does_not_blame_a_lock() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Go");
    let mut hook = chat.hook();
    let unfed = hook.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut unfed = unfed.spawn().unwrap();
    let _open = unfed.stdin.take();
    // Opening a named pipe blocks, as a file on a stalled disk does.
    repo.sh("mv .git/index ~/index; mkfifo .git/index");
    let stalled = chat.try_send(Event::Prompt("Go on"));
    let unfed = answer_of(unfed, Agent::Codex, &json!({}));

    for (answer, cause) in [(stalled, "reading and storing"), (unfed, "payload")] {
        let warning = answer.warning().unwrap();
        assert_lacks(&warning, "locked");
        assert_has(&warning, "gave up after 8 s");
        assert_has(&warning, cause);
    }
}

#[test]
fn a_damaged_or_newer_store_is_left_alone_and_shown() {
    for (is_newer, code, cause) in [
        (false, "store_damaged", "damaged"),
        (true, "store_newer", "format version 99"),
    ] {
        let repo = hooked_repo();
        repo.step();
        repo.sh("cp -a .git/belay ~/whole");
        match is_newer {
            true => repo
                .database()
                .pragma_update(None, "user_version", 99)
                .unwrap(),
            false => {
                _ = repo.sh("rm .git/belay/journal.*; cat a b a b > .git/belay/journal.sqlite")
            }
        }
        let before = repo.sh("cksum .git/belay/journal.sqlite");
        for chat in Agent::ALL.map(|agent| repo.chat(agent)) {
            let call = chat.edit_call("a");
            chat.try_send(Event::Before(&call));
            assert_eq!(
                chat.try_send(Event::Stop { is_retry: false }).objection(),
                None
            );
        }
        assert_eq!(repo.sh("cksum .git/belay/journal.sqlite"), before);
        assert_has(&repo.error("status", code), cause);
        repo.sh("rm .git/belay/journal.*; cp ~/whole/journal.* .git/belay");
        assert_eq!(
            repo.gaps().iter().filter(|gap| gap.contains(cause)).count(),
            5
        );
    }
}

#[test]
fn a_corrupt_index_is_a_gap_and_never_a_clean_step() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Go");
    repo.sh("mv .git/index ~/index; echo junk > .git/index; echo 1 > a");
    assert!(chat.try_send(Event::Prompt("Go on")).warning().is_some());
    repo.sh("mv ~/index .git/index");
    assert_eq!((repo.gaps().len(), repo.step_count()), (1, 1));
}

#[test]
fn with_a_broken_configuration_files_are_recorded_and_text_is_not() {
    for file in ["belay.toml", "../.config/belay/config.toml"] {
        let repo = hooked_repo();
        repo.write(file, "[redact]\npaterns = ['ours-\\w+']");
        let chat = repo.chat(Agent::Codex).asked("Use ours-secret for this");
        chat.shell("echo 1 > a # ours-secret");
        let stop = chat.try_send(Event::Stop { is_retry: false });
        assert_has(&stop.warning().unwrap(), "paterns");
        repo.sh(&format!("rm {file}; ! grep -r ours-secret .git/belay"));
        assert_has(&repo.gaps()[0], "paterns");
        assert_eq!(repo.edits().last().unwrap(), "codex: a");
        assert!(!repo.run_names()[0].contains("ours"));
    }
}

#[test]
fn a_hook_starts_no_program() {
    let repo = checked_repo();
    let chat = repo.chat(Agent::Codex);
    repo.sh(
        "mkdir ~/traps; printf '#!/bin/sh\\n: > ~/started' > ~/traps/git
        chmod +x ~/traps/git; cp ~/traps/git ~/traps/sh",
    );
    let call = chat.shell_call("sh test.sh");
    let stop = Event::Stop { is_retry: false };
    for event in [
        Event::Start,
        Event::Prompt("Go"),
        Event::Before(&call),
        Event::After(&call, 0),
        stop,
    ] {
        repo.write("a", format!("{event:?}"));
        let mut hook = chat.hook();
        hook.env("PATH", repo.path("../traps"));
        assert_eq!(chat.through(hook, &chat.payload(event)).warning(), None);
    }
    assert!(!repo.exists("../started"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_hooked_agent_cannot_resolve_a_gate_and_the_person_can() {
    let repo = hooked_repo();
    repo.sh("git worktree add -qb side ../side; belay checkpoint --trigger resume-sync --confidence 0.1");
    let resolve = "belay --json checkpoint --trigger gate-resolution";
    // Also when its tool is at work in another worktree.
    for place in [repo.clone(), repo.at("../side")] {
        let chat = place.chat(Agent::Codex);
        let before = chat.sending(Event::Before(&chat.shell_call(resolve)));
        let script = format!("{before}; cd ~/work; {resolve}");
        let output = chat.process(&script).output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stdout), "not_a_person");
    }
    assert_eq!(repo.json("resume")["action"], "gate");
    repo.sh(resolve);
    assert_eq!(repo.json("resume")["action"], "resume");
}

#[test]
fn deleting_the_repository_does_not_end_the_recording_in_silence() {
    let repo = hooked_repo();
    repo.without_spare_copy();
    let chat = repo.chat(Agent::Codex).asked("Clean up");
    chat.edit("a", "2");
    chat.shell("rm -rf .git");
    assert_has(
        &chat.try_send(Event::Start).warning().unwrap(),
        ".git was deleted",
    );
    assert!(!repo.exists(".git") && !repo.exists(".belay"));
}
