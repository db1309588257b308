//! Deciding every item of a pass, and deciding it again.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use belay_records::internal::control::{
    Context, Decision, Directive, Facts, Item, JobRecord, Pass, Time,
};
use serde::Serialize;

use crate::{Config, decide};

/// A Decision that a pass holds, and the one that its facts get now.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub recorded: Decision,
    pub replayed: Decision,
}

/// Each admission takes a place from the items after it.
pub fn decide_all<'a>(
    items: impl IntoIterator<Item = &'a Facts>,
    runs: &[JobRecord],
    context: &Context,
    config: &Config,
    now: Time,
) -> Vec<Decision> {
    let runs = JobsByItem::of(runs);
    let mut context = context.clone();
    let decide_one = |facts: &Facts| {
        let decision = decide(facts, runs.get(&facts.item), &context, config, now);
        if decision.outcome == Directive::Admit {
            context.active_runs += 1;
        }
        decision
    };
    items.into_iter().map(decide_one).collect()
}

pub fn replay(pass: &Pass, config: &Config) -> Vec<Difference> {
    let facts = pass.items.iter().map(|judged| &judged.facts);
    let replayed = decide_all(facts, &pass.runs, &pass.context, config, pass.now);
    let pairs = pass.items.iter().zip(replayed);
    pairs
        .filter(|(judged, replayed)| judged.decision != *replayed)
        .map(|(judged, replayed)| Difference {
            recorded: judged.decision.clone(),
            replayed,
        })
        .collect()
}

pub(crate) struct JobsByItem<'a>(BTreeMap<&'a Item, Vec<&'a JobRecord>>);

impl<'a> JobsByItem<'a> {
    pub fn of(runs: &'a [JobRecord]) -> Self {
        let mut by_item = BTreeMap::<_, Vec<_>>::new();
        for run in runs {
            by_item.entry(&run.item).or_default().push(run);
        }
        Self(by_item)
    }

    pub fn get(&self, item: &Item) -> &[&'a JobRecord] {
        self.0.get(item).map_or(&[], Vec::as_slice)
    }
}
