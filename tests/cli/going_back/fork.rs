//! Putting a step into a new worktree.

use super::PRUNE;
use crate::support::Sandbox;

#[test]
fn a_fork_has_the_steps_files_and_a_run_of_its_own() {
    let repo = Sandbox::repo();
    repo.step_after("echo edit > a; rm b; echo new > c; chmod +x c");
    let files = repo.files();
    repo.sh("echo later > a; belay fork 1 ../second");
    let fork = repo.at("../second");
    assert_eq!(fork.files(), files);
    assert_eq!(fork.sh("git status --porcelain"), " M a\n D b\n?? c");
    assert_eq!(fork.json("status")["run"], "second");
    assert_eq!(repo.read("a"), "later\n");
}

#[test]
fn a_deleted_worktree_is_recovered() {
    let repo = Sandbox::repo();
    repo.sh("git worktree add -q ../gone; cd ../gone; echo work > c; belay checkpoint");
    let files = repo.at("../gone").files();
    repo.sh("git worktree remove --force ../gone; git branch -D gone");
    repo.belay("--run gone fork last ../gone");
    assert_eq!(repo.at("../gone").files(), files);
}

#[test]
fn a_fork_that_git_refuses_leaves_no_branch() {
    let repo = Sandbox::repo();
    repo.step_after("git worktree add -q --detach ../gone; rm -r ../gone");
    assert!(
        repo.refusal("fork 1 ../gone", "git_failed")
            .contains("registered")
    );
    assert_eq!(
        repo.sh("git for-each-ref --format='%(refname)'"),
        "refs/heads/main"
    );
}

#[test]
fn a_pruned_commit_is_forked_onto_its_parent() {
    let repo = Sandbox::repo();
    repo.step();
    repo.step_after("echo work > a; git commit -qam work");
    let files = repo.files();
    repo.sh(&format!("git reset -q --hard HEAD~; {PRUNE}"));
    assert_eq!(
        repo.json("fork 2 ../fork")["head"],
        repo.sh("git rev-parse HEAD")
    );
    assert_eq!(repo.at("../fork").files(), files);
}

#[test]
fn outside_a_repository_a_fork_is_a_plain_folder() {
    let folder = Sandbox::plain();
    folder.step_after("echo x > x");
    assert!(folder.json("fork 1 ../fork")["branch"].is_null());
    assert_eq!(folder.at("../fork").files(), folder.files());
    folder.at("../fork").assert_rewinds("rm x");
}

#[test]
fn a_fork_inside_a_plain_folder_outlives_a_rewind_around_it() {
    let folder = Sandbox::plain();
    folder.step_after("echo x > x");
    folder.sh("belay fork 1 inner; belay rewind 1 --yes; belay -C inner rewind 1 --yes");
    assert_eq!(folder.read("inner/x"), "x\n");
}

#[test]
fn a_folder_with_files_is_refused() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir full; echo precious > full/a");
    assert!(repo.refusal("fork 1 full", "in_the_way").contains("full"));
}
