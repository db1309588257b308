//! Taking one pass: read every open item, have the kernel decide, and build the feed.

use std::collections::BTreeMap;
use std::time::Duration;

use belay_history::overview;
use belay_history::overview::OpenRun;
use belay_history::repo::Repo;
use belay_kernel::{Bounds, decide_all, view_items, view_meta};
use belay_records::Slug;
use belay_records::internal::control::{
    Context, Decision, Ending, JobRecord, JobStatus, Judged, Pass, PassId, Read, ReadKind, Release,
    Tag, Time, ViewItems, ViewMeta,
};
use belay_store::{Lock, Run};
use belay_worktree::Scan;

use super::undecided::{ItemDetails, UndecidedItem};
use super::{forge_join, row, undecided};
use crate::controller::Controller;
use crate::error::forge_problem::Problem;
use crate::history::{ItemHistory, JobReport, submissions};
use crate::item::{claim_name, current_time, random};
use crate::pause::is_paused;
use crate::settings::Settings;
use crate::{ItemName, Result, Row};

/// How long every item waits after a provider has said that it is busy.
const THROTTLE_PAUSE: Duration = Duration::from_secs(60);

/// The result of one pass: the pass itself, and the feed built from it.
pub struct Survey {
    pub pass: Pass,
    pub meta: ViewMeta,
    /// The feed, with the rows that need a person first.
    pub rows: Vec<Row>,
    pub bounds: Bounds,
    /// Why the forge's lists could not be read completely.
    pub problem: Option<Problem>,
    /// The runs of pull requests and issues that Belay no longer serves.
    pub(crate) abandoned: Vec<Run>,
}

impl Survey {
    /// The feed in its JSON form.
    pub fn view(&self) -> ViewItems {
        let items = self.rows.iter().map(|row| row.view.clone()).collect();
        ViewItems {
            schema: Tag,
            pass: self.pass.pass.clone(),
            release: self.pass.release.clone(),
            items,
            gap: self.problem.as_ref().map(|problem| problem.gap),
        }
    }
}

/// Takes a pass over every open item, or over those in `only`. It writes nothing.
pub fn survey(controller: &Controller, only: &[ItemName]) -> Result<Survey> {
    take_pass(controller, only, None)
}

/// Decides one run alone. A caller that has just scanned this worktree can pass its `scan`.
pub fn row_of_run(
    controller: &Controller,
    slug: &Slug,
    scan: Option<Scan>,
) -> Result<(Row, Bounds)> {
    let undecided = undecided_item(controller, overview::overview_of(&controller.repo, slug)?)?;
    decide_alone(controller, slug, undecided, scan)
}

/// Like [`row_of_run`], but work that is closed and not merged is judged as if it were open.
/// `own_claim` is the item's claim, if the caller holds it, so that no other controller can.
pub(crate) fn row_for_landing(
    controller: &Controller,
    slug: &Slug,
    own_claim: Option<&Lock>,
) -> Result<Row> {
    let mut undecided = undecided_item(controller, overview::overview_of(&controller.repo, slug)?)?;
    undecided.is_claimed &= own_claim.is_none();
    Ok(decide_alone(
        controller,
        slug,
        UndecidedItem {
            is_landing: true,
            ..undecided
        },
        None,
    )?
    .0)
}

fn decide_alone(
    controller: &Controller,
    slug: &Slug,
    undecided: UndecidedItem,
    scan: Option<Scan>,
) -> Result<(Row, Bounds)> {
    let context = pass_context(
        &controller.repo,
        &controller.settings,
        std::slice::from_ref(&undecided),
        None,
    );
    let survey = decide(
        controller,
        vec![undecided],
        context,
        scan,
        vec![read_now(ReadKind::Runs)],
    )?;
    let row = survey
        .rows
        .into_iter()
        .next()
        .ok_or_else(|| belay_history::Error::UnknownRun(slug.clone()))?;
    Ok((row, survey.bounds))
}

/// Takes a pass. `since` is when the controller started, and is given if the pass is acted on.
pub(crate) fn take_pass(
    controller: &Controller,
    only: &[ItemName],
    since: Option<Time>,
) -> Result<Survey> {
    let mut reads = vec![read_now(ReadKind::Runs)];
    let open = overview::open_runs(&controller.repo)?;
    let mut undecided_items = open
        .into_iter()
        .map(|open| undecided_item(controller, open))
        .collect::<Result<Vec<_>>>()?;
    undecided_items.retain(|undecided| {
        undecided.is_unmerged()
            || undecided
                .open
                .as_ref()
                .is_some_and(|open| !open.is_unmerged)
    });
    // An idle run stays in the feed if it waits for a person or a controller.
    undecided_items.retain(|undecided| {
        undecided.open.as_ref().is_some_and(|open| !open.is_idle)
            || undecided.history.is_task()
            || undecided.history.author.is_some()
            || undecided.history.is_held
    });
    let (problem, abandoned) = forge_join::join_forge(
        controller,
        &mut undecided_items,
        &mut reads,
        only,
        since.is_some(),
    )?;
    let context = pass_context(
        &controller.repo,
        &controller.settings,
        &undecided_items,
        since,
    );
    undecided_items
        .retain(|undecided| only.is_empty() || only.iter().any(|name| undecided.is_called(name)));
    undecided_items.retain(|undecided| {
        controller
            .team_worker
            .as_ref()
            .is_none_or(|team_worker| team_worker.covers(undecided))
    });
    for name in only {
        if let ItemName::Run(slug) = name
            && !undecided_items
                .iter()
                .any(|undecided| undecided.is_called(name))
        {
            undecided_items.push(undecided_item(
                controller,
                overview::overview_of(&controller.repo, slug)?,
            )?);
        }
    }
    Ok(Survey {
        problem,
        abandoned,
        ..decide(controller, undecided_items, context, None, reads)?
    })
}

/// Finds a job by its id, or by a prefix of that.
pub fn job_report(controller: &Controller, id: &str) -> Result<Option<JobReport>> {
    for run in controller.repo.store().runs()? {
        let is_match = |record: &JobRecord| record.run.as_str().starts_with(id);
        let (history, is_claimed) = claimed_history(&controller.repo, &run)?;
        let item = history
            .origin()
            .cloned()
            .unwrap_or_else(|| controller.item(&run));
        let records = history.records(&item, is_claimed).into_iter();
        if let Some((record, past)) = records
            .zip(history.jobs)
            .find(|(record, _)| is_match(record))
        {
            let mut results = submissions(&controller.repo, &run)?
                .into_iter()
                .map(|submission| submission.result);
            let (outcome, applied) = past.end.map(|end| (end.outcome, end.applied)).unzip();
            let result = results.find(|result| result.run == record.run);
            return Ok(Some(JobReport {
                record,
                result,
                applied: applied.flatten(),
                outcome,
                detail: past.detail,
                edited_outside: past.edited_outside,
            }));
        }
    }
    Ok(None)
}

/// Reads a run's history, and whether a controller is working on it. Unfinished work whose claim is
/// not held was interrupted.
fn claimed_history(repo: &Repo, run: &Run) -> Result<(ItemHistory, bool)> {
    let history = ItemHistory::of(repo, run)?;
    let is_unfinished = history.is_unfinished;
    match is_unfinished && !repo.store().is_locked(&claim_name(run)) {
        // Read again, since the work may have ended after the first read.
        true => Ok((ItemHistory::of(repo, run)?, false)),
        false => Ok((history, is_unfinished)),
    }
}

pub(crate) fn undecided_item(controller: &Controller, open: OpenRun) -> Result<UndecidedItem> {
    let (history, is_claimed) = claimed_history(&controller.repo, &open.run)?;
    let item = history
        .origin()
        .cloned()
        .unwrap_or_else(|| controller.item(&open.run));
    Ok(UndecidedItem {
        open: Some(open),
        history,
        is_claimed,
        ..UndecidedItem::of(item)
    })
}

fn pass_context(
    repo: &Repo,
    settings: &Settings,
    undecided_items: &[UndecidedItem],
    passes_since: Option<Time>,
) -> Context {
    let records = || undecided_items.iter().flat_map(UndecidedItem::records);
    let limited = records()
        .filter(|job| job.outcome == Some(Ending::Capacity))
        .filter_map(|job| job.ended_at);
    Context {
        paused: is_paused(repo),
        active_runs: records()
            .filter(|job| job.status == JobStatus::Running)
            .count() as u32,
        model_deferred_until: limited.max().map(|at| at.after(THROTTLE_PAUSE)),
        passes_since,
        max_cost_usd: settings.own.max_cost.map(f64::from),
    }
}

fn decide(
    controller: &Controller,
    undecided_items: Vec<UndecidedItem>,
    context: Context,
    mut scan: Option<Scan>,
    mut reads: Vec<Read>,
) -> Result<Survey> {
    let mut worktrees = BTreeMap::new();
    reads.push(read_now(ReadKind::Facts));
    let mut details: Vec<_> = undecided_items
        .iter()
        .map(|undecided| undecided::read_details(controller, undecided, &mut worktrees, &mut scan))
        .collect();
    let now = current_time();
    let config = &controller.settings.kernel;
    let of_items = details
        .iter_mut()
        .flat_map(|details| &mut details.facts.forge)
        .flat_map(|forge| &mut forge.reads);
    of_items
        .chain(&mut reads)
        .for_each(|read| read.age = now.since(read.date).as_secs());
    let jobs: Vec<_> = undecided_items
        .iter()
        .flat_map(UndecidedItem::records)
        .collect();
    let decisions = decide_all(
        details.iter().map(|details| &details.facts),
        &jobs,
        &context,
        config,
        now,
    );
    let judged = |(details, decision): (&ItemDetails, &Decision)| Judged {
        facts: details.facts.clone(),
        decision: decision.clone(),
        run: None,
    };
    let pass = Pass {
        schema: Tag,
        pass: PassId::from(random()),
        release: Release::own(),
        rules: belay_kernel::RULES,
        now,
        config: controller.settings.reference()?,
        context,
        runs: jobs,
        reads,
        items: details.iter().zip(&decisions).map(judged).collect(),
    };
    let parts = undecided_items.into_iter().zip(details).zip(decisions);
    let mut parts: BTreeMap<_, _> = parts
        .map(|((undecided, details), decision)| {
            (decision.item.clone(), (undecided, details, decision))
        })
        .collect();
    let views = view_items(&pass, &controller.settings.feed)
        .items
        .into_iter();
    let rows = views.filter_map(|view| {
        let (undecided, details, decision) = parts.remove(&view.item)?;
        Some(row::row_of(
            &controller.repo,
            view,
            undecided,
            details,
            decision,
        ))
    });
    Ok(Survey {
        rows: rows.collect::<Result<_>>()?,
        meta: view_meta(&pass),
        bounds: config.bounds,
        pass,
        problem: None,
        abandoned: Vec::new(),
    })
}

fn read_now(read: ReadKind) -> Read {
    Read {
        read,
        date: current_time(),
        age: 0,
        gap: None,
    }
}
