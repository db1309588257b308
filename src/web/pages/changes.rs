//! The pages for one step, for the diff between two, and for the preview of a rewind.

use belay_history::restore::{self, Restore};
use belay_history::step::Cause;
use belay_history::step_lookup;
use belay_history::step_ref::StepRef;
use belay_history::{current, prompts};
use belay_records::internal::text::count;
use belay_runs::inspect::{self, Point};
use belay_runs::status;
use belay_worktree::{ChangeKind, Selection};
use maud::html;

use super::run::compare;
use crate::failure::{Failure, Outcome};
use crate::ui::changes::{restoring, tone};
use crate::ui::{Tone, steps};
use crate::web::address::{self, DIFF, REWIND, RUNS};
use crate::web::layout::Page;
use crate::web::parts::{
    badge, belay_for, capitalize, class, command, empty, facts, notice, pager, prose,
    run_breadcrumbs, skipped,
};
use crate::web::patch::page_of;
use crate::web::request::PageRequest;

/// The most files that the preview of a rewind lists.
const LISTED: usize = 500;

pub fn step(request: &PageRequest) -> Outcome<Page> {
    let (slug, repo) = request.run()?;
    let name = request.required("step")?;
    let found = step_lookup::resolve(&repo, &current::current_run(&repo)?, &name)?;
    if found.cause == Cause::Imported {
        let prompt = prompts::prompt_of(&repo, &found)?.map(|prompt| prompt.text);
        let body = html! {
            (run_breadcrumbs(&slug))
            div.heading { div { h1 { "Step " (found.number) } p.lead { (steps::NO_SNAPSHOT) } } }
            div.card { (facts(steps::facts(&found, prompt.as_deref()))) }
        };
        return Ok(Page::new(
            RUNS,
            format!("Step {} of {slug}", found.number),
            body,
        ));
    }
    let (step, comparison) = inspect::show(&repo, &name)?;
    let number = step.number;
    let prompt = prompts::prompt_of(&repo, &step)?;
    let beside = |number: u32| {
        (1..=status::run_summary(&repo).ok()?.step)
            .contains(&number)
            .then(|| address::step(&slug, number))
    };
    let known = steps::facts(&step, None)
        .into_iter()
        .map(|(label, text)| (label, html! { (text) }));
    let prompt = prompt.map(|prompt| ("prompt", super::timeline::text(&prompt.text)));
    let body = html! {
        (run_breadcrumbs(&slug))
        div.heading {
            div {
                h1 { "Step " (number) @for mark in steps::marks(&step) { " " (badge(Tone::Warn, mark)) } }
                p.lead { (steps::label(&step, 200)) }
            }
            div.actions {
                (pager([("← Before", beside(number - 1)), ("After →", beside(number + 1))]))
                a.button href={ (address::timeline(&slug, number + 10)) "#step-" (number) } { "In the timeline" }
                a.button href=(address::with(&address::of_run(REWIND, &slug), "step", number)) { "Preview a rewind" }
            }
        }
        div.card { (facts(prompt.into_iter().chain(known))) }
        (skipped(&comparison.skipped()))
        @if comparison.changes.is_empty() { p.faint { "This step changed no file." } }
        (page_of(request, &repo, comparison, &address::step(&slug, number))?)
    };
    Ok(Page::new(RUNS, format!("Step {number} of {slug}"), body))
}

fn name(point: Point) -> String {
    match point {
        Point::Base => "the start".to_owned(),
        Point::Step(number) => format!("step {number}"),
        Point::Worktree => "the files as they are now".to_owned(),
    }
}

pub fn diff(request: &PageRequest) -> Outcome<Page> {
    let (slug, repo) = request.run()?;
    // The form shows `start` and `now` for the ends that are left out.
    let end = |field: &str, left_out: &str| match request.text(field) {
        Some(text) if text.eq_ignore_ascii_case(left_out) => Ok(None),
        _ => request.optional::<StepRef>(field),
    };
    let from = end("from", "start")?;
    let mut to = end("to", "now")?;
    let turn = request.optional::<StepRef>("turn")?;
    let from_turn = from
        .as_ref()
        .map(|from| inspect::turn(&repo, from))
        .transpose()?
        .flatten();
    let from = from_turn.map(|turn| turn.end().into()).or(from);
    // If the worktree holds another run, compare with the last step and not with its files.
    if turn.is_none() && current::checked_out_run(&repo)?.run.as_ref() != Some(&slug) {
        to.get_or_insert(StepRef::Last);
    }
    let comparison = inspect::diff(
        &repo,
        turn.or(from).as_ref(),
        to.as_ref(),
        &Selection::Everything,
    )?;
    let mut base = address::of_run(DIFF, &slug);
    let mut title = format!("From {} to {}", name(comparison.from), name(comparison.to));
    if let Some(turn) = comparison.turn {
        base = address::with(&base, "turn", turn);
        title = format!("The changes of turn {turn}");
    } else {
        for (field, point) in [("from", comparison.from), ("to", comparison.to)] {
            if let Point::Step(number) = point {
                base = address::with(&base, field, number);
            }
        }
    }
    let body = html! {
        (run_breadcrumbs(&slug))
        div.heading {
            div { h1 { (title) } p.lead { (count(comparison.changes.len(), "file")) " changed" } }
            (compare(&slug, request.text("from"), request.text("to")))
        }
        (skipped(&comparison.skipped()))
        @if comparison.changes.is_empty() { (empty("No difference", "Both have the same files. Give two other steps: a number, a turn, `start`, `now` or `last-green`.", &[])) }
        (page_of(request, &repo, comparison, &base)?)
    };
    Ok(Page::new(RUNS, title, body))
}

pub fn rewind(request: &PageRequest) -> Outcome<Page> {
    let ((slug, repo), number) = (request.run()?, request.required::<u32>("step")?);
    let restore = Restore::Rewind {
        to: number.into(),
        exact: false,
    };
    let belay = belay_for(&repo, &slug);
    let preview = match restore::plan_restore(&repo, &restore, Selection::Everything)
        .map_err(Failure::from)
    {
        Err(failure) if failure.is_not_found() => return Err(failure),
        Err(failure) => html! {
            (notice(Tone::Warn, html! { p { b { "A rewind would be refused. " } (prose(capitalize(&failure.message))) "." } p { (prose(&failure.hint)) } }))
            div.card { p { "This puts the step into a new worktree instead:" } (command(format!("{belay} fork {number} ../{slug}-at-{number}"))) }
        },
        Ok(plan) => {
            let mut changes = Vec::from_iter(plan.changes());
            let left = plan.left();
            changes.sort_by_key(|change| change.kind() != ChangeKind::Deleted);
            let lines = address::with(&address::of_run(DIFF, &slug), "from", number);
            html! {
                @if plan.keeps_upstream { (notice(Tone::Faint, "Other people's commits arrived since that step, and their changes stay.")) }
                @if changes.is_empty() {
                    (empty("Nothing to do", "A rewind to this step would change no file.", &[]))
                } @else {
                    div.card {
                        (command(format!("{belay} rewind {number}")))
                        p.faint { (prose("It takes a step first, so `belay rewind before-rewind` takes it back. HEAD and the index stay as they are.")) }
                    }
                }
                @if !changes.is_empty() || !left.is_empty() {
                    section.card {
                        header { h2 { "It would change " (count(changes.len(), "file")) } a href=(lines) { "See the changes since that step" } }
                        dl.facts {
                            @for change in changes.iter().take(LISTED) { dt class=(class(tone(change.kind()))) { (restoring(change.kind())) } dd { code { (change.path) } } }
                            @if changes.len() > LISTED { dt { "and" } dd { (changes.len() - LISTED) " more" } }
                            @for left in left.iter().take(LISTED) { dt { "leave" } dd { code { (left.path) } " " (left.reason.explanation()) } }
                            @if left.len() > LISTED { dt { "and leave" } dd { (left.len() - LISTED) " more" } }
                        }
                    }
                }
            }
        }
    };
    let title = format!("Rewind to step {number}");
    let body = html! {
        (run_breadcrumbs(&slug))
        div.heading {
            div { h1 { (title) } p.lead { "A preview. This page changes nothing." } }
            a.button href=(address::step(&slug, number)) { "See the step" }
        }
        @if current::checked_out_run(&repo)?.run.as_ref() != Some(&slug) {
            (notice(Tone::Warn, "This run's worktree now holds other work, and a rewind would change those files."))
        }
        (preview)
    };
    Ok(Page::new(RUNS, title, body))
}
