//! `belay show`: prints a step, a file, a receipt, a test, a review, a job or a bundle.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use belay_evidence::freshness;
use belay_evidence::receipt::by_id;
use belay_history::repo::Repo;
use belay_history::restore::ignored::destroyed_by;
use belay_history::step::Cause;
use belay_history::step::Step;
use belay_history::step_ref::StepRef;
use belay_history::steps;
use belay_history::turns::{self, Turn};
use belay_history::usage::meter;
use belay_history::{current, open, prompts, step_lookup};
use belay_records::internal::text::count;
use belay_records::internal::text::list;
use belay_review::round::find_review;
use belay_runs::imports::{self, bundles};
use belay_runs::inspect::{self, Comparison};
use belay_runs::turn_log;
use belay_worktree::ChangeKind;
use belay_worktree::RepoPath;
use belay_worktree::Selection;
use bstr::ByteSlice;
use serde_json::json;

use super::log::TurnDocument;
use super::{App, diff, foreign, receipt, review, test_history};
use crate::advice::{Advice, ErrorCode};
use crate::failure::{Failure, Outcome};
use crate::ui::changes::add_skipped;
use crate::ui::changes::inline;
use crate::ui::steps::NO_SNAPSHOT;
use crate::ui::steps::turn_facts;
use crate::ui::steps::{facts, label, marks};
use crate::ui::{Cell, Output, Paint, Table, Tone};

/// A terminal and JSON get at most this much of a file; a pipe gets any size.
const SHOWN_LIMIT: usize = 16 << 20;

/// Show a turn, a step, a file at a step, a check or a test
///
/// A turn or a step comes with what it changed, and a check's receipt with its output. It also shows a review, a bundle, or a job of `belay drive`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay show t3          The prompt, the answer, the cost and the changes
  belay show 4
  belay show 4:src/lib.rs > old.rs
  belay show test        The latest receipt of that check
  belay show test_retry  The results of that test in the run
  belay show review      The findings of the review
  belay show add-retry   That run's bundle, in any clone")]
pub struct Args {
    /// The turn or step, a receipt's, review's or job's id, a check's, a test's or a closed run's name; after a step and a colon, a path from the worktree's root, or from here if it starts with ./
    #[arg(value_name = "STEP[:PATH]", default_value = "last")]
    what: OsString,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open_without_creating()?;
        let what = self.what.to_string_lossy();
        let absent = match self.show_recorded(app, &repo) {
            Err(failure) if failure.is_not_found() || failure.code == ErrorCode::Usage => {
                if let Some(history) = test_history::find(&repo, &what)? {
                    return test_history::show(app, &repo, &history);
                } else if !failure.is_not_found() {
                    return Err(failure);
                }
                failure
            }
            shown => return shown,
        };
        let imported = current::imported_run(&repo)?;
        // With --run and nothing else, it is that run's bundle that is meant.
        let named = app
            .location
            .run
            .as_ref()
            .filter(|_| what == "last")
            .map(|slug| Path::new(slug.as_str()));
        if let Some((step, run)) = what.parse().ok().zip(imported.as_ref())
            && run.checkpoint(&step).is_ok()
        {
            foreign::show_checkpoint(app, run, &step)
        } else if let Some(bundle) =
            bundles::find_bundle(&repo, named.unwrap_or(self.what.as_ref()))?
        {
            foreign::show_bundle(app, &bundle)
        } else if let Some(document) = imports::imported_document(&repo, &what)? {
            foreign::show_document(app, &document)
        } else if what.starts_with("r_") && !what.contains(':') {
            show_job(app, repo, &what)
        } else {
            // Report an unknown step of an imported run as such, unless a file was asked for.
            let step = what.parse().ok().filter(|_| !what.contains(':'));
            let unknown = step
                .zip(imported)
                .and_then(|(step, run)| run.checkpoint(&step).err());
            Err(unknown.map_or(absent, Failure::from))
        }
    }

    /// Shows a receipt, review, step or file that was recorded in this repository.
    fn show_recorded(&self, app: &mut App, repo: &Repo) -> Outcome {
        let what = self.what.to_string_lossy();
        if what.starts_with("run:") {
            // A check may be called `run:unit`.
            let of_check = freshness::latest_receipt(repo, &what).ok().flatten();
            let stored = of_check.map_or_else(|| by_id(repo, &what), Ok)?;
            return receipt::show(app, repo, &stored);
        }
        // A name that is no step's may be a check's or a receipt's.
        let as_step = what
            .split(':')
            .next()
            .unwrap_or_default()
            .parse::<StepRef>();
        if as_step.is_ok_and(|step| !step_lookup::has_step(repo, &step))
            && let Some(stored) = freshness::latest_receipt(
                &open::at_named_run(app.open_without_creating()?)?,
                &what,
            )?
            .or(by_id(repo, &what).ok())
        {
            return receipt::show(app, repo, &stored);
        }
        if let Some(manifest) = find_review(repo, &what)? {
            return review::show(app, repo, &manifest);
        }
        let (step, path) = match self.what.as_encoded_bytes().split_once_str(":") {
            Some((step, path)) => (step, Some(belay_platform::path_from_bytes(path))),
            None => (self.what.as_encoded_bytes(), None),
        };
        let step = step.to_str_lossy().parse::<StepRef>();
        let step = step
            .map_err(|e| Failure::new(ErrorCode::Usage, e.to_string(), "See `belay help show`."))?;
        match path {
            Some(path) => show_file(app, repo, &step, path),
            None => {
                meter::catch_up(repo);
                match inspect::turn(repo, &step)? {
                    Some(turn) => show_turn(app, repo, &turn),
                    None => show_step(app, repo, &step),
                }
            }
        }
    }
}

fn show_job(app: &mut App, repo: Repo, id: &str) -> Outcome {
    let report =
        belay_control::job_report(&belay_control::Controller::new(repo, Advice::in_full)?, id)?;
    let report = report.ok_or_else(|| {
        Failure::new(
            ErrorCode::UnknownRun,
            format!("no job, step or check has the name {id}"),
            "`belay next --json` and the lines of `belay drive` have the ids of jobs.",
        )
    })?;
    app.print(&report, |out, paint| {
        crate::ui::feed::job::write(out, paint, &report)
    })
}

fn show_turn(app: &mut App, repo: &Repo, turn: &Turn) -> Outcome {
    let run = current::current_run(repo)?;
    if steps::is_imported(repo, &run)? {
        let files = turn_log::files_of(repo, &run, turn, &Selection::Everything);
        let changes = files.changes.clone();
        let heading = format!("{} · turn {}", run.slug, turn.number);
        return app.print(&TurnDocument::new(&run, turn, files), |out, paint| {
            write_imported(out, paint, &heading, turn_facts(turn), &changes)
        });
    }
    let comparison = inspect::changes_of(repo, &run, turn)?;
    let ignored = Vec::from_iter(turn.steps.iter().flat_map(|step| destroyed_by(repo, step)));
    if app.json {
        let files = turn_log::files_of(repo, &run, turn, &Selection::Everything);
        let mut document =
            serde_json::to_value(TurnDocument::new(&run, turn, files)).map_err(io::Error::from)?;
        document["changed"] = json!(diff::files(repo, &comparison)?);
        document["ignored"] = json!(ignored);
        document["undone"] = turn.is_undone.into();
        return app.print(&document, |_, _| Ok(()));
    }
    let paint = app.paint;
    app.out.page_if_long();
    let heading = [
        paint.tone(Tone::Strong, &run.slug),
        paint.plain(format!("turn {}", turn.number)),
        paint.plain(format!(
            "{} changed",
            count(comparison.changes.len(), "file")
        )),
    ];
    let undone = turn.is_undone.then(|| paint.tone(Tone::Warn, "undone"));
    writeln!(
        app.out,
        "{}",
        Cell::join(heading.into_iter().chain(undone), " · ")
    )?;
    let mut table = Table::default();
    for (label, text) in turn_facts(turn) {
        table.row([paint.tone(Tone::Faint, label), paint.plain(text)]);
    }
    add_ignored(&mut table, paint, &ignored);
    table.write(&mut app.out, 2)?;
    if !comparison.changes.is_empty() {
        writeln!(app.out)?;
    }
    diff::write_patches(app, repo, comparison)?;
    Ok(ExitCode::SUCCESS)
}

/// Writes a turn or a step of an imported conversation, which has no patch to show.
fn write_imported(
    out: &mut Output,
    paint: Paint,
    heading: &str,
    facts: Vec<(&str, String)>,
    changes: &[(ChangeKind, String)],
) -> io::Result<()> {
    writeln!(out, "{}", paint.tone(Tone::Strong, heading))?;
    let mut table = Table::default();
    for (label, text) in facts {
        table.row([paint.tone(Tone::Faint, label), paint.plain(text)]);
    }
    if !changes.is_empty() {
        table.row([
            paint.tone(Tone::Faint, "changed"),
            inline(paint, changes, changes.len()),
        ]);
    }
    table.write(out, 2)?;
    writeln!(out, "{}", paint.tone(Tone::Faint, NO_SNAPSHOT))
}

fn add_ignored(table: &mut Table, paint: Paint, ignored: &[RepoPath]) {
    if !ignored.is_empty() {
        table.row([
            paint.tone(Tone::Warn, "ignored"),
            paint.plain(format!("deleted or overwritten: {}", list(ignored))),
        ]);
    }
}

fn show_step(app: &mut App, repo: &Repo, step: &StepRef) -> Outcome {
    let found = step_lookup::resolve(repo, &current::current_run(repo)?, step)?;
    if found.cause == Cause::Imported && !app.json {
        let prompt = prompts::prompt_of(repo, &found)?.map(|prompt| prompt.text);
        let heading = format!("{} · step {}", found.checkpoint.feature_code, found.number);
        write_imported(
            &mut app.out,
            app.paint,
            &heading,
            facts(&found, prompt.as_deref()),
            &found.sample,
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let (step, comparison) = inspect::show(repo, step)?;
    let author = step.author.as_ref();
    let prompt = prompts::prompt_of(repo, &step)?.map(|prompt| prompt.text);
    let ignored = destroyed_by(repo, &step);
    if !app.json {
        app.out.page_if_long();
        write_heading(
            &mut app.out,
            app.paint,
            &step,
            prompt.as_deref(),
            &comparison,
            &ignored,
        )?;
        diff::write_patches(app, repo, comparison)?;
        return Ok(ExitCode::SUCCESS);
    }
    let document = json!({
        "step": step.number,
        "checkpoint": step.checkpoint,
        "agent": author.map(|author| author.agent),
        "conversation": author.map(|author| &author.conversation),
        "byAgent": step.is_by_agent(),
        "turn": turns::of_step(repo, &current::current_run(repo)?, &step)?,
        "prompt": prompt,
        "tool": author.and_then(|author| author.tool.as_ref()),
        "upstream": step.is_upstream(),
        "mixed": step.is_mixed(),
        "changed": diff::files(repo, &comparison)?,
        "skipped": comparison.skipped(),
        "ignored": ignored,
    });
    app.print(&document, |_, _| Ok(()))
}

fn write_heading(
    out: &mut Output,
    paint: Paint,
    step: &Step,
    prompt: Option<&str>,
    comparison: &Comparison,
    ignored: &[RepoPath],
) -> io::Result<()> {
    let checkpoint = &step.checkpoint;
    let heading = [
        paint.tone(Tone::Strong, &checkpoint.feature_code),
        paint.plain(format!("step {}", step.number)),
        paint.plain(label(step, 60)),
        paint.plain(format!(
            "{} changed",
            count(comparison.changes.len(), "file")
        )),
    ];
    writeln!(
        out,
        "{}",
        Cell::join(
            heading
                .into_iter()
                .chain(marks(step).map(|mark| paint.tone(Tone::Warn, mark))),
            " · "
        )
    )?;

    let mut table = Table::default();
    for (label, text) in facts(step, prompt) {
        table.row([paint.tone(Tone::Faint, label), paint.plain(text)]);
    }
    add_ignored(&mut table, paint, ignored);
    add_skipped(&mut table, paint, &comparison.skipped());
    table.write(out, 2)?;
    if step.changed > 0 {
        writeln!(out)
    } else {
        Ok(())
    }
}

fn show_file(app: &mut App, repo: &Repo, step: &StepRef, path: &Path) -> Outcome {
    if !app.json && !app.out.is_terminal {
        inspect::show_file(repo, step, path, &mut app.out)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut content = LimitedBuffer::default();
    let (step, path) = inspect::show_file(repo, step, path, &mut content)?;
    let is_text = |text: &&str| content.size <= SHOWN_LIMIT && !text.contains('\0');
    let text = content.bytes.to_str().ok().filter(is_text);
    let document = json!({ "step": step, "path": path, "size": content.size, "text": text });
    app.print(&document, |out, paint| {
        out.page_if_long();
        match text {
            Some(text) => text
                .lines()
                .try_for_each(|line| writeln!(out, "{}", paint.plain(line))),
            None => writeln!(
                out,
                "{} bytes, binary or too many to show. Redirect the output to get them.",
                content.size
            ),
        }
    })
}

/// A writer that counts every byte, and keeps at most [`SHOWN_LIMIT`] of them.
#[derive(Default)]
struct LimitedBuffer {
    bytes: Vec<u8>,
    size: usize,
}

impl Write for LimitedBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.size += bytes.len();
        if self.size <= SHOWN_LIMIT {
            self.bytes.extend(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
