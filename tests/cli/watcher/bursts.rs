//! The step after a burst of edits.

use super::*;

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
fn an_edit_that_is_typed_while_a_command_awaits_approval_is_the_persons_and_outlives_it() {
    let repo = watched_repo();
    let chat = repo.chat(Agent::ClaudeCode);
    let call = chat.shell_call("generate");
    let [prompt, before, asked, after] = [
        Event::Prompt("Go on"),
        Event::Before(&call),
        Event::Asked(&call),
        Event::After(&call, 0),
    ]
    .map(|it| chat.sending(it));
    // While it waits, the agent has no child: `read` is built in.
    let script = format!(
        "exec > /dev/null; {prompt}; {before}; {asked}; : > ~/asked; read answer; echo generated > a; {after}"
    );
    let mut agent = chat
        .process(&script)
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("it has asked", || repo.exists("../asked"));
    repo.write("a", "mine\n");
    repo.sh(&until_recorded("a", "mine"));
    drop(agent.stdin.take());
    agent.wait().unwrap();
    assert_eq!(repo.edits(), ["person: a", "claude-code: a"]);
    repo.belay("undo last --yes");
    assert_eq!(repo.read("a"), "mine\n");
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
        let [earlier, call] = [(); 2].map(|()| chat.shell_call("generate"));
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
