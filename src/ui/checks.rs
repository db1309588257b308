//! Formats checks and receipts as single lines and table rows.

use std::collections::BTreeMap;

use belay_evidence::freshness::{CheckState, Freshness};
use belay_evidence::receipt::Source;
use belay_evidence::receipt::StoredReceipt;
use belay_evidence::receipt::documents::Outcome;
use belay_evidence::receipt::documents::ResultDocument;
use belay_evidence::test_history::TestChanges;
use belay_records::internal::text::{list_within, one_line};
use belay_records::{IndicatorState, ReceiptId, RouteKind};
use belay_runs::verify::Verification;

use super::{Cell, Paint, Table, Tone};

const TESTS_LISTED: usize = 10;

pub fn add_states(table: &mut Table, paint: Paint, checks: &[Freshness]) {
    for check in checks {
        table.row([paint.tone(Tone::Strong, &check.name), state(paint, check)]);
    }
}

/// Adds a row about the changes to `belay.toml` that wait for a person's approval.
pub fn add_unapproved(table: &mut Table, paint: Paint, changes: &[impl ToString]) {
    if !changes.is_empty() {
        let changes = list_within(changes, 3, 60);
        let message = format!("an agent {changes}; that counts once a person runs `belay approve`");
        table.row([paint.tone(Tone::Warn, "waiting"), paint.prose(message)]);
    }
}

pub fn state(paint: Paint, check: &Freshness) -> Cell {
    paint.tone(tone_of(check), &check.summary)
}

/// The colour of a check's state. Lost tests spoil a pass, and known failures are no alarm.
pub fn tone_of(check: &Freshness) -> Tone {
    match check.state {
        CheckState::Passed if check.tests.has_losses() => Tone::Warn,
        CheckState::Failed if check.tests.only_known => Tone::Warn,
        CheckState::Passed => Tone::Good,
        CheckState::Failed | CheckState::Flaky => Tone::Bad,
        CheckState::Stale | CheckState::NeverRun => Tone::Warn,
    }
}

pub fn outcome_tone(outcome: Outcome) -> Tone {
    if outcome == Outcome::Passed {
        Tone::Good
    } else {
        Tone::Bad
    }
}

pub fn indicator_state(state: IndicatorState) -> (Tone, &'static str) {
    match state {
        IndicatorState::Verified => (Tone::Good, "verified"),
        IndicatorState::Mismatch => (Tone::Bad, "mismatch"),
        IndicatorState::Unavailable => (Tone::Warn, "unavailable"),
        IndicatorState::NotChecked => (Tone::Faint, "not checked"),
    }
}

/// The last line of a verification: its worst finding, or that it passed.
pub fn conclusion(verification: &Verification) -> (Tone, String) {
    match verification.findings.first() {
        Some(gravest) => (Tone::Bad, format!("Failed: {}.", gravest.code.words())),
        None if verification.authenticated => {
            (Tone::Good, "Verified and authenticated.".to_owned())
        }
        None => (
            Tone::Warn,
            "Verified: consistent, not authenticated.".to_owned(),
        ),
    }
}

pub fn outcome(paint: Paint, outcome: Outcome) -> Cell {
    paint.tone(outcome_tone(outcome), outcome.words())
}

/// The first 12 characters of a receipt's id, which are enough to name it.
pub fn short_id(paint: Paint, id: &ReceiptId) -> Cell {
    paint.tone(Tone::Faint, format!("{id:.12}"))
}

/// A receipt's outcome and id: `failed · 1 of 9 tests · 2.1 s · run:1a2b3c4d`.
pub fn result(paint: Paint, stored: &StoredReceipt) -> Cell {
    Cell::join(
        [
            ending(paint, stored),
            short_id(paint, &stored.receipt.run_id),
        ],
        " · ",
    )
}

/// Like [`result`], without the id.
pub fn ending(paint: Paint, stored: &StoredReceipt) -> Cell {
    let summary = &stored.summary;
    let mut parts = vec![outcome(paint, summary.outcome)];
    parts.extend(
        summary
            .news()
            .into_iter()
            .chain(summary.detail())
            .map(|detail| paint.plain(detail)),
    );
    parts.push(paint.plain(format!("{:.1} s", summary.millis as f64 / 1e3)));

    Cell::join(parts, " · ")
}

/// The name of the receipt's check, or else the start of its command.
pub fn title(stored: &StoredReceipt) -> String {
    let name = stored.summary.check.as_ref().map(ToString::to_string);
    name.unwrap_or_else(|| one_line(&stored.summary.command, 30))
}

/// A receipt's cells in the log: what was run, and how it ended.
pub fn receipt_row(paint: Paint, stored: &StoredReceipt) -> [Cell; 2] {
    match stored.receipt.route.kind {
        _ if stored.summary.source == Source::Baseline => [
            paint.plain(format!("baseline {}", title(stored))),
            result(paint, stored),
        ],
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

/// Adds a row for each of the first few `ids`, under `label`, and one for its message.
pub fn add_tests(
    table: &mut Table,
    paint: Paint,
    (tone, label): (Tone, &str),
    ids: impl ExactSizeIterator<Item: AsRef<str>>,
    messages: &BTreeMap<String, String>,
) {
    let more = ids.len().saturating_sub(TESTS_LISTED);
    for id in ids.take(TESTS_LISTED) {
        table.row([paint.tone(tone, label), paint.plain(id.as_ref())]);
        if let Some(message) = messages
            .get(id.as_ref())
            .filter(|message| !message.is_empty())
        {
            table.row([
                Cell::default(),
                paint.tone(Tone::Faint, format!("  {}", one_line(message, 160))),
            ]);
        }
    }
    if more > 0 {
        table.row([
            Cell::default(),
            paint.tone(Tone::Faint, format!("and {more} more")),
        ]);
    }
}

/// Adds the tests of `stored` that need attention, the new failures first.
pub fn add_test_changes(
    table: &mut Table,
    paint: Paint,
    stored: &StoredReceipt,
    result: Option<&ResultDocument>,
    changes: &TestChanges,
) {
    let none = &BTreeMap::new();
    let messages = result.map_or(none, |result| &result.messages);
    let is_baseline = changes
        .baseline
        .iter()
        .any(|baseline| baseline.receipt == stored.receipt.run_id);
    let is_compared = changes.tells_new() && !is_baseline;
    if is_compared {
        add_tests(
            table,
            paint,
            (Tone::Bad, "new"),
            changes.new.iter(),
            messages,
        );
    } else {
        let failures = result.map(ResultDocument::failures).unwrap_or_default();
        add_tests(
            table,
            paint,
            (Tone::Bad, "failed"),
            failures.iter(),
            messages,
        );
    }
    add_tests(
        table,
        paint,
        (Tone::Bad, "lost"),
        changes.describe_losses().iter(),
        none,
    );
    if is_compared {
        add_tests(
            table,
            paint,
            (Tone::Warn, "flaky"),
            changes.flaky.iter(),
            messages,
        );
        add_tests(
            table,
            paint,
            (Tone::Good, "fixed"),
            changes.fixed.iter(),
            none,
        );
        let known = changes
            .known
            .iter()
            .map(|id| format!("{id} (also failed {})", changes.when_known()));
        add_tests(table, paint, (Tone::Faint, "known"), known, none);
    }
    if let Some(why) = result.and_then(|result| result.incomplete) {
        table.row([
            paint.tone(Tone::Warn, "note"),
            paint.plain(format!(
                "{}, so the list of tests is incomplete",
                why.words()
            )),
        ]);
    }
}

/// A receipt's remarks and what it failed to capture, each with a label.
pub fn caveats(stored: &StoredReceipt) -> impl Iterator<Item = (&'static str, &String)> {
    let missing = stored
        .receipt
        .capture
        .missing
        .iter()
        .filter(|missing| !missing.starts_with("execution"));
    stored
        .summary
        .remarks
        .iter()
        .map(|remark| ("note", remark))
        .chain(missing.map(|missing| ("partial", missing)))
}

pub fn add_caveats(table: &mut Table, paint: Paint, stored: &StoredReceipt) {
    for (label, text) in caveats(stored) {
        table.row([paint.tone(Tone::Warn, label), paint.plain(text)]);
    }
}
