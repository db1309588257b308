//! Renders a report, as a page or as a self-contained HTML file.

use belay_history::overview;
use belay_records::Slug;
use belay_records::internal::text::count;
use belay_runs::inspect::Size;
use belay_runs::report::file::REPORT_MARK;
use belay_runs::report::{self, CheckReport, Extras, Report, closed};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{receipt, review};
use crate::failure::Outcome;
use crate::ui::report::{
    TESTS_LISTED, check_state, round_caveat, stage_caveat, summary_parts, verification,
};
use crate::ui::{self, Tone};
use crate::web::STYLE;
use crate::web::address::{self, ARCHIVE, RUNS};
use crate::web::ansi::coloured;
use crate::web::layout::{Page, finish};
use crate::web::parts::{
    badge, command, notice, prose, run_breadcrumbs, scrolling, size, verdicts,
};
use crate::web::patch::kind_letter;
use crate::web::request::PageRequest;

/// The page with the report on a recorded run.
pub fn of_run(request: &PageRequest) -> Outcome<Page> {
    let (slug, repo) = request.run()?;
    let report = report::report(&repo, Extras::default())?;
    Ok(Page::new(
        RUNS,
        format!("Report on {slug}"),
        html! { (run_breadcrumbs(&slug)) (body(&report)) (sharing(slug.as_str())) },
    ))
}

/// The page with the report on an archived bundle.
pub fn of_bundle(request: &PageRequest) -> Outcome<Page> {
    let (slug, repo): (Slug, _) = (request.required("run")?, request.repo()?);
    let report = closed::report_on_archived(&repo, &slug)?;
    let body = html! {
        nav.crumbs aria-label="Breadcrumb" {
            a href=(ARCHIVE) { "Archive" }
            @if overview::overview_of(&repo, &slug).is_ok() { " · " a href=(address::run(&slug)) { "Its steps" } }
        }
        (body(&report))
        (sharing(slug.as_str()))
    };
    Ok(Page::new(ARCHIVE, slug, body))
}

fn sharing(name: &str) -> Markup {
    html! {
        section.card {
            h2 { "Share it" }
            p.faint { "As one HTML file, or as Markdown for a pull request. Neither has prompts or output unless you ask." }
            (command(format!("belay report {name}")))
            (command(format!("belay report {name} --format markdown")))
        }
    }
}

/// The report as one HTML file, with its style inline and no script.
pub fn standalone_report(report: &Report) -> String {
    finish(html! {
        (DOCTYPE)
        (PreEscaped(REPORT_MARK))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (report.run) " · Belay report" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body {
                main {
                    (body(report))
                    p.faint { "Written by Belay " (env!("CARGO_PKG_VERSION")) ". A report is no proof: " code { "belay verify" } " checks a bundle in your own clone." }
                }
            }
        }
    }) + "\n"
}

fn body(report: &Report) -> Markup {
    html! {
        div.heading {
            div {
                h1 { (report.run) }
                @if let Some(goal) = &report.goal { p.lead { (goal) } }
                @if let Some(summary) = &report.summary { p.text { (summary) } }
                p.faint { (summary_parts(report).join(" · ")) }
            }
        }
        @if let Some((tone, verdict, remarks)) = verification(report) {
            (notice(tone, html! { p { b { (verdict) } } @for remark in remarks { p { (prose(remark)) } } }))
        }
        @for caveat in &report.caveats { (notice(Tone::Warn, caveat)) }
        section.card {
            h2 { "Evidence" }
            @if report.checks.is_empty() && report.reviews.is_empty() { p { (badge(Tone::Warn, "none")) " It has no declared check and no review." } }
            dl.facts {
                @for one in &report.checks { dt { "check " b { (one.name) } } dd { (check(one)) } }
                @for stage in &report.reviews {
                    dt { "review of " b { (stage.stage) } }
                    dd { (verdicts(&stage.rounds)) @if let Some(caveat) = stage_caveat(stage) { " " (badge(Tone::Warn, caveat)) } }
                }
            }
        }
        @for verified in report.verification.iter().flat_map(|verification| &verification.receipts) {
            section {
                h2 { "The receipt of " (verified.route.more.get("check").and_then(|name| name.as_str()).unwrap_or("a command")) }
                (receipt::indicators(&verified.checks))
            }
        }
        (files(report))
        @if !report.authors.is_empty() {
            section.card { h2 { "Who wrote the added lines" } p { (ui::why::shares(&report.authors)) } }
        }
        @if let Some(notes) = &report.notes { section.card { h2 { "Notes" } p.text { (notes.trim()) } } }
        @if !report.prompts.is_empty() {
            section.card { h2 { "Prompts" } ul.notes { @for (prompt, reply) in report.prompts.iter().zip(&report.replies) {
                li { p.text { (prompt) } @if let Some(reply) = reply { p.text.faint { (reply) } } }
            } } }
        }
        @if let Some(round) = &report.round {
            @let (tone, verdict) = ui::review::headline(round);
            div.heading.part {
                div {
                    h2 { "Review, round " (round.subject.round) " " (badge(tone, verdict)) }
                    p.faint { (ui::review::summary_parts(round).join(" · ")) @if let Some(caveat) = round_caveat(report) { " · " (caveat) } }
                }
            }
            (review::round(round))
        }
    }
}

fn check(check: &CheckReport) -> Markup {
    let ((tone, state), failed) = (check_state(check), &check.failed_tests);
    html! {
        p { (badge(tone, state)) @if check.summary != state { " " (prose(&check.summary)) } }
        p.faint { code { (check.command) } }
        @if !failed.is_empty() {
            ul.reasons {
                @for name in failed.iter().take(TESTS_LISTED) { li { code { (name) } } }
                @if failed.len() > TESTS_LISTED { li { "and " (failed.len() - TESTS_LISTED) " more" } }
            }
        }
        @if let Some(output) = &check.output { details { summary { "Output" } (scrolling("Output", coloured(output.as_bytes()))) } }
    }
}

fn files(report: &Report) -> Markup {
    html! {
        @if !report.files.is_empty() {
            section.card {
                h2 { (count(report.files_changed, "file")) " changed" }
                ul.changed {
                    @for file in &report.files {
                        li { (kind_letter(file.change)) code { (file.path) } (size(Size { added: file.added, removed: file.removed })) }
                    }
                    @if report.files_changed > report.files.len() { li.faint { "and " (report.files_changed - report.files.len()) " more" } }
                }
            }
        }
    }
}
