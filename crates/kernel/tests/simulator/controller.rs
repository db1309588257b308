//! Carrying Decisions out, and dying at any point of it.

use std::time::Duration;

use belay_records::internal::control::*;

use crate::subject::{Cast, Effect, Job, OpenRun};
use crate::tally::{Crash, Event};
use crate::world::World;
use crate::{oracle, roles};

const FAULTS: [Fault; 6] = [
    Fault::RoleFailed,
    Fault::TimedOut,
    Fault::RateLimited,
    Fault::RateLimited,
    Fault::NotStarted,
    Fault::Interrupted,
];

impl World {
    pub fn start(&mut self, index: usize, decision: &Decision) {
        let subject = &mut self.subjects[index];
        if let Some(act) = decision.act {
            subject.job = Some(Job::Act(act));
            subject.acts.push(act);
        }
        let Some(Admission {
            role,
            intent,
            content_id,
        }) = decision.admit.clone()
        else {
            return;
        };
        let position = self.records.len();
        subject.job = Some(Job::Run);
        subject.open_run = Some(OpenRun {
            position,
            role: Cast::named(&role),
            intent,
            requests: subject.requests,
            result: None,
        });
        subject.runs += 1;
        subject.spent.runs += 1;
        subject.acts.clear();
        subject.is_interrupted = false;
        if intent == Intent::Implement {
            subject.is_unfinished = true;
            subject.found.get_or_insert(subject.content);
        }
        self.records.push(JobRecord {
            run: format!("r_{position}").parse().unwrap(),
            item: decision.item.clone(),
            role,
            intent,
            content_id,
            status: JobStatus::Running,
            outcome: None,
            reason: None,
            started_at: self.now,
            ended_at: None,
            cost_usd: None,
        });
    }

    /// Most of what is under way ends before the next pass.
    pub fn work(&mut self) {
        for index in 0..self.subjects.len() {
            let Some(job) = self.subjects[index].job.filter(|_| self.dice.percent(85)) else {
                continue;
            };
            let done = match job {
                Job::Run => self.run(index),
                Job::Act(act) => self.act(index, act),
            };
            self.subjects[index].job = None;
            if let Err(crash) = done {
                self.tally.note(Event::Crashed(crash));
                self.restart();
            }
        }
    }

    pub fn restart(&mut self) {
        for subject in &mut self.subjects {
            subject.job = None;
            let Some(run) = subject.open_run.take() else {
                continue;
            };
            let has_result = run.result.is_some();
            self.records[run.position].status = if has_result {
                JobStatus::Unapplied
            } else {
                JobStatus::Interrupted
            };
            subject.open_run = has_result.then_some(run);
        }
        self.wait(1);
        self.started = self.now;
    }

    fn survive(&mut self, point: Crash) -> Result<(), Crash> {
        if self.dice.percent(self.crash_chance) {
            Err(point)
        } else {
            Ok(())
        }
    }

    fn is_stopped(&self, index: usize) -> bool {
        let subject = &self.subjects[index];
        subject.is_held || subject.is_closed || self.paused != Some(false)
    }

    fn run(&mut self, index: usize) -> Result<(), Crash> {
        let fault = match self.is_stopped(index) {
            true => Some(Fault::Interrupted),
            false => self
                .dice
                .percent(self.fault_chance)
                .then(|| self.dice.pick(&FAULTS)),
        };
        let (subject, dice) = (&mut self.subjects[index], &mut self.dice);
        let &OpenRun {
            position,
            role,
            intent,
            ..
        } = subject.open_run.as_ref().unwrap();
        let is_stale = self.records[position].content_id != crate::facts::content_id(subject);
        if intent == Intent::ResolveConflicts && !subject.is_conflicted {
            subject.merge(self.base);
        }
        let result = match (fault, role) {
            // An author that fails may have edited first.
            (Some(fault), Cast::Author) if dice.percent(40) => {
                roles::author(subject, intent, dice).and(Err(fault))
            }
            (Some(fault), _) => Err(fault),
            (None, Cast::Author) => roles::author(subject, intent, dice),
            (None, _) if is_stale => Err(Fault::ItemChanged),
            (None, _) if intent == Intent::AdjudicateFindings => Ok(vec![Effect::Settle {
                is_upheld: dice.percent(50),
            }]),
            (None, _) => Ok(roles::review(subject, role, dice)),
        };
        self.survive(Crash::BeforeResult)?;
        let subject = &mut self.subjects[index];
        if self.dice.percent(80) {
            let quarters = self.dice.below(6);
            subject.spent.quarter_dollars += quarters;
            self.records[position].cost_usd = Some(f64::from(quarters) / 4.0);
        }
        match result {
            Ok(effects) => {
                subject.open_run.as_mut().unwrap().result = Some((subject.content.id, effects));
                self.survive(Crash::AfterResult)?;
                self.apply(index)
            }
            Err(fault) => {
                self.end_run(index, Some(fault));
                Ok(())
            }
        }
    }

    fn act(&mut self, index: usize, act: Act) -> Result<(), Crash> {
        self.survive(Crash::DuringAct)?;
        if self.is_stopped(index) {
            return Ok(());
        }
        let subject = &mut self.subjects[index];
        match act {
            Act::Apply => return self.apply(index),
            Act::RunChecks => roles::run_checks(subject, &mut self.dice),
            Act::Commit | Act::MergeBase if self.dice.percent(self.fault_chance) => {}
            Act::Commit => subject.committed = subject.content.id,
            Act::MergeBase => {
                subject.merge(self.base);
                subject.acts.retain(|done| *done != act);
            }
            Act::CheckOut | Act::Publish | Act::Seal | Act::Merge => panic!("{act} of a local run"),
        }
        Ok(())
    }

    fn apply(&mut self, index: usize) -> Result<(), Crash> {
        let run = self.subjects[index].open_run.as_ref().unwrap();
        let (position, (content, effects)) = (run.position, run.result.clone().unwrap());
        if content != self.subjects[index].content.id {
            self.end_run(index, Some(Fault::ItemChanged));
            return Ok(());
        }
        for (number, effect) in effects.into_iter().enumerate() {
            let (subject, key) = (&mut self.subjects[index], (position, number));
            if subject.written.contains(&key) {
                self.tally.note(Event::ReadBack);
                continue;
            }
            subject.written.push(key);
            match effect {
                Effect::Review(review) => {
                    oracle::assert_is_first(&review, subject);
                    subject.spent.reviews.push((review.by, content));
                    subject.reviews.push(review);
                    subject
                        .approvals
                        .retain(|concern| !review.by.binds() || *concern != Concern::Review);
                }
                Effect::Commit => subject.committed = content,
                Effect::Comment => {}
                Effect::Settle { is_upheld } => {
                    for review in subject
                        .reviews
                        .iter_mut()
                        .filter(|review| review.is_contested && review.content == content)
                    {
                        (review.is_contested, review.has_major) = (false, is_upheld);
                    }
                }
            }
            self.survive(Crash::AfterEffect)?;
        }
        self.end_run(index, None);
        Ok(())
    }

    fn end_run(&mut self, index: usize, fault: Option<Fault>) {
        let subject = &mut self.subjects[index];
        let OpenRun {
            position,
            role,
            intent,
            requests,
            ..
        } = subject.open_run.take().unwrap();
        match (intent, fault) {
            (Intent::Implement | Intent::Revise, None) => {
                subject.requests_done = subject.requests_done.max(requests);
                subject.has_declined = false;
            }
            (Intent::Implement | Intent::Revise, Some(Fault::NoChange)) => {
                subject.has_declined =
                    subject.requests == requests && subject.requests_done < requests
            }
            _ => {}
        }
        let ending = fault.map_or(Ending::Success, Fault::class);
        subject.spent.endings.push((role, intent, ending));
        if intent == Intent::Implement && matches!(fault, None | Some(Fault::NoChange)) {
            subject.is_unfinished = false;
        }
        if ending == Ending::Capacity {
            self.rest_until = Some(self.now.after(Duration::from_secs(60)));
        }
        let record = &mut self.records[position];
        (record.status, record.ended_at) = (JobStatus::Completed, Some(self.now));
        (record.outcome, record.reason) = (Some(ending), fault);
        self.tally.note(Event::RunEnded(ending));
    }
}
