//! `belay validate`: checks documents against their formats.

use std::io::{self, Write};
use std::path::PathBuf;

use belay_documents::diagnostic::Diagnostic;
use belay_documents::document::{Document, REPORT_LIMIT};
use belay_records::DocumentKind;
use belay_records::internal::text::count;
use serde::Serialize;

use super::App;
use super::schema::kind_parser;
use crate::failure::Outcome;
use crate::ui::Tone;
use crate::ui::diagnostics::write_diagnostic;

/// Check bundles, checkpoints, receipts, reviews, roles and feeds
///
/// A file holds one document, a list of them, or one on each line. It exits with 1 on any error.
/// Under GitHub Actions it prints annotations.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay validate runs/archive
  belay export checkpoints | belay validate --strict")]
pub struct Args {
    /// Files and folders; with none, or with -, standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Take every document for this kind, instead of recognising it
    #[arg(long, value_parser = kind_parser())]
    kind: Option<DocumentKind>,
    /// Make warnings errors
    #[arg(long)]
    strict: bool,
}

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    files: usize,
    documents: usize,
    errors: usize,
    warnings: usize,
    problems: Vec<Diagnostic>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let mut report = Report::default();
        let sources = app.sources(&self.files)?;
        report.files = sources.len();
        let mut check_document = |document: Result<Document<'_>, Diagnostic>| -> io::Result<()> {
            report.documents += usize::from(document.is_ok());
            for diagnostic in document.map_or_else(
                |diagnostic| vec![diagnostic],
                |document| document.diagnostics(self.strict),
            ) {
                *if diagnostic.is_error() {
                    &mut report.errors
                } else {
                    &mut report.warnings
                } += 1;
                match app.json {
                    _ if report.errors + report.warnings > REPORT_LIMIT => {}
                    true => report.problems.push(diagnostic),
                    // After a closed pipe, go on: the exit status must still be right.
                    false => write_diagnostic(&mut app.out, app.paint, &diagnostic)
                        .or_else(|error| app.out.is_closed().then_some(()).ok_or(error))?,
                }
            }
            Ok(())
        };
        for source in sources {
            match source {
                Ok(source) => source.read(self.kind, &mut check_document)?,
                Err(diagnostic) => check_document(Err(diagnostic))?,
            }
        }
        report.ok = report.errors == 0;
        app.print_with_status(report.ok, &report, |out, paint| {
            if report.errors + report.warnings > REPORT_LIMIT {
                writeln!(out, "Only the first {REPORT_LIMIT} problems are listed.")?;
            }
            let verdict = match (report.errors, report.warnings) {
                (0, 0) => paint.tone(Tone::Good, "valid"),
                (0, warnings) => paint.tone(
                    Tone::Warn,
                    format!("valid, with {}", count(warnings, "warning")),
                ),
                (errors, 0) => paint.tone(Tone::Bad, count(errors, "error")),
                (errors, warnings) => paint.tone(
                    Tone::Bad,
                    format!("{}, {}", count(errors, "error"), count(warnings, "warning")),
                ),
            };
            writeln!(
                out,
                "{} in {}: {verdict}",
                count(report.documents, "document"),
                count(report.files, "file")
            )
        })
    }
}
