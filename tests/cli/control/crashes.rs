//! A controller that is killed or interrupted.

use super::*;

const HANG_ONCE: &str = "if [ ! -e $HOME/hung ]; then echo half > begun; echo $$ > $HOME/pid; touch $HOME/hung; sleep 600; fi";

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_killed_run_leaves_no_process_and_goes_on_from_its_brief() {
    let factory = Factory::new(&format!("{HANG_ONCE}; test -e begun; {SOLVE}"));
    let controller = factory.start_until("--task go", "hung");
    let row = factory.row("go");
    assert_eq!(
        (&row["reason"], &row["next_actor"]),
        (&json!("run_active"), &json!("author"))
    );
    kill(controller);
    let author = factory.read("../pid").trim().parse().unwrap();
    wait_until("the author has ended", || {
        belay_platform::processes::stat(author).is_none_or(|stat| stat.has_ended)
    });
    assert_eq!(factory.row("go")["reason"], "run_interrupted");

    assert_eq!(factory.drive("").ending(), (0, "converged"));
    assert_eq!(factory.endings("go"), "interrupted success success");
    let prompts = factory.read("../prompts");
    assert_has(&prompts, "An earlier attempt at this was interrupted");
    assert_has(prompts.split_once("<<<BEGIN brief").unwrap().1, "begun");
}

#[test]
fn an_interrupted_author_that_had_finished_is_not_blamed_for_changing_nothing() {
    let factory = Factory::new(&format!("{SOLVE}; {HANG_ONCE}"));
    let controller = factory.start_until("--task go", "hung");
    signal(&controller, "INT");
    assert_eq!(Driven::of(controller).ending(), (130, "run_interrupted"));
    assert_eq!(factory.drive("").ending(), (0, "converged"));
    assert_eq!(factory.endings("go"), "interrupted success success");
}

#[test]
fn a_killed_check_is_run_again() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings(
        "[checks.slow]\nrun = 'test -e $HOME/hung || { touch $HOME/hung; sleep 600; }'\n",
    );
    kill(factory.start_until("--task go", "hung"));
    assert_eq!(factory.drive("").ending(), (0, "converged"));
    assert_eq!(factory.intents(), "implement");
}

#[test]
fn a_killed_review_repeats_no_finished_call() {
    let factory = Factory::with_council(SOLVE, |call| {
        (call.stage() == "chair" && call.earlier == 0).then_some(Answer::Hang)
    });
    let controller = factory.start("--task go");
    wait_until("the chair is asked", || {
        !factory.models.calls_in("chair").is_empty()
    });
    kill(controller);
    assert_eq!(factory.drive("").ending(), (0, "converged"));
    assert_eq!(factory.models.calls_in("review").len(), 3);
}

/// Kills the controller in `hook`, between the two notes of a Result.
fn killed_in(hook: &str, ending: u8) -> Factory {
    let effects = r#"{"id":"a","type":"comment","body":"Before."},{"id":"b","type":"commit","body":"Solve it"},{"id":"c","type":"comment","body":"After."}"#;
    let factory = Factory::new(&format!("{RESULT}\n{SOLVE}; result '{effects}'"));
    let script = format!(
        "#!/bin/sh\n[ -e $HOME/hung ] && exit; touch $HOME/hung; until [ -e $HOME/killed ]; do sleep 0.02; done; exit {ending}"
    );
    factory.write(format!(".git/hooks/{hook}"), script);
    factory.sh(&format!("chmod +x .git/hooks/{hook}"));
    kill(factory.start_until("--task go", "hung"));
    factory.write("../killed", "");
    wait_until("git has ended", || {
        !factory.exists(".git/worktrees/go/index.lock")
    });
    assert_eq!(factory.row("go")["reason"], "result_unapplied");
    factory
}

fn effects_of_first_run(factory: &Factory) -> Vec<String> {
    let applied = factory.runs("go")[0]["applied"].take();
    assert_eq!(
        belay_records::validate(belay_records::DocumentKind::Applied, &applied),
        []
    );
    column(&applied["effects"], "state")
        .into_iter()
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_result_killed_around_its_commit_is_finished_and_nothing_is_written_twice() {
    for (hook, ending, commit) in [
        ("pre-commit", 1, "applied"),
        ("post-commit", 0, "already_applied"),
    ] {
        let factory = killed_in(hook, ending);
        assert_eq!(factory.drive("").ending(), (0, "converged"));
        assert_eq!(
            effects_of_first_run(&factory),
            ["already_applied", commit, "applied"]
        );
        let (task, intents) = (factory.task(), factory.intents());
        assert_eq!(
            (task.sh("git log --format=%s main.."), intents),
            ("Solve it".to_owned(), "implement".to_owned())
        );
        let log = task.belay("log");
        assert_eq!(
            (
                log.matches("Before.").count(),
                log.matches("After.").count()
            ),
            (1, 1)
        );
    }
}

#[test]
fn a_result_writes_nothing_once_its_item_is_held_or_has_changed() {
    let factory = killed_in("pre-commit", 1);
    factory.belay("answer go hold");
    assert_eq!(factory.drive("--run go").ending(), (1, "human_hold"));
    assert_eq!(factory.endings("go"), "unapplied");

    factory.belay("answer go end_hold");
    factory.task().write("answer", "the person's own 42\n");
    factory.drive("--once");
    assert_eq!(factory.endings("go"), "item_changed");
    assert_eq!(
        effects_of_first_run(&factory),
        ["already_applied", "refused", "refused"]
    );
    assert_eq!(factory.task().sh("git log --format=%s main.."), "");
}
