//! What a push costs in a long run, and the team's feed in a large database.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::measure::{self, race, report};
use crate::pages;
use crate::repository::program;
use crate::repository::{Repository, megabytes};
use crate::rig::wire;
use crate::services::{self, Database, PASSWORD, S3_KEY};

const STEPS: usize = 10_000;
const OPEN: usize = 1_000;
const ALL: usize = 100_000;
const ROUNDS: usize = 41;

fn add_settings(repository: &Repository, more: &str) {
    let path = repository.path("../.config/belay/config.toml");
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + more).unwrap();
}

pub fn one_more_step() {
    let ((server, url), requests) = (services::new_s3_remote(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&requests);
    let proxy = wire::serve(move |request| {
        counted.fetch_add(1, Ordering::SeqCst);
        wire::send(&server, request).ok()
    });
    let repository = pages::with_steps(STEPS);
    add_settings(
        &repository,
        &format!("[remotes.s3]\nurl = '{url}'\nendpoint = 'http://{proxy}'\n"),
    );
    let transfer = |what: &str, arguments: &str| {
        let usage = measure::run(
            repository
                .command(&program("belay"), arguments)
                .envs(S3_KEY),
        );
        let (count, millis) = (requests.swap(0, Ordering::SeqCst), usage.wall.as_millis());
        report(
            what,
            format!(
                "{count} requests, {millis} ms, peak memory {:.0} MB",
                usage.peak_megabytes
            ),
        );
    };
    transfer("the first push, with snapshots", "push --snapshots");
    repository.edit();
    transfer("one more step", "push --snapshots");
    repository.git("clone -q . ../other/work");
    transfer("the first pull", "-C ../other/work pull long");
}

/// The bytes that a git remote gets, which are those of the pack that it keeps.
pub fn one_more_step_to_git() {
    let repository = pages::with_steps(STEPS);
    repository.git("clone -q --bare . ../origin.git");
    repository.git("-C ../origin.git config receive.unpackLimit 1");
    repository.git("remote add origin ../origin.git");
    let push = |what: &str| {
        let stored = || megabytes(&repository.path("../origin.git/objects"));
        let before = stored();
        let wall = repository
            .belay("push --remote origin --snapshots --yes")
            .wall;
        report(
            what,
            format!(
                "{:.1} KB with the pack's index, {} ms",
                (stored() - before) * 1e3,
                wall.as_millis()
            ),
        );
    };
    push("the first push, with snapshots");
    repository.edit();
    push("one more step");
}

pub fn team_feed() {
    let with_runs = |runs: usize| {
        let (repository, database) = (crate::control::with_a_check(16, ""), Database::new());
        fs::create_dir(repository.path("../remote")).unwrap();
        add_settings(
            &repository,
            &format!(
                "[remotes.folder]\nurl = '~/remote'\n[team]\nurl = '{}'\npassword_env = 'TEAM'\n",
                database.url()
            ),
        );
        repository.edit();
        repository.belay("start work --goal 'Retry failed uploads'");
        repository.belay("check");
        measure::run(
            repository
                .command(&program("belay"), "push")
                .env("TEAM", PASSWORD),
        );
        // Copies of that run, with the open ones spread evenly among the closed.
        database.sql(&format!(
            "INSERT INTO belay.runs (repository, name, uid, machine, push, pushed_at, listed_until, card)
             SELECT 'repository-' || n % 50, 'work-' || n, uid, machine, push, pushed_at, CASE WHEN n % {} = 1 OR {runs} = {OPEN} THEN listed_until END, card
             FROM belay.runs, generate_series(2, {runs}) AS n; ANALYZE",
            runs / OPEN
        ));
        let feed = repository
            .command(&program("belay"), "next --team --json")
            .env("TEAM", PASSWORD)
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(feed.stdout)
                .unwrap()
                .matches("pushedAt")
                .count(),
            OPEN
        );
        repository
    };
    let (few, many) = (with_runs(OPEN), with_runs(ALL));
    let next = |repository: &Repository| {
        measure::run(
            repository
                .command(&program("belay"), "next --team")
                .env("TEAM", PASSWORD),
        )
        .wall
    };
    let [alone, among] = race(ROUNDS, [&|| next(&few), &|| next(&many)]);
    report(&format!("{OPEN} open runs"), format!("{alone:.1} ms"));
    report(
        &format!("those among {ALL}"),
        format!("{among:.1} ms, {:.2}x", among / alone),
    );
}
