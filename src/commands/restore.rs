//! `belay rewind` and `belay undo`: restore files from earlier steps.

use std::io::{self, Write};
use std::path::PathBuf;

use belay_history::restore::unfinished::{self, FinishedRestore};
use belay_history::restore::{self, Left, Restore, RestorePlan, Restored};
use belay_history::step::Cause;
use belay_history::step_ref::{StepRange, StepRef};
use belay_records::internal::text::one_line;
use belay_records::internal::text::{count, list};
use belay_worktree::{Change, RepoPath};

use super::App;
use crate::advice::Advice;
use crate::advice::ErrorCode;
use crate::failure::Failure;
use crate::failure::Outcome;
use crate::ui::changes::add_repositories;
use crate::ui::changes::{add_left, add_narrowed, add_restored, add_unlinked};
use crate::ui::hunks;
use crate::ui::{Paint, Table, Tone};

/// Put the files back as they were at a step, or after a turn
///
/// A step is taken first, so `belay rewind before-rewind` takes it back. HEAD and the index stay
/// as they are, and so do other people's commits that arrived since. An ignored file comes back only
/// if you name it.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay rewind t2
  belay rewind 4
  belay rewind last-green
  belay rewind last -- src/retry.rs
  belay rewind before-rewind")]
pub struct Rewind {
    /// A turn, a step number, a checkpoint id or its prefix, `last`, `last-green` or `before-rewind`
    step: StepRef,
    /// Restore the old bytes even where that reverts other people's commits
    #[arg(long)]
    exact: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// Take back the latest turn, or others, and keep all other work
///
/// Your own edits stay, and so do those of other conversations. Ignored files that were deleted or
/// overwritten come back too. Each agent is told which files changed. On a conflict nothing is changed.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay undo      The latest turn
  belay undo -p   Only the hunks that you choose
  belay undo t3
  belay undo 7..9 -- src")]
pub struct Undo {
    /// One turn or step, or the first and the last of several; without it, the latest turn whose changes are still there
    #[arg(value_name = "STEP[..STEP]")]
    steps: Option<StepRange>,
    /// Choose the hunks to undo, as in `git add -p`
    #[arg(long, short)]
    patch: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Rewind {
    pub fn run(self, app: &mut App, finished: Option<FinishedRestore>) -> Outcome {
        let to = self.step;
        let exact = self.exact;
        restore(app, Restore::Rewind { to, exact }, &self.paths, finished)
    }
}

impl Undo {
    pub fn run(self, app: &mut App, finished: Option<FinishedRestore>) -> Outcome {
        restore(
            app,
            Restore::Undo {
                steps: self.steps,
                is_picked: self.patch,
            },
            &self.paths,
            finished,
        )
    }
}

/// Finishes a rewind or an undo whose process was killed. The command goes on either way.
pub fn finish_killed(app: &App) -> Option<FinishedRestore> {
    let finished = unfinished::finish_restore(&app.location, app.progress()).transpose()?;
    let message = match &finished {
        Ok(finished) => finished.to_string(),
        Err(error) => format!(
            "a rewind or an undo was cut short, and {error}. {}",
            error.hint()
        ),
    };
    let paint = Paint::for_stderr();
    let _ = writeln!(
        io::stderr(),
        "{} {}",
        paint.tone(Tone::Warn, "note:"),
        paint.prose(message)
    );
    finished.ok()
}

fn restore(
    app: &mut App,
    asked: Restore,
    paths: &[PathBuf],
    finished: Option<FinishedRestore>,
) -> Outcome {
    let repeated = finished.and_then(|finished| finished.repeated_as(&asked));
    let repo = app.open()?;
    let is_picked = matches!(
        asked,
        Restore::Undo {
            is_picked: true,
            ..
        }
    );
    let mut plan = restore::plan_restore(&repo, &repeated.unwrap_or(asked), repo.select(paths)?)?;
    if is_picked && !plan.is_empty() {
        writeln!(io::stderr(), "{}", title(Paint::for_stderr(), &plan))?;
        let picks = hunks::pick(&repo, &plan)?;
        if picks.is_empty() {
            return Err(Failure::new(
                ErrorCode::Cancelled,
                "no hunk was chosen; nothing was changed",
                "Answer y to undo a hunk.",
            ));
        }
        plan = plan.narrowed_to(&repo, picks)?;
    } else if !plan.is_empty() {
        app.confirm("Go ahead?", |out, paint| {
            let narrowed = plan.narrowed();

            let files = count(
                plan.changes().len() + narrowed.len() + plan.repositories().len(),
                "file",
            );
            writeln!(out, "{} will change {files}:", title(paint, &plan))?;
            write_files(
                out,
                paint,
                &Files {
                    changes: &plan.changes(),
                    repositories: plan.repositories(),
                    narrowed: &narrowed,
                    unlinked: plan.unlinked(),
                    left: &plan.left(),
                },
            )
        })?;
    }
    let restored = restore::restore(&repo, &plan)?;
    let was_shown = !app.yes && !is_picked && !plan.is_empty();
    app.print(&restored, |out, paint| {
        write_outcome(out, paint, &plan, &restored, was_shown)
    })
}

/// Names the restore, with the prompt of a turn that it undoes.
fn title(paint: Paint, plan: &RestorePlan) -> String {
    format!(
        "`{}`{}",
        paint.tone(Tone::Strong, plan.cause()),
        paint.plain(quoted_prompt(plan))
    )
}

fn quoted_prompt(plan: &RestorePlan) -> String {
    plan.prompt()
        .map(|prompt| format!(" (\"{}\")", one_line(prompt, 60)))
        .unwrap_or_default()
}

/// The paths that a restore changes or leaves.
struct Files<'a> {
    changes: &'a [Change],
    repositories: &'a [RepoPath],
    narrowed: &'a [RepoPath],
    unlinked: &'a [RepoPath],
    left: &'a [Left],
}

fn write_files(out: &mut dyn Write, paint: Paint, files: &Files<'_>) -> io::Result<()> {
    let mut table = Table::default();
    add_repositories(&mut table, paint, files.repositories);
    add_restored(&mut table, paint, files.changes);
    add_narrowed(&mut table, paint, files.narrowed);
    add_unlinked(&mut table, paint, files.unlinked);
    add_left(&mut table, paint, files.left);
    table.write(out, 2)
}

fn write_outcome(
    out: &mut dyn Write,
    paint: Paint,
    plan: &RestorePlan,
    restored: &Restored,
    was_shown: bool,
) -> io::Result<()> {
    let done = match plan.cause() {
        _ if restored.before.is_none() => "Nothing to do".to_owned(),
        Cause::Undo {
            turns: Some(turns),
            is_partial: true,
            ..
        } => format!("Undid part of {turns}{}", quoted_prompt(plan)),
        Cause::Undo {
            turns: Some(turns), ..
        } => format!("Undid {turns}{}", quoted_prompt(plan)),
        Cause::Undo { first, last, .. } if first == last => format!("Undid step {first}"),
        Cause::Undo { first, last, .. } => format!("Undid steps {first} to {last}"),
        Cause::Rewind { to, .. } => format!("Rewound to step {to}"),
        other => other.to_string(),
    };
    writeln!(
        out,
        "{}: {} changed.",
        paint.tone(Tone::Strong, done),
        count(
            restored.changed.len() + restored.narrowed.len() + restored.repositories.len(),
            "file"
        )
    )?;
    if !was_shown {
        write_files(
            out,
            paint,
            &Files {
                changes: &restored.changed,
                repositories: &restored.repositories,
                narrowed: &restored.narrowed,
                unlinked: &restored.unlinked,
                left: &restored.left,
            },
        )?;
    }
    if plan.keeps_upstream {
        writeln!(
            out,
            "Other people's commits arrived since that step, and their changes stay. `rewind --exact` reverts those too."
        )?;
    }
    if !restored.staged.is_empty() {
        let staged = format!(
            "Git's index still has other content for {}; `git restore --staged` drops it.",
            list(&restored.staged)
        );
        writeln!(out, "{}", paint.prose(staged))?;
    }
    if let Some(before) = restored.before {
        let undo_hint = format!("To take this back: `belay rewind {before}`.");
        writeln!(out, "{}", paint.prose(undo_hint))?;
    }
    Ok(())
}
