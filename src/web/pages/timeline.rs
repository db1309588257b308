//! A run's timeline: its turns with their steps, and the notes, checks and reviews between them.

use belay_evidence::receipt::Source;
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::step::Step;
use belay_history::turns::Turn;
use belay_records::internal::text::one_line;
use belay_records::{RouteKind, Slug};
use belay_runs::inspect::Log;
use belay_runs::inspect::Size;
use belay_runs::search::HitKind;
use belay_runs::timeline::{Health, Timeline};
use belay_runs::turn_log::{self, Length, LogFilter};
use belay_store::Run;
use jiff::Timestamp;
use maud::{Markup, html};

use super::strip::describe_health;
use crate::failure::Outcome;
use crate::ui::cost;
use crate::ui::{Paint, Tone, checks, review, steps};
use crate::web::address;
use crate::web::parts::{Icon, badge, chip, class, clock, icon, size, tone_icon};
use crate::web::patch::kind_letter;

/// The longest text, in bytes, that is shown without folding.
const UNFOLDED: usize = 400;

/// The most turns that a timeline of one path shows, and the most steps.
const FILTERED: u32 = 200;

/// One row of the timeline, with the step that it follows and its time, which give its place.
struct Row {
    step: u32,
    at: Timestamp,
    /// The turn that it belongs to, as a position among those that are shown.
    turn: Option<usize>,
    markup: Markup,
}

/// Renders the timeline, newest first.
pub fn list(slug: &Slug, timeline: &Timeline, sizes: &[Option<Size>]) -> Markup {
    let measures = sizes
        .iter()
        .zip(&timeline.health)
        .map(|(size, health)| (*size, Some(*health)));
    by_turn(slug, &timeline.log, &timeline.turns, measures)
}

/// Renders the latest work on a file or a folder, named from the worktree's root.
pub fn of_path(repo: &Repo, run: Run, path: &str) -> Outcome<Markup> {
    let paths = repo.select(&[path.trim_start_matches('/').into()])?;
    let mut found = turn_log::of_run(
        repo,
        run,
        &LogFilter {
            paths,
            since: None,
            length: Length::Latest(FILTERED),
        },
    )?;
    let steps = &mut found.log.steps;
    let is_cut = steps
        .drain(..steps.len().saturating_sub(FILTERED as usize))
        .len()
        > 0;
    let slug = &found.run.slug;
    Ok(html! {
        p.faint {
            @if found.is_empty() { "No step of this run changed " } @else if is_cut { "The latest steps that changed " } @else { "The steps that changed " }
            code { (path) } ". " a href=(address::run(slug)) { "Show all" }
        }
        (by_turn(slug, &found.log, &found.turns, std::iter::repeat((None, None))))
    })
}

/// Renders each turn with its own steps and checks inside it. `measures` is in the order of the steps.
fn by_turn(
    slug: &Slug,
    log: &Log,
    turns: &[Turn],
    measures: impl Iterator<Item = (Option<Size>, Option<Health>)>,
) -> Markup {
    let mut rows = Vec::new();
    for (position, (step, (lines, health))) in log.steps.iter().zip(measures).enumerate() {
        let before = position.checked_sub(1).map(|before| &log.steps[before]);
        rows.push(Row {
            step: step.number,
            at: Timestamp::MIN,
            turn: turns
                .iter()
                .position(|turn| step.prompt() == Some(&turn.prompt.id)),
            markup: step_row(slug, step, before, lines, health),
        });
    }
    for (step, at, markup) in events(log) {
        let turn = turns
            .iter()
            .rposition(|turn| (turn.prompt.at..=turn.ended_at()).contains(&at));
        rows.push(Row {
            step,
            at,
            turn,
            markup,
        });
    }
    for (position, turn) in turns.iter().enumerate() {
        let own = rows
            .extract_if(.., |row| row.turn == Some(position))
            .collect();
        rows.push(Row {
            step: turn.prompt.step,
            at: turn.prompt.at,
            turn: None,
            markup: turn_row(slug, turn, own),
        });
    }
    newest_first(rows)
}

fn newest_first(mut rows: Vec<Row>) -> Markup {
    rows.sort_by_key(|row| (row.step, row.at));
    html! { @if !rows.is_empty() { ol.timeline { @for row in rows.iter().rev() { (row.markup) } } } }
}

fn turn_row(slug: &Slug, turn: &Turn, own: Vec<Row>) -> Markup {
    let prompt = &turn.prompt;
    let changes = address::with(&address::of_run(address::DIFF, slug), "turn", turn.number);
    html! {
        li.prompt #(address::anchor(HitKind::Prompt, prompt.at)) {
            span.dot { (turn.number) }
            div {
                div.turn {
                    p.faint {
                        "Prompt to " (prompt.agent)
                        @if let Some(spend) = &turn.spend { " · " span title=(cost::in_full(spend)) { (cost::of_turn(spend)) } }
                        @if turn.steps.iter().any(|step| step.changed > 0 && step.cause != Cause::Imported) { " · " a href=(changes) { "Its changes" span.unseen { ", turn " (turn.number) } } }
                        @if turn.is_undone { " " (badge(Tone::Warn, "undone")) }
                    }
                    (text(&prompt.text))
                    @for reply in &turn.replies {
                        div.reply #(address::anchor(HitKind::Reply, reply.at)) { span.unseen { "Reply: " } (text(&reply.text)) }
                    }
                }
                (newest_first(own))
            }
            (clock(prompt.at))
        }
    }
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
    health: Option<Health>,
) -> Markup {
    let more = step.changed.saturating_sub(step.sample.len());
    html! {
        li.step.idle[step.changed == 0] #{ "step-" (step.number) } {
            span.dot { (step.number) }
            div {
                p {
                    @if let Some(maker) = step.maker() { (chip(maker)) " " } @else if step.is_between_tools() { span.chip.person { "not an agent" } " " }
                    a href=(address::step(slug, step.number)) { span.unseen { "Step " (step.number) @if let Some(health) = health { ", " (describe_health(health).1) } ": " } (steps::label(step, 100)) }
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

/// Renders the events between steps, each with the step that it follows and its time.
fn events(log: &Log) -> Vec<(u32, Timestamp, Markup)> {
    let mut events = Vec::new();
    let mut add = |step, at, kind: &str, dot: Markup, body: Markup| {
        events.push((
            step,
            at,
            html! { li class=(kind) #(address::anchor(kind, at)) { span.dot { (dot) } div { (body) } (clock(at)) } },
        ));
    };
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
            _ if summary.source == Source::Baseline => {
                (Tone::Faint, format!("Baseline {title}"), ending)
            }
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

    events
}
