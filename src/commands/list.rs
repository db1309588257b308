use std::io::Write;

use belay_runs::text::one_line;
use belay_runs::{Error, State};

use super::App;
use crate::failure::Outcome;
use crate::ui::time::ago;
use crate::ui::{Table, Tone};

/// List the runs of every worktree, most recently used first
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay list")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let runs = match app.open().and_then(|workspace| workspace.list()) {
            Err(Error::NoRun) => Vec::new(),
            runs => runs?,
        };
        app.print(&runs, |out, paint| {
            if runs.is_empty() {
                return writeln!(
                    out,
                    "{}",
                    paint.prose("No runs yet. `belay init` records your agents, and `belay run -- CMD` any program.")
                );
            }
            out.page_if_long();
            let mut table = Table::default();
            let titles = ["  RUN", "STATE", "STEPS", "BRANCH", "LAST STEP", "GOAL"];
            table.row(titles.map(|title| paint.tone(Tone::Faint, title)));
            for run in &runs {
                let name = match run.current {
                    true => paint.tone(Tone::Strong, format!("* {}", run.run)),
                    false => paint.plain(format!("  {}", run.run)),
                };
                let tone = if run.state == State::Open {
                    Tone::Good
                } else {
                    Tone::Faint
                };
                table.row([
                    name,
                    paint.tone(tone, run.state),
                    paint.plain(format!("{:>5}", run.step)),
                    paint.plain(run.branch.as_deref().unwrap_or("-")),
                    paint.plain(ago(run.updated_at)),
                    paint.plain(one_line(run.asked.as_deref().or(run.goal.as_deref()).unwrap_or_default(), 60)),
                ]);
            }
            table.write(out, 0)
        })
    }
}
