//! What the histories reached, to show that the oracle had something to judge.

use std::collections::BTreeMap;

use belay_records::internal::control::{Choice, Ending, Reason};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Pass,
    Replayed,
    Decided(Reason),
    EndedAs(Reason),
    Answered(Reason, Choice),
    RunEnded(Ending),
    Crashed(Crash),
    /// An effect was found written already.
    ReadBack,
    ReviewOutlivedBase,
    Landed {
        after_base_moved: bool,
        after_revision: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Crash {
    BeforeResult,
    AfterResult,
    AfterEffect,
    DuringAct,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    events: BTreeMap<Event, u64>,
    pub most_passes_to_rest: u32,
}

impl Tally {
    pub fn note(&mut self, event: Event) {
        *self.events.entry(event).or_default() += 1;
    }

    pub fn count(&self, event: Event) -> u64 {
        self.events.get(&event).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: Self) {
        for (event, count) in other.events {
            *self.events.entry(event).or_default() += count;
        }
        self.most_passes_to_rest = self.most_passes_to_rest.max(other.most_passes_to_rest);
    }
}
