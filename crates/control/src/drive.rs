//! The loop of `belay drive`: take passes and start their work until only a person can act.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use belay_history::repo::Repo;
use belay_kernel::Allowance;
use belay_records::Digest;
use belay_records::internal::control::{
    Act, Actor, Admission, ContentId, Decision, Intent, Item, JobId, Reason, Time,
};
use belay_store::{Durability, Lock};

use crate::event::Event;
use crate::feed::survey;
use crate::forge_actions::{check_out, respond};
use crate::history::JobStart;
use crate::item::{CLAIM_TIMEOUT, claim_name, current_time, random};

use crate::team::passes;
use crate::threads::{FinishedWork, WorkOrder, WorkThread};
use crate::work::JobAdmission;
use crate::{Controller, ItemName, Result, Row, Survey, forge_actions};

/// The time between passes while no work ends, to notice what people and other controllers do.
const BETWEEN_PASSES: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);
/// Another pass may hold the admission lock for as long as it takes to scan every worktree.
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(600);
/// The time between the passes of `--watch` while nothing moves.
const BETWEEN_IDLE_PASSES: Duration = Duration::from_secs(5);
/// How long `--watch` waits before it tries again what a forge has refused.
const RETRY_INTERVAL: Duration = Duration::from_secs(5 * 60);
/// How long a forge's reply is reused for an item that this controller has not written to.
const FORGE_MAX_AGE: Duration = Duration::from_secs(30);

/// The options of [`drive`].
pub struct Drive<'a> {
    /// The items to drive. If it is empty, every open item is driven.
    pub only: &'a [ItemName],
    /// Whether to take only one pass. A forge's item goes on until its author has had one job.
    pub once: bool,
    /// Whether to go on until a signal, and report each item that comes to wait for a person.
    pub watch: bool,
    /// Whether reviews may use models that Belay found, and that nobody configured.
    pub may_use_found_models: bool,
    /// The caller sets this to a signal's number to stop the loop.
    pub signal: &'a AtomicUsize,
}

/// The state of one call of [`drive`].
struct DriveLoop<'a> {
    drive: &'a Drive<'a>,
    on_event: &'a mut dyn FnMut(Event<'_>),
    since: Time,
    passes: usize,
    working: usize,
    decided: Vec<Decision>,
    /// The numbers of the forge's items whose author has had a job.
    authored: BTreeSet<u64>,
    /// What each item was last reported to need a person for.
    reported: BTreeMap<Item, (Reason, Option<ContentId>)>,
}

/// What one pass has started.
#[derive(Default)]
struct StartedWork {
    threads: Vec<WorkThread>,
    /// Each action, with the position of its row in the survey and its claims.
    forge_actions: Vec<(usize, Act, Vec<Lock>)>,
    /// The positions of the rows that owe a response on their forge.
    responses: Vec<usize>,
    /// Whether some item will move by itself later.
    is_waiting: bool,
    /// Whether a job could not be reserved on the forge, so that the pass is out of date.
    is_outdated: bool,
}

impl DriveLoop<'_> {
    fn is_stopped(&self) -> bool {
        self.drive.signal.load(Ordering::SeqCst) != 0
    }

    fn may_work_on(&self, row: &Row) -> bool {
        match row.on_forge() {
            _ if !self.drive.once => true,
            Some(forge_item) => {
                !self.authored.contains(&forge_item.source.number)
                    || row.decision.act == Some(Act::Publish)
            }
            None => self.passes == 1,
        }
    }

    /// Reports each item that has come to wait for a person, once for each reason and content.
    fn report_waiting(&mut self, survey: &Survey) {
        for row in survey.rows.iter().filter(|_| self.drive.watch) {
            let view = &row.view;
            let need = (view.reason, view.content_id.clone());
            // A person knows of their own hold, and of work that they do themselves.
            let is_news = view.next_actor == Actor::Maintainer
                && row.history.is_handed_over()
                && !matches!(view.reason, Reason::HumanHold | Reason::Paused);
            if is_news && self.reported.insert(view.item.clone(), need.clone()) != Some(need) {
                (self.on_event)(Event::NeedsPerson(row, &survey.bounds));
            }
        }
    }

    /// Whether to wait for the item. A named item is waited for even if another controller has it.
    fn will_move(&self, row: &Row) -> bool {
        match row.decision.reason {
            Reason::RateLimited | Reason::AtCapacity => true,
            Reason::RunActive => !self.drive.only.is_empty(),
            _ => false,
        }
    }
}

/// Takes passes and does their work until only a person can act. Returns the final feed.
pub fn drive(
    controller: &mut Controller,
    drive: &Drive<'_>,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<Survey> {
    let mut progress = DriveLoop {
        drive,
        on_event,
        since: current_time(),
        passes: 0,
        working: 0,
        decided: Vec::new(),
        authored: BTreeSet::new(),
        reported: BTreeMap::new(),
    };
    let mut retried_at = Instant::now();
    let ((sender, finished), mut failure) = (mpsc::channel(), None);
    thread::scope(|scope| {
        loop {
            let mut is_waiting = false;
            let mut has_moved = false;
            if drive.watch && retried_at.elapsed() > RETRY_INTERVAL {
                controller.forge_cache.forget_failures();
                retried_at = Instant::now();
            }
            let has_passes_left = !drive.once || progress.passes == 0 || controller.link.is_some();
            if has_passes_left && failure.is_none() && !progress.is_stopped() {
                match admit(controller, &mut progress) {
                    Ok((started, survey)) => {
                        progress.working += started.threads.len();
                        (is_waiting, has_moved) = (
                            started.is_waiting && !drive.once,
                            started.is_outdated || !started.forge_actions.is_empty(),
                        );
                        for work in started.threads {
                            let sender = sender.clone();
                            scope.spawn(move || sender.send(work.carry_out_or_fail(drive.signal)));
                        }
                        has_moved |=
                            respond_on_forge(controller, &survey, started.responses, &mut progress);
                        progress.report_waiting(&survey);
                        run_forge_actions(
                            controller,
                            started.forge_actions,
                            &survey,
                            &mut progress,
                        );
                        match passes::after_pass(controller, &survey, progress.on_event) {
                            Ok(has_changed) => has_moved |= has_changed,
                            Err(error) => failure = Some(error),
                        }
                    }
                    Err(error) => failure = Some(error),
                }
                controller.set_forge_max_age(FORGE_MAX_AGE);
            }
            let is_idle = progress.working == 0 && !is_waiting && !has_moved;
            if is_idle && (!drive.watch || failure.is_some() || progress.is_stopped()) {
                return;
            }
            let pause = if is_idle {
                BETWEEN_IDLE_PASSES
            } else {
                BETWEEN_PASSES
            };
            let ticks = if has_moved {
                0
            } else {
                pause.div_duration_f32(TICK) as u32
            };
            let mut ticks =
                (0..ticks).take_while(|_| progress.working > 0 || !progress.is_stopped());
            if let Some((name, ended)) = finished
                .try_recv()
                .ok()
                .or_else(|| ticks.find_map(|_| finished.recv_timeout(TICK).ok()))
            {
                progress.working -= 1;
                // After a failure, running work is left to finish, and nothing more is started.
                if let Err(error) = ended
                    .and_then(|ended| report_finished(controller, &name, ended, progress.on_event))
                {
                    failure = Some(error);
                }
            }
        }
    });
    let left = passes::leave_team(
        controller,
        failure.is_none() && !progress.is_stopped(),
        progress.on_event,
    );
    failure.map_or(left, Err)?;
    survey::take_pass(controller, drive.only, Some(progress.since))
}

/// The pass that [`drive`] would begin with. It starts nothing.
pub fn dry_run(controller: &Controller, only: &[ItemName]) -> Result<Survey> {
    survey::take_pass(controller, only, Some(current_time()))
}

fn report_finished(
    controller: &Controller,
    name: &ItemName,
    finished: FinishedWork,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    match finished {
        FinishedWork::Act(message) => on_event(Event::Acted(name, &message)),
        FinishedWork::Job(id) => survey::job_report(controller, id.as_str())?
            .iter()
            .for_each(|report| on_event(Event::Ran(name, report))),
    }
    Ok(())
}

/// Answers people on the forge, before anything is merged. Returns whether it wrote anything.
fn respond_on_forge(
    controller: &mut Controller,
    survey: &Survey,
    positions: Vec<usize>,
    progress: &mut DriveLoop<'_>,
) -> bool {
    let mut has_written = false;
    for row in positions.into_iter().map(|position| &survey.rows[position]) {
        // Two controllers of one clone must not both answer.
        let turn = controller.repo.store().lock("respond", CLAIM_TIMEOUT);
        if turn.is_ok()
            && let Some(message) = respond::respond(controller, row)
        {
            (progress.on_event)(Event::Acted(&row.name, &message));
            has_written = true;
        }
    }
    has_written
}

/// Does the forge actions one at a time, as forges ask of their clients.
fn run_forge_actions(
    controller: &mut Controller,
    forge_actions: Vec<(usize, Act, Vec<Lock>)>,
    survey: &Survey,
    progress: &mut DriveLoop<'_>,
) {
    for (position, act, _claims) in forge_actions {
        if !progress.is_stopped() {
            let row = &survey.rows[position];
            let message = forge_actions::run_forge_action(controller, row, act);
            (progress.on_event)(Event::Acted(&row.name, &message));
        }
    }
}

/// Takes one pass, and claims each item that it starts work on. This happens under one lock for the
/// repository, so that all controllers share the bounds.
fn admit(
    controller: &mut Controller,
    progress: &mut DriveLoop<'_>,
) -> Result<(StartedWork, Survey)> {
    check_out::follow_default_branch(controller);
    controller.reload_settings()?;
    let has_tasks_left = passes::before_pass(controller, progress.on_event)?;
    let admission_lock = controller
        .repo
        .store()
        .lock("admission", ADMISSION_TIMEOUT)?;
    let mut survey = survey::take_pass(controller, progress.drive.only, Some(progress.since))?;
    forge_actions::apply_forge_state(&controller.repo, &survey)?;
    progress.passes += 1;
    let mut started = StartedWork::default();
    let mut started_rows = Vec::new();
    let mut waiting = Vec::new();
    for (position, row) in survey.rows.iter().enumerate() {
        let is_full = progress.working + started.threads.len() + started.forge_actions.len()
            >= survey.bounds.at_once as usize;
        if row.is_shared() && controller.team_worker.is_none() {
            continue;
        }
        let is_wanted = row.is_wanted() && progress.may_work_on(row);
        let is_ours = controller.team_worker.as_ref().is_none_or(|team_worker| {
            team_worker
                .lease_of(row)
                .is_some_and(|lease| lease.is_held())
        });
        if respond::is_due(controller, row) && survey.meta.paused == Some(false) && is_ours {
            started.responses.push(position);
        }
        let claims = (is_wanted && is_ours && !is_full)
            .then(|| claim_item(&controller.repo, row))
            .transpose()?
            .flatten();
        match (claims, row.forge_action()) {
            (Some(claims), Some(act)) => started.forge_actions.push((position, act, claims)),
            (Some(claims), None) => match work_thread(controller, row, claims, &survey, progress) {
                Ok(work) => {
                    started_rows.extend(work.as_ref().map(|_| row));
                    started.threads.extend(work);
                }
                Err(why) => {
                    started.is_outdated = true;
                    (progress.on_event)(Event::Acted(&row.name, &why));
                }
            },
            (None, _) if is_wanted || progress.will_move(row) => waiting.push(row),
            (None, _) => {}
        }
    }
    let job_of = |decision: &Decision| {
        started.threads.iter().find_map(|work| match &work.order {
            WorkOrder::Job(admitted) if admitted.name == decision.item => {
                Some(admitted.start.run.clone())
            }
            _ => None,
        })
    };
    survey
        .pass
        .items
        .iter_mut()
        .for_each(|judged| judged.run = job_of(&judged.decision));
    let decisions: Vec<_> = survey
        .pass
        .items
        .iter()
        .map(|judged| judged.decision.clone())
        .collect();
    // A pass that only confirms the one before is not worth keeping.
    if !started.threads.is_empty() || decisions != progress.decided {
        let store = controller.repo.store();
        store.write(Durability::PowerLoss, |tx| {
            tx.add_pass(&survey.pass)?;
            started
                .threads
                .iter()
                .try_for_each(|work| tx.append(work.run.id, &work.order.entry()))
        })?;
    }
    drop(admission_lock);
    started_rows
        .into_iter()
        .for_each(|row| (progress.on_event)(Event::Began(row)));
    started.is_waiting = has_tasks_left || !waiting.is_empty();
    for row in waiting {
        if matches!(
            row.decision.reason,
            Reason::RateLimited | Reason::AtCapacity
        ) && !progress.decided.contains(&row.decision)
        {
            (progress.on_event)(Event::Waiting(row, &survey.bounds));
        }
    }
    progress.decided = decisions;
    Ok((started, survey))
}

/// Takes the item's locks. Returns `None` if another controller still holds one.
fn claim_item(repo: &Repo, row: &Row) -> Result<Option<Vec<Lock>>> {
    let mut claims = Vec::new();
    for name in row
        .forge_claim()
        .into_iter()
        .chain(row.run.as_ref().map(claim_name))
    {
        match repo.store().lock(&name, CLAIM_TIMEOUT) {
            Err(belay_store::Error::Locked) => return Ok(None),
            claim => claims.push(claim?),
        }
    }
    row.run
        .iter()
        .try_for_each(|run| forge_actions::append_forge_entries(repo, row, run))?;
    Ok(Some(claims))
}

/// Prepares the row's job or act. The error says why the job could not be reserved on the forge.
fn work_thread(
    controller: &mut Controller,
    row: &Row,
    claims: Vec<Lock>,
    survey: &Survey,
    progress: &mut DriveLoop<'_>,
) -> std::result::Result<Option<WorkThread>, String> {
    let (Some(root), Some(run), Some(change_facts)) = (&row.root, &row.run, &row.change_facts)
    else {
        return Ok(None);
    };
    let order = match (row.decision.admit.clone(), row.decision.act) {
        (Some(admission), _) => {
            let admitted = admitted(
                controller,
                row,
                admission,
                change_facts.content,
                survey,
                progress.drive,
            );
            forge_actions::reserve(controller, row, &admitted.start)?;
            if let Some(forge_item) = row.on_forge()
                && admitted.start.intent.edits()
            {
                progress.authored.insert(forge_item.source.number);
            }
            WorkOrder::Job(Box::new(admitted))
        }
        (None, Some(act)) => WorkOrder::Act(act, change_facts.content),
        (None, None) => return Ok(None),
    };
    Ok(Some(WorkThread {
        claims,
        name: row.name.clone(),
        root: root.clone(),
        run: run.clone(),
        settings: Arc::clone(&controller.settings),
        order,
        lease: controller
            .team_worker
            .as_ref()
            .and_then(|team_worker| team_worker.lease_of(row)),
    }))
}

fn admitted(
    controller: &Controller,
    row: &Row,
    Admission {
        role,
        intent,
        content_id,
    }: Admission,
    content: Digest,
    survey: &Survey,
    drive: &Drive<'_>,
) -> JobAdmission {
    let jobs: Vec<_> = survey
        .pass
        .runs
        .iter()
        .filter(|job| job.item == row.facts.item)
        .collect();
    let about = match intent {
        Intent::Implement | Intent::Revise => row.facts.revisions.clone(),
        Intent::AdjudicateFindings => row.decision.evidence.clone(),
        _ => Vec::new(),
    };
    JobAdmission {
        ci_failures: forge_actions::ci_failures(controller, row),
        start: JobStart {
            about,
            run: JobId::from(random()),
            role,
            intent,
            content_id,
            content,
            at: current_time(),
        },
        name: row.facts.item.clone(),
        money_left_usd: Allowance::of(&row.facts, &jobs)
            .money_left(&survey.bounds, &survey.pass.context),
        may_use_found_models: drive.may_use_found_models,
    }
}
