//! The main screens, whole, so that a change to what people read shows in a diff.
//!
//! `INSTA_UPDATE=always cargo test --workspace screens` rewrites the files in `snapshots`.

use crate::control::{Factory, SOLVE};
use crate::hooks::{Agent, Chat};
use crate::support::Sandbox;

/// What differs from one execution to the next, and what stands in for it.
const VARYING: [(&str, &str); 11] = [
    (r"/[^ \n`']*belay-test-\w+", "~"),
    (r"[0-9a-f]{8}-[0-9a-f-]{27}", "[uuid]"),
    (r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?", "[date]"),
    (r"\b\d\d:\d\d(:\d\d)?\b", "[time]"),
    (r"just now|\d+ (s|seconds?|min|minutes?) ago", "[when]"),
    (r"\[when\] {2,}", "[when]  "),
    (r"rank \d\.\d", "rank [n]"),
    (r"\b\d+(\.\d+)? (ms|s|B|KB|MB|KiB|MiB)\b", "[n] $2"),
    (r"\b(run:|r_|rv_|review:)[0-9a-zA-Z]+", "$1[id]"),
    (r"\b[0-9a-f]{7,64}\b", "[hash]"),
    (r"SHA256:\S+", "[key]"),
];

/// Each command as typed, with all that it printed and any exit status but 0.
fn transcript(place: &Sandbox, commands: &[&str]) -> String {
    let show = |command: &&str| {
        let output = place.sh(&format!("{command} 2>&1 || echo \"[exit $?]\""));
        format!("$ {command}\n{output}\n\n")
    };
    commands.iter().map(show).collect()
}

#[track_caller]
fn assert_screen(name: &str, text: &str) {
    let mut settings = insta::Settings::clone_current();
    settings.set_filters(VARYING);
    settings.set_omit_expression(true);
    settings.set_prepend_module_to_snapshot(false);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// On the branch `add-retry`, an agent has made the check pass, and then broken it.
fn after_two_prompts() -> Chat {
    let repo = Sandbox::repo();
    repo.write(
        "belay.toml",
        "[checks.test]\nrun = 'grep retry client.sh'\n",
    );
    repo.sh("git add .; git commit -qm checks; git switch -qc add-retry");
    let chat = repo
        .hooked()
        .chat(Agent::ClaudeCode)
        .asked("Add retries to the client");
    chat.edit("client.sh", "retry 3 fetch\n");
    chat.shell("belay check");
    chat.stop();
    chat.prompt("Simplify it");
    chat.edit("client.sh", "fetch\n");
    chat
}

#[test]
fn a_first_minute() {
    let repo = Sandbox::repo().without_agents();
    repo.write("Makefile", "test:\n\ttrue\n");
    let commands = [
        "belay",
        "belay status",
        "belay init --agent claude-code --yes",
        "belay status",
        "belay list",
    ];
    assert_screen("a_first_minute", &transcript(&repo, &commands));
}

#[test]
fn looking_at_a_run() {
    let commands = [
        "belay status",
        "belay log",
        "belay show last",
        "belay diff",
        "belay resume",
        "belay list",
        "belay next",
        "belay search retries",
    ];
    assert_screen(
        "looking_at_a_run",
        &transcript(&after_two_prompts().place, &commands),
    );
}

#[test]
fn what_an_agent_is_told() {
    let chat = after_two_prompts();
    let objection = chat.stop().unwrap();
    let brief = Chat::new(&chat.place, Agent::Codex, "next").brief();
    assert_screen("what_an_agent_is_told", &format!("{objection}\n\n{brief}"));
}

#[test]
fn finding_and_undoing_a_failure() {
    let commands = [
        "belay check",
        "belay show test",
        "belay bisect test",
        "belay close --yes",
        "belay undo last",
        "belay undo last --yes",
        "belay rewind 99",
        "belay rewind before-rewind --yes",
    ];
    assert_screen(
        "finding_and_undoing_a_failure",
        &transcript(&after_two_prompts().place, &commands),
    );
}

#[test]
fn closing_and_handing_over() {
    let repo = after_two_prompts().place;
    repo.sh("belay undo last --yes; git add .; git commit -qm retry; mkdir ../remote");
    let commands = [
        "belay check --if-stale",
        "belay close --yes",
        "belay verify runs/archive/add-retry.json",
        "belay report --format markdown",
        "belay push --remote ../remote",
    ];
    assert_screen("closing_and_handing_over", &transcript(&repo, &commands));
}

#[test]
fn a_driven_task() {
    let repo = Factory::new(SOLVE);
    repo.drive("--task go");
    let commands = [
        "belay next",
        "belay --run go show review",
        "belay --run go log",
    ];
    assert_screen("a_driven_task", &transcript(&repo, &commands));
}
