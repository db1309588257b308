//! The archive page: the closed runs that this clone has bundles of.

use belay_council::Usd;
use belay_evidence::receipt::documents::Outcome as Ending;
use belay_records::internal::text::{count, one_line};
use belay_runs::report::archive::{self, BundleSummary};
use maud::{Markup, html};

use crate::failure::Outcome;
use crate::ui::Tone;
use crate::web::address::{self, ARCHIVE, BUNDLE};
use crate::web::layout::Page;
use crate::web::parts::{badge, bar, empty, list_pager, scrolling, verdicts};
use crate::web::request::PageRequest;

/// The number of runs on one page, in its table and its charts.
const PAGE_SIZE: usize = 40;

pub fn page(request: &PageRequest) -> Outcome<Page> {
    let all = archive::bundle_summaries(&request.repo()?)?;
    let skip = request.skip()?;
    let shown = Vec::from_iter(all.iter().skip(skip).take(PAGE_SIZE));
    let rounds = |bundle: &BundleSummary| {
        let number = bundle.code_rounds().len();
        let verdict = bundle.code_rounds().last()?;
        Some(Column {
            value: number as f64,
            tooltip: format!("{}, ending in {verdict}", count(number, "round")),
            is_hollow: !bundle.has_converged(),
        })
    };
    let cost = |bundle: &BundleSummary| {
        bundle.cost.map(|cost| Column {
            value: cost.into(),
            tooltip: cost.to_string(),
            is_hollow: false,
        })
    };
    let body = html! {
        div.heading { div { h1 { "Archive" } p.lead { "Closed runs, by their own account. Open one to have it verified." } } }
        @if all.is_empty() {
            (empty("No run has been closed yet", "Closing a run commits one file to `runs/archive`, which shows here in every clone.", &["belay close"]))
        } @else {
            (figures(&all))
            div.pair {
                (chart("Rounds to converge", "A hollow bar had no PASS for what it closed.", &shown, rounds, |most| most.to_string()))
                (chart("Cost over time", "What the models' calls cost, where that is known.", &shown, cost, crate::ui::feed::dollars))
            }
            div.card.flush { (scrolling("Closed runs", table(&shown))) }
            (list_pager(ARCHIVE, skip, PAGE_SIZE, all.len() > skip + PAGE_SIZE))
        }
    };
    Ok(Page::new(ARCHIVE, "Archive", body))
}

fn day(bundle: &BundleSummary) -> String {
    match bundle.summary.updated_at {
        at if at == jiff::Timestamp::UNIX_EPOCH => "–".to_owned(),
        at => at
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .date()
            .to_string(),
    }
}

fn figures(all: &[BundleSummary]) -> Markup {
    let reviewed = all
        .iter()
        .map(BundleSummary::code_rounds)
        .filter(|rounds| !rounds.is_empty());
    let mut converged = Vec::from_iter(
        all.iter()
            .filter(|bundle| bundle.has_converged())
            .map(|bundle| bundle.code_rounds().len()),
    );
    converged.sort_unstable();
    let median = converged
        .get(converged.len() / 2)
        .map(|upper| (converged[(converged.len() - 1) / 2] + upper) as f64 / 2.0);
    let costs = Vec::from_iter(all.iter().filter_map(|bundle| bundle.cost));
    let spent = (!costs.is_empty()).then(|| costs.iter().copied().sum::<Usd>().to_string());
    let figures = [
        (
            "Runs",
            Some(all.len().to_string()),
            format!(
                "{} closed by force",
                all.iter().filter(|bundle| bundle.is_forced).count()
            ),
        ),
        (
            "Median rounds to PASS",
            median.map(|median| median.to_string()),
            format!(
                "{} of {} reviewed got there",
                converged.len(),
                reviewed.count()
            ),
        ),
        (
            "Cost",
            spent,
            format!("known for {}", count(costs.len(), "run")),
        ),
    ];
    html! { ul.figures { @for (label, figure, remark) in figures { li.card { span.faint { (label) } b { (figure.as_deref().unwrap_or("–")) } span.faint { (remark) } } } } }
}

struct Column {
    value: f64,
    tooltip: String,
    is_hollow: bool,
}

/// Draws a bar for each run, the oldest on the left. The table has the same figures as text.
fn chart(
    title: &str,
    remark: &str,
    runs: &[&BundleSummary],
    column: impl Fn(&BundleSummary) -> Option<Column>,
    scale: impl Fn(f64) -> String,
) -> Markup {
    let columns = Vec::from_iter(
        runs.iter()
            .rev()
            .filter_map(|bundle| Some((*bundle, column(bundle)?))),
    );
    let most = columns
        .iter()
        .map(|(_, column)| column.value)
        .fold(0.0, f64::max);
    html! {
        section.card {
            h2 { (title) }
            @if let Some(((first, _), (last, _))) = columns.first().zip(columns.last()) {
                div.chart aria-hidden="true" {
                    span.most { (scale(most)) }
                    div.bars {
                        @for (bundle, column) in &columns {
                            a href=(address::of_run(BUNDLE, &bundle.summary.run)) tabindex="-1" title={ (bundle.summary.run) ", " (day(bundle)) ": " (column.tooltip) } {
                                svg.bar { (bar(if column.is_hollow { "hollow" } else { "solid" }, 0.0, (column.value / most).max(0.01))) }
                            }
                        }
                    }
                    div.axis { span { (day(first)) } span { (day(last)) } }
                }
                p.faint { (remark) }
            } @else {
                p.faint { "None of these runs says." }
            }
        }
    }
}

fn table(runs: &[&BundleSummary]) -> Markup {
    html! {
        table.list.stacked {
            thead { tr { th { "Run" } th { "Closed" } th { "Checks" } th { "Review of the code" } th.figure { "Cost" } } }
            tbody {
                @for bundle in runs {
                    @let summary = &bundle.summary;
                    @let passed = bundle.checks.iter().filter(|(name, ending)| *ending == Some(Ending::Passed) && !bundle.flaky.contains(name)).count();
                    tr {
                        td {
                            @if let Some(problem) = &summary.problem {
                                b { (summary.run) } " " (badge(Tone::Bad, "invalid")) div.faint { (one_line(problem, 200)) }
                            } @else {
                                a.name href=(address::of_run(BUNDLE, &summary.run)) { (summary.run) }
                            }
                        }
                        td.whole { (day(bundle)) }
                        td {
                            @match bundle.checks.len() {
                                0 => span.faint { "none" },
                                all => (badge(if passed < all { Tone::Bad } else if bundle.is_forced { Tone::Faint } else { Tone::Good }, if bundle.is_forced { format!("{passed} passed") } else { format!("{passed} of {all} passed") })),
                            }
                            @if bundle.is_forced { " " (badge(Tone::Warn, "forced")) }
                        }
                        td { @if bundle.code_rounds().is_empty() { span.faint { "none" } } @else if bundle.is_review_stale { (badge(Tone::Warn, format!("stale after {}", count(bundle.code_rounds().len(), "round")))) } @else { (verdicts(bundle.code_rounds())) }
                            @for role in &bundle.failed_roles { " " (badge(Tone::Bad, format!("{}: FAIL", one_line(role, 64)))) }
                        }
                        td.figure { @if let Some(cost) = bundle.cost { (cost) } @else { span.faint { "–" } } }
                    }
                }
            }
        }
    }
}
