//! Which run a command is about, and when a run is open.

use crate::support::Sandbox;

/// The run that a step goes to after `script`.
fn run_after(repo: &Sandbox, script: &str) -> String {
    repo.sh(script);
    repo.json("checkpoint")["featureCode"]
        .as_str()
        .unwrap()
        .to_owned()
}

pub fn age_steps(repo: &Sandbox, hours: i64) {
    let then = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
    let sql = "UPDATE journal SET body = json_set(body, '$.checkpoint.fingerprint.capturedAt', ?)
               WHERE kind = 'step'";
    repo.database().execute(sql, [then.to_string()]).unwrap();
}

#[test]
fn a_run_is_named_from_its_branch_and_stays_with_it() {
    let repo = Sandbox::repo();
    assert_eq!(
        run_after(&repo, "git checkout -qb Feat/Retry"),
        "feat-retry"
    );
    assert_eq!(run_after(&repo, "git checkout -q main"), "main");
    assert_eq!(run_after(&repo, "git checkout -q Feat/Retry"), "feat-retry");
    assert_eq!(run_after(&repo, "git checkout -q --detach"), "feat-retry");
}

#[test]
fn a_run_moves_to_a_branch_created_from_it_or_renamed() {
    let repo = Sandbox::repo();
    assert_eq!(
        run_after(&repo, "belay start job; git switch -qc one"),
        "job"
    );
    assert_eq!(
        run_after(&repo, "git switch -qc two; git switch -qc three"),
        "job"
    );
    assert_eq!(run_after(&repo, "git branch -m four"), "job");
    assert_eq!(run_after(&repo, "git switch -q main"), "main");
}

#[test]
fn each_worktree_has_its_own_run_in_one_store() {
    let repo = Sandbox::repo();
    repo.sh("belay start here; git worktree add -q ../linked");
    let linked = repo.at("../linked");
    assert_eq!(run_after(&linked, ""), "linked");
    linked.error("--run here checkpoint", "run_elsewhere");
    assert_eq!(repo.json("list").as_array().unwrap().len(), 2);
    assert_eq!(run_after(&repo, ""), "here");
}

#[test]
fn start_opens_switches_and_reopens() {
    let repo = Sandbox::repo();
    let start = |slug| repo.json(&format!("start {slug}"))["outcome"].clone();
    assert_eq!(["a", "b", "a"].map(start), ["opened", "opened", "switched"]);
    assert_eq!(run_after(&repo, "belay close -y"), "main");
    assert_eq!(start("a"), "reopened");
    assert_eq!(repo.json("status")["state"], "open");
}

#[test]
fn a_merged_run_is_parked() {
    for merge in [
        "git merge -q job",
        "git merge -q --squash job; git commit -qm squash",
    ] {
        let repo = Sandbox::repo();
        repo.sh(
            "git switch -qc job; belay checkpoint; echo 1 > a; git commit -qam 1; belay checkpoint",
        );
        assert_eq!(repo.json("status")["state"], "open");
        repo.sh(&format!("git switch -q main; {merge}; git branch -D job"));
        assert_eq!(repo.json("list")[0]["state"], "parked");
    }
}

#[test]
fn a_run_idle_for_a_week_is_parked_and_resume_still_shows_it() {
    let repo = Sandbox::repo();
    repo.belay("start job --goal retries");
    age_steps(&repo, 8 * 24);
    let brief = repo.belay("resume");
    assert!(brief.contains("parked") && brief.contains("retries"));
    repo.step();
    assert_eq!(repo.json("status")["state"], "open");
}

#[test]
fn hours_later_only_a_clean_default_branch_gets_a_new_run() {
    for (script, run) in [
        ("", "main"),
        ("echo 1 > a", "job"),
        ("git switch -qc x", "job"),
    ] {
        let repo = Sandbox::repo();
        repo.sh(&format!("{script}\nbelay start job"));
        age_steps(&repo, 5);
        assert_eq!(repo.json("run -- true")["run"], run);
    }
}

#[test]
fn a_run_that_is_named_is_judged_by_its_own_files() {
    let repo = crate::checks::declaring("test ! -e broken", "");
    repo.sh("belay check; belay fork 1 ../bad; touch ../bad/broken; ! belay -C ../bad check");
    let assert_failing = |run: &str| {
        for command in ["status", "resume"] {
            let document = repo.json(&format!("--run {run} {command}"));
            assert_eq!(document["checks"][0]["state"], "failed", "{command}");
        }
        for command in ["log", "show test"] {
            assert!(
                !repo
                    .belay(&format!("--run {run} {command}"))
                    .contains("passed"),
                "{command}"
            );
        }
        let changed = repo.json(&format!("--run {run} diff"))["changed"].take();
        assert_eq!(changed[0]["path"], "broken");
        repo.error(&format!("--run {run} verify"), "run_elsewhere");
    };
    assert_failing("bad");
    assert_eq!(repo.json("--run bad status")["drift"], "clean");
    repo.sh("rm -r ../bad");
    assert_failing("bad");
    repo.sh("git switch -qc side; belay start side; touch broken; git add .; git commit -qm side; fails belay check; git switch -q main");
    assert_failing("side");
    repo.sh("git switch -qc moved; belay start moved; belay check; touch broken; git add .; git commit -qm later; git switch -q main");
    assert_ne!(
        repo.json("--run moved status")["checks"][0]["state"],
        "passed"
    );
}

#[test]
fn a_second_run_is_refused_wherever_it_is_named() {
    let repo = Sandbox::repo();
    repo.step();
    for command in [
        "run --name x -- touch ran",
        "start x",
        "drive --task x",
        "export passes",
    ] {
        repo.error(&format!("--run main {command}"), "usage");
    }
    assert!(!repo.exists("ran"));
}

#[test]
fn a_step_or_a_check_may_be_named_like_a_run_of_a_role() {
    let repo = crate::checks::declaring("true", "[checks.r_lint]\nrun = 'echo tidy'");
    repo.sh("belay checkpoint --id r_one; belay check");
    assert_eq!(repo.json("show r_one")["checkpoint"]["id"], "r_one");
    assert_eq!(
        repo.belay("show r_one:belay.toml"),
        repo.belay("show 1:belay.toml")
    );
    assert!(repo.belay("show r_lint").contains("tidy"));
    repo.error("show r_none", "unknown_run");
}

#[test]
fn a_named_run_is_not_moved_to_this_branch_and_the_advice_leads_to_it() {
    let repo = crate::checks::declaring("test ! -e broken", "").without_agents();
    repo.sh("git switch -qc side; belay start side; touch broken; belay checkpoint; git add .; git commit -qm side; git switch -q main");
    for command in [
        "check",
        "check -- true",
        "checkpoint",
        "bisect test",
        "rewind 2 --yes",
        "run -- true",
        "close --yes",
    ] {
        repo.error(&format!("--run side {command}"), "run_elsewhere");
    }
    assert_eq!(repo.json("--run side status")["step"], 2);
    let assert_advice = |run: &str, way: &str| {
        for command in ["status", "resume"] {
            let printed = repo.belay(&format!("--run {run} {command}"));
            assert!(
                printed.contains(way) && !printed.contains("rewind"),
                "{printed}"
            );
        }
    };
    assert_advice("side", "git switch side");
    repo.sh("belay start one; belay start two; belay fork 1 ../three");
    assert_advice("one", "belay start one");
    assert_advice("three", "cd /");
    repo.sh("rm -r ../three");
    assert_advice("three", "belay --run three fork last DIR");
    assert!(!repo.belay("--run two status").contains("there"));
}

#[test]
fn a_named_run_stays_on_its_branch_when_its_program_leaves() {
    for (command, command_words) in [("run", "after git"), ("check", "git switch")] {
        let repo = Sandbox::repo();
        repo.sh(
            "git switch -qc side; belay start side; touch mine; git add .; git commit -qm side",
        );
        repo.sh(&format!(
            "belay --run side {command} -- git switch -q main || :"
        ));
        assert_eq!(repo.json("--run side status")["branch"], "side");
        assert!(repo.belay("--run side log").contains(command_words));
        repo.sh("git switch -q side");
        assert_eq!(repo.json("status")["run"], "side");
    }
}

#[test]
fn a_run_comes_back_to_its_first_branch_with_its_commits() {
    let repo = Sandbox::repo();
    repo.sh("git switch -qc side; belay start work; git switch -qc try; touch new; git add .; git commit -qm new");
    repo.sh("sleep 1; belay checkpoint; git switch -q side");
    assert!(repo.json("status")["run"].is_null());
    repo.sh("git switch -q main; belay start other; git switch -q side; git merge -q try");
    assert_eq!(repo.json("checkpoint")["featureCode"], "work");
}

#[test]
fn a_run_does_not_come_back_without_its_work_or_to_a_namesake() {
    for leave in [
        "git add .; git commit -qm new; git switch -q side",
        "git stash -qu; git switch -q side",
        "git clean -fq; belay checkpoint; git switch -q main; git branch -qD side; git switch -qc side",
    ] {
        let repo = Sandbox::repo();
        repo.sh("git switch -qc side; belay start work; git switch -qc try; touch new; sleep 1; belay checkpoint");
        repo.sh(leave);
        assert!(repo.json("status")["run"].is_null(), "{leave}");
    }
}
