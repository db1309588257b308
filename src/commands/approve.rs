//! `belay approve`: accepts an agent's changes to the rules in `belay.toml`.

use std::io::{self, Write};

use belay_history::{approve, approved_rules};
use belay_records::internal::text::count;
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::ui::{Paint, Table, Tone};

/// Approve an agent's changes to the checks in belay.toml
///
/// Until then the checks, the required reviews and the stop gate stay as you had them, and the run
/// cannot be closed. An agent cannot give this command. To refuse a change, undo it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay approve")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open()?;
        approved_rules::require_a_person(&repo)?;
        repo.require_config()?;
        let changes = approved_rules::unapproved_changes(&repo);
        let settings: Vec<_> = changes.iter().flat_map(|c| c.differences()).collect();
        if !changes.is_empty() {
            app.confirm("Approve?", |out, paint| {
                writeln!(out, "An agent changed belay.toml:")?;
                write_changes(out, paint, &settings)
            })?;
            approve::approve_changes(&repo, changes)?;
        }
        let was_shown = !app.yes;
        app.print(&json!({ "approved": changes }), |out, paint| {
            if changes.is_empty() {
                return writeln!(out, "Nothing waits for approval.");
            }
            writeln!(out, "Approved {}.", count(changes.len(), "change"))?;
            write_changes(out, paint, if was_shown { &[] } else { &settings })
        })
    }
}

/// Writes each setting with its approved value, and then its proposed one.
fn write_changes(
    out: &mut dyn Write,
    paint: Paint,
    settings: &[(String, Option<String>, Option<String>)],
) -> io::Result<()> {
    let mut table = Table::default();
    for (key, old, new) in settings {
        for (tone, sign, value) in [(Tone::Bad, "-", old), (Tone::Good, "+", new)] {
            if let Some(value) = value {
                let line = paint.plain(format!("{key} = {value}"));
                table.row([paint.tone(tone, sign), line]);
            }
        }
    }
    table.write(out, 2)
}
