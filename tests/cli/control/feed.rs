//! `belay next`, and the row in `status`.

use super::*;

#[test]
fn every_worktrees_run_is_listed_with_what_needs_a_person_first() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay start aside; git switch -qc other; belay start failing; echo 1 > answer; belay check || :
        for name in stale held done gone; do git worktree add -q ../$name main -b $name; belay -C ../$name start $name; echo 42 $name > ../$name/answer; done
        cd ../done; git commit -qam done; belay check; belay answer held hold; rm -r ../gone");
    let before = (factory.files(), factory.belay("export checkpoints"));
    let feed = factory.json("next");
    let rows: Vec<_> = items(&feed["items"])
        .map(|row| {
            ["/item/slug", "/reason", "/next_actor"]
                .map(|at| text(row.pointer(at).unwrap()))
                .join(" ")
        })
        .collect();
    let expected = [
        "held human_hold maintainer",
        "done converged maintainer",
        "failing check_failed author",
        "stale checks_missing factory",
        "gone set_aside nobody",
        "aside set_aside nobody",
    ];
    assert_eq!(rows, expected);
    assert_eq!(items(&factory.json("next --mine")["items"]).count(), 2);

    let printed = factory.belay("next");
    assert!(printed.starts_with("Waiting for you\n  held"), "{printed}");
    for command in [
        "belay answer held end_hold",
        "belay land done",
        "belay drive --run failing",
        "belay -C ../stale check",
        "git switch main",
        "belay --run gone fork last DIR",
    ] {
        assert_has(&printed, command);
    }
    assert!(
        before.0.differences(&factory.files()).is_empty()
            && before.1 == factory.belay("export checkpoints")
    );
    assert_eq!(factory.belay("export passes"), "");

    assert_eq!(factory.json("status")["item"]["reason"], "check_failed");
    assert_has(&factory.belay("status"), "test   failed");
}

#[test]
fn nothing_converges_without_evidence() {
    let repo = Sandbox::repo().without_agents();
    assert_has(&repo.belay("next"), "No run is open");
    assert!(!repo.exists(".git/belay"));
    repo.sh("belay start x; echo more >> a; belay check -- sh -c :");
    assert_eq!(repo.json("next")["items"][0]["reason"], "no_evidence");
}

fn hook(factory: &Factory, event: &str) {
    let payload = json!({ "session_id": "s", "cwd": factory.dir, "hook_event_name": event, "prompt": "Find it" });
    factory.write("../payload", payload.to_string());
    // Not through a shell, which would be taken for the agent and seen to end.
    let mut command = factory.belay_command("hook claude-code");
    assert!(
        command
            .stdin(std::fs::File::open(factory.path("../payload")).unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn nothing_is_started_where_an_agent_is_in_the_middle_of_a_turn() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay init --yes --agent claude-code; belay start x");
    hook(&factory, "UserPromptSubmit");
    factory.write("answer", "1");
    assert_eq!(factory.drive("").ending(), (0, "author_at_work"));
    assert_eq!(factory.belay("export receipts"), "");
    hook(&factory, "Stop");
    assert_eq!(factory.row("x")["reason"], "checks_missing");
}

#[test]
fn a_failed_hook_and_a_crashed_agent_show_in_the_feed() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay init --yes --agent claude-code; belay run --name x -- sh -c 'echo 42 > answer; exit 9' || :; belay check");
    assert_eq!(factory.row("x")["reason"], "author_interrupted");
    factory.sh("echo '{' | belay hook claude-code");
    assert_eq!(factory.row("x")["reason"], "recording_broken");
    assert_has(&factory.belay("next"), "belay doctor");
}

#[test]
fn a_task_whose_worktree_is_gone_waits_for_a_person() {
    let factory = Factory::new(SOLVE);
    factory.drive("--task go --once");
    factory.sh("git worktree remove ../work.tasks/go");
    assert_eq!(factory.drive("").ending(), (0, "worktree_missing"));
    let command = "git worktree add -f ../work.tasks/go go";
    assert_has(
        &factory.belay("next"),
        &format!("{command}  (or belay answer go close)"),
    );
    factory.sh(command);
    assert_eq!(factory.drive("").ending(), (0, "converged"));
}

#[test]
fn after_an_idle_week_only_what_was_handed_over_or_held_stays_in_the_feed() {
    let factory = Factory::new("echo try >> answer");
    factory.sh("belay start mine; echo 1 > answer");
    factory.drive("--task go");
    factory.drive("");
    let age = "UPDATE journal SET body = json_set(body, '$.checkpoint.fingerprint.capturedAt', '2020-01-01T00:00:00Z') WHERE kind = 'step'";
    factory.database().execute(age, []).unwrap();
    assert_eq!(
        column(&factory.json("next")["items"], "reason"),
        ["max_rounds"]
    );
    factory.belay("answer go renew_allowance");
}
