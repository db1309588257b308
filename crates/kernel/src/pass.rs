//! Deciding every item of a pass, and replaying a stored pass.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use belay_records::internal::control::{
    Context, Decision, Directive, Facts, Item, JobRecord, Pass, Time,
};
use serde::Serialize;

use crate::{Config, decide};

/// A stored decision, and the different one that its facts get when they are replayed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub recorded: Decision,
    pub replayed: Decision,
}

/// Decides `items` in order. Each admitted job counts against `at_once` for the later items.
pub fn decide_all<'a>(
    items: impl IntoIterator<Item = &'a Facts>,
    jobs: &[JobRecord],
    context: &Context,
    config: &Config,
    now: Time,
) -> Vec<Decision> {
    let jobs = JobsByItem::of(jobs);
    let mut context = context.clone();
    let decide_one = |facts: &Facts| {
        let decision = decide(facts, jobs.get(&facts.item), &context, config, now);
        if decision.outcome == Directive::Admit {
            context.active_runs += 1;
        }
        decision
    };
    items.into_iter().map(decide_one).collect()
}

/// Decides the items of `pass` again, and returns the decisions that differ.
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
    pub fn of(jobs: &'a [JobRecord]) -> Self {
        let mut by_item = BTreeMap::<_, Vec<_>>::new();
        for job in jobs {
            by_item.entry(&job.item).or_default().push(job);
        }
        Self(by_item)
    }

    pub fn get(&self, item: &Item) -> &[&'a JobRecord] {
        self.0.get(item).map_or(&[], Vec::as_slice)
    }
}
