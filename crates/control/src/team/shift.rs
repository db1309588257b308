//! What a worker does around each pass, and when it ends.

use std::time::Instant;

use belay_history::overview;
use belay_records::Slug;
use belay_records::internal::control::Reason;
use belay_records::internal::text::list;

use super::Lease;
use super::worker::{TeamWorker, lease_name};
use crate::item::claim_name;
use crate::pause::is_paused;
use crate::{Controller, Event, ItemName, Result, Row, Survey};

/// For how many terms of a lease a worker goes on trying to reach the team.
const TERMS_OF_PATIENCE: u32 = 5;

impl Controller {
    /// Lends out the crew, which changes while the rest of the controller does not.
    fn with_crew<T: Default>(
        &mut self,
        work: impl FnOnce(&Self, &mut TeamWorker) -> Result<T>,
    ) -> Result<T> {
        let Some(mut team_worker) = self.team_worker.take() else {
            return Ok(T::default());
        };
        let result = work(self, &mut team_worker);
        self.team_worker = Some(team_worker);
        result
    }

    /// Pushes work under way, and takes on more. Returns whether any task has yet to come to rest.
    pub(crate) fn before_pass(&mut self, on_event: &mut dyn FnMut(Event<'_>)) -> Result<bool> {
        self.with_crew(|this, team_worker| {
            let mut tend = || {
                this.tend_leases(team_worker, on_event)?;
                let tasks = this.open_tasks(team_worker)?;
                this.take_on(team_worker, &tasks, on_event)?;
                Ok(!team_worker.held.is_empty()
                    || !tasks.is_empty() && is_paused(&this.repo) == Some(false))
            };
            let tended = tend();
            team_worker.cut_off_since.take_if(|_| tended.is_ok());
            tended.or_else(|error| team_worker.bear(error, on_event).map(|()| true))
        })
    }

    fn tend_leases(
        &self,
        team_worker: &mut TeamWorker,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<()> {
        for (name, lease) in team_worker.held.clone() {
            let mut say = |words: String| {
                name.parse()
                    .into_iter()
                    .for_each(|name: ItemName| on_event(Event::Acted(&name, &words)))
            };
            let mut withheld = lease.take_withheld();
            withheld.retain(|secret| team_worker.told.insert(format!("{name} {}", secret.path)));
            if !withheld.is_empty() {
                say(format!(
                    "kept here, since there may be a secret in it: {}",
                    list(&withheld)
                ));
            }
            match lease.loss() {
                None => lease.push(&self.repo)?,
                Some(_) if self.is_at_work(&name, &lease) => {}
                Some(why) => {
                    team_worker.held.remove(&name);
                    say(format!("lost its lease: {why}"));
                    lease.release(false)?;
                }
            }
        }
        Ok(())
    }

    fn is_at_work(&self, name: &str, lease: &Lease) -> bool {
        let of_forge = || crate::forge::claim_of_number(name.trim_start_matches('#'));
        self.repo
            .store()
            .is_locked(&lease.task().map_or_else(of_forge, |run| claim_name(&run)))
    }

    /// Lists what has changed, lets go of what is at rest, and leases the forge's items that can
    /// move. Returns whether the next pass should follow at once.
    pub(crate) fn after_pass(
        &mut self,
        survey: &Survey,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<bool> {
        let mut leased = Vec::new();
        let has_moved = self.with_crew(|this, team_worker| {
            let mut settle = || {
                let has_released = this.settle_leases(team_worker, survey)?;
                for row in survey
                    .rows
                    .iter()
                    .filter(|row| row.on_forge().is_some() && row.is_wanted())
                {
                    let name = lease_name(row);
                    if !team_worker.held.contains_key(&name)
                        && let Some(lease) =
                            team_worker.post.lease(&name, survey.bounds.at_once, true)?
                    {
                        team_worker.held.insert(name, lease);
                        leased.push(row);
                    }
                }
                Ok(has_released)
            };
            settle().or_else(|error| team_worker.bear(error, on_event).map(|()| false))
        })?;
        // Its last holder may have written since it was read.
        leased
            .iter()
            .filter_map(|row| row.on_forge())
            .for_each(|remote| self.memory.touch(remote));
        Ok(has_moved || !leased.is_empty())
    }

    fn settle_leases(&self, team_worker: &mut TeamWorker, survey: &Survey) -> Result<bool> {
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
            let is_over = !row.is_some_and(will_move) && !self.is_at_work(&name, &lease);
            if is_over && lease.publish(&self.repo).is_err() {
                continue;
            }
            if let Some(pushed) = lease.pushed() {
                let closed = row
                    .is_none()
                    .then(|| self.row(&pushed.run, None))
                    .transpose()?;
                for row in row.into_iter().chain(closed.as_ref().map(|(row, _)| row)) {
                    let state = (pushed.push, row.decision.clone());
                    if team_worker.listed.get(&name) != Some(&state) {
                        self.list(
                            &team_worker.post.team,
                            &team_worker.post.remote,
                            &pushed,
                            row,
                        )?;
                        team_worker.listed.insert(name.clone(), state);
                    }
                }
            }
            if is_over {
                team_worker.held.remove(&name);
                // What only this machine has stopped is for another worker to go on with.
                let is_unfit = lease.task().is_some()
                    && row.is_some_and(|row| row.decision.reason == Reason::EnvironmentFault);
                team_worker.left.extend(is_unfit.then_some(name));
                lease.release(survey.meta.paused == Some(false) && !is_unfit)?;
            }
        }
        Ok(team_worker.held.len() < count)
    }

    /// Gives its leases back. With `catches_up`, the worktrees here get what other workers did.
    pub(crate) fn leave_team(
        &mut self,
        catches_up: bool,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<()> {
        self.with_crew(|this, team_worker| {
            team_worker.has_ended = true;
            for lease in std::mem::take(&mut team_worker.held).into_values() {
                let _ = lease.publish(&this.repo);
                lease.release(false)?;
            }
            team_worker.post.team.leave(&team_worker.post.worker)?;
            let tasks = if catches_up {
                [this.own_tasks()?, this.outdated_tasks()?].concat()
            } else {
                Vec::new()
            };
            for item in team_worker.post.team.items(
                &team_worker.post.worker.repository,
                &Vec::from_iter(tasks.iter().map(Slug::to_string)),
            )? {
                let Some(slug) = tasks
                    .iter()
                    .find(|slug| slug.as_str() == item.name && !item.is_leased)
                else {
                    continue;
                };
                let tracked = this
                    .repo
                    .store()
                    .tracked_name(&team_worker.post.remote.id(), slug)?;
                let is_away = overview::run_called(&this.repo, slug)?.run.is_away();
                if tracked.is_some_and(|tracked| is_away || tracked.push < item.push)
                    && let Err(error) = this.bring_here(team_worker, slug, on_event)
                {
                    team_worker.left.insert(item.name);
                    on_event(Event::Acted(
                        &ItemName::Run(slug.clone()),
                        &format!(
                            "not brought up to date here: {}",
                            (this.settings.explain)(&error)
                        ),
                    ));
                }
            }
            Ok(())
        })
    }

    /// Shared tasks that it could not work on, or not bring here.
    pub fn tasks_left(&self) -> Vec<String> {
        self.team_worker
            .iter()
            .flat_map(|team_worker| team_worker.left.iter().cloned())
            .collect()
    }
}

impl TeamWorker {
    /// A worker outlasts a short outage, and says so once.
    fn bear(&mut self, error: crate::Error, on_event: &mut dyn FnMut(Event<'_>)) -> Result<()> {
        if error.is_transient() && self.cut_off_since.is_none() {
            on_event(Event::CutOff(&error));
        }
        let since = self.cut_off_since.get_or_insert_with(Instant::now);
        match error.is_transient() && since.elapsed() < self.post.worker.term * TERMS_OF_PATIENCE {
            true => Ok(()),
            false => Err(error),
        }
    }
}
