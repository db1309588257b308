//! Whether the controller may start what an item needs. Nothing is started in any other way.

use belay_records::internal::control::{
    Act, Admission, Attention, Bound, Change, Context, Ending, Facts, Intent, JobRecord, Reason,
    RoleName, State, Time, Transition, Work,
};

use crate::ruling::{Course, Ruling};
use crate::{Allowance, Config};

/// One item, and all that it is decided by.
pub(crate) struct Case<'a> {
    pub facts: &'a Facts,
    pub runs: &'a [&'a JobRecord],
    pub allowance: Allowance<'a>,
    pub context: &'a Context,
    pub config: &'a Config,
    pub now: Time,
}

/// The error is what holds instead.
type Gated<T = ()> = Result<T, Ruling>;

impl Case<'_> {
    pub fn act(&self, wanted: Ruling, act: Act) -> Ruling {
        self.try_act(wanted, act).unwrap_or_else(|instead| instead)
    }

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

    /// An item that nobody handed over is left to its own author.
    pub fn author(&self, wanted: Ruling, intent: Intent, change: &Change) -> Ruling {
        match &self.facts.author {
            Some(role) => self.admit(wanted, role, intent, change),
            None => wanted,
        }
    }

    pub fn try_act(&self, wanted: Ruling, act: Act) -> Gated<Ruling> {
        // Every act names this bound, or its lifecycle would not have loaded.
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
        Ok(wanted.then(Course::Act(act)))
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
            |reason| Err(Ruling::new(wanted.state, reason, Attention::Stale).then(Course::Defer));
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
        Ok(wanted.then(Course::Admit(Admission {
            role,
            intent,
            content_id,
        })))
    }

    /// What holds if `role` may review no more.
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
            Err(Ruling::ask(State::Held, reason).citing_runs(&counted))
        } else {
            Ok(())
        }
    }

    fn within_ceilings(&self) -> Gated {
        let bounds = &self.config.bounds;
        let runs = self.allowance.runs;
        let reason = if runs.len() >= bounds.runs as usize {
            Reason::RunCeiling
        } else if self.allowance.money_left(bounds, self.context) <= 0.0 {
            Reason::CostCeiling
        } else {
            return Ok(());
        };
        Err(Ruling::ask(State::Held, reason).citing_runs(runs))
    }

    /// A missing program or key does not mend itself, so each controller tries it once.
    fn environment_is_untried(&self, state: State, role: &RoleName) -> Gated {
        let has_failed = |run: &&&JobRecord| {
            run.outcome == Some(Ending::Environment)
                && self
                    .context
                    .passes_since
                    .is_none_or(|since| run.started_at >= since)
        };
        let latest = self.allowance.runs.iter().rfind(|run| run.role == *role);
        match latest.filter(has_failed) {
            Some(run) => Err(Ruling::ask(state, Reason::EnvironmentFault).citing_runs(&[run])),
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
