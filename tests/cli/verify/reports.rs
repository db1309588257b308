//! A report and the bundle's page go by the reader's policy, as `verify` does.

use super::*;
use crate::review::{assert_has, assert_lacks};
use crate::support::http::Ui;

fn accounts(repo: &Sandbox) -> [String; 3] {
    [
        repo.belay("report work --format markdown"),
        repo.belay("report work --format html"),
        Ui::start(repo.belay_command("ui --no-open")).page("bundle?run=work"),
    ]
}

#[test]
fn a_key_that_was_removed_authenticates_nothing() {
    let repo = declaring("true");
    repo.sh(
        "belay key > allowed_signers; git add .; git commit -qm me; belay check; belay close -y",
    );
    for account in accounts(&repo) {
        assert_has(&account, "Verified and authenticated");
    }
    repo.sh(": > allowed_signers; git commit -qam revoke");
    for account in accounts(&repo) {
        assert_has(&account, "not authenticated");
        assert_lacks(&account, "and authenticated");
    }
}

#[test]
fn a_bundles_own_commit_does_not_say_what_it_must_pass() {
    let repo = declaring("false");
    repo.write("belay.toml", "[checks.test]\nrun = 'true'");
    repo.sh("git commit -qam loosen; belay check; belay close -y --force; git checkout -q main -- belay.toml");
    assert_verdict(&repo, BUNDLE, "stale");
    for account in accounts(&repo) {
        assert_has(&account, "Failed: stale");
    }
}
