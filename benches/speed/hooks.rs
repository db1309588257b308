//! What a hook costs when it has no step to take, and what the status line costs.

use std::fs;
use std::fs::File;
use std::io::Write;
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

    enabled.hook("UserPromptSubmit", "");
    let [nothing, read_only, not_enabled, line] = race(
        ROUNDS,
        [
            &|| measure::run(&mut other.command(empty.to_str().unwrap(), "")).wall,
            &|| enabled.hook("PreToolUse", "Read").wall,
            &|| other.hook("PreToolUse", "Bash").wall,
            &|| enabled.belay("status --line").wall,
        ],
    );
    let beside = |time: f64| format!("{time:.2} ms, {:.2}x", time / nothing);
    report("an empty Rust process", beside(nothing));
    report("a hook for a read-only tool", beside(read_only));
    report("a hook where Belay is not enabled", beside(not_enabled));
    report("status --line", beside(line));
}

/// The hook at the end of a turn of five calls, in a short conversation and in a long one.
pub fn end_of_a_turn() {
    let call = || {
        let usage = serde_json::json!({ "input_tokens": 100, "output_tokens": 20 });
        let message = serde_json::json!({ "id": fastrand::u64(..).to_string(), "usage": usage, "content": "word ".repeat(400) });
        serde_json::json!({ "type": "assistant", "timestamp": jiff::Timestamp::now(), "message": message }).to_string() + "\n"
    };
    let append = |repository: &Repository, text: String| {
        let file = File::options()
            .create(true)
            .append(true)
            .open(repository.path("../transcript.jsonl"));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    };
    let [short, long] = [1 << 20, 200 << 20].map(|bytes| {
        let repository = Repository::with_files(100);
        repository.enable_hooks();
        append(&repository, call().repeat(bytes / call().len()));
        measure::run(&mut Command::new("sync"));
        repository
    });
    let turn = |repository: &Repository| {
        repository.hook("UserPromptSubmit", "");
        append(repository, (0..5).map(|_| call()).collect());
        repository.hook("Stop", "").wall
    };
    let [small, large] = race(90, [&|| turn(&short), &|| turn(&long)]);
    assert!(long.output("status --json").contains("\"input\": 45000"));
    report(
        "a transcript of 1 MB, then of 200 MB",
        format!("{small:.1} ms, then {large:.1} ms, {:.2}x", large / small),
    );
}
