//! `belay fork`: copies a step into a new worktree.

use std::io::Write;
use std::path::PathBuf;

use belay_history::step_ref::StepRef;
use belay_records::internal::text::count;
use belay_runs::fork;

use super::App;
use crate::failure::Outcome;
use crate::ui::changes::add_left;
use crate::ui::{Table, Tone};

/// Put a step into a new worktree, with its own branch and run
///
/// The last step of a run that was pulled goes on as that run, on its own branch if that name is free.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay fork 4 ../second-try
  belay --run add-retry fork last ../recovered")]
pub struct Args {
    /// The step to copy
    step: StepRef,
    /// A folder that is empty or does not exist yet
    #[arg(id = "folder", value_name = "DIR")]
    dir: PathBuf,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let forked = fork::fork(&app.open()?, &self.step, &self.dir)?;
        app.print(&forked, |out, paint| {
            let dir = paint.tone(Tone::Strong, self.dir.display());
            let files = count(forked.files, "file");
            writeln!(
                out,
                "Forked step {} of {} into {dir}: {files}.",
                forked.step, forked.from
            )?;
            let mut table = Table::default();
            table.row([paint.tone(Tone::Faint, "run"), paint.plain(&forked.run)]);
            if let Some((branch, head)) = forked.branch.as_ref().zip(forked.head) {
                table.row([
                    paint.tone(Tone::Faint, "branch"),
                    paint.plain(format!("{branch} at {head:.7}")),
                ]);
            }
            add_left(&mut table, paint, &forked.left);
            table.write(out, 2)
        })
    }
}
