//! What a hook costs when it has nothing to record.

use std::fs;
use std::process::Command;

use crate::measure::{self, race, report};
use crate::repository::Repository;

const ROUNDS: usize = 600;

pub fn without_a_step() {
    let (enabled, other) = (Repository::with_files(100), Repository::with_files(100));
    enabled.enable_hooks();
    let (source, empty) = (other.path("../empty.rs"), other.path("../empty"));
    fs::write(&source, "fn main() {}").unwrap();
    let mut rustc = Command::new("rustc");
    measure::run(
        rustc
            .args(["-O", "-Cstrip=symbols", "-o"])
            .args([&empty, &source]),
    );

    let [nothing, read_only, not_enabled] = race(
        ROUNDS,
        [
            &|| measure::run(&mut other.command(empty.to_str().unwrap(), "")).wall,
            &|| enabled.hook("PreToolUse", "Read").wall,
            &|| other.hook("PreToolUse", "Bash").wall,
        ],
    );
    let beside = |time: f64| format!("{time:.2} ms, {:.2}x", time / nothing);
    report("an empty Rust process", beside(nothing));
    report("a hook for a read-only tool", beside(read_only));
    report("a hook where Belay is not enabled", beside(not_enabled));
}
