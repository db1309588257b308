//! A pass is not about what was built from other content, nor about a build that failed.

use super::{assert_has, declaring, red, state, text};
use crate::support::Sandbox;

#[test]
fn a_failed_build_fails_the_check_although_a_command_follows() {
    for run in ["false && true; rm -f tmp", "false && true\nrm -f tmp"] {
        red(&declaring(run, ""), "");
    }
    declaring("[ -f .env ] && . ./.env; true", "").belay("check");
}

#[test]
fn output_from_other_content_is_built_again_first() {
    for arguments in ["test", "--if-stale", ""] {
        let build = "[checks.tsc]\nrun = 'mkdir -p dist; cp a dist/a'\npaths = ['a']";
        let repo = declaring("diff b dist/a", build);
        repo.sh(
            "echo dist > .gitignore; cp a b; git add .; git commit -qm one; belay check tsc
            echo two > a; cp a b; belay check; git checkout -q a",
        );
        red(&repo, arguments);
        assert_eq!(state(&repo), "failed", "{arguments}");
    }
}

#[test]
fn output_from_before_the_first_check_is_built_again_first() {
    for arguments in ["test", ""] {
        let build = "[checks.tsc]\nrun = 'cp a dist/a'";
        let repo = declaring("grep -q good dist/a", build);
        repo.sh("echo dist > .gitignore; mkdir dist; echo good > dist/a; echo bad > a");
        red(&repo, arguments);
        assert_eq!(state(&repo), "failed", "{arguments}");
    }
}

/// Its build copies `a` to `web/dist`, unless `~/broken` exists. Both of its checks have passed.
fn built() -> Sandbox {
    let build = "[checks.build]\nrun = 'test ! -e ~/broken; mkdir -p web/dist; cp a web/dist'";
    let repo = declaring("grep -q good web/dist/a", build);
    repo.sh("echo dist > .gitignore; echo good > a; belay check");
    repo
}

#[test]
fn output_that_something_else_changed_is_built_again_first() {
    for script in ["echo bad > web/dist/a", "rm -r web"] {
        built().sh(&format!("{script}; belay check test"));
    }
    let repo = built();
    repo.sh("echo bad > a; belay check build; echo good > web/dist/a");
    red(&repo, "test");
    assert_eq!(repo.json("status")["checks"][1]["state"], "failed");
}

#[test]
fn a_pass_after_a_failed_build_is_not_fresh() {
    let repo = built();
    repo.sh("echo bad > a; touch ~/broken");
    red(&repo, "test");
    let test = &repo.json("status")["checks"][1];
    assert_eq!(test["state"], "stale");
    assert_has(text(&test["summary"]), "the output of build");
}

#[test]
#[ignore = "needs Python"]
fn python_runs_an_edit_of_the_same_size_and_second_and_leaves_the_tree_alone() {
    let python = std::env::var("BELAY_TEST_PYTHON").unwrap();
    for rules in ["__pycache__", ""] {
        let repo = declaring(&format!("{python} -c \"import m; assert m.x == 1\""), "");
        repo.sh(&format!(
            "echo {rules} > .gitignore; echo 'x = 1' > m.py; belay check; echo 1 > a; belay check
            touch -r m.py ../then; echo 'x = 2' > m.py; touch -r ../then m.py"
        ));
        red(&repo, "");
        assert_eq!(state(&repo), "failed");
        assert_eq!(repo.exists("__pycache__"), !rules.is_empty());
    }
}

#[test]
fn a_backup_that_is_moved_back_is_built_again() {
    let repo = declaring("[ out -nt a ] || cp a out; grep -q good out", "");
    repo.sh(
        "echo out > .gitignore; touch -t 202001010000 a; mv a ../backup; echo good > a
        belay check; mv ../backup a",
    );
    red(&repo, "");
}

#[test]
fn a_failure_before_the_first_build_or_env_file_is_no_flakiness() {
    for (run, set_up) in [("ls dist", "mkdir dist"), ("ls .env", "echo A=b > .env")] {
        let repo = declaring(run, "");
        repo.write(".gitignore", "dist\n.env\n");
        red(&repo, "");
        repo.sh(&format!("{set_up}; belay check; rm -rf dist .env"));
        assert_has(&state(&repo), "passed");
    }
}
