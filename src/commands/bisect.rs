//! `belay bisect`: finds the step that broke a check.

use std::io::Write;

use belay_evidence::bisect;
use belay_history::config::checks::CheckName;
use belay_history::conversation::active;
use belay_history::prompts;
use belay_records::internal::text::one_line;
use serde_json::json;

use super::{App, CheckOutput};
use crate::failure::Outcome;
use crate::ui::changes::inline;
use crate::ui::checks::{add_failed_tests, outcome};
use crate::ui::steps::{BETWEEN_TOOLS, label};
use crate::ui::{Cell, Table, Tone};

/// Find the step that broke a check, committed or not
///
/// It searches from the last step on which the check passed, in a scratch checkout, and runs both
/// sides of the boundary twice. It exits with 1 if it cannot name a step.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay bisect test")]
pub struct Args {
    /// A check from belay.toml
    name: CheckName,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open()?;
        let found = bisect::bisect(&repo, &self.name, &mut app.live(CheckOutput::Hidden)?)?;
        let first_bad_step = found.first_bad_step.as_ref();
        let prompt = first_bad_step
            .ok()
            .map(|step| prompts::prompt_of(&repo, step));
        let prompt = prompt.transpose()?.flatten();
        // Only a person should decide to undo, so an agent is not advised to.
        let may_advise_undo = !active::has_agent_as_caller(&repo)?;
        let probes = found
            .probes
            .iter()
            .map(|(step, outcome)| json!({ "step": step, "outcome": outcome }));
        let document = json!({
            "step": first_bad_step.ok().map(|step| step.number),
            "checkpoint": first_bad_step.ok().map(|step| &step.checkpoint),
            "inconclusive": first_bad_step.err(),
            "probes": probes.collect::<Vec<_>>(),
            "receipt": found.receipt,
        });
        app.print_with_status(first_bad_step.is_ok(), &document, |out, paint| {
            let mut table = Table::default();
            match first_bad_step {
                Ok(step) => {
                    let verdict = paint.tone(
                        Tone::Strong,
                        format!("Step {} broke {}", step.number, self.name),
                    );
                    writeln!(out, "{verdict} ({}).", paint.plain(label(step, 60)))?;
                    table.row([
                        paint.tone(Tone::Faint, "files"),
                        inline(paint, &step.sample, step.changed),
                    ]);
                    if step.is_between_tools() {
                        table.row([paint.tone(Tone::Faint, "by"), paint.plain(BETWEEN_TOOLS)]);
                    }
                    if let Some(prompt) = &prompt {
                        let text = format!("to {}: {}", prompt.agent, one_line(&prompt.text, 200));
                        table.row([paint.tone(Tone::Faint, "prompt"), paint.plain(text)]);
                    }
                    add_failed_tests(&mut table, paint, &found.failed_tests);
                }
                Err(why) => writeln!(
                    out,
                    "{}: {}.",
                    paint.tone(Tone::Warn, "Inconclusive"),
                    paint.prose(why)
                )?,
            }
            let probes = found.probes.iter();
            let probes = probes.map(|(step, result)| {
                Cell::join([paint.plain(step), outcome(paint, *result)], " ")
            });
            table.row([paint.tone(Tone::Faint, "tried"), Cell::join(probes, ", ")]);
            if let Ok(step) = first_bad_step {
                let mut next = format!("`belay show {}` to see it", step.number);
                if may_advise_undo {
                    next += &format!(", `belay undo {}` to reverse it", step.number);
                }
                table.row([paint.tone(Tone::Faint, "next"), paint.prose(next)]);
            }
            table.write(out, 2)
        })
    }
}
