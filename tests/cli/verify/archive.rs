//! Several bundles at once: a folder, and what a pull request brings.

use super::*;

const LATER: &str = "echo later >> a; git commit -qam later";

/// The gravest finding of each bundle, or "ok".
#[track_caller]
fn verdicts(repo: &Sandbox, arguments: &str) -> Vec<String> {
    let report = verify(repo, arguments);
    let bundles = report["bundles"].as_array().unwrap();
    let gravest = |it: &Value| {
        it["findings"][0]["code"]
            .as_str()
            .unwrap_or("ok")
            .to_owned()
    };
    let found = Vec::from_iter(bundles.iter().map(gravest));
    let is_ok = !found.is_empty() && found.iter().all(|code| code == "ok");
    assert_eq!(report["ok"], is_ok, "{report:#}");
    found
}

fn close_another(repo: &Sandbox) {
    repo.sh("belay start zed; echo good >> a; git commit -qam zed; belay check; belay close -y");
}

#[test]
fn later_work_and_later_rules_leave_an_archive_verified() {
    for landing in [
        "git merge -q feature",
        "git merge -q --squash feature; git commit -qm squashed",
        "echo moved > b; git commit -qam moved; git merge -q --no-edit feature",
    ] {
        let repo = closed();
        repo.sh(&format!("git checkout -q main; {landing}; {LATER}"));
        close_another(&repo);
        repo.sh("printf '[checks.lint]\\nrun = \"true\"\\n' >> belay.toml; git commit -qam lint");
        let clone = clone_of(&repo, "--single-branch");
        assert_eq!(verdicts(&clone, "runs/archive --replay"), ["ok"; 2]);
        assert_eq!(
            verdicts(&clone, "runs/archive --policy HEAD"),
            ["no_receipt"; 2]
        );
        assert_verdict(&clone, BUNDLE, "changed_since_close");
    }
}

#[test]
fn one_bad_bundle_fails_the_folder() {
    let edit = format!("rewrite s/careful/careless/ {BUNDLE}");
    for (change, expected) in [
        (edit.clone(), "corrupt"),
        (format!("{edit}; git commit -qam edited"), "corrupt"),
        (format!("belay export receipts > {BUNDLE}"), "corrupt"),
        (
            format!("git mv {BUNDLE} runs/archive/again.json; git commit -qm moved"),
            "older_base",
        ),
    ] {
        let repo = closed();
        close_another(&repo);
        repo.sh(&change);
        assert_eq!(
            verdicts(&repo, "runs/archive"),
            [expected, "ok"],
            "{change}"
        );
    }
}

#[test]
fn a_removed_key_authenticates_no_bundle_of_the_folder() {
    let repo = declaring("true");
    repo.sh(
        "belay key > allowed_signers; git add .; git commit -qm key; belay check; belay close -y",
    );
    let arguments = "runs/archive --require inputs,producer";
    assert_eq!(verdicts(&repo, arguments), ["ok"]);
    repo.sh("git rm -q allowed_signers; git commit -qm revoked");
    assert_eq!(verdicts(&repo, arguments), ["not_verified"]);
}

#[test]
fn no_bundle_is_no_success() {
    let repo = declaring("true");
    repo.sh("mkdir -p runs/archive");
    assert_verdict(&repo, "runs/archive", "no_bundle");
    assert_verdict(&repo, "--since main", "no_bundle");
    repo.sh("belay check; belay close -y");
    repo.sh(&format!("git branch base; {LATER}"));
    assert_verdict(&repo, "--since base", "no_bundle");
}

#[test]
fn since_replays_each_new_bundle_and_leaves_no_commit_unverified() {
    let repo = closed();
    close_another(&repo);
    let clone = clone_of(&repo, "");
    let report = verify(&clone, "--since origin/main");
    assert_eq!(state(&report["bundles"][1], "replay"), "verified");
    assert_eq!(verdicts(&clone, "--since origin/main"), ["ok"; 2]);
    let report = verify(&clone, "--since origin/main --require inputs,proof");
    assert_eq!(state(&report["bundles"][1], "replay"), "not_checked");
    repo.sh(LATER);
    assert_eq!(
        verdicts(&repo, "--since main"),
        ["ok", "changed_since_close"]
    );
}

#[test]
fn since_goes_by_the_rules_of_the_base() {
    let repo = declaring("false");
    repo.sh("rewrite s/false/true/ belay.toml; git commit -qam loose; belay check; belay close -y");
    assert_verdict(&repo, BUNDLE, "ok");
    assert_ne!(verdicts(&repo, "--since main"), ["ok"]);
}
