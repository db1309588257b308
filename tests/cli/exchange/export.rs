//! Leaving with what was recorded.

use serde_json::json;

use super::documents::{LONG_AGO, checkpoint, legacy_bundle, strict_bundle, with};
use crate::checks::assert_has;
use crate::support::Sandbox;
use crate::verify::{BUNDLE, assert_verdict, closed, declaring, read_json, state};

#[test]
fn reading_creates_no_store() {
    let repo = Sandbox::repo();
    for kind in ["checkpoints", "receipts", "reviews"] {
        assert_eq!(repo.belay(&format!("export {kind}")), "");
        assert_eq!(repo.json(&format!("export {kind}")), json!([]));
    }
    repo.error("export bundle", "no_run");
    repo.error("export bundle --run nope", "unknown_run");
    repo.error("export checkpoints --run nope", "unknown_run");
    repo.error("export reviews --blobs out", "usage");
    assert!(!repo.exists(".git/belay") && !repo.exists("out"));
}

#[test]
fn run_narrows_it_and_json_makes_it_a_list() {
    let repo = Sandbox::repo();
    repo.import(&[checkpoint("c")]);
    assert_has(
        &repo.error("export bundle", "no_run"),
        "only imported checkpoints",
    );
    repo.sh("belay start one; belay checkpoint; belay start two");
    assert_eq!(
        repo.json("export checkpoints"),
        json!(repo.exported("checkpoints"))
    );
    assert_eq!(repo.exported("checkpoints").len(), 4);
    assert_eq!(
        repo.json("export checkpoints --run one"),
        repo.json("log --run one")
    );
    assert_eq!(repo.exported("checkpoints --run pay-7"), [checkpoint("c")]);
}

#[test]
fn importing_an_export_into_its_own_store_adds_nothing() {
    let repo = closed();
    let before = [repo.exported("checkpoints"), repo.exported("receipts")].concat();
    assert_eq!(repo.import(&before)["imported"], json!({}));
    assert_eq!(
        [repo.exported("checkpoints"), repo.exported("receipts")].concat(),
        before
    );
}

#[test]
fn another_clone_resumes_from_exported_checkpoints() {
    let repo = Sandbox::repo();
    repo.sh("echo 2 > a; echo new > n; belay start work --goal Ship");
    let (clone, checkpoints) = (repo.cloned(), repo.exported("checkpoints"));
    clone.import(&checkpoints);
    assert_eq!(clone.exported("checkpoints"), checkpoints);
    assert_eq!(clone.json("resume")["reasons"], json!(["work_lost"]));
    clone.sh("echo 2 > a; echo new > n");
    assert_eq!(clone.json("resume")["drift"], "clean");
    clone.sh("echo other > n");
    assert_eq!(clone.json("resume")["drift"], "diverged");
}

#[test]
fn another_clone_verifies_exported_receipts_by_their_blobs() {
    let repo = declaring("grep good a");
    repo.belay("check");
    let clone = repo.cloned();
    let receipts = repo.exported(&format!(
        "receipts --blobs '{}'",
        clone.path("../blobs").display()
    ));
    clone.import(&receipts);
    assert_verdict(&clone, "../in.jsonl", "not_verified");
    for what in ["../in.jsonl", receipts[0]["runId"].as_str().unwrap()] {
        let report = assert_verdict(&clone, &format!("{what} --blobs ../blobs"), "ok");
        assert_eq!(state(&report, "bytes"), "verified");
    }
    clone.sh("echo more >> a");
    assert_verdict(&clone, "../in.jsonl --blobs ../blobs", "stale");
}

#[test]
fn a_closed_runs_bundle_is_the_committed_one_and_an_open_runs_is_active() {
    let repo = closed();
    assert_eq!(repo.json("export bundle"), read_json(&repo, BUNDLE));
    assert_eq!(
        repo.cloned().json("export bundle"),
        read_json(&repo, BUNDLE)
    );
    repo.sh("belay export bundle > ../out.json; belay verify ../out.json; belay note more");
    let open = repo.json("export bundle");
    assert_eq!(open["meta"]["state"], "active");
    assert_has(open["working_notes"].as_str().unwrap(), "more");
    repo.sh("belay export bundle > ../out.json; belay validate --strict ../out.json; ! belay verify ../out.json");
}

#[test]
fn of_several_bundles_one_must_be_named_and_its_latest_version_is_given() {
    let repo = Sandbox::repo();
    let newer = with(
        legacy_bundle("old"),
        [("/meta/updated_at", json!(LONG_AGO))],
    );
    repo.import(&[newer.clone(), legacy_bundle("old"), strict_bundle("new")]);
    assert_has(&repo.error("export bundle", "usage"), "several");
    assert_eq!(repo.json("export bundle --run old"), newer);
}
