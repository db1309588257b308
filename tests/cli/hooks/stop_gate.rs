//! Sending an agent back to its checks, once.

use super::dialect::Event;
use super::{Agent, Chat, checked_repo, hooked_repo};
use crate::checks::assert_has;

fn editing(agent: Agent) -> Chat {
    let chat = checked_repo().chat(agent).asked("Edit a");
    chat.edit("a", "1");
    chat
}

#[test]
fn edits_count_after_another_prompt_and_in_another_worktree() {
    let chat = editing(Agent::ClaudeCode);
    chat.prompt("And what does b say?");
    assert_has(&chat.stop().unwrap(), "- test: never run");

    let chat = checked_repo().chat(Agent::ClaudeCode).asked("Go");
    chat.place
        .sh("git add .; git commit -q --allow-empty -m all; git worktree add -q ../other");
    let other = chat.place.path("../other").canonicalize().unwrap();
    chat.edit(other.join("a").to_str().unwrap(), "bad");
    assert_has(&chat.stop().unwrap(), "/other check test`");
    chat.prompt("Thanks");
    assert_eq!(chat.stop(), None);
}

#[test]
fn a_command_that_edits_another_worktree_is_recorded_and_gated_there() {
    for script in [
        "cd ../other && echo bad > a",
        "rewrite s/a/bad/ ../other/a",
        "git -C ../other rm -q b",
        "cd ..; cd other; echo bad > a",
        "echo bad > ~/other/a",
        "there=$HOME/other; echo bad > $there/a",
    ] {
        let chat = checked_repo().chat(Agent::ClaudeCode).asked("Go");
        let other = chat.place.at("../other");
        chat.place.sh("git worktree add -q ../other");
        chat.shell(script);
        assert_has(&chat.stop().unwrap(), "/other check test`");
        assert_has(&other.edits()[0], "claude-code: ");
        assert_eq!(other.json("show last")["prompt"], "Go");
    }
}

#[test]
fn a_refused_command_for_another_worktree_did_nothing_there() {
    let chat = checked_repo().chat(Agent::ClaudeCode).asked("Go");
    let other = chat.place.at("../other");
    chat.place.sh("git worktree add -q ../other");
    chat.send(Event::Asked(&chat.begin("cd ../other && rm a")));
    assert_eq!(chat.stop(), None);
    other.step_after("echo mine > a");
    assert_eq!(other.json("status")["commands"], serde_json::json!([]));
    assert_eq!(other.edits(), ["person: a"]);
}

#[test]
fn an_agent_is_told_the_facts_and_the_command() {
    for agent in Agent::GATED {
        let chat = checked_repo().chat(agent).asked("Go");
        for (script, facts) in [
            ("echo 1 > a", "- test: never run"),
            (
                "belay check; echo 2 > a",
                "- test: stale: passed at step 2, then a changed",
            ),
            ("echo bad > a; belay check", "- test: failed"),
        ] {
            chat.prompt(script);
            chat.shell(script);
            let objection = chat.stop().unwrap();
            assert_has(&objection, facts);
            assert_has(&objection, "`belay check test`");
        }
        chat.prompt("Mend it");
        chat.shell("echo good > a; belay check");
        assert_eq!(chat.stop(), None);
    }
}

#[test]
fn it_never_loops_even_if_the_agent_edits_on_and_does_not_say_that_it_was_held() {
    for agent in Agent::GATED {
        for is_retry in [true, false] {
            let chat = editing(agent);
            chat.prompt(&chat.stop().unwrap());
            for content in ["2", "3"] {
                chat.edit("a", content);
                assert_eq!(chat.send(Event::Stop { is_retry }).objection(), None);
            }
            chat.prompt("One more thing");
            chat.edit("a", "4");
            assert!(chat.stop().is_some());
        }
    }
}

#[test]
fn a_turn_in_which_the_agent_edited_nothing_is_not_held() {
    for agent in Agent::GATED {
        let chat = editing(agent);
        chat.stop().unwrap();
        chat.prompt("Explain it, and commit");
        chat.place.write("b", "the person's");
        chat.shell("git commit -qam work");
        chat.place.write("b", "the person's again");
        Chat::new(&chat.place, agent, "other").edit("c", "another agent's");
        assert_eq!(chat.stop(), None);
    }
}

#[test]
fn nothing_holds_an_agent_without_checks_or_one_that_was_cut_short_or_cannot_be_sent_back() {
    let unchecked = hooked_repo().chat(Agent::Codex).asked("Edit a");
    unchecked.edit("a", "1");
    assert_eq!(unchecked.stop(), None);
    assert_eq!(editing(Agent::OpenCode).stop(), None);
    let cursor = editing(Agent::Cursor);
    let mut payload = cursor.payload(Event::Stop { is_retry: false });
    payload["status"] = "aborted".into();
    assert_eq!(cursor.through(cursor.hook(), &payload).objection(), None);
}

#[test]
fn either_configuration_file_turns_it_off() {
    for file in ["belay.toml", "~/.config/belay/config.toml"] {
        let chat = editing(Agent::Codex);
        let off = "printf '[hooks]\\nstop_gate = false\\n'";
        chat.place
            .sh(&format!("mkdir -p ~/.config/belay; {off} >> {file}"));
        assert_eq!(chat.stop(), None);
    }
}
