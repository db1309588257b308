//! The kernel by itself, and the feed beside `status`.

use std::fs;
use std::time::Instant;

use belay_kernel::{Config, built_in_feed, decide_all, view_items};
use belay_records::internal::control::{Item, Pass};

use crate::measure::{self, race, report};
use crate::repository::Repository;
use crate::repository::program;

const ITEMS: usize = 10_000;
const RUNS: usize = 100;
const ROUNDS: usize = 60;

pub fn with_a_check(files: usize, more: &str) -> Repository {
    let repository = Repository::with_files(files);
    fs::write(
        repository.path("belay.toml"),
        format!("[checks.test]\nrun = 'true'\n{more}"),
    )
    .unwrap();
    repository.git("add belay.toml");
    commit(&repository);
    repository
}

fn commit(repository: &Repository) {
    repository
        .git("-c user.name=Bench -c user.email=bench@belay.invalid -c gc.auto=0 commit -qam more");
}

/// Each item is a copy of a real one that is due a review, so that every rule is passed on the way.
pub fn kernel() {
    let repository = with_a_check(16, "[review]\nrequire = 'PASS'\n");
    repository.edit();
    repository.belay("check");
    let mut pass: Pass =
        serde_json::from_str(&repository.output("--json drive --dry-run")).unwrap();
    let (real, config) = (pass.items.remove(0), Config::default());
    for number in 0..ITEMS {
        let (mut judged, mut facts) = (real.clone(), serde_json::to_value(&real.facts).unwrap());
        (facts["item"]["slug"], facts["author"]) =
            (format!("item-{number}").into(), "codex".into());
        judged.facts = serde_json::from_value(facts).unwrap();
        judged.decision.item = judged.facts.item.clone();
        pass.runs
            .extend((0..5).map(|run| past_run(&judged.facts.item, number * 5 + run)));
        pass.items.push(judged);
    }
    let timed = |work: &dyn Fn() -> usize| {
        let start = Instant::now();
        assert_eq!(work(), ITEMS);
        start.elapsed()
    };
    let facts = || pass.items.iter().map(|judged| &judged.facts);
    let decide =
        || timed(&|| decide_all(facts(), &pass.runs, &pass.context, &config, pass.now).len());
    let view = || timed(&|| view_items(&pass, &built_in_feed()).items.len());
    let [decide, view] = race(9, [&decide, &view]);
    report(
        "deciding 10,000 items with 5 jobs each",
        format!("{decide:.0} ms"),
    );
    report("their feed", format!("{view:.0} ms"));
}

fn past_run(item: &Item, number: usize) -> belay_records::internal::control::JobRecord {
    let at = "2026-01-31T09:30:00Z";
    let record = serde_json::json!({
        "run": format!("r_{number}"), "item": item, "role": "codex", "intent": "fix-checks", "content_id": "sha256:0",
        "status": "completed", "outcome": "success", "reason": null, "started_at": at, "ended_at": at, "cost_usd": 0.1,
    });
    serde_json::from_value(record).unwrap()
}

pub fn next() {
    for has_branches in [false, true] {
        let repository = with_a_check(5_000, "");
        let base = if has_branches {
            "each on a branch with a commit"
        } else {
            "on one branch"
        };
        for number in 0..RUNS {
            if has_branches {
                repository.git(&format!("switch -qc work-{number} master"));
            }
            repository.belay(&format!("start work-{number} --goal 'Do task {number}'"));
            repository.edit();
            if has_branches {
                commit(&repository);
            }
            repository.belay("check");
        }
        assert_eq!(
            repository
                .output("--json next")
                .matches("next_actor")
                .count(),
            RUNS
        );
        let [status, next] = race(
            ROUNDS,
            [&|| repository.belay("status").wall, &|| {
                repository.belay("next").wall
            }],
        );
        report("belay status", format!("{status:.1} ms, 1.00x"));
        report(
            &format!("next, {base}"),
            format!("{next:.1} ms, {:.2}x", next / status),
        );
    }
}

/// A pass of `drive` over tasks that have converged, before and after the default branch moves.
pub fn converged() {
    let repository = Repository::with_files(16);
    let tally = repository.path("../checks");
    let settings = format!(
        "[checks.test]\nrun = 'echo >> {}'\n[roles.bot]\ncommand = ['sh', '-c', 'echo x > ${{PWD##*/}}']\n",
        tally.display()
    );
    fs::write(repository.path("belay.toml"), settings).unwrap();
    repository.git("add belay.toml");
    commit(&repository);
    repository.git("config user.name Bench");
    repository.git("config user.email bench@belay.invalid");
    let drive = |what: &str, arguments: &str| {
        fs::write(&tally, "").unwrap();
        let mut command =
            repository.command(&program("belay"), &format!("drive --yes {arguments}"));
        let wall = measure::run(command.env("PATH", repository.path_without_agents())).wall;
        assert_eq!(
            repository.output("next").matches("belay land").count(),
            RUNS
        );
        let checks = tally.metadata().unwrap().len();
        report(
            what,
            format!("{checks} checks, {:.1} s", wall.as_secs_f64()),
        );
    };
    let tasks = String::from_iter((0..RUNS).map(|number| format!(" --task task-{number}")));
    drive(
        "100 tasks, until they converge",
        &format!("--author bot{tasks}"),
    );
    drive("a pass over them", "");
    repository.edit();
    commit(&repository);
    drive("a pass after the base has moved", "");
}
