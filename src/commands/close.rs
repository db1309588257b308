//! `belay close`: writes the run's bundle and commits it.

use std::io::{self, Write};

use belay_evidence::check::spool;
use belay_evidence::freshness::{CheckState, Freshness};
use belay_records::internal::text::{count, list, one_line};
use belay_review::base::Baseline;
use belay_runs::close::{self, CloseOptions, Closing};

use super::{App, CheckOutput};
use crate::failure::Outcome;
use crate::ui::{Paint, Table, Tone};

/// Write the run's bundle to runs/archive, and commit it alone
///
/// The work must be committed, and every declared check fresh and passing, as must a task's
/// --accept commands and every review that belay.toml requires. The commit goes through your own
/// `git commit`, with its hooks and signing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay close
  belay close --no-commit --yes")]
pub struct Args {
    /// Write the bundle and leave committing it to you
    #[arg(long)]
    no_commit: bool,
    /// Close whatever the checks and the review say; the bundle records this
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open()?;
        spool::import_waiting(&repo)?;
        let options = CloseOptions {
            force: self.force,
            commit: !self.no_commit,
            baseline: Baseline::Local,
        };
        let mut closing = close::plan_close(&repo, options)?;

        app.confirm("Go ahead?", |out, paint| self.preview(out, paint, &closing))?;
        if closing.checks.iter().any(Freshness::is_second_hand) {
            let mut live = app.live(CheckOutput::Shown)?;
            let witnessed = close::rerun_second_hand_checks(&repo, closing, &mut live);
            live.end_output();
            closing = witnessed?;
        }
        // Ctrl-C during a slow git hook ends git. Belay must survive it to take the bundle back.
        belay_platform::signals::outlive_interrupts()?;
        let warnings = closing.warnings();
        let closed = close::close(&repo, closing)?;
        app.print(&closed, |out, paint| {
            let run = paint.tone(Tone::Strong, &closed.run);
            let path = &closed.path;
            match closed.commit {
                Some(commit) => writeln!(out, "Closed {run}: committed {path} as {commit:.7}."),
                None => writeln!(out, "Closed {run}: wrote {path}, which is yours to commit."),
            }?;
            for warning in &warnings {
                writeln!(out, "  {}", paint.tone(Tone::Warn, warning))?;
            }
            if !closed.also_committed.is_empty() {
                let files = list(&closed.also_committed);
                let warning = format!(
                    "A git hook also committed {files}, which the bundle does not describe."
                );
                writeln!(out, "{}", paint.tone(Tone::Warn, warning))?;
            }
            if let Some(why) = &closed.unrecorded {
                let warning = format!("The run is closed, but its last step was not stored: {why}");
                writeln!(out, "{}", paint.tone(Tone::Warn, warning))?;
            }
            Ok(())
        })
    }

    fn preview(&self, out: &mut dyn Write, paint: Paint, closing: &Closing) -> io::Result<()> {
        let bundle = &closing.bundle;
        writeln!(
            out,
            "Closing {} will:",
            paint.tone(Tone::Strong, &bundle.meta.slug)
        )?;
        let notes = bundle
            .working_notes
            .as_ref()
            .map_or("no notes", |_| "the notes in full");
        let artifacts = count(bundle.index.artifacts.len(), "artifact");
        let mut table = Table::default();
        let mut row =
            |verb, text: String| table.row([paint.tone(Tone::Good, verb), paint.plain(text)]);
        row(
            "write",
            format!("{}, with {notes} and an index of {artifacts}", closing.path),
        );
        for check in &closing.checks {
            let (verb, note) = match (check.state, check.is_second_hand()) {
                (CheckState::Passed, true)
                    if check
                        .stored
                        .iter()
                        .any(|stored| stored.summary.is_from_sandbox()) =>
                {
                    ("rerun", ", but only in a sandbox")
                }
                (CheckState::Passed, true) => ("rerun", ""),
                (CheckState::Passed, false) => ("carry", ""),
                _ => ("force", ""),
            };
            row(verb, format!("{}: {}{note}", check.name, check.summary));
        }
        if let Some(review) = &closing.reviews.council {
            let verb = if review.allows_closing() {
                "carry"
            } else {
                "force"
            };
            row(verb, format!("review: {}", review.summary));
        }
        for warning in closing.warnings() {
            row("record", warning);
        }
        if !self.no_commit {
            row(
                "commit",
                format!(
                    "that file alone, as \"{}\"",
                    one_line(&closing.message, 100)
                ),
            );
        }
        table.write(out, 2)
    }
}
