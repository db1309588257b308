//! `resume` on imported checkpoints, by their own recipe.

use serde_json::{Value, json};

use super::documents::{anchor, narrative, with};
use crate::checks::assert_has;
use crate::support::Sandbox;

/// The drift, or for `diverged` its reasons.
#[track_caller]
fn drift(repo: &Sandbox) -> String {
    let resume = repo.json("resume");
    let reasons: Vec<String> = serde_json::from_value(resume["reasons"].clone()).unwrap();
    let is_diverged = resume["drift"] == "diverged";
    assert_eq!(
        resume["action"],
        if is_diverged { "sync" } else { "resume" }
    );
    assert_eq!(is_diverged, !reasons.is_empty());
    match is_diverged {
        true => reasons.join(" "),
        false => resume["drift"].as_str().unwrap().to_owned(),
    }
}

#[test]
fn each_way_of_moving_is_told_apart() {
    let dirty = "echo 2 > a; echo é > 'né w'; echo 3 > b; git add b";
    for (before, after, expected) in [
        ("", "", "clean"),
        (dirty, "touch a b", "clean"),
        ("git checkout -q --detach", "", "clean"),
        ("", "echo 2 > a; git commit -qam more", "advanced"),
        ("", "git checkout -qb other", "advanced"),
        (dirty, "git add .; git commit -qm work", "advanced"),
        ("", "echo 2 > a", "files_changed"),
        (dirty, "echo 4 > a", "files_changed"),
        ("", "git commit -q --amend -m other", "history_rewritten"),
        (
            "",
            "git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now",
            "history_unknown",
        ),
        ("echo 2 > a", "git checkout -q a", "work_lost"),
        (
            "echo 2 > a",
            "git checkout -q a; git commit -q --allow-empty -m none",
            "work_lost",
        ),
        ("", "git checkout -q --detach", "detached"),
        (
            "git checkout -qb side; echo 2 > b; git commit -qam side; git checkout -q main",
            "git merge -q --no-ff --no-commit side",
            "files_changed operation_in_progress",
        ),
        (
            "git config status.showUntrackedFiles no",
            "echo new > n",
            "files_changed",
        ),
        (
            "git update-index --assume-unchanged a",
            "echo hidden > a",
            "files_changed",
        ),
    ] {
        let repo = Sandbox::repo();
        repo.sh(before);
        repo.import(&[anchor(&repo, "c")]);
        repo.sh(after);
        assert_eq!(drift(&repo), expected, "`{before}`, then `{after}`");
    }
}

#[test]
fn what_cannot_be_known_is_never_clean() {
    let nowhere = json!({ "head": null, "branch": null, "dirty": false, "dirtyHash": null });
    for edit in [
        ("/fingerprint/git", nowhere.clone()),
        ("/fingerprint/git/dirty", json!(true)),
        ("/fingerprint/git/dirtyHash", json!("of another recipe")),
    ] {
        let repo = Sandbox::repo();
        repo.import(&[with(anchor(&repo, "c"), [edit])]);
        assert_eq!(repo.json("resume")["drift"], "diverged");
    }
    let (checkpoint, folder) = (anchor(&Sandbox::repo(), "c"), Sandbox::plain());
    folder.import(std::slice::from_ref(&checkpoint));
    assert_eq!(drift(&folder), "repository_missing");
    folder.import(&[with(checkpoint, [("/fingerprint/git", nowhere)])]);
    assert_eq!(drift(&folder), "history_unknown");
}

#[test]
fn the_brief_says_what_the_recipe_cannot_see() {
    let repo = Sandbox::repo();
    repo.sh("echo 1 > new");
    repo.import(&[anchor(&repo, "c")]);
    assert_has(&repo.belay("resume"), "untracked or staged");
}

#[test]
fn it_leaves_the_index_alone_and_fails_on_a_corrupt_one() {
    let repo = Sandbox::repo();
    repo.sh("echo 2 > a");
    repo.import(&[anchor(&repo, "c")]);
    let index = "cksum .git/index; ls -i .git/index";
    let before = repo.sh(&format!("touch -t 200101010000 b; {index}"));
    assert_eq!(drift(&repo), "clean");
    assert_eq!(repo.sh(index), before);
    repo.write(".git/index", "torn");
    assert!(repo.denied("resume")["error"].is_object());
}

#[test]
fn artifacts_of_another_checkout_are_sought_in_this_one() {
    let first = Sandbox::repo();
    first
        .sh("mkdir docs; echo 1 > docs/plan.md; echo 2 > plan.md; git add .; git commit -qm plans");
    for checkout in [first.dir.as_path(), "/no/such/app".as_ref()] {
        let artifacts =
            json!({ "plan": checkout.join("docs/plan.md"), "design": null, "contracts": ["b"] });
        let clone = first.cloned();
        clone.import(&[with(
            anchor(&first, "c"),
            [("/fingerprint/phaseArtifacts", artifacts)],
        )]);
        assert_eq!(drift(&clone), "clean");
        clone.sh("git rm -q docs/plan.md; git commit -qm gone");
        assert_eq!(drift(&clone), "artifact_missing");
    }
}

#[test]
fn the_latest_narrative_outlives_anchors_in_whatever_order_they_came() {
    let repo = Sandbox::repo();
    let at = |document: Value, time: &str| with(document, [("/createdAt", json!(time))]);
    let replaced = with(narrative(&repo, "1"), [("/soft/goal", json!("Old plan"))]);
    repo.import(&[
        at(anchor(&repo, "3"), "2020-01-01T10:00:00Z"),
        at(narrative(&repo, "2"), "2020-01-01T11:00:00+02:00"),
        at(replaced, "2020-01-01T08:00:00Z"),
    ]);
    let resume = repo.json("resume");
    assert_eq!(resume["checkpoint"]["id"], "3");
    assert_eq!(resume["soft"], narrative(&repo, "2")["soft"]);
}
