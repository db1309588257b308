//! Kills, damage, clocks, crowds and limits. `BELAY_FAULTS=N` tries N times as many random cases.

mod clock;
mod damage;
mod disk;
mod file_systems;
mod kills;
mod limits;
mod writers;

use fastrand::Rng;

pub use self::limits::assert_refuses;
use crate::checks::{assert_has, declaring, text};
use crate::review::items;
use crate::support::Sandbox;

fn number(variable: &str) -> u64 {
    std::env::var(variable).map_or(1, |number| number.parse().unwrap())
}

fn cases(usually: u64) -> std::ops::Range<u64> {
    0..usually * number("BELAY_FAULTS")
}

fn rng() -> Rng {
    Rng::with_seed(number("BELAY_SEED"))
}

/// `gc` thins all that it may in it.
fn repo() -> Sandbox {
    declaring("cat a", "[limits]\nkeep_days = 0").without_agents()
}

#[track_caller]
fn assert_intact(repo: &Sandbox) {
    assert_has(&repo.belay("doctor"), "intact");
}

/// Bytes that do not compress.
pub fn noise(rng: &mut Rng, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    rng.fill(&mut bytes);
    bytes
}
