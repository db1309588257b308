//! A run's timeline: its steps, and the prompts, notes, checks and reviews between them.

use belay_history::step::Step;
use belay_records::internal::text::one_line;
use belay_records::{RouteKind, Slug};
use belay_runs::inspect::Log;
use belay_runs::timeline::{Health, Size, Timeline};
use jiff::Timestamp;
use maud::{Markup, html};

use super::strip::describe_health;
use crate::ui::{Paint, Tone, checks, review, steps};
use crate::web::address;
use crate::web::parts::{Icon, badge, chip, class, clock, icon, size, tone_icon};
use crate::web::patch::kind_letter;

/// The longest text, in bytes, that is shown without folding.
const UNFOLDED: usize = 400;

/// Renders the timeline, newest first.
pub fn list(slug: &Slug, timeline: &Timeline, sizes: &[Option<Size>]) -> Markup {
    let steps = &timeline.log.steps;
    let mut events = events(&timeline.log);
    let mut rows = Vec::new();
    for (at, step) in steps.iter().enumerate().rev() {
        while let Some((.., event)) = events.pop_if(|(after, ..)| *after >= step.number) {
            rows.push(event);
        }
        rows.push(step_row(
            slug,
            step,
            at.checked_sub(1).map(|before| &steps[before]),
            sizes[at],
            timeline.health[at],
        ));
    }
    rows.extend(events.into_iter().rev().map(|(.., event)| event));
    html! { ol.timeline { @for row in rows { (row) } } }
}

/// Renders a prompt or a note, folded if it is long.
pub fn text(text: &str) -> Markup {
    html! {
        @if text.len() > UNFOLDED {
            details.folded { summary { (one_line(text, UNFOLDED / 2)) } p.text { (text) } }
        } @else {
            p.text { (text) }
        }
    }
}

fn step_row(
    slug: &Slug,
    step: &Step,
    before: Option<&Step>,
    lines: Option<Size>,
    health: Health,
) -> Markup {
    let more = step.changed.saturating_sub(step.sample.len());
    html! {
        li.step.idle[step.changed == 0] #{ "step-" (step.number) } {
            span.dot { (step.number) }
            div {
                p {
                    @if let Some(maker) = step.maker() { (chip(maker)) " " } @else if step.is_between_tools() { span.chip.person { "not an agent" } " " }
                    a href=(address::step(slug, step.number)) { span.unseen { "Step " (step.number) ", " (describe_health(health).1) ": " } (steps::label(step, 100)) }
                    @for mark in steps::marks(step) { " " (badge(Tone::Warn, mark)) }
                    @for moved in steps::moves(step, before) { " " code.faint { (moved) } }
                }
                @if step.changed > 0 {
                    p.files {
                        @for (kind, path) in &step.sample { span.path { (kind_letter(*kind)) code { (path) } } " " }
                        @if more > 0 { span.faint { "and " (more) " more" } " " }
                        @if let Some(lines) = lines.filter(|lines| lines.added + lines.removed > 0) { (size(lines)) }
                    }
                }
                @if let Some(soft) = &step.checkpoint.soft {
                    p { span.faint { "Goal: " } (one_line(&soft.goal, UNFOLDED)) }
                    @if !soft.next_step.is_empty() { p { span.faint { "Next: " } (one_line(&soft.next_step, UNFOLDED)) } }
                }
            }
            (clock(step.at()))
        }
    }
}

/// Renders the events between steps, oldest first, each with the step that it follows and its time.
fn events(log: &Log) -> Vec<(u32, Timestamp, Markup)> {
    let mut events = Vec::new();
    let mut add = |step, at, kind: &str, dot: Markup, body: Markup| {
        events.push((
            step,
            at,
            html! { li class=(kind) { span.dot { (dot) } div { (body) } (clock(at)) } },
        ));
    };
    for prompt in &log.prompts {
        add(
            prompt.step,
            prompt.at,
            "prompt",
            icon(Icon::Prompt),
            html! { p.faint { "Prompt to " (prompt.agent) } (text(&prompt.text)) },
        );
    }
    for note in &log.notes {
        add(
            note.step,
            note.at,
            "note",
            icon(Icon::Note),
            html! { span.unseen { "Note: " } (text(&note.text)) },
        );
    }
    for observed in &log.observed {
        add(
            observed.step,
            observed.at,
            "warn",
            tone_icon(Tone::Warn),
            html! { p { "Check " (observed.check) ": " (observed.describe()) } },
        );
    }
    // The receipt of a review says no more than its round.
    for stored in log
        .receipts
        .iter()
        .filter(|stored| stored.receipt.route.kind != RouteKind::Ask)
    {
        let summary = &stored.summary;
        let title = checks::title(stored);
        let ending = checks::ending(Paint::without_colour(), stored).to_string();
        let (tone, name, detail) = match stored.receipt.route.kind {
            RouteKind::Impact => (
                Tone::Faint,
                format!("Bisect {title}"),
                one_line(&summary.remarks.join("; "), 200),
            ),
            RouteKind::Agent => (Tone::Faint, format!("Program {title}"), ending),
            _ if !summary.unpinned.is_empty() => (
                Tone::Warn,
                format!("Check {title}"),
                format!("{ending} · not bound to the files"),
            ),
            _ => (
                checks::outcome_tone(summary.outcome),
                format!("Check {title}"),
                ending,
            ),
        };
        add(
            summary.step,
            summary.at,
            class(tone),
            tone_icon(tone),
            html! { p { a.name href=(address::receipt(&stored.receipt.run_id)) { (name) } " " (detail) } },
        );
    }
    for round in &log.rounds {
        let tone = review::tone(round.verdict());
        add(
            round.step,
            round.at,
            class(tone),
            tone_icon(tone),
            html! { p { a.name href=(address::review(&round.id)) { "Review of " (round.stage) } " " (round.describe()) } },
        );
    }
    events.sort_by_key(|(step, at, _)| (*step, *at));
    events
}
