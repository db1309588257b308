//! The commands that read a run, on one that was only imported.

use serde_json::json;

use super::documents::{anchor, checkpoint};
use crate::checks::{assert_has, declaring};
use crate::support::Sandbox;

#[test]
fn what_needs_files_fails_clearly_and_changes_nothing() {
    let repo = declaring("false", "");
    repo.import(&[anchor(&repo, "c")]);
    repo.sh("echo 2 > a");
    let before = (repo.json("list"), repo.sh("git rev-parse HEAD; git branch"));
    for command in [
        "rewind 1 -y",
        "undo 1 -y",
        "fork 1 ../fork",
        "bisect test",
        "close -y --force",
        "diff",
        "show 1:a",
        "verify",
    ] {
        for flag in ["", "--run pay-7"] {
            let message = repo.refusal(&format!("{flag} {command}"), "no_run");
            assert_has(&message, "pay-7 has only imported checkpoints");
        }
    }
    assert_eq!(
        (repo.json("list"), repo.sh("git rev-parse HEAD; git branch")),
        before
    );
    assert!(!repo.exists("../fork"));
}

#[test]
fn a_step_is_shown_by_its_number_its_id_or_a_prefix_that_only_it_has() {
    let repo = Sandbox::repo();
    let checkpoints = ["abcd-10", "abcd-1", "abcd-22"].map(checkpoint);
    repo.import(&checkpoints);
    assert_eq!(repo.json("log"), json!(checkpoints));
    for (name, step) in [("1", 1), ("abcd-1", 2), ("abcd-2", 3), ("last", 3)] {
        assert_eq!(repo.json(&format!("show {name}"))["step"], step);
    }
    for name in ["4", "abcd", "last-green"] {
        repo.error(&format!("show {name}"), "unknown_step");
    }
}

#[test]
fn show_still_names_what_is_absent() {
    let repo = Sandbox::repo();
    for command in ["show", "show 1", "show 1:a", "show runs/archive/none.json"] {
        repo.error(command, "no_run");
    }
    repo.error("show --run nope", "unknown_run");
    repo.error("show run:abcd", "unknown_receipt");
    assert!(!repo.exists(".git/belay"));
    repo.step();
    repo.error("show 9", "unknown_step");
    repo.error("show nope", "unknown_step");
}
