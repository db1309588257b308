//! Going back across commits that the run did not make.

use crate::support::Sandbox;

/// A clone with step 1 at the base and a commit to `a` in step 2, whose origin then commits `theirs`.
fn behind(theirs: &str) -> Sandbox {
    let origin = Sandbox::repo();
    origin.sh("git clone -q . ../clone");
    let clone = origin.at("../clone");
    clone.step();
    clone.step_after("echo ours > a; git commit -qam ours");
    origin.sh(&format!("{theirs}; git add -A; git commit -qm theirs"));
    clone
}

/// The same on the branch `work`, with `main` moved on in this very worktree.
fn behind_local_base(theirs: &str) -> Sandbox {
    let repo = Sandbox::repo();
    repo.step_after("git checkout -qb work");
    repo.step_after("echo ours > a; git commit -qam ours");
    repo.sh(&format!(
        "git checkout -q main; {theirs}; git add -A; git commit -qm theirs; git checkout -q work"
    ));
    repo
}

#[test]
fn pulled_changes_stay_whether_or_not_a_step_saw_the_pull() {
    for pull in [
        "--rebase",
        "--no-rebase --no-edit",
        "--rebase; belay checkpoint",
    ] {
        let clone = behind("echo theirs > c; rm b");
        clone.sh(&format!("git pull -q {pull}; belay rewind 1 --yes"));
        assert_eq!(clone.sh("cat *"), "a\ntheirs", "{pull}");
    }
}

#[test]
fn a_base_commit_made_in_this_worktree_stays() {
    for update in ["rebase", "rebase --apply", "merge --no-edit"] {
        let repo = behind_local_base("echo theirs > c");
        repo.step_after(&format!("git {update} -q main"));
        repo.belay("rewind 1 --yes");
        assert_eq!(repo.sh("cat *"), "a\nb\ntheirs", "{update}");
    }
}

#[test]
fn the_base_stays_when_a_step_fell_in_the_middle_of_the_rebase() {
    let repo = behind_local_base("echo theirs > c");
    repo.step_after("git rebase -q main --exec false || true");
    repo.step_after("git rebase --continue");
    repo.belay("rewind 1 --yes");
    assert_eq!(repo.sh("cat *"), "a\nb\ntheirs");
}

#[test]
fn a_base_that_was_itself_rebased_here_stays() {
    let repo = behind_local_base("echo theirs > c");
    repo.sh(
        "git checkout -qb trunk main~; echo trunk > d; git add d; git commit -qm trunk
        git rebase -q trunk main; git checkout -q work; git merge -q --no-edit trunk",
    );
    repo.step();
    repo.sh("git merge -q --no-edit main; belay rewind 1 --yes");
    assert_eq!(repo.sh("cat *"), "a\nb\ntheirs\ntrunk");
}

#[test]
fn only_the_runs_lines_of_a_shared_file_are_reversed() {
    let repo = Sandbox::repo();
    repo.step_after("printf '1\\n2\\n3\\n' > a; git commit -qam lines; git checkout -qb work");
    repo.sh(
        "printf 'A\\n2\\n3\\n' > a; git commit -qam ours; git checkout -q main
        printf '1\\n2\\nB\\n' > a; git commit -qam theirs; git checkout -q work
        git rebase -q main; belay rewind 1 --yes",
    );
    assert_eq!(repo.read("a"), "1\n2\nB\n");
}

#[test]
fn a_conflict_with_upstream_is_refused_and_exact_overrides_it() {
    let clone = behind("echo theirs | tee a c");
    clone.step_after("git pull -q --no-rebase --no-edit -X theirs");
    assert!(clone.refusal("rewind 2", "conflict").ends_with(" a"));
    clone.belay("rewind 2 --exact --yes");
    assert_eq!(clone.sh("cat *"), "ours\nb");
}

#[test]
fn a_half_done_merge_is_not_rewound() {
    let clone = behind("echo theirs | tee a c");
    clone.sh("git pull -q --no-rebase || true");
    assert!(
        clone
            .refusal("rewind 1", "operation_in_progress")
            .contains("merge")
    );
}

#[test]
fn a_file_and_a_folder_of_one_name_are_not_both_restored() {
    let clone = behind("mkdir d; echo theirs > d/x");
    let step = clone.step_after("echo ours > d");
    clone.step_after("rm d; git pull -q --rebase; rm -r d");
    assert!(
        clone
            .refusal(&format!("rewind {step}"), "in_the_way")
            .contains("d (")
    );
}

#[test]
fn undoing_an_upstream_step_needs_paths() {
    let clone = behind("echo theirs > c");
    clone.step_after("git pull -q --rebase; echo edit > b");
    assert!(clone.refusal("undo 2..3", "needs_paths").contains("step 3"));
    clone.belay("undo 3 --yes -- b");
    assert_eq!(clone.sh("cat *"), "ours\nb\ntheirs");
}

#[test]
fn the_runs_diff_shows_lines_of_theirs_that_a_conflict_dropped() {
    let repo = Sandbox::repo();
    repo.sh(
        "echo work > f; git add .; git commit -qm base; git switch -qc feat; belay checkpoint
        echo work2 > f; git commit -qam mine; belay checkpoint
        git switch -q main; printf 'check\\nwork\\n' > f; git commit -qam theirs; git switch -q feat
        git rebase -q -X theirs main; belay checkpoint",
    );
    assert!(repo.belay("diff").contains("-check\n-work\n+work2"));
    repo.sh("git reset -q --hard ORIG_HEAD");
    assert!(!repo.belay("diff").contains("check"));
}
