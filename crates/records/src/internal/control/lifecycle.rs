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

/// What a transition starts: a job with an intent, or an act of the controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Work {
    Intent(Intent),
    Act(Act),
}

schema_of!(Work, one_of(&[Intent::NAMES, Act::NAMES].concat()));

control_codes! {
    /// A count that limits how often a transition may repeat.
    pub enum Bound: "bound" {
        /// Jobs of one intent that ended in an `item` fault.
        Attempts = "attempts",
        /// Jobs of one intent that succeeded.
        Rounds = "rounds",
        /// All jobs of an item. This bound applies even if no transition names it.
        Runs = "runs",
        /// Repeats of the same act.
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
        let mut automatic = self
            .transitions
            .iter()
            .filter(|transition| transition.is_automatic());
        automatic.find(|transition| transition.from == state && transition.does == Some(work))
    }

    /// The states that can be reached from `start` over transitions that `follows` accepts,
    /// including `start`.
    fn reachable_from(&self, start: State, follows: impl Fn(&Transition) -> bool) -> Vec<State> {
        let mut reached = vec![start];
        let mut next = 0;
        while let Some(&state) = reached.get(next) {
            for transition in self
                .transitions
                .iter()
                .filter(|transition| transition.from == state && follows(transition))
            {
                if !reached.contains(&transition.to) {
                    reached.push(transition.to);
                }
            }
            next += 1;
        }
        reached
    }

    pub(super) fn broken_rules(&self) -> Vec<BrokenRule> {
        let transitions = || self.transitions.iter().enumerate();
        let works = transitions().filter_map(|(position, transition)| {
            let work = match transition.does? {
                Work::Intent(intent) => intent.as_str(),
                Work::Act(act) => act.as_str(),
            };
            Some((position, format!("{work} in {}", transition.from)))
        });
        let mut broken = repeats("/transitions", works);
        let reachable = self.reachable_from(self.initial, |_| true);
        let is_unbounded =
            |transition: &Transition| transition.is_automatic() && transition.bounds.is_empty();
        for (position, transition) in transitions() {
            let Transition { from, to, .. } = transition;
            let is_act = matches!(transition.does, Some(Work::Act(_)));
            let counts =
                |bound: &Bound| transition.does.is_some() && is_act == (*bound == Bound::Acts);
            let (rule, hint) = if !reachable.contains(from) {
                (
                    format!(
                        "every state is reached from {}, and {from} is not",
                        self.initial
                    ),
                    "Add a transition to it, or remove this one.",
                )
            } else if !transition.bounds.iter().all(counts) {
                (
                    "a bound counts what its transition does".to_owned(),
                    "Use `acts` for an act, and the others for an intent.",
                )
            // Work can fail and be started again, so it is a cycle by itself.
            } else if is_unbounded(transition)
                && (transition.does.is_some()
                    || self.reachable_from(*to, is_unbounded).contains(from))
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
