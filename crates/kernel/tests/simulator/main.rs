//! The real kernel in a seeded world of unreliable roles, crashing controllers and people.
//!
//! A failure names its seed. `BELAY_SEED=N` runs that history alone, and prints its Decisions.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod controller;
mod dice;
mod facts;
mod history;
mod oracle;
mod people;
mod roles;
mod subject;
mod tally;
mod world;

use belay_records::internal::control::{Choice, Ending, Fault, Reason};
use tally::{Crash, Event, Tally};

const HISTORIES: u64 = 10_000;
const THREADS: u64 = 4;

fn simulate(seeds: impl Iterator<Item = u64>, is_traced: bool) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let history = std::panic::catch_unwind(|| history::live(seed, is_traced));
        tally.add(
            history.unwrap_or_else(|_| panic!("BELAY_SEED={seed} shows the history that failed")),
        );
    }
    tally
}

#[test]
fn every_history_keeps_its_bounds_and_comes_to_rest() {
    if let Ok(seed) = std::env::var("BELAY_SEED") {
        simulate(std::iter::once(seed.parse().unwrap()), true);
        return;
    }
    let share = |first| {
        std::thread::spawn(move || simulate((first..HISTORIES).step_by(THREADS as usize), false))
    };
    let mut tally = Tally::default();
    for thread in Vec::from_iter((0..THREADS).map(share)) {
        tally.add(thread.join().unwrap());
    }
    println!("{tally:?}");
    for event in events_worth_testing() {
        assert!(tally.count(event) >= 10, "hardly any history has {event:?}");
    }
}

fn events_worth_testing() -> Vec<Event> {
    let is_local = |reason: &Reason| {
        !(Reason::NotReady..=Reason::MergeDue).contains(reason)
            && *reason < Reason::OutsideNotAdmitted
    };
    let mut questions = belay_kernel::built_in_feed().decision_required;
    questions.retain(|row| is_local(&row.reason));
    let local = Reason::ALL.iter().filter(|reason| {
        is_local(reason) && !reason.needs_a_person() && **reason != Reason::Merged
    });
    let endings = [
        Reason::Converged,
        Reason::Uncommitted,
        Reason::Closed,
        Reason::SetAside,
        Reason::FindingsOpen,
    ];
    let crashes = [
        Crash::BeforeResult,
        Crash::AfterResult,
        Crash::AfterEffect,
        Crash::DuringAct,
    ];
    let mut events = vec![Event::ReadBack, Event::Replayed, Event::ReviewOutlivedBase];
    events.extend(local.copied().map(Event::Decided));
    events.extend(endings.map(Event::EndedAs));
    events.extend([false, true].map(|after_revision| Event::Landed {
        after_base_moved: true,
        after_revision,
    }));
    events.extend(crashes.map(Event::Crashed));
    events.extend(
        Fault::ALL
            .iter()
            .map(|fault| Event::RunEnded(fault.class())),
    );
    events.push(Event::RunEnded(Ending::Success));
    for row in questions {
        events.push(Event::EndedAs(row.reason));
        events.extend(
            row.choices
                .iter()
                .map(|choice| Event::Answered(row.reason, *choice)),
        );
    }
    events
}

#[test]
fn a_review_that_is_applied_after_a_renewal_is_not_made_again() {
    let renewal = Event::Answered(Reason::ActCeiling, Choice::RenewAllowance);
    assert!(simulate([24_015, 43_316].into_iter(), false).count(renewal) > 0);
}

#[test]
fn a_seed_gives_one_history() {
    assert_eq!(simulate(0..20, false), simulate(0..20, false));
}
