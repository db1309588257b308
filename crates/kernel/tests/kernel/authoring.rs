//! Whether the author has finished.

use crate::scene::*;

fn interrupted() -> Scene {
    converged().with(|s| s.facts.is_interrupted = true)
}

#[test]
fn a_task_is_implemented_first_whatever_its_branch_holds() {
    empty().task().is(IMPLEMENTS);
    converged().task().is(IMPLEMENTS);
    converged()
        .task()
        .after(1, Intent::Implement, None)
        .is(CONVERGED);
}

#[test]
fn an_admission_names_the_present_content() {
    assert_eq!(
        empty().decide().admit.unwrap().content_id,
        content("present")
    );
}

#[test]
fn work_that_an_author_left_with_a_fault_is_not_judged() {
    for fault in [Fault::TimedOut, Fault::RateLimited, Fault::ItemChanged] {
        converged()
            .after(1, Intent::Implement, Some(fault))
            .is(IMPLEMENTS);
    }
}

#[test]
fn an_author_that_finds_interrupted_work_complete_has_finished() {
    converged()
        .task()
        .unended(Intent::Implement, JobStatus::Interrupted)
        .after(1, Intent::Implement, Some(Fault::NoChange))
        .is(CONVERGED);
}

#[test]
fn an_edit_that_was_cut_short_is_taken_up_again() {
    converged()
        .unended(Intent::Implement, JobStatus::Interrupted)
        .is("draft run_interrupted working admit coder implement")
        .cites(&["r_1"]);
    converged()
        .after(1, Intent::FixFindings, Some(Fault::Interrupted))
        .is("addressing run_interrupted working admit coder fix-findings");
}

#[test]
fn a_review_that_was_cut_short_starts_no_author() {
    unreviewed()
        .unended(Intent::ReviewChange, JobStatus::Interrupted)
        .is(REVIEWS);
}

#[test]
fn a_renewal_gives_an_empty_change_another_try() {
    let nothing = empty().after(1, Intent::Implement, Some(Fault::NoChange));
    nothing.is(ASKS_OF_EMPTY);
    nothing.renewed().is(IMPLEMENTS);
}

#[test]
fn a_fix_that_undoes_all_the_work_asks_a_person() {
    empty()
        .after(1, Intent::Implement, None)
        .after(1, Intent::FixChecks, None)
        .is(ASKS_OF_EMPTY);
}

#[test]
fn an_item_that_nobody_handed_over_gets_checks_and_reviews_but_no_author() {
    checked(Evidence::Missing).not_handed_over().is(RUNS_CHECKS);
    unreviewed().not_handed_over().is(REVIEWS);
    checked(Evidence::Failed)
        .not_handed_over()
        .is("addressing check_failed failed nothing");
    reviewed(Verdict::Fail)
        .not_handed_over()
        .is("addressing findings_open failed nothing");
    empty().not_handed_over().is(ASKS_OF_EMPTY);
    interrupted()
        .not_handed_over()
        .is("draft author_interrupted failed nothing");
}

#[test]
fn an_interrupted_agents_work_is_finished_once_it_is_handed_over() {
    interrupted().is(IMPLEMENTS);
    interrupted()
        .after(1, Intent::ReviewChange, None)
        .is(IMPLEMENTS);
}

#[test]
fn a_fix_that_ended_badly_does_not_start_the_work_again() {
    interrupted()
        .after(1, Intent::FixChecks, Some(Fault::RoleFailed))
        .is(CONVERGED);
}

#[test]
fn a_role_is_given_only_the_intents_of_its_manifest() {
    let only_implements = |s: &mut Scene| {
        s.config
            .roles
            .push(manifest(AUTHOR, RoleKind::Author, Intent::Implement))
    };
    empty().with(only_implements).is(IMPLEMENTS);
    checked(Evidence::Failed)
        .with(only_implements)
        .is("addressing intent_undeclared needs_you hold");
}
