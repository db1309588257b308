//! Small HTML components that the pages share. A state always has a shape and a word besides its
//! colour.

use std::fmt::Display;

use belay_history::repo::Repo;
use belay_records::{Slug, Verdict};
use belay_runs::inspect::Size;
use belay_worktree::Skipped;
use jiff::Timestamp;
use maud::{Markup, Render, html};

use super::address;
use crate::ui::feed::quoted;
use crate::ui::{Tone, review, time};

#[derive(Clone, Copy)]
pub enum Icon {
    Good,
    Bad,
    Warn,
    Neutral,
    Working,
    Note,
    Search,
    Theme,
}

pub fn icon(icon: Icon) -> Markup {
    let path = match icon {
        Icon::Good => "M3 8.5l3.2 3.2L13 4.5",
        Icon::Bad => "M4 4l8 8M12 4l-8 8",
        Icon::Warn => "M8 2l6.5 11.5H1.5zM8 6.5v3M8 11.5v.1",
        Icon::Neutral => "M4 8h8",
        Icon::Working => "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 1.5",
        Icon::Note => "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
        Icon::Search => "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
        Icon::Theme => "M13.5 9.5A6 6 0 1 1 6.5 2.5a5 5 0 0 0 7 7z",
    };
    html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(path) {} } }
}

/// The CSS class for `tone`.
pub fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Warn => "warn",
        Tone::Bad => "bad",
        Tone::Accent => "accent",
        Tone::Plain | Tone::Strong | Tone::Faint => "plain",
    }
}

pub fn tone_icon(tone: Tone) -> Markup {
    icon(match tone {
        Tone::Good => Icon::Good,
        Tone::Warn => Icon::Warn,
        Tone::Bad => Icon::Bad,
        Tone::Accent => Icon::Working,
        Tone::Plain | Tone::Strong | Tone::Faint => Icon::Neutral,
    })
}

pub fn badge(tone: Tone, text: impl Display) -> Markup {
    html! { span.badge.(class(tone)) { (tone_icon(tone)) (text) } }
}

pub fn chip(text: impl Display) -> Markup {
    html! { span.chip { (text) } }
}

pub fn notice(tone: Tone, text: impl Render) -> Markup {
    html! { div.notice.(class(tone)) { (tone_icon(tone)) div { (text) } } }
}

/// Renders the verdicts of successive rounds: `FAIL → PASS`.
pub fn verdicts(rounds: &[Verdict]) -> Markup {
    html! {
        span.rounds {
            @for (position, verdict) in rounds.iter().enumerate() {
                @if position > 0 { span.faint { " → " } }
                (badge(review::tone(Some(*verdict)), verdict))
            }
        }
    }
}

/// Renders text, with what stands in backticks as code.
pub fn prose(text: impl Display) -> Markup {
    let text = text.to_string();
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! {
        @for (piece, is_code) in text.split('`').zip([false, true].into_iter().cycle()) {
            @if is_code { code { (piece) } } @else { (piece) }
        }
    }
}

pub fn capitalize(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// Renders a shell command, with a button that copies it.
pub fn command(line: impl Display) -> Markup {
    html! { div.command { code { (line) } button type="button" data-copy aria-label={ "Copy: " (line) } { "Copy" } } }
}

/// The start of a `belay` command for this run that works from any folder.
pub fn belay_for(repo: &Repo, slug: &Slug) -> String {
    format!(
        "belay -C {} --run {slug}",
        quoted(&repo.root().to_string_lossy())
    )
}

/// The card that stands in for an empty list, with commands to try.
pub fn empty(title: &str, advice: &str, commands: &[&str]) -> Markup {
    html! { div.card.empty { h2 { (title) } p { (prose(advice)) } @for line in commands { (command(line)) } } }
}

pub fn ago(at: Timestamp) -> Markup {
    html! { time datetime=(at) title=(at.strftime("%Y-%m-%d %H:%M UTC")) { (time::ago(at)) } }
}

pub fn clock(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (time::clock(at)) } }
}

pub fn size(Size { added, removed }: Size) -> Markup {
    html! { span.size { span.good { "+" (added) } " " span.bad { "−" (removed) } } }
}

pub fn facts(facts: impl IntoIterator<Item = (impl Display, impl Render)>) -> Markup {
    html! { dl.facts { @for (label, value) in facts { dt { (label) } dd { (value) } } } }
}

pub fn run_breadcrumbs(slug: &Slug) -> Markup {
    html! { nav.crumbs aria-label="Breadcrumb" { a href=(address::RUNS) { "Runs" } " / " a href=(address::run(slug)) { (slug) } } }
}

/// Renders a button for each link that has an address.
pub fn pager<const N: usize>(links: [(&str, Option<String>); N]) -> Markup {
    html! {
        @if links.iter().any(|(_, address)| address.is_some()) {
            div.pager { @for (label, address) in links { @if let Some(address) = address { a.button href=(address) { (label) } } } }
        }
    }
}

/// The Newer and Older buttons of a list that shows `size` items after the first `skip`.
pub fn list_pager(base: &str, skip: usize, size: usize, has_more: bool) -> Markup {
    let at = |skip: usize| address::with(base, "skip", skip);
    pager([
        ("← Newer", (skip > 0).then(|| at(skip.saturating_sub(size)))),
        ("Older →", has_more.then(|| at(skip + size))),
    ])
}

/// Wraps a wide table or text in a box that scrolls, by keyboard too.
pub fn scrolling(label: &str, content: Markup) -> Markup {
    html! { div.scroll tabindex="0" role="group" aria-label=(label) { (content) } }
}

/// A warning that lists the files that a step did not capture, if there are any.
pub fn skipped(skipped: &[Skipped]) -> Markup {
    const NAMED: usize = 20;
    let files = html! {
        "Not captured:"
        ul { @for skip in skipped.iter().take(NAMED) { li { code { (skip.path) } ": " (skip.reason.explanation()) } } }
        @if skipped.len() > NAMED { "and " (skipped.len() - NAMED) " more" }
    };
    html! { @if !skipped.is_empty() { (notice(Tone::Warn, files)) } }
}

/// An SVG bar that starts at `from` and is `share` high, both as fractions of its box from the
/// bottom. It uses attributes, since the content security policy forbids inline styles.
pub fn bar(class: &str, from: f64, share: f64) -> Markup {
    let percent = |share: f64| format!("{:.1}%", share * 100.0);
    html! { rect class=(class) y=(percent(1.0 - from - share)) height=(percent(share)) width="100%" {} }
}
