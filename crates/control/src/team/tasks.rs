//! A controller as a team worker: joining the team, sharing tasks and leasing them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use belay_history::repo::Repo;
use belay_history::{overview, steps};
use belay_records::Slug;
use belay_store::Run;
use belay_sync::push::PushContent;
use belay_sync::remote::Remote;
use belay_sync::settings::TeamSettings;
use belay_sync::task_checkout::TaskCheckout;
use belay_sync::team::leases::{SharedItem, Worker};
use belay_sync::{push, task_checkout};

use super::feed;
use crate::feed::undecided::UndecidedItem;
use crate::history::{Entry, ItemHistory};
use crate::item::random;
use crate::pause::is_paused;
use crate::team_worker::TeamWorker;
use crate::team_worker::lease::{Lease, LeaseContext, WorkLeft};
use crate::{Controller, Error, Event, ItemName, Result, Row, task};

/// The name of an item's lease. An issue and the pull request that it becomes share one.
pub(super) fn lease_name(row: &Row) -> String {
    row.on_forge().map_or_else(
        || row.name.to_string(),
        |forge_item| format!("#{}", forge_item.source.number),
    )
}

impl TeamWorker {
    /// Whether this worker's passes include the item.
    pub fn covers(&self, undecided: &UndecidedItem) -> bool {
        let is_held = |slug: &Slug| self.has_ended || self.held.contains_key(slug.as_str());
        undecided.is_on_forge()
            || undecided.history.is_shared && undecided.run().is_some_and(|run| is_held(&run.slug))
    }

    pub fn lease_of(&self, row: &Row) -> Option<Arc<Lease>> {
        self.held.get(&lease_name(row)).cloned()
    }
}

/// Whether workers take `run` from `remote`, so that a push must include all that they need.
pub fn is_shared_task(repo: &Repo, run: &Run, remote: &Remote) -> Result<bool> {
    Ok(!run.is_away()
        && repo.store().tracked_run(&remote.id(), run.id)?.is_some()
        && ItemHistory::of(repo, run)?.is_shared)
}

/// Makes the controller a team worker, which drives only what the team shares.
pub fn join_team(
    controller: &mut Controller,
    settings: &TeamSettings,
    remote: Remote,
) -> Result<()> {
    let worker = Worker {
        repository: remote.repository.clone(),
        id: format!("{:016x}", random()),
        machine: remote.machine.to_string(),
        term: settings.lease,
    };
    // Fail now if the remote is unusable, rather than at the first lease.
    remote.latest(&Slug::default(), 0)?;
    let (context, heartbeat) =
        LeaseContext::open(settings.database()?, settings.database()?, remote, worker)?;
    controller.team_worker = Some(TeamWorker {
        context,
        held: BTreeMap::new(),
        listed: BTreeMap::new(),
        skipped_tasks: BTreeSet::new(),
        reported_secrets: BTreeSet::new(),
        cut_off_since: None,
        has_ended: false,
        _heartbeat: heartbeat,
    });
    share_unlisted_tasks(controller)
}

/// The names of the runs on the team's remote, which a new task must not get.
pub fn team_run_names(controller: &Controller) -> Result<Vec<Slug>> {
    controller
        .team_worker
        .as_ref()
        .map_or(Ok(Vec::new()), |team_worker| {
            Ok(team_worker.context.remote.names()?)
        })
}

/// Lets any worker take up a task that has just been opened.
pub(crate) fn share_task(controller: &Controller, slug: &Slug) -> Result<()> {
    let Some(TeamWorker { context, .. }) = &controller.team_worker else {
        return Ok(());
    };
    let pushed = push::push(
        &controller.repo,
        &context.remote,
        &overview::overview_of(&controller.repo, slug)?.run,
        PushContent::Task,
    )?;
    feed::add_to_team_feed(controller, &context.team, &context.remote, &pushed)?;
    Ok(context
        .team
        .share(&context.worker.repository, slug.as_str(), pushed.push)?)
}

/// Shares the tasks that the database lacks, since a worker died or the database is new.
fn share_unlisted_tasks(controller: &Controller) -> Result<()> {
    let Some(TeamWorker { context, .. }) = &controller.team_worker else {
        return Ok(());
    };
    let tasks = own_tasks(&controller.repo)?;
    let known = context.team.items(
        &context.worker.repository,
        &Vec::from_iter(tasks.iter().map(Slug::to_string)),
    )?;
    for slug in tasks
        .iter()
        .filter(|slug| !known.iter().any(|item| item.name == slug.as_str()))
    {
        match share_task(controller, slug) {
            Err(Error::Sync(belay_sync::Error::PushedElsewhere(_))) => context.team.share(
                &context.worker.repository,
                slug.as_str(),
                context.remote.latest(slug, 0)?,
            )?,
            shared => shared?,
        }
    }
    Ok(())
}

/// The shared tasks that are open in a worktree here.
pub(super) fn own_tasks(repo: &Repo) -> Result<Vec<Slug>> {
    let mut tasks = Vec::new();
    for open in overview::open_runs(repo)?
        .into_iter()
        .filter(|open| !open.is_unmerged)
    {
        tasks.extend(
            ItemHistory::of(repo, &open.run)?
                .is_shared
                .then_some(open.run.slug),
        );
    }
    Ok(tasks)
}

/// The runs that a plain `belay pull` has taken out of their task's worktree here.
pub(super) fn outdated_tasks(controller: &Controller) -> Result<Vec<Slug>> {
    let has_worktree = |slug: &Slug| {
        controller
            .worktrees_dir()
            .join(slug.as_str())
            .join(".git")
            .exists()
    };
    let runs = controller.repo.store().runs()?.into_iter();
    Ok(runs
        .filter(|run| run.is_away())
        .map(|run| run.slug)
        .filter(has_worktree)
        .collect())
}

/// The tasks that can move: the database says so, or a person has answered or edited here.
pub(super) fn open_tasks(repo: &Repo, team_worker: &TeamWorker) -> Result<Vec<SharedItem>> {
    let store = repo.store();
    let mut ahead = BTreeMap::new();
    for tracked in store.all_tracked(&team_worker.context.remote.id())? {
        if store.entry_count(tracked.run)? > tracked.entries {
            ahead.insert(tracked.name.to_string(), tracked.push);
        }
    }
    let mut items = team_worker.context.team.items(
        &team_worker.context.worker.repository,
        &Vec::from_iter(ahead.keys().cloned()),
    )?;
    items.retain(|item| item.may_have_work || ahead.get(&item.name) == Some(&item.push));
    items.retain(|item| {
        !team_worker.skipped_tasks.contains(&item.name) && item.name.parse::<Slug>().is_ok()
    });
    Ok(items)
}

/// Leases as many of `items` as it may.
pub(super) fn lease_tasks(
    controller: &Controller,
    team_worker: &mut TeamWorker,
    items: &[SharedItem],
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    if is_paused(&controller.repo) != Some(false) {
        return Ok(());
    }
    for (item, slug) in items
        .iter()
        .filter_map(|item| Some((item, item.name.parse::<Slug>().ok()?)))
    {
        if item.is_leased || team_worker.held.contains_key(&item.name) {
            continue;
        }
        let Some(lease) = team_worker.context.lease(
            &item.name,
            controller.settings.kernel.bounds.at_once,
            !item.may_have_work,
        )?
        else {
            break;
        };
        let name = ItemName::Run(slug.clone());
        match start_leased_task(controller, team_worker, &lease, &slug, on_event) {
            Ok(()) => _ = team_worker.held.insert(item.name.clone(), lease),
            Err(error) => {
                lease.release(WorkLeft::ForNextWorker)?;
                if error.is_transient() {
                    return Err(error);
                }
                team_worker.skipped_tasks.insert(item.name.clone());
                on_event(Event::Acted(
                    &name,
                    &format!(
                        "left to other workers: {}",
                        (controller.settings.explain)(&error)
                    ),
                ));
            }
        }
    }
    Ok(())
}

fn start_leased_task(
    controller: &Controller,
    team_worker: &TeamWorker,
    lease: &Lease,
    slug: &Slug,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    let TaskCheckout { run, dir, .. } = check_out_task(controller, team_worker, slug, on_event)?;
    let history = ItemHistory::of(&controller.repo, &run)?;
    if !history.is_shared
        || history
            .terms
            .is_none_or(|terms| terms.branch != slug.as_str() || terms.origin.is_some())
    {
        return Err(belay_history::Error::usage(
            format!("{slug} on the remote is no shared task"),
            "Give the task again.",
        )
        .into());
    }
    lease.set_task(run.clone());
    if dir.is_some() {
        // An author that is not installed here must not cost the task its attempts.
        history
            .author
            .map(|author| task::choose_author(controller, Some(author), None))
            .transpose()?;
        // Confirm after the pull: a worker that took the lease meanwhile has pushed by now, or
        // will find this worker's push.
        lease.confirm()?;
        steps::append(
            &controller.repo,
            &run,
            &Entry::Leased {
                machine: team_worker.context.remote.machine.clone(),
            },
        )?;
    }
    lease.publish(&controller.repo)
}

pub(super) fn check_out_task(
    controller: &Controller,
    team_worker: &TeamWorker,
    slug: &Slug,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<TaskCheckout> {
    let taken = task_checkout::check_out_task(
        &controller.repo,
        &team_worker.context.remote,
        slug,
        &controller.worktrees_dir(),
    )?;
    let of_run = taken.run_aside.as_ref().map(|aside| {
        format!("it went on elsewhere; the steps taken here since are kept as the run {aside}")
    });
    let of_dir = taken
        .dir_aside
        .as_ref()
        .map(|dir| format!("its worktree had other work, and is now {}", dir.display()));
    for message in [of_run, of_dir].into_iter().flatten() {
        on_event(Event::Acted(&ItemName::Run(slug.clone()), &message));
    }
    Ok(taken)
}
