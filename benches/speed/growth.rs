//! What grows as a run, a worktree or an input does.

use std::fs;
use std::time::Duration;

use crate::measure::{self, Usage, race, report};
use crate::pages;
use crate::repository::program;
use crate::repository::{Repository, megabytes};

const ROUNDS: usize = 90;

fn compare(what: &str, repositories: [&Repository; 2], work: impl Fn(&Repository) -> Duration) {
    let [small, large] = race(
        ROUNDS,
        [&|| work(repositories[0]), &|| work(repositories[1])],
    );
    report(
        what,
        format!("{small:.1} ms, then {large:.1} ms, {:.2}x", large / small),
    );
}

pub fn long_history() {
    let [short, long] = [100, 100_000].map(pages::with_steps);
    compare(
        "log, at 100 and 100,000 steps",
        [&short, &long],
        |repository| repository.belay("log").wall,
    );
    // The steps that are timed come last, so that the short run is short for the others.
    for command in ["status", "resume", "checkpoint"] {
        compare(
            &format!("{command}, at 100 and 100,000 steps"),
            [&short, &long],
            |repository| {
                repository.edit();
                repository.belay(command).wall
            },
        );
    }
    let store = || megabytes(&long.path(".git/belay"));
    fs::write(long.path("belay.toml"), "[limits]\nkeep_days = 0\n").unwrap();
    long.enable_hooks();
    let (before, mut slowest) = (store(), Duration::ZERO);
    let usage = std::thread::scope(|scope| {
        let gc = scope.spawn(|| long.belay("gc"));
        while !gc.is_finished() {
            long.edit();
            slowest = slowest.max(long.hook("PostToolUse", "Bash").wall);
        }
        gc.join().unwrap()
    });
    report(
        "gc of all of them",
        format!("{}, {before:.0} MB to {:.0} MB", figures(&usage), store()),
    );
    report(
        "the slowest hook meanwhile",
        format!("{} ms", slowest.as_millis()),
    );
}

pub fn many_uncommitted() {
    for (kind, name) in [("edited", "{}"), ("new", "{}.new")] {
        let [few, many] = [10, 2_000].map(|uncommitted| {
            let repository = Repository::with_files(5_000);
            for number in 0..uncommitted {
                let file = Repository::file(number);
                let text = fs::read_to_string(repository.path(&file)).unwrap() + "more\n";
                fs::write(repository.path(&name.replace("{}", &file)), text).unwrap();
            }
            repository.enable_hooks();
            repository
        });
        compare(
            &format!("a hook, beside 10 and 2,000 {kind} files"),
            [&few, &many],
            |repository| {
                repository.hook("PreToolUse", "Bash");
                repository.edit();
                repository.hook("PostToolUse", "Bash").wall
            },
        );
    }
}

pub fn of_the_store() {
    const STEPS: usize = 1_000;
    let (repository, mut random) = (Repository::with_files(16), fastrand::Rng::with_seed(3));
    let line =
        |random: &mut fastrand::Rng| format!("let value = 0x{:024x};\n", random.u128(..1 << 96));
    let mut lines = Vec::from_iter((0..500).map(|_| line(&mut random)));
    repository.enable_hooks();
    let before = megabytes(&repository.path(".git/belay"));
    for _ in 0..STEPS {
        repository.hook("PreToolUse", "Bash");
        let at = random.usize(..lines.len());
        lines[at] = line(&mut random);
        fs::write(repository.path(&Repository::file(0)), lines.concat()).unwrap();
        repository.hook("PostToolUse", "Bash");
    }
    let grown = (megabytes(&repository.path(".git/belay")) - before) * 1e3 / STEPS as f64;
    report(
        &format!("a step that edits a line of {} bytes", lines.concat().len()),
        format!("{grown:.1} KB"),
    );
}

fn figures(usage: &Usage) -> String {
    format!(
        "{} ms in {:.0} MB",
        usage.wall.as_millis(),
        usage.peak_megabytes
    )
}

/// Each makes its input of the size given, and returns the command that reads it.
type Input = fn(&Repository, usize) -> String;

pub fn tenfold() {
    let inputs: [(&str, usize, Input); 6] = [
        ("new files in a step", 1_000, |repository, size| {
            (0..size).for_each(|n| {
                fs::write(repository.path(&format!("new{n}")), n.to_string()).unwrap()
            });
            "checkpoint".into()
        }),
        ("files in a rewind", 1_000, |repository, size| {
            (0..size).for_each(|n| {
                fs::write(repository.path(&format!("new{n}")), n.to_string()).unwrap()
            });
            repository.belay("checkpoint");
            repository.git("clean -fq");
            "rewind last --yes".into()
        }),
        ("lines in a diff", 10_000, |repository, size| {
            for every in [usize::MAX, 50] {
                let lines = (1..size).map(|n| format!("{n} {}\n", n % every == 0));
                fs::write(repository.path("text"), String::from_iter(lines)).unwrap();
                repository.belay("checkpoint");
            }
            "show last".into()
        }),
        ("tests in a JUnit report", 10_000, |repository, size| {
            let cases = String::from_iter((0..size).map(|n| format!("<testcase name='t{n}'/>")));
            fs::write(
                repository.path("../report"),
                format!("<testsuite>{cases}</testsuite>"),
            )
            .unwrap();
            fs::write(
                repository.path("belay.toml"),
                "[checks.test]\nrun = 'cp ../report r.xml'\njunit = 'r.xml'\n",
            )
            .unwrap();
            "check".into()
        }),
        ("checkpoints in an import", 5_000, |repository, size| {
            let line =
                repository
                    .output("export checkpoints")
                    .replacen("\"id\":\"", "\"id\":\"@", 1);
            let lines = (0..size).map(|n| line.replace('@', &n.to_string()));
            fs::write(repository.path("../log.jsonl"), String::from_iter(lines)).unwrap();
            "import ../log.jsonl".into()
        }),
        ("KB of a hook's payload", 1_000, |repository, size| {
            repository.enable_hooks();
            let prompt = "Some words. ".repeat(size * 1000 / 12);
            let payload = serde_json::json!({ "session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": prompt });
            fs::write(repository.path("../input"), payload.to_string()).unwrap();
            "hook claude-code".into()
        }),
    ];
    for (what, usual, make) in inputs {
        let median = |size| {
            let mut usages = [(); 3].map(|()| {
                let repository = Repository::with_files(16);
                repository.belay("checkpoint");
                let mut command = repository.command(&program("belay"), &make(&repository, size));
                if let Ok(input) = fs::File::open(repository.path("../input")) {
                    command.stdin(input);
                }
                measure::run(&mut command)
            });
            usages.sort_by_key(|usage| usage.wall);
            let [_, median, _] = usages;
            median
        };
        let (small, large) = (median(usual), median(usual * 10));
        let (time, memory) = (
            large.wall.div_duration_f64(small.wall),
            large.peak_megabytes / small.peak_megabytes,
        );
        report(
            &format!("{usual} {what}, and tenfold"),
            format!("{}, then {time:.1}x and {memory:.1}x", figures(&small)),
        );
    }
}
