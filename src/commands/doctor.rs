//! `belay doctor`: prints the health of the setup, and salvages a damaged store.

use std::io::{self, Write};

use belay_records::internal::text::count;
use belay_runs::salvage::{self, DamagedSteps, Salvaged};
use serde_json::json;

use super::App;
use crate::advice::Advice;
use crate::doctor::{self, Finding, Health};
use crate::failure::{Failure, Outcome};
use crate::ui::{Cell, Paint, Table, Tone};

/// Check the installation and the store, and say how to mend them
///
/// It reads the whole store, and has each installed hook record a made-up edit in a temporary
/// folder. It exits with 1 if it finds a problem. If it finds none, `belay status` stops showing
/// earlier failures of hooks.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay doctor
  belay doctor --salvage")]
pub struct Args {
    /// If the store is damaged, rebuild it from all that can be read, and keep the damaged files aside
    #[arg(long)]
    salvage: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let salvaged = if self.salvage {
            salvage::salvage(&app.location, app.progress()).map_err(with_advice)?
        } else {
            None
        };
        let findings = doctor::examine(&app.location, app.progress());
        let ok = findings
            .iter()
            .all(|finding| finding.state != Health::Problem);
        let document = json!({ "ok": ok, "findings": findings, "salvaged": salvaged });
        app.print_with_status(ok, &document, |out, paint| {
            salvaged
                .iter()
                .try_for_each(|salvaged| write_salvaged(out, paint, salvaged))?;
            write_findings(out, paint, &findings)?;
            match ok {
                true if salvaged.is_some() => writeln!(out, "What was salvaged has no problem."),
                true => writeln!(out, "No problem found."),
                false => writeln!(out, "Mend the problems, then run this again."),
            }
        })
    }
}

/// Gives an error of `--salvage` a hint that fits there, in place of the usual one.
fn with_advice(error: belay_runs::Error) -> Failure {
    use crate::advice::ErrorCode::{StoreDamaged, StoreLocked};
    let hint = match error.code() {
        StoreLocked => {
            "End every other belay process in this repository, such as `belay run` or an agent's `belay mcp`, then try again."
        }
        StoreDamaged => {
            "Your files are untouched. Restore .git/belay from a backup, or move it aside to start a new store."
        }
        _ => return error.into(),
    };
    Failure::new(error.code(), error.to_string(), hint)
}

fn write_salvaged(out: &mut dyn Write, paint: Paint, salvaged: &Salvaged) -> io::Result<()> {
    let runs = count(salvaged.runs, "run");
    let steps = count(salvaged.steps as usize, "step");
    writeln!(out, "Salvaged {runs} with {steps}.")?;
    let mut table = Table::default();
    let losses = [
        (
            salvaged.lost_entries as usize,
            "record",
            " of a step, note, prompt, receipt, review or import",
        ),
        (salvaged.lost_blobs, "stored file", ""),
        (salvaged.lost_output, "output", " of a check"),
    ];
    for (number, noun, rest) in losses.into_iter().filter(|(number, ..)| *number > 0) {
        table.row([
            paint.tone(Tone::Warn, "lost"),
            paint.plain(count(number, noun) + rest),
        ]);
    }
    if salvaged.may_have_lost_more {
        table.row([
            paint.tone(Tone::Warn, "unknown"),
            paint.plain("whether the latest records are all there; some may have left no trace"),
        ]);
    }
    for run in &salvaged.lost_runs {
        table.row([
            paint.tone(Tone::Warn, "lost"),
            paint.plain(format!("the run {run}, of which no step is left")),
        ]);
    }
    for DamagedSteps { run, first, last } in &salvaged.damaged_steps {
        let steps = if first == last {
            format!("step {first}")
        } else {
            format!("steps {first} to {last}")
        };
        table.row([
            paint.tone(Tone::Warn, "damaged"),
            paint.plain(format!("{steps} of {run} cannot be restored whole")),
        ]);
    }
    table.row([
        paint.tone(Tone::Faint, "kept"),
        paint.plain(format!("the damaged files, in {}", salvaged.damaged_dir)),
    ]);
    table.row([
        paint.tone(Tone::Faint, "next"),
        paint.prose("`belay checkpoint` stores what is here now"),
    ]);
    table.write(out, 2)?;
    writeln!(out)
}

fn write_findings(out: &mut dyn Write, paint: Paint, findings: &[Finding]) -> io::Result<()> {
    let mut table = Table::default();
    for finding in findings {
        let tone = match finding.state {
            Health::Ok => Tone::Good,
            Health::Warning => Tone::Warn,
            Health::Problem => Tone::Bad,
        };
        let subject = finding
            .agent
            .map_or(finding.subject.as_str(), |agent| agent.as_str());
        table.row([
            paint.tone(tone, finding.state),
            paint.tone(Tone::Strong, subject),
            paint.prose(&finding.message),
        ]);
        if let Some(hint) = &finding.hint {
            table.row([Cell::default(), Cell::default(), paint.prose(hint)]);
        }
    }
    table.write(out, 0)
}
