//! `belay list`: prints a table of every run.

use std::io::Write;

use belay_history::lifecycle::State;
use belay_history::worktree_hooks::WorktreeHooks;
use belay_records::internal::text::one_line;
use belay_runs::run_summary::{Origin, RunSummary};
use belay_runs::status;
use jiff::Timestamp;

use super::App;
use crate::failure::Outcome;
use crate::ui::time::ago;
use crate::ui::{Cell, Paint, Table, Tone};

/// List every run: recorded, imported and archived
///
/// Those of every worktree come first, in the order of their last use.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay list")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let runs = status::list(&app.open_without_creating()?)?;
        let has_hooks =
            WorktreeHooks::around(&app.location.dir).is_some_and(|worktree| worktree.is_enabled());
        app.print(&runs, |out, paint| {
            if runs.is_empty() {
                let advice = if has_hooks {
                    "One is listed at an agent's first edit."
                } else {
                    "`belay init` records your agents, and `belay run -- CMD` any program."
                };
                return writeln!(out, "No runs yet. {}", paint.prose(advice));
            }
            out.page_if_long();
            let mut table = Table::default();
            let titles = ["  RUN", "STATE", "STEPS", "BRANCH", "LAST STEP", "GOAL"];
            table.row(titles.map(|title| paint.tone(Tone::Faint, title)));
            for run in &runs {
                let name = if run.current {
                    paint.tone(Tone::Strong, format!("* {}", run.run))
                } else {
                    paint.plain(format!("  {}", run.run))
                };
                let tone = if run.state == State::Open {
                    Tone::Good
                } else {
                    Tone::Faint
                };
                table.row([
                    name,
                    paint.tone(tone, run.state),
                    paint.plain(if run.step == 0 {
                        format!("{:>5}", "-")
                    } else {
                        format!("{:>5}", run.step)
                    }),
                    paint.plain(one_line(run.branch.as_deref().unwrap_or("-"), 100)),
                    paint.plain(if run.updated_at == Timestamp::UNIX_EPOCH {
                        "-".to_owned()
                    } else {
                        ago(run.updated_at)
                    }),
                    remark(paint, run),
                ]);
            }
            table.write(out, 0)
        })
    }
}

fn remark(paint: Paint, run: &RunSummary) -> Cell {
    if let Some(problem) = &run.problem {
        return paint.tone(Tone::Bad, format!("invalid: {}", one_line(problem, 100)));
    }
    let origin = (run.origin != Origin::Recorded)
        .then(|| paint.tone(Tone::Faint, format!("({})", run.origin)));
    let goal = run.title().map(|goal| paint.plain(one_line(goal, 60)));
    Cell::join(goal.into_iter().chain(origin), " ")
}
