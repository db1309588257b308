//! `belay search`, and `belay log -- PATH`.

use serde_json::Value;

use crate::checks::assert_has;
use crate::hooks::{Agent, assert_lacks, hooked_repo};
use crate::review::{Council, a_finds_it, column};
use crate::support::Sandbox;

impl Sandbox {
    #[track_caller]
    fn hits(&self, arguments: &[&str]) -> Value {
        let output = self
            .belay_command("--json search")
            .args(arguments)
            .output()
            .unwrap();
        let hits = serde_json::from_slice::<Value>(&output.stdout).unwrap()["hits"].take();
        assert_eq!(
            output.status.success(),
            !hits.as_array().unwrap().is_empty(),
            "{output:?}"
        );
        hits
    }

    #[track_caller]
    fn kinds(&self, arguments: &str) -> String {
        column(&self.hits(&Vec::from_iter(arguments.split(' '))), "kind").join(" ")
    }
}

#[test]
fn it_finds_each_kind_of_text_newest_first_by_agent_and_by_time() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Add a Backoff to the client");
    chat.edit("src/backoff.rs", "x");
    chat.shell("echo backoff > a");
    repo.sh(
        "belay checkpoint --goal 'Exponential backoff' --next test; belay note 'backoff is capped'",
    );
    assert_eq!(repo.kinds("BACKOFF"), "note goal command path prompt");
    assert_eq!(repo.kinds("ackof --agent codex"), "command path prompt");
    assert_eq!(repo.kinds("backoff --agent gemini"), "");
    assert_eq!(repo.kinds("client a backoff"), "prompt");
    assert_eq!(repo.kinds("backoff --since 1h --limit 1"), "note");
    assert_eq!(repo.kinds("backoff --since 2999-01-01"), "");
    assert_has(
        &repo.belay("search capped"),
        "note · just now\n  backoff is capped\n",
    );
    assert_has(
        &repo.belay("search backoff --limit 1"),
        "There are older ones",
    );

    repo.sh("belay start other; belay note 'no backoff here'");
    assert_eq!(repo.hits(&["backoff"])[0]["run"], "other");
    assert_eq!(repo.kinds("backoff --run other"), "note path");
}

#[test]
fn it_finds_a_finding_with_its_review() {
    let council = Council::new(a_finds_it);
    let held = council.review("");
    let hits = council.hits(&["past the end"]);
    assert_eq!(
        (column(&hits, "kind"), column(&hits, "id")),
        (vec!["finding"], vec![held.id()])
    );
}

#[test]
fn no_character_is_syntax() {
    let repo = Sandbox::repo();
    let texts = [
        "say \"hi",
        "foo OR bar",
        "NEAR(a b)",
        "kind:note",
        "abc*",
        "^top",
        "-minus",
        "100%",
        "x_y",
        "it's",
        "a.b",
        "漢字",
        "Ünï",
    ];
    repo.sh("belay start x; belay note 'foo abcd top minus 1000 xzy its axb'");
    for text in texts {
        assert!(
            repo.belay_command("note --")
                .arg(text)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    for text in texts {
        assert_eq!(column(&repo.hits(&["--", text]), "text"), [text]);
    }
    assert_eq!(column(&repo.hits(&["\""]), "text"), [texts[0]]);
    assert_eq!(column(&repo.hits(&["üNÏ"]), "text"), ["Ünï"]);
    repo.error("search ' '", "usage");
    repo.error(&format!("search {}", "x".repeat(1001)), "usage");
    assert_has(&repo.error("search x --since soon", "usage"), "2d");
}

#[test]
fn recording_never_touches_the_index_and_a_damaged_one_is_made_anew() {
    let (repo, index) = (hooked_repo(), ".git/belay/search-1.sqlite");
    let chat = repo.chat(Agent::Codex).asked("Add the first thing");
    chat.edit("one", "x");
    assert!(!repo.exists(index));
    assert_eq!(repo.kinds("thing"), "prompt");
    repo.write(
        index,
        "not a database, and long enough for SQLite to look at its header",
    );
    chat.prompt("Add the second thing");
    assert_eq!(repo.kinds("thing"), "prompt prompt");
}

#[test]
fn the_log_of_a_path_has_its_steps_and_their_prompts() {
    let repo = hooked_repo();
    let chat = repo.chat(Agent::Codex).asked("Write the parser");
    chat.edit("src/parser.rs", "1");
    chat.prompt("Write the docs");
    chat.edit("src.md", "1");
    chat.prompt("Rename everything");
    chat.shell("touch a1 a2 a3 a4 a5 a6 a7 a8; rm src/parser.rs");

    for (place, path) in [(".", "src"), (".", "src/parser.rs"), ("src", "parser.rs")] {
        let log = repo.at(place).belay(&format!("log -- {path}"));
        for said in [
            "2 turns",
            "A src/parser.rs",
            "D src/parser.rs",
            "Write the parser",
            "Rename everything",
        ] {
            assert_has(&log, said);
        }
        assert_lacks(&log, "Write the docs");
    }
    assert_eq!(repo.json("log -- src.md").as_array().unwrap().len(), 1);
    assert_has(&repo.belay("log -- b"), "changed b.");
    assert_eq!(repo.json("log -- ."), repo.json("log"));
}
