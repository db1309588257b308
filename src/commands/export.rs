//! `belay export`: prints the store's documents in the published formats.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use belay_records::DocumentKind;
use belay_runs::imports::export;
use belay_runs::why::agent_trace;

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::write_json_text;

/// Write out what the store holds, in the published formats
///
/// It prints one document on each line, or with --json a list; of every run, or of the one that
/// --run names. `bundle` prints that of the current run, as it stands if the run is still open.
///
/// `git-ai` and `agent-trace` say who wrote the lines of the branch's commits, in those tools'
/// formats. Neither holds a prompt or a reply.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay export checkpoints > checkpoints.jsonl
  belay export receipts --blobs blobs > receipts.jsonl
  belay --run add-retry export bundle
  belay export git-ai")]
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
    /// Notes in refs/notes/ai. It asks first, and keeps the notes that are there
    GitAi,
    /// A record for each commit, and one for the uncommitted work
    AgentTrace,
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
            Kind::Checkpoints => Some(DocumentKind::Checkpoint),
            Kind::Receipts => Some(DocumentKind::RunRecord),
            Kind::Reviews => Some(DocumentKind::CouncilRun),
            Kind::Passes => {
                app.refuse_run_with("passes, which cover every run")?;
                Some(DocumentKind::Pass)
            }
            Kind::GitAi => {
                app.refuse_run_with("git-ai, which covers the branch")?;
                return super::export_notes::run(app, &repo);
            }
            Kind::AgentTrace => {
                app.refuse_run_with("agent-trace, which covers the branch")?;
                None
            }
            Kind::Bundle => {
                write_json_text(&mut app.out, &export::export_bundle(&repo)?)?;
                writeln!(app.out)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        let out = &mut app.out;
        let mut is_first = true;
        let mut write = |text: &str| -> Outcome<()> {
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
        };
        match kind {
            Some(kind) => export::export(&repo, kind, &mut write)?,
            None => agent_trace::records(&repo)?
                .iter()
                .try_for_each(|record| write(&record.to_string()))?,
        }
        if app.json {
            writeln!(out, "{}", if is_first { "[]" } else { "\n]" })?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
