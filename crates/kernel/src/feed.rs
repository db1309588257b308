//! Building the feed from a pass: who acts next on each item, and what a person is asked.

use alloc::vec::Vec;
use core::cmp::Reverse;

use belay_records::internal::control::{
    Actor, Attempts, Attention, Choice, Decision, DecisionRequired, Facts, Feed, Intent, Item,
    JobRecord, Judged, Pass, QuestionRow, Reason, Rule, Tag, Time, Untrusted, ViewItem, ViewItems,
    ViewMeta,
};

use crate::pass::JobsByItem;
use crate::{Allowance, built_in_feed};

/// The feed's header for `pass`.
pub fn view_meta(pass: &Pass) -> ViewMeta {
    ViewMeta {
        schema: Tag,
        pass: pass.pass.clone(),
        release: pass.release.clone(),
        now: pass.now,
        paused: pass.context.paused,
        active_runs: pass.context.active_runs,
    }
}

/// The feed's items, those that wait for a person first. The caller adds the titles.
pub fn view_items(pass: &Pass, table: &Feed) -> ViewItems {
    let jobs = JobsByItem::of(&pass.runs);
    let built_in = built_in_feed();
    let view = |judged: &Judged| {
        let item = view_item(
            judged,
            jobs.get(&judged.facts.item),
            table,
            &built_in,
            pass.now,
        );
        let rank = (
            item.next_actor != Actor::Maintainer,
            item.attention,
            Reverse(judged.facts.updated_at),
        );
        (rank, item)
    };
    let mut items: Vec<_> = pass.items.iter().map(view).collect();
    items.sort_by_key(|(rank, _)| *rank);
    ViewItems {
        schema: Tag,
        pass: pass.pass.clone(),
        release: pass.release.clone(),
        items: items.into_iter().map(|(_, item)| item).collect(),
        gap: pass.reads.iter().find_map(|read| read.gap),
    }
}

fn view_item(
    Judged {
        facts, decision, ..
    }: &Judged,
    jobs: &[&JobRecord],
    table: &Feed,
    built_in: &Feed,
    now: Time,
) -> ViewItem {
    let allowance = Allowance::of(facts, jobs);
    let attempts = |&intent: &Intent| {
        let count = allowance
            .jobs
            .iter()
            .filter(|job| job.intent == intent)
            .count() as u32;
        (count > 0).then_some(Attempts { intent, count })
    };
    ViewItem {
        item: decision.item.clone(),
        state: decision.state,
        reason: decision.reason,
        attention: decision.attention,
        evidence: decision.evidence.clone(),
        next_actor: next_actor(decision, table),
        decision_required: question(facts, decision, table, built_in),
        content_id: facts
            .change
            .as_ref()
            .map(|change| change.content_id.clone()),
        // Rounded down to a hundredth of an hour.
        age_hours: (now.since(facts.updated_at).as_secs() / 36) as f64 / 100.0,
        attempts: Intent::ALL.iter().filter_map(attempts).collect(),
        runs: allowance.jobs.len() as u32,
        cost_usd: allowance.cost_usd(),
        sources: allowance.jobs.iter().map(|job| job.run.clone()).collect(),
        url: None,
        worktree: None,
        untrusted: Untrusted::default(),
    }
}

fn next_actor(decision: &Decision, table: &Feed) -> Actor {
    let rules = &table.next_actor;
    let by_outcome = rules
        .by_outcome
        .iter()
        .find(|row| row.outcome.contains(&decision.outcome));
    let by_attention = rules
        .by_attention
        .iter()
        .find(|row| row.attention == decision.attention);
    let by_state = rules
        .by_state
        .rows
        .iter()
        .find(|row| row.state == decision.state);
    match (by_outcome, by_attention.map(|row| row.actor)) {
        (Some(row), _) => row.actor,
        (None, Some(Rule::Actor(actor))) => actor,
        (None, _) => by_state.map_or(rules.by_state.default, |row| row.actor),
    }
}

/// The question for a person, if the item needs one. The `built_in` table is used where `table`
/// offers no choice that would move the item on.
fn question(
    facts: &Facts,
    decision: &Decision,
    table: &Feed,
    built_in: &Feed,
) -> Option<DecisionRequired> {
    if decision.attention != Attention::NeedsYou {
        return None;
    }
    let built_in_row = row_for(decision.reason, built_in)?;
    let offer = |row: &QuestionRow| {
        let is_answer =
            |choice: &Choice| built_in_row.choices.contains(choice) || *choice == Choice::Close;
        let choices = row
            .choices
            .iter()
            .copied()
            .filter(|choice| is_answer(choice) && can_choose(*choice, facts, decision));
        let choices: Vec<_> = choices.collect();
        let evidence = decision.evidence.clone();
        // `Close` is offered alone only if the table lists nothing else.
        let can_move_on = choices.iter().any(|choice| *choice != Choice::Close);
        (can_move_on || row.choices == [Choice::Close]).then_some(DecisionRequired {
            question: row.question,
            choices,
            evidence,
        })
    };
    row_for(decision.reason, table)
        .and_then(offer)
        .or_else(|| offer(built_in_row))
}

fn row_for(reason: Reason, table: &Feed) -> Option<&QuestionRow> {
    table
        .decision_required
        .iter()
        .find(|row| row.reason == reason)
}

/// Whether `choice` would have an effect on this item.
fn can_choose(choice: Choice, facts: &Facts, decision: &Decision) -> bool {
    let on_forge = facts
        .forge
        .as_ref()
        .filter(|_| !matches!(facts.item, Item::Run { .. }));
    match (decision.reason, choice) {
        (Reason::OutsideNotAdmitted, Choice::Admit) => true,
        (_, Choice::Admit) => facts.author.is_none() && on_forge.is_none(),
        // A forge's item is closed by removing its label, so it must have one.
        (_, Choice::Close) => on_forge.is_none_or(|forge| forge.is_labelled),
        (Reason::EmptyDiff, Choice::RenewAllowance) => facts.author.is_some(),
        // A person's approval cannot override the repository's `require` setting.
        (Reason::ReviewWarns, Choice::Approve) => {
            let mut reviews = facts.change.iter().flat_map(|change| &change.reviews);
            !reviews.any(|review| {
                review.required.is_some() && review.id.as_ref() == decision.evidence.first()
            })
        }
        _ => true,
    }
}
