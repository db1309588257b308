//! `belay land`: takes converged work to the local default branch.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use belay_control::{Bounds, Controller, ItemName, Landing, LandingPlan, Row};
use belay_history::open;
use belay_history::repo::Location;
use belay_platform::signals::catch_termination_signal;
use belay_records::Slug;
use belay_records::internal::control::{Actor, Reason};
use belay_records::internal::text::{count, list_within, one_line};
use belay_worktree::GitId;
use serde::Serialize;

use super::App;
use super::drive_progress::print_event;
use crate::advice::Advice;
use crate::failure::{Failure, Outcome};
use crate::ui::feed::{self, path_from, reason};
use crate::ui::{Cell, Paint, Table, Tone};

/// Merge converged work into the default branch, if that passes
///
/// For each item in turn, it merges the default branch into the item, runs the checks on that,
/// closes the run, moves the default branch, and removes a task's worktree and branch. It shows its
/// plan and asks, and pushes nothing. An item stays as it was if its merge fails, or uncommitted
/// work is in the way; it then exits with 1.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay land                      All that has converged, oldest first
  belay land add-retry --yes")]
pub struct Args {
    /// The runs to land, in this order
    #[arg(value_name = "ITEM")]
    items: Vec<Slug>,
}

#[derive(Serialize)]
struct Report {
    branch: String,
    items: Vec<ItemReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ItemReport {
    run: Slug,
    landed: bool,
    /// The default branch's tip after it, unless it was merged before.
    commit: Option<GitId>,
    /// Why it does not converge with the default branch.
    reason: Option<Reason>,
    /// Why it did not land, or why its worktree or branch stays.
    error: Option<Failure>,
    /// Where the ignored files of its worktree are kept.
    ignored_files: Option<PathBuf>,
    /// Why it does not converge in words, and the command that moves it on.
    #[serde(skip)]
    advice: Option<(String, Option<String>)>,
}

impl Args {
    pub fn run(mut self, app: &mut App) -> Outcome {
        self.items.extend(app.location.run.take());
        // The worktree that this is typed in may be one that is removed.
        let main = Location {
            dir: app.open_without_creating()?.main_root(),
            run: None,
        };
        let mut controller = Controller::new(
            open::without_creating(&main, app.progress())?,
            Advice::in_full,
        )?;
        belay_platform::unset_variables(belay_control::token_variables()?);
        let plan = belay_control::plan_landing(&controller, &self.items)?;
        let here = app.here();
        if !plan.rows.is_empty() || !plan.leftovers.is_empty() {
            app.confirm("Go ahead?", |out, paint| write_plan(out, paint, &plan))?;
        }

        let signal = catch_termination_signal()?;
        let mut items = Vec::new();
        for slug in &plan.leftovers {
            items.push(ItemReport::landed(
                slug,
                None,
                belay_control::remove_leftover(&controller, slug),
            ));
        }
        for slug in plan.rows.iter().filter_map(Row::slug) {
            if signal.load(Ordering::SeqCst) != 0 {
                break;
            }
            items.push(
                match belay_control::land(&mut controller, slug, &signal, &mut |event| {
                    print_event(app, event)
                }) {
                    Ok(Landing::Landed { commit, cleared }) => {
                        ItemReport::landed(slug, Some(commit), cleared.unwrap_or(Ok(None)))
                    }
                    Ok(Landing::Stopped(row)) => {
                        ItemReport::stopped(slug, &row, &plan.bounds, &here)
                    }
                    Err(error) => ItemReport {
                        error: Some(error.into()),
                        ..ItemReport::new(slug)
                    },
                },
            );
        }
        // A task that is still under way is no failure, unless it was named.
        let is_ok = items.iter().all(|item| item.landed)
            && (plan.passed_over.is_empty()
                || self.items.is_empty() && plan.passed_over.iter().all(is_under_way));
        for row in &plan.passed_over {
            items.extend(
                row.slug()
                    .map(|slug| ItemReport::stopped(slug, row, &plan.bounds, &here)),
            );
        }
        let report = Report {
            branch: plan.branch,
            items,
        };
        let exit = app.print_with_status(is_ok, &report, |out, paint| {
            write(out, paint, &report, &here)
        })?;
        Ok(match signal.load(Ordering::SeqCst) {
            0 => exit,
            signal => ExitCode::from(128 | signal as u8),
        })
    }
}

/// Whether the item needs nothing but time, or is held on purpose.
fn is_under_way(row: &Row) -> bool {
    row.facts.is_held
        || row.view.next_actor != Actor::Maintainer
            && row.view.reason != Reason::Conflict
            && !row.facts.is_unmerged
}

impl ItemReport {
    fn new(slug: &Slug) -> Self {
        Self {
            run: slug.clone(),
            landed: false,
            commit: None,
            reason: None,
            error: None,
            ignored_files: None,
            advice: None,
        }
    }

    fn landed(
        slug: &Slug,
        commit: Option<GitId>,
        cleared: belay_control::Result<Option<PathBuf>>,
    ) -> Self {
        let (ignored_files, error) = match cleared {
            Ok(kept) => (kept, None),
            Err(error) => (None, Some(error.into())),
        };
        Self {
            landed: true,
            commit,
            ignored_files,
            error,
            ..Self::new(slug)
        }
    }

    fn stopped(slug: &Slug, row: &Row, bounds: &Bounds, here: &Path) -> Self {
        let mut why = reason::describe(row, bounds);
        why.extend(reason::detail(row).map(|detail| format!(": {detail}")));
        // The row may be about a merge that has been taken back.
        let command = match &row.name {
            ItemName::Run(slug) if row.facts.is_task && row.view.decision_required.is_none() => {
                Some(format!("belay drive --run {slug}"))
            }
            _ => feed::command(row, here),
        };
        Self {
            reason: Some(row.view.reason),
            advice: Some((why, command)),
            ..Self::new(slug)
        }
    }
}

fn write_plan(out: &mut dyn Write, paint: Paint, plan: &LandingPlan) -> io::Result<()> {
    let branch = &plan.branch;
    writeln!(
        out,
        "Landing on {}, and pushing nothing:",
        paint.tone(Tone::Strong, branch)
    )?;
    let mut table = Table::default();
    for slug in &plan.leftovers {
        table.row([
            paint.tone(Tone::Strong, slug),
            paint.plain("is merged already: remove its worktree and branch"),
        ]);
    }
    for row in &plan.rows {
        let title = row
            .view
            .untrusted
            .title
            .as_ref()
            .map(|title| paint.plain(one_line(title, 72)));
        let carried = row
            .slug()
            .and_then(|slug| plan.carried.get(slug))
            .map(|subjects| {
                paint.tone(
                    Tone::Warn,
                    format!(
                        "it also brings the {} that it began on: {}",
                        count(subjects.len(), "commit"),
                        list_within(subjects, 3, 60)
                    ),
                )
            });
        let removal = if row.task_dir.is_some() {
            ", and remove its worktree and branch"
        } else {
            ""
        };
        let steps = paint.tone(
            Tone::Faint,
            format!("check it with {branch}, commit its record to runs/archive, merge it{removal}"),
        );
        table.row([
            paint.tone(Tone::Strong, &row.name),
            Cell::join(title.into_iter().chain([steps]).chain(carried), "\n"),
        ]);
    }
    table.write(out, 2)?;
    if plan.is_behind_origin {
        let warning = format!(
            "origin/{branch} has commits that {branch} lacks. Pull first, to check the work with them."
        );
        writeln!(out, "{}", paint.tone(Tone::Warn, warning))?;
    }
    Ok(())
}

fn write(
    out: &mut dyn Write,
    paint: Paint,
    Report { branch, items }: &Report,
    here: &Path,
) -> io::Result<()> {
    if items.is_empty() {
        return writeln!(
            out,
            "{}",
            paint.prose("Nothing is ready to land. `belay next` shows what is open.")
        );
    }
    let mut table = Table::default();
    for item in items {
        let mut lines = Vec::new();
        match (item.landed, item.commit) {
            (true, Some(commit)) => {
                lines.push(paint.tone(Tone::Good, format!("landed on {branch} as {commit:.7}")))
            }
            (true, None) => lines.push(paint.plain(format!("was on {branch} already"))),
            (false, _) => {}
        }
        if let Some((why, command)) = &item.advice {
            lines.push(paint.tone(Tone::Bad, format!("not landed: {why}")));
            lines.extend(
                command
                    .as_ref()
                    .map(|command| paint.tone(Tone::Accent, command)),
            );
        }
        if let Some(error) = &item.error {
            let (tone, what) = if item.landed {
                (Tone::Warn, "its worktree stays")
            } else {
                (Tone::Bad, "not landed")
            };
            lines.push(paint.tone(tone, format!("{what}: {}", one_line(&error.message, 400))));
            lines.extend((!error.hint.is_empty()).then(|| paint.prose(&error.hint)));
        }
        if let Some(folder) = &item.ignored_files {
            lines.push(paint.plain(format!(
                "the ignored files of its worktree are kept in {}",
                path_from(here, folder).display()
            )));
        }
        table.row([paint.tone(Tone::Strong, &item.run), Cell::join(lines, "\n")]);
    }
    table.write(out, 0)
}
