//! `belay repair`: converts legacy bundles to the strict profile, or shows the diff.

use std::io::{self, Write};
use std::path::PathBuf;

use belay_documents::repair::FileRepair;
use belay_documents::source::Source;
use belay_records::Remark;
use belay_records::internal::text::{count, one_line, printable};
use serde::Serialize;

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::changes::write_patch;
use crate::ui::diagnostics::{is_annotating, write_diagnostic, write_inert};
use crate::ui::{Output, Paint, Tone};

/// Move legacy bundles to the strict profile, losing nothing
///
/// It shows a diff, and changes files only with --write. What does not fit is kept under
/// meta.context. From any document it removes keys that may not be null. It exits with 1 if a
/// document is still invalid, and leaves that one as it is.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay repair runs/archive
  belay repair runs/archive --write")]
pub struct Args {
    /// Files and folders
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Replace each file that changes
    #[arg(long)]
    write: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    files: Vec<Repaired>,
}

#[derive(Serialize)]
struct Repaired {
    #[serde(flatten)]
    mending: FileRepair,
    diff: String,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let sources = app.sources(&self.files)?;
        if self.write && sources.iter().flatten().any(Source::is_stdin) {
            return Err(Failure::new(
                ErrorCode::Usage,
                "--write cannot replace standard input",
                "Save it to a file first.",
            ));
        }
        let mut report = Report {
            ok: true,
            files: Vec::new(),
        };
        let mut changed = 0;
        for source in sources {
            let mending = match source {
                Ok(source) => FileRepair::of(&source, self.write),
                Err(diagnostic) => FileRepair::of_diagnostic(diagnostic),
            };
            report.ok &= mending.problems.is_empty();
            changed += usize::from(if self.write {
                mending.is_written
            } else {
                !mending.changes.is_empty()
            });
            if app.json {
                report.files.push(Repaired {
                    diff: mending.patch.to_text(),
                    mending,
                });
            } else if let Err(error) = write(&mut app.out, app.paint, &mending)
                // A closed pipe must not keep the other files from being repaired.
                && !app.out.is_closed()
            {
                return Err(error.into());
            }
        }
        app.print_with_status(report.ok, &report, |out, paint| {
            let summary = match (changed, self.write) {
                (0, _) if report.ok => "Nothing to change.".to_owned(),
                (0, _) => "Nothing was changed.".to_owned(),
                (_, true) => format!("Repaired {}.", count(changed, "file")),
                (_, false) => format!(
                    "{} would change; `--write` does it.",
                    count(changed, "file")
                ),
            };
            writeln!(out, "{}", paint.prose(summary))
        })
    }
}

fn write(out: &mut Output, paint: Paint, mending: &FileRepair) -> io::Result<()> {
    let file = one_line(&mending.file, 4096);
    let obstacles = mending.obstacles.iter().map(|obstacle| {
        let Remark {
            pointer, message, ..
        } = &obstacle.remark;
        format!(
            "{} {}: {}\n",
            paint.tone(Tone::Warn, "legacy"),
            paint.tone(Tone::Strong, format!("{file}:{}", obstacle.line)),
            paint.plain(one_line(&format!("{pointer}: {message}"), 1000))
        )
    });
    let obstacles: String = obstacles.collect();
    let mut text = String::new();
    if out.is_terminal && !is_annotating() {
        write_patch(out, paint, &mending.patch)?;
    } else {
        // Line endings stay, so that `patch` can apply it.
        let diff = mending.patch.to_text();
        text = Vec::from_iter(diff.split("\r\n").map(printable)).join("\r\n");
    }
    write_inert(out, &(text + &obstacles))?;
    mending
        .problems
        .iter()
        .try_for_each(|diagnostic| write_diagnostic(out, paint, diagnostic))
}
