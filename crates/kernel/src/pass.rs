//! Deciding every item of a pass, and replaying a stored pass.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use belay_records::internal::control::{
    Context, Decision, Directive, Evidence, Facts, Item, JobRecord, Judged, Pass, Time,
};
use serde::Serialize;

use crate::decide::names_of;
use crate::{Config, decide};

/// The version of the rules. It goes up when the same facts can get another decision.
pub const RULES: u32 = 1;

/// A rule that decides facts otherwise than an earlier release did.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NewerRule {
    /// A status that has failed on a forge goes to the author, and not at once to a person.
    FailedStatusGoesToAuthor,
}

/// A stored decision, and the different one that its facts get when they are replayed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    pub recorded: Decision,
    pub replayed: Decision,
    /// The rule that explains the difference, if it came after the release that stored the pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer_rule: Option<NewerRule>,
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
    let jobs = JobsByItem::of(&pass.runs);
    let mut context = pass.context.clone();
    let mut differences = Vec::new();
    for Judged {
        facts,
        decision: recorded,
        ..
    } in &pass.items
    {
        let replayed = decide(facts, jobs.get(&facts.item), &context, config, pass.now);
        let newer_rule = newer_rule(pass, facts).filter(|_| replayed != *recorded);
        // A job that only a newer rule starts took no place from the items after it.
        let counted = if newer_rule.is_some() {
            recorded
        } else {
            &replayed
        };
        context.active_runs += u32::from(counted.outcome == Directive::Admit);
        if replayed != *recorded {
            differences.push(Difference {
                recorded: recorded.clone(),
                replayed,
                newer_rule,
            });
        }
    }
    differences
}

/// The rule that applies to `facts` today, and that the release which stored `pass` did not have.
fn newer_rule(pass: &Pass, facts: &Facts) -> Option<NewerRule> {
    let forge = facts.forge.as_ref().filter(|forge| forge.is_served)?;
    let has_failed = names_of(&forge.statuses, &[Evidence::Failed, Evidence::Flaky]).is_some();
    (pass.rules == 0 && has_failed && facts.author.is_some())
        .then_some(NewerRule::FailedStatusGoesToAuthor)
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
