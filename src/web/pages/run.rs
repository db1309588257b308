//! The page of one run: its present state and its history.

use belay_control::Controller;
use belay_history::current;
use belay_history::drift::Drift;
use belay_history::lifecycle::State;
use belay_history::notes::Note;
use belay_history::repo::Repo;
use belay_history::step::Reason;
use belay_history::usage::{self, meter};
use belay_records::Slug;
use belay_records::internal::text::{count, one_line};
use belay_runs::status::{self, Status};
use maud::{Markup, html};

use super::{feed, runs, strip, timeline};
use crate::advice::Advice;
use crate::failure::{Failure, Outcome};
use crate::ui::checks::tone_of;
use crate::ui::cost;
use crate::ui::hooks::Hooks;
use crate::ui::{Tone, review};
use crate::web::address::{self, RUNS};
use crate::web::layout::Page;
use crate::web::parts::{ago, class, notice, pager, prose, skipped, tone_icon};
use crate::web::request::PageRequest;

/// The number of steps on one page.
const PAGE_SIZE: u32 = 100;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let (slug, repo) = request.run()?;
    meter::catch_up(&repo);
    let summary = status::run_summary(&repo)?;
    let run = current::current_run(&repo)?;
    let spent = cost::of_total(&usage::total_of(&repo, &run)?);
    let timeline = belay_runs::timeline::timeline(&repo, request.optional("until")?, PAGE_SIZE)?;
    let steps = &timeline.log.steps;
    let last = timeline.last;
    let [first, until] =
        [steps.first(), steps.last()].map(|step| step.map_or(last, |step| step.number));
    let sizes = request.state.sizes.of(&repo, steps);
    let links = || {
        let newer = || {
            if until + PAGE_SIZE < last {
                address::timeline(&slug, until + PAGE_SIZE)
            } else {
                address::run(&slug)
            }
        };
        pager([
            (
                "← Older",
                (first > 1).then(|| address::timeline(&slug, first - 1)),
            ),
            ("Newer →", (until < last).then(newer)),
        ])
    };
    let has_snapshots = !belay_history::steps::is_imported(&repo, &run)?;
    let path = request.text("path");
    let filtered = path
        .map(|path| timeline::of_path(&repo, run, path))
        .transpose()?;
    // The history is still shown when the worktree cannot be read.
    let state = if has_snapshots {
        present_state(request, repo, &slug, summary.state)
    } else {
        Ok((html! { p.faint { (crate::ui::steps::NO_SNAPSHOT) } }, None))
    };
    let (evidence, next_action) = state.unwrap_or_else(|failure| {
        (
            notice(
                Tone::Bad,
                prose(format!("Unknown: {}. {}", failure.message, failure.hint)),
            ),
            None,
        )
    });
    let body = html! {
        div.heading {
            div {
                h1 { (slug) " " (runs::state(summary.state)) }
                @if let Some(title) = summary.title() { p.lead { (one_line(title, 300)) } }
                p.faint {
                    @if let Some(branch) = &summary.branch { "on " code { (branch) } " · " }
                    (count(last as usize, "step")) @if let Some(spent) = spent { " · " (spent) } " · updated " (ago(summary.updated_at))
                }
            }
            div.actions {
                @if has_snapshots {
                    a.button href=(address::of_run(address::DIFF, &slug)) { "All changes" }
                    a.button href=(address::of_run(address::REPORT, &slug)) { "Report" }
                }
            }
        }
        @for gap in Hooks::around(&request.state.root).gaps() { (notice(Tone::Bad, prose(gap))) }
        @if let Some(next_action) = next_action { section.card.item aria-label="Who acts next" { (next_action) } }
        section.card {
            header { h2 { "Steps " (first) " to " (until) } (links()) }
            (strip::draw(&slug, &timeline, &sizes))
        }
        div.columns {
            div.side {
                section.card.first { h2 { "Evidence" } (evidence) }
                @if has_snapshots { section.card { h2 { "Compare two steps" } (compare(&slug, None, Some(until.to_string().as_str()))) } }
                section.card { h2 { "Notes" } (notes(&slug, &timeline.notes)) }
            }
            section.card.main { header {
                    h2 { "Timeline" }
                    form.fields action=(address::RUN) {
                        input type="hidden" name="run" value=(slug);
                        label { "Only this file or folder" input #path name="path" value=[path] placeholder="src/lib.rs"; }
                        button { "Filter" }
                    }
                }
                @if timeline.is_cut { (notice(Tone::Warn, prose("These steps have more prompts, notes or checks than are shown. `belay log` has them all."))) } @if let Some(step) = timeline.log.thinned { (notice(Tone::Warn, prose(crate::ui::steps::thinned_up_to(step)))) } @if let Some(filtered) = filtered {
                    (filtered)
                } @else {
                    (timeline::list(&slug, &timeline, &sizes))
                    (links())
                } }
        }
    };
    Ok(Page::new(RUNS, &slug, body).live_if(until == last))
}

/// Renders the state of the run's checks and review, and for an open run who acts next.
fn present_state(
    request: &PageRequest,
    repo: Repo,
    slug: &Slug,
    state: State,
) -> Outcome<(Markup, Option<Markup>)> {
    let is_here = current::checked_out_run(&repo)?.run.as_ref() == Some(slug);
    let (status, scan) = is_here
        .then(|| status::status(&repo, repo.root()))
        .transpose()?
        .unzip();
    let evidence = status.as_ref().map_or_else(
        || html! { p.faint { "Its files are not checked out now. The strip and the " a href=(address::of_run(address::REPORT, slug)) { "report" } " say how it stood." } },
        evidence,
    );
    let next_action = (state == State::Open).then(|| match Controller::new(repo, Advice::in_full).and_then(|controller| belay_control::row_of_run(&controller, slug, scan)) {
        Ok((row, bounds)) => html! { h2 { (crate::ui::feed::heading(row.view.next_actor)) } (feed::next_action(request, &row, &bounds)) },
        Err(error) => notice(Tone::Bad, prose(format!("Who acts next is unknown: {}", Failure::from(error).message))),
    });
    Ok((evidence, next_action))
}

fn evidence(status: &Status) -> Markup {
    let line = |tone, name: &str, link: Option<String>, summary: &str| {
        html! {
            li {
                span class=(class(tone)) { (tone_icon(tone)) }
                div {
                    @if let Some(link) = link { a.name href=(link) { (name) } } @else { b { (name) } }
                    div.faint { (prose(summary)) }
                }
            }
        }
    };
    let unrecorded = address::with(
        &address::of_run(address::DIFF, &status.summary.run),
        "from",
        "last",
    );
    html! {
        ul.evidence {
            @for check in &status.checks { (line(tone_of(check), check.name.as_str(), check.receipt.as_ref().map(address::receipt), &check.summary)) }
            @if status.checks.is_empty() { (line(Tone::Faint, "No check", None, "Declare one in `belay.toml`, or let `belay init` find it.")) }
            @if let Some(state) = &status.review {
                (line(review::tone(state.fresh_verdict()), "review", state.id.as_ref().map(address::review), &state.summary))
            } @else {
                (line(Tone::Faint, "No review", None, "`belay review` has several models judge the change."))
            }
            @if status.drift == Drift::Diverged {
                (line(Tone::Warn, "Changed since the last step", (!status.unrecorded.is_empty()).then_some(unrecorded), &Reason::explain_all(&status.reasons)))
            }
            @for report in &status.commands { (line(Tone::Warn, "command", None, &report.describe(80))) }
        }
        (skipped(&status.skipped))
    }
}

/// The form that chooses two steps to compare.
pub fn compare(slug: &Slug, from: Option<&str>, to: Option<&str>) -> Markup {
    html! {
        form.fields action=(address::DIFF) {
            input type="hidden" name="run" value=(slug);
            label { "From" input #from name="from" value=[from] placeholder="start" size="6"; }
            label { "To" input #to name="to" value=[to] placeholder="now" size="6"; }
            button { "Compare" }
        }
    }
}

fn notes(slug: &Slug, notes: &[Note]) -> Markup {
    html! {
        @if notes.is_empty() { p.faint { (prose("`belay note` keeps decisions and dead ends for whoever comes next.")) } }
        ul.notes {
            @for note in notes.iter().rev() {
                li { (timeline::text(&note.text)) a.faint href=(address::timeline(slug, note.step.max(1))) { "at step " (note.step) } }
            }
        }
    }
}
