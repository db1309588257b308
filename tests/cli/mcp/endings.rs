//! A check does not outlive the call that started it.

use serde_json::json;

use super::client::Client;
use crate::checks::declaring;
use crate::support::{Sandbox, wait_until};

/// Starts a check that would go on for long, and lets `end` at it with the request's id.
fn assert_ends_the_check(end: impl FnOnce(&mut Client, &Sandbox, u64)) {
    // The pipe has a writer for as long as any of the check's processes lives.
    let repo = declaring("exec 3> ../pipe; sleep 600 & touch ../started; wait", "");
    repo.sh("mkfifo ../pipe");
    let pipe = repo.path("../pipe");
    let reader = std::thread::spawn(move || std::fs::read(pipe));
    let mut client = Client::start(&repo);
    let id = client.begin("tools/call", json!({ "name": "check" }));
    wait_until("the check starts", || repo.exists("../started"));
    client.call("status", json!({})).unwrap();
    end(&mut client, &repo, id);
    wait_until("its processes end", || reader.is_finished());
    drop(client);
    assert_ne!(repo.json("status")["checks"][0]["state"], "passed");
}

#[test]
fn cancelling_ends_it_and_the_session_goes_on() {
    assert_ends_the_check(|client, _, id| {
        client.notify("notifications/cancelled", json!({ "requestId": id }));
        client.call("status", json!({})).unwrap();
    });
}

#[test]
fn closing_standard_input_ends_it() {
    assert_ends_the_check(|client, _, _| {
        drop(client.server.stdin.take());
        client.wait_for_exit();
    });
}

#[test]
fn a_signal_ends_it() {
    assert_ends_the_check(|client, repo, _| {
        repo.sh(&format!("kill {}", client.server.id()));
        client.wait_for_exit();
    });
}
