//! `belay diff`: prints a patch of the run's changes, or of those between two steps.

use std::path::PathBuf;
use std::process::ExitCode;

use belay_history::open;
use belay_history::repo::Repo;
use belay_history::step_ref::StepRef;
use belay_records::internal::text::list;
use belay_runs::inspect::{self, Comparison};
use belay_worktree::{Change, Line, RepoPath};
use serde::Serialize;
use serde_json::json;

use super::App;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};
use crate::ui::changes::write_patch;

/// Show the run's changes, or those between two steps, as a patch
///
/// The run's changes are measured from other people's commits that it has taken in. It exits with 1 if the content of a file is gone, as after `belay gc`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay diff            The run's work so far, committed or not
  belay diff last       What no step has yet
  belay diff 3 7 -- src")]
pub struct Args {
    /// Start at this step instead of where the run began
    #[arg(value_name = "STEP")]
    pub from: Option<StepRef>,
    /// End at this step instead of the worktree
    #[arg(value_name = "STEP")]
    pub to: Option<StepRef>,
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
            let missing = write_patches(app, &repo, &comparison)?;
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
pub fn write_patches(
    app: &mut App,
    repo: &Repo,
    comparison: &Comparison,
) -> Outcome<Vec<RepoPath>> {
    let mut missing = Vec::new();
    inspect::each_patch(repo, comparison, |change, patch| {
        missing.extend(patch.lacks_content.then(|| change.path.clone()));
        write_patch(&mut app.out, app.paint, &patch).map_err(Failure::from)
    })?;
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
}

/// Collects the patch of each changed file, for JSON output.
pub fn files(repo: &Repo, comparison: &Comparison) -> Outcome<Vec<FileDiff>> {
    let mut files = Vec::new();
    inspect::each_patch(repo, comparison, |change, patch| -> Outcome<()> {
        files.push(FileDiff {
            change: change.clone(),
            added: patch.count(Line::Added),
            removed: patch.count(Line::Removed),
            patch: patch.to_text(),
            missing: patch.lacks_content,
        });
        Ok(())
    })?;
    Ok(files)
}
