//! What a person can say.

use super::*;

const WAITS: &str =
    "echo begun >> b; touch $HOME/waiting; test -e $HOME/go-on || sleep 600; echo 42 > answer";

#[test]
fn a_hold_or_a_pause_stops_the_run_under_way_and_its_end_lets_it_go_on() {
    for (stop, reason, end) in [
        ("go hold", "human_hold", "go end_hold"),
        ("all pause", "paused", "go end_pause"),
    ] {
        let factory = Factory::new(WAITS);
        let controller = factory.start_until("--task go", "waiting");
        factory.belay(&format!("answer {stop}"));
        assert_eq!(Driven::of(controller).ending(), (1, reason));
        assert_eq!(
            factory.task().sh("git log --format=%s main..; cat b"),
            "b\nbegun"
        );

        factory.write("../go-on", "");
        factory.belay(&format!("answer {end}"));
        assert_eq!(factory.drive("").ending(), (0, "converged"));
    }
}

#[test]
fn a_pause_that_cannot_be_read_stops_as_much() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay checkpoint; mkdir .git/belay/pause");
    assert_eq!(factory.drive("--task go").ending(), (1, "pause_unreadable"));
    assert_eq!(factory.intents(), "");
    factory.belay("answer all end_pause");
    assert_eq!(factory.row("go")["reason"], "not_implemented");
}

#[test]
fn giving_an_item_up_stops_its_run_and_loses_nothing() {
    let factory = Factory::new(WAITS);
    let controller = factory.start_until("--task go", "waiting");
    factory.belay("answer go close");
    assert_eq!(Driven::of(controller).exit, 1);
    assert_eq!(factory.json("next")["items"], json!([]));
    assert_eq!(factory.json("list")[0]["state"], "parked");
    assert_eq!(factory.task().belay("show last:b"), "b\nbegun\n");
    factory.error("answer go hold", "unknown_run");

    // It comes back as the person's own.
    factory.task().belay("checkpoint");
    factory.drive("");
    assert_eq!(
        (factory.row("go")["state"] != "closed", factory.intents()),
        (true, "implement".to_owned())
    );
}

#[test]
fn an_approval_lapses_when_the_protected_file_changes_again_and_not_before() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay start x; mkdir -p .github/workflows; echo one > .github/workflows/ci.yml");
    assert_has(&factory.belay("next"), "belay answer x approve --seen ");
    assert_eq!(
        factory.json("answer x approve")["item"]["reason"],
        "checks_missing"
    );
    factory.write("a", "more");
    assert_eq!(factory.row("x")["reason"], "checks_missing");
    factory.write(".github/workflows/ci.yml", "two");
    assert_eq!(factory.row("x")["reason"], "protected_path");
}

#[test]
fn an_oversized_change_waits_before_anything_is_spent_on_it() {
    let factory = Factory::new("printf '42\\n1\\n2\\n3\\n' > answer");
    factory.commit_settings("[drive]\nchanged_lines = 4\n");
    assert_eq!(factory.drive("--task go").ending(), (1, "too_large"));
    assert!(factory.models.calls().is_empty());
    assert_eq!(
        factory.json("answer go split_the_change")["item"]["reason"],
        "too_large"
    );
    factory.belay("answer go approve");
    assert_eq!(factory.drive("").ending(), (0, "converged"));
}

#[test]
fn a_degraded_review_is_no_pass_and_a_person_may_accept_it_unless_the_repository_forbids() {
    let factory = Factory::with_council(SOLVE, |call| {
        (call.model() == "c").then(|| Answer::error(401, "no key"))
    });
    assert_eq!(factory.drive("--task go").ending(), (1, "review_warns"));
    assert_eq!(
        factory.json("answer go approve")["item"]["reason"],
        "converged"
    );

    factory.commit_settings("[review]\nrequire = 'PASS'\n");
    assert_eq!(
        factory.row("go")["decision_required"]["choices"],
        json!(["renew_allowance", "close"])
    );
    factory.error("answer go approve", "not_asked");
}

#[test]
fn a_gate_stops_the_controller_until_a_person_resolves_it() {
    let factory = Factory::new(&format!(
        "{SOLVE}; belay checkpoint --trigger resume-sync --confidence 0.1 --goal g --next n"
    ));
    assert_eq!(factory.drive("--task go").ending(), (1, "resume_gate"));
    factory.belay("answer go resolve_gate");
    assert_eq!(factory.task().json("resume")["action"], "resume");
    assert_eq!(factory.drive("").ending(), (0, "converged"));
}

#[test]
fn only_what_is_asked_can_be_answered() {
    let factory = Factory::new(SOLVE);
    factory.sh("belay start x; echo 1 > answer");
    for choice in ["approve", "renew_allowance", "end_hold", "resolve_gate"] {
        factory.error(&format!("answer x {choice}"), "not_asked");
    }
    factory.error("answer x maybe", "usage");
    factory.error("answer all hold", "usage");
    factory.error("answer y hold", "unknown_run");
    factory.error("answer y pause", "unknown_run");
    factory.belay("answer x admit");
    assert_eq!(
        factory.sh("LOCAL=k belay drive > /dev/null; cat answer"),
        "42"
    );
}
