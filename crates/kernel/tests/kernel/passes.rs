//! Several items at once, and deciding them again.

use belay_kernel::replay;
use belay_records::{DocumentKind, validate};

use crate::scene::*;

fn busy_pass() -> Pass {
    pass_of(&[
        unreviewed().named("a").with(|s| s.context.active_runs = 2),
        checked(Evidence::Missing).named("b"),
        unreviewed()
            .named("c")
            .after(3, Intent::ReviewChange, None)
            .costing(0.1),
        unreviewed().named("d"),
        unreviewed().named("e"),
    ])
}

#[test]
fn each_item_has_its_own_runs_and_only_an_admission_takes_a_place() {
    let reasons = busy_pass()
        .items
        .into_iter()
        .map(|judged| judged.decision.reason.as_str());
    assert_eq!(
        Vec::from_iter(reasons),
        [
            "awaiting_review",
            "checks_missing",
            "max_rounds",
            "awaiting_review",
            "at_capacity"
        ]
    );
    unreviewed()
        .with(|s| s.context.active_runs = 4)
        .is("verifying at_capacity stale defer");
}

#[test]
fn a_stored_pass_is_valid_and_replays_identically() {
    let stored = serde_json::to_value(busy_pass()).unwrap();
    assert_eq!(validate(DocumentKind::Pass, &stored), []);
    assert_eq!(
        replay(&serde_json::from_value(stored).unwrap(), &Config::default()),
        []
    );
}

#[test]
fn replay_reports_a_decision_that_was_tampered_with() {
    let mut pass = busy_pass();
    let honest = pass.items[2].decision.clone();
    pass.items[2].decision.evidence.pop();
    let expected = belay_kernel::Difference {
        recorded: pass.items[2].decision.clone(),
        replayed: honest,
        newer_rule: None,
    };
    assert_eq!(replay(&pass, &Config::default()), [expected]);
}

#[test]
fn replay_reports_every_decision_that_a_tampered_fact_changes() {
    let mut pass = busy_pass();
    pass.items[0].facts.is_held = true;
    let differences = replay(&pass, &Config::default());
    let reasons = differences
        .iter()
        .map(|difference| (difference.recorded.reason, difference.replayed.reason));
    assert_eq!(
        Vec::from_iter(reasons),
        [
            (Reason::AwaitingReview, Reason::HumanHold),
            (Reason::AtCapacity, Reason::AwaitingReview)
        ]
    );
}
