//! What holds before the change is judged.

use crate::scene::*;

#[test]
fn an_item_that_has_ended_needs_nothing_even_if_it_was_held() {
    let ended = |state| {
        checked(Evidence::Failed).with(|s| (s.facts.state, s.facts.is_held) = (state, true))
    };
    ended(ItemState::Closed).is("closed closed none nothing");
    ended(ItemState::Merged).is("merged merged none nothing");
}

#[test]
fn a_hold_comes_before_a_gate_and_a_gate_before_work_under_way() {
    let gated =
        converged().with(|s| (s.facts.is_gated, s.facts.worker) = (true, Some(Worker::Controller)));
    gated.is("held resume_gate needs_you hold");
    gated
        .with(|s| s.facts.is_held = true)
        .is("held human_hold needs_you hold");
}

#[test]
fn work_under_way_is_named_by_its_run() {
    let busy = || {
        converged().with(|s| (s.facts.worker, s.facts.change) = (Some(Worker::Controller), None))
    };
    for (intent, expected) in [
        (Intent::Implement, "draft run_active working nothing"),
        (Intent::FixChecks, "addressing run_active working nothing"),
        (Intent::ReviewChange, "verifying run_active review nothing"),
    ] {
        busy()
            .unended(intent, JobStatus::Running)
            .is(expected)
            .cites(&["r_1"]);
    }
    let acting = busy().after(1, Intent::Implement, None);
    acting.is("verifying run_active working nothing").cites(&[]);
}

#[test]
fn a_run_that_ended_between_two_reads_is_counted_before_another_starts() {
    checked(Evidence::Failed)
        .after(2, Intent::FixChecks, Some(Fault::RoleFailed))
        .unended(Intent::FixChecks, JobStatus::Running)
        .is("addressing run_active working nothing");
}

#[test]
fn nothing_starts_beside_someone_elses_agent() {
    checked(Evidence::Missing)
        .with(|s| s.facts.worker = Some(Worker::Agent))
        .is("draft author_at_work working nothing");
}

#[test]
fn absent_files_are_a_question_only_for_an_item_that_was_handed_over() {
    for presence in [Presence::SetAside, Presence::Missing] {
        let absent = converged().with(|s| s.facts.presence = presence);
        absent.is("not_served worktree_missing needs_you hold");
        absent
            .not_handed_over()
            .is("not_served set_aside none nothing");
    }
}

#[test]
fn broken_recording_is_asked_about_even_while_an_agent_works() {
    converged()
        .with(|s| (s.facts.is_recording_broken, s.facts.worker) = (true, Some(Worker::Agent)))
        .is("held recording_broken needs_you hold");
}

#[test]
fn a_change_that_cannot_be_read_defers() {
    converged()
        .with(|s| s.facts.change = None)
        .is("verifying run_unreadable needs_you defer");
}

#[test]
fn a_result_that_a_crash_left_is_applied_before_anything_else() {
    let left = checked(Evidence::Failed)
        .protected()
        .unended(Intent::FixChecks, JobStatus::Unapplied);
    left.is("verifying result_unapplied working act apply")
        .cites(&["r_1"]);
    left.paused().is("held paused needs_you hold");
}

#[test]
fn a_change_may_be_as_large_as_the_bound_and_no_larger() {
    let sized = |lines| checked(Evidence::Missing).change(|change| change.diff.lines = lines);
    sized(4000).is(RUNS_CHECKS);
    sized(4001).is("held too_large needs_you hold");
    sized(4001).approving(Concern::Size).is(RUNS_CHECKS);
}

#[test]
fn lost_tests_wait_for_a_person_once_the_checks_pass() {
    let lose = |change: &mut Change| change.lost_tests = 1;
    converged()
        .change(lose)
        .is("held tests_lost needs_you hold");
    checked(Evidence::Missing).change(lose).is(RUNS_CHECKS);
    let approved = converged().change(lose).approving(Concern::LostTests);
    assert_eq!(approved.decide().reason, converged().decide().reason);
}

#[test]
fn an_approval_covers_one_concern() {
    let both = || {
        converged()
            .protected()
            .change(|change| change.diff.lines = 5000)
    };
    both()
        .approving(Concern::Size)
        .is("held protected_path needs_you hold");
    both()
        .approving(Concern::ProtectedPaths)
        .is("held too_large needs_you hold");
}
