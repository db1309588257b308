//! Rules about runs and steps, in a plain folder and on a clock that the test sets.
#![allow(clippy::unwrap_used)]

use std::cell::Cell;
use std::rc::Rc;

use belay_history::checkpoint::{self, NewCheckpoint};
use belay_history::lifecycle::State;
use belay_history::record::RecordedStep;
use belay_history::repo::{Location, Repo};
use belay_history::step::Cause;
use belay_history::step_ref::StepRange;
use belay_history::{Error, open, overview, pinned_step, step_lookup};
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

struct Folder {
    repo: Repo,
    time: Rc<Cell<Timestamp>>,
    _dir: TempDir,
}

impl Folder {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let location = Location {
            dir: dir.path().join("work"),
            run: None,
        };
        let time = Rc::new(Cell::new(Timestamp::now()));
        let clock = Rc::clone(&time);
        let repo = open::as_own_worktree(&location, Rc::new(())).unwrap();
        let repo = repo.with_clock(Rc::new(move || clock.get()));
        Self {
            repo,
            time,
            _dir: dir,
        }
    }

    fn checkpoint(&self, id: &str) -> RecordedStep {
        let new = NewCheckpoint {
            id: id.parse().ok(),
            ..NewCheckpoint::default()
        };
        checkpoint::checkpoint(&self.repo, new).unwrap()
    }

    fn wait(&self, hours: i64) {
        self.time
            .set(self.time.get() + SignedDuration::from_hours(hours));
    }
}

#[test]
fn a_run_is_parked_after_a_week_until_its_next_step() {
    let folder = Folder::new();
    let slug = folder.checkpoint("one").run.slug;
    let state = || overview::overview_of(&folder.repo, &slug).unwrap().state;
    folder.wait(7 * 24);
    assert_eq!(state(), State::Open);
    folder.wait(1);
    assert_eq!(state(), State::Parked);
    assert_eq!(folder.checkpoint("two").step.at(), folder.time.get());
    assert_eq!(state(), State::Open);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_step_is_taken_exactly_when_the_content_has_changed(versions in prop::collection::vec(0..3u8, 1..8)) {
        let (folder, mut steps, mut last) = (Folder::new(), 0, None);
        for version in versions {
            std::fs::write(folder.repo.root().join("a"), [version]).unwrap();
            steps += u32::from(last.replace(version) != Some(version));
            prop_assert_eq!(pinned_step::take(&folder.repo, Cause::BeforeCheck).unwrap().step, steps);
        }
    }
}

#[test]
fn fuzz() {
    let folder = Folder::new();
    let [_, run] = ["abcd-one", "abcd-two"].map(|id| folder.checkpoint(id).run);
    belay_fuzz::fuzz_text(3000, &["1", "last", "1..2", "abcd-o..last"], |text| {
        text.parse().is_ok_and(|StepRange { first, last }| {
            assert!([first.to_string(), format!("{first}..{last}")].contains(&text.to_owned()));
            [first, last].iter().all(
                |step| match step_lookup::resolve(&folder.repo, &run, step) {
                    Ok(_) => true,
                    Err(
                        Error::UnknownStep { .. }
                        | Error::UnknownTurn { .. }
                        | Error::AmbiguousStep(_)
                        | Error::NeverGreen(_)
                        | Error::NeverRestored(_),
                    ) => false,
                    Err(other) => unreachable!("{other}"),
                },
            )
        })
    });
}
