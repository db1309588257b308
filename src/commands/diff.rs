//! `belay diff`: prints a patch of the run's changes, or of those between two steps.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use belay_history::open;
use belay_history::repo::Repo;
use belay_history::step_ref::StepRef;
use belay_records::internal::text::count;
use belay_records::internal::text::list;
use belay_runs::inspect::Size;
use belay_runs::inspect::{self, Comparison};
use belay_worktree::{Change, Line, RepoPath};
use serde::Serialize;
use serde_json::json;

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::changes::size;
use crate::ui::changes::write_patch;
use crate::ui::{Table, Tone};

/// Show the changes of the run, of a turn, or between two steps
///
/// The run's changes are measured from other people's commits that it has taken in. It exits with 1 if the content of a file is gone, as after `belay gc`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay diff            The run's work so far, committed or not
  belay diff t3 --stat  What the agent changed in that turn
  belay diff last       What no step has yet
  belay diff 3 7 -- src")]
pub struct Args {
    /// A turn, or the step to start at instead of where the run began
    #[arg(value_name = "STEP")]
    pub from: Option<StepRef>,
    /// End at this step instead of the worktree
    #[arg(value_name = "STEP")]
    pub to: Option<StepRef>,
    /// List each file with its numbers of added and removed lines, instead of a patch
    #[arg(long)]
    pub stat: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let repo = app.open()?;
        let only = repo.select(&self.paths)?;
        let repo = open::at_named_run(repo)?;
        let comparison = inspect::diff(&repo, self.from.as_ref(), self.to.as_ref(), &only)?;
        if !app.json {
            app.out.page_if_long();
            let missing = if self.stat {
                write_stat(app, &repo, comparison)?
            } else {
                write_patches(app, &repo, comparison)?
            };
            if missing.is_empty() {
                return Ok(ExitCode::SUCCESS);
            }
            return Err(Failure::new(
                ErrorCode::ContentMissing,
                format!(
                    "the patch lacks {}, which neither git nor the store has",
                    list(&missing)
                ),
                "Compare other steps, or name other paths after `--`. `belay log` says if gc has thinned a step.",
            ));
        }
        let changed = files(&repo, &comparison)?;
        let document = json!({ "from": comparison.from, "to": comparison.to, "changed": changed });
        let is_whole = changed.iter().all(|file| !file.missing);
        app.print_with_status(is_whole, &document, |_, _| Ok(()))
    }
}

/// Prints the patch of each changed file. Returns the files whose content is gone.
pub fn write_patches(app: &mut App, repo: &Repo, comparison: Comparison) -> Outcome<Vec<RepoPath>> {
    let mut missing = Vec::new();
    inspect::each_patch(repo, &comparison.join_renames(repo)?, |change, patch| {
        missing.extend(patch.lacks_content.then(|| change.path.clone()));
        write_patch(&mut app.out, app.paint, &patch).map_err(Failure::from)
    })?;
    Ok(missing)
}

/// Prints a row for each changed file, and the totals. Returns the files whose content is gone.
fn write_stat(app: &mut App, repo: &Repo, comparison: Comparison) -> Outcome<Vec<RepoPath>> {
    let paint = app.paint;
    let comparison = comparison.join_renames(repo)?;
    let mut missing = Vec::new();
    let mut table = Table::default();
    let mut total = Size::default();
    inspect::each_patch(repo, &comparison, |change, patch| -> Outcome<()> {
        missing.extend(patch.lacks_content.then(|| change.path.clone()));
        let name = match comparison.renames.get(&change.path) {
            Some(old) => format!("{old} => {}", change.path),
            None => change.path.to_string(),
        };
        let lines = patch.unshown().map_or_else(
            || size(paint, Size::of(&patch)),
            |why| paint.tone(Tone::Faint, why),
        );
        table.row([paint.plain(name), paint.plain("|"), lines]);
        total += Size::of(&patch);
        Ok(())
    })?;
    if !comparison.changes.is_empty() {
        table.write(&mut app.out, 1)?;
        let files = count(comparison.changes.len(), "file");
        writeln!(
            app.out,
            " {files} changed, {}(+), {}(-)",
            count(total.added, "insertion"),
            count(total.removed, "deletion")
        )?;
    }
    Ok(missing)
}

/// One changed file and its patch, in JSON output.
#[derive(Serialize)]
pub struct FileDiff {
    #[serde(flatten)]
    change: Change,
    added: usize,
    removed: usize,
    patch: String,
    missing: bool,
    /// For an added file, the deleted one that it was renamed from.
    #[serde(rename = "renamedFrom", skip_serializing_if = "Option::is_none")]
    renamed_from: Option<RepoPath>,
}

/// Collects the patch of each changed file, for JSON output.
pub fn files(repo: &Repo, comparison: &Comparison) -> Outcome<Vec<FileDiff>> {
    let mut renames = comparison.clone().join_renames(repo)?.renames;
    let mut files = Vec::new();
    inspect::each_patch(repo, comparison, |change, patch| -> Outcome<()> {
        files.push(FileDiff {
            change: change.clone(),
            added: patch.count(Line::Added),
            removed: patch.count(Line::Removed),
            patch: patch.to_text(),
            missing: patch.lacks_content,
            renamed_from: renames.remove(&change.path),
        });
        Ok(())
    })?;
    Ok(files)
}
