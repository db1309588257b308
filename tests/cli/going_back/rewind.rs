//! What a rewind brings back, and what it leaves alone.

use serde_json::json;

use super::PRUNE;
use crate::support::Sandbox;
use crate::support::files::paths;

#[test]
fn a_file_ignored_since_the_step_survives_the_rewind_and_its_reversal() {
    let repo = Sandbox::repo();
    repo.step();
    repo.sh("echo data/ > .gitignore; mkdir data; echo x > data/x; belay rewind 1 --yes");
    assert!(repo.exists("data/x") && !repo.exists(".gitignore"));
    repo.belay("rewind before-rewind --yes");
    assert_eq!(repo.read("data/x"), "x\n");
}

#[test]
fn a_file_that_was_ignored_at_the_step_stays_and_is_named() {
    let repo = Sandbox::repo();
    repo.step_after("echo .env > .gitignore; echo key > .env");
    repo.sh("rm .gitignore");
    let left = &repo.json("rewind 1 --yes")["left"];
    assert_eq!(*left, json!([{"path": ".env", "reason": "ignored_then"}]));
    assert_eq!(repo.read(".env"), "key\n");
}

#[test]
fn head_the_index_and_other_files_stay_as_they_are() {
    let repo = Sandbox::repo();
    repo.step();
    repo.sh("echo 1 > a; git commit -qam one; echo 2 > c; git add c; git commit -qm two");
    let state = || {
        let b = repo.path("b").metadata().unwrap().modified().unwrap();
        (
            b,
            repo.sh("cksum .git/HEAD .git/index .git/refs/heads/main"),
        )
    };
    let before = state();
    assert_eq!(paths(&repo.json("rewind 1 --yes")["changed"]), ["a", "c"]);
    assert_eq!(state(), before);
    assert_eq!(repo.read("a"), "a\n");
}

#[test]
fn deleted_tracked_and_untracked_files_return() {
    let repo = Sandbox::repo();
    repo.write("new/file", "new");
    repo.assert_rewinds("rm -r a new");
}

#[test]
fn work_returns_after_a_hard_reset_and_a_clean() {
    let repo = Sandbox::repo();
    repo.sh("echo edit > a; echo staged > c; git add c; echo new > d; rm b");
    repo.assert_rewinds("git reset -q --hard; git clean -qfdx");
}

#[test]
fn odd_names_endings_modes_and_links_are_restored_exactly() {
    let repo = Sandbox::repo();
    repo.sh(
        r#"mkdir 目录; printf 'x\r\ny' > '目录/ a'; printf '\0\377' > ./-b
        echo x > "$(printf 'c\377')" || true; chmod +x a; ln -s nowhere link"#,
    );
    repo.assert_rewinds(
        "rm -r ./*; mkdir a; echo x > a/x; ln -s a b; echo x > link; echo x > 目录",
    );
}

#[test]
fn nothing_is_written_through_a_link() {
    let repo = Sandbox::repo();
    repo.sh("mkdir d ../outside; echo in > d/x; echo out > ../outside/x");
    repo.assert_rewinds("rm -r a d; ln -s ../outside d; ln -s ../outside/x a");
    assert_eq!(repo.read("../outside/x"), "out\n");
}

#[test]
fn a_private_file_returns_private() {
    let repo = Sandbox::repo();
    repo.sh("echo key > key; chmod 600 key");
    repo.assert_rewinds("rm key");
    assert!(repo.sh("ls -l key").starts_with("-rw-------"));
}

#[test]
fn a_file_returns_before_the_first_commit() {
    let repo = Sandbox::plain();
    repo.sh("git init -q; echo x > x");
    repo.assert_rewinds("rm x");
}

#[test]
fn files_return_outside_a_repository_and_after_it_becomes_one() {
    let folder = Sandbox::plain();
    folder.sh("mkdir d; echo x > d/x; echo y > y");
    folder.assert_rewinds("rm -r d; echo z > y; echo z > z");
    folder.assert_rewinds("git init -q; echo z > y; git add -A; git commit -qm first");
}

#[test]
fn a_regretted_rewind_gives_back_even_unrecorded_work() {
    let repo = Sandbox::repo();
    repo.step();
    repo.sh("echo edit > a; rm b; echo new > c");
    let before = repo.files();
    repo.sh("belay rewind 1 --yes; test ! -e c; belay rewind before-rewind --yes");
    assert_eq!(repo.files(), before);
}

#[test]
fn every_step_outlives_an_amend_and_a_prune() {
    let repo = Sandbox::repo();
    let mut steps = vec![(repo.step(), repo.files())];
    for version in 1..4 {
        let amend = format!("echo {version} > a; git commit -qa --amend -m {version}");
        steps.push((repo.step_after(&amend), repo.files()));
        repo.sh(PRUNE);
    }
    for (step, files) in steps {
        repo.belay(&format!("rewind {step} --yes"));
        assert_eq!(repo.files(), files);
    }
}

#[test]
fn staged_content_that_still_differs_is_named() {
    let repo = Sandbox::repo();
    repo.step_after("echo kept > b; git add b");
    repo.sh("echo staged > a; git add a");
    assert_eq!(repo.json("rewind 1 --yes")["staged"], json!(["a"]));
    assert_eq!(repo.sh("git show :a"), "staged");
}

#[test]
fn paths_narrow_a_rewind_and_count_from_the_current_folder() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir d d2; echo 1 | tee d/x d/y d2/x");
    repo.sh("echo 2 | tee a d/x d/y d2/x");
    assert_eq!(
        paths(&repo.at("d").json("rewind 1 --yes -- x")["changed"]),
        ["d/x"]
    );
    assert_eq!(paths(&repo.json("rewind 1 --yes -- d")["changed"]), ["d/y"]);
    repo.refusal("rewind 1 -- typo", "unknown_path");
}

#[test]
fn a_mode_that_was_set_only_in_git_is_not_taken_for_the_files() {
    let repo = Sandbox::repo();
    // The pause lets the index vouch for the file.
    repo.sh("sleep 0.1; git update-index --chmod=+x a; git commit -qm mode");
    repo.assert_rewinds("rm a");
}
