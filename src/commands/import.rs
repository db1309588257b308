//! `belay import`: stores documents that other programs wrote.

use std::io::Write;
use std::path::PathBuf;

use belay_documents::document::REPORT_LIMIT;
use belay_records::DocumentKind;
use belay_records::internal::text::{count, list};
use belay_runs::imports::{self, Import};

use super::App;
use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::diagnostics::write_diagnostic;

/// Store agents' past conversations, or other programs' records
///
/// With --conversations it reads the transcripts that your agents, Cursor aside, have kept of this
/// repository, shows what it found, and asks. Each becomes a run with its turns,
/// replies and cost, and `belay why` finds the lines that it wrote.
///
/// Otherwise it stores checkpoints, receipts, reviews and bundles. Importing a document twice stores it once. One that is invalid or cut short is named and left
/// out; the others are still imported, and it exits with 1.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay import --conversations
  belay import checkpoints.jsonl
  belay import runs/archive")]
pub struct Args {
    /// Files and folders; with none, or with -, standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Import the conversations that agents had here before Belay recorded them
    #[arg(long, conflicts_with = "files")]
    conversations: bool,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    ok: bool,
    #[serde(flatten)]
    import: &'a Import,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        if self.conversations {
            return super::import_conversations::run(app);
        }
        let sources = app.sources(&self.files)?;
        let import = imports::import(&app.create()?, sources)?;
        let ok = import.refused == 0;
        let import = &import;
        app.print_with_status(ok, &Document { ok, import }, |out, paint| {
            import
                .problems
                .iter()
                .try_for_each(|diagnostic| write_diagnostic(out, paint, diagnostic))?;
            let kinds: Vec<_> = import
                .imported
                .iter()
                .map(|(kind, number)| count(*number, &kind.as_str().replace('-', " ")))
                .collect();
            write!(
                out,
                "Imported {}.",
                if kinds.is_empty() {
                    "nothing new".to_owned()
                } else {
                    kinds.join(", ")
                }
            )?;
            if import.known > 0 {
                write!(out, " Already here: {}.", import.known)?;
            }
            if import.refused > 0 {
                let is_cut = import.problems.len() == REPORT_LIMIT;
                let named = if is_cut { "the first are named" } else { "named" };
                write!(
                    out,
                    " {}",
                    paint.tone(
                        Tone::Bad,
                        format!("Not imported: {}, {named} above.", import.refused)
                    )
                )?;
            }
            writeln!(out)?;
            if !import.outranked.is_empty() {
                let runs = list(&import.outranked);
                let remark = format!("What was recorded here as {runs} stays in use; `belay export checkpoints` also gives the imported ones.");
                return writeln!(out, "{}", paint.prose(remark));
            }
            match (
                &import.runs[..],
                import.imported.contains_key(&DocumentKind::Checkpoint),
            ) {
                ([run], true) => writeln!(
                    out,
                    "{}",
                    paint.prose(format!("`belay --run {run} resume` takes up that run."))
                ),
                ([], _) => Ok(()),
                (runs, _) => writeln!(
                    out,
                    "{}",
                    paint.prose(format!("`belay list` shows {}.", list(runs)))
                ),
            }
        })
    }
}
