//! A default branch that moves, and work that is sent back.

use crate::scene::*;

const MERGES_BASE: &str = "verifying behind_base stale act merge-base";

fn task() -> Scene {
    converged()
        .task()
        .after(1, Intent::Implement, None)
        .last_job(|job| job.content_id = content("before"))
}

fn behind(scene: Scene) -> Scene {
    scene.change(|change| change.is_behind = true)
}

fn conflicting(scene: Scene) -> Scene {
    behind(scene).change(|change| change.conflicts = vec!["a.txt".parse().unwrap()])
}

fn intent(scene: &Scene) -> Option<Intent> {
    scene.decide().admit.map(|admit| admit.intent)
}

#[test]
fn a_task_takes_the_base_in_before_anything_is_checked_or_paid_for() {
    behind(task()).is(MERGES_BASE);
    behind(task())
        .change(|change| change.checks[0].state = Evidence::Missing)
        .is(MERGES_BASE);
    behind(task())
        .council(|council| council.verdict = None)
        .is(MERGES_BASE);
    behind(task())
        .change(|change| change.is_committed = false)
        .is("converged uncommitted ready act commit");
}

#[test]
fn a_question_stays_while_the_base_moves() {
    behind(task())
        .change(|change| change.lost_tests = 1)
        .is("held tests_lost needs_you hold");
}

#[test]
fn a_conflict_goes_to_the_author_within_the_bounds() {
    assert_eq!(intent(&conflicting(task())), Some(Intent::ResolveConflicts));
    assert_eq!(
        intent(&conflicting(task()).after(4, Intent::ResolveConflicts, None)),
        Some(Intent::ResolveConflicts)
    );
    conflicting(task())
        .after(3, Intent::ResolveConflicts, Some(Fault::RoleFailed))
        .is("held attempts_exhausted needs_you hold");
}

#[test]
fn a_persons_worktree_gets_no_merge_and_has_not_converged_without_one() {
    behind(converged()).is("verifying behind_base ready nothing");
    conflicting(converged()).is("addressing conflict failed nothing");
}

#[test]
fn a_request_comes_before_the_size_but_not_before_a_protected_path() {
    let asked = || task().with(|s| s.facts.revisions = vec!["request-1".parse().unwrap()]);
    assert_eq!(
        intent(&asked().change(|change| change.diff.lines = 5000)),
        Some(Intent::Revise)
    );
    asked().protected().is("held protected_path needs_you hold");
    assert_eq!(
        intent(&conflicting(asked())),
        Some(Intent::ResolveConflicts)
    );
}
