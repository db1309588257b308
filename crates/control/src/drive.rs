//! Passes, jobs and effects, until only a person can act.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use belay_kernel::{Allowance, Bounds};
use belay_records::Digest;
use belay_records::internal::control::{Act, Admission, Decision, JobId, Reason, Time};
use belay_store::{Durability, Lock};

use crate::history::{JobReport, JobStart};
use crate::item::{claim_name, present, random};
use crate::settings::Settings;
use crate::threads::{FinishedWork, WorkOrder, WorkThread};
use crate::work::JobAdmission;
use crate::{Controller, Error, ItemName, Result, Row, Survey};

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

/// One call of [`Controller::drive`].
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
    errands: Vec<(usize, Act, Vec<Lock>)>,
    /// Some item will move by itself later.
    is_waiting: bool,
    /// A forge has had something other than what was decided on.
    is_outdated: bool,
}

impl DriveLoop<'_> {
    fn is_stopped(&self) -> bool {
        self.drive.signal.load(Ordering::SeqCst) != 0
    }

    fn has_turn(&self, row: &Row) -> bool {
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

impl Controller {
    /// Returns the feed as it leaves it.
    pub fn drive(
        &mut self,
        drive: &Drive<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<Survey> {
        let mut course = DriveLoop {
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
                let (mut is_waiting, mut has_moved) = (false, false);
                let has_passes_left = !drive.once || course.passes == 0 || self.link.is_some();
                if has_passes_left && failure.is_none() && !course.is_stopped() {
                    match self.admit(&mut course) {
                        Ok((begun, survey)) => {
                            course.working += begun.jobs.len();
                            (is_waiting, has_moved) = (
                                begun.is_waiting && !drive.once,
                                begun.is_outdated || !begun.errands.is_empty(),
                            );
                            for job in begun.jobs {
                                let sender = sender.clone();
                                scope.spawn(move || {
                                    sender.send(job.carry_out_or_fail(drive.signal))
                                });
                            }
                            self.run_errands(begun.errands, &survey, &mut course);
                            match self.after_pass(&survey, course.on_event) {
                                Ok(has_changed) => has_moved |= has_changed,
                                Err(error) => failure = Some(error),
                            }
                        }
                        Err(error) => failure = Some(error),
                    }
                    self.remember_for(FORGE_PATIENCE);
                }
                if course.working == 0 && !is_waiting && !has_moved {
                    return;
                }
                let ticks = if has_moved {
                    0
                } else {
                    BETWEEN_PASSES.div_duration_f32(TICK) as u32
                };
                let mut ticks =
                    (0..ticks).take_while(|_| course.working > 0 || !course.is_stopped());
                if let Some((name, ended)) = finished
                    .try_recv()
                    .ok()
                    .or_else(|| ticks.find_map(|_| finished.recv_timeout(TICK).ok()))
                {
                    course.working -= 1;
                    // What is under way is left to finish, and nothing more is started.
                    if let Err(error) =
                        ended.and_then(|ended| self.tell(&name, ended, course.on_event))
                    {
                        failure = Some(error);
                    }
                }
            }
        });
        let left = self.leave_team(failure.is_none() && !course.is_stopped(), course.on_event);
        failure.map_or(left, Err)?;
        self.pass(drive.only, Some(course.since))
    }

    /// What `drive` would start on its first pass.
    pub fn rehearse(&self, only: &[ItemName]) -> Result<Survey> {
        self.pass(only, Some(present()))
    }

    fn tell(
        &self,
        name: &ItemName,
        finished: FinishedWork,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<()> {
        match finished {
            FinishedWork::Act(said) => on_event(Event::Acted(name, &said)),
            FinishedWork::Run(id) => self
                .report(id.as_str())?
                .iter()
                .for_each(|report| on_event(Event::Ran(name, report))),
        }
        Ok(())
    }

    /// One after another, as forges ask of their clients.
    fn run_errands(
        &mut self,
        errands: Vec<(usize, Act, Vec<Lock>)>,
        survey: &Survey,
        course: &mut DriveLoop<'_>,
    ) {
        for (position, act, _claims) in errands {
            if !course.is_stopped() {
                let row = &survey.rows[position];
                let said = self.run_errand(row, act);
                (course.on_event)(Event::Acted(&row.name, &said));
            }
        }
    }

    /// One pass, and a claim on each item that it starts work on. Controllers take turns here, so
    /// they share the bounds.
    fn admit(&mut self, course: &mut DriveLoop<'_>) -> Result<(StartedWork, Survey)> {
        self.follow_default_branch();
        self.settings = Arc::new(Settings::load(&self.repo, self.settings.explain)?);
        let has_tasks_left = self.before_pass(course.on_event)?;
        let turn = self.repo.store().lock("admission", ADMISSION_PATIENCE)?;
        let mut survey = self.pass(course.drive.only, Some(course.since))?;
        self.heed_forge(&survey)?;
        course.passes += 1;
        let (mut begun, mut began, mut waiting) = (StartedWork::default(), Vec::new(), Vec::new());
        for (position, row) in survey.rows.iter().enumerate() {
            let is_full = course.working + begun.jobs.len() + begun.errands.len()
                >= survey.bounds.at_once as usize;
            if row.is_shared() && self.team_worker.is_none() {
                continue;
            }
            let is_wanted = row.is_wanted() && course.has_turn(row);
            let is_ours = self.team_worker.as_ref().is_none_or(|team_worker| {
                team_worker
                    .lease_of(row)
                    .is_some_and(|lease| lease.is_held())
            });
            let claims = (is_wanted && is_ours && !is_full)
                .then(|| self.claim(row))
                .transpose()?
                .flatten();
            match (claims, row.forge_action()) {
                (Some(claims), Some(act)) => begun.errands.push((position, act, claims)),
                (Some(claims), None) => match self.job(row, claims, &survey, course) {
                    Ok(job) => {
                        began.extend(job.as_ref().map(|_| row));
                        begun.jobs.extend(job);
                    }
                    Err(why) => {
                        begun.is_outdated = true;
                        (course.on_event)(Event::Acted(&row.name, &why));
                    }
                },
                (None, _) if is_wanted || course.will_move(row) => waiting.push(row),
                (None, _) => {}
            }
        }
        let minted = |decision: &Decision| {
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
            .for_each(|judged| judged.run = minted(&judged.decision));
        let decisions: Vec<_> = survey
            .pass
            .items
            .iter()
            .map(|judged| judged.decision.clone())
            .collect();
        // A pass that only confirms the one before is not worth keeping.
        if !begun.jobs.is_empty() || decisions != course.decided {
            let store = self.repo.store();
            store.write(Durability::PowerLoss, |tx| {
                tx.add_pass(&survey.pass)?;
                begun
                    .jobs
                    .iter()
                    .try_for_each(|job| tx.append(job.run.id, &job.order.entry()))
            })?;
        }
        drop(turn);
        began
            .into_iter()
            .for_each(|row| (course.on_event)(Event::Began(row)));
        begun.is_waiting = has_tasks_left || !waiting.is_empty();
        for row in waiting {
            if matches!(
                row.decision.reason,
                Reason::RateLimited | Reason::AtCapacity
            ) && !course.decided.contains(&row.decision)
            {
                (course.on_event)(Event::Waiting(row, &survey.bounds));
            }
        }
        course.decided = decisions;
        Ok((begun, survey))
    }

    /// `None` if another controller has yet to let go of it.
    fn claim(&self, row: &Row) -> Result<Option<Vec<Lock>>> {
        let mut claims = Vec::new();
        for name in row
            .forge_claim()
            .into_iter()
            .chain(row.run.as_ref().map(claim_name))
        {
            match self.repo.store().lock(&name, CLAIM_PATIENCE) {
                Err(belay_store::Error::Locked) => return Ok(None),
                claim => claims.push(claim?),
            }
        }
        row.run
            .iter()
            .try_for_each(|run| self.take_news(row, run))?;
        Ok(Some(claims))
    }

    /// The error says why a forge would not have the job.
    fn job(
        &mut self,
        row: &Row,
        claims: Vec<Lock>,
        survey: &Survey,
        course: &mut DriveLoop<'_>,
    ) -> std::result::Result<Option<WorkThread>, String> {
        let (Some(root), Some(run), Some(seen)) = (&row.root, &row.run, &row.seen) else {
            return Ok(None);
        };
        let order = match (row.decision.admit.clone(), row.decision.act) {
            (Some(admission), _) => {
                let admitted = admitted(row, admission, seen.content, survey, course.drive);
                self.reserve(row, &admitted.start)?;
                course.authored.extend(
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
            settings: Arc::clone(&self.settings),
            order,
            lease: self
                .team_worker
                .as_ref()
                .and_then(|team_worker| team_worker.lease_of(row)),
        }))
    }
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
    let runs: Vec<_> = survey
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
        money_left_usd: Allowance::of(&row.facts, &runs)
            .money_left(&survey.bounds, &survey.pass.context),
        may_use_found_models: drive.may_use_found_models,
    }
}
