//! The search page.

use belay_records::internal::Agent;
use belay_runs::search::{self, Hit, HitKind, Search, SearchResults};
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::search::{Excerpts, nothing_found, unread};
use crate::web::address::{self, SEARCH};
use crate::web::layout::Page;
use crate::web::parts::{ago, capitalize, chip, empty, list_pager, notice, prose};
use crate::web::request::PageRequest;

const PAGE_SIZE: usize = 50;
const EXCERPT: usize = 300;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let results = request.text("q").map(|text| {
        results(request, text).unwrap_or_else(|failure| {
            notice(
                Tone::Bad,
                prose(format!(
                    "{}. {}",
                    capitalize(&failure.message),
                    failure.hint
                )),
            )
        })
    });
    let body = html! {
        div.heading { div { h1 { "Search" } p.lead { "Prompts, replies, goals, notes, commands, paths and findings, in every run" @if request.state.team.is_some() { " that the team has pushed" } } } }
        form.card.fields action=(SEARCH) role="search" {
            label.grow { "Words" input #find type="search" name="q" value=[request.text("q")] maxlength="250" required; }
            label { "Since" input name="since" value=[request.text("since")] placeholder="2d, 2026-01-31" size="13"; }
            label { "Agent" input name="agent" value=[request.text("agent")] placeholder="any" list="agents" size="12"; }
            datalist #agents { @for name in Agent::NAMES { option value=(name) {} } }
            button.primary { "Search" }
        }
        (results.unwrap_or_else(|| empty("Type a few words", "Every word must occur, in any case and within any word. No character has a special meaning.", &[])))
    };
    Ok(Page::new(SEARCH, "Search", body))
}

fn results(request: &PageRequest, text: &str) -> Outcome<Markup> {
    let skip = request.skip()?;
    let search = Search {
        text: text.to_owned(),
        since: request.optional("since")?,
        agent: request.text("agent").map(str::to_owned),
        skip: skip as u32,
        count: PAGE_SIZE as u32,
    };
    let found = match &request.state.team {
        Some(team) => belay_sync::team_search::search(&search, team, None)?,
        None => search::search(&request.repo()?, &search)?,
    };
    let (
        SearchResults {
            hits,
            more,
            unread: gaps,
        },
        excerpts,
    ) = (found, Excerpts::of(&search));
    let fields = ["q", "since", "agent"]
        .into_iter()
        .filter_map(|name| Some((name, request.text(name)?)));
    let base = fields.fold(SEARCH.to_owned(), |base, (name, value)| {
        address::with(&base, name, value)
    });
    Ok(html! {
        @if let Some(gaps) = unread(gaps) { (notice(Tone::Warn, prose(gaps))) }
        @if hits.is_empty() {
            (empty("Nothing found", &nothing_found(&search), &[]))
        } @else {
            ol.card.flush.hits {
                @for hit in &hits {
                    li {
                        p {
                            (chip(hit.kind)) " "
                            @let name = html! { (hit.run) @if let Some(step) = hit.step { ", step " (step) } };
                            @match &hit.whose {
                                Some(whose) => { b.name { (name) } span.faint { " · " (whose.repository) " on " (whose.machine) } },
                                None => a.name href=(place(hit)) { (name) },
                            }
                            span.faint { @if let Some(agent) = &hit.agent { " · " (agent) } " · " (ago(hit.at)) }
                        }
                        p.mono[matches!(hit.kind, HitKind::Path | HitKind::Command)] {
                            @for (piece, is_match) in excerpts.pieces(hit, EXCERPT) { @if is_match { mark { (piece) } } @else { (piece) } }
                        }
                    }
                }
            }
        }
        (list_pager(&base, skip, PAGE_SIZE, more))
    })
}

fn place(hit: &Hit) -> String {
    match (hit.kind, &hit.id, hit.step) {
        (HitKind::Finding, Some(id), _) => address::review(id),
        (_, Some(id), _) => address::receipt(id),
        (HitKind::Prompt | HitKind::Reply | HitKind::Note, _, Some(step)) => {
            format!(
                "{}#{}",
                address::timeline(&hit.run, step + 10),
                address::anchor(hit.kind, hit.at)
            )
        }
        (_, _, Some(step)) => address::step(&hit.run, step),
        (_, _, None) => address::run(&hit.run),
    }
}
