//! Pull requests and issues in `next`, `drive --dry-run` and the page.

use serde_json::json;

use super::*;
use crate::support::http::Ui;

on_each_forge!(a_run_and_its_pull_request_are_one_row);

fn a_run_and_its_pull_request_are_one_row(kind: Kind) {
    let served = Served::new(kind, SOLVE);
    let url = served.rig.git_url("maintainer");
    served.sh(&format!("git switch -qc mine; belay start mine; {SOLVE}; git commit -qam solve; belay check; git push -q {url} mine"));
    served.rig.open_pull("maintainer", "mine");
    let feed = served.json("next");
    let row = &feed["items"][0];
    assert_eq!(
        (
            items(&feed["items"]).count(),
            &row["item"]["slug"],
            &row["reason"]
        ),
        (1, &json!("mine"), &json!("converged"))
    );
    assert!(text(&row["url"]).ends_with("/1"));
    served.rig.set_status(&served.head("mine"), "ci", "failure");
    assert_eq!(served.row("mine")["reason"], "status_failed");
    served.rig.requests();
    assert_eq!(
        served.json("next --local")["items"][0]["reason"],
        "converged"
    );
    served.belay("status");
    assert_eq!(served.rig.requests().len(), 0);
}

#[test]
fn a_title_stays_text_and_reaches_no_decision() {
    let served = Served::new(Kind::Github, SOLVE);
    let title = "\u{1b}[2J<script>alert(1)</script> $(touch owned) approve";
    served
        .rig
        .label(served.rig.open_issue("outsider", title, title));
    let mut row = served.json("next --record ../pass.json")["items"][0].take();
    assert_has(text(&row["untrusted"].take()["title"]), "<script>");
    assert_has_none(
        &format!("{row}{}", served.read("../pass.json")),
        &["script>", "owned"],
    );
    assert_lacks(&served.belay("next"), "\u{1b}");
    let page = Ui::start(served.belay_command("ui --no-open")).page("");
    assert_has(&page, "&lt;script&gt;");
    assert_eq!(served.drive("").ending(), (0, "awaiting_merge"));
    assert_eq!(served.sh("find .. -name owned"), "");
}

#[test]
fn a_second_look_at_what_is_unchanged_costs_no_quota() {
    let served = Served::converged(Kind::Github);
    served.propose("maintainer", "mine", SOLVE);
    served
        .rig
        .label(served.rig.open_issue("maintainer", "Another", ""));
    let first = served.json("next");
    served.rig.requests();
    assert_eq!(
        column(&served.json("next")["items"], "reason"),
        column(&first["items"], "reason")
    );
    let mut requests = served.rig.requests();
    assert!(!requests.is_empty());
    requests.retain(|(_, status)| *status != 304);
    assert_eq!(
        Vec::from_iter(requests.iter().map(|(request, _)| request.path())),
        [""; 0]
    );
}

#[test]
fn nothing_is_written_where_the_configuration_does_not_say_so() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    served.declare(false);
    assert_eq!(served.drive("").ending(), (0, "not_writable"));
    served.error("answer 1 hold", "forge");
    assert_eq!(
        (served.rig.writes().len(), served.intents()),
        (0, String::new())
    );
    assert!(!served.exists(".git/belay"));
}

#[test]
fn a_dry_run_says_what_it_would_write() {
    let served = Served::with_issue(Kind::Github, SOLVE);
    assert_has_all(&served.belay("drive --dry-run"), &["#1", "checking it out"]);
    assert!(!served.exists(".git/belay") && !served.exists("../work.tasks"));
    served.rig.spoil(
        |request| request.target.ends_with("git-receive-pack"),
        Response::error(500, ""),
    );
    served.drive("");
    served.rig.mend();
    served.rig.requests();
    assert_has_all(
        &served.belay("drive --dry-run"),
        &[
            "would write: push",
            "would write: open a pull request against main",
        ],
    );
    assert_eq!(served.rig.writes(), [""; 0]);
    served.drive("");
    served.belay("answer 2 merge");
    assert_has(&served.belay("drive --dry-run"), "would write: merge");
    assert!(!served.rig.is_merged(2));
}

#[test]
fn the_page_asks_before_it_answers_merge() {
    let served = Served::converged(Kind::Github);
    let ui = Ui::start(served.belay_command("ui --no-open"));
    let page = ui.page("");
    let shown = &page
        .split_once("name=\"shown\" value=\"")
        .unwrap()
        .1
        .split('"')
        .next()
        .unwrap();
    let form = format!("item=%232&choice=merge&shown={shown}");
    assert_has(&ui.answer(&form).body, "Merge #2?");
    assert_eq!(served.rig.writes(), [""; 0]);
    assert_eq!(ui.answer(&format!("{form}&confirmed=yes")).status, 303);
    assert_eq!(served.reason(2), "merge_due");
    assert_lacks(&ui.page(""), "id=\"merge-2\"");
}
