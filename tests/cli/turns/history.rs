//! The log across runs, and diffs.

use serde_json::json;

use super::{assert_has, chat, lines};
use crate::hooks::{Agent, assert_lacks};

#[test]
fn the_json_of_a_turn_has_its_documented_fields() {
    let chat = chat(Agent::Codex);
    chat.turn("Edit it", "a", "edited\n");
    let turn = &chat.place.turns()[0];
    let expected = json!({
        "run": turn["run"], "turn": 1, "at": turn["at"], "agent": "codex", "conversation": "one",
        "model": null, "prompt": "Edit it", "reply": "Done.", "firstStep": 2, "lastStep": 2,
        "changed": [{ "path": "a", "change": "modified" }], "usage": null, "costUsd": null,
    });
    assert_eq!(*turn, expected);
    assert_eq!(chat.place.json("show 2")["turn"], 1);
    assert_eq!(chat.place.belay("show t1:a"), "edited\n");
}

#[test]
fn the_history_of_a_file_outlives_its_squashed_branch() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    repo.sh("git switch -qc feature");
    chat.turn("Add the feature", "feature", "new\n");
    chat.turn("Something else", "b", "other\n");
    repo.sh("git add .; git commit -qm wip; git switch -q main; git merge -q --squash feature; git commit -qm squashed; git branch -qD feature");

    for command in ["log -- feature", "log --all -- feature"] {
        let log = repo.belay(command);
        assert_has(&log, "Add the feature");
        assert_lacks(&log, "Something else");
    }
    assert_eq!(repo.json("log -- feature").as_array().unwrap().len(), 1);
    assert_eq!(repo.json("log --all --turns").as_array().unwrap().len(), 2);
    assert_eq!(repo.json("log --all --turns --since 2999-01-01"), json!([]));
}

#[test]
fn a_long_log_is_cut_and_says_so() {
    let chat = chat(Agent::ClaudeCode);
    for number in 1..=22 {
        chat.prompt(&format!("Question {number}."));
    }
    let log = chat.place.belay("log");
    assert_has(&log, "the latest 20 turns");
    assert_has(&log, "belay log -n");
    assert_lacks(&log, "Question 2.");
    assert_has(&chat.place.belay("log -n 21"), "t2 ");
    assert_eq!(chat.place.turns().len(), 22);
}

#[test]
fn a_diff_shows_renames_and_still_applies() {
    let chat = chat(Agent::ClaudeCode);
    let repo = &chat.place;
    chat.prompt("Move things");
    chat.shell(
        "mkdir dir; sed s/'line 9'/nine/ long > 'dir/lo ng'; rm long b; mv a dir/c; echo new > d",
    );
    assert_eq!(
        repo.belay("diff --stat"),
        " b                  |  +0 -1\n d                  |  +1 -0\n a => dir/c         |  +0 -0\n long => dir/lo ng  |  +1 -1\n 4 files changed, 2 insertions(+), 2 deletions(-)\n"
    );
    assert_has(&repo.belay("log"), "+2 -2");
    assert_eq!(repo.json("diff")["changed"][4]["renamedFrom"], "long");
    repo.sh("git clone -q . ../copy; belay diff t1 | git -C ../copy apply");
    assert_eq!(repo.read("../copy/dir/lo ng"), lines(&[(9, "nine")]));
    assert_eq!(repo.sh("cd ../copy; ls . dir"), repo.sh("ls . dir"));
}

#[test]
fn a_turn_that_was_still_under_way_counts_since_then() {
    let chat = chat(Agent::Codex);
    chat.turn("Before", "b", "edited\n");
    chat.prompt("Across");
    let since = jiff::Timestamp::now();
    chat.edit("a", "edited\n");
    let turns = chat.place.json(&format!("log --turns --since {since}"));
    assert_eq!(
        (&turns[0]["prompt"], turns.get(1)),
        (&json!("Across"), None)
    );
}

#[test]
fn a_baseline_does_not_read_as_the_latest_result() {
    let chat = chat(Agent::Codex);
    let repo = &chat.place;
    repo.sh(r#"printf "[checks.test]\nrun = 'test ! -e broken'\n" > belay.toml; git add .; git commit -qm checks"#);
    chat.prompt("Break it");
    chat.edit("broken", "");
    chat.answer("I did.");
    repo.sh("belay check || belay check --baseline || true");
    assert_has(&repo.belay("log"), "before this run, test passed");
}
