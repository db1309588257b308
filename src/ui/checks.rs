//! Checks and receipts in a line.

use belay_records::{ReceiptId, RouteKind};
use belay_runs::text::one_line;
use belay_runs::{CheckState, Freshness, Outcome, Stored, Test, TestStatus};

use super::{Cell, Paint, Table, Tone};

const TESTS_LISTED: usize = 10;

pub fn add_states(table: &mut Table, paint: Paint, checks: &[Freshness]) {
    for check in checks {
        table.row([paint.tone(Tone::Strong, &check.name), state(paint, check)]);
    }
}

pub fn state(paint: Paint, check: &Freshness) -> Cell {
    let tone = match check.state {
        CheckState::Passed => Tone::Good,
        CheckState::Failed | CheckState::Flaky => Tone::Bad,
        CheckState::Stale | CheckState::NeverRun => Tone::Warn,
    };
    paint.tone(tone, &check.summary)
}

pub fn outcome(paint: Paint, outcome: Outcome) -> Cell {
    let tone = if outcome == Outcome::Passed {
        Tone::Good
    } else {
        Tone::Bad
    };
    paint.tone(tone, outcome.words())
}

/// Enough of an id to name it.
pub fn short_id(paint: Paint, id: &ReceiptId) -> Cell {
    paint.tone(Tone::Faint, format!("{id:.12}"))
}

/// `failed · 1 of 9 tests · 2.1 s · run:1a2b3c4d`
pub fn result(paint: Paint, stored: &Stored) -> Cell {
    Cell::join(
        [
            ending(paint, stored),
            short_id(paint, &stored.receipt.run_id),
        ],
        " · ",
    )
}

pub fn ending(paint: Paint, stored: &Stored) -> Cell {
    let summary = &stored.summary;
    let mut parts = vec![outcome(paint, summary.outcome)];
    parts.extend(summary.detail().map(|detail| paint.plain(detail)));
    parts.push(paint.plain(format!("{:.1} s", summary.millis as f64 / 1e3)));

    Cell::join(parts, " · ")
}

pub fn title(stored: &Stored) -> String {
    let name = stored.summary.check.as_ref().map(ToString::to_string);
    name.unwrap_or_else(|| one_line(&stored.summary.command, 30))
}

/// What was run, and how it ended.
pub fn receipt_row(paint: Paint, stored: &Stored) -> [Cell; 2] {
    match stored.receipt.route.kind {
        RouteKind::Impact => {
            let found = paint.plain(one_line(&stored.summary.remarks.join("; "), 100));
            [paint.plain(format!("bisect {}", title(stored))), found]
        }
        _ => [
            paint.plain(format!("check {}", title(stored))),
            result(paint, stored),
        ],
    }
}

pub fn add_failed_tests(table: &mut Table, paint: Paint, tests: &[Test]) {
    let failed: Vec<_> = tests
        .iter()
        .filter(|test| test.status == TestStatus::Failed)
        .collect();
    for test in failed.iter().take(TESTS_LISTED) {
        table.row([paint.tone(Tone::Bad, "failed"), paint.plain(&test.name)]);
    }
    if let more @ 1.. = failed.len().saturating_sub(TESTS_LISTED) {
        table.row([
            Cell::default(),
            paint.tone(Tone::Faint, format!("and {more} more")),
        ]);
    }
}

/// What a receipt lacks, and what else is worth knowing about it.
pub fn add_caveats(table: &mut Table, paint: Paint, stored: &Stored) {
    for remark in &stored.summary.remarks {
        table.row([paint.tone(Tone::Warn, "note"), paint.plain(remark)]);
    }
    let missing = stored.receipt.capture.missing.iter();
    for missing in missing.filter(|missing| !missing.starts_with("execution")) {
        table.row([paint.tone(Tone::Warn, "partial"), paint.plain(missing)]);
    }
}
