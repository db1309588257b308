//! Where one run stands, and which runs there are.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use belay_evidence::check::spool;
use belay_evidence::freshness::Freshness;
use belay_history::command_report::CommandReport;
use belay_history::config::rules::RuleChange;
use belay_history::drift::Drift;
use belay_history::gc::{self, Usage};
use belay_history::repo::Repo;
use belay_history::step::Cause;
use belay_history::step::{Reason, Step};
use belay_history::usage::{self, Total};
use belay_history::{approved_rules, current, imported, lifecycle, prompts, steps, work};
use belay_review::base::Baseline;
use belay_review::state::ReviewState;
use belay_store::EntryKind;
use belay_store::{Mark, Run, RunId};
use belay_worktree::{Change, Operation, Scan, Skipped};
use serde::Serialize;

use crate::Result;
use crate::imports::bundles;
use crate::run_state::{self, Action};
use crate::run_summary::{Origin, RunSummary};

/// Where the current run stands.
#[derive(Debug, Clone, Serialize)]
pub struct Status {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub drift: Drift,
    pub reasons: Vec<Reason>,
    pub action: Action,
    /// The run's own work so far, committed or not.
    pub changed: Vec<Change>,
    /// The changes that no step has yet.
    pub unrecorded: Vec<Change>,
    pub skipped: Vec<Skipped>,
    pub commands: Vec<CommandReport>,
    pub checks: Vec<Freshness>,
    /// An agent's changes to the checks, which wait for a person.
    pub unapproved: Vec<RuleChange>,
    pub review: Option<ReviewState>,
    pub operation: Option<Operation>,
    /// Whether anything is uncommitted.
    pub dirty: bool,
    /// How many results of sandboxed checks wait for the next hook to import them.
    pub spooled: usize,
    pub store: Usage,
    /// What the run's turns used.
    #[serde(skip)]
    pub spent: Total,
    /// Whether `belay drive` has had to do with the run.
    #[serde(skip)]
    pub is_driven: bool,
    #[serde(skip)]
    pub has_repository: bool,
    /// What to type before commands without `--run` are about this run.
    #[serde(skip)]
    pub way_there: Option<String>,
}

/// The current run's status, and the scan that it rests on. `started_in` is the root of the
/// worktree in which the command was given.
pub fn status(repo: &Repo, started_in: &Path) -> Result<(Status, Scan)> {
    repo.require_config()?;
    if let Some(run) = current::imported_run(repo)? {
        return Err(belay_history::Error::OnlyImported(run.slug).into());
    }
    let run = current::current_run(repo)?;
    let run_state = run_state::read(repo, &run, Baseline::Local)?;
    let (files, unrecorded) = run_state.files();
    let changed = work::changes(repo, &run, files, unrecorded)?;
    let scan = run_state.since_step.scan;
    let status = Status {
        summary: summary(repo, &run, &run_state.last, Some(run.id))?,
        drift: run_state.drift,
        reasons: run_state.reasons,
        action: run_state.action,
        changed,
        dirty: scan.snapshot.dirty_hash().is_some(),
        unrecorded: scan.changes.clone(),
        skipped: run_state.skipped,
        commands: run_state.commands,
        checks: run_state.checks,
        unapproved: approved_rules::unapproved_changes(repo).to_vec(),
        review: run_state.review,
        operation: run_state.operation,
        spooled: spool::spooled(repo).len(),
        store: gc::usage(repo)?,
        spent: usage::total_of(repo, &run)?,
        is_driven: repo.store().has_entry(run.id, EntryKind::Control)?,
        way_there: current::commands_to_switch_to(repo, &run, started_in)?,
        has_repository: repo.worktree.is_repository(),
    };
    Ok((status, scan))
}

/// The runs of every worktree, most recently used first; then those that were imported or are
/// only in the archive, the latest first.
pub fn list(repo: &Repo) -> Result<Vec<RunSummary>> {
    let imported = current::imported_run(repo)?.map(|run| run.slug);
    let mut all = recorded_runs(repo, 0..usize::MAX)?;
    let others = imported::imported_runs(repo)?
        .into_iter()
        .map(|run| RunSummary::of_imported(&run, imported.as_ref() == Some(&run.slug)));
    let mut others: Vec<_> = others
        .chain(bundles::bundles(repo, |bundle| bundle.summary())?)
        .collect();
    let mut names: HashSet<_> = all.iter().map(|run| run.run.clone()).collect();
    others.retain(|run| names.insert(run.run.clone()));
    others.sort_by_key(|run| (Reverse(run.updated_at), run.run.clone()));
    all.extend(others);
    Ok(all)
}

/// The recorded runs at the positions `places`, counted from the most recently used.
pub fn recorded_runs(repo: &Repo, places: std::ops::Range<usize>) -> Result<Vec<RunSummary>> {
    let current = current::find_run(repo, &repo.worktree.head()?)?.map(|run| run.id);
    let summary = |run: Run| summary(repo, &run, &steps::last_step(repo, &run)?, current);
    let runs = repo
        .store()
        .runs()?
        .into_iter()
        .filter(|run| !run.is_hidden);
    runs.take(places.end)
        .skip(places.start)
        .map(summary)
        .collect()
}

/// The current run's summary, without scanning the worktree.
pub fn run_summary(repo: &Repo) -> Result<RunSummary> {
    let run = current::current_run(repo)?;
    summary(repo, &run, &steps::last_step(repo, &run)?, Some(run.id))
}

fn summary(repo: &Repo, run: &Run, last: &Step, current: Option<RunId>) -> Result<RunSummary> {
    let links = lifecycle::links(repo, run)?;
    let narrative = steps::last_marked(repo, run, Mark::Narrative)?;
    let asked = prompts::asked_since(repo, run, narrative.as_ref(), Some(1))?.pop();
    let is_agents_goal = narrative.as_ref().is_some_and(Step::is_by_agent);
    let narrative = narrative.and_then(|step| step.checkpoint.soft);
    let (goal, next_step) = narrative.map(|soft| (soft.goal, soft.next_step)).unzip();
    let origin = if last.cause == Cause::Imported {
        Origin::Imported
    } else {
        Origin::Recorded
    };
    Ok(RunSummary {
        state: lifecycle::state(repo, run, last)?,
        current: current == Some(run.id),
        branch: run.branch.clone(),
        step: last.number,
        phase: last.checkpoint.phase.clone(),
        goal,
        next_step: next_step.filter(|next| !next.is_empty()),
        asked: asked.map(|prompt| prompt.text),
        is_agents_goal,
        ticket: links.ticket,
        epic: links.epic,
        created_at: run.created_at,
        updated_at: last.at(),
        ..RunSummary::named(run.slug.clone(), origin)
    })
}
