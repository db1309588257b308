//! The conditions, such as bounds and pauses, that every job and act must meet to start.

use belay_records::internal::control::{
    Act, Admission, Attention, Bound, Change, Context, Ending, Facts, Intent, JobRecord, Reason,
    RoleName, State, Time, Transition, Work,
};

use crate::ruling::{Action, Ruling};
use crate::{Allowance, Config};

/// Everything that the decision about one item depends on.
pub(crate) struct DecisionInputs<'a> {
    pub facts: &'a Facts,
    pub jobs: &'a [&'a JobRecord],
    pub allowance: Allowance<'a>,
    pub context: &'a Context,
    pub config: &'a Config,
    pub now: Time,
}

/// The result of a condition. The error is the ruling that applies instead of the wanted one.
type Gated<T = ()> = Result<T, Ruling>;

impl DecisionInputs<'_> {
    /// Returns `wanted` with `act` to be done, or the ruling that forbids the act.
    pub fn act(&self, wanted: Ruling, act: Act) -> Ruling {
        self.try_act(wanted, act).unwrap_or_else(|instead| instead)
    }

    /// Returns `wanted` with a job to be started, or the ruling that forbids the job.
    pub fn admit(
        &self,
        wanted: Ruling,
        role: &RoleName,
        intent: Intent,
        change: &Change,
    ) -> Ruling {
        self.try_admit(wanted, role, intent, change)
            .unwrap_or_else(|instead| instead)
    }

    /// Admits a job of the item's author role. Without such a role, it starts nothing.
    pub fn author(&self, wanted: Ruling, intent: Intent, change: &Change) -> Ruling {
        match &self.facts.author {
            Some(role) => self.admit(wanted, role, intent, change),
            None => wanted,
        }
    }

    pub fn try_act(&self, wanted: Ruling, act: Act) -> Gated<Ruling> {
        // A lifecycle loads only if each of its acts has the `attempts` bound.
        self.transition(wanted.state, Work::Act(act))?;
        let mut repeats = self
            .facts
            .acts
            .iter()
            .filter(|repeated| repeated.act == act);
        if repeats.any(|repeated| repeated.count >= self.config.bounds.attempts) {
            return Err(Ruling::ask(State::Held, Reason::ActCeiling).citing(wanted.evidence));
        }
        self.unpaused()?;
        Ok(wanted.then(Action::Act(act)))
    }

    pub fn try_admit(
        &self,
        wanted: Ruling,
        role: &RoleName,
        intent: Intent,
        change: &Change,
    ) -> Gated<Ruling> {
        let transition = self.transition(wanted.state, Work::Intent(intent))?;
        if !self.config.declares(role, intent) {
            return Err(Ruling::ask(wanted.state, Reason::IntentUndeclared));
        }
        self.within(transition, Bound::Attempts, role, intent)?;
        self.within(transition, Bound::Rounds, role, intent)?;
        self.within_ceilings()?;
        self.environment_is_untried(wanted.state, role)?;
        self.unpaused()?;
        let wait =
            |reason| Err(Ruling::new(wanted.state, reason, Attention::Stale).then(Action::Defer));
        if self
            .context
            .model_deferred_until
            .is_some_and(|until| self.now < until)
        {
            return wait(Reason::RateLimited);
        }
        if self.context.active_runs >= self.config.bounds.at_once {
            return wait(Reason::AtCapacity);
        }
        let role = role.clone();
        let content_id = change.content_id.clone();
        Ok(wanted.then(Action::Admit(Admission {
            role,
            intent,
            content_id,
        })))
    }

    /// The ruling that applies if `role` has no review rounds left.
    pub fn rounds_spent(&self, role: &RoleName) -> Option<Ruling> {
        let review = self
            .transition(State::Verifying, Work::Intent(Intent::ReviewChange))
            .ok()?;
        self.within(review, Bound::Rounds, role, Intent::ReviewChange)
            .err()
    }

    fn transition(&self, state: State, work: Work) -> Gated<&Transition> {
        let tables = [&self.config.lifecycle, &self.config.issues];
        let transition = tables
            .into_iter()
            .find_map(|table| table.automatic(state, work));
        transition.ok_or_else(|| Ruling::ask(state, Reason::IntentUndeclared))
    }

    fn within(
        &self,
        transition: &Transition,
        bound: Bound,
        role: &RoleName,
        intent: Intent,
    ) -> Gated {
        let bounds = &self.config.bounds;
        let (ending, limit, reason) = match bound {
            Bound::Attempts => (Ending::Item, bounds.attempts, Reason::AttemptsExhausted),
            _ => (Ending::Success, bounds.rounds, Reason::MaxRounds),
        };
        let counted = self.allowance.ended(role, intent, ending);
        if transition.bounds.contains(&bound) && counted.len() >= limit as usize {
            Err(Ruling::ask(State::Held, reason).citing_jobs(&counted))
        } else {
            Ok(())
        }
    }

    fn within_ceilings(&self) -> Gated {
        let bounds = &self.config.bounds;
        let jobs = self.allowance.jobs;
        let reason = if jobs.len() >= bounds.runs as usize {
            Reason::RunCeiling
        } else if self.allowance.money_left(bounds, self.context) <= 0.0 {
            Reason::CostCeiling
        } else {
            return Ok(());
        };
        Err(Ruling::ask(State::Held, reason).citing_jobs(jobs))
    }

    /// Fails if the role's latest job had an environment fault since this controller started. A
    /// missing program or key does not fix itself, so each controller tries only once.
    fn environment_is_untried(&self, state: State, role: &RoleName) -> Gated {
        let has_failed = |job: &&&JobRecord| {
            job.outcome == Some(Ending::Environment)
                && self
                    .context
                    .passes_since
                    .is_none_or(|since| job.started_at >= since)
        };
        let latest = self.allowance.jobs.iter().rfind(|job| job.role == *role);
        match latest.filter(has_failed) {
            Some(job) => Err(Ruling::ask(state, Reason::EnvironmentFault).citing_jobs(&[job])),
            None => Ok(()),
        }
    }

    fn unpaused(&self) -> Gated {
        match self.context.paused {
            Some(false) => Ok(()),
            Some(true) => Err(Ruling::ask(State::Held, Reason::Paused)),
            None => Err(Ruling::ask(State::Held, Reason::PauseUnreadable)),
        }
    }
}
