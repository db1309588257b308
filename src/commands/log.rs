use std::io::{self, Write};

use belay_records::{RouteKind, Trigger};
use belay_runs::text::{count, one_line};
use belay_runs::{Cause, Log, Step};

use super::App;
use crate::failure::Outcome;
use crate::ui::changes::inline;
use crate::ui::checks::{add_states, receipt_row};
use crate::ui::review::round_row;
use crate::ui::time::clock;
use crate::ui::{Cell, Output, Paint, Table, Tone};

/// Who made a step's changes, when it was found between an agent's tools.
pub const BETWEEN_TOOLS: &str = "no tool of an agent: a person, or a program in the background";

/// List the steps, prompts, notes, receipts and reviews of the current run, newest first
///
/// With --json, prints the checkpoints, oldest first.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay log
  belay --run add-retry log --json")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let workspace = app.open()?;
        if let Some(run) = workspace.imported_run()? {
            return super::foreign::log(app, &run);
        }
        if app.json {
            let steps = workspace.steps()?.into_iter();
            let checkpoints: Vec<_> = steps.map(|step| step.checkpoint).collect();
            return app.print(&checkpoints, |_, _| Ok(()));
        }
        write(&mut app.out, app.paint, workspace.log()?)?;
        Ok(std::process::ExitCode::SUCCESS)
    }
}

fn write(out: &mut Output, paint: Paint, log: Log) -> io::Result<()> {
    let steps = &log.steps;
    out.page_if_long();
    let run = steps
        .first()
        .map_or("", |step| &step.checkpoint.feature_code);
    writeln!(
        out,
        "{} · {}",
        paint.tone(Tone::Strong, run),
        count(steps.len(), "step")
    )?;

    let (digits, room) = (
        steps.len().to_string().len(),
        out.columns().saturating_sub(40).max(40),
    );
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
    // The receipt of a recorded program says no more than its steps do, or that of a review than its round.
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
        let (label, text) = (
            paint.tone(Tone::Faint, label),
            paint.plain(one_line(text, room)),
        );
        table.row([Cell::default(), Cell::default(), label, text]);
    };
    for (position, step) in steps.iter().enumerate().rev() {
        while let Some((_, at, cells)) = events.pop_if(|(after, ..)| *after >= step.number) {
            let time = [Cell::default(), paint.tone(Tone::Faint, clock(at))];
            table.row(time.into_iter().chain(cells));
        }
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
    table.write(out, 2)
}

/// Why the step was taken, in a few words. A tool gets `width` bytes of them.
pub fn label(step: &Step, width: usize) -> String {
    let checkpoint = &step.checkpoint;
    match (&step.cause, checkpoint.trigger, checkpoint.confidence) {
        (_, _, Some(confidence)) => format!("resume-sync {}", f64::from(confidence)),
        (Cause::Checkpoint, Trigger::PhaseTransition, _) => {
            format!("phase {}", one_line(&checkpoint.phase, 20))
        }
        (Cause::Checkpoint, trigger, _) if trigger != Trigger::Manual => trigger.to_string(),
        _ => step.describe(width),
    }
}

pub fn marks(paint: Paint, step: &Step) -> impl Iterator<Item = Cell> {
    let marks = [
        ("upstream", step.is_upstream()),
        ("mixed", step.is_mixed()),
        ("gate", step.gate),
    ];
    let marks = marks.into_iter().filter(|(_, has)| *has);
    marks.map(move |(name, _)| paint.tone(Tone::Warn, name))
}

fn details(paint: Paint, step: &Step, before: Option<&Step>) -> Cell {
    let mut parts: Vec<_> = marks(paint, step).collect();
    let author = step.author.as_ref().filter(|_| step.is_by_agent());
    parts.extend(author.map(|author| paint.tone(Tone::Faint, author.agent)));
    let git = &step.checkpoint.fingerprint.git;
    if let Some(before) = before.map(|before| &before.checkpoint.fingerprint.git) {
        if before.branch != git.branch {
            let branch = git.branch.as_ref().map(|branch| format!("on {branch}"));
            parts.push(paint.tone(Tone::Accent, branch.as_deref().unwrap_or("detached")));
        }
        if let Some(head) = git.head.as_ref().filter(|_| before.head != git.head) {
            parts.push(paint.tone(Tone::Accent, format!("HEAD {head:.7}")));
        }
    }
    parts.extend((step.changed > 0).then(|| inline(paint, &step.sample, step.changed)));
    Cell::join(parts, " · ")
}
