//! Ways in which a controller has hurt its users.

use super::*;

#[test]
fn a_reviewers_own_comment_causes_no_second_comment() {
    let factory = Factory::new(SOLVE);
    let effects = r#"{"id":"a","type":"comment","body":"Looks fine."},{"id":"b","type":"submit_review","verdict":"PASS"}"#;
    factory.add_lens(
        "reviewer",
        &["comment", "submit_review"],
        json!({}),
        &format!("result '{effects}'"),
    );
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
    assert_eq!(factory.drive("").ending(), (0, "converged"));
    assert_eq!(
        factory.task().belay("log").matches("Looks fine.").count(),
        1
    );
    assert_eq!(factory.lines_of("lens-runs").len(), 1);
}

#[test]
fn fixes_that_succeed_while_the_review_still_fails_stop_at_the_bound() {
    let factory = Factory::new("echo 42 bug >> answer");
    let driven = factory.drive("--task go");
    assert_eq!(
        (driven.ending(), driven.question()),
        ((1, "max_rounds"), "allowance_spent")
    );
    assert_eq!(factory.endings("go"), ["success"; 6].join(" "));
    assert_eq!(factory.models.calls_in("chair").len(), 3);
}

#[test]
fn a_check_that_was_skipped_or_cannot_be_read_defers_and_never_converges() {
    let all_skipped = r#"run = "echo '<testsuite><testcase name=\"t\"><skipped/></testcase></testsuite>' > r.xml""#;
    for check in [
        "run = 'a-missing-program'".to_owned(),
        format!("{all_skipped}\njunit = 'r.xml'"),
    ] {
        let factory = Factory::new(SOLVE);
        factory.commit_settings(&format!("[checks.other]\n{check}\n"));
        let driven = factory.drive("--task go");
        assert_eq!(
            (driven.ending(), driven.question()),
            ((1, "check_skipped"), "fact_unreadable")
        );
        assert_eq!(
            factory.json("drive --dry-run")["items"][0]["decision"]["outcome"],
            "defer"
        );
        assert!(factory.models.calls().is_empty());
    }

    let factory = Factory::new(SOLVE);
    factory.drive("--task go --task other");
    factory
        .database()
        .execute("UPDATE journal SET body = '{' WHERE kind = 'receipt'", [])
        .unwrap();
    assert_eq!(
        column(&factory.json("next")["items"], "reason")[0],
        "run_unreadable"
    );
}

#[test]
fn an_author_that_changes_nothing_is_a_question_for_a_person() {
    let factory = Factory::new("echo It cannot be done.");
    // Neither a check that passes anyway nor a branch with earlier work makes it a success.
    factory.sh("git switch -qc feature; echo 42 > answer; git commit -qam earlier");
    let driven = factory.drive("--task go");
    assert_eq!(
        (driven.ending(), driven.question()),
        ((1, "empty_diff"), "nothing_to_review")
    );
    assert_eq!(factory.endings("go"), "no_change");
    assert_has(&factory.belay("next"), "It cannot be done.");
    assert!(factory.models.calls().is_empty());
}

#[test]
fn an_author_that_makes_the_check_true_is_judged_by_the_base_and_asks_a_person() {
    let factory = Factory::new(
        "printf \"[checks.test]\\nrun = 'true'\\n\" > belay.toml; belay check; git commit -qam loosen || :",
    );
    let driven = factory.drive("--task go");
    assert_eq!(
        (driven.ending(), driven.question()),
        ((1, "protected_path"), "protected_path_changed")
    );

    factory.belay("answer go approve");
    assert_eq!(
        factory.drive("--run go").ending(),
        (1, "attempts_exhausted")
    );
    assert_has(&factory.read("../prompts"), "the answer is 0");
    assert!(factory.models.calls().is_empty());
}

#[test]
fn a_review_stands_when_the_base_moves_and_the_diff_does_not() {
    let factory = Factory::new(SOLVE);
    factory.add_lens(
        "reviewer",
        &["submit_review"],
        json!({}),
        r#"result '{"id":"a","type":"submit_review","verdict":"PASS"}'"#,
    );
    let before = factory.drive("--task go").feed;
    for round in 0..4 {
        factory.sh(&format!("echo {round} >> a; git commit -qam moved"));
        factory.task().sh("git rebase -q main");
        assert_eq!(factory.row("go")["reason"], "checks_missing");
        let after = factory.drive("--run go");
        assert_eq!(after.ending(), (0, "converged"));
        assert_eq!(
            after.feed["items"][0]["content_id"],
            before["items"][0]["content_id"]
        );
    }
    assert_eq!(
        (
            factory.models.calls_in("chair").len(),
            factory.lines_of("lens-runs").len()
        ),
        (1, 1)
    );
}

#[test]
fn an_author_that_leaves_the_tasks_branch_is_neither_committed_nor_converged() {
    for elsewhere in ["--detach", "-c other", "main"] {
        let factory = Factory::new(&format!("git switch -q {elsewhere}; {SOLVE}"));
        let main = factory.sh("git switch -qc aside; git rev-parse main");
        assert_eq!(factory.drive("--task go").ending(), (1, "worktree_missing"));
        assert_eq!(factory.task().sh("git rev-parse HEAD"), main);
        assert_has(&factory.belay("next"), "git -C ../work.tasks/go switch go");

        factory.task().sh("git switch -q go");
        assert_eq!(factory.drive("").ending(), (0, "converged"));
        assert_eq!(
            factory.sh("git show go:answer; git rev-parse main"),
            format!("42\n{main}")
        );
    }
}

#[test]
fn an_author_cannot_convene_its_own_council() {
    let factory = Factory::new(
        "echo 42 bug >> answer; env -u BELAY_ROLE belay --json review --models b,c >> $HOME/tried || :",
    );
    assert_eq!(factory.drive("--task go").ending(), (1, "max_rounds"));
    assert_has(&factory.read("../tried"), "convenes its own reviews");
}

#[test]
fn an_author_cannot_rewrite_the_script_that_judges_it_or_hide_its_work_in_a_nested_repository() {
    let nested = "git init -q lib; cd lib; git commit -q --allow-empty -m x";
    for (setting, edit) in [
        ("[checks.own]\nrun = 'sh judge.sh'", "echo : > judge.sh"),
        (
            "[roles.other]\ncommand = ['sh']\nargs = ['-c', 'python3 judge.py --strict']",
            "touch judge.py",
        ),
        ("", nested),
    ] {
        let factory = Factory::new(&format!("{SOLVE}; {edit}"));
        factory.write("judge.sh", "exit 1");
        factory.commit_settings(setting);
        assert_eq!(
            factory.drive("--task go").ending(),
            (1, "protected_path"),
            "{edit}"
        );
    }
}

#[test]
fn nothing_is_handed_over_where_the_base_would_be_whatever_is_checked_out() {
    let factory = Factory::new(SOLVE);
    factory.sh("git branch -m develop");
    assert_has(&factory.error("drive --task go", "usage"), "default branch");
    factory.sh("git config init.defaultBranch develop");
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
}

#[test]
fn commits_that_are_not_pushed_yet_are_no_part_of_a_task() {
    let factory = Factory::new(SOLVE);
    factory.sh("git update-ref refs/remotes/origin/main HEAD~1");
    assert_eq!(factory.drive("--task go").ending(), (0, "converged"));
}

#[test]
fn a_check_that_hangs_fails_instead_of_holding_the_controller() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[checks.hangs]\nrun = 'sleep 600'\n[drive]\ntimeout = '1s'\n");
    factory.sh("belay start x; echo 42 > answer");
    assert_eq!(factory.drive("").ending(), (0, "check_failed"));
    assert_has(&factory.belay("status"), "timed out");
}
