//! The ways in which a loop of agents goes wrong.

use crate::scene::*;

#[test]
fn a_reviewers_own_comment_causes_no_second_review() {
    for &verdict in &[Verdict::Pass, Verdict::Warn, Verdict::Fail] {
        let before = reviewed(verdict)
            .after(1, Intent::ReviewChange, None)
            .with(|s| s.facts.updated_at = at(0));
        let decision = before.decide();
        assert_eq!(
            before.with(|s| s.facts.updated_at = now()).decide(),
            decision
        );
        assert!(decision.admit.is_none_or(|admit| admit.intent.edits()));
    }
}

#[test]
fn fixes_that_succeed_and_never_satisfy_the_review_stop_at_the_bound() {
    let mut scene = reviewed(Verdict::Fail).after(1, Intent::ReviewChange, None);
    for _ in 0..2 {
        scene.is(FIXES_FINDINGS);
        scene = scene
            .after(1, Intent::FixFindings, None)
            .after(1, Intent::ReviewChange, None);
    }
    scene.is(OUT_OF_ROUNDS).cites(&["r_1", "r_3", "r_5"]);
    let asked = scene.view(&built_in_feed()).decision_required.unwrap();
    assert_eq!(asked.question, Question::AllowanceSpent);
    // Its own author needs no allowance.
    scene
        .not_handed_over()
        .is("addressing findings_open failed nothing");
}

#[test]
fn a_check_that_was_skipped_or_cannot_be_read_defers() {
    for state in [Evidence::Skipped, Evidence::Cancelled, Evidence::Unreadable] {
        let scene = Concern::ALL
            .iter()
            .fold(checked(state), |scene, concern| scene.approving(*concern));
        let decision = scene.decide();
        assert_eq!(
            (decision.state, decision.outcome),
            (State::Verifying, Directive::Defer)
        );
    }
}

#[test]
fn an_author_that_changes_nothing_asks_a_person_though_everything_passes() {
    let idle = |scene: Scene| {
        scene
            .after(1, Intent::Implement, Some(Fault::NoChange))
            .last_job(|run| run.content_id = content("present"))
    };
    idle(empty().task()).is(ASKS_OF_EMPTY);
    idle(converged().task()).is(ASKS_OF_EMPTY);
    // Work that was handed over is itself the change.
    idle(converged()).is(CONVERGED);
}

#[test]
fn an_edit_of_the_configuration_asks_a_person_before_anything_runs_or_converges() {
    for state in [Evidence::Passed, Evidence::Missing] {
        checked(state)
            .protected()
            .is("held protected_path needs_you hold");
    }
    checked(Evidence::Failed)
        .protected()
        .approving(Concern::ProtectedPaths)
        .is(FIXES_CHECKS);
}

#[test]
fn a_review_stands_when_the_base_moves_and_the_diff_does_not() {
    let reviewed = |scene: Scene| {
        scene
            .after(1, Intent::ReviewChange, None)
            .last_job(|run| run.content_id = content("present"))
    };
    // The files are new, so the checks run again.
    reviewed(checked(Evidence::Missing)).is(RUNS_CHECKS);
    reviewed(converged())
        .is(CONVERGED)
        .cites(&["test-receipt", "council-round"]);
}
