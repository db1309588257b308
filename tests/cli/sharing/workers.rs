//! `drive --team` on several machines.

use std::collections::BTreeSet;
use std::process::Child;

use super::*;
use crate::control::{Factory, SOLVE, signal};

const LEASE: &str = "3s";
/// It leaves its trail, and waits for as long as its machine has the file `stall`.
const AUTHOR: &str = "cat $HOME/name >> trail; touch $HOME/begun-${PWD##*/}; while [ -e $HOME/stall ]; do sleep 0.2; done; echo 42 > answer";

/// Clones of one repository. Each commit made in any of them adds its branch to the hub's `commits`.
fn crew<const N: usize>(shared: &Shared, author: &str, settings: &str) -> [Factory; N] {
    let workers = [(); N].map(|()| Factory::new(author));
    workers[0].commit_settings(settings);
    for (number, worker) in (1..).zip(&workers) {
        if number > 1 {
            worker.at("..").sh(&format!(
                "rm -rf work; git clone -q --no-local {} work",
                workers[0].dir.display()
            ));
        }
        shared.enrol(worker, &format!("m{number}"), LEASE);
        worker.write("../name", format!("m{number}\n"));
        worker.write(
            ".git/hooks/post-commit",
            format!(
                "#!/bin/sh\ngit branch --show-current >> {}\n",
                shared.hub.path("commits").display()
            ),
        );
        worker.sh("chmod +x .git/hooks/post-commit");
    }
    workers
}

/// A failed test shows what it printed, and leaves no process behind.
struct Working {
    child: Child,
    log: PathBuf,
}

impl Drop for Working {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            println!("{}", std::fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

fn start(worker: &Factory, arguments: &str) -> Working {
    let (log, mut command) = (
        worker.path("../log"),
        worker.belay_command(&format!("drive --team {arguments}")),
    );
    let file = std::fs::File::create(&log).unwrap();
    Working {
        child: command
            .env("LOCAL", crate::review::KEY)
            .stderr(file.try_clone().unwrap())
            .stdout(file)
            .spawn()
            .unwrap(),
        log,
    }
}

/// The exit status, and what it printed.
fn finish(mut working: Working) -> (i32, String) {
    (
        working.child.wait().unwrap().code().unwrap(),
        std::fs::read_to_string(&working.log).unwrap(),
    )
}

#[track_caller]
fn work(worker: &Factory, arguments: &str) -> String {
    let (exit, log) = finish(start(worker, arguments));
    assert_eq!(exit, 0, "{log}");
    log
}

fn leased_to(shared: &Shared, machine: &str) -> BTreeSet<String> {
    shared
        .sql(&format!(
            "SELECT name FROM belay.items WHERE machine = '{machine}' AND leased_until > now()"
        ))
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Returns its tasks once each has a pushed step with the trail in it.
fn stalled(shared: &Shared, worker: &Factory, machine: &str) -> BTreeSet<String> {
    let mut tasks = BTreeSet::new();
    wait_until("its authors have stalled", || {
        let has_begun = !worker.sh("ls .. | grep begun- || true").is_empty();
        tasks = if has_begun {
            leased_to(shared, machine)
        } else {
            BTreeSet::new()
        };
        let has_trail = |task: &String| {
            let steps = worker.sh(&format!("belay --run {task} show last:trail 2>&1 || true"));
            let unpushed = "SELECT count(*) FROM tracked JOIN runs ON id = run WHERE slug = ?1 AND entries < (SELECT count(*) FROM journal WHERE run = id)";
            steps.ends_with(machine)
                && worker
                    .database()
                    .query_row(unpushed, [task], |row| row.get::<_, u32>(0))
                    .unwrap()
                    == 0
        };
        !tasks.is_empty() && tasks.iter().all(has_trail)
    });
    tasks
}

#[test]
#[ignore = "needs SeaweedFS and PostgreSQL"]
fn three_workers_finish_thirty_items_while_one_is_killed_and_one_paused() {
    let shared = Shared::s3().with_team();
    let [one, two, three] = crew(&shared, AUTHOR, "[drive]\nat_once = 4\n");
    let tasks = Vec::from_iter((10..40).map(|number| format!("task-{number}")));
    [&one, &two]
        .into_iter()
        .for_each(|worker| worker.write("../stall", ""));

    let killed = start(
        &one,
        &String::from_iter(tasks.iter().map(|task| format!(" --task {task}"))),
    );
    let of_killed = stalled(&shared, &one, "m1");
    let (paused, steady) = (start(&two, ""), start(&three, ""));
    wait_until("all three are there", || {
        shared.sql("SELECT count(*) FROM belay.workers") == "3"
    });
    // The bound is the team's.
    assert_eq!(
        shared.sql("SELECT count(*) FROM belay.items WHERE leased_until > now()"),
        "4"
    );
    drop(killed);

    let of_paused = stalled(&shared, &two, "m2");
    signal(&paused.child, "STOP");
    // Their authors end, and leave a Result for it to apply when it wakes.
    [&one, &two]
        .into_iter()
        .for_each(|worker| _ = worker.sh("rm ../stall"));
    let is_committed = |task: &String| {
        std::fs::read_to_string(shared.hub.path("commits"))
            .is_ok_and(|commits| commits.contains(task))
    };
    wait_until("the third has taken over", || {
        of_paused.iter().all(is_committed)
    });
    signal(&paused.child, "CONT");

    let (ended, log) = (finish(steady), finish(paused));
    assert_eq!((ended.0, log.0), (0, 0), "{}{}", ended.1, log.1);
    assert_has(&log.1, "lost its lease");
    let mut commits = Vec::from_iter(shared.hub.read("commits").lines().map(str::to_owned));
    commits.sort();
    assert_eq!(commits, tasks);
    let feed = three.json("next --team");
    assert_eq!(
        items(&feed["runs"])
            .filter(|run| run["view"]["reason"] == "converged")
            .count(),
        30
    );

    // The machine that gave the tasks gets all of the work.
    work(&one, "");
    for task in &tasks {
        let done = one.at(&format!("../work.tasks/{task}"));
        assert_eq!(
            done.sh("git status --short; git rev-list --count main..; cat answer"),
            "1\n42"
        );
        let trail = done.read("trail");
        assert_eq!(
            (
                trail.contains("m1"),
                trail.contains("m2") || !of_paused.contains(task)
            ),
            (of_killed.contains(task), true),
            "{task}: {trail}"
        );
    }
    one.at("../work.tasks/task-10").sh(
        "belay close --yes; belay verify runs/archive/task-10.json --require bytes,inputs,proof",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_the_database_still_trusts_is_fenced_by_the_remote() {
    let shared = Shared::folder().with_team();
    let [one, two] = crew(&shared, AUTHOR, "");
    change_settings(&one, LEASE, "1h");
    one.write("../stall", "");
    let first = start(&one, "--task go");
    stalled(&shared, &one, "m1");
    signal(&first.child, "STOP");
    // As after a failover to a replica that has missed the second lease.
    shared.sql("CREATE TABLE lagging AS SELECT * FROM belay.items; UPDATE belay.items SET leased_until = '-infinity'");
    work(&two, "");
    shared.sql("DELETE FROM belay.items; INSERT INTO belay.items SELECT * FROM lagging");
    one.sh("rm ../stall");
    signal(&first.child, "CONT");

    let (exit, log) = finish(first);
    assert_eq!(exit, 0, "{log}");
    assert_has(&log, "lost its lease: another machine has pushed go since");
    assert_has(&log, "kept as the run go-aside");
    assert_eq!(
        (
            shared.hub.read("commits"),
            one.task().sh("git rev-parse HEAD")
        ),
        ("go\n".to_owned(), two.task().sh("git rev-parse HEAD"))
    );
    assert_eq!(one.belay("--run go-aside show last:trail"), "m1\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_cost_ceiling_and_a_persons_answer_hold_on_every_machine() {
    let shared = Shared::folder().with_team();
    let author = format!(
        "{}\necho $BELAY_RUN > answer; env > $HOME/seen; result '' ',\"cost_usd\":0.6'",
        crate::control::RESULT
    );
    let [one, two] = crew(&shared, &author, "[drive]\nmax_cost = 1\n");
    assert_eq!(finish(start(&one, "--task go")).0, 1);
    let reason = || two.json("next --team")["runs"][0]["view"]["reason"].take();
    let spent = reason();
    assert_has(text(&spent), "cost");
    assert_lacks(&one.read("../seen"), PASSWORD);

    shared.sql("UPDATE belay.items SET rested = 0");
    work(&two, "");
    assert_eq!(
        (reason(), one.intents(), two.intents()),
        (spent, "implement fix-checks".to_owned(), String::new())
    );

    two.belay("answer go renew_allowance --yes");
    // Only a worker with the lease goes on with it.
    two.set_variable("LOCAL", crate::review::KEY);
    two.error("drive --run go", "usage");
    two.drive("");
    assert_eq!(two.intents(), "");
    two.belay("--run go push");
    one.set_author(SOLVE);
    one.task().write("mine", "an edit that no step has");
    assert_has(&work(&one, ""), "committed");
    assert_eq!(reason(), "converged");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_file_with_a_secret_stays_home_and_the_task_is_left_to_its_machine() {
    let (shared, token) = (
        Shared::folder().with_team(),
        format!("ghp_{}", "a1B2".repeat(9)),
    );
    let [one, two] = crew(&shared, &format!("{SOLVE}; echo {token} > key"), "");
    let (exit, log) = finish(start(&one, "--task go"));
    assert_eq!(exit, 1);
    assert_has(&log, "may be a secret in it: key");
    assert_lacks(&shared.contents(), &token);

    two.sh("git remote remove origin");
    shared.sql("UPDATE belay.items SET rested = 0");
    let (exit, log) = finish(start(&two, ""));
    assert_eq!(exit, 1);
    assert_has(&log, "left to other workers: ");
    assert!(leased_to(&shared, "m2").is_empty());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_is_cut_off_stops_its_author_and_goes_on_once_it_is_back() {
    let shared = Shared::folder().with_team();
    let ([one], database) = (crew(&shared, AUTHOR, ""), shared.database.as_ref().unwrap());
    one.write("../stall", "");
    let worker = start(&one, "--task go");
    stalled(&shared, &one, "m1");
    let (outside, name) = (
        Database {
            name: "postgres".to_owned(),
            port: database.port,
        },
        &database.name,
    );
    outside.sql(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
    outside.sql(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    ));
    wait_until("it has stopped", || {
        one.read("../log").contains("lost its lease")
    });
    one.sh("rm ../stall");
    assert!(!shared.hub.exists("commits"));
    outside.sql(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));

    let (exit, log) = finish(worker);
    assert_eq!(exit, 0, "{log}");
    assert_has(&log, "trying again");
    assert_eq!(
        (one.endings("go"), shared.hub.read("commits")),
        ("interrupted success success".to_owned(), "go\n".to_owned())
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_secret_in_a_commit_message_stays_home() {
    let (shared, token) = (
        Shared::folder().with_team(),
        format!("ghp_{}", "a1B2".repeat(9)),
    );
    let [one] = crew(
        &shared,
        &format!("{SOLVE}; git add .; git commit -qm Fix -m '- call it with {token}'"),
        "",
    );
    assert_has(&work(&one, "--task go"), "converged");
    assert_lacks(&one.sh("git log --all"), &token);
    assert_lacks(&shared.contents(), &token);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_task_that_one_machine_cannot_work_on_is_tried_again_and_stale_answers_are_refused() {
    let shared = Shared::folder().with_team();
    let [one, two] = crew(&shared, SOLVE, "");
    one.set_author("no-such-program");
    assert_eq!(finish(start(&one, "--task go")).0, 1);
    assert_has(&work(&two, ""), "committed");

    one.belay("answer go hold --yes");
    assert_has(&one.error("--run go push", "conflict"), "no answer");
    work(&one, "");
    assert_eq!(one.task().read("answer"), "42\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_examples_of_the_manual_work() {
    let shared = Shared::folder().with_team();
    let [one, two] = crew(&shared, SOLVE, "");
    one.set_variable("LOCAL", crate::review::KEY);
    one.sh("belay start add-retry; echo 42 > answer");
    let there = format!("HOME={0}/..; cd {0}; belay pull", two.dir.display());
    crate::manual::run_examples("teams.md", &one, &[("belay pull", &there)]);
    assert_eq!(
        two.sh("cat ../add-retry/answer ../work.tasks/*/answer"),
        "42\n42\n42"
    );
}
