//! What people and CI say on a pull request reaches its author, and Belay answers.

use serde_json::json;

use super::*;

on_each_forge!(
    reviews_by_people_with_write_access_reach_the_author_and_no_outsiders_do,
    every_command_is_answered_once,
    belays_comment_is_true_about_a_failed_status,
);

const MENDS: &str =
    "echo 42 > answer; test $BELAY_INTENT = implement || echo $BELAY_INTENT >> mended";

fn answers(served: &Served) -> Vec<String> {
    let mut own = served.rig.comments(2);
    own.retain(|body| body.starts_with("<!-- belay:answer"));
    own
}

fn reviews_by_people_with_write_access_reach_the_author_and_no_outsiders_do(kind: Kind) {
    let served = Served::converged(kind);
    served.set_author(MENDS);
    let review = |account, event, body: &str, remark: &str| {
        let line = if kind == Kind::Github {
            "line"
        } else {
            "new_position"
        };
        let review = json!({ "event": event, "body": body, "comments": [{ "path": "answer", line: 1, "body": remark }] });
        served.rig.call(account, "POST pulls/2/reviews", review);
    };
    review(
        "outsider",
        "REQUEST_CHANGES",
        "FOREIGN body",
        "FOREIGN remark",
    );
    served
        .rig
        .comment("outsider", 2, "/belay revise FOREIGN command");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));

    review(
        "maintainer",
        "REQUEST_CHANGES",
        "Explain it. <!-- HIDDEN -->",
        "Why this number?",
    );
    served.start_afresh();
    assert_eq!(served.drive("").ending(), (0, "changes_requested"));
    let prompts = served.read("../prompts");
    assert_has_all(
        &prompts,
        &[
            "Explain it.",
            "In answer,",
            "Why this number?\n<<<END request",
        ],
    );
    assert_has_none(&prompts, &["FOREIGN", "HIDDEN"]);
    assert_has(&served.told(2), "a review requests changes");
    assert_lacks(&served.told(2), "/belay merge");

    served.start_afresh();
    served.drive("");
    assert_eq!(served.intents(), "implement revise");
}

fn every_command_is_answered_once(kind: Kind) {
    let served = Served::converged(kind);
    for (account, command, answer) in [
        ("outsider", "/belay merge", "only someone with write access"),
        ("maintainer", "/belay ship it @everyone", "not understood"),
        ("maintainer", "/belay revise", "say what to change"),
        (
            "maintainer",
            "/belay merge 0000000",
            "does not name the head",
        ),
        (
            "maintainer",
            "/belay approve",
            "nothing waits for an approval",
        ),
        (
            "maintainer",
            "`/Belay Hold`\r\n\r\nNot on a Friday.",
            "on hold",
        ),
    ] {
        served.rig.comment(account, 2, command);
        served.drive("");
        let said = answers(&served).pop().unwrap();
        assert_has(&said, answer);
        assert_lacks(&said, "everyone");
    }
    assert_has(&served.told(2), "it is on hold");
    served.start_afresh();
    served.drive("");
    assert_eq!(answers(&served).len(), 6);
}

fn belays_comment_is_true_about_a_failed_status(kind: Kind) {
    let served = Served::converged(kind);
    let head = served.head("belay/issue-1");
    served.rig.call(
        "maintainer",
        &format!("POST statuses/{head}"),
        json!({ "context": "ci", "state": "failure", "description": "The runner is full" }),
    );
    assert_eq!(served.drive("").ending(), (0, "status_failed"));
    assert_eq!(served.intents(), "implement fix-checks");
    assert_has(&served.read("../prompts"), "The runner is full");
    assert_has(&served.told(2), "but ci failed");
    assert_lacks(&served.told(2), "/belay merge");

    served.rig.set_status(&head, "ci", "success");
    served.start_afresh();
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_has(&served.told(2), &format!("/belay merge {head}"));
    assert_lacks(&served.told(2), "failed");
}

#[test]
fn the_end_of_a_failed_jobs_log_goes_to_the_author_redacted() {
    let served = Served::converged(Kind::Github);
    served.set_author(MENDS);
    ci::run_workflow(&served, 1, "push", &[("lint", "failure")]);
    let token = format!("ghp_{}", "k3Jx9QmZ7vB2nW5tY8cR1dF4gH6sL0pA2eUq");
    let log = format!(
        "FIRST\n{}2026-01-01T00:00:00.1234567Z line 3 is too long, {token}\n##[error]exit 1\n{}",
        "filler\n".repeat(100_000),
        "CLEANUP\n".repeat(2000)
    );
    served.rig.intercept(move |request, forward| {
        Some(match request.path() {
            "/signed" => Response {
                body: log.clone().into_bytes(),
                ..Response::of(200, &json!(null))
            },
            path if path.ends_with("/logs") => {
                Response::of(302, &json!(null)).with("location", "/signed")
            }
            _ => forward(),
        })
    });
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    let prompts = served.read("../prompts");
    assert_has(&prompts, "\nline 3 is too long");
    assert_has_none(&prompts, &["FIRST", "CLEANUP", &token]);
}

#[test]
fn revise_takes_back_an_earlier_answer_to_merge() {
    let served = Served::converged(Kind::Github);
    served.belay("answer 2 merge");
    served.belay("answer 2 revise -m 'Think again'");
    assert_eq!(served.drive("").ending(), (0, "revision_declined"));
    served.belay("answer 2 approve");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
}
