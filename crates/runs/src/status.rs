//! Where one run stands, and which runs there are.

use std::cmp::Reverse;
use std::collections::HashSet;

use belay_records::{Epic, Slug, Ticket, codes};
use belay_store::{Mark, Run};
use belay_worktree::{Change, Operation, Scan, Skipped};
use jiff::Timestamp;
use serde::Serialize;

use crate::check::RuleChange;
use crate::{
    Action, CommandReport, Drift, Error, Freshness, Reason, Repo, Result, ReviewState, State, Step,
    Usage,
};

codes! {
    /// Where Belay knows a run from.
    pub enum Origin: "origin" {
        Recorded = "recorded",
        Imported = "imported",
        /// A file in `runs/archive`.
        Archive = "archive",
    }
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run: Slug,
    pub origin: Origin,
    pub state: State,
    /// Whether commands given here are about this run.
    pub current: bool,
    pub branch: Option<String>,
    /// The latest step's number.
    pub step: u32,
    pub phase: String,
    pub goal: Option<String>,
    pub next_step: Option<String>,
    /// The person's latest prompt, if it came after the goal. It outranks the goal.
    #[serde(rename = "lastAsked")]
    pub asked: Option<String>,
    pub ticket: Option<Ticket>,
    pub epic: Option<Epic>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The first error of a bundle that is not valid.
    pub problem: Option<String>,
}

impl RunSummary {
    pub(crate) fn named(run: Slug, origin: Origin) -> Self {
        Self {
            run,
            origin,
            state: State::Closed,
            current: false,
            branch: None,
            step: 0,
            phase: String::new(),
            goal: None,
            next_step: None,
            asked: None,
            ticket: None,
            epic: None,
            created_at: Timestamp::UNIX_EPOCH,
            updated_at: Timestamp::UNIX_EPOCH,
            problem: None,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub drift: Drift,
    pub reasons: Vec<Reason>,
    pub action: Action,
    /// The run's own work so far, committed or not.
    pub changed: Vec<Change>,
    /// What no step has yet.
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
    /// Results of checks that ran in a sandbox, which the next hook takes in.
    pub spooled: usize,
    pub store: Usage,
    #[serde(skip)]
    pub has_repository: bool,
    /// What to type before commands without `--run` are about this run.
    #[serde(skip)]
    pub way_there: Option<String>,
}

impl Repo {
    /// With the look that it rests on.
    pub fn status(&self) -> Result<(Status, Scan)> {
        self.require_config()?;
        if let Some(run) = self.imported_run()? {
            return Err(Error::OnlyImported(run.slug));
        }
        let run = self.current_run()?;
        let situation = self.situation(&run)?;
        let (files, unrecorded) = situation.files();
        let changed = self.work(&run, files, unrecorded)?;
        let scan = situation.since_step.scan;
        let status = Status {
            summary: self.summary(&run, &situation.last, true)?,
            drift: situation.drift,
            reasons: situation.reasons,
            action: situation.action,
            changed,
            dirty: scan.snapshot.dirty_hash().is_some(),
            unrecorded: scan.changes.clone(),
            skipped: situation.skipped,
            commands: situation.commands,
            checks: situation.checks,
            unapproved: self.unapproved_changes().to_vec(),
            review: situation.review,
            operation: situation.operation,
            spooled: self.spooled().len(),
            store: self.usage()?,
            way_there: situation.way_there,
            has_repository: self.worktree.is_repository(),
        };
        Ok((status, scan))
    }

    /// The runs of every worktree, most recently used first; then those that were imported or are
    /// only in the archive, the latest first.
    pub fn list(&self) -> Result<Vec<RunSummary>> {
        let imported = self.imported_run()?.map(|run| run.slug);
        let mut all = self.recorded_runs(0..usize::MAX)?;
        let others = self
            .imported_runs()?
            .into_iter()
            .map(|run| run.summary(imported.as_ref() == Some(&run.slug)));
        let mut others: Vec<_> = others
            .chain(self.bundles(|bundle| bundle.summary())?)
            .collect();
        let mut names: HashSet<_> = all.iter().map(|run| run.run.clone()).collect();
        others.retain(|run| names.insert(run.run.clone()));
        others.sort_by_key(|run| (Reverse(run.updated_at), run.run.clone()));
        all.extend(others);
        Ok(all)
    }

    /// Those at these places in the order of their last use.
    pub fn recorded_runs(&self, places: std::ops::Range<usize>) -> Result<Vec<RunSummary>> {
        let current = self.find_run(&self.worktree.head()?)?.map(|run| run.id);
        let summary =
            |run: Run| self.summary(&run, &self.last_step(&run)?, current == Some(run.id));
        let runs = self
            .store()
            .runs()?
            .into_iter()
            .filter(|run| !run.is_hidden);
        runs.take(places.end)
            .skip(places.start)
            .map(summary)
            .collect()
    }

    /// Of the current run, without a look at the worktree.
    pub fn run_summary(&self) -> Result<RunSummary> {
        let run = self.current_run()?;
        self.summary(&run, &self.last_step(&run)?, true)
    }

    fn summary(&self, run: &Run, last: &Step, current: bool) -> Result<RunSummary> {
        let links = self.links(run)?;
        let narrative = self.last_marked(run, Mark::Narrative)?;
        let asked = self.asked_since(run, narrative.as_ref(), Some(1))?.pop();
        let narrative = narrative.and_then(|step| step.checkpoint.soft);
        let (goal, next_step) = narrative.map(|soft| (soft.goal, soft.next_step)).unzip();
        Ok(RunSummary {
            state: self.state(run, last)?,
            current,
            branch: run.branch.clone(),
            step: last.number,
            phase: last.checkpoint.phase.clone(),
            goal,
            next_step: next_step.filter(|next| !next.is_empty()),
            asked: asked.map(|prompt| prompt.text),
            ticket: links.ticket,
            epic: links.epic,
            created_at: run.created_at,
            updated_at: last.at(),
            ..RunSummary::named(run.slug.clone(), Origin::Recorded)
        })
    }
}
