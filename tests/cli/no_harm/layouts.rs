//! The many ways in which a repository can be set up.

use crate::support::Sandbox;
use crate::support::files::paths;

#[track_caller]
fn assert_records(repo: &Sandbox) {
    repo.step();
    assert_eq!(repo.json("status")["dirty"], false);
    repo.sh("echo edit > a; echo new > c; git add c; git rm -q b");
    assert_eq!(paths(&repo.json("status")["unrecorded"]), ["a", "b", "c"]);
    repo.assert_rewinds("git commit -qam work; echo again > a; rm c");
    repo.belay("rewind 1 --yes");
    assert_eq!(repo.sh("cat a b; test ! -e c"), "a\nb");
}

macro_rules! records {
    ($($name:ident: $script:literal,)*) => {$(
        #[test]
        fn $name() {
            let repo = Sandbox::repo();
            repo.sh(concat!("mkdir -p in out/deep; echo x | tee in/x out/x out/deep/x
                git add .; git commit -qm folders; ", $script));
            assert_records(&repo);
        }
    )*};
}

records! {
    sha256_objects_work: "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm x",
    worktree_config_works: "git config extensions.worktreeConfig true; echo junk > ../ignore
        git config --worktree core.excludesFile ~/ignore; touch junk",
    a_sparse_checkout_works: "git sparse-checkout set in",
    a_sparse_index_works: "git sparse-checkout set --sparse-index in",
    a_split_index_works: "git config splitIndex.maxPercentChange 100; git update-index --split-index",
    index_version_4_works: "git update-index --index-version 4",
    an_index_without_a_checksum_works: "git config feature.manyFiles true; rm .git/index; git reset -q",
    a_detached_head_works: "git checkout -q --detach",
    a_separate_git_folder_works: "git init -q --separate-git-dir ../git",
    a_shallow_clone_works: "git clone -q --depth 1 file://$PWD ../s; rm -rf .git; mv ../s/.git .",
}

#[test]
fn linked_worktrees_have_their_own_runs_in_one_store() {
    let repo = Sandbox::repo();
    repo.step_after("git worktree add -q ../linked; echo main > a");
    assert_records(&repo.at("../linked"));
    assert_eq!(repo.json("status")["drift"], "clean");
    assert!(repo.belay("list").contains("linked"));
}

#[test]
fn a_moved_repository_keeps_its_steps() {
    let repo = Sandbox::repo();
    repo.step_after("echo work > c");
    repo.sh("rm c; mv ../work ../moved");
    let moved = repo.at(repo.dir.with_file_name("moved").to_str().unwrap());
    moved.belay("rewind 1 --yes");
    assert_eq!(moved.read("c"), "work\n");
}

#[test]
fn edits_that_git_was_told_to_overlook_are_captured() {
    let repo = Sandbox::repo();
    repo.sh(
        "git update-index --assume-unchanged a; git update-index --skip-worktree b
        echo edit | tee a b",
    );
    repo.assert_rewinds("echo again | tee a b");
}

#[test]
fn a_file_written_outside_the_sparse_cone_is_captured() {
    let repo = Sandbox::repo();
    repo.sh(
        "mkdir out; echo x | tee out/x out/y; git add .; git commit -qm out
        git sparse-checkout set --sparse-index in; mkdir out; echo edit > out/x",
    );
    repo.assert_rewinds("rm -r out");
    assert_eq!(paths(&repo.json("status")["changed"]), ["out/x"]);
}

#[test]
fn references_that_git_cannot_read_are_an_error() {
    let repo = Sandbox::repo();
    repo.sh("git config core.repositoryFormatVersion 1; git config extensions.refStorage reftable");
    repo.error("checkpoint", "git_failed");
}

#[test]
fn a_worktree_configured_elsewhere_fails_loudly() {
    let repo = Sandbox::repo();
    repo.sh("mkdir ../elsewhere; git config core.worktree ~/elsewhere");
    assert!(
        repo.error("checkpoint", "repository")
            .contains("core.worktree")
    );
}
