use std::io::Write;
use std::num::NonZeroU32;

use belay_records::{Epic, Slug, Ticket};
use belay_runs::{Start, Started};
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::changes::write_skipped;

/// Open, reopen or switch to a run, and take a step
///
/// This is optional: recording opens a run named after the branch.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay start add-retry --goal \"Retry failed requests\" --ticket acme/app#12")]
pub struct Args {
    /// The run's name: lower-case letters, digits and hyphens
    #[arg(conflicts_with = "run")]
    slug: Slug,
    /// What the work is for
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: Option<String>,
    /// The issue it belongs to
    #[arg(long, value_name = "OWNER/REPO#N")]
    ticket: Option<Ticket>,
    /// The number of the epic it belongs to
    #[arg(long, value_name = "N")]
    epic: Option<NonZeroU32>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let (started, recorded) = app.create()?.start(Start {
            slug: self.slug,
            goal: self.goal,
            ticket: self.ticket,
            epic: self.epic.map(|number| Epic { number }),
        })?;
        let (run, step) = (recorded.slug(), &recorded.step);
        let document = json!({
            "run": run, "outcome": started, "step": step.number, "checkpoint": step.checkpoint,
        });
        app.print(&document, |out, paint| {
            let verb = match started {
                Started::Opened => "Opened",
                Started::Reopened => "Reopened",
                Started::Switched => "Switched to",
            };
            writeln!(
                out,
                "{verb} {} at step {}.",
                paint.tone(Tone::Strong, run),
                step.number
            )?;
            write_skipped(out, paint, &recorded.skipped)
        })
    }
}
