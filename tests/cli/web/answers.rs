//! The feed's buttons.

use super::*;
use crate::control::{Factory, SOLVE};

fn waiting() -> Factory {
    let factory = Factory::new(SOLVE);
    factory.sh("belay start x; mkdir -p .github/workflows; echo one > .github/workflows/ci.yml");
    factory
}

/// What the button for `choice` sends.
fn form(html: &str, choice: &str) -> String {
    let forms = between(html, "<form method=\"post\"", "</form>");
    let form = forms
        .iter()
        .find(|form| form.contains(&format!("value=\"{choice}\"")))
        .expect(choice);
    let fields = between(form, " name=\"", "\"")
        .into_iter()
        .zip(between(form, " value=\"", "\""));
    Vec::from_iter(fields.map(|(name, value)| format!("{name}={value}"))).join("&")
}

#[test]
fn an_approval_is_for_what_the_page_showed() {
    let factory = waiting();
    let ui = factory.ui();
    let earlier = form(&ui.page(""), "approve");
    factory.write(".github/workflows/ci.yml", "two\n");

    let refused = ui.answer(&earlier);
    assert_eq!(
        (refused.status, &factory.row("x")["reason"]),
        (409, &"protected_path".into())
    );
    assert_has(&refused.body, "has changed since");
    assert_eq!(ui.answer("item=x&choice=approve").status, 409);

    let present = form(&ui.page(""), "approve");
    assert_eq!(ui.answer(&present).status, 303);
    assert_eq!(factory.row("x")["reason"], "checks_missing");
}

#[test]
fn an_answer_that_is_sent_twice_is_given_once_and_never_to_the_next_question() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[drive]\nchanged_lines = 2\n");
    factory.sh("belay start x; mkdir -p .github/workflows; printf '1\\n2\\n3\\n' > .github/workflows/ci.yml");
    let ui = factory.ui();
    for (choice, reason) in [
        ("approve", "too_large"),
        ("hold", "human_hold"),
        ("end_hold", "too_large"),
    ] {
        let click = form(&ui.page(""), choice);
        std::thread::scope(|scope| {
            let clicks = [(); 2].map(|()| scope.spawn(|| ui.answer(&click).status));
            assert_eq!(
                clicks.map(|click| click.join().unwrap()),
                [303; 2],
                "{choice}"
            );
        });
        assert_eq!(ui.answer(&click).status, 303, "{choice}");
        assert_eq!(factory.row("x")["reason"], reason);
    }
    let confirmed = form(&ui.answer(&form(&ui.page(""), "close")).body, "close");
    assert_eq!([(); 2].map(|()| ui.answer(&confirmed).status), [303; 2]);
}

#[test]
fn the_command_that_next_prints_is_bound_to_what_it_showed_and_is_safe_to_repeat() {
    let factory = waiting();
    let printed = || {
        format!(
            "answer {}",
            between(&factory.belay("next"), "belay answer ", "  ")[0]
        )
    };
    let earlier = printed();
    factory.write(".github/workflows/ci.yml", "two\n");
    assert_has(&factory.error(&earlier, "not_asked"), "has changed");

    let present = printed();
    factory.write("a", "an edit that the question is not about\n");
    assert_has(&factory.belay(&present), ".github/workflows/ci.yml");
    assert_has(&factory.belay("answer x approve"), "already");
    factory.write(".github/workflows/ci.yml", "three\n");
    assert_has(&factory.belay(&present), "already");
    assert_eq!(factory.row("x")["reason"], "protected_path");
}

#[test]
#[ignore = "needs Chromium, and Node with playwright-core"]
fn the_live_feed_says_when_a_question_has_changed_and_a_double_click_answers_once() {
    let factory = Factory::new(SOLVE);
    factory.commit_settings("[drive]\nchanged_lines = 2\n");
    factory.sh("belay start x; mkdir -p .github/workflows; printf '1\\n2\\n3\\n' > .github/workflows/ci.yml");
    let ui = factory.ui();
    super::browser::run_script(&factory, "answer.cjs", &[&ui.url]);
    assert_eq!(factory.row("x")["reason"], "too_large");
}

#[test]
fn giving_up_asks_first() {
    let factory = waiting();
    let ui = factory.ui();
    let asked = ui.answer(&form(&ui.page(""), "close"));
    assert_has(&asked.body, "Give up x?");
    assert_eq!(factory.json("list")[0]["state"], "open");
    assert_eq!(ui.answer(&form(&asked.body, "close")).status, 303);
    assert_eq!(factory.json("list")[0]["state"], "parked");
}

#[test]
fn a_page_that_an_agent_serves_takes_no_answer() {
    let factory = waiting();
    let mut command = factory.belay_command("ui --no-open");
    command.env(belay_history::command::RECORDING_VARIABLE, "1");
    let ui = Ui::start(command);
    assert_eq!(ui.answer(&form(&ui.page(""), "approve")).status, 403);
    assert_eq!(factory.row("x")["reason"], "protected_path");
}

#[test]
fn what_needs_a_person_is_on_top() {
    let factory = waiting();
    factory.sh("git worktree add -q ../other; cd ../other; belay start later; echo 1 > a; belay checkpoint");
    let feed = factory.ui().page("");
    assert_eq!(between(&feed, "id=\"item-", "\""), ["x", "later"]);
    assert_has(&feed, "<title>(1) Feed");
}

#[test]
fn work_is_sent_back_with_a_message() {
    let factory = Factory::converged("echo 42 $BELAY_INTENT > answer");
    let ui = factory.ui();
    assert_has(&ui.page(""), "id=\"message-go\"");
    assert_eq!(ui.answer("item=go&choice=revise&message=+").status, 400);
    assert_eq!(
        ui.answer("item=go&choice=revise&message=Say+why").status,
        303
    );
    factory.drive("--run go");
    assert_has(&factory.read("../prompts"), "Say why");
}
