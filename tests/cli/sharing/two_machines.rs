//! One run, extended in two places.

use std::process::Stdio;

use serde_json::json;

use super::*;

on_each_remote!(racing_pushes_both_keep_every_step);

/// The second is the worktree in which the other machine goes on.
fn handed_over(shared: &Shared) -> (Sandbox, Sandbox) {
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.sh("belay check; belay push --snapshots");
    two.sh("belay pull go; belay fork last ../there");
    (one, two.at("../there"))
}

#[test]
fn work_comes_back_without_touching_the_worktree_that_it_left() {
    let shared = Shared::folder();
    let (one, two) = handed_over(&shared);
    two.sh("echo 420 > answer; belay push --snapshots");
    assert_eq!(one.json("push")["outcome"], "behind");

    let pulled = pull(&one, "go");
    assert_eq!(
        (&pulled["outcome"], &pulled["hasWorktree"]),
        (&json!("extended"), &json!(false))
    );
    assert_eq!(one.read("answer"), "42\n");
    // Its older files are not taken for the run's next step.
    assert_ne!(one.json("checkpoint")["featureCode"], "go");
    assert_eq!(steps(&one, "go"), steps(&two, "go"));
    assert_eq!(one.json("--run go fork last ../back")["run"], "go");
    assert_eq!(one.read("../back/answer"), "420\n");
    assert_eq!(pull(&one, "go")["outcome"], "ahead");
}

#[test]
fn both_ways_are_kept_on_the_remote_and_on_each_machine() {
    let shared = Shared::folder();
    let (one, two) = handed_over(&shared);
    assert_eq!(
        one.sh("echo 421 > answer; belay push --snapshots --json | grep '\"name'"),
        r#"  "name": "go","#
    );
    two.sh("echo 422 > answer");
    assert_has(&two.belay("push --snapshots"), "it is called go-two there");
    assert_eq!(two.sh("echo more > c; belay push --snapshots > /dev/null; belay pull --json | grep -c '\"outcome'"), "2");

    assert_eq!(pull(&one, "go-two")["outcome"], "new");
    assert_eq!(
        (steps(&one, "go-two"), steps(&two, "go-one")),
        (steps(&two, "go"), steps(&one, "go"))
    );
    assert_eq!(
        one.belay("--run go-two show last:answer") + &two.belay("--run go-one show last:answer"),
        "422\n421\n"
    );
    // The receipt that both copies have is one receipt.
    one.sh("belay rewind last-green --yes");
    let check = one.json("status")["checks"][0].take();
    assert_eq!(check["passes"], 1);
    one.belay(&format!("verify {}", text(&check["receipt"])));

    one.belay("push");
    assert_eq!(
        (&pull(&two, "go")["run"], steps(&two, "go-one")),
        (&json!("go-one"), steps(&one, "go"))
    );
}

#[test]
fn two_runs_with_one_name_stay_two() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    [&one, &two].into_iter().for_each(begin);
    one.belay("push");
    assert_eq!(
        (
            pull(&two, "go")["run"].take(),
            two.json("push")["name"].take()
        ),
        (json!("go-one"), json!("go-two"))
    );
    assert_eq!(two.json("status")["run"], "go");
}

#[test]
fn a_remote_that_was_emptied_gets_the_whole_run_again() {
    let shared = Shared::folder();
    let (one, two) = handed_over(&shared);
    two.sh("belay push; belay note a; belay push");
    shared.hub.sh("rm -r ../remote/*");
    assert_has(&one.error("pull go", "unknown_run"), "work in /");
    assert_eq!(two.json("push")["newSteps"], steps(&two, "go").len());
    assert_eq!(
        (pull(&one, "go")["outcome"].take(), steps(&one, "go")),
        (json!("extended"), steps(&two, "go"))
    );
}

fn racing_pushes_both_keep_every_step(shared: Shared) {
    let (one, two) = handed_over(&shared);
    one.sh("belay checkpoint");
    for round in 0..3 {
        // Two of them push the same steps.
        let pushes = [&one, &one, &two].map(|machine| {
            machine.write(format!("file-{round}"), machine.dir.to_str().unwrap());
            machine
                .belay_command("--json push --snapshots")
                .stdout(Stdio::piped())
                .spawn()
                .unwrap()
        });
        let names = pushes.map(|push| serde_json::from_slice::<Value>(&push.wait_with_output().unwrap().stdout).unwrap()["name"].take());
        assert!(names[0] == names[1] && names[1] != names[2], "{names:?}");
        let reader = shared.machine("reader");
        assert_eq!(items(&reader.json("pull")["runs"]).count(), 2);
        assert_eq!(
            [1, 2].map(|which| steps(&reader, text(&names[which]))),
            [steps(&one, "go"), steps(&two, "go")]
        );
    }
}

#[test]
#[ignore = "needs SeaweedFS"]
fn a_push_that_is_overtaken_at_its_last_request_takes_another_name() {
    let shared = Shared::s3();
    let (one, two) = handed_over(&shared);
    one.sh("belay checkpoint");
    let (overtaken, overtaking) = (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    let (server, mut gate) = (
        services::new_s3_remote().0,
        Some((overtaken.0, overtaking.1)),
    );
    // The other goes round the proxy, which is held up.
    let proxy = one
        .read(CONFIG)
        .split("http://")
        .nth(1)
        .unwrap()
        .split('\'')
        .next()
        .unwrap()
        .to_owned();
    change_settings(&one, &proxy, &server);
    shared.intercept(move |request, forward| {
        if let Some((arrived, released)) = gate.take_if(|_| request.header("if-none-match") == "*")
        {
            arrived.send(()).unwrap();
            released.recv().unwrap();
        }
        Some(forward())
    });
    let slow = two
        .belay_command("--json push")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    overtaken.1.recv().unwrap();
    assert_eq!(one.json("push")["name"], "go");
    overtaking.0.send(()).unwrap();
    assert_has(
        &String::from_utf8(slow.wait_with_output().unwrap().stdout).unwrap(),
        r#""name": "go-two""#,
    );
    assert_eq!(
        (
            pull(&one, "go-two")["outcome"].take(),
            steps(&one, "go-two")
        ),
        (json!("new"), steps(&two, "go"))
    );
    assert_eq!(pull(&one, "go")["outcome"], "up_to_date");
}

#[test]
fn older_files_are_never_recorded_over_pulled_work() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.belay("push --snapshots");
    two.sh("belay pull go; belay fork last ../there; cd ../there; echo new > feature; belay push --snapshots");
    assert_has(&one.belay("pull go"), "has left its worktree");
    one.error("start go", "run_elsewhere");
    assert_eq!(one.belay("--run go show last:feature"), "new\n");
}

#[test]
fn files_arrive_whichever_machine_pushed_in_between() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    begin(&one);
    one.sh("echo 43 > answer; belay checkpoint; rm answer; belay checkpoint; belay push");
    two.sh("belay pull go; belay --run go push --snapshots; echo other > answer");
    two.error("--run go show 2:answer", "content_missing");
    one.belay("push --snapshots");
    two.sh("belay --run go push; belay pull go");
    assert_eq!(
        two.sh("belay --run go show 2:answer; belay --run go show 3:answer"),
        "42\n43"
    );
}

#[test]
fn a_pulled_failure_takes_the_green_from_a_step_with_its_content() {
    let shared = Shared::folder();
    let (one, two) = (shared.machine("one"), shared.machine("two"));
    for machine in [&one, &two] {
        machine.write("belay.toml", "[checks.test]\nrun = 'test -e ../works'\n");
    }
    two.sh("touch ../works; belay start own; belay check; belay show last-green");
    one.sh("belay start go; fails belay check; belay push");
    two.belay("pull");
    assert_eq!(two.json("status")["checks"][0]["state"], "flaky");
    two.error("show last-green", "unknown_step");
}
