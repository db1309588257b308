//! Receipts in the store.

use serde_json::json;

use super::*;

const OUTPUT: &str = ".git/belay/output/*";

/// Uncommitted work whose check passes unless `~/broken` exists, and the receipt's id.
fn checked() -> (Sandbox, String) {
    let repo = declaring("cat new; test ! -e ~/broken");
    repo.sh("echo 1 > new; belay key > ~/signers");
    let id = repo.json("check")[0]["runId"].as_str().unwrap().to_owned();
    (repo, id)
}

#[test]
fn each_kind_of_tampering_changes_its_own_indicator() {
    let names = ["bytes", "inputs", "replay", "proof", "producer"];
    for tampered in names {
        let (repo, id) = checked();
        let arguments = format!("{id} --replay --signers ../signers");
        assert_verdict(
            &repo,
            &format!("{arguments} --require {}", names.join(",")),
            "ok",
        );
        let mut expected = names.map(|name| {
            if name == tampered {
                "mismatch"
            } else {
                "verified"
            }
        });
        match tampered {
            "bytes" => _ = repo.sh(&format!("for f in {OUTPUT}; do echo 2 > $f; done")),
            "inputs" => {
                repo.sh("echo 2 > new");
                expected[2] = "unavailable";
            }
            "replay" => _ = repo.sh(": > ~/broken"),
            "proof" => {
                edit_stored(&repo, "$.receipt.result.results[0].status", json!("failed"));
                expected[4] = "mismatch";
            }
            _ => edit_stored(&repo, "$.envelope.signatures[0].sig", json!("A".repeat(86))),
        }
        let report = verify(&repo, &arguments);
        assert_eq!(
            names.map(|name| state(&report, name)),
            expected,
            "{report:#}"
        );
        assert_eq!(report["ok"], false);
    }
}

#[test]
fn the_current_run_needs_a_fresh_pass_of_every_check() {
    let repo = declaring("test ! -e ~/broken");
    assert_verdict(&repo, "", "no_receipt");
    repo.belay("check");
    assert_verdict(&repo, "", "ok");
    repo.sh("echo 2 > b");
    assert_verdict(&repo, "", "stale");
    assert_verdict(&repo, "--at HEAD", "ok");
    repo.sh(": > ~/broken; belay check || rm ~/broken");
    assert_verdict(&repo, "", "check_failed");
    repo.sh("belay check || true");
    assert!(
        assert_verdict(&repo, "", "check_failed")
            .to_string()
            .contains("flaky")
    );
    let status = repo.json("status");
    let passed = status["checks"][0]["receipt"].as_str().unwrap();
    assert_verdict(&repo, passed, "check_failed");
    repo.sh("rm belay.toml");
    assert_verdict(&repo, "", "no_receipt");
}

#[test]
fn a_replay_has_the_files_that_no_step_stored() {
    let repo = declaring("test -s large; cat notes");
    repo.write("large", vec![b'x'; (1 << 20) + 1]);
    repo.sh(
        "printf '[limits]\\nuntracked_file_mib = 1\\n' >> belay.toml; echo 1 > notes; belay check",
    );
    assert_verdict(&repo, "--replay", "ok");
}

#[test]
fn deleted_output_and_damaged_documents_are_named() {
    let (repo, id) = checked();
    repo.sh(&format!("rm {OUTPUT}"));
    let report = assert_verdict(&repo, &format!("{id} --require bytes"), "not_verified");
    assert!(report["findings"].to_string().contains("its output"));
    for (sql, finding) in [
        ("UPDATE blobs SET data = x'00'", "corrupt"),
        ("DELETE FROM blobs", "not_verified"),
    ] {
        repo.database().execute(sql, ()).unwrap();
        let findings = assert_verdict(&repo, &id, finding)["findings"].to_string();
        assert!(findings.contains("its inputs") && findings.contains("its result"));
    }
}

#[test]
fn a_receipt_is_named_by_id_or_file_and_its_indicators_are_not_trusted() {
    let (repo, id) = checked();
    let mut report = assert_verdict(&repo, &format!("{} --replay", &id[4..12]), "ok");
    repo.write("../r.json", report["receipts"][0].take().to_string());
    assert_eq!(
        state(&assert_verdict(&repo, "../r.json", "ok"), "replay"),
        "not_checked"
    );
    repo.sh("echo 2 > new");
    assert_verdict(&repo, "../r.json", "stale");
    let clone = clone_of(&repo, "");
    clone.write("../r.json", repo.read("../r.json"));
    assert_verdict(&clone, "../r.json", "not_verified");
}

#[test]
fn a_stored_receipts_id_is_recomputed_whatever_producer_it_names() {
    let (repo, id) = checked();
    edit_stored(&repo, "$.envelope", Value::Null);
    edit_stored(&repo, "$.receipt.event", json!("another"));
    assert_eq!(
        state(&assert_verdict(&repo, &id, "corrupt"), "bytes"),
        "mismatch"
    );
    edit_stored(&repo, "$.receipt.producer.name", json!("other"));
    assert_eq!(
        state(&assert_verdict(&repo, &id, "corrupt"), "bytes"),
        "mismatch"
    );
}

#[test]
fn a_failing_replay_never_confirms_a_pass() {
    let (repo, id) = checked();
    let failed = repo.sh(": > ~/broken; belay --json check || true");
    let mut failed: Value = serde_json::from_str(&failed).unwrap();
    edit_stored(&repo, "$.envelope", Value::Null);
    edit_stored(
        &repo,
        "$.receipt.result.resultHash",
        failed[0]["result"]["resultHash"].take(),
    );
    let report = assert_verdict(&repo, &format!("{id} --replay"), "corrupt");
    assert_eq!(state(&report, "replay"), "mismatch");
}

#[test]
fn what_verify_computed_is_kept_with_its_engine_and_never_trusted() {
    let repo = crate::checks::declaring("true", "");
    let id = repo.sh("belay check > /dev/null; belay export receipts");
    let id = serde_json::from_str::<serde_json::Value>(&id).unwrap()["runId"].take();
    let inputs = || repo.json("export receipts")[0]["checks"]["inputs"].take();
    assert_eq!(inputs()["state"], "not_checked");
    repo.belay("verify");
    assert_eq!(
        (&inputs()["state"], &inputs()["engine"]["name"]),
        (&"verified".into(), &"belay".into())
    );

    repo.write("a", "edited\n");
    repo.sh(&format!("! belay verify {id}"));
    assert_eq!(inputs()["state"], "mismatch");
}
