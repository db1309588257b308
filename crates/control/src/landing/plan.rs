//! Choosing what `belay land` takes.

use std::collections::BTreeMap;

use belay_history::{approved_rules, lifecycle, overview, steps};
use belay_kernel::Bounds;
use belay_records::Slug;
use belay_records::internal::control::{Context, Evidence, Facts, Reason, State};
use belay_worktree::Ancestry;

use super::clear_up;
use super::target::Target;
use crate::feed::survey;
use crate::item::current_time;
use crate::{Controller, Error, ItemName, Result, Row};

/// What a landing would do.
pub struct LandingPlan {
    /// The default branch.
    pub branch: String,
    /// The items to land, in order.
    pub rows: Vec<Row>,
    /// The items that cannot land: those that were named, or else the other tasks.
    pub passed_over: Vec<Row>,
    /// The tasks that are merged already, and whose worktree or branch is still there.
    pub leftovers: Vec<Slug>,
    /// For each task that began on commits which the default branch lacks, their subjects.
    pub carried: BTreeMap<Slug, Vec<String>>,
    /// Whether `origin`'s default branch, as last fetched, has commits that the local one lacks.
    pub is_behind_origin: bool,
    pub bounds: Bounds,
}

/// Plans to land the `named` runs, or else all that have converged, oldest first.
pub fn plan_landing(controller: &Controller, named: &[Slug]) -> Result<LandingPlan> {
    let repo = &controller.repo;
    approved_rules::require_a_person(repo)?;
    let Target { name, tip } = Target::find(repo)?;
    let published = lifecycle::origin_tip(repo).map_or(tip, |published| published.id);
    let mut plan = LandingPlan {
        branch: name,
        carried: BTreeMap::new(),
        is_behind_origin: repo.worktree.ancestry(Some(published), Some(tip))? != Ancestry::Descends,
        rows: Vec::new(),
        passed_over: Vec::new(),
        leftovers: clear_up::leftovers(repo)?,
        bounds: controller.settings.kernel.bounds,
    };
    let mut slugs = named.to_vec();
    if named.is_empty() {
        let mut rows = survey::survey(controller, &[])?.rows;
        rows.retain(|row| {
            let is_local = matches!(row.name, ItemName::Run(_)) && !row.is_shared();
            let is_finished = row.facts.is_unmerged
                || matches!(row.decision.reason, Reason::Converged | Reason::BehindBase)
                || was_cut_off_in_merge(row);
            is_local
                && row.branch.as_ref() != Some(&plan.branch)
                && (row.facts.is_task || is_finished)
        });
        rows.sort_by_key(|row| row.run.as_ref().map(|run| run.created_at));
        slugs.extend(rows.iter().filter_map(Row::slug).cloned());
    } else {
        plan.leftovers.retain(|slug| named.contains(slug));
        slugs.retain(|slug| !plan.leftovers.contains(slug));
    }
    for slug in slugs {
        let row = survey::row_for_landing(controller, &slug, None)?;
        if let Some(origin) = row.history.origin() {
            return Err(Error::OfForge(origin.clone()));
        } else if row.is_shared() {
            return Err(Error::Shared(slug));
        } else if overview::overview_of(repo, &slug)?
            .run
            .branch
            .is_none_or(|branch| branch == plan.branch)
        {
            return Err(Error::usage(
                format!("{slug} has no branch of its own to merge"),
                "`belay close` ends it where it is.",
            ));
        } else if !may_converge(controller, &row) {
            plan.passed_over.push(row);
        } else if plan.rows.iter().all(|planned| planned.name != row.name) {
            if let Some(run) = row.run.as_ref().filter(|_| row.facts.is_task)
                && let Some(start) = steps::numbered(repo, run, 1)?.commit
            {
                for commit in repo.worktree.commits_beyond(start.id, &[tip])? {
                    let message = repo.worktree.commit_message(commit)?;
                    plan.carried
                        .entry(slug.clone())
                        .or_default()
                        .extend(message.lines().next().map(str::to_owned));
                }
            }
            plan.rows.push(row);
        }
    }
    Ok(plan)
}

/// Whether the item is committed, and needs nothing but to pass its checks with the default branch.
pub(super) fn may_converge(controller: &Controller, row: &Row) -> bool {
    let mut facts = Facts {
        acts: Vec::new(),
        ..row.facts.clone()
    };
    let Some(change) = facts.change.as_mut().filter(|change| {
        (change.is_committed || was_cut_off_in_merge(row)) && change.conflicts.is_empty()
    }) else {
        return false;
    };
    change.is_behind = false;
    for check in change.checks.iter_mut().chain(&mut change.acceptance) {
        if check.state == Evidence::Missing {
            check.state = Evidence::Passed;
        }
    }
    let jobs = row.history.records(&facts.item, false);
    let decision = belay_kernel::decide(
        &facts,
        &Vec::from_iter(&jobs),
        &Context::default(),
        &controller.settings.kernel,
        current_time(),
    );
    decision.state == State::Converged
}

/// Whether a kill may have left a merge of the default branch uncommitted, with no conflict in it.
pub(super) fn was_cut_off_in_merge(row: &Row) -> bool {
    let history = &row.history;
    history.is_acting()
        && history
            .merge
            .as_ref()
            .is_some_and(|merge| merge.conflicts().next().is_none())
}
