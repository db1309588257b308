//! Following a default branch that moves.

use super::*;

/// It resolves a conflict by keeping both sides.
pub const KEEPS_BOTH: &str = "case $BELAY_INTENT in implement) echo 42 > answer;; *) rewrite '/^[<=>]\\{7\\}/d' answer;; esac";

#[test]
fn the_base_is_merged_in_and_checked_again_and_the_review_stands() {
    let factory = Factory::converged(SOLVE);
    let calls = factory.models.calls().len();
    for round in 0..4 {
        factory.move_main(&format!("echo {round} > other"));
        assert_eq!(factory.row("go")["reason"], "behind_base");
        assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    }
    assert_eq!(factory.task().read("other"), "3\n");
    assert_eq!(
        (factory.models.calls().len(), factory.intents()),
        (calls, "implement".into())
    );
    assert_eq!(
        factory.task().sh("git log -1 --format=%s"),
        "Merge branch 'main' into go"
    );

    let receipts = factory.belay("export receipts");
    factory.drive("");
    assert_eq!(factory.belay("export receipts"), receipts);
}

#[test]
fn a_failure_that_only_the_merge_has_goes_to_the_author() {
    let factory =
        Factory::converged("echo 42 > answer; test $BELAY_INTENT = implement || echo 42 > second");
    factory.commit_settings("[checks.more]\nrun = 'sh more.sh'\n");
    factory.move_main("echo '! grep -q 42 answer || test -e second' > more.sh");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement fix-checks");
}

#[test]
fn a_conflict_shows_before_anything_is_merged_and_its_author_resolves_it() {
    let factory = Factory::converged(KEEPS_BOTH);
    // What else the base brings is not the task's work, however protected or secret it looks.
    factory.move_main(&format!(
        "echo 7 > answer; mkdir .ci; echo x > .ci/run; echo 'key = \"ghp_{}\"' > fixture",
        "k3Jx9QmZ7vB2nW5tY8cR1dF4gH6sL0pA2eUq"
    ));
    let objects = factory.sh("git count-objects");
    assert_has(
        &factory.belay("next"),
        "it has a conflict with main in answer",
    );
    assert_eq!(factory.sh("git count-objects"), objects);

    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement resolve-conflicts");
    let task = factory.task();
    assert_eq!(task.sh("git show HEAD:answer; git status --short"), "42\n7");
    assert_eq!(
        task.sh("git rev-parse HEAD^2"),
        factory.sh("git rev-parse main")
    );
}

#[test]
fn markers_are_never_committed_or_passed_whoever_leaves_them() {
    for fix in ["echo more > other", "git commit -qam careless", "true"] {
        let factory = Factory::converged(&format!(
            "if test $BELAY_INTENT = implement; then {SOLVE}; else {fix}; fi"
        ));
        factory.move_main("echo 7 > answer");
        assert_eq!(
            factory.drive("--run go").ending(),
            (1, "attempts_exhausted"),
            "{fix}"
        );
        assert_eq!(factory.land("go").0, 1, "{fix}");

        factory.task().write("answer", "42 and 7\n");
        factory.task().sh("git add -A; git commit -qm resolved");
        assert_eq!(
            factory.drive("--run go").ending(),
            (0, "converged"),
            "{fix}"
        );
    }
}

#[test]
fn a_conflict_without_markers_is_not_settled_by_silence() {
    let factory = Factory::converged(
        "test $BELAY_INTENT != implement || { echo 42 > answer; echo mine > b; }",
    );
    factory.move_main("git rm -q b");
    assert_eq!(
        factory.drive("--run go").ending(),
        (1, "attempts_exhausted")
    );
    factory.set_author("rm b");
    factory.belay("answer go renew_allowance");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
}

#[test]
fn a_resolution_that_is_killed_goes_on_from_its_merge() {
    let factory = Factory::converged(KEEPS_BOTH);
    factory.move_main("echo 7 > answer; mkdir .ci; echo x > .ci/run");
    factory.set_author("touch $HOME/begun; sleep 60");
    let mut child = factory.start_until("--run go", "begun");
    child.kill().unwrap();
    child.wait().unwrap();
    factory.set_author(KEEPS_BOTH);
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.task().sh("git show HEAD:answer"), "42\n7");
}

#[test]
fn a_persons_branch_is_left_alone_and_has_not_converged_behind_its_base() {
    let factory = Factory::new(SOLVE);
    factory.sh("git worktree add -q -b mine ../mine; cd ../mine; belay start mine; echo 42 > answer; git commit -qam mine; belay check");
    assert_eq!(factory.row("mine")["reason"], "converged");
    let tip = factory.sh("git rev-parse mine");
    factory.move_main("echo x > other");
    assert_eq!(factory.drive("").ending(), (0, "behind_base"));
    assert_has(&factory.belay("next"), "belay land mine");
    factory.move_main("echo 7 > answer");
    assert_eq!(factory.drive("--run mine").ending(), (1, "conflict"));
    assert_eq!(factory.sh("git rev-parse mine"), tip);
}

#[test]
fn a_conflict_without_markers_stays_until_someone_decides_it() {
    for (decision, exit) in [("true", 1), ("git add b", 0), ("rm b", 0)] {
        let factory = Factory::converged(&format!(
            "{KEEPS_BOTH}; if test $BELAY_INTENT = implement; then echo edited > b; else {decision}; fi"
        ));
        factory.move_main("echo 7 > answer; rm b");
        assert_eq!(factory.drive("--run go").exit, exit, "{decision}");
        assert_eq!(factory.land("go").0, exit, "{decision}");
        assert_eq!(factory.exists("b"), decision == "git add b");
    }
}
