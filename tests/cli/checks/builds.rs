//! A pass is not about what was built from other content, nor about a build that failed.

use super::{assert_has, declaring, red, state};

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
