//! The repository's own git remote as a remote.

use serde_json::Value;

use crate::control::{Factory, SOLVE, assert_has, assert_lacks, column};
use crate::support::Sandbox;

/// Gives `repo` an `origin`, and returns a second clone of that.
fn with_origin(repo: &Sandbox) -> Sandbox {
    repo.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git; git clone -q ../origin.git ../other");
    repo.at("../other")
}

fn push(repo: &Sandbox, flags: &str) -> Value {
    repo.json(&format!("push --remote origin --yes {flags}"))
}

/// All that the objects on `origin` hold, unpacked.
fn published(repo: &Sandbox) -> String {
    let origin = repo.at("../origin.git");
    let read = |line: &str| {
        let bytes = origin
            .command("git")
            .args(["cat-file", "-p", line.split(' ').next().unwrap()])
            .output()
            .unwrap()
            .stdout;
        String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)).into_owned()
    };
    origin
        .sh("git rev-list --objects --all")
        .lines()
        .map(read)
        .collect()
}

#[test]
fn a_run_goes_there_and_back_and_no_branch_or_log_shows_it() {
    let here = Sandbox::repo();
    let there = with_origin(&here);
    let history = here.sh("git log --all --oneline; git count-objects");
    here.sh("belay start task; echo uncommitted > a; belay note 'Mind the empty list'");
    here.error("push --remote origin", "confirmation_required");
    assert_eq!(here.sh("git ls-remote origin 'refs/belay/*'"), "");
    push(&here, "--snapshots");
    assert_eq!(here.json("push --remote origin")["outcome"], "up_to_date");

    assert_eq!(
        column(&there.json("pull --remote origin")["runs"], "outcome"),
        ["new"]
    );
    there.belay("--run task fork last ../fork");
    let fork = there.at("../fork");
    assert_eq!(fork.read("a"), "uncommitted\n");
    assert_has(&fork.belay("resume"), "empty list");
    fork.write("a", "further\n");
    fork.sh("git remote set-url origin $HOME/origin.git");
    push(&fork, "--snapshots");
    assert_eq!(
        column(&here.json("pull task --remote origin")["runs"], "outcome"),
        ["extended"]
    );
    assert_eq!(
        here.sh("git log --all --oneline; git count-objects"),
        history
    );
    here.at("../origin.git").sh("git fsck --strict");
}

#[test]
fn prompts_and_replies_go_only_when_asked_for() {
    let here = Sandbox::repo().hooked();
    let there = with_origin(&here);
    let turn = |word: &str| {
        here.sh(&format!(r#"hook() {{ echo "{{\"session_id\": \"s\", \"cwd\": \"$PWD\", \"hook_event_name\": \"$1\", $2}}" | belay hook claude-code; }}
            tool='"tool_name": "Bash", "tool_use_id": "c", "tool_input": {{"command": "edit"}}'
            hook UserPromptSubmit '"prompt": "asked {word}"'; hook PreToolUse "$tool"; echo x >> a; hook PostToolUse "$tool"
            hook Stop '"last_assistant_message": "answered {word}"'"#));
    };
    here.belay("start task");
    turn("privately");
    push(&here, "");
    turn("openly");
    assert_eq!(push(&here, "--prompts")["name"], "task");
    let all = published(&here);
    assert_lacks(&all, "privately");
    assert!(all.contains("asked openly") && all.contains("answered openly"));

    there.belay("pull task --remote origin");
    assert_has(&there.belay("--run task log"), "[not pushed]");
    assert_eq!(
        column(&here.json("pull task --remote origin")["runs"], "outcome"),
        ["up_to_date"]
    );
}

#[test]
fn a_tasks_text_its_requests_and_its_authors_words_are_prompts_and_replies() {
    let factory = Factory::new(&format!(
        "{SOLVE}; echo $BELAY_INTENT >> b; echo PRIVATE words"
    ));
    with_origin(&factory);
    factory.drive("--task 'PRIVATE task' --name go");
    factory.belay("answer go revise -m 'PRIVATE request'");
    assert_eq!(factory.drive("--run go").exit, 0);
    factory.belay("--run go push --remote origin --yes");
    factory.belay("--run go fork last ../fork");
    factory.at("../fork").belay("push --remote origin");
    assert_lacks(&factory.belay("report go --format markdown"), "PRIVATE");
    assert_has(
        &factory.belay("report go --format markdown --prompts"),
        "PRIVATE task",
    );
    let all = published(&factory);
    assert_has(&all, "review-change");
    assert_lacks(&all, "PRIVATE");
}

#[test]
fn two_machines_that_go_different_ways_both_keep_their_work() {
    let here = Sandbox::repo();
    let there = with_origin(&here);
    for (repo, text) in [(&here, "one"), (&there, "two")] {
        repo.sh(&format!("belay start task; belay note {text}"));
    }
    let pushes = [&here, &there].map(|repo| {
        repo.belay_command("push --remote origin --yes")
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(pushes.map(|mut push| push.wait().unwrap().success()) == [true; 2]);
    assert_eq!(
        here.sh("git ls-remote origin 'refs/belay/*'")
            .lines()
            .count(),
        2
    );
}

#[test]
fn a_remote_that_forbids_or_hides_belays_references_is_named_and_the_next_push_goes_on() {
    let here = Sandbox::repo();
    with_origin(&here);
    here.belay("start task");
    let origin = here.at("../origin.git");
    for (setting, complaint) in [
        ("receive.hideRefs", "hidden"),
        ("uploadpack.hideRefs", "does not show it"),
    ] {
        origin.sh(&format!("git config {setting} refs/belay"));
        assert_has(
            &here.error("push --remote origin --yes", "remote_denied"),
            complaint,
        );
        origin.sh(&format!("git config --unset {setting}"));
    }
    here.sh("mv ../origin.git ../away");
    here.error("push --remote origin", "remote_unreachable");
    here.sh("mv ../away ../origin.git; belay note more");
    assert_eq!(push(&here, "")["outcome"], "pushed");
    assert_eq!(origin.sh("git branch"), "* main");
}

#[test]
fn what_someone_has_changed_there_is_damage() {
    let here = Sandbox::repo();
    let there = with_origin(&here);
    here.belay("start task");
    push(&here, "");
    here.at("../origin.git").sh("ref=refs/belay/runs/task/head; blob=$(echo junk | git hash-object -w --stdin)
        tree=$(git ls-tree $ref | sed \"2s/blob [0-9a-f]*/blob $blob/\" | git mktree); git update-ref $ref $(git commit-tree -m x $tree)");
    there.error("pull task --remote origin", "remote_damaged");
}
