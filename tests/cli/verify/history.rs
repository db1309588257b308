//! What git may do to closed work.

use super::*;

const MOVE_BASE: &str = "git checkout -q main; echo 0 | cat - a > n; mv n a; git commit -qam moved";

#[test]
fn a_squash_that_keeps_the_content_still_verifies() {
    let repo = closed();
    repo.sh("git checkout -q main; git merge -q --squash feature; git commit -qm squashed");
    let clone = clone_of(&repo, "--single-branch");
    assert_verdict(&clone, &format!("{BUNDLE} --replay"), "ok");
}

#[test]
fn the_same_change_on_a_moved_base_is_intact_but_fails() {
    for landing in [
        "git checkout -q feature; git rebase -q main",
        "git checkout -q feature; git merge -q --no-edit main",
        "git merge -q --squash feature; git commit -qm squashed",
        "git merge -q --no-edit feature",
    ] {
        let repo = closed();
        repo.sh(&format!("{MOVE_BASE}; {landing}"));
        assert_verdict(&repo, BUNDLE, "older_base");
        repo.sh("echo more >> a; git commit -qam more");
        assert_verdict(&repo, BUNDLE, "changed_since_close");
    }
}

#[test]
fn a_shallow_clone_says_what_it_cannot_tell() {
    let repo = closed();
    repo.sh(&format!("{MOVE_BASE}; git merge -q --no-edit feature"));
    assert_verdict(&clone_of(&repo, "--depth 2"), BUNDLE, "older_base");
    let clone = clone_of(&repo, "--depth 1 --no-single-branch");
    let arguments = format!("{BUNDLE} --policy origin/feature");
    let report = assert_verdict(&clone, &arguments, "changed_since_close");
    assert!(report["remarks"].to_string().contains("shallow"));
}

#[test]
fn any_later_change_fails_except_at_the_closed_commit() {
    for change in ["printf x >> b", "chmod +x b", "echo good > a; seq 9 >> a"] {
        let repo = closed();
        repo.sh(&format!("{change}; git commit -qam later"));
        let report = assert_verdict(&repo, BUNDLE, "changed_since_close");
        assert_eq!(state(&report, "inputs"), "mismatch");
        assert_verdict(&repo, &format!("{BUNDLE} --at HEAD~ --replay"), "ok");
    }
}

#[test]
fn only_a_declared_check_can_excuse_a_later_change() {
    let repo = declaring("true");
    repo.sh(
        "echo 'paths = [\"a\"]' >> belay.toml; git commit -qam narrow
        belay check; belay close -y; echo 2 > b; git commit -qam later",
    );
    let report = assert_verdict(&repo, BUNDLE, "ok");
    assert!(report["remarks"].to_string().contains("no check depends"));
    assert_verdict(
        &repo,
        &format!("{BUNDLE} --policy main~"),
        "changed_since_close",
    );
}

#[test]
fn a_rebased_run_is_checked_and_closed_again() {
    let repo = closed();
    repo.error("close -y", "already_closed");
    repo.sh(&format!(
        "{MOVE_BASE}; git checkout -q feature; git rebase -q main
        belay check; belay close -y"
    ));
    assert_verdict(&repo, BUNDLE, "ok");
    repo.error("close -y", "already_closed");
}
