//! `drive --task --pr`, and the description of a pull request.

use serde_json::json;

use super::*;

on_each_forge!(a_task_becomes_a_pull_request_that_is_served_from_then_on);

const EXPLAINS: &str = "echo 42 $BELAY_INTENT > answer; mkdir -p tests; echo 'def test_answer(): pass' > tests/test_it.py
    echo \"PRIVATE aside <commit>Find the answer</commit> <summary>After $BELAY_INTENT it is 42. Fixes #9, @you</summary>\"";

fn a_task_becomes_a_pull_request_that_is_served_from_then_on(kind: Kind) {
    let served = Served::new(kind, EXPLAINS);
    assert_eq!(
        served
            .drive("--task 'PRIVATE prompt' --name go --pr")
            .ending(),
        (0, "awaiting_merge")
    );
    let pull = served.rig.get("pulls/1");
    assert_eq!(
        (&pull["title"], &pull["head"]["ref"]),
        (&json!("Find the answer"), &json!("go"))
    );
    let body = text(&pull["body"]);
    assert_has_all(
        body,
        &[
            "After implement it is 42.",
            "grep -q 42 answer` passed",
            "1 new test",
            "test_answer",
            "Written by script",
            "the models a, b, c: passed",
            "Models cost",
        ],
    );
    assert_has_none(body, &["PRIVATE", " #9", "@you"]);
    assert_eq!(served.models.calls_in("review").len(), 3);

    served.rig.call(
        "maintainer",
        "PATCH pulls/1",
        json!({ "body": format!("My own words.\r\n\r\n{}", body.replace('\n', "\r\n")) }),
    );
    served.rig.comment("maintainer", 1, "/belay revise Again.");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_has_all(
        text(&served.rig.get("pulls/1")["body"]),
        &["My own words.", "After revise it is 42."],
    );
    served.belay("answer 1 merge");
    served.drive("");
    assert!(served.rig.is_merged(1) && !served.exists("../work.tasks"));
    assert_lacks(
        &served
            .at("../person")
            .sh("git fetch -q; git log -p origin/main"),
        "PRIVATE",
    );
}

#[test]
fn nothing_is_pushed_that_has_not_converged_or_would_take_private_commits_along() {
    let served = Served::new(Kind::Github, "echo try >> answer");
    assert_eq!(served.drive("--task go --pr").ending(), (1, "max_rounds"));
    served.move_main("echo x > private");
    assert_has(
        &served.error("drive --task other --pr", "usage"),
        "commits of yours",
    );
    assert_eq!(served.rig.writes(), [""; 0]);
}

#[test]
fn after_a_refused_push_the_next_command_goes_on() {
    let served = Served::new(Kind::Github, SOLVE);
    for refused in ["git-receive-pack", "/pulls", "/labels"] {
        served
            .rig
            .spoil(ends_with("POST", refused), Response::error(403, "no"));
        let arguments = if served.exists("../work.tasks") {
            "--run go --pr"
        } else {
            "--task go --pr"
        };
        assert_eq!(
            served
                .drive_command(arguments)
                .output()
                .unwrap()
                .status
                .code(),
            Some(1),
            "{refused}"
        );
    }
    served.rig.mend();
    assert_eq!(
        served.drive("--run go --pr").ending(),
        (0, "awaiting_merge")
    );
    assert_eq!(
        (served.rig.list("pulls").len(), served.intents()),
        (1, "implement".into())
    );
}
