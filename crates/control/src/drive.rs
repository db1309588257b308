//! Passes, jobs and effects, until only a person can act.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use belay_history::repo::Repo;
use belay_kernel::{Allowance, Bounds};
use belay_records::Digest;
use belay_records::internal::control::{Act, Admission, Decision, JobId, Reason, Time};
use belay_store::{Durability, Lock};

use crate::forge::{action, check_out};
use crate::history::{JobReport, JobStart};
use crate::item::{claim_name, present, random};
use crate::settings::Settings;
use crate::team::passes;
use crate::threads::{FinishedWork, WorkOrder, WorkThread};
use crate::work::JobAdmission;
use crate::{Controller, Error, ItemName, Result, Row, Survey, survey};

/// Between passes while nothing ends, for what people and other controllers do meanwhile.
const BETWEEN_PASSES: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);
/// Another pass may hold the admission lock for as long as it takes to scan every worktree.
const ADMISSION_PATIENCE: Duration = Duration::from_secs(600);
/// A reader that asks whether a claim is held holds it for an instant.
const CLAIM_PATIENCE: Duration = Duration::from_millis(200);
/// Between asking a forge about an item that this controller has not written to.
const FORGE_PATIENCE: Duration = Duration::from_secs(30);

pub struct Drive<'a> {
    /// With none, every open item.
    pub only: &'a [ItemName],
    /// One pass for local runs. A forge's item goes on until its author has had one turn.
    pub once: bool,
    pub may_use_found_models: bool,
    /// Set to a signal's number to stop.
    pub signal: &'a AtomicUsize,
}

pub enum Event<'a> {
    Began(&'a Row),
    Ran(&'a ItemName, &'a JobReport),
    /// What came of an act, in words.
    Acted(&'a ItemName, &'a str),
    /// It can go on by itself, but not yet.
    Waiting(&'a Row, &'a Bounds),
    /// A worker cannot reach its team, and goes on trying.
    CutOff(&'a Error),
}

/// One call of [`drive`].
struct DriveLoop<'a> {
    drive: &'a Drive<'a>,
    on_event: &'a mut dyn FnMut(Event<'_>),
    since: Time,
    passes: usize,
    working: usize,
    decided: Vec<Decision>,
    /// The forge's items whose author has had a turn.
    authored: BTreeSet<u64>,
}

/// What one pass has started.
#[derive(Default)]
struct StartedWork {
    jobs: Vec<WorkThread>,
    /// By position among the rows.
    forge_actions: Vec<(usize, Act, Vec<Lock>)>,
    /// Some item will move by itself later.
    is_waiting: bool,
    /// A forge has had something other than what was decided on.
    is_outdated: bool,
}

impl DriveLoop<'_> {
    fn is_stopped(&self) -> bool {
        self.drive.signal.load(Ordering::SeqCst) != 0
    }

    fn may_work_on(&self, row: &Row) -> bool {
        match row.on_forge() {
            _ if !self.drive.once => true,
            Some(remote) => {
                !self.authored.contains(&remote.source.number)
                    || row.decision.act == Some(Act::Publish)
            }
            None => self.passes == 1,
        }
    }

    /// An item that was asked for by name is seen through, even if another controller has it now.
    fn will_move(&self, row: &Row) -> bool {
        match row.decision.reason {
            Reason::RateLimited | Reason::AtCapacity => true,
            Reason::RunActive => !self.drive.only.is_empty(),
            _ => false,
        }
    }
}

/// Returns the feed as it leaves it.
pub fn drive(
    controller: &mut Controller,
    drive: &Drive<'_>,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<Survey> {
    let mut progress = DriveLoop {
        drive,
        on_event,
        since: present(),
        passes: 0,
        working: 0,
        decided: Vec::new(),
        authored: BTreeSet::new(),
    };
    let ((sender, finished), mut failure) = (mpsc::channel(), None);
    thread::scope(|scope| {
        loop {
            let mut is_waiting = false;
            let mut has_moved = false;
            let has_passes_left = !drive.once || progress.passes == 0 || controller.link.is_some();
            if has_passes_left && failure.is_none() && !progress.is_stopped() {
                match admit(controller, &mut progress) {
                    Ok((begun, survey)) => {
                        progress.working += begun.jobs.len();
                        (is_waiting, has_moved) = (
                            begun.is_waiting && !drive.once,
                            begun.is_outdated || !begun.forge_actions.is_empty(),
                        );
                        for job in begun.jobs {
                            let sender = sender.clone();
                            scope.spawn(move || sender.send(job.carry_out_or_fail(drive.signal)));
                        }
                        run_forge_actions(controller, begun.forge_actions, &survey, &mut progress);
                        match passes::after_pass(controller, &survey, progress.on_event) {
                            Ok(has_changed) => has_moved |= has_changed,
                            Err(error) => failure = Some(error),
                        }
                    }
                    Err(error) => failure = Some(error),
                }
                controller.remember_for(FORGE_PATIENCE);
            }
            if progress.working == 0 && !is_waiting && !has_moved {
                return;
            }
            let ticks = if has_moved {
                0
            } else {
                BETWEEN_PASSES.div_duration_f32(TICK) as u32
            };
            let mut ticks =
                (0..ticks).take_while(|_| progress.working > 0 || !progress.is_stopped());
            if let Some((name, ended)) = finished
                .try_recv()
                .ok()
                .or_else(|| ticks.find_map(|_| finished.recv_timeout(TICK).ok()))
            {
                progress.working -= 1;
                // What is under way is left to finish, and nothing more is started.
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

/// What `drive` would start on its first pass.
pub fn dry_run(controller: &Controller, only: &[ItemName]) -> Result<Survey> {
    survey::take_pass(controller, only, Some(present()))
}

fn report_finished(
    controller: &Controller,
    name: &ItemName,
    finished: FinishedWork,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    match finished {
        FinishedWork::Act(said) => on_event(Event::Acted(name, &said)),
        FinishedWork::Run(id) => survey::job_report(controller, id.as_str())?
            .iter()
            .for_each(|report| on_event(Event::Ran(name, report))),
    }
    Ok(())
}

/// One after another, as forges ask of their clients.
fn run_forge_actions(
    controller: &mut Controller,
    forge_actions: Vec<(usize, Act, Vec<Lock>)>,
    survey: &Survey,
    progress: &mut DriveLoop<'_>,
) {
    for (position, act, _claims) in forge_actions {
        if !progress.is_stopped() {
            let row = &survey.rows[position];
            let said = action::run_forge_action(controller, row, act);
            (progress.on_event)(Event::Acted(&row.name, &said));
        }
    }
}

/// One pass, and a claim on each item that it starts work on. Controllers take turns here, so
/// they share the bounds.
fn admit(
    controller: &mut Controller,
    progress: &mut DriveLoop<'_>,
) -> Result<(StartedWork, Survey)> {
    check_out::follow_default_branch(controller);
    controller.settings = Arc::new(Settings::load(
        &controller.repo,
        controller.settings.explain,
    )?);
    let has_tasks_left = passes::before_pass(controller, progress.on_event)?;
    let admission_lock = controller
        .repo
        .store()
        .lock("admission", ADMISSION_PATIENCE)?;
    let mut survey = survey::take_pass(controller, progress.drive.only, Some(progress.since))?;
    action::apply_forge_state(&controller.repo, &survey)?;
    progress.passes += 1;
    let mut begun = StartedWork::default();
    let mut began = Vec::new();
    let mut waiting = Vec::new();
    for (position, row) in survey.rows.iter().enumerate() {
        let is_full = progress.working + begun.jobs.len() + begun.forge_actions.len()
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
        let claims = (is_wanted && is_ours && !is_full)
            .then(|| claim_item(&controller.repo, row))
            .transpose()?
            .flatten();
        match (claims, row.forge_action()) {
            (Some(claims), Some(act)) => begun.forge_actions.push((position, act, claims)),
            (Some(claims), None) => match work_thread(controller, row, claims, &survey, progress) {
                Ok(job) => {
                    began.extend(job.as_ref().map(|_| row));
                    begun.jobs.extend(job);
                }
                Err(why) => {
                    begun.is_outdated = true;
                    (progress.on_event)(Event::Acted(&row.name, &why));
                }
            },
            (None, _) if is_wanted || progress.will_move(row) => waiting.push(row),
            (None, _) => {}
        }
    }
    let job_of = |decision: &Decision| {
        begun.jobs.iter().find_map(|job| match &job.order {
            WorkOrder::Run(admitted) if admitted.name == decision.item => {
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
    if !begun.jobs.is_empty() || decisions != progress.decided {
        let store = controller.repo.store();
        store.write(Durability::PowerLoss, |tx| {
            tx.add_pass(&survey.pass)?;
            begun
                .jobs
                .iter()
                .try_for_each(|job| tx.append(job.run.id, &job.order.entry()))
        })?;
    }
    drop(admission_lock);
    began
        .into_iter()
        .for_each(|row| (progress.on_event)(Event::Began(row)));
    begun.is_waiting = has_tasks_left || !waiting.is_empty();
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
    Ok((begun, survey))
}

/// `None` if another controller has yet to let go of it.
fn claim_item(repo: &Repo, row: &Row) -> Result<Option<Vec<Lock>>> {
    let mut claims = Vec::new();
    for name in row
        .forge_claim()
        .into_iter()
        .chain(row.run.as_ref().map(claim_name))
    {
        match repo.store().lock(&name, CLAIM_PATIENCE) {
            Err(belay_store::Error::Locked) => return Ok(None),
            claim => claims.push(claim?),
        }
    }
    row.run
        .iter()
        .try_for_each(|run| action::append_forge_entries(repo, row, run))?;
    Ok(Some(claims))
}

/// The error says why a forge would not have the job.
fn work_thread(
    controller: &mut Controller,
    row: &Row,
    claims: Vec<Lock>,
    survey: &Survey,
    progress: &mut DriveLoop<'_>,
) -> std::result::Result<Option<WorkThread>, String> {
    let (Some(root), Some(run), Some(seen)) = (&row.root, &row.run, &row.seen) else {
        return Ok(None);
    };
    let order = match (row.decision.admit.clone(), row.decision.act) {
        (Some(admission), _) => {
            let admitted = admitted(row, admission, seen.content, survey, progress.drive);
            action::reserve(controller, row, &admitted.start)?;
            progress.authored.extend(
                row.on_forge()
                    .filter(|_| admitted.start.intent.edits())
                    .map(|remote| remote.source.number),
            );
            WorkOrder::Run(admitted)
        }
        (None, Some(act)) => WorkOrder::Act(act, seen.content),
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
        .filter(|run| run.item == row.facts.item)
        .collect();
    JobAdmission {
        start: JobStart {
            run: JobId::from(random()),
            role,
            intent,
            content_id,
            content,
            at: present(),
        },
        name: row.facts.item.clone(),
        money_left_usd: Allowance::of(&row.facts, &jobs)
            .money_left(&survey.bounds, &survey.pass.context),
        may_use_found_models: drive.may_use_found_models,
    }
}
