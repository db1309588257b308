//! A problem says what was expected, and what is there.

use belay_records::{DocumentKind as Kind, validate};

use crate::examples::edited;

#[track_caller]
fn assert_says(kind: Kind, edit: &str, message: &str) {
    assert_eq!(validate(kind, &edited(kind, &[edit]))[0].message, message);
}

#[test]
fn a_value_out_of_range_is_told_the_range() {
    assert_says(
        Kind::Role,
        "/intents=[]",
        "expected a list of 1 or more, found a list",
    );
    assert_says(
        Kind::Task,
        "/max_cost_usd=-1",
        "expected a number from 0, found -1",
    );
    assert_says(
        Kind::Result,
        "/cost_usd=-1",
        "expected a number from 0 to 1000000, or null, found -1",
    );
    assert_says(
        Kind::Facts,
        "/renewed_after=-1",
        "expected a whole number from 0 to 4294967295, or null, found -1",
    );
}

#[test]
fn a_slip_among_many_codes_gets_the_nearest_and_not_the_list() {
    let problem = validate(
        Kind::Decision,
        &edited(Kind::Decision, &[r#"/reason="too-large""#]),
    )
    .remove(0);
    assert_eq!(
        problem.message,
        r#"expected one of the codes that `belay schema` lists, found "too-large""#
    );
    assert_eq!(problem.hint, r#"Write "too_large"."#);
}

#[test]
fn a_broken_rule_names_the_rule_and_what_breaks_it() {
    assert_says(
        Kind::Outcome,
        r#"/outcome="item""#,
        "the outcome is the class of its fault, and that of rate_limited is capacity",
    );
    assert_says(
        Kind::Feed,
        r#"/decision_required/0/choices/2="close""#,
        "nothing may be given twice, and `close` has come before",
    );
}
