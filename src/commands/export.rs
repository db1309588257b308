//! `belay export`: prints the store's documents in the published formats.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use belay_records::DocumentKind;
use belay_runs::imports::export;

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::write_json_text;

/// Write out what the store holds, in the published formats
///
/// It prints one document on each line, or with --json a list; of every run, or of the one that
/// --run names. `bundle` prints that of the current run, as it stands if the run is still open.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay export checkpoints > checkpoints.jsonl
  belay export receipts --blobs blobs > receipts.jsonl
  belay --run add-retry export bundle")]
pub struct Args {
    /// What to write out
    kind: Kind,
    /// With receipts: also write the artifacts recorded here into DIR, for `verify --blobs`
    #[arg(long, value_name = "DIR")]
    blobs: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    Checkpoints,
    Receipts,
    Reviews,
    Passes,
    Bundle,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open_without_creating()?;
        match (&self.blobs, self.kind) {
            (Some(dir), Kind::Receipts) => export::export_blobs(&repo, dir)?,
            (Some(_), _) => {
                return Err(Failure::new(
                    ErrorCode::Usage,
                    "only receipts have blobs",
                    "Leave --blobs out.",
                ));
            }
            (None, _) => {}
        }
        let kind = match self.kind {
            Kind::Checkpoints => DocumentKind::Checkpoint,
            Kind::Receipts => DocumentKind::RunRecord,
            Kind::Reviews => DocumentKind::CouncilRun,
            Kind::Passes => {
                app.refuse_run_with("passes, which cover every run")?;
                DocumentKind::Pass
            }
            Kind::Bundle => {
                write_json_text(&mut app.out, &export::export_bundle(&repo)?)?;
                writeln!(app.out)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        let out = &mut app.out;
        let mut is_first = true;
        export::export(&repo, kind, &mut |text| -> Outcome<()> {
            if app.json {
                writeln!(
                    out,
                    "{}",
                    if std::mem::take(&mut is_first) {
                        "["
                    } else {
                        ","
                    }
                )?;
            }
            write_json_text(out, text)?;
            Ok(write!(out, "{}", if app.json { "" } else { "\n" })?)
        })?;
        if app.json {
            writeln!(out, "{}", if is_first { "[]" } else { "\n]" })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
