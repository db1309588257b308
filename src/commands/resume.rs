//! `belay resume`: prints the brief for whoever takes over a run.

use std::io::{self, Write};

use belay_evidence::freshness::CheckState;
use belay_history::drift::Drift;
use belay_runs::brief::Topic;
use belay_runs::resume::{self, Resume};
use belay_runs::run_state::Action;

use super::App;
use crate::failure::Outcome;
use crate::ui::{Paint, Table, Tone};

/// Print the brief: the goal, the next step, and what has moved
///
/// It only reads. Give its output to the agent that takes the work over.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay resume
  belay run -- aider --message \"$(belay resume)\"")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let resume = resume::resume(&app.location, app.progress())?;
        app.print(&resume, |out, paint| write(out, paint, &resume))
    }
}

/// Writes the brief as text.
pub fn write(out: &mut dyn Write, paint: Paint, resume: &Resume) -> io::Result<()> {
    writeln!(out, "{}", paint.tone(Tone::Strong, &resume.brief.heading))?;
    let mut table = Table::default();
    for (topic, text) in &resume.brief.lines {
        let tone = match topic {
            Topic::Drift if resume.drift == Drift::Diverged => Tone::Warn,
            Topic::Action if resume.action == Action::Resume => Tone::Good,
            Topic::Action | Topic::Command | Topic::Unrecorded | Topic::Skipped => Tone::Warn,
            Topic::Check
                if resume
                    .checks
                    .iter()
                    .any(|check| check.state != CheckState::Passed) =>
            {
                Tone::Warn
            }
            _ => Tone::Faint,
        };
        table.row([paint.tone(tone, topic), paint.prose(text)]);
    }
    table.write(out, 2)
}
