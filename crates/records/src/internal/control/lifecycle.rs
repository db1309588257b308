//! The states of an item, and who may move it from one to another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules::{BrokenRule, repeats};
use super::{Act, Actor, Ignored, Intent, State};
use crate::internal::shape::one_of;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lifecycle {
    #[serde(default, skip_serializing)]
    pub schema: Ignored,
    pub initial: State,
    #[schemars(length(max = 200))]
    pub transitions: Vec<Transition>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    pub from: State,
    pub to: State,
    pub by: Actor,
    /// What the controller starts to bring it about. It starts nothing that no transition names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub does: Option<Work>,
    #[serde(default)]
    pub bounds: Vec<Bound>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Work {
    Intent(Intent),
    Act(Act),
}

schema_of!(Work, one_of(&[Intent::NAMES, Act::NAMES].concat()));

control_codes! {
    pub enum Bound: "bound" {
        /// Jobs of one Intent that ended in an `item` fault.
        Attempts = "attempts",
        /// Jobs of one Intent that succeeded.
        Rounds = "rounds",
        /// All jobs of an item. It holds whether or not it is named.
        Runs = "runs",
        /// The same act, again and again.
        Acts = "acts",
    }
}

impl Transition {
    fn is_automatic(&self) -> bool {
        self.by != Actor::Maintainer
    }
}

impl Lifecycle {
    /// The transition by which the controller may do `work` in `state`, without a person.
    pub fn automatic(&self, state: State, work: Work) -> Option<&Transition> {
        let mut automatic = self.transitions.iter().filter(|step| step.is_automatic());
        automatic.find(|step| step.from == state && step.does == Some(work))
    }

    /// With `start` itself.
    fn reached(&self, start: State, follows: impl Fn(&Transition) -> bool) -> Vec<State> {
        let mut reached = vec![start];
        let mut next = 0;
        while let Some(&state) = reached.get(next) {
            for step in self
                .transitions
                .iter()
                .filter(|step| step.from == state && follows(step))
            {
                if !reached.contains(&step.to) {
                    reached.push(step.to);
                }
            }
            next += 1;
        }
        reached
    }

    pub(super) fn broken_rules(&self) -> Vec<BrokenRule> {
        let steps = || self.transitions.iter().enumerate();
        let works = steps().filter_map(|(position, step)| {
            let work = match step.does? {
                Work::Intent(intent) => intent.as_str(),
                Work::Act(act) => act.as_str(),
            };
            Some((position, format!("{work} in {}", step.from)))
        });
        let mut broken = repeats("/transitions", works);
        let reachable = self.reached(self.initial, |_| true);
        let is_unbounded = |step: &Transition| step.is_automatic() && step.bounds.is_empty();
        for (position, step) in steps() {
            let Transition { from, to, .. } = step;
            let is_act = matches!(step.does, Some(Work::Act(_)));
            let counts = |bound: &Bound| step.does.is_some() && is_act == (*bound == Bound::Acts);
            let (rule, hint) = if !reachable.contains(from) {
                (
                    format!(
                        "every state is reached from {}, and {from} is not",
                        self.initial
                    ),
                    "Add a transition to it, or remove this one.",
                )
            } else if !step.bounds.iter().all(counts) {
                (
                    "a bound counts what its transition does".to_owned(),
                    "Use `acts` for an act, and the others for an intent.",
                )
            // Work can fail and be started again, so it is a cycle by itself.
            } else if is_unbounded(step)
                && (step.does.is_some() || self.reached(*to, is_unbounded).contains(from))
            {
                (
                    format!(
                        "every cycle with no person in it must name a bound, and {from} to {to} can repeat without one"
                    ),
                    "Add `bounds` to the work in that cycle, or make one step the maintainer's.",
                )
            } else {
                continue;
            };
            broken.push(BrokenRule::new(
                format!("/transitions/{position}"),
                rule,
                hint,
            ));
        }
        broken
    }
}
