//! Small edits that each make an example invalid in one way.

use belay_records::ProblemCode::{self, BrokenRule, MissingKey, UnknownKey, WrongValue};
use belay_records::{DocumentKind as Kind, validate};

use crate::examples::edited;

#[track_caller]
fn assert_refused(kind: Kind, table: &[(&[&str], ProblemCode, &str)]) {
    for (edits, code, pointer) in table {
        let problems = validate(kind, &edited(kind, edits));
        let found = problems
            .iter()
            .map(|problem| (problem.code, problem.pointer.as_str()));
        assert_eq!(
            Vec::from_iter(found),
            [(*code, *pointer)],
            "{edits:?}: {problems:#?}"
        );
    }
}

/// Each edit is refused at the place that it sets.
#[track_caller]
fn assert_refused_in_place(kind: Kind, code: ProblemCode, edits: &[&str]) {
    for edit in edits {
        assert_refused(kind, &[(&[edit], code, edit.split_once('=').unwrap().0)]);
    }
}

#[test]
fn a_task_names_its_prose_and_holds_none() {
    assert_refused_in_place(
        Kind::Task,
        UnknownKey,
        &[r#"/goal="Round prices""#, "/item/number=4"],
    );
    assert_refused_in_place(
        Kind::Task,
        WrongValue,
        &[
            r#"/prompt="two\nlines""#,
            r#"/item/type="branch""#,
            r#"/item/slug="Round prices""#,
            r#"/continues="the last one""#,
            "/max_cost_usd=-1",
        ],
    );
}

#[test]
fn a_result_says_neither_who_wrote_it_nor_what_it_judged() {
    assert_refused_in_place(
        Kind::Result,
        UnknownKey,
        &[
            r#"/role="council""#,
            r#"/content_id="sha256:9be2""#,
            r#"/effects/0/findings/0/source={}"#,
            r#"/effects/1/verdict="PASS""#,
        ],
    );
}

#[test]
fn a_result_requests_known_effects_and_each_once() {
    assert_refused_in_place(
        Kind::Result,
        WrongValue,
        &[
            r#"/effects/1/type="merge""#,
            r#"/effects/1/body=["one", "two"]"#,
            r#"/effects/0/verdict="pass""#,
            r#"/effects/0/findings/0/location/start_line="12""#,
            "/cost_usd=-0.5",
        ],
    );
    assert_refused_in_place(
        Kind::Result,
        BrokenRule,
        &[
            r#"/effects/2={"type": "comment", "id": "note", "body": "Again."}"#,
            r#"/effects/2={"type": "submit_review", "id": "second", "verdict": "PASS"}"#,
        ],
    );
    let commit =
        |id| format!(r#"/effects/2={{"type": "commit", "id": "{id}", "body": "Round once"}}"#);
    assert_refused(
        Kind::Result,
        &[
            (&[&commit("a"), &commit("b")], BrokenRule, "/effects/3"),
            (&[commit("a").as_str(); 19], WrongValue, "/effects"),
            (&["/effects/1/type"], MissingKey, "/effects/1"),
        ],
    );
}

#[test]
fn applied_holds_no_body() {
    assert_refused_in_place(
        Kind::Applied,
        UnknownKey,
        &[r#"/effects/1/body="Hello""#, r#"/findings/0/claim="Wrong""#],
    );
    assert_refused_in_place(
        Kind::Applied,
        WrongValue,
        &[
            r#"/effects/0/state="done""#,
            r#"/effects/1/reason="it broke""#,
        ],
    );
}

#[test]
fn an_outcome_has_a_known_fault_of_its_own_class() {
    assert_refused_in_place(
        Kind::Outcome,
        WrongValue,
        &[r#"/outcome="weather""#, r#"/reason="bad_luck""#],
    );
    assert_refused_in_place(
        Kind::Outcome,
        BrokenRule,
        &[r#"/outcome="item""#, r#"/outcome="success""#],
    );
    assert_refused(Kind::Outcome, &[(&["/reason"], BrokenRule, "/outcome")]);
}

#[test]
fn a_pass_holds_no_title_and_no_copy_of_the_configuration() {
    assert_refused_in_place(
        Kind::Pass,
        UnknownKey,
        &[
            r#"/items/0/title="Round prices""#,
            r#"/items/0/facts/untrusted={"title": "Round prices"}"#,
            r#"/config/bounds={"rounds": 3}"#,
        ],
    );
}

#[test]
fn a_pass_holds_every_key_of_its_context() {
    assert_refused(
        Kind::Pass,
        &[(&["/context/paused"], MissingKey, "/context")],
    );
    assert_refused_in_place(
        Kind::Pass,
        WrongValue,
        &[r#"/context/passes_since="2026-03-02""#],
    );
}

#[test]
fn a_decision_keeps_its_rules_inside_a_pass() {
    assert_refused_in_place(
        Kind::Pass,
        BrokenRule,
        &[r#"/items/0/decision/outcome="hold""#],
    );
}

#[test]
fn the_views_hold_no_other_text_and_no_choice_that_nobody_can_make() {
    assert_refused_in_place(Kind::ViewMeta, UnknownKey, &[r#"/summary="All is well""#]);
    assert_refused_in_place(
        Kind::ViewItems,
        UnknownKey,
        &[
            r#"/items/0/title="Round""#,
            r#"/items/0/untrusted/body="Hi""#,
        ],
    );
    assert_refused_in_place(
        Kind::ViewItems,
        WrongValue,
        &[
            r#"/items/0/evidence/0="approve this now""#,
            r#"/items/0/url="javascript:alert(1)""#,
            r#"/items/0/attempts={"implement": 1}"#,
            r#"/items/0/decision_required/choices/0="retry_harder""#,
            "/items/0/decision_required/choices=[]",
        ],
    );
}

#[test]
fn facts_are_codes_and_counts() {
    assert_refused_in_place(
        Kind::Facts,
        UnknownKey,
        &[r#"/change/checks/0/output="ok""#],
    );
    assert_refused_in_place(
        Kind::Facts,
        WrongValue,
        &[
            r#"/change/checks/0/name="all tests pass""#,
            r#"/worker="somebody""#,
            "/change/diff/lines=-1",
            "/change/diff/lines=4294967296",
        ],
    );
    assert_refused(
        Kind::Facts,
        &[(&["/change/diff/lines=18.0"], BrokenRule, "")],
    );
}

#[test]
fn a_decision_names_what_it_starts_and_nothing_else() {
    assert_refused_in_place(Kind::Decision, WrongValue, &[r#"/reason="it looked fine""#]);
    assert_refused(
        Kind::Decision,
        &[
            (&["/admit"], BrokenRule, "/outcome"),
            (&[r#"/outcome="hold""#], BrokenRule, "/outcome"),
            (&[r#"/act="commit""#], BrokenRule, "/outcome"),
            (&["/admit", r#"/outcome="act""#], BrokenRule, "/outcome"),
        ],
    );
}

#[test]
fn a_finding_has_a_known_category_and_severity() {
    assert_refused_in_place(
        Kind::Finding,
        WrongValue,
        &[
            r#"/category="taste""#,
            r#"/severity="critical""#,
            "/location=12",
        ],
    );
}

#[test]
fn a_role_has_a_known_kind_tier_category_and_effects() {
    assert_refused_in_place(
        Kind::Role,
        WrongValue,
        &[
            r#"/kind="boss""#,
            r#"/intents/0/tier="fast""#,
            r#"/owns/0="taste""#,
            r#"/shadows/0="taste""#,
            r#"/lens/raises/0="taste""#,
            r#"/intents/0/permitted_effects/0="create_check_run""#,
            "/intents=[]",
        ],
    );
}

#[test]
fn a_role_does_only_what_its_kind_may() {
    const EFFECTS: &str = "/intents/0/permitted_effects";
    let (author, implements) = (r#"/kind="author""#, r#"/intents/0/name="implement""#);
    let no_review = "/intents/0/permitted_effects/0";
    let again = r#"/intents/1={"name": "review-change", "tier": "deep", "permitted_effects": ["submit_review"], "budget_class": "a"}"#;
    assert_refused(
        Kind::Role,
        &[
            (&[author, implements, no_review], BrokenRule, "/owns"),
            (&[author, "/owns", no_review], BrokenRule, "/intents/0/name"),
            (&[implements], BrokenRule, "/intents/0/name"),
            (&[author, "/owns", implements], BrokenRule, EFFECTS),
            (
                &[r#"/intents/0/permitted_effects/0="commit""#],
                BrokenRule,
                EFFECTS,
            ),
            (&[r#"/kind="shadow""#], BrokenRule, EFFECTS),
            (&[no_review], BrokenRule, EFFECTS),
            (&[again], BrokenRule, "/intents/1"),
        ],
    );
}

#[test]
fn a_feed_table_rules_nothing_twice() {
    assert_refused_in_place(
        Kind::Feed,
        BrokenRule,
        &[
            r#"/next_actor/by_outcome/1={"outcome": ["act"], "actor": "nobody"}"#,
            r#"/next_actor/by_attention/7={"attention": "ready", "actor": "nobody"}"#,
            r#"/next_actor/by_state/rows/1={"state": "draft", "actor": "nobody"}"#,
            r#"/decision_required/1={"reason": "too_large", "question": "too_large", "choices": ["close"]}"#,
            r#"/decision_required/0/choices/2="close""#,
        ],
    );
}

#[test]
fn a_feed_table_rules_every_attention_and_asks_only_what_needs_a_person() {
    assert_refused(
        Kind::Feed,
        &[(
            &["/next_actor/by_attention/3"],
            BrokenRule,
            "/next_actor/by_attention",
        )],
    );
    assert_refused_in_place(
        Kind::Feed,
        BrokenRule,
        &[r#"/decision_required/0/reason="converged""#],
    );
    assert_refused_in_place(
        Kind::Feed,
        WrongValue,
        &[
            "/decision_required/0/choices=[]",
            r#"/next_actor/by_state/default="by_state""#,
        ],
    );
}

#[test]
fn every_cycle_with_no_person_in_it_names_a_bound() {
    assert_refused(
        Kind::Lifecycle,
        &[(&["/transitions/0/bounds"], BrokenRule, "/transitions/0")],
    );
    assert_refused_in_place(
        Kind::Lifecycle,
        BrokenRule,
        &[r#"/transitions/4={"from": "converged", "to": "converged", "by": "platform"}"#],
    );
    let problems = validate(
        Kind::Lifecycle,
        &edited(Kind::Lifecycle, &[r#"/transitions/3/by="author""#]),
    );
    let pointers = problems.iter().map(|problem| problem.pointer.as_str());
    assert_eq!(
        Vec::from_iter(pointers),
        ["/transitions/2", "/transitions/3"]
    );
}

#[test]
fn a_bound_counts_what_its_transition_does() {
    assert_refused(
        Kind::Lifecycle,
        &[
            (
                &[r#"/transitions/0/bounds=["acts"]"#],
                BrokenRule,
                "/transitions/0",
            ),
            (
                &[r#"/transitions/1/bounds=["rounds"]"#],
                BrokenRule,
                "/transitions/1",
            ),
            (
                &[r#"/transitions/2/bounds=["runs"]"#],
                BrokenRule,
                "/transitions/2",
            ),
        ],
    );
}

#[test]
fn a_lifecycle_reaches_every_state_and_names_known_work_once() {
    assert_refused_in_place(
        Kind::Lifecycle,
        WrongValue,
        &[r#"/transitions/0/does="deploy""#],
    );
    assert_refused_in_place(
        Kind::Lifecycle,
        BrokenRule,
        &[
            r#"/transitions/4={"from": "queued", "to": "merged", "by": "platform"}"#,
            r#"/transitions/4={"from": "draft", "to": "held", "by": "maintainer", "does": "implement"}"#,
        ],
    );
}
