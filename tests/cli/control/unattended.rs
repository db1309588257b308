//! Driving with no model, and driving for good.

use super::*;

const NO_MODELS: &str = "[drive]\nauthor = 'script'\n[roles.script]\ncommand = ['sh', '-c', 'exec sh -e $HOME/author']\n";

#[test]
fn checks_alone_drive_a_task_where_no_model_is_configured() {
    let factory = Factory::new(SOLVE);
    factory.set_user_config(NO_MODELS);
    assert_has(
        &factory.belay("drive --task go"),
        "its checks alone judge it",
    );
    assert_eq!(factory.land("").0, 0);

    factory.move_main("echo '' > belay.toml");
    factory.set_author("echo x > b");
    assert_eq!(
        factory.drive("--task unchecked").ending(),
        (1, "no_evidence")
    );
}

#[test]
fn a_review_that_is_configured_or_required_is_never_dropped_for_want_of_a_model() {
    let factory = Factory::new(SOLVE);
    // Its provider's key is not set.
    factory.error("drive --task go", "no_model");
    factory.drive("--task go --once");
    factory.set_user_config(NO_MODELS);
    factory.error("drive --run go", "no_model");
    factory.commit_settings("[review]\nrequire = 'PASS'\n");
    factory.error("drive --task other", "no_model");
}

#[test]
fn an_edit_outside_the_authors_worktree_is_named() {
    let factory = Factory::new("echo 42 > answer; echo stray > $HOME/work/b");
    factory.write("earlier", "mine\n");
    factory.drive("--task go");
    assert_eq!(factory.runs("go")[0]["edited_outside"], json!(["b"]));
    let id = factory.row("go")["sources"][0].take();
    assert_has(
        &factory.belay(&format!("show {}", text(&id))),
        "main worktree meanwhile: b",
    );
}

#[test]
fn watching_goes_on_after_a_rest_and_notifies_once_for_each_need() {
    let factory = Factory::new("echo 42 $BELAY_INTENT > answer");
    factory.configure(
        "",
        &NO_MODELS.replace(
            "[drive]\n",
            "[drive]\nnotify = 'echo \"$BELAY_ITEM $BELAY_REASON\" >> $HOME/notified'\n",
        ),
    );
    let child = factory.start_until("--task go --watch", "notified");
    factory.move_main("echo x > other");
    factory.belay("answer go revise -m again");
    wait_until("the second notice", || {
        factory.lines_of("notified").len() == 2
    });
    signal(&child, "INT");
    assert_eq!(Driven::of(child).ending(), (130, "converged"));
    assert_eq!(factory.lines_of("notified"), ["go converged"; 2]);
    assert!(factory.task().exists("other"));
}

#[test]
fn the_feeds_header_is_a_valid_document() {
    let meta = Factory::new(SOLVE).json("next --meta");
    assert_eq!(
        belay_records::validate(belay_records::DocumentKind::ViewMeta, &meta),
        []
    );
    assert_eq!(
        (&meta["schema"], &meta["paused"]),
        (&json!("view-meta/1"), &json!(false))
    );
}
