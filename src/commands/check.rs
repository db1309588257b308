//! `belay check`: runs checks and prints their results.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use belay_evidence::baseline::{self, TakenBaseline};
use belay_evidence::check::auto::consent;
use belay_evidence::check::process::Listener;
use belay_evidence::check::spool::Spool;
use belay_evidence::check::{self, CheckResult, CheckSelection, spool};
use belay_evidence::freshness::{self, CheckState};
use belay_evidence::receipt;
use belay_evidence::receipt::documents::ResultDocument;
use belay_evidence::test_history::TestChanges;
use belay_history::approved_rules;
use belay_history::config::checks::CheckName;
use belay_history::repo::Repo;
use belay_history::step::Exit;

use super::{App, CheckOutput};
use crate::failure::Outcome;
use crate::ui::checks::{
    add_caveats, add_test_changes, add_tests, add_unapproved, ending, result, state, title,
};
use crate::ui::{Cell, Paint, Table, Tone};

const RUNS_BY_ITSELF: &str = "runs by itself after an agent's edits. That runs the agent's code as you, \
    outside its sandbox. Remove `auto` from belay.toml to stop it";

/// Run the checks in belay.toml, and bind each result to the content
///
/// It exits with 1 unless each one passes and that result is fresh. With --json, the checks'
/// output goes to standard error.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay check
  belay check test --if-stale
  belay check --baseline
  belay check -- cargo test retry

A check in belay.toml:
  [checks.test]
  run = \"cargo test\"")]
pub struct Args {
    /// Only these checks
    #[arg(value_name = "NAME")]
    names: Vec<CheckName>,
    /// Skip a check that has a result for the present content
    #[arg(long)]
    if_stale: bool,
    /// Run them on the files that the run began with, in a scratch checkout, to tell new failures from old ones
    #[arg(long, conflicts_with_all = ["if_stale", "stand_in", "command"])]
    baseline: bool,
    /// For a hook: take the place of this check's command in an agent's shell
    #[arg(long, hide = true, conflicts_with_all = ["names", "if_stale", "command"])]
    stand_in: Option<CheckName>,
    /// Run this command instead; it does not count for any declared check
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["names", "if_stale"])]
    command: Vec<OsString>,
}

impl Args {
    /// The arguments that run the checks called `names`, or all if there are none. For the MCP
    /// tool.
    pub fn declared(names: Vec<CheckName>, if_stale: bool, baseline: bool) -> Self {
        Self {
            names,
            if_stale,
            baseline,
            stand_in: None,
            command: Vec::new(),
        }
    }

    pub fn run(self, app: &mut App) -> Outcome {
        let opened = spool::open_for_checks(&app.location, app.progress());
        if let Some(name) = &self.stand_in {
            run_plainly_unless_usable(app, opened.as_ref().ok().map(|(repo, _)| repo), name)?;
        }
        let (repo, spool) = opened?;
        // The agent's own command runs regardless; its next hook reports what is wrong.
        let imported = spool::import_waiting(&repo);
        if self.stand_in.is_none() {
            imported?;
        }
        if self.baseline {
            return take_baselines(app, &repo, spool.as_ref(), &self.names);
        }
        let names = self
            .names
            .into_iter()
            .chain(self.stand_in.clone())
            .collect();
        let if_stale = self.if_stale;
        let selection = if self.command.is_empty() {
            CheckSelection::Declared { names, if_stale }
        } else {
            CheckSelection::AdHoc(self.command)
        };
        let mut live = app.live(CheckOutput::Shown)?;
        let checked = check::run(&repo, &selection, &mut live, spool.as_ref());
        live.end_output();
        let checked = checked?;

        let mut tests = Vec::new();
        for CheckResult {
            stored, freshness, ..
        } in &checked
        {
            let changes = freshness::changes_of_receipt(&repo, stored, freshness.as_ref());
            let is_notable = stored.summary.outcome != receipt::documents::Outcome::Passed
                || changes.incomplete.is_some();
            let result = is_notable
                .then(|| receipt::result_of(&repo, stored))
                .transpose()?
                .flatten();
            tests.push((result, changes));
        }
        // An agent's call allows nothing, whether it comes by a shell, a hook or MCP.
        let is_by_person = self.stand_in.is_none()
            && app.capture.is_none()
            && spool.is_none()
            && !Listener::is_cancelled(&live);
        let mut allowed = Vec::new();
        for check in repo.config.declared().into_iter().filter(|_| is_by_person) {
            let has_run = checked
                .iter()
                .any(|result| result.stored.summary.check == check.name);
            if has_run && consent::allow(&repo, &check)? {
                allowed.push(check);
            }
        }
        // Checks that Ctrl-C kept from running have no receipt, and did not pass.
        let is_green = checked.iter().all(CheckResult::is_green) && !Listener::is_cancelled(&live);
        let receipts: Vec<_> = checked
            .iter()
            .map(|checked| &checked.stored.receipt)
            .collect();
        let exit = app.print_with_status(is_green, &receipts, |out, paint| {
            for (checked, tests) in checked.iter().zip(&tests) {
                write(out, paint, checked, tests, spool.is_some())?;
            }
            let mut table = Table::default();
            add_unapproved(&mut table, paint, approved_rules::unapproved_changes(&repo));
            for check in &allowed {
                let text = format!("from now on, {} {RUNS_BY_ITSELF}", check.title());
                table.row([paint.tone(Tone::Warn, "auto"), paint.prose(text)]);
            }
            table.write(out, 0)
        })?;
        if self.stand_in.is_none() {
            return Ok(exit);
        }
        Ok(checked.first().and_then(status_of_command).unwrap_or(exit))
    }
}

/// Gets the baselines, and prints what is new beside them. A red baseline is an answer, not an error.
fn take_baselines(
    app: &mut App,
    repo: &Repo,
    spool: Option<&Spool>,
    names: &[CheckName],
) -> Outcome {
    let mut live = app.live(CheckOutput::Hidden)?;
    let taken = match spool {
        Some(spool) => baseline::take_in_sandbox(&app.open()?, (repo, spool), names, &mut live),
        None => baseline::take(repo, names, &mut live),
    };
    live.end_output();
    let taken = taken?;
    let states = if spool.is_some() {
        Vec::new()
    } else {
        freshness::present_states(repo)?
    };
    let results = taken
        .iter()
        .map(|taken| receipt::result_of(repo, &taken.stored));
    let results = results.collect::<Result<Vec<_>, _>>()?;
    let is_taken = taken
        .iter()
        .all(|taken| taken.stored.summary.outcome.is_finished());
    let receipts = Vec::from_iter(taken.iter().map(|taken| &taken.stored.receipt));
    app.print_with_status(is_taken, &receipts, |out, paint| {
        for (TakenBaseline { stored, is_reused }, document) in taken.iter().zip(&results) {
            let mut parts = vec![
                paint.tone(
                    Tone::Strong,
                    format!("{}, when the run began", title(stored)),
                ),
                ending(paint, stored),
            ];
            parts.extend(is_reused.then(|| paint.tone(Tone::Faint, "known, so not run again")));
            writeln!(out, "{}", Cell::join(parts, " · "))?;
            let mut table = Table::default();
            add_test_changes(
                &mut table,
                paint,
                stored,
                document.as_ref(),
                &TestChanges::default(),
            );
            for remark in &stored.summary.remarks {
                table.row([paint.tone(Tone::Warn, "note"), paint.plain(remark)]);
            }
            if let Some(now) = states
                .iter()
                .find(|state| Some(&state.name) == stored.summary.check.as_ref())
            {
                table.row([paint.tone(Tone::Faint, "now"), state(paint, now)]);
                let new = now
                    .tests
                    .new
                    .iter()
                    .filter(|_| now.state == CheckState::Failed);
                add_tests(
                    &mut table,
                    paint,
                    (Tone::Bad, "new"),
                    Vec::from_iter(new).iter(),
                    &BTreeMap::new(),
                );
            }
            table.write(out, 2)?;
        }
        Ok(())
    })
}

/// The exit status of the check's own command, which an agent that ran it expects. Returns `None`
/// if it has none, or exited with 0 although its test report shows a failure or is missing.
fn status_of_command(checked: &CheckResult) -> Option<ExitCode> {
    let summary = &checked.stored.summary;
    let report_disagrees = matches!(
        summary.outcome,
        belay_evidence::receipt::documents::Outcome::Failed
            | belay_evidence::receipt::documents::Outcome::Unreported
    );
    let is_consistent = |exit: &Exit| *exit != Exit::Code(0) || !report_disagrees;
    Some(summary.exit.filter(is_consistent)?.status().into())
}

/// Replaces this process with the check's command if no receipt can be made, so that Belay never
/// keeps an agent from its tests.
fn run_plainly_unless_usable(app: &App, repo: Option<&Repo>, name: &CheckName) -> Outcome<()> {
    match check::plain_command(&app.location, repo, name)? {
        Some(mut command) => Err(belay_platform::signals::exec(&mut command).into()),
        None => Ok(()),
    }
}

fn write(
    out: &mut dyn Write,
    paint: Paint,
    checked: &CheckResult,
    (document, changes): &(Option<ResultDocument>, TestChanges),
    is_spooled: bool,
) -> io::Result<()> {
    let stored = &checked.stored;
    // A spooled result has no id until it is imported.
    let mut parts = vec![
        paint.tone(Tone::Strong, title(stored)),
        if is_spooled {
            ending(paint, stored)
        } else {
            result(paint, stored)
        },
    ];
    parts.extend(is_spooled.then(|| {
        paint.tone(
            Tone::Faint,
            "its receipt is stored once this command has left the sandbox",
        )
    }));
    parts.extend(
        checked
            .is_reused
            .then(|| paint.tone(Tone::Faint, "fresh, so not run again")),
    );
    writeln!(out, "{}", Cell::join(parts, " · "))?;

    let mut table = Table::default();
    add_test_changes(&mut table, paint, stored, document.as_ref(), changes);
    if changes.needs_baseline {
        table.row([
            paint.tone(Tone::Faint, "next"),
            paint.prose("`belay check --baseline` tells which failed before the run began"),
        ]);
    }
    add_caveats(&mut table, paint, stored);
    if !stored.summary.unpinned.is_empty() {
        let advice = "this result is never fresh; mend what is named above. If the check writes those files, ignore or `exclude` them, or write them in `prepare`";
        table.row([paint.tone(Tone::Warn, "stale"), paint.prose(advice)]);
    } else if let Some(now) = &checked.freshness
        && matches!(now.state, CheckState::Stale | CheckState::Flaky)
    {
        table.row([paint.tone(Tone::Warn, "now"), state(paint, now)]);
    }
    table.write(out, 2)
}
