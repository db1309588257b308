//! `list` and `show` of the bundles in `runs/archive`.

use serde_json::{Value, json};

use super::column;
use super::documents::{legacy_bundle, strict_bundle, with};
use crate::checks::assert_has;
use crate::support::Sandbox;
use crate::verify::{BUNDLE, closed, read_json};

fn archive(repo: &Sandbox, name: &str, bundle: &Value) {
    repo.write(format!("runs/archive/{name}.json"), format!("{bundle:#}"));
}

#[test]
fn a_clone_with_no_store_lists_and_shows_them_in_either_profile() {
    let repo = closed();
    assert_eq!(column(&repo.json("list"), "origin"), ["recorded"]);
    let clone = repo.cloned();
    archive(&clone, "old", &legacy_bundle("old"));
    archive(&clone, "new", &strict_bundle("new"));
    clone.write("runs/archive/README.md", "Closed runs.");
    let runs = clone.json("list");
    assert_eq!(column(&runs, "run"), ["work", "new", "old"]);
    assert_eq!(column(&runs, "state"), ["closed"; 3]);
    assert_eq!(column(&runs, "problem"), ["-"; 3]);
    for name in ["work", BUNDLE, "--run work"] {
        assert_eq!(
            clone.json(&format!("show {name}"))["bundle"],
            read_json(&repo, BUNDLE)
        );
    }
    assert_has(
        &clone.belay("show work"),
        "test: passed, by its own account",
    );
    assert_has(&clone.belay("show new"), "code: WARN after 2 rounds");
    assert_has(
        &clone.at("runs").belay("show archive/old.json"),
        "Mind the cents.",
    );
    assert!(!clone.exists(".git/belay"));
}

#[test]
fn whatever_name_is_listed_can_be_shown() {
    let repo = Sandbox::repo();
    archive(&repo, "Old Run", &legacy_bundle("one"));
    archive(&repo, "支払い", &legacy_bundle("two"));
    repo.import(&[legacy_bundle("three"), legacy_bundle("old-run")]);
    let runs = repo.json("list");
    let show = |name| repo.json(&format!("show {name}"))["bundle"]["meta"]["slug"].take();
    let shown: Vec<_> = column(&runs, "run").into_iter().map(show).collect();
    assert_eq!(shown, ["two", "one", "three"]);
}

#[test]
fn an_invalid_one_is_listed_with_its_problem() {
    let repo = Sandbox::repo();
    let bundle = legacy_bundle("x");
    let invalid = with(bundle.clone(), [("/meta/state", json!(7))]);
    let texts = [
        "",
        "{",
        "[]",
        "null",
        "{\"meta\":[]}",
        &invalid.to_string(),
        &format!("{bundle}\n{bundle}"),
    ];
    for text in texts {
        repo.write("runs/archive/x.json", text);
        assert!(repo.json("list")[0]["problem"].is_string(), "{text}");
        assert_has(&repo.belay("list"), "invalid: runs/archive/x.json");
        assert!(repo.denied("show x")["problems"][0].is_object());
        repo.error("export bundle --run x", "invalid_document");
    }
}

#[test]
fn a_link_is_named_and_not_followed() {
    for script in [
        "mkdir -p runs/archive; ln -s ../../../outside/archive/x.json runs/archive/x.json",
        "mkdir runs; ln -s ../../outside/archive runs/archive",
        "ln -s ../outside runs",
    ] {
        let repo = Sandbox::repo();
        repo.write("../outside/archive/x.json", legacy_bundle("x").to_string());
        repo.sh(script);
        repo.sh("mkfifo runs/archive/pipe.json; mkdir runs/archive/folder.json");
        let runs = repo.json("list");
        assert_eq!(column(&runs, "run"), ["x"]);
        assert_has(column(&runs, "problem")[0], "link");
        assert_eq!(repo.denied("show x")["bundle"], Value::Null);
    }
}

#[test]
fn their_text_stays_text() {
    let repo = Sandbox::repo();
    let text = json!("\u{1b}[2J\n* forged  open");
    let edits =
        ["/meta/branch", "/working_notes", "/index/artifacts/0/path"].map(|at| (at, text.clone()));
    archive(&repo, "x\u{1b}[2J", &with(legacy_bundle("x"), edits));
    let name = column(&repo.json("list"), "run")[0].to_owned();
    assert_eq!(repo.belay("list").lines().count(), 2);
    assert!(
        !repo
            .sh(&format!("belay list; belay show {name}"))
            .contains('\u{1b}')
    );
}

#[test]
fn thousands_are_all_listed() {
    let repo = Sandbox::repo();
    for name in (0..2000).map(|number| format!("run-{number}")) {
        archive(&repo, &name, &strict_bundle(&name));
    }
    assert_eq!(repo.json("list").as_array().unwrap().len(), 2000);
    assert_eq!(repo.json("show run-1999")["run"], "run-1999");
}
