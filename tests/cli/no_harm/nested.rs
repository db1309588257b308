//! Repositories inside the worktree.

use std::process::Stdio;

use serde_json::json;

use crate::support::files::paths;
use crate::support::{Sandbox, wait_until};

pub fn with_submodule() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh("git clone -q . ../lib; git submodule -q add ../lib sub; git commit -qm sub");
    repo
}

#[test]
fn a_repository_that_is_newer_than_the_step_is_named_and_left_alone() {
    let repo = with_submodule();
    repo.step();
    repo.sh("git init -q nested; echo x > nested/x; echo edit | tee a sub/a");
    assert_eq!(repo.json("status")["skipped"], json!([]));
    assert_eq!(paths(&repo.json("rewind 1 --yes")["left"]), ["nested"]);
    assert_eq!(repo.sh("cat a nested/x sub/a"), "a\nx\na");
}

#[test]
fn both_still_work_after_a_kill_in_the_middle_of_a_step() {
    let repo = with_submodule();
    repo.step_after("git init -q nested; echo x > nested/x");
    // The filter holds the step at its last file, until `held` is removed.
    repo.sh("echo 'z filter=hold' > .git/info/attributes; echo edit | tee a z
        git config filter.hold.clean 'touch ~/held; while test -e ~/held; do sleep 0.05; done; cat'");
    let mut step = repo
        .belay_command("checkpoint")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the step is under way", || repo.exists("../held"));
    step.kill().unwrap();
    step.wait().unwrap();
    repo.sh("rm ../held .git/info/attributes; git -C sub fsck; git -C nested add x; git fsck");
    assert_eq!(repo.step(), 2);
    repo.assert_rewinds("rm a z");
}

#[test]
fn a_submodules_files_are_not_deleted_after_it_became_a_folder() {
    let repo = with_submodule();
    repo.step();
    repo.sh("git rm -q --cached sub; rm sub/.git; git add sub");
    assert_eq!(repo.json("rewind 1 --yes")["changed"], json!([]));
    assert_eq!(repo.read("sub/a"), "a\n");
}

#[test]
fn nothing_is_written_into_a_folder_that_became_a_submodule() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir sub; echo x > sub/x");
    repo.sh("rm -r sub; git clone -q . ../lib; git submodule -q add ../lib sub");
    assert_eq!(
        paths(&repo.json("rewind 1 --yes")["left"]),
        ["sub", "sub/x"]
    );
    assert!(!repo.exists("sub/x"));
}

#[test]
fn a_fork_does_not_show_a_submodule_as_deleted() {
    let repo = with_submodule();
    repo.step();
    assert_eq!(paths(&repo.json("fork 1 ../fork")["left"]), ["sub"]);
    assert_eq!(repo.at("../fork").sh("git status --porcelain"), "");
}

#[test]
fn a_submodule_can_be_recorded_from_inside() {
    with_submodule().at("sub").assert_rewinds("rm a");
}
