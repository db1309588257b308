//! `drive --once` in jobs that each start with an empty store.

use super::*;

on_each_forge!(jobs_take_an_issue_to_its_merge);

fn job(served: &Served) -> Driven {
    served.start_afresh();
    served.drive("--once")
}

fn jobs_take_an_issue_to_its_merge(kind: Kind) {
    let served = Served::with_issue(kind, TWO_TRIES);
    if kind == Kind::Github {
        served.act_as("github-actions[bot]");
    }
    job(&served);
    assert_eq!(served.intents(), "implement");
    job(&served);
    assert_eq!(served.intents(), "implement fix-findings");
    assert_has(&served.read("../prompts"), "It has a bug.");
    assert_eq!(job(&served).ending(), (0, "awaiting_merge"));
    assert_eq!(served.verdicts(2), ["FAIL", "PASS"]);

    let calls = served.models.calls().len();
    served.rig.requests();
    assert_eq!(job(&served).ending(), (0, "awaiting_merge"));
    assert_eq!(
        (served.models.calls().len(), served.rig.writes().len()),
        (calls, 0)
    );
    served.rig.comment(
        "maintainer",
        2,
        &format!("/belay merge {}", served.head("belay/issue-1")),
    );
    job(&served);
    assert!(served.rig.is_merged(2));
}

#[test]
fn rounds_are_counted_across_jobs_and_only_a_person_renews_them() {
    let served = Served::with_issue(Kind::Github, "echo 42 bug >> answer");
    (0..6).for_each(|_| _ = job(&served));
    assert_eq!(job(&served).ending(), (0, "max_rounds"));
    assert_eq!(served.intents(), "implement fix-findings fix-findings");
    assert_has(&served.told(2), "/belay renew_allowance");

    served.set_author(SOLVE);
    served.rig.comment("outsider", 2, "/belay renew_allowance");
    assert_eq!(job(&served).ending(), (0, "max_rounds"));
    served
        .rig
        .comment("maintainer", 2, "/belay renew_allowance");
    job(&served);
    assert_eq!(job(&served).ending(), (0, "awaiting_merge"));
}

#[test]
fn so_are_failed_attempts() {
    let served = Served::with_issue(Kind::Github, "exit 1");
    (0..4).for_each(|_| _ = job(&served));
    assert_eq!(job(&served).ending(), (0, "attempts_exhausted"));
    assert_eq!(served.intents(), "implement implement implement");
}

#[test]
fn and_runs_whose_job_was_killed() {
    let served = Served::with_issue(Kind::Github, "touch $HOME/began; sleep 600");
    served.publish_settings("[drive]\nruns = 2\n");
    for _ in 0..2 {
        served.start_afresh();
        let mut driver = served.start_until("--once", "began");
        driver.kill().unwrap();
        driver.wait().unwrap();
        served.sh("rm ../began");
    }
    assert_eq!(job(&served).ending(), (0, "run_ceiling"));
    assert_eq!(served.intents(), "implement implement");
}

#[test]
fn and_so_is_cost() {
    let served = Served::with_issue(Kind::Github, "echo 42 bug >> answer");
    (0..2).for_each(|_| _ = job(&served));
    let spent = served.item(2)["cost_usd"].as_f64().unwrap();
    served.publish_settings(&format!("[drive]\nmax_cost = {spent}\n"));
    let calls = served.models.calls().len();
    assert_eq!(job(&served).ending(), (0, "cost_ceiling"));
    assert_eq!(served.models.calls().len(), calls);
}

#[test]
fn a_shallow_checkout_will_do() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    let (origin, url) = (
        served.sh("git remote get-url origin"),
        served.rig.git_url("maintainer"),
    );
    served.at("..").sh(&format!(
        "rm -rf work; git init -q work; cd work; git remote add origin {origin}
        git fetch -q --depth 1 {url} main:refs/remotes/origin/main; git checkout -qB main origin/main"
    ));
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
}

#[test]
fn work_that_cannot_be_pushed_is_counted_and_said() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.rig.spoil(
        |request| request.target.ends_with("git-receive-pack"),
        Response::error(403, ""),
    );
    assert_eq!(job(&served).ending(), (1, "permission_missing"));
    assert_has_all(&served.told(1), &["cannot go on", "403"]);
    assert_eq!(served.rig.labels(1), ["belay", NEEDS_YOU]);
    (0..4).for_each(|_| _ = job(&served));
    assert!(
        served.lines_of("intents").len() <= 3,
        "{}",
        served.intents()
    );
    assert_eq!(job(&served).feed["items"][0]["attention"], "needs_you");
}

#[test]
fn the_documented_workflow_gives_codex_its_key_and_its_sandbox() {
    let page = include_str!("../../../docs/forges.md");
    let (_, workflow) = page.split_once("```yaml").unwrap();
    assert_has_all(
        workflow.split_once("```").unwrap().0,
        &[
            "CODEX_API_KEY: ${{ secrets.",
            "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
            "actions: read",
        ],
    );
}
