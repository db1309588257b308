//! Sending work back.

use super::*;

const REVISES: &str =
    "if test $BELAY_INTENT = implement; then echo 42 > answer; else echo revised >> answer; fi";

#[test]
fn the_message_reaches_the_author_once_and_the_reviewers_too() {
    let factory = Factory::converged(REVISES);
    factory.task().belay("close --yes");
    for _ in 0..2 {
        factory.belay("answer go revise --message 'Spell it in French'");
    }
    assert_eq!(factory.row("go")["evidence"], json!(["request-1"]));
    assert_eq!(factory.land("go").0, 1);
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement revise");
    assert_has(
        &factory.read("../prompts"),
        ">>>\nSpell it in French\n<<<END request",
    );
    assert_has(
        factory
            .models
            .calls_in("review")
            .last()
            .unwrap()
            .fenced("goal")
            .unwrap(),
        "French",
    );
    assert_eq!(factory.land("go").0, 0);
    assert_eq!(factory.read("answer"), "42\nrevised\n");
    factory.belay("verify runs/archive/go.json");
}

#[test]
fn an_author_that_changes_nothing_does_not_make_the_request_go_away() {
    let factory = Factory::converged("echo 42 > answer; echo It is French already.");
    factory.belay("answer go revise -m 'Spell it in French'");
    assert_eq!(factory.drive("--run go").ending(), (1, "revision_declined"));
    assert_has(&factory.belay("next"), "It is French already.");
    assert_eq!(
        factory.json("answer go revise -m 'Spell it in French'")["item"]["reason"],
        "revision_due"
    );
    assert_eq!(factory.drive("--run go").ending(), (1, "revision_declined"));
    assert_eq!(
        factory.json("answer go approve")["item"]["reason"],
        "converged"
    );
}

#[test]
fn it_renews_a_spent_allowance() {
    let factory = Factory::new("echo try >> answer");
    assert_eq!(factory.drive("--task go").ending(), (1, "max_rounds"));
    factory.set_author(SOLVE);
    factory.belay("answer go revise -m 'Write 42'");
    assert_eq!(factory.drive("--run go").ending(), (0, "converged"));
}

#[test]
fn it_needs_a_message_and_an_author() {
    let factory = Factory::converged(SOLVE);
    for arguments in ["go revise", "go revise -m ' '", "go hold -m why"] {
        factory.error(&format!("answer {arguments}"), "usage");
    }
    factory.sh("belay start mine");
    factory.error("answer mine revise -m more", "not_asked");
}
