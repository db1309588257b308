//! `belay status`: prints the state of the current run, and what to do next.

use std::io::{self, Write};
use std::path::Path;

use belay_agents::usage::Usage;
use belay_control::{Bounds, Controller, Row};
use belay_council::Usd;
use belay_evidence::freshness::CheckState;
use belay_history::command_report::CommandState;
use belay_history::drift::Drift;
use belay_history::lifecycle::State;
use belay_history::step::Reason;
use belay_history::usage::meter;
use belay_history::{Error, open};
use belay_records::internal::control::ViewItem;
use belay_records::internal::text::{count, one_line};
use belay_records::{Slug, Verdict};
use belay_review::state::ReviewState;
use belay_runs::Error::History;
use belay_runs::resume;
use belay_runs::run_state::Action;
use belay_runs::run_summary::Origin;
use belay_runs::status::{self, Status};
use indicatif::HumanBytes;
use serde::Serialize;
use serde_json::json;

use super::App;
use crate::advice::Advice;
use crate::failure::Outcome;
use crate::ui::changes::{add_skipped, inline_changes};
use crate::ui::checks::{add_states, add_unapproved};
use crate::ui::cost;
use crate::ui::hooks::Hooks;
use crate::ui::{Cell, Output, Paint, Table, Tone, feed};

/// Show where the current run stands, and what to do next
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay status
  belay status --line")]
pub struct Args {
    /// Print one line for a status line or a shell prompt, from the last step and without reading your files
    #[arg(long)]
    pub line: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        if self.line {
            return super::status_line::print(app);
        }
        let hooks = Hooks::around(&app.location.dir);
        let read = || -> belay_runs::Result<_> {
            let here = app.open()?;
            meter::catch_up(&here);
            let started_in = here.root().to_owned();
            let repo = open::at_named_run(here)?;
            Ok((status::status(&repo, &started_in)?, repo))
        };
        match read() {
            Err(History(Error::OnlyImported(slug))) => imported(app, &slug, hooks),
            Err(History(none @ Error::NoRun)) => without_run(app, &none, hooks),
            found => {
                let ((status, scan), repo) = found?;
                // Broken settings on the base branch must not hide the rest.
                let row = || {
                    belay_control::row_of_run(
                        &Controller::new(repo, Advice::in_full)?,
                        &status.summary.run,
                        Some(scan),
                    )
                };
                let feed_row = (status.summary.state == State::Open).then(row);
                let item = feed_row.iter().flatten().next().map(|(row, _)| &row.view);
                let document = Document {
                    status: WithItem {
                        status: &status,
                        item,
                        turns: status.spent.turns,
                        usage: status.spent.usage,
                        cost_usd: status.spent.cost.map(|cost| cost.amount),
                    },
                    hooks,
                };
                let here = app.here();
                app.print(&document, |out, paint| {
                    write(
                        out,
                        paint,
                        &status,
                        &document.hooks,
                        feed_row.as_ref(),
                        &here,
                    )
                })
            }
        }
    }
}

/// The current run's row of the feed.
type FeedRow = belay_control::Result<(Row, Bounds)>;

#[derive(Serialize)]
struct WithItem<'a> {
    #[serde(flatten)]
    status: &'a Status,
    item: Option<&'a ViewItem>,
    turns: usize,
    usage: Option<Usage>,
    #[serde(rename = "costUsd")]
    cost_usd: Option<Usd>,
}

#[derive(Serialize)]
struct Document<T> {
    #[serde(flatten)]
    status: T,
    #[serde(flatten)]
    hooks: Hooks,
}

fn imported(app: &mut App, slug: &Slug, hooks: Hooks) -> Outcome {
    let resume = resume::resume(&app.location, app.progress())?;
    let status = json!({ "run": slug, "origin": Origin::Imported, "drift": resume.drift, "reasons": resume.reasons, "action": resume.action, "checks": resume.checks });
    app.print(&Document { status, hooks }, |out, paint| {
        super::resume::write(out, paint, &resume)
    })
}

fn without_run(app: &mut App, none: &Error, hooks: Hooks) -> Outcome {
    let Ok(lost) = resume::resume(&app.location, app.progress()) else {
        let document = Document {
            status: json!({ "run": null }),
            hooks,
        };
        return app.print(&document, |out, paint| {
            let hint = if document.hooks.enabled {
                "The next conversation with an agent opens one.".to_owned()
            } else {
                none.hint()
            };
            writeln!(out, "No run here yet. {}", paint.prose(hint))?;
            let mut table = Table::default();
            document.hooks.add_to(&mut table, paint);
            table.write(out, 2)
        });
    };
    let status = json!({ "run": null, "drift": lost.drift, "reasons": lost.reasons });
    let next = if hooks.spare.lost_at.is_some() {
        "`belay recover` brings it back."
    } else {
        "See `belay resume`."
    };
    app.print(&Document { status, hooks }, |out, paint| {
        let why = paint.tone(Tone::Warn, Reason::explain_all(&lost.reasons));
        writeln!(out, "No run here: {why}. {}", paint.prose(next))
    })
}

fn write(
    out: &mut Output,
    paint: Paint,
    status: &Status,
    hooks: &Hooks,
    feed_row: Option<&FeedRow>,
    here: &Path,
) -> io::Result<()> {
    let summary = &status.summary;
    let mut heading = vec![
        paint.tone(Tone::Strong, &summary.run),
        paint.plain(format!("step {}", summary.step)),
        paint.plain(format!("{} changed", count(status.changed.len(), "file"))),
    ];
    heading.splice(
        1..1,
        (status.spent.turns > 0).then(|| paint.plain(count(status.spent.turns, "turn"))),
    );
    heading.extend((summary.state != State::Open).then(|| paint.tone(Tone::Accent, summary.state)));
    writeln!(out, "{}", Cell::join(heading, " · "))?;

    let mut table = Table::default();
    let mut row = |tone, label, cell| table.row([paint.tone(tone, label), cell]);
    if let Some(goal) = summary
        .goal
        .as_deref()
        .filter(|goal| summary.title() == Some(goal))
    {
        row(Tone::Faint, "goal", paint.plain(one_line(goal, 300)));
    }
    if let Some(asked) = &summary.asked {
        row(
            Tone::Faint,
            "last prompt",
            paint.plain(one_line(asked, 300)),
        );
    }
    if !status.changed.is_empty() {
        let since = paint.tone(Tone::Faint, "(in this run, committed or not)");
        row(
            Tone::Faint,
            "files",
            Cell::join([inline_changes(paint, &status.changed), since], " "),
        );
    }
    for report in &status.commands {
        let tone = if report.state == CommandState::Running {
            Tone::Good
        } else {
            Tone::Bad
        };
        row(tone, "command", paint.prose(report.describe(80)));
    }
    if let Some(spent) = cost::of_total(&status.spent) {
        let is_estimate = status.spent.cost.is_some_and(|cost| cost.is_estimate);
        row(
            Tone::Faint,
            "cost",
            paint.plain(if is_estimate {
                format!("{spent} (~ is an estimate)")
            } else {
                spent
            }),
        );
    }
    let since = format!("since step {}", summary.step);
    match (status.drift, &status.reasons[..]) {
        (Drift::Clean, _) | (Drift::Diverged, [Reason::FilesChanged]) => {}
        (Drift::Advanced, _) => row(
            Tone::Faint,
            "git",
            paint.plain(format!("new commits {since}, and no work lost")),
        ),
        (Drift::Diverged, _) if status.action == Action::Resume => {
            row(
                Tone::Faint,
                "git",
                paint.plain(format!("rebased or amended {since}, and no work lost")),
            );
        }
        (Drift::Diverged, _) => row(Tone::Warn, "diverged", paint.plain(divergence(status))),
    }
    if !status.unrecorded.is_empty() && status.action != Action::Resume {
        let files = inline_changes(paint, &status.unrecorded);
        row(
            Tone::Faint,
            "edited",
            Cell::join(
                [
                    files,
                    paint.tone(Tone::Faint, format!("({since}, and in no step yet)")),
                ],
                " ",
            ),
        );
    }
    add_states(&mut table, paint, &status.checks);
    add_unapproved(&mut table, paint, &status.unapproved);
    if let Some(review) = &status.review {
        table.row([
            paint.tone(Tone::Strong, "review"),
            crate::ui::review::state(paint, review),
        ]);
    }
    if status.spooled > 0 {
        let waiting = format!(
            "{} from a sandbox, not counted above; the next hook or `belay check` takes that in",
            count(status.spooled, "result")
        );
        table.row([paint.tone(Tone::Warn, "waiting"), paint.prose(waiting)]);
    }
    add_skipped(&mut table, paint, &status.skipped);
    if status.store.nearly_full {
        let bytes = HumanBytes(status.store.bytes);
        let budget = HumanBytes(status.store.budget_bytes);
        let message = format!("takes {bytes} of its {budget}; `belay gc` thins old steps");
        table.row([paint.tone(Tone::Warn, "store"), paint.prose(message)]);
    }
    hooks.add_to(&mut table, paint);
    let mut advice = next_advice(status, hooks.enabled);
    // Who acts next, and within which bounds, matters only to work that Belay drives.
    let is_driven = |row: &&FeedRow| {
        status.is_driven || !matches!(row, Ok((row, _)) if row.facts.author.is_none())
    };
    match feed_row.filter(is_driven) {
        Some(Ok((row, bounds))) => {
            let mut message = format!(
                "{}: {}",
                feed::actor_name(row.view.next_actor),
                feed::reason::describe(row, bounds)
            );
            let command = feed::command(row, here).map(|command| format!("`{command}`"));
            // In a person's own run, the advice below is the more exact.
            match (row.facts.author.is_some(), command) {
                (true, command) => advice = command,
                (false, Some(command)) if is_only_in_the_feed(row) => {
                    message += &format!("; {command}")
                }
                _ => {}
            }
            table.row([paint.tone(feed::tone(row), "actor"), paint.prose(message)]);
        }
        Some(Err(error)) => table.row([
            paint.tone(Tone::Bad, "actor"),
            paint.prose(format!("unknown: {error}")),
        ]),
        None => {}
    }
    if let Some(advice) = advice {
        table.row([paint.tone(Tone::Faint, "next"), paint.prose(advice)]);
    }
    table.write(out, 2)
}

/// Why the worktree has diverged. It gives no advice on discarded changes: an agent reads this too,
/// and the person may have meant it.
fn divergence(status: &Status) -> String {
    let reasons = Reason::explain_all(&status.reasons);
    if status.reasons.contains(&Reason::WorkLost) {
        format!(
            "{reasons} (step {} has the files as they were)",
            status.summary.step
        )
    } else {
        reasons
    }
}

/// Whether the feed asks a question that the rest of the status does not already show.
fn is_only_in_the_feed(row: &Row) -> bool {
    use belay_records::internal::control::Reason::{EmptyDiff, NoEvidence, ResumeGate};
    row.view.decision_required.is_some()
        && !matches!(row.view.reason, EmptyDiff | NoEvidence | ResumeGate)
}

/// The most pressing thing to do next, if there is any.
fn next_advice(status: &Status, has_hooks: bool) -> Option<String> {
    let summary = &status.summary;
    let is_running = status
        .commands
        .iter()
        .any(|report| report.state == CommandState::Running);
    Some(if let Some(way) = &status.way_there {
        return (summary.state != State::Closed)
            .then(|| format!("`{way}`, then `belay status` there"));
    } else if status.action == Action::Gate {
        "person: read `belay resume`, then run `belay checkpoint --trigger gate-resolution`"
            .to_owned()
    } else if let Some(operation) = status.operation {
        format!("finish or abort the git {operation}")
    } else if summary.state == State::Closed {
        let has_new_work = status.unrecorded.iter().any(|c| !c.path.is_bundle());
        return (has_new_work && !has_hooks)
            .then(|| "`belay checkpoint` records the new work".to_owned());
    } else if !is_running && needs_explaining(status) {
        "`belay resume` tells what happened; `belay checkpoint` records what is here".to_owned()
    } else if let Some(advice) = check_advice(status) {
        advice
    } else if !status.unapproved.is_empty() {
        "person: `belay approve`, or undo the change to belay.toml".to_owned()
    } else if let Some(advice) = status.review.as_ref().and_then(review_advice) {
        advice
    } else if !is_running && !has_hooks && status.action == Action::Sync {
        "`belay checkpoint` records what is here".to_owned()
    } else if summary.asked.is_none()
        && let Some(next) = &summary.next_step
    {
        one_line(next, 300)
    } else if is_running || status.changed.is_empty() || !status.has_repository {
        return None;
    } else if status.dirty {
        "read `belay diff`, and commit".to_owned()
    } else {
        "if you want a record of this run in git, `belay close` commits one".to_owned()
    })
}

/// Whether to advise `belay resume`. Edits alone need no brief; a rewritten history or an
/// interrupted program does.
fn needs_explaining(status: &Status) -> bool {
    !status.commands.is_empty()
        || status.action == Action::Sync
            && status
                .reasons
                .iter()
                .any(|reason| !matches!(reason, Reason::FilesChanged | Reason::WorkLost))
}

fn review_advice(review: &ReviewState) -> Option<String> {
    match (&review.unfinished, review.fresh_verdict()) {
        (Some(id), _) => Some(format!(
            "`belay review --resume {id}` finishes the review, unless it is still running"
        )),
        (None, Some(Verdict::Pass)) => None,
        (None, Some(Verdict::Warn)) if review.allows_closing() => None,
        (None, Some(_)) => {
            Some("mend what `belay show review` lists, then run `belay review` again".to_owned())
        }
        (None, None) => (!review.allows_closing() || !review.findings.is_empty())
            .then(|| "run `belay review`".to_owned()),
    }
}

fn check_advice(status: &Status) -> Option<String> {
    let first = |states: &[CheckState]| {
        status
            .checks
            .iter()
            .find(|check| states.contains(&check.state))
    };
    let mut failed = status
        .checks
        .iter()
        .filter(|check| check.state == CheckState::Failed);
    if let Some(check) = failed
        .clone()
        .find(|check| !check.tests.only_known)
        .or(failed.next())
    {
        let name = &check.name;
        let more = if check.tests.only_known {
            String::new()
        } else if check.tests.needs_baseline {
            "; `belay check --baseline` tells which failures are new".to_owned()
        } else {
            format!("; `belay bisect {name}` finds the step that broke it")
        };
        return Some(format!("`belay show {name}` has the output{more}"));
    }
    if let Some(check) = first(&[CheckState::Flaky]) {
        return Some(format!(
            "find out why {} is flaky; `belay log` lists its receipts",
            check.name
        ));
    }
    if first(&[CheckState::Stale, CheckState::NeverRun]).is_some() {
        return Some("run `belay check`".to_owned());
    }
    let has_losses = status.dirty && status.checks.iter().any(|check| check.tests.has_losses());
    has_losses
        .then(|| "see in `belay diff` whether those tests should be lost, and commit".to_owned())
}
