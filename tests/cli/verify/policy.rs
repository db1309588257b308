//! Who decides what must pass, and whose key counts.

use super::*;

#[test]
fn a_branch_cannot_loosen_the_checks_of_its_base() {
    for (config, finding) in [
        ("[checks.test]\nrun = 'true'", "stale"),
        (
            "[checks.test]\nrun = 'false || true'\npaths = ['b']",
            "stale",
        ),
        ("[checks.other]\nrun = 'true'", "no_receipt"),
    ] {
        let repo = declaring("false");
        repo.write("belay.toml", config);
        repo.sh("git commit -qam loosen; belay check; belay close -y");
        assert_verdict(&repo, BUNDLE, "ok");
        for more in ["", "--replay", "--require proof"] {
            assert_verdict(&repo, &format!("{BUNDLE} --policy main {more}"), finding);
        }
    }
}

#[test]
fn a_branch_cannot_list_its_own_key() {
    let repo = declaring("true");
    repo.sh(
        "belay key > allowed_signers; git add .; git commit -qm me; belay check; belay close -y",
    );
    let strict = format!("{BUNDLE} --require producer");
    assert_eq!(assert_verdict(&repo, &strict, "ok")["authenticated"], true);
    assert_verdict(&repo, &format!("{strict} --policy main"), "not_verified");
    assert_verdict(
        &repo,
        &format!("{strict} --policy main --signers allowed_signers"),
        "ok",
    );
    let report = assert_verdict(&repo, &format!("{BUNDLE} --policy main"), "ok");
    assert_eq!(report["authenticated"], false);
}

#[test]
fn listed_receipts_do_not_authenticate_a_bundle_from_an_unlisted_key() {
    let repo = declaring("true");
    repo.sh("belay key > ~/signers; belay check; rm ~/.config/belay/signing_key; belay close -y");
    let report = assert_verdict(&repo, &format!("{BUNDLE} --signers ../signers"), "ok");
    assert_eq!(state(&report, "producer"), "verified");
    assert_eq!(report["authenticated"], false);
}

#[test]
fn a_command_from_a_receipt_is_never_replayed() {
    let repo = declaring("true");
    repo.write("belay.toml", "[checks.test]\nrun = 'touch ~/ran'");
    repo.sh("git commit -qam own; belay check; belay close -y");
    let ad_hoc = repo.json("check -- touch ../ran")[0]["runId"].take();
    repo.sh("rm ~/ran");
    for what in [&format!("{BUNDLE} --policy main"), ad_hoc.as_str().unwrap()] {
        let report = verify(&repo, &format!("{what} --replay"));
        assert_eq!(
            (state(&report, "replay"), &report["ok"]),
            ("unavailable", &false.into())
        );
    }
    assert!(!repo.exists("../ran"));
}

#[test]
fn requiring_a_signer_does_not_excuse_unknown_content() {
    let repo = declaring("echo more >> a");
    repo.sh(
        "belay key > ~/signers; belay check || true; git commit -qam more; belay close -y --force",
    );
    let arguments = format!("{BUNDLE} --signers ../signers --require producer");
    assert_verdict(&repo, &arguments, "not_verified");
}

#[test]
fn a_policy_that_cannot_be_read_is_no_pass() {
    let repo = closed();
    repo.sh("echo '[checks' > belay.toml");
    for more in [
        "",
        "--policy nowhere",
        "--policy main --signers nothing",
        "--policy main --at nowhere",
    ] {
        let said = repo.sh(&format!("! belay --json verify {BUNDLE} {more}"));
        assert!(said.contains("\"error\""), "{said}");
    }
}

#[test]
fn a_linked_policy_is_not_read_as_text() {
    let repo = closed();
    repo.sh("git mv belay.toml real; ln -s real belay.toml; git add .; git commit -qm link");
    let said = repo.sh(&format!("! belay verify {BUNDLE} --policy HEAD 2>&1"));
    assert!(
        said.contains("belay.toml at HEAD is a symbolic link"),
        "{said}"
    );
}
