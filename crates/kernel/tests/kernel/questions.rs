//! What a person is asked, and what they are offered.

use std::collections::BTreeSet;
use std::path::PathBuf;

use Choice::{Admit, Approve, Close, RenewAllowance, ResolveThread};

use crate::forge::{issue, pull};
use crate::scene::*;

/// One for each reason that needs a person.
fn scenes_that_ask() -> Vec<Scene> {
    let facts = |edit: fn(&mut Facts)| converged().with(|s| edit(&mut s.facts));
    let tried = |count, fault| unreviewed().after(count, Intent::ReviewChange, fault);
    let of_gaps = Gap::ALL
        .iter()
        .filter(|gap| **gap != Gap::Unread)
        .map(|&gap| pull().forge(|forge| forge.gap = Some(gap)));
    let others = [
        tried(3, Some(Fault::RoleFailed)),
        tried(10, Some(Fault::RateLimited)),
        tried(3, None),
        tried(1, None).costing(20.0),
        tried(1, Some(Fault::NotStarted)),
        checked(Evidence::Missing).repeated(Act::RunChecks, 3),
        checked(Evidence::Skipped),
        checked(Evidence::Unreadable),
        converged().change(|change| change.lost_tests = 1),
        unreviewed().paused(),
        unreviewed().with(|s| s.context.paused = None),
        unreviewed().with(|s| s.config.lifecycle.transitions.clear()),
        facts(|facts| facts.is_held = true),
        facts(|facts| facts.is_gated = true),
        facts(|facts| facts.is_recording_broken = true),
        facts(|facts| facts.is_in_operation = true),
        facts(|facts| facts.presence = Presence::Missing),
        facts(|facts| facts.change = None),
        empty().not_handed_over(),
        converged().protected(),
        converged().change(|change| change.diff.lines = 5000),
        converged().change(|change| (change.checks, change.reviews) = (vec![], vec![])),
        converged().council(|council| council.is_readable = false),
        human_finding(),
        reviewed(Verdict::Warn),
        issue().not_handed_over(),
        pull(),
        pull().with_ci_given_up(),
        facts(|facts| {
            (facts.revisions, facts.is_revision_declined) =
                (vec!["request-1".parse().unwrap()], true)
        }),
        pull().forge(|forge| forge.are_changes_requested = true),
        pull().forge(|forge| (forge.is_admitted, forge.may_write) = (false, false)),
    ];
    of_gaps.chain(others).collect()
}

fn human_finding() -> Scene {
    converged().finding("licence", Severity::Minor, Category::Human)
}

fn choices(scene: &Scene, table: &Feed) -> Vec<Choice> {
    scene.view(table).decision_required.unwrap().choices
}

fn table_asking(reason: Reason, choices: &[Choice]) -> Feed {
    let row = QuestionRow {
        reason,
        question: Question::TriageNeedsYou,
        choices: choices.to_vec(),
    };
    Feed {
        decision_required: vec![row],
        ..built_in_feed()
    }
}

fn ruled_reasons() -> BTreeSet<Reason> {
    built_in_feed()
        .decision_required
        .iter()
        .map(|row| row.reason)
        .collect()
}

#[track_caller]
fn assert_every_question_has_a_way_on(table: &Feed) {
    for scene in scenes_that_ask() {
        let row = scene.view(table);
        assert_eq!(
            (row.attention, row.next_actor),
            (Attention::NeedsYou, Actor::Maintainer)
        );
        let asked = row.decision_required.unwrap();
        assert_eq!(asked.evidence, row.evidence);
        assert!(
            asked.choices.iter().any(|choice| *choice != Close),
            "{}",
            row.reason
        );
    }
}

#[test]
fn every_row_is_for_a_reason_that_the_kernel_gives() {
    let given = BTreeSet::from_iter(scenes_that_ask().iter().map(|scene| scene.decide().reason));
    assert_eq!(given, ruled_reasons());
    assert_every_question_has_a_way_on(&built_in_feed());
}

#[test]
fn every_reason_that_the_kernel_names_has_a_row_if_it_needs_a_person() {
    let source = crate::purity::sources().concat();
    let words = BTreeSet::from_iter(source.split(|c: char| !c.is_alphanumeric() && c != ':'));
    let is_named = |reason: &Reason| words.contains(format!("Reason::{reason:?}").as_str());
    let asking = Reason::ALL
        .iter()
        .copied()
        .filter(|reason| reason.needs_a_person());
    let of_gaps = |reason: &Reason| Gap::ALL.iter().any(|gap| Reason::from(*gap) == *reason);
    assert_eq!(
        BTreeSet::from_iter(asking.filter(|reason| is_named(reason) || of_gaps(reason))),
        ruled_reasons()
    );
}

#[test]
fn nothing_is_asked_of_an_item_that_needs_no_answer() {
    assert_eq!(converged().view(&built_in_feed()).decision_required, None);
}

#[test]
fn an_empty_change_is_renewed_if_it_has_an_author_and_handed_over_if_not() {
    let (table, nothing) = (built_in_feed(), empty().after(1, Intent::Implement, None));
    assert_eq!(choices(&nothing, &table), [RenewAllowance, Close]);
    assert_eq!(choices(&nothing.not_handed_over(), &table), [Admit, Close]);
}

#[test]
fn approval_is_not_offered_against_the_repositorys_own_requirement() {
    let table = built_in_feed();
    let strict = |position: usize| {
        reviewed(Verdict::Warn)
            .beside(RoleKind::Reviewer, Some(Verdict::Pass))
            .change(|change| change.reviews[position].required = Some(Verdict::Pass))
    };
    assert_eq!(choices(&strict(0), &table), [RenewAllowance, Close]);
    assert_eq!(
        choices(&strict(1), &table),
        [Approve, RenewAllowance, Close]
    );
}

#[test]
fn a_table_may_reword_a_question_narrow_its_choices_and_add_closing() {
    let table = table_asking(Reason::ReviewWarns, &[ResolveThread, RenewAllowance]);
    let asked = reviewed(Verdict::Warn)
        .view(&table)
        .decision_required
        .unwrap();
    assert_eq!(
        (asked.question, asked.choices),
        (Question::TriageNeedsYou, vec![RenewAllowance])
    );
    let table = table_asking(Reason::CheckSkipped, &[Close]);
    assert_eq!(choices(&checked(Evidence::Skipped), &table), [Close]);
}

#[test]
fn the_built_in_question_stands_in_for_one_that_is_missing_or_has_no_way_on() {
    for table in [
        table_asking(Reason::Paused, &[Close]),
        table_asking(Reason::HumanFinding, &[ResolveThread]),
        table_asking(Reason::HumanFinding, &[ResolveThread, Close]),
    ] {
        let asked = human_finding().view(&table).decision_required.unwrap();
        assert_eq!(
            (asked.question, asked.choices),
            (Question::APersonIsAsked, vec![Approve, Close])
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn another_products_table_leaves_every_question_a_way_on() {
    let beside = || concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared").into();
    let shared = PathBuf::from(std::env::var_os("BELAY_SHARED").unwrap_or_else(beside));
    let table = std::fs::read(shared.join("samples/control/feed.json")).unwrap();
    assert_every_question_has_a_way_on(&serde_json::from_slice(&table).unwrap());
}
