//! Every page of a long run, beside the same page of a short one.

use std::io::Write;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Instant;

use belay_history::checkpoint::NewCheckpoint;
use belay_history::repo::Location;

use crate::http::Ui;
use crate::measure::{self, race, report};
use crate::repository::Repository;
use crate::repository::program;

/// Has this program record that many steps where it is started.
pub const RECORD_VARIABLE: &str = "BELAY_BENCH_RECORD";
const ROUNDS: usize = 31;
const MODEL: &str = r#"[providers.script]
kind = "command"
command = ["sh", "-c", """cat > /dev/null; case $BELAY_SCHEMA_NAME in
  review) echo '{"overall": "Fine.", "findings": []}';;
  judge) echo '{"ranking": [], "adjudications": []}';;
  *) echo '{"synthesis": "Fine.", "verdict": "PASS"}';; esac"""]
[models]
one = { provider = "script" }
two = { provider = "script" }
"#;

/// Steps are taken in this process, which is quicker; all else goes through the binary.
pub fn record(steps: usize) {
    let belay = |arguments: &[&str]| measure::run(Command::new(program("belay")).args(arguments));
    belay(&["start", "long", "--goal", "Take many steps"]);
    let repo = belay_history::open::existing(
        &Location {
            dir: ".".into(),
            run: None,
        },
        Rc::new(()),
    )
    .unwrap();
    for number in 2..=steps {
        let lines = (0..64)
            .map(|line| format!("let value = {};\n", if line == 32 { number } else { line }));
        std::fs::write(Repository::file(number % 16), String::from_iter(lines)).unwrap();
        belay_history::checkpoint::checkpoint(&repo, NewCheckpoint::default()).unwrap();
        if number % 20 == 5 {
            // A command stays open, so that the steps are the turn's.
            for event in ["UserPromptSubmit", "PreToolUse"] {
                let payload = serde_json::json!({
                    "session_id": "bench",
                    "hook_event_name": event,
                    "prompt": format!("Tune value {number}"),
                    "tool_name": "Bash",
                    "tool_input": { "command": "belay checkpoint" },
                });
                let mut hook = Command::new(program("belay"))
                    .args(["hook", "claude-code"])
                    .stdin(Stdio::piped())
                    .stdout(Stdio::null())
                    .spawn()
                    .unwrap();
                write!(hook.stdin.take().unwrap(), "{payload}").unwrap();
                hook.wait().unwrap();
            }
        }
        if number % 50 == 10 {
            belay(&["check"]);
        }
        if number % 100 == 30 {
            belay(&["note", &format!("Value {number} is too high")]);
        }
    }
}

/// With the run `long`.
pub fn with_steps(steps: usize) -> Repository {
    let repository = crate::control::with_a_check(16, "");
    repository.enable_hooks();
    let program = std::env::current_exe().unwrap();
    measure::run(
        repository
            .command(program.to_str().unwrap(), "")
            .env(RECORD_VARIABLE, steps.to_string()),
    );
    repository
}

fn with_pages(steps: usize) -> (Repository, Vec<(&'static str, String)>) {
    let repository = with_steps(steps);
    std::fs::create_dir_all(repository.path("../.config/belay")).unwrap();
    std::fs::write(repository.path("../.config/belay/config.toml"), MODEL).unwrap();
    let json = |command: &mut Command| {
        serde_json::from_slice::<serde_json::Value>(&command.output().unwrap().stdout).unwrap()
    };
    let bin = repository.path_without_agents();
    std::os::unix::fs::symlink("/bin/cat", bin.join("cat")).unwrap();
    let review = json(
        repository
            .command(&program("belay"), "--json review --models one,two")
            .env("PATH", bin),
    );
    let receipt = json(&mut repository.command(&program("belay"), "--json check"));
    let (last, middle) = (
        json(&mut repository.command(&program("belay"), "--json status"))["step"]
            .as_u64()
            .unwrap(),
        steps / 2,
    );
    assert_eq!(last, steps as u64);
    let pages = vec![
        ("feed", String::new()),
        ("runs", "runs".to_owned()),
        ("run, the latest steps", "run?run=long".to_owned()),
        ("run, the first steps", "run?run=long&until=100".to_owned()),
        (
            "run, steps in the middle",
            format!("run?run=long&until={}", middle + 50),
        ),
        ("step", format!("step?run=long&step={middle}")),
        ("diff", format!("diff?run=long&from=20&to={middle}")),
        ("rewind", format!("rewind?run=long&step={middle}")),
        (
            "receipt",
            format!("receipt?id={}", receipt[0]["runId"].as_str().unwrap()),
        ),
        (
            "review",
            format!("review?id={}", review["runId"].as_str().unwrap()),
        ),
        ("report", "report?run=long".to_owned()),
        ("search, a common word", "search?q=module".to_owned()),
        ("search, a rare word", "search?q=many".to_owned()),
    ];
    (repository, pages)
}

/// Each request goes to a new server, so that nothing is remembered from an earlier one.
pub fn long_beside_short() {
    let [short, long] = [100, 100_000].map(with_pages);
    let indexing = long.0.belay("search many").wall.as_secs_f64();
    report(
        "the first search of 100,000 steps",
        format!("{indexing:.1} s"),
    );
    short.0.belay("search many");
    for (at, (name, _)) in short.1.iter().enumerate() {
        let serve = |(repository, pages): &(Repository, Vec<(&str, String)>)| {
            let (ui, start) = (
                Ui::start(repository.command(&program("belay"), "ui --no-open")),
                Instant::now(),
            );
            ui.page(&pages[at].1);
            start.elapsed()
        };
        let [short, long] = race(ROUNDS, [&|| serve(&short), &|| serve(&long)]);
        report(
            name,
            format!("{short:.1} ms, then {long:.1} ms, {:.2}x", long / short),
        );
    }
}
