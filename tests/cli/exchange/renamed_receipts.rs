//! Less is asked of another producer. That must not turn a failure of Belay's own into a pass.

use serde_json::{Value, json};

use super::documents::{RECORD_ID, record, with};
use crate::verify::{BUNDLE, CARRIED, assert_verdict, declaring, read_json, verify};

fn renamed(receipt: Value) -> Value {
    with(receipt, [("/producer/name", json!("other"))])
}

#[test]
fn a_failed_receipt_does_not_pass_under_another_producers_name() {
    let repo = declaring("false");
    repo.sh("belay check || true");
    let clone = repo.cloned();
    let blobs = format!("--blobs '{}'", clone.path("../blobs").display());
    let plain = renamed(repo.exported(&format!("receipts {blobs}")).remove(0));
    // With its result under another name, Belay would not read the outcome.
    let mut thorough = with(plain.clone(), [("/runId", json!(RECORD_ID))]);
    let result = thorough["artifacts"]
        .as_object_mut()
        .unwrap()
        .remove("result");
    thorough["artifacts"]["report"] = result.unwrap();
    for place in [&repo, &clone] {
        for receipt in [&plain, &thorough] {
            place.write("../edited.json", receipt.to_string());
            for require in ["", "--require bytes,proof", "--require inputs"] {
                assert_verdict(
                    place,
                    &format!("../edited.json {blobs} {require}"),
                    "corrupt",
                );
            }
        }
    }
    clone.write("../edited.json", plain.to_string());
    assert_verdict(&clone, "../edited.json", "corrupt");
}

#[test]
fn a_bundle_gains_nothing_by_carrying_another_producers_receipt() {
    let repo = declaring("false");
    repo.sh("belay check || belay close -y --force");
    let (bundle, at) = (read_json(&repo, BUNDLE), format!("{CARRIED}/receipt"));
    let route = json!({ "kind": "evaluate-test", "check": "test" });
    for receipt in [
        renamed(bundle.pointer(&at).unwrap().clone()),
        with(record(), [("/route", route)]),
    ] {
        repo.write(
            "../edited.json",
            with(bundle.clone(), [(&at, receipt)]).to_string(),
        );
        assert_verdict(&repo, "../edited.json --require bytes", "corrupt");
    }
}

#[test]
fn an_imported_receipt_is_no_evidence_for_a_check() {
    let repo = declaring("true");
    repo.belay("check");
    let clone = repo.cloned();
    clone.belay("start work");
    clone.import(&repo.exported("receipts"));
    assert_eq!(clone.json("status")["checks"][0]["state"], "never_run");
    assert_eq!(verify(&clone, "")["ok"], false);
}
