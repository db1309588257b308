//! What is left once nothing stands against a change.

use crate::scene::*;

const UNCOMMITTED: &str = "converged uncommitted ready nothing";
const ADVISES: &str = "converged awaiting_advice ready admit second review-change";

fn uncommitted_task() -> Scene {
    converged()
        .task()
        .after(1, Intent::Implement, None)
        .change(|change| change.is_committed = false)
}

#[test]
fn a_check_alone_or_a_review_alone_is_evidence() {
    converged()
        .change(|change| change.reviews.clear())
        .is(CONVERGED)
        .cites(&["test-receipt"]);
    converged()
        .change(|change| change.checks.clear())
        .is(CONVERGED)
        .cites(&["council-round"]);
}

#[test]
fn advice_alone_is_no_evidence() {
    converged()
        .change(|change| (change.checks, change.reviews) = (vec![], vec![]))
        .beside(RoleKind::Advisor, Some(Verdict::Pass))
        .is("verifying no_evidence needs_you hold");
}

#[test]
fn the_controller_commits_only_in_a_worktree_of_its_own() {
    uncommitted_task().is("converged uncommitted ready act commit");
    uncommitted_task()
        .with(|s| s.facts.is_task = false)
        .is(UNCOMMITTED);
}

#[test]
fn what_is_optional_never_becomes_a_question() {
    uncommitted_task().repeated(Act::Commit, 3).is(UNCOMMITTED);
    uncommitted_task().paused().is(UNCOMMITTED);
    let advised = || converged().beside(RoleKind::Advisor, None);
    advised().paused().is(CONVERGED);
    advised()
        .with(|s| s.config.bounds.runs = 1)
        .after(1, Intent::Implement, None)
        .is(CONVERGED);
}

#[test]
fn advice_is_sought_once_for_each_content() {
    let tried = |role: &str, on, fault| {
        converged()
            .beside(RoleKind::Shadow, None)
            .after(1, Intent::ReviewChange, fault)
            .last_job(|run| (run.role, run.content_id) = (role.parse().unwrap(), content(on)))
    };
    tried("second", "present", None).is(CONVERGED);
    tried("second", "present", Some(Fault::RoleFailed)).is(CONVERGED);
    tried("second", "present", Some(Fault::Interrupted)).is(ADVISES);
    tried("second", "earlier", None).is(ADVISES);
    tried(COUNCIL, "present", None).is(ADVISES);
}
