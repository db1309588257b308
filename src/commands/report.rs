//! `belay report`: writes a report on a run, as HTML or Markdown.

use std::io::Write;
use std::path::{Path, PathBuf};

use belay_history::repo::Repo;
use belay_history::{Error, open};
use belay_records::Slug;
use belay_runs::report::{self, Extras, Report, closed, file};
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::{ui, web};

/// Write one file that tells a run to someone who was not there
///
/// It has the goal, the checks, the review, the changed files and the notes. The HTML needs no
/// other file and has no script. Prompts and the output of checks are left out unless asked for.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay report --out report.html
  belay report add-retry --format markdown | gh pr comment --body-file -
  belay report runs/archive/add-retry.json --out report.md")]
pub struct Args {
    /// A run, or a bundle's file; by default the current run
    #[arg(value_name = "SLUG|BUNDLE")]
    what: Option<PathBuf>,
    /// Write to this file. Without it, HTML on a terminal goes to a file in the store
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// By default html, or markdown for a FILE that ends in .md
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Include the prompts, and what the agents answered
    #[arg(long)]
    prompts: bool,
    /// Include the last 64 KiB of each check's output
    #[arg(long)]
    check_output: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Html,
    Markdown,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open_without_creating()?;
        let report = self.report(app, &repo)?.screened(&repo)?;
        let is_markdown = self
            .out
            .as_ref()
            .and_then(|path| path.extension())
            .is_some_and(|end| end == "md" || end == "markdown");
        let format = self.format.unwrap_or(if is_markdown {
            Format::Markdown
        } else {
            Format::Html
        });
        let mut text = Vec::new();
        match format {
            Format::Html => text.extend(web::standalone_report(&report).into_bytes()),
            Format::Markdown => ui::report::write_markdown(&mut text, &report)?,
        }
        let path = match &self.out {
            Some(path) if path == Path::new("-") => None,
            Some(path) => Some(app.location.dir.join(path)),
            None if format == Format::Html && app.out.is_terminal && !app.json => {
                Some(file::default_report_path(&repo, &report.run)?)
            }
            None => None,
        };
        let Some(path) = path else {
            let document =
                json!({ "run": report.run, "path": null, "text": String::from_utf8_lossy(&text) });
            return app.print(&document, |out, _| out.write_all(&text));
        };
        file::write_report(&path, &text)?;
        let absolute = path.canonicalize().unwrap_or_else(|_| path.clone());
        let path = path
            .strip_prefix(".")
            .unwrap_or(&path)
            .display()
            .to_string();
        app.print(
            &json!({ "run": report.run, "path": absolute.to_string_lossy(), "text": null }),
            |out, paint| {
                writeln!(
                    out,
                    "Wrote the report on {} to {}",
                    report.run,
                    paint.plain(&path)
                )
            },
        )
    }

    fn report(&self, app: &App, repo: &Repo) -> Outcome<Report> {
        let extras = Extras {
            prompts: self.prompts,
            output: self.check_output,
        };
        let slug: Slug = match (&self.what, &app.location.run) {
            (Some(what), _) => match what.to_string_lossy().parse() {
                Ok(slug) => slug,
                Err(_) => {
                    return Ok(closed::report_on_bundle(repo, what, extras)?);
                }
            },
            (None, Some(slug)) => slug.clone(),
            (None, None) => return Ok(report::report(repo, extras)?),
        };
        Ok(match open::at_run(repo, &slug) {
            Err(Error::UnknownRun(_)) => {
                closed::report_on_bundle(repo, slug.as_str().as_ref(), extras)?
            }
            there => report::report(&there?, extras)?,
        })
    }
}
