//! The log with a row for each step, and for each event between steps.

use std::io::{self, Write};

use belay_records::RouteKind;
use belay_records::Slug;
use belay_records::internal::text::{count, one_line};
use belay_runs::inspect::Log;

use crate::ui::checks::{add_states, receipt_row};
use crate::ui::review::round_row;
use crate::ui::steps::{details, label};
use crate::ui::time::clock;
use crate::ui::{Cell, Output, Paint, Table, Tone};

pub fn write(out: &mut Output, paint: Paint, run: &Slug, log: &Log) -> io::Result<()> {
    let steps = &log.steps;
    writeln!(
        out,
        "{} · {}",
        paint.tone(Tone::Strong, run),
        count(steps.len(), "step")
    )?;

    let digits = steps.last().map_or(0, |step| step.number).to_string().len();
    let room = out.columns().saturating_sub(40).max(40);
    let mut states = Table::default();
    add_states(&mut states, paint, &log.checks);
    states.write(out, 2)?;
    if !log.checks.is_empty() {
        writeln!(out)?;
    }

    let notes = log.notes.iter().map(|note| {
        (
            note.step,
            note.at,
            [paint.plain("note"), paint.plain(one_line(&note.text, room))],
        )
    });
    // Leave out the receipts of recorded programs and reviews: their steps and rounds say as much.
    let receipts = log
        .receipts
        .iter()
        .filter(|stored| !matches!(stored.receipt.route.kind, RouteKind::Agent | RouteKind::Ask));
    let receipts = receipts.map(|stored| {
        (
            stored.summary.step,
            stored.summary.at,
            receipt_row(paint, stored),
        )
    });
    let prompts = log.prompts.iter().map(|prompt| {
        let label = paint.tone(Tone::Accent, format!("prompt to {}", prompt.agent));
        (
            prompt.step,
            prompt.at,
            [
                label,
                paint.tone(Tone::Strong, one_line(&prompt.text, room)),
            ],
        )
    });
    let observed = log.observed.iter().map(|observed| {
        (
            observed.step,
            observed.at,
            [
                paint.plain(format!("check {}", observed.check)),
                paint.tone(Tone::Warn, observed.describe()),
            ],
        )
    });
    let rounds = log
        .rounds
        .iter()
        .map(|round| (round.step, round.at, round_row(paint, round)));
    let mut events: Vec<_> = notes
        .chain(rounds)
        .chain(receipts)
        .chain(prompts)
        .chain(observed)
        .collect();
    events.sort_by_key(|(step, at, _)| (*step, *at));

    let mut table = Table::default();
    let remark = |table: &mut Table, label: &str, text: &str| {
        let label = paint.tone(Tone::Faint, label);
        let text = paint.plain(one_line(text, room));
        table.row([Cell::default(), Cell::default(), label, text]);
    };
    let mut events_since = |table: &mut Table, step: u32| {
        while let Some((_, at, cells)) = events.pop_if(|(after, ..)| *after >= step) {
            let time = [Cell::default(), paint.tone(Tone::Faint, clock(at))];
            table.row(time.into_iter().chain(cells));
        }
    };
    for (position, step) in steps.iter().enumerate().rev() {
        events_since(&mut table, step.number);
        table.row([
            paint.tone(Tone::Accent, format!("{:>digits$}", step.number)),
            paint.tone(Tone::Faint, clock(step.at())),
            paint.plain(label(step, 28)),
            details(
                paint,
                step,
                position.checked_sub(1).map(|before| &steps[before]),
            ),
        ]);
        if let Some(soft) = &step.checkpoint.soft {
            remark(&mut table, "  goal", &soft.goal);
            if !soft.next_step.is_empty() {
                remark(&mut table, "  next", &soft.next_step);
            }
        }
    }
    events_since(&mut table, 0);
    table.write(out, 2)?;
    let thinned = log.thinned.map(crate::ui::steps::thinned_up_to);
    thinned.map_or(Ok(()), |message| writeln!(out, "{}", paint.prose(message)))
}
