use std::path::PathBuf;
use std::process::ExitCode;

use belay_runs::{Change, Comparison, Line, StepRef, Workspace};
use serde::Serialize;
use serde_json::json;

use super::App;
use crate::failure::{Failure, Outcome};
use crate::ui::changes::write_patch;

/// Show the run's changes, or those between two steps, as a patch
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
        let workspace = app.open()?;
        let only = workspace.select(&self.paths)?;
        let comparison = workspace.diff(self.from.as_ref(), self.to.as_ref(), &only)?;
        if !app.json {
            app.out.page_if_long();
            return write_patches(app, &workspace, &comparison);
        }
        let changed = files(&workspace, &comparison)?;
        let document = json!({ "from": comparison.from, "to": comparison.to, "changed": changed });
        app.print(&document, |_, _| Ok(()))
    }
}

pub fn write_patches(app: &mut App, workspace: &Workspace, comparison: &Comparison) -> Outcome {
    workspace.each_patch(comparison, |_, patch| {
        write_patch(&mut app.out, app.paint, &patch).map_err(Failure::from)
    })?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Serialize)]
pub struct FileDiff {
    #[serde(flatten)]
    change: Change,
    added: usize,
    removed: usize,
    patch: String,
}

pub fn files(workspace: &Workspace, comparison: &Comparison) -> Outcome<Vec<FileDiff>> {
    let mut files = Vec::new();
    workspace.each_patch(comparison, |change, patch| -> Outcome<()> {
        files.push(FileDiff {
            change: change.clone(),
            added: patch.count(Line::Added),
            removed: patch.count(Line::Removed),
            patch: patch.to_text(),
        });
        Ok(())
    })?;
    Ok(files)
}
