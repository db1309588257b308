//! What checks and acceptance criteria say.

use crate::scene::*;

#[test]
fn the_most_telling_state_rules_and_names_its_checks() {
    let in_order = [
        (
            Evidence::Unreadable,
            "verifying check_unreadable needs_you defer",
        ),
        (Evidence::Missing, RUNS_CHECKS),
        (Evidence::Failed, FIXES_CHECKS),
        (
            Evidence::Flaky,
            "addressing check_flaky failed admit coder fix-checks",
        ),
        (
            Evidence::Cancelled,
            "verifying check_skipped needs_you defer",
        ),
    ];
    for (position, (state, expected)) in in_order.iter().enumerate() {
        let rest = in_order[position..]
            .iter()
            .rev()
            .map(|(state, _)| check(state.as_str(), *state));
        converged()
            .change(|change| change.checks.extend(rest))
            .is(expected)
            .cites(&[state.as_str()]);
    }
}

#[test]
fn an_acceptance_criterion_counts_as_a_check_does() {
    for &state in Evidence::ALL {
        let criterion = converged().change(|change| {
            (change.checks, change.acceptance) = (vec![], vec![check("test", state)])
        });
        assert_eq!(criterion.decide(), checked(state).decide());
    }
}

#[test]
fn no_review_is_paid_for_while_a_check_fails() {
    unreviewed()
        .change(|change| change.checks.push(check("lint", Evidence::Failed)))
        .is(FIXES_CHECKS);
}
