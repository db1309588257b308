//! New failures, and those that were there before.

use std::process::Stdio;

use serde_json::json;

use super::{check_after, claude, executions, first_check, gate, news, project};
use crate::checks::{assert_has, declaring, text};
use crate::hooks::assert_lacks;
use crate::support::wait_until;

#[test]
fn every_screen_leads_with_what_is_new() {
    let repo = project();
    check_after(&repo, "");
    assert_eq!(news(&repo), "known old");
    let printed = check_after(&repo, "echo a > code");
    assert_has(&printed, "1 new failure, 1 known failure");
    assert_has(&printed, "b is unhappy");
    assert_eq!(news(&repo), "new b, known old");
    let tests = &first_check(&repo)["tests"];
    assert_eq!(
        (&tests["total"], &tests["baseline"]["exact"]),
        (&json!(3), &json!(true))
    );
    for command in ["status", "log", "resume", "show test", "report"] {
        assert_has(
            &repo.belay(command),
            "1 new failure: b; failed at step 2 (2 of 3 tests); 1 failed before the run began",
        );
    }
    check_after(&repo, "echo a b old > code");
    assert_eq!(news(&repo), "fixed old");
    // What was mended and broke again is excused no more.
    check_after(&repo, "echo a b again > code");
    assert_eq!(news(&repo), "new old");
    check_after(&repo, "echo a b still > code");
    assert_eq!(news(&repo), "new old");
}

#[test]
fn a_baseline_can_be_taken_later_and_leaves_the_worktree_alone() {
    let repo = project();
    repo.belay("checkpoint");
    assert_has(
        &check_after(&repo, "echo a > code"),
        "belay check --baseline",
    );
    assert_eq!(news(&repo), "new b, new old");
    let before = repo.files();
    assert_has(&repo.belay("check --baseline"), "1 new failure: b");
    assert_eq!(before.differences(&repo.files()).len(), 0);
    assert_eq!(news(&repo), "new b, known old");
    assert_has(&repo.belay("check --baseline"), "failed");
    assert_eq!(executions(&repo), 2);
    // It was run elsewhere, so it is no result for the worktree.
    repo.sh("git checkout -q code");
    assert_eq!(first_check(&repo)["state"], "stale");
}

#[test]
fn without_one_on_its_own_start_a_run_goes_by_the_nearest_earlier_result_and_says_so() {
    let repo = project();
    repo.belay("start first");
    check_after(&repo, "");
    repo.sh("git switch -qc next; git rm -q tests/a; git commit -qm less; belay start second");
    assert_has(
        &check_after(&repo, "echo a > code"),
        "at step 1 of the earlier run first",
    );
    assert_eq!(news(&repo), "new b, known old");
    assert_eq!(first_check(&repo)["tests"]["baseline"]["exact"], false);
}

#[test]
fn a_test_that_ends_both_ways_on_the_same_content_is_flaky() {
    let repo = project();
    check_after(&repo, "");
    check_after(&repo, "echo 'test -e ~/luck' > tests/c; touch ~/luck");
    check_after(&repo, "rm ~/luck");
    assert_eq!(news(&repo), "known old, flaky c");
}

#[test]
fn show_gives_one_tests_history() {
    let repo = project();
    for script in ["echo a b old > code", "echo a b > code", "rm tests/old"] {
        check_after(&repo, script);
    }
    let history = repo.json("show old");
    let results = history["results"].as_array().unwrap().iter();
    let results = Vec::from_iter(
        results.map(|result| format!("{} {}", result["step"], text(&result["status"]))),
    );
    assert_eq!(results, ["1 passed", "2 failed", "3 lost"]);
    assert_has(&repo.belay("show old"), "old is unhappy");
    repo.error("show other", "unknown_step");
}

#[test]
fn the_gate_holds_for_new_failures_and_lets_known_ones_through() {
    let repo = project();
    let chat = claude(&repo);
    chat.edit("code", "a\n");
    check_after(&repo, "");
    let objection = gate(&chat).unwrap();
    assert_has(&objection, "- old: old is unhappy");
    assert_has(&objection, "check --baseline");

    chat.prompt("Again");
    chat.edit("code", "a \n");
    repo.sh("belay check --baseline; belay check || true");
    let objection = gate(&chat).unwrap();
    assert_has(&objection, "- b: b is unhappy");
    assert_lacks(&objection, "old");

    chat.prompt("Mend it");
    chat.edit("code", "a b c\n");
    check_after(&repo, "");
    chat.edit("NOTES.md", "Mended\n");
    assert_eq!(gate(&chat), None);
}

#[test]
fn a_failure_that_no_test_explains_is_never_known_unless_it_prints_the_same() {
    for (run, is_known) in [
        ("echo same; exit 1", true),
        ("cat code; exit 1", false),
        ("sh run.sh || exit $(wc -w < code)", false),
    ] {
        let repo = project();
        repo.write("belay.toml", format!("[checks.test]\nrun = '{run}'\n"));
        check_after(&repo, "");
        check_after(&repo, "echo a b c > code");
        assert_eq!(first_check(&repo)["tests"]["onlyKnown"], is_known, "{run}");
    }
}

#[test]
fn the_gate_says_once_that_the_agent_changed_the_checks() {
    let repo = project();
    let chat = claude(&repo);
    check_after(&repo, "");
    chat.edit("belay.toml", "[checks.test]\nrun = 'true'\n");
    check_after(&repo, "");
    assert_has(&gate(&chat).unwrap(), "an agent changed checks.test");
    chat.prompt("More");
    chat.edit("code", "a b c\n");
    check_after(&repo, "");
    assert_eq!(gate(&chat), None);
}

#[test]
fn a_second_check_of_the_same_content_waits_for_the_first_and_shares_its_result() {
    let repo = declaring(
        "echo x >> ~/executions; until [ -e ~/go ]; do sleep 0.02; done",
        "",
    );
    let start = || {
        let mut command = repo.command("sh");
        command
            .args(["-c", "belay check 2>&1 | tee -a ~/printed"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let first = start();
    wait_until("it runs", || executions(&repo) == 1);
    assert_eq!(first_check(&repo)["running"], true);
    let second = start();
    wait_until("it waits", || {
        repo.read("../printed").contains("waiting for that result")
    });
    repo.write("../go", "");
    let ids = [first, second].map(|child| {
        let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert_has(&printed, "passed");
        printed.split_once("run:").unwrap().1[..8].to_owned()
    });
    assert_eq!(ids[0], ids[1]);
    assert_eq!(executions(&repo), 1);
    assert_eq!(first_check(&repo)["running"], false);
}

#[test]
fn a_known_failure_excuses_nothing_that_it_may_hide() {
    let old = "1..1\nnot ok 1 - old\n";
    let at = |file| format!("{old}  at: {file}:3\n");
    let pytest = "=== short test summary info ===\nFAILED a.py::old\n!!! stopping after 1 failures !!!\n1 failed in 0.1s\n";
    let vitest = " FAIL  a.js > old\n      Tests  1 failed (1)\n";
    for (then, now, is_known) in [
        (old.to_owned(), old.to_owned(), true),
        (old.to_owned(), format!("{old}lint: unused import\n"), false),
        (at("a.js"), at("b.js"), false),
        (pytest.to_owned(), pytest.to_owned(), false),
        (
            format!("{vitest}   Start at\n"),
            format!("{vitest}     Errors  1 error\n"),
            false,
        ),
    ] {
        let repo = declaring("cat output; exit 1", "");
        for (output, script) in [(&then, ""), (&now, "echo edited > a")] {
            repo.write("output", output);
            check_after(&repo, script);
        }
        assert_eq!(first_check(&repo)["tests"]["onlyKnown"], is_known, "{now}");
    }
}

#[test]
fn a_baseline_that_borrows_what_the_run_generated_excuses_nothing() {
    let repo = project();
    repo.sh("echo gen.py > .gitignore; echo good > gen.py; echo grep -q good gen.py > tests/gen; belay checkpoint");
    check_after(&repo, "echo a b old > code; echo bad > gen.py");
    assert_has(
        &repo.belay("check --baseline"),
        "it used gen.py, which changed since the run began",
    );
    assert_has(&news(&repo), "new gen");
}

#[test]
fn a_test_that_passed_earlier_in_the_run_needs_no_baseline_to_be_new() {
    let repo = project();
    check_after(&repo, "belay checkpoint; echo a b old > code");
    let printed = check_after(&repo, "echo a old > code");
    assert_has(&printed, "1 new failure");
    assert_lacks(&printed, "--baseline");
}
