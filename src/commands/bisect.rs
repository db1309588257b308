//! `belay bisect`: finds the step that broke a check.

use std::ffi::OsString;
use std::io::Write;

use belay_evidence::bisect::{self, Query};
use belay_history::config::checks::CheckName;
use belay_history::conversation::active;
use belay_history::prompts;
use belay_history::{current, turns};
use belay_records::internal::text::{list_within, one_line};
use serde_json::json;

use super::{App, CheckOutput};
use crate::failure::Outcome;
use crate::ui::changes::inline;
use crate::ui::checks::{add_tests, outcome};
use crate::ui::steps::{BETWEEN_TOOLS, label};
use crate::ui::{Cell, Table, Tone};

/// Find the step that broke a check, committed or not
///
/// It follows the tests that fail now and did not at the start, so one that was red all along does
/// not stop it. It searches in a scratch checkout, and runs both sides of the boundary twice. It
/// exits with 1 if it cannot name a step.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay bisect test
  belay bisect --test test_retry
  belay bisect -- ./reproduce.sh")]
pub struct Args {
    /// A check from belay.toml; by default the one that is failing
    name: Option<CheckName>,
    /// Follow only this test; the end of its id is enough
    #[arg(long, value_name = "ID")]
    test: Option<String>,
    /// Find the step that broke this command instead
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["name", "test"])]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open()?;
        let query = if self.command.is_empty() {
            Query::Check {
                name: self.name,
                test: self.test,
            }
        } else {
            Query::Command(self.command)
        };
        let found = bisect::bisect(&repo, &query, &mut app.live(CheckOutput::Hidden)?)?;
        let first_bad_step = found.first_bad_step.as_ref();
        let prompt = first_bad_step
            .ok()
            .map(|step| prompts::prompt_of(&repo, step));
        let prompt = prompt.transpose()?.flatten();
        let turn = first_bad_step
            .ok()
            .map(|step| turns::of_step(&repo, &current::current_run(&repo)?, step));
        let turn = turn.transpose()?.flatten();
        // Only a person should decide to undo, so an agent is not advised to.
        let may_advise_undo = !active::has_agent_as_caller(&repo)?;
        let probes = found
            .probes
            .iter()
            .map(|(step, outcome)| json!({ "step": step, "outcome": outcome }));
        let document = json!({
            "step": first_bad_step.ok().map(|step| step.number),
            "checkpoint": first_bad_step.ok().map(|step| &step.checkpoint),
            "turn": turn, "tests": Vec::from_iter(found.failed_tests.keys().filter(|_| first_bad_step.is_ok())),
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
                        format!("Step {} broke {}", step.number, found.title),
                    );
                    writeln!(out, "{verdict} ({}).", paint.plain(label(step, 60)))?;
                    table.row([
                        paint.tone(Tone::Faint, "files"),
                        inline(paint, &step.sample, step.changed),
                    ]);
                    if step.is_between_tools() {
                        table.row([paint.tone(Tone::Faint, "by"), paint.plain(BETWEEN_TOOLS)]);
                    }
                    if let Some((prompt, turn)) = prompt.as_ref().zip(turn) {
                        let text = format!(
                            "{turn}, to {}: {}",
                            prompt.agent,
                            one_line(&prompt.text, 200)
                        );
                        table.row([paint.tone(Tone::Faint, "prompt"), paint.plain(text)]);
                    }
                    add_tests(
                        &mut table,
                        paint,
                        (Tone::Bad, "failed"),
                        found.failed_tests.keys(),
                        &found.failed_tests,
                    );
                    let others = found
                        .followed
                        .iter()
                        .filter(|id| !found.failed_tests.contains_key(*id));
                    let others = Vec::from_iter(others);
                    if !others.is_empty() {
                        let text = format!(
                            "{} broke after it; `belay bisect --test ID` finds where",
                            list_within(&others, 3, 70)
                        );
                        table.row([paint.tone(Tone::Warn, "also"), paint.prose(text)]);
                    }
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
                Cell::join(
                    [paint.plain(format!("step {step}")), outcome(paint, *result)],
                    " ",
                )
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
