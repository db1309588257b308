//! The feed page: who acts next on every open item.

use std::time::Duration;

use belay_control::{Bounds, Controller, ItemName, Row};
use belay_records::internal::control::{Actor, Choice, Reason};
use belay_records::internal::text::count;
use maud::{Markup, html};

use super::answer::{button, pause_button, revise_form};
use crate::advice::Advice;
use crate::failure::Outcome;
use crate::ui::hooks::Hooks;
use crate::ui::{Tone, feed};
use crate::web::address::{self, FEED};
use crate::web::layout::Page;
use crate::web::parts::{capitalize, class, command, empty, notice, prose, tone_icon};
use crate::web::request::PageRequest;

/// How long the forge's replies are reused, since the browser polls this page every few seconds.
const FORGE_CACHE_AGE: Duration = Duration::from_secs(60);

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let mut controller = Controller::new(request.repo()?, Advice::in_full)?.with_forge()?;
    controller.set_forge_max_age(FORGE_CACHE_AGE);
    let mut survey = belay_control::survey(&controller, &[])?;
    let notes = feed::forge_notes(&survey);
    survey.rows.retain(|row| !feed::is_unlisted(row));
    let hooks = Hooks::around(&request.state.root);
    let is_paused = survey.meta.paused != Some(false);
    let (set_aside, mut rows): (Vec<_>, Vec<_>) = survey
        .rows
        .iter()
        .partition(|row| row.view.reason == Reason::SetAside);
    rows.sort_by_key(|row| row.view.next_actor);
    let waiting = rows
        .iter()
        .filter(|row| row.view.next_actor == Actor::Maintainer)
        .count();
    let body = html! {
        div.heading {
            div {
                h1 { "Feed" }
                @if !survey.rows.is_empty() {
                    p.lead { (count(survey.rows.len(), "open item")) ", " @if waiting == 0 { "none" } @else { (waiting) } " waiting for you" }
                }
            }
            @if is_paused || !survey.rows.is_empty() { (pause_button(is_paused)) }
        }
        @if is_paused { (notice(Tone::Warn, prose("Everything is paused: `belay drive` starts no work."))) }
        @for (tone, note) in &notes { (notice(*tone, prose(note))) }
        @for gap in hooks.gaps() { (notice(Tone::Bad, prose(gap))) }
        @if survey.rows.is_empty() {
            @if hooks.enabled {
                (empty("No run is open", "One shows here at an agent's first edit. Or give an agent a task:", &["belay drive --task \"Retry failed requests\""]))
            } @else {
                (empty("No run is open", "Have your agents recorded in this repository, or record any other program. Their work then shows here.", &["belay init", "belay run -- aider"]))
            }
        }
        @for group in rows.chunk_by(|a, b| a.view.next_actor == b.view.next_actor) {
            section {
                h2 { (feed::heading(group[0].view.next_actor)) " " span.count { (group.len()) } }
                @for row in group { (item(request, row, &survey.bounds)) }
            }
        }
        @if !set_aside.is_empty() {
            details.group #set-aside {
                summary { "Set aside " span.count { (set_aside.len()) } }
                @for row in set_aside { (item(request, row, &survey.bounds)) }
            }
        }
    };
    let title = if waiting > 0 {
        format!("({waiting}) Feed")
    } else {
        "Feed".to_owned()
    };
    Ok(Page::new(FEED, title, body).live())
}

fn item(request: &PageRequest, row: &Row, bounds: &Bounds) -> Markup {
    html! {
        article.card.item.(class(tone(row))) #{ "item-" (row.name.word()) } {
            header {
                h3 {
                    @match (&row.name, &row.view.url) {
                        (ItemName::Run(slug), _) => a href=(address::run(slug)) { (slug) },
                        (name, Some(url)) => a href=(url) rel="noreferrer" { (name) },
                        (name, None) => (name),
                    }
                }
                span.faint { (feed::about(row)) }
            }
            @if let Some(title) = &row.view.untrusted.title { p.title { (title) } }
            (next_action(request, row, bounds))
        }
    }
}

fn tone(row: &Row) -> Tone {
    match feed::tone(row) {
        Tone::Plain => Tone::Accent,
        other => other,
    }
}

/// Renders why an item waits, and the command and buttons that move it on.
pub fn next_action(request: &PageRequest, row: &Row, bounds: &Bounds) -> Markup {
    let asked = row
        .view
        .decision_required
        .as_ref()
        .map_or(&[][..], |asked| &asked.choices);
    // Handing a run to an author is offered only where that is the question.
    let is_offered = |choice: &Choice| {
        feed::is_recorded(*choice)
            && *choice != Choice::Revise
            && (*choice != Choice::Admit || asked.contains(choice))
    };
    let choices: Vec<_> = row.choices().into_iter().filter(is_offered).collect();
    let line =
        feed::command(row, &request.state.root).filter(|line| !line.starts_with("belay answer"));
    html! {
        p.why { span class=(class(tone(row))) { (tone_icon(tone(row))) } span { (prose(feed::reason::describe(row, bounds))) } }
        @if let Some(detail) = feed::reason::detail(row) { blockquote { (capitalize(&detail)) } }
        // The script shows it, and holds the answers back, once their question has been replaced.
        div.changed-question role="alert" hidden {
            (notice(Tone::Warn, html! {
                p { b { "This has changed since you first saw it." } " Look at it again before you answer." }
                button type="button" data-acknowledge { "I have looked again" }
            }))
        }
        div.actions data-item=(row.name) {
            @if let Some(line) = line { (command(line)) }
            @for (position, choice) in choices.iter().enumerate() {
                (button(row, *choice, position == 0 && asked.contains(choice) && *choice != Choice::Close))
            }
            @if let Some(slug) = row.slug().filter(|_| row.facts.change.as_ref().is_some_and(|change| change.diff.files > 0)) {
                a.more href=(address::of_run(address::DIFF, slug)) { "See the change" }
            }
        }
        @if row.choices().contains(&Choice::Revise) { (revise_form(row)) }
    }
}
