//! Each step that a hook gets is compared with a full scan. `BELAY_FAULTS` multiplies the operations, and
//! `BELAY_SEED` picks others.

use belay_fuzz::worktree::Mutator;
use rustix::process::Signal;

use super::*;
use crate::support::files::paths;

const OPERATIONS: usize = 800;

#[test]
fn each_watched_step_has_what_a_full_scan_finds() {
    let repo = Sandbox::plain();
    let mut mutator = Mutator::new(&repo.dir);
    let repo = repo.hooked().watched();
    let chat = watched_chat(&repo);
    let wanted =
        OPERATIONS * std::env::var("BELAY_FAULTS").map_or(1, |times| times.parse().unwrap());
    let [mut operations, mut steps, mut kills, mut floods, mut waited] = [0; 5];
    while operations < wanted {
        mutator.refresh_index();
        let call = chat.begin("mutate");

        let count = mutator.rng.usize(1..50);
        let fault_at = mutator.rng.usize(..count);
        for number in 0..count {
            for watcher in (number == fault_at)
                .then(|| repo.watchers())
                .into_iter()
                .flatten()
            {
                if steps % 12 == 8 {
                    signal(watcher, Signal::KILL);
                    kills += 1;
                } else if steps % 12 == 4 {
                    signal(watcher, Signal::STOP);
                    mutator.flood();
                    mutator.mutate();
                    signal(watcher, Signal::CONT);
                    floods += 1;
                }
            }
            mutator.mutate();
        }
        chat.try_send(Event::After(&call, 0));
        let unrecorded = || {
            paths(&repo.json("diff last")["changed"])
                .into_iter()
                .map(|path| path.to_owned())
                .collect::<Vec<_>>()
        };
        let missed = unrecorded();
        for path in &missed {
            assert!(
                mutator.is_silent(path.as_ref()),
                "{path} after {:#?}",
                mutator.log
            );
        }
        if !missed.is_empty() {
            chat.try_send(Event::Stop { is_retry: false });
            assert_eq!(unrecorded(), [""; 0]);
            chat.try_send(Event::Prompt("Go on"));
            waited += 1;
        }
        mutator.silent.clear();
        mutator.log.clear();
        operations += count;
        steps += 1;
    }
    println!(
        "{operations} operations in {steps} steps, {kills} kills, {floods} overflows; {waited} steps had a change that waited for the turn's end"
    );
    assert_eq!(repo.gaps(), [""; 0]);
    assert!(kills > 0 && floods > 0);
}
