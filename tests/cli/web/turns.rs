//! The timeline by turn, and the pages around it.

use super::*;
use crate::hooks::{Agent, Chat, Event, assert_lacks};

const CHECK: &str = r#"[checks.test]
run = "if grep -q bad a; then cp failed.txt report.xml; exit 1; else cp passed.txt report.xml; fi"
junit = "report.xml"
"#;

/// The run `work`, whose first turn passes the check and whose second renames a file and fails it.
fn two_turns() -> Chat {
    let repo = Sandbox::repo();
    let report =
        |inside: &str| format!("<testsuite><testcase name='adds'>{inside}</testcase></testsuite>");
    repo.write("belay.toml", CHECK);
    repo.write("passed.txt", report(""));
    repo.write("failed.txt", report("<failure>expected 2 &lt; 3</failure>"));
    repo.write(
        "long",
        String::from_iter((0..3000).map(|line| format!("line {line}\n"))),
    );
    repo.sh("git add .; git commit -qm more; git switch -qc work");
    let chat = repo.hooked().chat(Agent::Codex).asked("Name the café");
    chat.edit("b", "named\n");
    chat.shell("belay check");
    let mut stop = chat.payload(Event::Stop { is_retry: false });
    stop["last_assistant_message"] = "It is <b>named</b>.".into();
    chat.through(chat.hook(), &stop);
    chat.prompt("Move it");
    chat.shell("mv long moved; echo more >> moved; echo bad > a");
    chat.shell("belay check");
    chat
}

#[test]
fn the_timeline_is_by_turn_and_a_search_lands_on_its_row() {
    let chat = two_turns();
    let ui = chat.place.ui();
    let page = ui.page("run?run=work");
    assert_has(&page, "It is &lt;b&gt;named&lt;/b&gt;.");

    for (words, text) in [("cafe", "Name the café"), ("is+named", "named&lt;/b&gt;")] {
        let found = ui.page(&format!("search?q={words}"));
        let anchor = between(between(&found, "class=\"name\" href=\"", ">")[0], "#", "\"")[0];
        let row = page.split_once(&format!("id=\"{anchor}\"")).unwrap().1;
        assert_has(between(row, "<p class=\"text\">", "</p>")[0], text);
    }
    assert_has(&ui.page("search?q=cafe"), "<mark>café</mark>");

    let filtered = ui.page("run?run=work&path=b");
    let timeline = filtered.split_once("The steps that changed").unwrap().1;
    assert_has(timeline, "Name the café");
    assert_lacks(timeline, "Move it");
}

#[test]
fn compare_takes_its_own_words_and_shows_a_rename() {
    let chat = two_turns();
    let ui = chat.place.ui();
    for query in ["from=start&to=now", "from=t1&to=Now", "turn=t2"] {
        let page = ui.page(&format!("diff?run=work&{query}"));
        assert_has(&page, "long → moved");
        assert_lacks(&page, "line 1500");
    }
}

#[test]
fn a_failing_receipt_says_why_and_how_to_go_back() {
    let chat = two_turns();
    let receipt = chat.place.json("status")["checks"][0]["receipt"].take();
    let page = chat
        .place
        .ui()
        .page(&format!("receipt?id={}", receipt.as_str().unwrap()));
    for part in ["expected 2 &lt; 3", "undo t2", "preview a rewind"] {
        assert_has(&page, part);
    }
}

#[test]
#[ignore = "needs Chromium, and Node with playwright-core"]
fn a_live_update_keeps_the_readers_place_and_what_they_typed() {
    let chat = two_turns();
    for number in 0..30 {
        chat.edit("b", &number.to_string());
    }
    let ui = chat.place.ui();
    super::browser::run_script(&chat.place, "live.cjs", &[&ui.url]);
}
