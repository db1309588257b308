//! `belay checkpoint`: takes a step on request.

use std::io::Write;

use belay_history::checkpoint::{self, NewCheckpoint};
use belay_history::command::RECORDING_VARIABLE;
use belay_records::{CheckpointId, Confidence, Narrative, Trigger};

use super::{App, one_of};
use crate::failure::Outcome;
use crate::ui::changes::{inline, write_skipped};
use crate::ui::{Cell, Tone};

/// Take a step now, with a goal and a next step if you like
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay checkpoint
  belay checkpoint --goal \"Retry failed requests\" --next \"Test the backoff\"
  belay checkpoint --trigger resume-sync --confidence 0.8 --goal \"…\" --next \"…\"")]
pub struct Args {
    /// What the work is for; needs --next
    #[arg(
        long,
        value_name = "TEXT",
        requires = "next",
        allow_hyphen_values = true
    )]
    pub goal: Option<String>,
    /// What to do next; needs --goal
    #[arg(
        long,
        value_name = "TEXT",
        requires = "goal",
        allow_hyphen_values = true
    )]
    pub next: Option<String>,
    /// Something that could go wrong; needs --goal, and may be repeated
    #[arg(
        long,
        value_name = "TEXT",
        requires = "goal",
        allow_hyphen_values = true
    )]
    pub risk: Vec<String>,
    /// The phase from this step on
    #[arg(long)]
    pub phase: Option<String>,
    /// Why the step is taken
    #[arg(long, value_parser = one_of::<Trigger>(Trigger::NAMES))]
    pub trigger: Option<Trigger>,
    /// With resume-sync: how well the worktree is understood, from 0 to 1
    #[arg(long, value_name = "X")]
    pub confidence: Option<Confidence>,
    /// The checkpoint's id; the same id twice stores one step
    #[arg(long)]
    pub id: Option<CheckpointId>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let narrative = self.goal.zip(self.next).map(|(goal, next_step)| Narrative {
            goal,
            next_step,
            risks: self.risk,
        });
        let recorded = checkpoint::checkpoint(
            &app.create()?,
            NewCheckpoint {
                trigger: self.trigger,
                phase: self.phase,
                narrative,
                confidence: self.confidence,
                id: self.id,
                from_recorded_program: std::env::var_os(RECORDING_VARIABLE).is_some(),
            },
        )?;
        let step = &recorded.step;
        app.print(&step.checkpoint, |out, paint| {
            let changes = match step.changed {
                _ if recorded.is_earlier => paint.tone(Tone::Warn, "has that id already; nothing was recorded now"),
                0 => paint.tone(Tone::Faint, "no changes"),
                total => inline(paint, &step.sample, total),
            };
            let run = paint.tone(Tone::Strong, recorded.slug());
            let parts = [run, paint.plain(format!("step {}", step.number)), changes];
            writeln!(out, "{}", Cell::join(parts, " · "))?;
            if step.gate {
                let advice = "That confidence is low: a person must now run `belay checkpoint --trigger gate-resolution`.";
                writeln!(out, "{}", paint.prose(advice))?;
            }
            write_skipped(out, paint, &recorded.skipped)
        })
    }
}
