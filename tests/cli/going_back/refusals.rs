//! A rewind that cannot be made safely changes nothing.

use super::PRUNE;
use crate::support::Sandbox;
use crate::support::files::paths;

#[test]
fn an_ignored_file_is_not_overwritten() {
    let repo = Sandbox::repo();
    repo.step_after("echo old > x");
    repo.sh("echo x > .gitignore; echo precious > x; echo edit > a");
    assert!(
        repo.refusal("rewind 1", "in_the_way")
            .contains("x (ignored)")
    );
}

#[test]
fn a_folder_with_an_ignored_file_does_not_give_way_to_a_file() {
    let repo = Sandbox::repo();
    repo.step_after("echo '*.log' > .gitignore");
    repo.sh("rm a; mkdir a; echo precious > a/x.log");
    assert!(repo.refusal("rewind 1", "in_the_way").contains("a/x.log"));
}

#[test]
fn a_skipped_file_is_neither_overwritten_nor_deleted() {
    let repo = Sandbox::repo();
    repo.step();
    repo.step_after("echo small > x");
    repo.write("x", vec![1; 11 << 20]);
    assert!(
        repo.refusal("rewind 2", "in_the_way")
            .contains("x (too large")
    );
    assert_eq!(paths(&repo.json("rewind 1 --yes")["left"]), ["x"]);
    assert!(repo.exists("x"));
}

#[test]
fn a_name_that_differs_only_in_case_is_not_overwritten() {
    let repo = Sandbox::repo();
    repo.step_after("git config core.ignoreCase true; echo old > notes");
    repo.sh("rm notes; echo precious > NOTES");
    assert!(
        repo.refusal("rewind 1 -- notes", "in_the_way")
            .contains("notes")
    );
}

#[test]
fn content_that_git_has_lost_is_named_before_anything_is_written() {
    let repo = Sandbox::repo();
    repo.without_spare_copy();
    repo.step_after("echo kept > b");
    repo.sh(&format!(
        "echo new | tee a b; git commit -qa --amend -m new; {PRUNE}"
    ));
    assert!(repo.refusal("rewind 1", "content_missing").ends_with(" a"));
    repo.belay("rewind 1 --yes -- b");
    assert_eq!(repo.read("b"), "kept\n");
}

#[test]
fn a_folder_that_cannot_be_written_stops_the_rewind_before_it_starts() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir z; echo 1 > z/x");
    let wanted = repo.files();
    repo.sh("echo 2 | tee a z/x; chmod 555 z");
    // Root may write anywhere.
    if !rustix::process::geteuid().is_root() {
        assert!(
            repo.refusal("rewind 1", "io")
                .contains("z: Permission denied")
        );
    }
    repo.sh("chmod 755 z; belay rewind 1 --yes");
    assert_eq!(repo.files(), wanted);
}

#[test]
fn a_pipe_in_a_files_place_is_named_and_kept() {
    let repo = Sandbox::repo();
    repo.step();
    repo.sh("rm a; mkfifo a");
    assert_eq!(paths(&repo.json("status")["skipped"]), ["a"]);
    assert!(repo.error("rewind 1 --yes", "in_the_way").contains("pipe"));
    repo.sh("test -p a");
}

#[test]
fn what_cannot_be_read_is_named_and_kept() {
    let repo = Sandbox::repo();
    repo.step_after("mkdir d; echo old > d/x");
    repo.sh("echo precious | tee a d/x; chmod 0 a d");
    // Root may read anything.
    if !rustix::process::geteuid().is_root() {
        assert_eq!(paths(&repo.json("status")["skipped"]), ["a", "d"]);
        let message = repo.error("rewind 1 --yes", "in_the_way");
        assert!(message.ends_with("a (unreadable), d/x (unreadable)"));
    }
    repo.sh("chmod 700 a d");
    assert_eq!(repo.sh("cat a d/x"), "precious\nprecious");
    repo.belay("rewind 1 --yes");
    assert_eq!(repo.sh("cat a d/x"), "a\nold");
}
