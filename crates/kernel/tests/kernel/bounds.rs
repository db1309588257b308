//! What keeps the controller from starting what an item needs.

use belay_kernel::Bounds;

use crate::scene::*;

const OUT_OF_MONEY: &str = "held cost_ceiling needs_you hold";

fn fixed(count: usize, fault: Option<Fault>) -> Scene {
    checked(Evidence::Failed).after(count, Intent::FixChecks, fault)
}

#[test]
fn the_defaults_are_those_documented() {
    let Bounds {
        attempts,
        rounds,
        runs,
        at_once,
        changed_lines,
        ..
    } = Bounds::default();
    assert_eq!(
        [attempts, rounds, runs, at_once, changed_lines],
        [3, 3, 10, 4, 4000]
    );
}

#[test]
fn only_an_item_fault_spends_an_attempt() {
    for &fault in Fault::ALL {
        let is_spent = fixed(3, Some(fault)).decide().reason == Reason::AttemptsExhausted;
        assert_eq!(is_spent, fault.class() == Ending::Item, "{fault}");
    }
    fixed(2, Some(Fault::TimedOut)).is(FIXES_CHECKS);
    fixed(3, Some(Fault::TimedOut))
        .is("held attempts_exhausted needs_you hold")
        .cites(&["r_1", "r_2", "r_3"]);
}

#[test]
fn attempts_and_rounds_have_bounds_of_their_own() {
    let one_attempt = |s: &mut Scene| s.config.bounds.attempts = 1;
    fixed(2, None).with(one_attempt).is(FIXES_CHECKS);
    fixed(3, None).is(OUT_OF_ROUNDS);
    fixed(2, Some(Fault::NoChange))
        .with(|s| s.config.bounds.rounds = 1)
        .is(FIXES_CHECKS);
}

#[test]
fn each_role_and_intent_is_counted_apart() {
    let faults = Some(Fault::RoleFailed);
    fixed(2, faults)
        .after(2, Intent::FixFindings, faults)
        .is(FIXES_CHECKS);
    fixed(3, faults)
        .last_job(|run| run.role = "other".parse().unwrap())
        .is(FIXES_CHECKS);
}

#[test]
fn every_run_counts_towards_the_ceiling_however_it_ended() {
    fixed(9, Some(Fault::RateLimited)).is(FIXES_CHECKS);
    fixed(9, Some(Fault::RateLimited))
        .unended(Intent::FixChecks, JobStatus::Interrupted)
        .is("held run_ceiling needs_you hold");
}

#[test]
fn no_run_starts_at_the_cost_ceiling() {
    let spent = |cost| {
        fixed(1, None)
            .costing(15.0)
            .after(1, Intent::ReviewChange, None)
            .costing(cost)
    };
    spent(4.75).is(FIXES_CHECKS);
    spent(5.0).is(OUT_OF_MONEY).cites(&["r_1", "r_2"]);
}

#[test]
fn the_lower_of_the_users_ceiling_and_the_repositorys_holds() {
    let spent = |cost, own| {
        fixed(1, None)
            .costing(cost)
            .with(|s| s.context.max_cost_usd = Some(own))
    };
    spent(2.0, 2.0).is(OUT_OF_MONEY);
    spent(20.0, 100.0).is(OUT_OF_MONEY);
}

#[test]
fn a_renewal_forgets_the_runs_before_it_and_no_others() {
    let renewed = fixed(10, Some(Fault::RoleFailed)).costing(50.0).renewed();
    renewed.is(FIXES_CHECKS);
    renewed
        .after(3, Intent::FixChecks, None)
        .is(OUT_OF_ROUNDS)
        .cites(&["r_11", "r_12", "r_13"]);
}

#[test]
fn a_spent_allowance_does_not_undo_convergence() {
    converged()
        .after(10, Intent::ReviewChange, None)
        .costing(50.0)
        .is(CONVERGED);
}

#[test]
fn an_act_is_repeated_only_so_often() {
    let repeated = |act, count| checked(Evidence::Missing).repeated(act, count);
    repeated(Act::RunChecks, 2).is(RUNS_CHECKS);
    repeated(Act::Commit, 3).is(RUNS_CHECKS);
    repeated(Act::RunChecks, 3)
        .is("held act_ceiling needs_you hold")
        .cites(&["test"]);
}

#[test]
fn a_pause_stops_runs_and_acts_and_so_does_one_that_cannot_be_read() {
    for scene in [unreviewed(), checked(Evidence::Missing)] {
        scene.clone().paused().is("held paused needs_you hold");
        scene
            .with(|s| s.context.paused = None)
            .is("held pause_unreadable needs_you hold");
    }
}

#[test]
fn a_provider_gets_its_rest_and_checks_go_on_meanwhile() {
    let until = |seconds| move |s: &mut Scene| s.context.model_deferred_until = Some(at(seconds));
    unreviewed()
        .with(until(100_001))
        .is("verifying rate_limited stale defer");
    unreviewed().with(until(100_000)).is(REVIEWS);
    unreviewed().with(until(99_999)).is(REVIEWS);
    checked(Evidence::Missing)
        .with(until(100_001))
        .is(RUNS_CHECKS);
}

#[test]
fn each_controller_tries_a_broken_environment_once() {
    const ASKS: &str = "addressing environment_fault needs_you hold";
    let since = |start| fixed(1, Some(Fault::NotStarted)).with(|s| s.context.passes_since = start);
    since(Some(at(100))).is(ASKS).cites(&["r_1"]);
    since(None).is(ASKS);
    since(Some(at(101))).is(FIXES_CHECKS);
    since(None).after(1, Intent::ReviewChange, None).is(ASKS);
    since(None)
        .after(1, Intent::FixChecks, None)
        .is(FIXES_CHECKS);
}
