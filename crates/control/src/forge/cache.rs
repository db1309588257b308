//! What a controller remembers of a forge between its passes.

use std::collections::BTreeMap;
use std::time::Duration;

use belay_forge::Since;
use belay_records::internal::control::{Act, ActCount, Facts, ForgeFacts};
use jiff::Timestamp;

use super::item::ForgeItem;
use crate::error::forge_problem::Problem;

/// What one controller remembers about the forge between its passes.
#[derive(Default)]
pub(crate) struct ForgeCache {
    /// How long a reply of the forge is reused.
    pub(crate) max_age: Duration,
    /// When each item was last written to.
    touched: BTreeMap<u64, Timestamp>,
    /// The items whose writes failed. A bad token does not fix itself, so a controller tries once.
    pub(crate) refusals: BTreeMap<u64, Problem>,
    /// Why the default branch could not be fetched.
    pub(crate) stale_base: Option<Problem>,
    /// The acts that were tried, each with the facts at its start.
    pub(crate) tried: Vec<(Facts, Act)>,
}

/// How fresh the forge's replies must be for a pass. An item that was written to is read again.
pub(crate) struct MaxAges<'a> {
    untouched: Timestamp,
    touched: &'a BTreeMap<u64, Timestamp>,
}

impl ForgeCache {
    pub(crate) fn ages(&self) -> MaxAges<'_> {
        let now = Timestamp::now();
        MaxAges {
            untouched: now.saturating_sub(self.max_age).unwrap_or(now),
            touched: &self.touched,
        }
    }

    pub(crate) fn refusal(&self, forge_item: &ForgeItem) -> Option<Problem> {
        let stale_base = self.stale_base.as_ref().filter(|_| forge_item.is_served);
        self.refusals
            .get(&forge_item.source.number)
            .or(stale_base)
            .cloned()
    }

    /// Counts the acts that were tried on these same facts, and so had no effect.
    pub(crate) fn repeats(&self, facts: &Facts) -> Vec<ActCount> {
        let now = comparable_facts(facts);
        let count = |act| {
            self.tried
                .iter()
                .filter(|(then, tried)| *tried == act && *then == now)
                .count() as u32
        };
        Act::ALL
            .iter()
            .map(|&act| ActCount {
                act,
                count: count(act),
            })
            .filter(|repeated| repeated.count > 0)
            .collect()
    }

    pub(crate) fn touch(&mut self, number: u64) {
        self.touched.insert(number, Timestamp::now());
    }

    /// Lets what has failed be tried again, as a new controller would.
    pub(crate) fn forget_failures(&mut self) {
        self.refusals.clear();
        self.stale_base = None;
    }

    /// Resets the item's counts of acts. Starting a job is progress, whatever the job changes.
    pub(crate) fn forget_tries(&mut self, facts: &Facts) {
        self.tried.retain(|(then, _)| then.item != facts.item);
    }
}

/// A copy of `facts` without the fields that change merely with time or with each try.
pub(crate) fn comparable_facts(facts: &Facts) -> Facts {
    let forge = facts.forge.clone().map(|forge| ForgeFacts {
        reads: Vec::new(),
        ..forge
    });
    Facts {
        forge,
        acts: Vec::new(),
        updated_at: Default::default(),
        ..facts.clone()
    }
}

impl MaxAges<'_> {
    pub fn lists(&self) -> Since {
        Since(
            self.touched
                .values()
                .copied()
                .fold(self.untouched, Timestamp::max),
        )
    }

    pub fn of(&self, forge_item: &ForgeItem) -> Since {
        Since(
            self.touched
                .get(&forge_item.source.number)
                .map_or(self.untouched, |touched| self.untouched.max(*touched)),
        )
    }
}
