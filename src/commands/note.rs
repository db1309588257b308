//! `belay note`: adds to the run's working notes.

use std::io::Write;

use belay_history::notes;
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::ui::Tone;

/// Add to the working notes, for the brief and the bundle
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay note \"Jitter made the test flaky; seeded it\"")]
pub struct Args {
    /// A decision, a dead end, or anything the next reader should know
    #[arg(allow_hyphen_values = true)]
    pub text: String,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let (run, note) = notes::note(&app.create()?, &self.text)?;
        let document = json!({ "run": run, "step": note.step, "text": note.text });
        app.print(&document, |out, paint| {
            writeln!(
                out,
                "Noted in {} at step {}.",
                paint.tone(Tone::Strong, &run),
                note.step
            )
        })
    }
}
