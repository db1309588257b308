//! From one clone to another.

use serde_json::json;

use super::*;
use crate::review::{Council, finding, finds};

on_each_remote!(
    a_run_is_pushed_pulled_resumed_verified_and_closed,
    large_files_and_output_come_back_whole
);

#[test]
#[ignore = "needs SeaweedFS and PostgreSQL"]
fn so_is_one_that_a_team_follows() {
    a_run_is_pushed_pulled_resumed_verified_and_closed(Shared::s3().with_team());
}

fn a_run_is_pushed_pulled_resumed_verified_and_closed(shared: Shared) {
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.sh("rm b; echo more >> a; mkdir bin; echo true > 'bin/ü x'; chmod +x bin/*; ln -s a link; belay note 'Mind the link'");
    let receipt = one.json("check")[0]["runId"].take();
    one.sh("echo unrecorded > late");
    let pushed = one.json("push --snapshots");
    assert_eq!(
        (&pushed["outcome"], &pushed["hasFiles"]),
        (&json!("pushed"), &json!(true))
    );
    assert_eq!(one.json("push --snapshots")["outcome"], "up_to_date");

    let before = two.files();
    let pulled = pull(&two, "go");
    assert_eq!(
        (&pulled["outcome"], &pulled["machine"], &pulled["step"]),
        (&json!("new"), &json!("one"), &pushed["step"])
    );
    assert!(before.differences(&two.files()).is_empty());
    assert_eq!(two.json("--run go log"), one.json("log"));
    assert_eq!(two.json("next")["items"], json!([]));

    let forked = two.json("fork last ../there");
    assert_eq!(
        (&forked["run"], &forked["branch"]),
        (&json!("go"), &json!("go"))
    );
    let there = two.at("../there");
    assert!(there.files().differences(&one.files()).is_empty());
    let resumed = there.json("resume");
    assert_eq!(resumed["drift"], "clean");
    assert_has(text(&resumed["brief"]), "Find the answer");
    assert_has(text(&resumed["brief"]), "Mind the link");
    there.sh("belay rewind last-green --yes");
    assert!(!there.exists("late"));
    let checks = there.json(&format!("verify {}", text(&receipt)))["receipts"][0]["checks"].take();
    assert_eq!(
        ["bytes", "inputs", "proof"].map(|name| &checks[name]["state"]),
        ["verified"; 3]
    );

    there.sh("git add -A; git commit -qm answer; belay close --yes; belay verify runs/archive/go.json --require bytes,inputs,proof");
    if shared.database.is_some() {
        assert_eq!(one.json("next --team")["runs"][0]["machine"], "one");
        there.belay("push");
        assert_eq!(one.json("next --team")["runs"], json!([]));
    }
}

fn large_files_and_output_come_back_whole(shared: Shared) {
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    for (name, size) in [("empty", 0), ("piece", 4 << 20), ("more", (4 << 20) + 1)] {
        one.write(name, vec![b'.'; size]);
    }
    let receipt = one.json("check -- cat more")[0]["runId"].take();
    one.belay("push --snapshots");
    two.sh("belay pull go; belay fork last ../there");
    assert!(
        two.at("../there")
            .files()
            .differences(&one.files())
            .is_empty()
    );
    two.at("../there").belay(&format!(
        "verify {} --require bytes --policy HEAD",
        text(&receipt)
    ));
}

#[test]
fn by_default_evidence_travels_and_no_file_does() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.sh("echo unpublished words > draft; belay attach draft --type plan");
    let receipt = one.json("check")[0]["runId"].take();
    assert_has(&one.belay("push"), "`--snapshots` sends it");
    assert_lacks(&shared.contents(), "unpublished");

    assert_eq!(pull(&two, "go")["missingFiles"], json!(["answer", "draft"]));
    assert_has(
        &two.belay(&format!("show {}", text(&receipt))),
        "the answer is 42",
    );
    assert_has(
        &two.error("fork last ../there", "content_missing"),
        "answer, draft",
    );
    assert!(!two.exists("../there"));
    two.error("--run go show last:draft", "content_missing");
    two.error("--run go checkpoint", "run_elsewhere");

    assert_eq!(one.json("push --snapshots")["newSteps"], 0);
    assert_eq!(pull(&two, "go")["missingFiles"], json!([]));
    two.belay("fork last ../there");
    assert_eq!(two.read("../there/draft"), "unpublished words\n");
}

#[test]
fn a_bundle_reaches_verified_bytes_once_its_run_is_pulled() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.sh("git add .; git commit -qm answer; belay check; belay close --yes; belay push; git push -q origin go");
    two.sh("git fetch -q; git switch -q go");
    let bytes = || {
        two.json("verify runs/archive/go.json")["receipts"][0]["checks"]["bytes"]["state"].take()
    };
    assert_eq!(bytes(), "unavailable");
    assert_eq!(two.json("pull")["runs"][0]["state"], "closed");
    assert_eq!(bytes(), "verified");
}

#[test]
fn commits_that_must_be_fetched_are_named() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    let commit = one.sh(
        "git add .; git commit -qm answer; belay push --snapshots > /dev/null; git rev-parse HEAD",
    );
    assert_has(
        &two.belay("pull go"),
        &format!("first fetch {commit} with git, of the branch go"),
    );
    assert_has(&two.error("fork last ../there", "commit_missing"), &commit);
    two.sh("belay list; belay next; belay --run go log; belay search answer; belay doctor");

    one.sh("git push -q origin go");
    two.sh("git fetch -q; belay fork last ../there");
    assert_eq!(
        two.at("../there")
            .sh("git rev-parse HEAD; git status --short"),
        commit
    );
}

#[test]
fn a_file_that_was_pulled_without_its_bytes_is_stored_when_it_is_seen() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.belay("push");
    two.sh("belay pull go; echo 42 > answer; belay start go; rm answer");
    assert_eq!(two.belay("show last:answer"), "42\n");
}

#[test]
fn an_open_finding_goes_with_the_run_and_only_the_lines_around_it_do() {
    let objects = |call: &crate::review::Call| {
        finds(&[finding("major", "lib.rs", 2, "One past the end.")])
            .filter(|_| call.stage() == "review")
    };
    let (shared, one) = (Shared::folder(), Council::new(objects));
    shared.enrol(&one, "one", "60s");
    one.sh("echo unpublished > draft; belay start go --goal 'Take the last'");
    let id = one.review("").id().to_owned();
    one.belay("push");
    assert_has(&shared.contents(), "items[items.len()]");
    assert_lacks(&shared.contents(), "unpublished");

    one.sh("belay push --snapshots; git clone -q . ../two");
    one.at("../two")
        .sh("belay pull go; belay fork last ../there");
    let (here, there) = (
        one.json("status")["review"].take(),
        one.at("../there").json("status")["review"].take(),
    );
    assert_eq!(
        (&there["id"], &there["verdict"], &there),
        (&json!(id), &json!("FAIL"), &here)
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn one_more_step_takes_four_requests_and_recording_takes_none() {
    let (shared, requests) = (Shared::s3(), Arc::new(Mutex::new(Vec::new())));
    let (one, seen) = (shared.machine("one"), Arc::clone(&requests));
    begin(&one);
    one.belay("push --snapshots");
    shared.intercept(move |request, forward| {
        seen.lock().unwrap().push(request.method.clone());
        Some(forward())
    });
    one.sh("echo 421 > answer; belay checkpoint; belay check; belay status; belay next");
    assert!(requests.lock().unwrap().is_empty());
    one.belay("push --snapshots");
    assert_eq!(*requests.lock().unwrap(), ["GET", "GET", "PUT", "PUT"]);
}

#[test]
fn a_run_whose_first_commit_was_amended_is_handed_over() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    one.sh("git switch -qc go; mkdir src; echo 1 > src/f; git add .; git commit -qm draft; belay start go --goal Mend
        echo 2 > src/f; git commit -qam mended --amend; echo 42 > answer; git push -q origin go; belay push --snapshots");
    two.sh("git fetch -q; belay pull go; belay fork last ../there");
    let there = two.at("../there");
    assert_eq!(
        there.json("status")["changed"],
        one.json("status")["changed"]
    );
    // Only the names in the amended commit have travelled.
    assert_has(&there.sh("! belay diff 2>&1"), "the patch lacks src/f,");
    there.sh("belay resume; belay log -- src; git add .; git commit -qm answer; belay check; belay close --yes");
}

#[test]
fn what_no_step_holds_is_named_before_its_machine_is_gone() {
    let shared = Shared::folder();
    let one = shared.machine("one");
    begin(&one);
    one.sh("git init -q nested");
    assert_has(
        &one.belay("push --snapshots"),
        "not sent: nested (a nested repository)",
    );
    one.sh("rm -rf nested; git add .; git commit -qm answer; belay check; belay close --yes; echo later > a");
    assert_has(&one.error("push --snapshots", "uncommitted"), "edits to a");
}
