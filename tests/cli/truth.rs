//! `resume` says what really happened.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Takes a step between two scripts. Reading must leave the verdict as it is.
fn resume_after(before: &str, after: &str) -> (Sandbox, Value) {
    let repo = Sandbox::repo();
    repo.sh(&format!("{before}\nbelay checkpoint\n{after}"));
    let resume = repo.json("resume");
    assert_eq!(repo.json("status")["drift"], resume["drift"]);
    (repo, resume)
}

#[track_caller]
fn assert_diverges(before: &str, after: &str, reason: &str) {
    let (_, resume) = resume_after(before, after);
    let reasons = resume["reasons"].as_array().unwrap();
    assert!(reasons.contains(&json!(reason)), "{after}: {resume:#}");
    assert_eq!(resume["drift"], "diverged");
    assert_eq!(resume["action"], "sync");
}

#[test]
fn touching_or_staging_a_file_is_no_drift() {
    let (_, resume) = resume_after("echo x > a; echo n > n", "touch a b n; git add .");
    assert_eq!(resume["drift"], "clean");
    assert_eq!(resume["action"], "resume");
}

#[test]
fn edits_that_git_status_cannot_tell_apart_diverge() {
    let same_stamp = "touch -r a ../t; echo y > a; touch -r ../t a";
    for (before, after) in [
        ("echo 1 > new", "echo 2 > new"),
        ("echo 1 > a; git add a", "echo 2 > a; git add a"),
        ("echo x > a", same_stamp),
        ("", same_stamp),
        ("git update-index --assume-unchanged a", "echo y > a"),
        ("", "chmod +x a"),
        ("yes a-line-of-text | head -c 5000000 > a", "echo y >> a"),
    ] {
        assert_diverges(before, after, "files_changed");
    }
}

#[test]
fn rewritten_history_diverges_with_the_reason() {
    let (commit, amend) = (
        "echo 1 > a; git commit -qam 1",
        "git commit -q --amend -m 2",
    );
    assert_diverges(
        commit,
        &format!("echo 2 > a; git add a; {amend}"),
        "history_rewritten",
    );
    assert_diverges(commit, "git reset -q --hard HEAD~", "history_rewritten");
    let prune = "git reflog expire --expire=now --all; git gc -q --prune=now";
    assert_diverges(commit, &format!("{amend}; {prune}"), "history_unknown");
    let reworked = format!("echo 2 > a; git add a; {amend}; {prune}");
    assert_diverges(commit, &reworked, "history_unknown");
}

#[test]
fn work_is_lost_only_when_it_is_back_to_its_old_content() {
    assert_diverges("echo 1 > a", "git checkout -q a", "work_lost");
    assert_diverges("echo 1 > new", "git clean -qfdx", "work_lost");
    assert_diverges(
        "echo 1 > a; echo 1 > b",
        "git commit -qm b b; git stash -q",
        "work_lost",
    );
    let (_, edited) = resume_after("echo 1 > a", "echo 2 > a");
    assert_eq!(edited["reasons"], json!(["files_changed"]));
    assert_eq!(edited["changed"], json!(["a"]));
}

#[test]
fn a_detached_head_a_merge_and_a_missing_plan_diverge() {
    assert_diverges("", "git checkout -q --detach", "detached");
    let sides = "git checkout -qb x; echo x > a; git commit -qam x
        git checkout -q main; echo m > a; git commit -qam m";
    assert_diverges(sides, "git merge x || true", "operation_in_progress");
    let plan = "echo plan > .git/info/exclude; echo p > plan; belay attach plan --type plan";
    assert_diverges(plan, "rm plan", "artifact_missing");
}

#[test]
fn committing_the_checkpointed_work_advances() {
    for after in [
        "git add -A; git commit -qm all",
        "git commit -qm part a",
        "git add -A; git commit -qm all; echo 2 > a; git commit -qam more",
        "git checkout -qb feature",
    ] {
        let (_, resume) = resume_after("echo 1 > a; echo n > n; rm b", after);
        assert_eq!(resume["drift"], "advanced", "{after}");
        assert_eq!(resume["action"], "resume");
    }
    assert_diverges(
        "echo 1 > a",
        "git commit -qam a; echo 2 > b",
        "files_changed",
    );
}

#[test]
fn a_removed_repository_is_never_clean() {
    for afterwards in ["", "git init -q"] {
        let repo = Sandbox::repo();
        repo.sh(&format!("belay checkpoint; rm -rf .git; {afterwards}"));
        let flags = rustix::fs::XattrFlags::empty();
        if rustix::fs::setxattr(&repo.dir, "user.probe", b"1", flags).is_err() {
            repo.error("resume", "no_run");
            continue;
        }
        for command in ["resume", "status"] {
            assert_eq!(repo.json(command)["reasons"], json!(["repository_missing"]));
        }
        repo.step();
        assert!(repo.belay("resume").contains("repository is gone"));
    }
}

#[test]
fn the_brief_has_the_latest_narrative_however_many_anchors_follow() {
    let repo = Sandbox::repo();
    repo.belay("checkpoint --goal plan-A --next step-A --risk risk-A");
    repo.belay("checkpoint --goal plan-B --next step-B");
    repo.sh("belay note dead-end; echo 1 > a; belay checkpoint; belay checkpoint");
    let brief = repo.belay("resume");
    for part in ["plan-B", "step-B", "a (modified)", "dead-end"] {
        assert!(brief.contains(part), "{brief}");
    }
    assert!(!brief.contains("-A"), "{brief}");
    repo.belay("start main --goal plan-C");
    let brief = repo.belay("resume");
    assert!(brief.contains("plan-C") && !brief.contains("-B"), "{brief}");
}

#[test]
fn the_brief_stays_short_whatever_it_is_given() {
    let (repo, long) = (Sandbox::repo(), "漢x".repeat(700));
    let risks = format!("--risk {long} ").repeat(15);
    repo.belay(&format!("checkpoint --goal {long} --next {long} {risks}"));
    repo.sh(&format!(
        "belay note {long}; belay run -- false {long} || true"
    ));
    (0..300).for_each(|n| repo.write(format!("{}{n}", "f".repeat(200)), "x"));
    let brief = repo.belay("resume");
    assert!(brief.len() < 5000 && brief.contains("300 files"), "{brief}");
}

#[test]
fn every_divergence_stays_in_the_brief_until_the_next_narrative() {
    let (repo, _) = resume_after("echo 1 > a", "git checkout -q a");
    repo.sh("belay run -- true; echo 1 > b; belay run -- true");
    let brief = repo.belay("resume");
    for part in ["changes were discarded", "files changed"] {
        assert!(brief.contains(part), "{brief}");
    }
    repo.belay("checkpoint --goal g --next n");
    assert!(!repo.belay("resume").contains("diverged"));
}

#[test]
fn an_unsure_sync_gates_until_a_person_resolves_it() {
    let (repo, _) = resume_after("", "echo 1 > a");
    let action_after = |arguments: &str| {
        repo.belay(&format!("checkpoint --trigger {arguments}"));
        repo.json("resume")["action"].clone()
    };
    assert_eq!(action_after("resume-sync --confidence 0.6"), "resume");
    assert_eq!(action_after("resume-sync --confidence 0.59"), "gate");
    assert_eq!(action_after("resume-sync --confidence 1"), "gate");
    repo.sh("! belay run -- belay checkpoint --trigger gate-resolution");
    assert_eq!(action_after("manual"), "gate");
    assert_eq!(action_after("gate-resolution"), "resume");
    repo.write("belay.toml", "[resume]\ngate_below = 0.9");
    assert_eq!(action_after("resume-sync --confidence 0.8"), "gate");
}

#[test]
fn looking_writes_nothing() {
    let repo = Sandbox::repo();
    let state = || repo.sh("find . -type f ! -name '*-shm' -exec cksum {} + | sort");
    repo.error("resume", "no_run");
    assert!(!repo.exists(".git/belay"));
    repo.sh("belay checkpoint; echo 1 > a; yes | head -c 2000000 > big");
    let before = state();
    repo.sh("for c in resume status diff log list show; do belay $c >/dev/null; done");
    assert_eq!(state(), before);
}
