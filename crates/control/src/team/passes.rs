//! What a team worker does before and after each pass, and when it ends.

use std::time::Instant;

use belay_history::overview;
use belay_history::repo::Repo;
use belay_records::Slug;
use belay_records::internal::control::Reason;
use belay_records::internal::text::list;

use super::tasks::lease_name;
use super::{feed, tasks};
use crate::feed::survey;
use crate::item::claim_name;
use crate::pause::is_paused;
use crate::team_worker::TeamWorker;
use crate::team_worker::lease::{Lease, WorkLeft};
use crate::{Controller, Event, ItemName, Result, Row, Survey};

/// For how many terms of a lease a worker goes on trying to reach the team.
const TERMS_BEFORE_GIVING_UP: u32 = 5;

/// Pushes running work, and leases more tasks. Returns whether any task can still move.
pub(crate) fn before_pass(
    controller: &mut Controller,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<bool> {
    controller.with_team_worker(|controller, team_worker| {
        let mut attempt = || {
            push_leased_work(&controller.repo, team_worker, on_event)?;
            let tasks = tasks::open_tasks(&controller.repo, team_worker)?;
            tasks::lease_tasks(controller, team_worker, &tasks, on_event)?;
            Ok(!team_worker.held.is_empty()
                || !tasks.is_empty() && is_paused(&controller.repo) == Some(false))
        };
        let outcome = attempt();
        team_worker.cut_off_since.take_if(|_| outcome.is_ok());
        outcome.or_else(|error| team_worker.tolerate_outage(error, on_event).map(|()| true))
    })
}

fn push_leased_work(
    repo: &Repo,
    team_worker: &mut TeamWorker,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    for (name, lease) in team_worker.held.clone() {
        let mut report = |message: String| {
            name.parse()
                .into_iter()
                .for_each(|name: ItemName| on_event(Event::Acted(&name, &message)))
        };
        let mut withheld = lease.take_withheld();
        withheld.retain(|secret| {
            team_worker
                .reported_secrets
                .insert(format!("{name} {}", secret.path))
        });
        if !withheld.is_empty() {
            report(format!(
                "kept here, since there may be a secret in it: {}",
                list(&withheld)
            ));
        }
        match lease.loss() {
            None => lease.push(repo)?,
            Some(_) if is_at_work(repo, &name, &lease) => {}
            Some(why) => {
                team_worker.held.remove(&name);
                report(format!("lost its lease: {why}"));
                lease.release(WorkLeft::ForNextWorker)?;
            }
        }
    }
    Ok(())
}

fn is_at_work(repo: &Repo, name: &str, lease: &Lease) -> bool {
    let of_forge = || crate::forge::item::claim_of_number(name.trim_start_matches('#'));
    repo.store()
        .is_locked(&lease.task().map_or_else(of_forge, |run| claim_name(&run)))
}

/// Updates the team's feed, releases items that cannot move, and leases the forge's items that can.
/// Returns whether the next pass should follow at once.
pub(crate) fn after_pass(
    controller: &mut Controller,
    survey: &Survey,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<bool> {
    let mut leased = Vec::new();
    let has_moved = controller.with_team_worker(|controller, team_worker| {
        let mut attempt = || {
            let has_released = release_idle_leases(controller, team_worker, survey)?;
            for row in survey
                .rows
                .iter()
                .filter(|row| row.on_forge().is_some() && row.is_wanted())
            {
                let name = lease_name(row);
                let even_at_rest = true;
                if !team_worker.held.contains_key(&name)
                    && let Some(lease) =
                        team_worker
                            .context
                            .lease(&name, survey.bounds.at_once, even_at_rest)?
                {
                    team_worker.held.insert(name, lease);
                    leased.push(row);
                }
            }
            Ok(has_released)
        };
        attempt().or_else(|error| team_worker.tolerate_outage(error, on_event).map(|()| false))
    })?;
    // Read these items again: their last holder may have written since.
    leased
        .iter()
        .filter_map(|row| row.on_forge())
        .for_each(|forge_item| controller.forge_cache.touch(forge_item.source.number));
    Ok(has_moved || !leased.is_empty())
}

fn release_idle_leases(
    controller: &Controller,
    team_worker: &mut TeamWorker,
    survey: &Survey,
) -> Result<bool> {
    let count = team_worker.held.len();
    for (name, lease) in team_worker
        .held
        .clone()
        .into_iter()
        .filter(|(_, lease)| lease.is_held())
    {
        let row = survey.rows.iter().find(|row| lease_name(row) == name);
        let will_move = |row: &Row| {
            row.is_wanted()
                || matches!(
                    row.decision.reason,
                    Reason::RateLimited | Reason::AtCapacity | Reason::RunActive
                )
        };
        let is_over = !row.is_some_and(will_move) && !is_at_work(&controller.repo, &name, &lease);
        if is_over && lease.publish(&controller.repo).is_err() {
            continue;
        }
        if let Some(pushed) = lease.pushed() {
            let closed = row
                .is_none()
                .then(|| survey::row_of_run(controller, &pushed.run, None))
                .transpose()?;
            for row in row.into_iter().chain(closed.as_ref().map(|(row, _)| row)) {
                let state = (pushed.push, row.decision.clone());
                if team_worker.listed.get(&name) != Some(&state) {
                    feed::list_row(
                        &controller.repo,
                        &controller.settings,
                        &team_worker.context.team,
                        &team_worker.context.remote,
                        &pushed,
                        row,
                    )?;
                    team_worker.listed.insert(name.clone(), state);
                }
            }
        }
        if is_over {
            team_worker.held.remove(&name);
            // A task that failed only for this machine's environment is left to another worker.
            let failed_here = lease.task().is_some()
                && row.is_some_and(|row| row.decision.reason == Reason::EnvironmentFault);
            team_worker
                .skipped_tasks
                .extend(failed_here.then_some(name));
            lease.release(if survey.meta.paused == Some(false) && !failed_here {
                WorkLeft::Nothing
            } else {
                WorkLeft::ForNextWorker
            })?;
        }
    }
    Ok(team_worker.held.len() < count)
}

/// Releases every lease. With `catches_up`, the local worktrees then get other workers' work.
pub(crate) fn leave_team(
    controller: &mut Controller,
    catches_up: bool,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    controller.with_team_worker(|controller, team_worker| {
        team_worker.has_ended = true;
        for lease in std::mem::take(&mut team_worker.held).into_values() {
            let _ = lease.publish(&controller.repo);
            lease.release(WorkLeft::ForNextWorker)?;
        }
        team_worker
            .context
            .team
            .leave(&team_worker.context.worker)?;
        let tasks = if catches_up {
            [
                tasks::own_tasks(&controller.repo)?,
                tasks::outdated_tasks(controller)?,
            ]
            .concat()
        } else {
            Vec::new()
        };
        for item in team_worker.context.team.items(
            &team_worker.context.worker.repository,
            &Vec::from_iter(tasks.iter().map(Slug::to_string)),
        )? {
            let Some(slug) = tasks
                .iter()
                .find(|slug| slug.as_str() == item.name && !item.is_leased)
            else {
                continue;
            };
            let tracked = controller
                .repo
                .store()
                .tracked_name(&team_worker.context.remote.id(), slug)?;
            let is_away = overview::overview_of(&controller.repo, slug)?.run.is_away();
            if tracked.is_some_and(|tracked| is_away || tracked.push < item.push)
                && let Err(error) = tasks::check_out_task(controller, team_worker, slug, on_event)
            {
                team_worker.skipped_tasks.insert(item.name);
                on_event(Event::Acted(
                    &ItemName::Run(slug.clone()),
                    &format!(
                        "not brought up to date here: {}",
                        (controller.settings.explain)(&error)
                    ),
                ));
            }
        }
        Ok(())
    })
}

/// The names of the shared tasks that this worker could not work on, or not check out.
pub fn skipped_task_names(controller: &Controller) -> Vec<String> {
    controller
        .team_worker
        .iter()
        .flat_map(|team_worker| team_worker.skipped_tasks.iter().cloned())
        .collect()
}

impl TeamWorker {
    /// Ignores a transient error during a short outage, and reports the outage once.
    fn tolerate_outage(
        &mut self,
        error: crate::Error,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<()> {
        if error.is_transient() && self.cut_off_since.is_none() {
            on_event(Event::CutOff(&error));
        }
        let since = self.cut_off_since.get_or_insert_with(Instant::now);
        if error.is_transient()
            && since.elapsed() < self.context.worker.term * TERMS_BEFORE_GIVING_UP
        {
            Ok(())
        } else {
            Err(error)
        }
    }
}
