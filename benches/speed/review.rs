//! What a council adds to the time that its models take.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{self, Usage, report};
use crate::models::{Answer, Call, Models};
use crate::repository::Repository;
use crate::repository::program;

const DELAY: Duration = Duration::from_secs(1);
const ROUNDS: usize = 5;
const SEATS: [&str; 5] = ["a", "b", "c", "d", "e"];
const CHANGED_FILES: usize = 20;
const FINDINGS_PER_SEAT: usize = 4;

pub fn five_seats() {
    let repository = Repository::with_files(5_000);
    change(&repository);
    for (what, flag, stages) in [("a round", "", 3), ("with a debate", "--debate", 5)] {
        // Each is a first round: a later one would also be asked about the earlier findings.
        let mut rounds: Vec<_> = (0..ROUNDS)
            .map(|_| first_round(&repository, flag, stages))
            .collect();
        rounds.sort_by_key(|usage| usage.wall);
        let peaks = rounds.iter().map(|usage| usage.peak_megabytes);
        let (wall, peak) = (rounds[ROUNDS / 2].wall, peaks.fold(0.0, f64::max));
        let ratio = wall.div_duration_f64(DELAY * stages);
        report(
            &format!("{what}, {stages} stages"),
            format!("{wall:.2?}, {ratio:.3}x, peak memory {peak:.0} MB"),
        );
    }
}

/// Rewrites every fourth line of files from all over the tree.
fn change(repository: &Repository) {
    for number in 0..CHANGED_FILES {
        let path = repository.path(&changed_file(number));
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().enumerate().map(|(at, line)| match at % 4 {
            0 => format!("{}\n", line.replace("value", "number")),
            _ => format!("{line}\n"),
        });
        fs::write(path, lines.collect::<String>()).unwrap();
    }
}

fn changed_file(number: usize) -> String {
    Repository::file(number * 250)
}

fn first_round(repository: &Repository, flag: &str, stages: u32) -> Usage {
    let _ = fs::remove_dir_all(repository.path(".git/belay"));
    let models = Models::start(|call| {
        std::thread::sleep(DELAY);
        reply(call).map(Answer::text)
    });
    configure(repository, &models.url);
    let seats = SEATS.join(",");
    let arguments = format!("review --base HEAD --models {seats} --chair chair {flag}");
    let mut review = repository.command(&program("belay"), &arguments);
    let usage = measure::run(review.env("PATH", repository.path_without_agents()));

    // Every seat spoke in every stage but the chair's, and nothing was repaired or retried.
    let calls = models.calls();
    assert_eq!(calls.len(), SEATS.len() * (stages as usize - 1) + 1);
    assert!(calls.iter().all(|call| call.earlier == 0));
    usage
}

fn configure(repository: &Repository, url: &str) {
    let mut config = format!("[providers.local]\nkind = 'openai'\nbase_url = '{url}'\n");
    for name in SEATS.into_iter().chain(["chair"]) {
        config += &format!("[models.{name}]\nprovider = 'local'\nid = '{name}'\n");
    }
    let folder = repository.path("../.config/belay");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("config.toml"), config).unwrap();
}

/// The first finding of each review is disputed, so that every seat has one to defend.
fn reply(call: &Call) -> Option<Value> {
    match call.stage() {
        "review" => {
            let seat = SEATS.iter().position(|name| *name == call.model())?;
            let numbers = seat * FINDINGS_PER_SEAT..(seat + 1) * FINDINGS_PER_SEAT;
            let findings: Vec<_> = numbers.map(finding).collect();
            Some(json!({ "overall": "The renaming is incomplete.", "findings": findings }))
        }
        "judge" => {
            let mut judgement = call.agreeable();
            for vote in judgement["adjudications"].as_array_mut()? {
                if vote["id"].as_str()?.ends_with('1') {
                    vote["verdict"] = "dispute".into();
                }
            }
            Some(judgement)
        }
        _ => None,
    }
}

fn finding(number: usize) -> Value {
    json!({
        "severity": "major", "category": "correctness", "path": changed_file(number), "line": 5,
        "claim": format!("Binding {number} is never read."),
        "rationale": "The next lines still use the old name, and so read a stale value. ".repeat(5),
    })
}
