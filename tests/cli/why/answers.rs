//! What `why` says, on the command line, over MCP, on the page and in a report.

use serde_json::json;

use super::{chat, chat_with_one, functions};
use crate::hooks::assert_lacks;
use crate::mcp::client::Client;
use crate::turns::assert_has;

#[test]
fn a_line_leads_to_its_turn_its_checks_its_commit_and_what_was_there_before() {
    let chat = chat();
    let repo = &chat.place;
    repo.write("belay.toml", "[checks.test]\nrun = 'grep -q STRICT code'\n");
    chat.turn("Add one", "code", &functions("base one last"));
    chat.shell("belay check");
    chat.prompt("Be strict");
    chat.edit(
        "code",
        &functions("base one last").replace("one_of(input, DEFAULT", "one_of(input, STRICT"),
    );
    chat.shell("belay check");
    chat.answer("It is strict now.");
    let commit = repo.sh("git add .; git commit -qm 'Add one'; git rev-parse HEAD");

    let why = repo.json("why code:6");
    let step = &repo.turns()[1]["firstStep"];
    let line = json!({
        "line": 6, "by": "agent", "agent": "claude-code", "model": null, "run": "work", "turn": 2,
        "step": step, "commit": commit, "earlier": [{ "run": "work", "turn": 1 }],
    });
    assert_eq!(
        (&why["path"], &why["lines"]),
        (&json!("code"), &json!([line]))
    );
    let [first, second] = [0, 1].map(|turn| &why["turns"][turn]);
    assert_eq!(
        [&first["prompt"], &first["checks"][0]["outcome"]],
        ["Add one", "failed"]
    );
    assert_eq!(
        [&second["reply"], &second["checks"][0]["outcome"]],
        ["It is strict now.", "passed"]
    );

    let text = repo.belay("why code:6");
    for part in [
        "prompt   Be strict",
        "checks   test passed",
        "earlier  t1 of work, claude-code: Add one",
        &commit[..8],
    ] {
        assert_has(&text, part);
    }
    let base = repo.json("why code:1");
    assert_eq!(base["lines"][0]["commit"], repo.sh("git rev-parse main"));
    assert_has(
        &repo.belay("why code"),
        &format!("{:.8} (claude-code work t2  6)     compute", commit),
    );
}

#[test]
fn a_place_can_be_typed_as_tools_print_it() {
    let repo = &chat_with_one().place;
    repo.sh("mkdir sub; cp a 'odd:2'");
    for place in ["code:4-5", "./code:4,5", "sub/../code:4-5"] {
        assert_eq!(repo.writers(place), "-1");
    }
    assert_eq!(repo.at("sub").writers("../code:5:12:"), "1");
    assert_eq!([repo.writers("odd:2"), repo.writers("odd:2:1")], ["p", "p"]);
}

#[test]
fn what_has_no_such_lines_is_named() {
    let repo = &chat_with_one().place;
    repo.sh(r"printf 'a\0b' > binary; echo secret > ignored; echo ignored > .gitignore; ln -s code link; mkdir folder");
    for (place, code, message) in [
        ("binary", "usage", "binary is a binary file"),
        (
            "code:12-13",
            "usage",
            "code has no line 13: it has 12 lines",
        ),
        ("code:0", "usage", "`0` is no line"),
        ("code:5-2", "usage", "`5-2` is no line"),
        ("gone:1", "unknown_path", "gone does not exist"),
        ("ignored", "unknown_path", "ignored is ignored by git"),
        ("link", "unknown_path", "a link"),
        ("folder", "unknown_path", "a folder"),
        ("../outside", "unknown_path", "outside the worktree"),
    ] {
        assert_has(&repo.error(&format!("why {place}"), code), message);
    }
}

#[test]
fn a_repository_that_belay_never_recorded_gets_no_store() {
    let repo = crate::support::Sandbox::repo();
    assert_eq!(repo.writers("a"), "-");
    assert!(!repo.exists(".git/belay"));
}

#[test]
fn an_agent_is_told_the_prompt_and_none_of_the_code() {
    let chat = chat_with_one();
    let mut client = Client::start(&chat.place);
    for arguments in [
        json!({ "path": "code", "lines": 6 }),
        json!({ "path": "code", "lines": "5-6" }),
        json!({ "path": "code" }),
    ] {
        let text = client.call("why", arguments).unwrap();
        assert_has(&text, "Add one");
        assert_lacks(&text, "compute_the");
    }
}

#[test]
fn on_the_page_a_line_of_a_diff_leads_to_its_turn() {
    let chat = chat();
    chat.turn("Add <one>", "code", &functions("base one last"));
    let ui = chat.place.ui();
    assert_has(
        &ui.page("diff?run=work"),
        "why?run=work&amp;path=code&amp;line=6",
    );
    let page = ui.page("why?run=work&path=code&line=6");
    assert_has(&page, "Add &lt;one&gt;");
    assert_has(&page, ">Turn t1</a>");
    assert_has(
        &ui.page("why?run=work&step=0&path=code&line=6"),
        "did not see it written",
    );
    assert_eq!(ui.get("why?path=..%2Fx").status, 404);
}

#[test]
fn a_report_and_a_bundle_give_each_writers_share() {
    let repo = &chat_with_one().place;
    repo.sh("echo by hand >> a; git commit -qam work");
    let shares = json!([
        { "by": "agent", "agent": "claude-code", "lines": 4, "share": 0.8 },
        { "by": "person", "agent": null, "lines": 1, "share": 0.2 },
    ]);
    let words = "claude-code 80% (4 lines), a person 20% (1 line)";
    assert_has(&repo.belay("report --format markdown"), words);
    repo.belay("close --force --yes");
    let bundle: serde_json::Value =
        serde_json::from_str(&repo.read("runs/archive/work.json")).unwrap();
    assert_eq!(bundle["meta"]["context"]["belay"]["authors"], shares);
    repo.sh("git clone -q . ../clone");
    assert_has(
        &repo.at("../clone").belay("report work --format markdown"),
        words,
    );
}
