//! `show` for a test.

use std::io::Write;

use belay_evidence::receipt::Source;
use belay_evidence::test_history::one_test::{self, Seen, TestHistory, TestLookup, TestResult};
use belay_history::repo::Repo;
use belay_history::{current, steps, turns};
use belay_records::internal::text::{count, list_within, one_line};

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::time::short_clock;
use crate::ui::{Cell, Table, Tone};

/// The history of the test that `wanted` names in the current run, if there is one.
pub fn find(repo: &Repo, wanted: &str) -> Outcome<Option<TestHistory>> {
    let Ok(run) = current::current_run(repo) else {
        return Ok(None);
    };
    match one_test::history_of(repo, &run, wanted)? {
        TestLookup::Unknown => Ok(None),
        TestLookup::Found(history) => Ok(Some(history)),
        TestLookup::Ambiguous(ids) => {
            let message = format!(
                "{wanted} names {}: {}",
                count(ids.len(), "test"),
                list_within(&ids, 5, 100)
            );
            Err(Failure::new(
                ErrorCode::Usage,
                message,
                "Give more of its id.",
            ))
        }
    }
}

/// Prints a line for each change in the test's result, the latest first.
pub fn show(app: &mut App, repo: &Repo, history: &TestHistory) -> Outcome {
    let run = current::current_run(repo)?;
    let is_same = |one: &TestResult, next: &TestResult| {
        (one.status, &one.message) == (next.status, &next.message)
    };
    let mut rows = Vec::new();
    for results in history.results.chunk_by(is_same).rev() {
        let turn = turns::of_step(repo, &run, &steps::numbered(repo, &run, results[0].step)?)?;
        rows.push((results, turn));
    }
    app.print(history, |out, paint| {
        writeln!(out, "{}", paint.tone(Tone::Strong, &history.test))?;
        let mut table = Table::default();
        for (results, turn) in &rows {
            let first = &results[0];
            let (tone, status) = match first.status {
                Seen::Passed => (Tone::Good, "passed"),
                Seen::NotFailed => (Tone::Good, "did not fail"),
                Seen::Failed => (Tone::Bad, "failed"),
                Seen::Skipped => (Tone::Warn, "skipped"),
                Seen::Lost => (Tone::Bad, "lost"),
            };
            let mut notes =
                Vec::from_iter(first.message.iter().map(|message| one_line(message, 120)));
            notes.extend((first.source == Source::Baseline).then(|| "the baseline".to_owned()));
            notes.extend(
                results[1..].last().map(|last| {
                    format!("{}, up to step {}", count(results.len(), "time"), last.step)
                }),
            );
            table.row([
                paint.plain(format!("step {}", first.step)),
                turn.map_or_else(Cell::default, |turn| paint.tone(Tone::Accent, turn)),
                paint.tone(Tone::Faint, short_clock(first.at)),
                paint.tone(tone, status),
                paint.plain(notes.join(" · ")),
            ]);
        }
        table.write(out, 2)
    })
}
