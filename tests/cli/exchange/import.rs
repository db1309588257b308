//! Each document is stored once, whatever else is in its file.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::documents::{checkpoint, one_of_each, review, with};
use super::{column, lines};
use crate::checks::assert_has;
use crate::support::{Sandbox, wait_until};

fn many(count: usize) -> Vec<Value> {
    let phase = || [("/phase", json!("p".repeat(1000)))];
    (0..count)
        .map(|number| with(checkpoint(&number.to_string()), phase()))
        .collect()
}

#[test]
fn all_four_formats_come_back_as_they_were() {
    let (repo, documents) = (Sandbox::repo(), one_of_each());
    let import = repo.import(&documents);
    assert_eq!(import["imported"].as_object().unwrap().len(), 4);
    assert_eq!(import["runs"], json!(["old", "pay-7"]));
    let back = ["checkpoints", "receipts", "reviews", "bundle"].map(|kind| repo.exported(kind));
    assert_eq!(back.concat(), documents);
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn another_spelling_of_a_document_is_the_same_document() {
    let repo = Sandbox::repo();
    let document = with(
        review(),
        [("/tag", json!("é 🙂")), ("/exitCode", json!(1.0))],
    );
    repo.import(std::slice::from_ref(&document));
    let mut sorted = document.clone();
    sorted.sort_all_objects();
    let wide = format!("\u{feff}{document:#}").replace('\n', "\r\n");
    for spelling in [
        document.to_string().into_bytes(),
        format!("[{sorted:#}]").into_bytes(),
        document.to_string().replace("1.0", "1").into_bytes(),
        document
            .to_string()
            .replace('🙂', r"\ud83d\ude42")
            .into_bytes(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        repo.write("../again.json", spelling);
        assert_eq!(repo.json("import ../again.json")["known"], 1);
    }
    assert_eq!(repo.exported("reviews"), [document]);
}

#[test]
fn two_imports_at_once_store_each_document_once() {
    let (repo, documents) = (Sandbox::repo(), many(1500));
    repo.write("../in.jsonl", lines(&documents));
    repo.sh("belay import ../in.jsonl & first=$!; belay import ../in.jsonl; wait $first");
    assert!(repo.exported("checkpoints") == documents);
}

#[test]
fn an_import_that_was_killed_is_finished_by_the_next() {
    let (repo, documents) = (Sandbox::repo(), many(3500));
    let mut import = repo
        .belay_command("import")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let input = import.stdin.as_mut().unwrap();
    input.write_all(lines(&documents).as_bytes()).unwrap();
    wait_until("some are stored", || {
        !repo.belay("export checkpoints").is_empty()
    });
    import.kill().unwrap();
    import.wait().unwrap();
    let kept = repo.exported("checkpoints").len();
    assert!(kept < documents.len());
    assert_eq!(repo.import(&documents)["known"], kept);
    assert!(repo.exported("checkpoints") == documents);
}

#[test]
fn a_cut_last_line_loses_only_that_line_and_says_so() {
    let repo = Sandbox::repo();
    let documents = ["1", "2", "é"].map(checkpoint);
    let text = lines(&documents);
    for end in [text.len() - 2, text.find('é').unwrap() + 1] {
        repo.write("../log.jsonl", &text.as_bytes()[..end]);
        let import = repo.denied("import ../log.jsonl");
        assert_eq!(column(&import["problems"], "code"), ["cut_short"]);
        assert_eq!(import["problems"][0]["line"], 3);
        assert_eq!(repo.exported("checkpoints"), documents[..2]);
    }
    let said = repo.sh("belay import ../log.jsonl || true");
    assert_has(&said, "log.jsonl:3");
    assert_has(&said, "Not imported: 1");
}

#[test]
fn a_bad_document_or_file_never_stops_the_rest() {
    let repo = Sandbox::repo();
    let (first, last) = (checkpoint("1"), checkpoint("2"));
    let invalid = with(checkpoint("x"), [("/trigger", json!("whim"))]);
    repo.write(
        "../a.jsonl",
        format!("{{oops\n{first}\n{invalid}\n{{\"what\":1}}\n"),
    );
    repo.write("../b.json", [0xff, 0, 1]);
    repo.write("../c.json", last.to_string());
    let import = repo.denied("import ../a.jsonl ../absent.json ../b.json ../c.json");
    assert_eq!(import["refused"], 5, "{import:#}");
    assert_eq!(repo.exported("checkpoints"), [first, last]);
}

#[test]
fn odd_but_valid_checkpoints_are_kept_and_can_be_read() {
    let repo = Sandbox::repo();
    let blob = repo.sh("git rev-parse HEAD:a");
    let odd = [
        ("/id", json!("")),
        ("/phase", json!("")),
        ("/createdAt", json!("2016-12-31T23:59:60Z")),
        ("/createdAt", json!("0000-01-01t00:00:00.1234567890123z")),
        ("/createdAt", json!("9999-12-31T23:59:59-23:59")),
        ("/createdAt", json!("9999-12-30T00:00:00Z")),
        ("/fingerprint/git/dirtyHash", json!("anything")),
        ("/fingerprint/git/head", json!("--all")),
        ("/fingerprint/git/head", json!("3".repeat(64))),
        ("/fingerprint/git/head", json!(blob)),
        ("/fingerprint/buildStreamSeq", json!(1e30)),
        (
            "/fingerprint/phaseArtifacts",
            json!({ "plan": "/", "contracts": ["", "/\0/..", "../.."] }),
        ),
        ("/soft", json!({ "goal": "", "nextStep": "" })),
    ];
    for (number, edit) in odd.into_iter().enumerate() {
        let run = format!("run-{number}");
        let document = with(checkpoint("c"), [("/featureCode", json!(run)), edit]);
        repo.import(std::slice::from_ref(&document));
        assert_eq!(
            repo.json(&format!("--run {run} resume"))["drift"],
            "diverged"
        );
        repo.sh(&format!(
            "for verb in log show status list checkpoint; do belay --run {run} $verb; done"
        ));
        assert_eq!(
            repo.exported(&format!("checkpoints --run {run}"))[0],
            document
        );
    }
}

#[test]
fn documents_that_differ_only_in_what_a_parser_blurs_are_both_kept() {
    let repo = Sandbox::repo();
    let template = with(review(), [("/more", json!("VALUE"))]).to_string();
    let values = [
        "123456789012345678901234567890",
        "123456789012345678901234567891",
        r#""\ud83d""#,
        r#""\ud83e""#,
    ];
    let text = values
        .map(|value| template.replace("\"VALUE\"", value) + "\n")
        .concat();
    repo.write("../in.jsonl", &text);
    repo.sh("belay import ../in.jsonl; belay import ../in.jsonl");
    assert_eq!(repo.belay("export reviews"), text);
}

#[test]
fn names_that_differ_in_what_a_slug_cannot_hold_stay_apart() {
    let repo = Sandbox::repo();
    let long = ["1", "2"].map(|end| "x".repeat(120) + end);
    let names = ["支払い", "返金", "", "C++", "C#", "c", &long[0], &long[1]];
    let import =
        repo.import(&names.map(|name| with(checkpoint("c"), [("/featureCode", json!(name))])));
    assert_eq!(import["runs"].as_array().unwrap().len(), names.len());
    assert_eq!(repo.json("list").as_array().unwrap().len(), names.len());
}

#[test]
fn several_versions_under_one_id_are_all_kept_and_the_last_is_shown() {
    let repo = Sandbox::repo();
    let running = with(
        review(),
        [("/status", json!("running")), ("/usage", Value::Null)],
    );
    let later = with(checkpoint("same"), [("/phase", json!("ship"))]);
    repo.import(&[running.clone(), review(), checkpoint("same"), later.clone()]);
    assert_eq!(repo.exported("reviews"), [running, review()]);
    assert_eq!(repo.json("show panel-1"), review());
    assert_eq!(repo.json("show same")["checkpoint"], later);
}

#[test]
fn it_says_when_a_recorded_run_has_the_name_already() {
    let repo = Sandbox::repo();
    repo.belay("start pay-7 --goal Ours");
    assert_eq!(
        repo.import(&[checkpoint("c")])["outranked"],
        json!(["pay-7"])
    );
    assert_has(&repo.belay("import ../in.jsonl"), "stays in use");
    assert_eq!(repo.json("resume")["soft"]["goal"], "Ours");
}
