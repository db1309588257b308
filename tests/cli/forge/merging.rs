//! What a merge waits for.

use std::sync::Mutex;

use serde_json::json;

use super::*;

on_each_forge!(
    a_head_that_moves_as_it_is_merged_is_not_merged,
    each_status_is_judged_by_itself,
    a_request_for_changes_stops_the_merge,
);

#[test]
fn an_answer_is_about_one_head() {
    let served = Served::converged(Kind::Github);
    let old = served.head("belay/issue-1");
    served.belay("answer 2 merge");
    served.push("maintainer", "belay/issue-1", "echo more > b");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_has(
        &served.error(&format!("answer 2 merge --seen {old:.12}"), "not_asked"),
        "#2 has changed",
    );
    let new = served.head("belay/issue-1");
    served
        .rig
        .comment("outsider", 2, &format!("/belay merge {new}"));
    served
        .rig
        .comment("maintainer", 2, &format!("/belay merge {new:.6}"));
    served.rig.comment("maintainer", 2, "/belay merge");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert!(!served.rig.is_merged(2));
}

fn a_head_that_moves_as_it_is_merged_is_not_merged(kind: Kind) {
    let served = Served::converged(kind);
    served.belay("answer 2 merge");
    let ((arrived, has_arrived), (go, may_go)) =
        (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    let may_go = Mutex::new(may_go);
    served.rig.intercept(move |request, forward| {
        if request.path().ends_with("/merge") && arrived.send(()).is_ok() {
            _ = may_go.lock().unwrap().recv();
        }
        Some(forward())
    });
    let (driver, base) = (served.start(""), served.head("main"));
    has_arrived
        .recv_timeout(std::time::Duration::from_secs(60))
        .unwrap();
    served.push("maintainer", "belay/issue-1", "echo unseen > b");
    drop(go);
    assert_eq!(Driven::of(driver).ending(), (0, "awaiting_merge"));
    assert!(!served.rig.is_merged(2));
    assert_eq!(served.head("main"), base);
}

fn each_status_is_judged_by_itself(kind: Kind) {
    let served = Served::with_issue(kind, SOLVE);
    served.publish_settings("[forge]\nmerge = 'auto'\nrequired = ['ci', 'lint']\n");
    assert_eq!(served.drive("").ending(), (0, "awaiting_statuses"));
    let (rig, head) = (&served.rig, served.head("belay/issue-1"));
    rig.set_status(&head, "ci", "success");
    rig.set_status(&head, "optional", "failure");
    for (state, reason) in [
        ("skipped", "check_skipped"),
        ("failure", "status_failed"),
        ("success", ""),
    ] {
        match kind {
            Kind::Gitea => rig.set_status(&head, "lint", state),
            Kind::Github => {
                let run = json!({ "name": "lint", "head_sha": head, "status": "completed", "conclusion": state });
                rig.call("maintainer", "POST check-runs", run);
            }
        }
        let feed = served.drive("").feed;
        assert_eq!(rig.is_merged(2), reason.is_empty(), "{state}");
        assert!(
            reason.is_empty() || feed["items"][0]["reason"] == reason,
            "{feed:#}"
        );
    }
}

fn a_request_for_changes_stops_the_merge(kind: Kind) {
    let served = Served::converged(kind);
    served.belay("answer 2 merge");
    let review = |event| {
        served.rig.call(
            "maintainer",
            "POST pulls/2/reviews",
            json!({ "event": event, "body": "I looked." }),
        )
    };
    review("REQUEST_CHANGES");
    assert_eq!(served.drive("").ending(), (0, "changes_requested"));
    review(if kind == Kind::Github {
        "APPROVE"
    } else {
        "APPROVED"
    });
    served.drive("");
    assert!(served.rig.is_merged(2));
}

#[test]
fn merging_by_itself_needs_the_statuses_named() {
    let served = Served::new(Kind::Github, SOLVE);
    served.publish_settings("[forge]\nmerge = 'auto'\n");
    assert_has(&served.error("drive", "invalid_config"), "needs `required`");
}

#[test]
fn a_merge_that_the_forge_refuses_is_named_once() {
    let served = Served::converged(Kind::Github);
    served.belay("answer 2 merge");
    served.rig.spoil(
        ends_with("PUT", "/merge"),
        Response::error(405, "Pull Request is not mergeable"),
    );
    served.rig.requests();
    let driven = served.drive("");
    assert_eq!(driven.ending(), (1, "write_refused"));
    assert_has(&served.told(2), "not mergeable");
    assert_eq!(served.rig.labels(2), [NEEDS_YOU]);
    served.rig.requests();
    assert_eq!(served.drive("").ending(), (1, "write_refused"));
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn a_job_that_passed_does_not_hide_one_of_its_name_in_another_workflow() {
    let served = Served::converged(Kind::Github);
    for (suite, conclusion) in [("1", "failure"), ("2", "success")] {
        let run = json!({ "name": "test", "head_sha": served.head("belay/issue-1"), "external_id": suite, "status": "completed", "conclusion": conclusion });
        served.rig.call("maintainer", "POST check-runs", run);
    }
    assert_eq!(served.reason(2), "status_failed");
}

#[test]
fn what_was_given_up_is_not_merged_where_every_pull_request_is_served() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.publish_settings("[forge]\npull_requests = 'all'\nmerge = 'auto'\nrequired = ['ci']\n");
    served
        .rig
        .label(served.propose("maintainer", "mine", SOLVE).0);
    served.drive("");
    for (number, branch) in [(2, "mine"), (3, "belay/issue-1")] {
        served.rig.comment(
            "maintainer",
            number,
            &format!("/belay merge {}", served.head(branch)),
        );
        served.belay(&format!("answer {number} close"));
        served.rig.set_status(&served.head(branch), "ci", "success");
    }
    assert_eq!(
        column(&served.drive("").feed["items"], "reason"),
        ["human_hold", "not_served", "not_ready"]
    );
}

#[test]
fn an_issue_that_is_rewritten_after_the_work_waits_for_a_person() {
    let served = Served::converged(Kind::Github);
    served.belay("answer 2 merge");
    served.rig.call(
        "maintainer",
        "PATCH issues/1",
        json!({ "body": "It is 43." }),
    );
    assert_eq!(served.drive("").ending(), (0, "outside_not_admitted"));
    assert!(!served.rig.is_merged(2));
}
