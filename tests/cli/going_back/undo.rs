//! Reversing some steps and keeping the rest.

use crate::support::Sandbox;

/// Steps 2, 3 and 4 each change one line of `n`.
fn three_edits() -> Sandbox {
    let repo = Sandbox::repo();
    repo.step_after("printf '%s\\n' 1 2 3 4 5 6 7 > n; git add n; git commit -qm n");
    for edit in ["s/1/A/", "s/4/B/", "s/7/C/"] {
        repo.step_after(&format!("sed {edit} n > ../n; cat ../n > n"));
    }
    repo
}

#[test]
fn another_agents_file_is_intact() {
    let repo = Sandbox::repo();
    repo.step();
    repo.step_after("echo A > a; echo A > new");
    repo.step_after("echo B > b");
    repo.belay("undo 2 --yes");
    assert_eq!(repo.sh("cat *"), "a\nB");
}

#[test]
fn later_edits_to_the_same_file_stay_even_unrecorded() {
    let repo = three_edits();
    repo.sh("echo 8 >> n; chmod +x n; belay undo 3 --yes; test -x n");
    assert_eq!(repo.read("n").replace('\n', ""), "A23456C8");
}

#[test]
fn a_range_is_undone_whole_and_can_be_taken_back() {
    let repo = three_edits();
    repo.belay("undo 2..3 --yes");
    assert_eq!(repo.read("n").replace('\n', ""), "123456C");
    repo.belay("rewind before-rewind --yes");
    assert_eq!(repo.read("n").replace('\n', ""), "A23B56C");
    repo.refusal("undo 3..2", "usage");
}

#[test]
fn a_conflict_names_its_files_and_changes_nothing() {
    let repo = Sandbox::repo();
    repo.step();
    repo.step_after("echo 1 | tee a b c");
    repo.sh("echo 2 | tee b c");
    assert!(repo.refusal("undo 2", "conflict").ends_with("b, c"));
    repo.belay("undo 2 --yes -- a");
    assert_eq!(repo.sh("cat *"), "a\n2\n2");
}

#[test]
fn a_deleted_file_does_not_return_over_later_work() {
    let repo = Sandbox::repo();
    repo.step();
    repo.step_after("rm a");
    repo.step_after("mkdir a; echo later > a/x");
    assert!(repo.refusal("undo 2", "in_the_way").contains("a/x"));
}

#[test]
fn work_from_before_the_run_needs_paths() {
    let repo = Sandbox::repo();
    repo.step_after("echo mine > a");
    assert!(
        repo.refusal("undo 1", "needs_paths")
            .contains("before recording")
    );
}
