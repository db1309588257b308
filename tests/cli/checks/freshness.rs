//! Which content a result stands for.

use serde_json::json;

use super::{assert_has, assert_state, declaring, red, text};
use crate::support::Sandbox;

#[test]
fn every_state_shows_in_status_log_and_the_brief() {
    let repo = declaring("grep -q a a; test ! -e ~/broken", "");
    repo.step();
    assert_state(&repo, "never_run", "never run");
    repo.belay("check");
    assert_state(&repo, "passed", "passed at step 1");
    repo.sh("echo x > a; echo new > c");
    assert_state(&repo, "stale", "stale: passed at step 1, then a, c changed");
    assert_eq!(
        repo.json("status")["checks"][0]["changed"],
        json!(["a", "c"])
    );
    red(&repo, "");
    assert_state(&repo, "failed", "failed at step 2 (exit 1)");
    repo.sh("echo a > a; rm c");
    assert_state(&repo, "passed", "passed at step 1");
    repo.sh("touch ~/broken");
    red(&repo, "");
    repo.sh("rm ~/broken");
    red(&repo, "");
    assert_state(&repo, "flaky", "passed 2 times and failed 1 time");
    red(&repo, "--if-stale");
}

#[test]
fn evidence_outlives_commit_amend_and_squash() {
    let repo = declaring("true", "");
    repo.sh("git checkout -qb work; echo 1 > a; git commit -qam one; echo 2 > c; belay check");
    for script in [
        "git add .; git commit -qm two",
        "git commit -q --amend -m reworded",
        "git reset -q --soft main; git commit -qm squashed",
        "git checkout -q main; git merge -q --squash work; git commit -qm merged; belay start next",
    ] {
        repo.sh(script);
        assert_state(&repo, "passed", "passed at step");
    }
    assert_eq!(repo.json("show test")["result"]["status"], "passed");
}

#[test]
fn a_stale_result_is_explained_after_its_commit_was_pruned() {
    let repo = declaring("true", "");
    repo.sh("belay check; echo 1 > a; git commit -qa --amend -m other
        git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_state(&repo, "stale", "stale: passed at step 1");
}

#[test]
fn an_edit_that_git_is_told_to_overlook_makes_it_stale() {
    for script in [
        "git update-index --assume-unchanged a; echo x > a",
        "git update-index --skip-worktree a; echo x > a",
        "touch -r a ~/time; echo x > a; touch -r ~/time a",
        "echo a > .git/info/exclude; echo x > a",
        "chmod +x a",
        "rm a",
    ] {
        let repo = declaring("true", "");
        repo.sh(&format!("belay check; {script}"));
        assert_eq!(
            repo.json("status")["checks"][0]["state"],
            "stale",
            "{script}"
        );
    }
}

#[test]
fn an_edit_to_a_file_too_large_to_capture_makes_it_stale() {
    let repo = declaring("true", "[limits]\nuntracked_file_mib = 1");
    repo.write("big", vec![1; 2 << 20]);
    repo.belay("check");
    repo.write("big", vec![2; 2 << 20]);
    assert_state(&repo, "stale", "stale: passed");
}

#[test]
fn paths_and_exclude_narrow_what_makes_it_stale() {
    let repo = declaring("true", "paths = ['src', 'a']\nexclude = ['*.md']");
    repo.sh("mkdir src; echo 1 > src/x; belay check; echo 2 > b; echo 2 > src/notes.md");
    assert_state(&repo, "passed", "passed");
    repo.write("src/deep/y", "1");
    assert_state(&repo, "stale", "then src/deep/y changed");
}

#[test]
fn a_pattern_that_matches_nothing_is_named() {
    assert_has(
        &declaring("true", "paths = ['a', 'tets']").belay("check"),
        "`tets` in `paths` matches no file",
    );
    let repo = declaring("true", "paths = ['tets']");
    red(&repo, "");
    assert_state(&repo, "stale", "leave no file");
}

#[test]
fn a_changed_definition_is_stale_even_where_its_file_is_out_of_scope() {
    let repo = declaring("true", "paths = ['a']");
    repo.sh("belay check; echo 'timeout = \"1h\"' >> belay.toml");
    assert_state(&repo, "stale", "its definition");
}

#[test]
fn if_stale_runs_only_what_has_no_result_and_keeps_a_failure_red() {
    let repo = declaring("echo ran >> ~/count; grep -q a a", "");
    repo.sh("belay check --if-stale; belay check --if-stale; echo x > a");
    assert_eq!(red(&repo, "--if-stale"), red(&repo, "--if-stale"));
    assert_eq!(repo.read("../count"), "ran\nran\n");
}

#[test]
fn inputs_that_change_during_the_execution_are_named_and_never_fresh() {
    let repo = declaring("echo more >> b", "");
    for arguments in ["", "-- sh -c 'echo more >> b'"] {
        let capture = &red(&repo, arguments)["capture"];
        assert_eq!(capture["state"], "partial");
        assert_eq!(
            capture["missing"],
            json!(["inputs: b changed while it ran"])
        );
    }
    repo.sh("git checkout -q b");
    assert_state(&repo, "stale", "b changed while it ran");
    repo.error("rewind last-green --yes", "unknown_step");
}

#[test]
fn an_edit_that_a_step_saw_counts_although_it_was_taken_back() {
    let repo = declaring("echo x > a; belay checkpoint; echo a > a", "");
    assert_has(text(&red(&repo, "")["capture"]["missing"][0]), "a changed");
}

#[test]
fn a_later_failure_that_proves_nothing_is_still_mentioned() {
    let repo = declaring("if test -e ~/broken; then touch core; false; fi", "");
    repo.sh("belay check; touch ~/broken");
    red(&repo, "");
    repo.sh("rm core");
    assert_state(&repo, "passed", "a later execution failed");
}

#[test]
fn a_dirty_submodule_is_named_and_never_fresh() {
    for dirt in ["echo x > sub/a", "echo x > sub/new"] {
        let repo = declaring("true", "");
        repo.sh(
            "git clone -q . ../lib; git submodule -q add ../lib sub; git commit -qm sub
            git config submodule.sub.ignore all; belay check",
        );
        repo.sh(dirt);
        assert_state(&repo, "stale", "cannot be pinned now: sub");
        let capture = &red(&repo, "")["capture"];
        assert_eq!(capture["state"], "partial");
        assert_has(text(&capture["missing"][0]), "inputs: sub");
    }
}

#[test]
fn an_edit_inside_a_nested_repository_is_never_fresh() {
    let repo = declaring("true", "");
    repo.sh("git clone -q . inner; belay check; echo x > inner/a");
    assert_state(&repo, "stale", "inner");
}

#[test]
fn neither_words_nor_other_commands_turn_a_failure_green() {
    let repo = declaring("false", "");
    red(&repo, "");
    repo.sh("belay note 'all tests pass'; belay check -- true; belay run -- true");
    assert_state(&repo, "failed", "failed at step 1");
    repo.error("rewind last-green --yes", "unknown_step");
}

#[test]
fn last_green_is_the_last_step_on_which_every_check_passed() {
    let repo = declaring("grep -q a a", "[checks.other]\nrun = 'grep -q b b'");
    repo.sh("echo aa > a; belay check");
    let green = repo.files();
    repo.sh("echo x > b; belay check test; echo x > a");
    red(&repo, "");
    repo.belay("rewind last-green --yes");
    assert_eq!(repo.files(), green);
    assert_state(&repo, "passed", "passed at step 1");
}

#[test]
fn show_never_presents_a_pass_on_other_content_as_the_present() {
    let repo = declaring("grep -q good a", "");
    red(&repo, "");
    repo.sh("echo good > a; belay check; echo other > a");
    assert_has(&repo.belay("show test"), "stale: passed at step 2");
    repo.sh("echo a > a");
    assert_eq!(repo.json("show test")["result"]["status"], "failed");
}

#[test]
fn the_brief_fits_and_leads_with_the_failure_among_many_checks() {
    let many: String = (0..200)
        .map(|n| format!("[checks.{n:a>64}]\nrun = 'true'\n"))
        .collect();
    let repo = declaring("false", &many);
    red(&repo, "test");
    let brief = repo.belay("resume");
    assert_has(&brief, "test: failed");
    assert!(brief.len() < 2000, "{brief}");
}

#[test]
fn checks_work_outside_a_repository() {
    let folder = Sandbox::plain();
    folder.write("belay.toml", "[checks.test]\nrun = 'test -e a'");
    folder.sh("touch a; belay check");
    assert_state(&folder, "passed", "passed");
    folder.write("a", "edit");
    assert_state(&folder, "stale", "then a changed");
}
