//! Going back after HEAD has been elsewhere.

use crate::support::Sandbox;

/// A clone whose last commit, made elsewhere, changed `a` and added `legacy`. Its origin has a
/// branch `other` that adds `theirs`.
fn cloned() -> Sandbox {
    let origin = Sandbox::repo();
    origin.sh("git tag first; echo 1 > b; git commit -qam middle
        echo later > a; echo old > legacy; git add .; git commit -qm later
        git switch -qc other; echo theirs > theirs; git add .; git commit -qm theirs
        git switch -q main; git clone -q . ../clone");
    origin.at("../clone")
}

const DETOURS: [&str; 7] = [
    "git checkout -q HEAD~; belay checkpoint; git checkout -q main",
    "git checkout -q first; belay checkpoint; git checkout -q main~; belay checkpoint; git checkout -q main",
    "belay run -- git switch -qc old first; git switch -q main; belay start main",
    "git checkout -q origin/other; belay checkpoint; git checkout -q main",
    "git reset -q --hard first; belay checkpoint; git reset -q --hard ORIG_HEAD",
    "git bisect start HEAD first; belay checkpoint; git bisect good; belay checkpoint; git bisect reset",
    "git rebase -q --onto first HEAD --exec false || true; belay checkpoint; git reset -q --hard ORIG_HEAD",
];

#[test]
fn work_on_a_branch_that_came_and_went_between_two_steps_is_the_runs_own() {
    let repo = cloned();
    let (step, then) = (repo.step(), repo.files());
    repo.step_after(
        "sleep 1; git checkout -qb fix; echo broken >> a; git commit -qam fix
        git checkout -q main; git merge -q fix",
    );
    repo.belay(&format!("rewind {step} --yes"));
    assert_eq!(repo.files(), then);
}

#[test]
fn commits_that_the_step_had_are_no_gain() {
    for detour in DETOURS {
        for edit in ["echo a > a; rm legacy", "echo mine | tee a legacy"] {
            let repo = cloned();
            let (step, then) = (repo.step_after(edit), repo.files());
            repo.step_after(&format!("git stash -q; {detour}; git stash pop -q"));
            let said = repo.sh(&format!("echo wreck > b; belay rewind {step} --yes"));
            assert_eq!(repo.files(), then, "{detour}");
            assert!(!said.contains("Other people"), "{detour}: {said}");
        }
    }
}

#[test]
fn the_runs_own_commits_do_not_return_as_other_peoples() {
    let aborted =
        "git rebase -q origin/other --exec false || true; belay checkpoint; git rebase --abort";
    for detour in DETOURS.into_iter().chain([aborted]) {
        let repo = cloned();
        let (step, then) = (repo.step(), repo.files());
        repo.step_after(
            "echo own > c; git add c; git commit -qm c; echo own > a; git commit -qam a",
        );
        repo.step_after(detour);
        repo.belay(&format!("rewind {step} --yes"));
        assert_eq!(repo.files(), then, "{detour}");
    }
}

#[test]
fn of_pulled_commits_only_those_that_head_still_has_stay() {
    let repo = cloned();
    repo.step_after("git reset -q --hard first");
    repo.step_after("git merge -q origin/other");
    repo.step_after("git reset -q --hard HEAD~2; echo wreck > a");
    repo.belay("rewind 1 --yes");
    assert_eq!(repo.sh("cat *"), "a\n1");
}

#[test]
fn a_step_taken_on_the_detour_gains_what_head_came_back_to() {
    let repo = cloned();
    repo.step();
    let step = repo.step_after("git checkout -q HEAD~; echo note > note");
    repo.step_after("rm note; git checkout -q main");
    repo.belay(&format!("rewind {step} --yes"));
    assert_eq!(repo.sh("cat *"), "later\n1\nold\nnote");
}

#[test]
fn steps_that_span_a_detour_are_undone_without_paths() {
    let repo = cloned();
    repo.step();
    repo.step_after("echo new > c; git checkout -q first");
    repo.step_after("git checkout -q main");
    repo.belay("undo 2..3 --yes");
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn an_own_commit_that_a_step_saw_stays_own_without_a_reflog() {
    let repo = cloned();
    let (step, then) = (repo.step(), repo.files());
    repo.step_after("echo own > a; GIT_COMMITTER_DATE=2001-01-01T00:00 git commit -qam own");
    repo.step_after("git checkout -q first");
    repo.sh("git checkout -q main; rm -r .git/logs");
    repo.belay(&format!("rewind {step} --yes"));
    assert_eq!(repo.files(), then);
}
