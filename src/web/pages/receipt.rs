//! The page of one receipt: its five verification indicators, its tests and its output.

use std::io::{self, Write};
use std::ops::Range;

use belay_evidence::freshness;
use belay_evidence::junit::TestStatus;
use belay_evidence::receipt::ReceiptSummary;
use belay_evidence::receipt::Source;
use belay_evidence::receipt::documents::ResultDocument;
use belay_evidence::receipt::{self, StoredReceipt};
use belay_evidence::test_history::TestChanges;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_history::turns;
use belay_history::{current, open};
use belay_records::Indicators;
use belay_records::internal::text::count;
use belay_runs::report;
use belay_store::Mark;
use maud::{Markup, html};

use crate::failure::{Failure, Outcome};
use crate::ui::{Tone, checks};
use crate::web::address::{self, RUNS};
use crate::web::ansi::coloured;
use crate::web::layout::Page;
use crate::web::parts::{
    badge, capitalize, class, clock, facts, notice, pager, prose, run_breadcrumbs, scrolling,
    tone_icon,
};
use crate::web::parts::{belay_for, command};
use crate::web::request::PageRequest;

/// The most tests that are listed for each status.
const TESTS_LISTED: usize = 500;
/// The bytes of output on one page.
const PAGE: usize = 128 << 10;
/// How many more bytes a page may take to reach the end of its last line.
const OVERHANG: usize = 4 << 10;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let here = request.repo()?;
    let id = request.required::<String>("id")?;
    let stored = receipt::by_id(&here, &id)?;
    let receipt = &stored.receipt;
    let summary = &stored.summary;
    let repo = open::at_run(&here, &summary.run)?;
    let title = checks::title(&stored);
    let error_notice = |what: &str, failure: Failure| {
        notice(
            Tone::Bad,
            prose(format!("{what}: {}. {}", failure.message, failure.hint)),
        )
    };
    let verified = match report::verify_quietly(&repo, receipt.run_id.as_str().as_ref()) {
        Ok(verification) => {
            html! { @for receipt in &verification.receipts { (indicators(&receipt.checks)) } }
        }
        Err(error) => error_notice("It could not be verified", error.into()),
    };
    // A pass from an hour ago must not read as the state of the check.
    let is_checked_out = current::checked_out_run(&repo)?.run.as_ref() == Some(&summary.run);
    let name = summary.check.as_ref().filter(|_| is_checked_out);
    let now = name.and_then(|name| freshness::freshness_of(&repo, name.as_str()).ok()?);
    let tested = match receipt::result_of(&repo, &stored) {
        Ok(Some(result)) => tests(
            &result,
            &freshness::changes_of_receipt(&repo, &stored, now.as_ref()),
        ),
        Ok(None) => html! {},
        Err(error) => error_notice("Its tests cannot be read", error.into()),
    };
    let mut rows = vec![
        ("command", html! { code { (summary.command) } }),
        (
            "ran",
            html! { "on " a href=(address::step(&summary.run, summary.step)) { "step " (summary.step) } ", at " (clock(summary.at)) },
        ),
        ("id", html! { code { (receipt.run_id) } }),
    ];
    if let Some(now) = now {
        rows.insert(2, ("the check now", html! { span class=(class(checks::tone_of(&now))) { (tone_icon(checks::tone_of(&now))) } " " (prose(now.summary)) }));
    }
    let body = html! {
        (run_breadcrumbs(&summary.run))
        div.heading {
            div {
                h1 { (title) " " (badge(checks::outcome_tone(summary.outcome), summary.outcome.words())) }
                p.lead { @for detail in summary.news().into_iter().chain(summary.detail()) { (detail) " · " } (format!("{:.1} s", summary.millis as f64 / 1e3)) }
            }
        }
        @for (label, text) in checks::caveats(&stored) { (notice(Tone::Warn, format!("{}: {text}", capitalize(label)))) }
        div.card { (facts(rows)) }
        @if summary.outcome.is_failure() && summary.source != Source::Baseline { (way_back(&repo, summary).unwrap_or_default()) }
        (tested)
        section { h2 { "Verified just now, against the worktree" } (verified) }
        (output(&repo, &stored, request.optional("page")?).unwrap_or_else(|error| error_notice("Its output cannot be shown", error.into())))
    };
    Ok(Page::new(RUNS, format!("Receipt of {title}"), body))
}

/// What changed since the checks last passed, and the commands that take it back.
fn way_back(repo: &Repo, failed: &ReceiptSummary) -> belay_history::Result<Markup> {
    let run = current::current_run(repo)?;
    let green = repo
        .store()
        .marked_between(run.id, Mark::Green, 1, failed.step)?
        .into_iter()
        .max();
    let turn = turns::of_step(repo, &run, &steps::numbered(repo, &run, failed.step)?)?;
    let belay = belay_for(repo, &run.slug);
    let diff = address::of_run(address::DIFF, &run.slug);
    Ok(html! {
        section.card {
            h2 { "The way back" }
            @if let Some(green) = green {
                p {
                    "Every check passed at " a href=(address::step(&run.slug, green)) { "step " (green) } ". "
                    a href=(address::with(&address::with(&diff, "from", green), "to", failed.step)) { "See what changed since" } ", or "
                    a href=(address::with(&address::of_run(address::REWIND, &run.slug), "step", green)) { "preview a rewind" } "."
                }
            } @else {
                p { "No earlier step of this run is known to pass. " a href=(diff) { "See all its changes" } "." }
            }
            @if let Some(turn) = turn {
                p { "It failed on the files that turn " (turn) " left. This takes that turn back:" }
                (command(format!("{belay} undo {turn}")))
            }
            @if let Some(name) = &failed.check {
                p { "This finds the step that broke it:" }
                (command(format!("{belay} bisect {name}")))
            }
        }
    })
}

pub fn indicators(indicators: &Indicators) -> Markup {
    html! {
        ul.indicators {
            @for (name, indicator) in indicators.each() {
                @let (tone, state) = checks::indicator_state(indicator.state);
                li.card { b { (capitalize(name.as_str())) } (badge(tone, state)) p.faint { (prose(&indicator.note)) } }
            }
        }
    }
}

/// The tests in groups, with what is new first and open.
fn tests(result: &ResultDocument, changes: &TestChanges) -> Markup {
    let with = |status| {
        let tests = result.tests.iter().filter(|test| test.status == status);
        Vec::from_iter(tests.map(|test| test.name.as_str()))
    };
    let mut failed = with(TestStatus::Failed);
    failed.retain(|id| {
        changes
            .known
            .binary_search_by_key(id, String::as_str)
            .is_err()
    });
    let losses = changes.describe_losses();
    let [lost, known, fixed] = [&losses, &changes.known, &changes.fixed]
        .map(|ids| Vec::from_iter(ids.iter().map(String::as_str)));
    let groups = [
        (
            if changes.tells_new() {
                "newly failed"
            } else {
                "failed"
            }
            .to_owned(),
            Tone::Bad,
            failed,
        ),
        ("lost".to_owned(), Tone::Bad, lost),
        (
            format!("also failed {}", changes.when_known()),
            Tone::Warn,
            known,
        ),
        ("fixed".to_owned(), Tone::Good, fixed),
        ("skipped".to_owned(), Tone::Warn, with(TestStatus::Skipped)),
        ("passed".to_owned(), Tone::Good, with(TestStatus::Passed)),
    ];
    let first = groups.iter().position(|(.., names)| !names.is_empty());
    html! {
        @if first.is_some() {
            section.card {
                h2 { (count(result.total().max(result.tests.len()), "test")) }
                @if let Some(why) = result.incomplete { p.faint { "The list is incomplete: " (why.words()) "." } }
                @for (position, (label, tone, names)) in groups.iter().enumerate() {
                    @if !names.is_empty() {
                        details.tests open[position < 2 || position == 2 && first == Some(2)] {
                            summary { (badge(*tone, format!("{} {label}", names.len()))) }
                            ul {
                                @for name in names.iter().take(TESTS_LISTED) { li { code { (name) } @if let Some(message) = result.messages.get(*name) { p.faint { (message) } } } }
                                @if names.len() > TESTS_LISTED { li.faint { "and " (names.len() - TESTS_LISTED) " more" } }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Renders one page of the output: by default the last, where a test runner sums up.
fn output(
    repo: &Repo,
    stored: &StoredReceipt,
    page: Option<usize>,
) -> belay_evidence::Result<Markup> {
    let size = stored
        .receipt
        .artifacts
        .get("output")
        .map_or(0, |output| output.size as usize);
    let pages = size.div_ceil(PAGE).max(1);
    let page = page.unwrap_or(pages).clamp(1, pages);
    // Counted from the end, so that the last page is a full one.
    let end = size - (pages - page) * PAGE;
    let start = end.saturating_sub(PAGE);
    let mut window = Window {
        wanted: start..end + OVERHANG,
        written: 0,
        bytes: Vec::new(),
    };
    receipt::write_output(repo, &stored.receipt, &mut window)?;
    let line_start = |at: usize| {
        let rest = window
            .bytes
            .get(at..)
            .unwrap_or_default()
            .iter()
            .take(OVERHANG);
        (at + rest
            .copied()
            .position(|byte| byte == b'\n')
            .map_or(0, |length| length + 1))
        .min(window.bytes.len())
    };
    let shown = window
        .bytes
        .get(if start == 0 { 0 } else { line_start(0) }..line_start(end - start))
        .unwrap_or_default();
    let at = |page: usize| {
        address::with(&address::receipt(&stored.receipt.run_id), "page", page) + "#output"
    };
    let links = [
        ("First", (page > 2).then(|| at(1))),
        ("← Earlier", (page > 1).then(|| at(page - 1))),
        ("Later →", (page < pages).then(|| at(page + 1))),
    ];
    Ok(html! {
        section #output {
            header { h2 { "Output" @if pages > 1 { ", page " (page) " of " (pages) } } (pager(links)) }
            @if size == 0 { p.faint { "There is none." } } @else { (scrolling("Output", coloured(shown))) }
        }
    })
}

/// Keeps the `wanted` bytes of what is written to it.
struct Window {
    wanted: Range<usize>,
    written: usize,
    bytes: Vec<u8>,
}

impl Write for Window {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let [start, end] = [self.wanted.start, self.wanted.end]
            .map(|at| at.saturating_sub(self.written).min(bytes.len()));
        self.bytes.extend(&bytes[start..end]);
        self.written += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
