//! What cannot be read or written defers the item, and says why.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::*;

on_each_forge!(
    a_bad_token_is_named_and_local_rows_stay,
    a_token_that_cannot_write_starts_nothing,
    a_deleted_branch_is_neither_merged_nor_pushed_again,
    a_list_that_breaks_off_moves_nothing,
);

fn a_bad_token_is_named_and_local_rows_stay(kind: Kind) {
    let served = Served::with_issue(kind, SOLVE);
    served.belay("start mine --goal 'My own work'");
    served.set_variable("FORGE_TOKEN", "an-expired-token");
    let printed = served.belay("next");
    assert_has_all(
        &printed,
        &[
            "My own work",
            "Pull requests and issues are missing",
            "does not accept the token",
        ],
    );
    assert_lacks(&printed, "an-expired-token");
    let driven = served.drive("");
    assert_eq!((driven.exit, &driven.feed["gap"]), (1, &json!("bad_token")));
    assert_eq!(served.intents(), "");
}

fn a_token_that_cannot_write_starts_nothing(kind: Kind) {
    let served = Served::with_issue(kind, SOLVE);
    served.act_as("outsider");
    for _ in 0..2 {
        let driven = served.drive("");
        assert_eq!(driven.ending(), (1, "permission_missing"));
    }
    assert_has(&served.error("answer 1 hold", "forge"), "would not count");
    assert_eq!(
        (served.intents(), served.rig.comments(1)),
        (String::new(), vec![])
    );
}

fn a_deleted_branch_is_neither_merged_nor_pushed_again(kind: Kind) {
    let served = Served::converged(kind);
    served.belay("answer 2 merge");
    served
        .at("../person")
        .sh("git push -q origin :belay/issue-1");
    served.rig.requests();
    // Gitea closes the pull request a moment later.
    let driven = served.drive("");
    assert!(
        matches!(driven.ending(), (1, "branch_missing") | (0, "closed")),
        "{:?}",
        driven.ending()
    );
    assert_eq!(served.rig.writes(), [""; 0]);
}

fn a_list_that_breaks_off_moves_nothing(kind: Kind) {
    let served = Served::new(kind, SOLVE);
    let count = if kind == Kind::Github { 101 } else { 51 };
    (0..count).for_each(|_| _ = served.rig.open_issue("maintainer", "Find the answer", ""));
    served.rig.label(25);
    assert_eq!(items(&served.json("next")["items"]).count(), count);
    served.rig.spoil(
        |request| request.query().get("page") == Some(&"2"),
        Response::error(404, "Not Found"),
    );
    let driven = served.drive("");
    assert_eq!(
        (driven.ending(), &driven.feed["gap"]),
        ((1, "forge_incomplete"), &json!("incomplete"))
    );
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn no_read_that_fails_lets_a_merge_through() {
    let served = Served::converged(Kind::Github);
    served.belay("answer 2 merge");
    served.rig.requests();
    for path in [
        "/pulls",
        "/issues",
        "1/comments",
        "2/comments",
        "/permission",
        "/status",
        "/check-runs",
        "/reviews",
        "issue-1",
    ] {
        for (response, reason) in [
            (
                Response::error(403, "Resource not accessible by integration"),
                "permission_missing",
            ),
            (Response::error(502, "Bad gateway"), "forge_unreachable"),
            (
                Response::of(200, &json!("something else")),
                "forge_incomplete",
            ),
        ] {
            served.sh("rm -rf ../.cache");
            served.rig.spoil(ends_with("GET", path), response);
            let driven = served.drive("");
            let is_named = column(&driven.feed["items"], "reason").contains(&reason)
                || !driven.feed["gap"].is_null();
            assert!(driven.exit == 1 && is_named, "{path}: {:#}", driven.feed);
            assert_eq!(served.rig.writes(), [""; 0], "{path}");
        }
    }
    served.rig.mend();
    served.drive("");
    assert!(served.rig.is_merged(2));
}

#[test]
fn a_rate_limit_is_waited_out_by_later_commands_too() {
    let reset = jiff::Timestamp::now().as_second() + 600;
    let spent = Response::error(403, "API rate limit exceeded")
        .with("x-ratelimit-remaining", 0)
        .with("x-ratelimit-reset", reset);
    for response in [
        spent,
        Response::error(429, "Slow down").with("retry-after", 600),
    ] {
        let served = Served::with_issue(Kind::Github, SOLVE);
        served.rig.spoil(ends_with("GET", "/comments"), response);
        assert_eq!(served.drive("").exit, 1);
        served.rig.mend();
        served.rig.requests();
        assert_eq!(served.json("next")["gap"], "rate_limited");
        assert_has(&served.belay("next"), "allows no more requests until");
        assert_eq!(served.rig.requests().len(), 0);
    }
}

#[test]
fn a_write_whose_reply_is_lost_is_not_made_again() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    let has_lost_one = AtomicBool::new(false);
    served.rig.intercept(move |request, forward| {
        let is_lost =
            ends_with("POST", "/pulls")(request) && !has_lost_one.swap(true, Ordering::SeqCst);
        Some(forward()).filter(|_| !is_lost)
    });
    assert_eq!(served.drive("").ending(), (1, "forge_unreachable"));
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(
        served
            .rig
            .writes()
            .iter()
            .filter(|write| write.ends_with("/pulls"))
            .count(),
        1
    );
}

#[test]
fn a_push_that_is_not_allowed_keeps_the_work() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.rig.spoil(
        |request| request.target.ends_with("git-receive-pack"),
        Response::error(403, ""),
    );
    assert_eq!(served.drive("").ending(), (1, "permission_missing"));
    served.rig.mend();
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.intents(), "implement");
}

#[test]
fn an_edited_record_defers_the_item() {
    let served = Served::converged(Kind::Github);
    let id = served.rig.get("issues/2/comments")[0]["id"].take();
    served.rig.call(
        "maintainer",
        &format!("PATCH issues/comments/{id}"),
        json!({ "body": "<!-- belay:ledger/1 { -->" }),
    );
    assert_eq!(served.drive("").ending(), (1, "ledger_unreadable"));
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn with_the_forge_unreachable_unfinished_work_stays_in_sight() {
    let served = Served::with_issue(Kind::Github, "true");
    served.drive("");
    served.rig.intercept(|_, _| None);
    let feed = served.json("next");
    assert_eq!(
        (&feed["gap"], column(&feed["items"], "reason")),
        (&json!("unreachable"), vec!["forge_unread"])
    );
    served.error("answer 1 renew_allowance", "forge");
}
