//! `belay close`.

use serde_json::{Value, json};

use crate::support::{Sandbox, wait_until};
use crate::verify::{BUNDLE, CARRIED, assert_verdict, declaring, edit_stored};

/// The run `work`, on a feature branch, with its work committed.
fn finished() -> Sandbox {
    let repo = Sandbox::repo();
    repo.sh("git checkout -qb feature; belay start work --ticket acme/app#12 --epic 3");
    repo.sh("echo 1 > a; git commit -qam work");
    repo
}

fn bundle(repo: &Sandbox) -> Value {
    serde_json::from_str(&repo.sh(&format!("git show HEAD:{BUNDLE}"))).unwrap()
}

fn set_hook(repo: &Sandbox, script: &str) {
    repo.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{script}\n"));
    repo.sh("chmod +x .git/hooks/pre-commit");
}

#[test]
fn the_bundle_describes_the_run_and_is_committed_alone() {
    let repo = finished();
    repo.sh(
        "belay note one; belay note two; : > ~/out; belay attach ~/out --type analysis --by Tool",
    );
    let [head, tree, base] =
        ["HEAD", "HEAD^{tree}", "main"].map(|r| repo.sh(&format!("git rev-parse {r}")));
    repo.belay("close --yes");

    let bundle = bundle(&repo);
    let (meta, attached) = (&bundle["meta"], &bundle["index"]["artifacts"][1]);
    assert_eq!(bundle["working_notes"], "one\n\ntwo\n");
    assert_eq!(
        meta["ticket"],
        json!({"owner": "acme", "repo": "app", "number": 12})
    );
    assert_eq!(meta["parent_epic"]["number"], 3);
    assert_eq!(meta["close_commit_sha"], head);
    assert_eq!(meta["context"]["belay"]["tree"], tree);
    assert_eq!(meta["context"]["belay"]["base"], base);
    assert_eq!(attached["path"], "runs/work/out");
    assert!(
        attached["sha"]
            .as_str()
            .unwrap()
            .contains("e3b0c44298fc1c14")
    );
    assert!(!bundle.to_string().contains("belay-test-"));
    assert_eq!(
        repo.sh("git show --name-only --format=; git status -s"),
        BUNDLE
    );
    repo.error("close --yes", "already_closed");
}

#[test]
fn outside_attachments_with_one_name_all_reach_the_index() {
    let repo = finished();
    repo.sh(
        "mkdir ~/x ~/y; belay note n; echo 1 > ~/x/r; echo 2 > ~/y/r; : > ~/working-notes.md
        for f in x/r y/r x/r working-notes.md; do belay attach ~/$f --type other; done",
    );
    let closed = repo.json("close --yes");
    let artifacts = closed["bundle"]["index"]["artifacts"].as_array().unwrap();
    let paths: Vec<_> = artifacts
        .iter()
        .map(|a| a["path"].as_str().unwrap())
        .collect();
    let names = ["working-notes.md", "2/r", "r", "2/working-notes.md"];
    assert_eq!(paths, names.map(|name| format!("runs/work/{name}")));
}

#[test]
fn uncommitted_work_is_refused_even_with_force() {
    for work in [
        "echo 2 > b",
        "rm b",
        "echo 2 > bb",
        "echo 2 > b; git add b; echo b > b",
    ] {
        let repo = finished();
        repo.sh(work);
        assert!(repo.error("close -y --force", "uncommitted").ends_with('b'));
        assert!(!repo.exists("runs"));
    }
    finished().error("close", "confirmation_required");
}

#[test]
fn a_rejected_commit_leaves_the_run_open_and_nothing_staged() {
    let repo = finished();
    set_hook(&repo, "echo not today; exit 1");
    assert!(repo.error("close -y", "git_failed").contains("not today"));
    assert_eq!(repo.sh("git status -s"), "");
    assert_eq!(repo.json("status")["state"], "open");
    set_hook(&repo, "belay checkpoint");
    repo.belay("close -y");
    assert_eq!(repo.json("status")["state"], "closed");
}

#[test]
fn a_kill_during_the_commit_leaves_the_run_closed_whole_or_open() {
    for (verdict, state) in [(0, "closed"), (1, "open")] {
        let repo = finished();
        set_hook(
            &repo,
            &format!("exec > /dev/null 2>&1; kill -9 $(cat ~/pid); exit {verdict}"),
        );
        repo.sh("fails sh -c 'echo $$ > ~/pid; exec belay close -y'");
        wait_until("git ends", || !repo.exists(".git/index.lock"));
        assert_eq!(repo.json("status")["state"], state);
        assert_eq!(repo.sh("git diff --cached --name-only"), "");
        repo.sh("rm .git/hooks/pre-commit");
        if state == "open" {
            wait_until("the bundle is unstaged", || {
                repo.sh("git ls-files runs").is_empty()
            });
            repo.sh("echo 2 > a; git commit -q --amend -m other a
                git reflog expire --expire=now --all; git gc -q --prune=now");
            repo.belay("close -y");
        }
        assert_eq!(bundle(&repo)["meta"]["slug"], "work");
    }
}

#[test]
fn no_commit_writes_the_bundle_and_a_second_close_commits_it() {
    let repo = finished();
    assert_eq!(repo.json("close -y --no-commit")["commit"], Value::Null);
    assert_eq!(repo.sh("git status -suall"), format!("?? {BUNDLE}"));
    assert_eq!(
        repo.json("close -y")["commit"],
        repo.sh("git rev-parse HEAD")
    );
}

#[test]
fn an_ignored_runs_folder_still_gets_its_bundle() {
    let repo = finished();
    repo.sh("echo runs/ > .gitignore; git add .; git commit -qm ignore; belay close -y");
    assert_eq!(bundle(&repo)["meta"]["slug"], "work");
}

#[test]
fn another_runs_bundle_is_never_overwritten() {
    let repo = finished();
    repo.write(BUNDLE, "{}");
    repo.error("close -y", "bundle_exists");
    repo.sh(&format!("git add .; git commit -qm theirs; rm {BUNDLE}"));
    repo.error("close -y", "bundle_exists");
    repo.write("runs/archive/taken.json", "{}");
    repo.error("start taken", "bundle_exists");
    assert_eq!(bundle(&repo), json!({}));
}

#[test]
fn new_edits_reopen_the_run_and_the_next_close_replaces_its_bundle() {
    let repo = finished();
    repo.sh("belay close -y; belay checkpoint");
    assert_eq!(repo.json("status")["state"], "closed");
    let first = bundle(&repo);
    repo.sh("echo 2 > a; belay checkpoint; git commit -qam more");
    assert_eq!(repo.json("status")["state"], "open");
    set_hook(&repo, "exit 1");
    repo.error("close -y", "git_failed");
    assert_eq!(repo.sh("git status -s; rm .git/hooks/pre-commit"), "");
    repo.belay("close -y");
    let tree = |bundle: &Value| bundle["meta"]["context"]["belay"]["tree"].clone();
    assert_ne!(tree(&bundle(&repo)), tree(&first));
}

#[test]
fn a_run_is_not_closed_on_a_branch_that_lacks_its_work() {
    let repo = finished();
    repo.sh("git switch -q main");
    repo.error("--run work close -y", "run_elsewhere");
    repo.sh(
        "git switch -q feature; belay checkpoint; git switch -qc next; belay --run work close -y",
    );
    assert_eq!(bundle(&repo)["meta"]["branch"], "next");
}

#[test]
fn what_a_hook_slips_into_the_commit_is_named() {
    let repo = finished();
    set_hook(&repo, "echo z > z; git add z");
    assert_eq!(repo.json("close -y")["alsoCommitted"], json!(["z"]));
}

#[test]
fn a_check_that_is_not_green_stops_close_and_forcing_it_fails_verify() {
    for (history, said, finding) in [
        (":", "never run", "no_receipt"),
        (": > ~/broken; ! belay check", "failed", "check_failed"),
        (
            "belay check; echo 2 > b; git commit -qam more",
            "stale",
            "stale",
        ),
        (
            ": > ~/broken; belay check || rm ~/broken; belay check || :",
            "flaky",
            "check_failed",
        ),
    ] {
        let repo = declaring("test ! -e ~/broken");
        repo.sh(history);
        let refusal = repo.refusal("close", "checks_not_passing");
        assert!(refusal.contains(said), "{refusal}");
        repo.belay("close -y --force");
        assert_eq!(bundle(&repo)["meta"]["context"]["belay"]["forced"], true);
        let report = assert_verdict(&repo, BUNDLE, finding);
        assert!(report["remarks"].to_string().contains("--force"));
    }
}

#[test]
fn a_forced_bundle_is_replaced_once_the_checks_pass() {
    let repo = declaring("true");
    repo.sh("belay close -y --force; belay check; belay close -y");
    assert_eq!(bundle(&repo)["meta"]["context"]["belay"]["forced"], false);
    assert_verdict(&repo, BUNDLE, "ok");
}

#[test]
fn signed_receipts_are_carried_without_output_or_local_paths() {
    let repo = declaring("pwd; echo printed | tr a-z A-Z");
    let receipt = repo.json("check")[0].take();
    repo.belay("close -y");
    let bundle = bundle(&repo);
    let (carried, text) = (bundle.pointer(CARRIED).unwrap(), bundle.to_string());
    assert_eq!(carried["receipt"]["runId"], receipt["runId"]);
    assert!(carried["envelope"]["signatures"][0]["sig"].is_string());
    assert!(!text.contains("PRINTED") && !text.contains("belay-test-"));
}

#[test]
fn a_damaged_receipt_is_not_carried() {
    for (run, path, value) in [
        ("false", "$.summary.outcome", "passed"),
        ("true", "$.receipt.savedAt", "2001-01-01T00:00:00Z"),
        ("true", "$.receipt.result.results[0].status", "failed"),
    ] {
        let repo = declaring(run);
        repo.sh("belay check || :");
        edit_stored(&repo, path, json!(value));
        let said = repo.sh("! belay close -y --force 2>&1");
        assert!(said.contains("run:") && !repo.exists("runs"), "{said}");
    }
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_disk_that_fills_up_after_the_commit_leaves_the_run_closed_and_says_so() {
    let folder = Sandbox::plain();
    folder.write(
        "../script",
        "mount -t tmpfs -o size=8m none ~/work; cd ~/work; git init -q
        echo a > a; git add .; git commit -qm base; belay start work > /dev/null
        echo 'cat /dev/zero > .git/filler || true' > .git/hooks/post-commit
        chmod +x .git/hooks/post-commit
        belay close --yes; rm .git/filler; git log -1 --format=%s; belay --json status",
    );
    let said = folder.sh("unshare -rm sh -e ../script");
    for words in [
        "Closed work: committed",
        "last step was not stored",
        "Close run work",
        "\"closed\"",
    ] {
        assert!(said.contains(words), "no `{words}` in:\n{said}");
    }
}
