//! The step after a burst of edits.

use super::*;
use crate::hooks::Call;

/// A line of a script that waits until a step has `file` with `content`.
fn until_recorded(file: &str, content: &str) -> String {
    format!(
        "n=0; until test \"$(belay show last:{file} 2> /dev/null)\" = {content}; do n=$((n + 1)); test $n -lt 600 || exit 1; sleep 0.1; done"
    )
}

/// Runs `script` as an agent's process, after a first prompt.
fn as_agent(repo: &Sandbox, script: impl Fn(&Chat) -> String) {
    let chat = repo.chat(Agent::ClaudeCode);
    let script = format!(
        "set -e; exec > /dev/null; {}; {}",
        chat.sending(Event::Prompt("Go on")),
        script(&chat)
    );
    assert!(chat.process(&script).status().unwrap().success());
}

#[test]
fn an_edit_that_is_typed_while_a_tool_awaits_approval_is_the_persons_and_outlives_it() {
    let command: fn(&Chat) -> Call = |chat| chat.shell_call("generate");
    let edit: fn(&Chat) -> Call = |chat| chat.edit_call("a");
    for (call, first) in [
        (command, "true"),
        (edit, "true"),
        (command, "git commit -q --allow-empty -m mine"),
    ] {
        let repo = watched_repo();
        let meanwhile = format!("{first}; echo mine > a; {}", until_recorded("a", "mine"));
        with_approval(&repo, call, "", &meanwhile, "echo generated > a");
        assert_eq!(repo.edits(), ["person: a", "claude-code: a"]);
        repo.belay("undo last --yes");
        assert_eq!(repo.read("a"), "mine\n");
    }
}

#[test]
fn a_long_command_has_several_steps_and_undo_last_reverses_them_all() {
    let repo = watched_repo();
    repo.write(
        "../command",
        format!(
            "echo first > a; {}; echo second > b; {}; echo last > c",
            until_recorded("a", "first"),
            until_recorded("b", "second")
        ),
    );
    as_agent(&repo, |chat| {
        let [earlier, call] = ["echo kept", "sh command"].map(|command| chat.shell_call(command));
        let around = |call, command| {
            format!(
                "{}; {command}; {}",
                chat.sending(Event::Before(call)),
                chat.sending(Event::After(call, 0))
            )
        };
        format!(
            "{}; {}",
            around(&earlier, "echo kept > d"),
            around(&call, "sh ~/command")
        )
    });
    assert_eq!(
        repo.edits(),
        [
            "claude-code: d",
            "claude-code: a",
            "claude-code: b",
            "claude-code: c"
        ]
    );
    repo.belay("undo last --yes");
    assert_eq!(repo.sh("git status --short"), "?? d");
}

#[test]
fn an_edit_between_turns_gets_a_step_but_discarded_work_is_left_for_the_next_brief() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    chat.edit("a", "1");
    chat.stop();
    repo.write("b", "mine\n");
    repo.sh(&until_recorded("b", "mine"));
    assert_eq!(repo.edits(), ["claude-code: a", "person: b"]);

    repo.sh("git checkout -q a; sleep 2");
    assert_has(&repo.belay("resume"), "discarded");
}

#[test]
fn a_project_that_is_slowly_deleted_comes_back_whole() {
    let repo = watched_repo();
    let chat = watched_chat(&repo);
    chat.edit("a", "work\n");
    let watcher = repo.watcher();
    repo.at_home().sh("rm work/a; sleep 2; rm -rf work");
    wait_for_end(watcher);
    assert!(!repo.at_home().exists("work"));
    repo.at_home().belay("recover work --yes");
    assert_eq!(repo.read("a"), "work\n");
}

#[test]
fn edits_after_a_conversation_that_changed_nothing_open_no_run() {
    let repo = watched_repo();
    watched_chat(&repo).stop();
    repo.sh("echo mine > a; sleep 2");
    assert_eq!(repo.json("list"), serde_json::json!([]));
}

/// The agent asks whether it may make `call`, waits while the person runs `meanwhile`, and then runs `approved`. `child` can start another
/// process of the agent's.
fn with_approval(
    repo: &Sandbox,
    call: impl Fn(&Chat) -> Call,
    child: &str,
    meanwhile: &str,
    approved: &str,
) {
    let chat = repo.chat(Agent::ClaudeCode);
    let call = call(&chat);
    let events = [
        Event::Prompt("Go on"),
        Event::Before(&call),
        Event::Asked(&call),
        Event::After(&call, 0),
    ];
    let [prompt, before, asked, after] = events.map(|it| chat.sending(it));
    // While it waits, the agent has no child: `read` is built in.
    let script = format!(
        "exec > /dev/null; {prompt}; {before}; {asked}; {child} : > ~/asked; read answer; {approved}; {after}"
    );
    let mut agent = chat
        .process(&script)
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("it has asked", || repo.exists("../asked"));
    repo.watcher();
    repo.sh(meanwhile);
    drop(agent.stdin.take());
    agent.wait().unwrap();
}

#[test]
fn the_unrelated_child_of_a_waiting_agent_is_not_taken_for_its_command() {
    let repo = watched_repo();
    with_approval(
        &repo,
        |chat| chat.shell_call("generate"),
        "sleep 2 &",
        "echo mine > a; sleep 2",
        "echo 1 > b",
    );
    // Whose it is, the next hook works out from the duration that a real agent reports.
    assert_eq!(repo.step_count(), 2);
}

#[test]
fn the_edit_of_a_quick_command_whose_hook_is_late_is_not_the_persons() {
    let repo = watched_repo();
    let busy = "echo 1 > a; read -r _ < ~/pause";
    repo.sh("mkfifo ~/pause");
    with_approval(
        &repo,
        |chat| chat.shell_call("generate"),
        "",
        "(until grep -q 1 a; do sleep 0.05; done; sleep 0.4; echo > ~/pause) > /dev/null 2>&1 &",
        busy,
    );
    assert_eq!(repo.edits(), ["claude-code: a"]);
}
