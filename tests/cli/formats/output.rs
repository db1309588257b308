//! What reaches terminals, pipes and GitHub's runner.

use super::seeds::{small, strict};
use super::{holding, lines, with};
use crate::support::Sandbox;

const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{202e}\r\n::error::x ##[error]y";

fn hostile_folder() -> Sandbox {
    let bundle = with(
        with(strict(), "/meta/state", HOSTILE),
        &format!("/{HOSTILE}"),
        1,
    );
    let text = format!(
        "{bundle}\n{}\n::error::\u{1b}[2J\n",
        with(small(), "/meta/a", HOSTILE)
    );
    holding(&format!("{HOSTILE},%.jsonl"), text)
}

fn printed(folder: &Sandbox, arguments: &str, is_actions: bool) -> String {
    let mut command = folder.belay_command(arguments);
    let output = command
        .env("GITHUB_ACTIONS", is_actions.to_string())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_error_reads_as_editors_and_github_expect() {
    let folder = holding("a,b.json", with(small(), "/meta/state", "100%").to_string());
    let (place, hint) = ("a,b.json:1:33", "Write such a value.");
    let message = r#"/meta/state: expected "active" or "archived", found "100%""#;
    let summary = "1 document in 1 file: 1 error";
    assert_eq!(
        printed(&folder, "validate a,b.json", false),
        format!("{place}: error: {message}\n  hint: {hint}\n{summary}\n")
    );
    let message = message.replace('%', "%25");
    assert_eq!(
        printed(&folder, "validate a,b.json", true),
        format!("::error file=a%2Cb.json,line=1,col=33::{place}: {message}%0A{hint}\n{summary}\n")
    );
}

#[test]
fn control_sequences_in_names_and_values_stay_text() {
    let folder = hostile_folder();
    for arguments in [
        "validate .",
        "repair .",
        "--json validate .",
        "--json repair .",
    ] {
        for is_actions in [false, true] {
            let text = printed(&folder, arguments, is_actions);
            assert!(
                !text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']),
                "{text:?}"
            );
        }
    }
}

#[test]
fn the_runner_finds_no_command_but_the_annotations() {
    for arguments in ["validate .", "repair ."] {
        let text = printed(&hostile_folder(), arguments, true);
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(token) = line.strip_prefix("::stop-commands::") {
                assert!(lines.any(|line| line == format!("::{token}::")));
            } else if !line.starts_with("::error file=") {
                assert!(!line.contains("::") && !line.contains("##["), "{line}");
            }
        }
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_verdict_nor_the_work() {
    let doubtful = lines(&vec![with(small(), "/index/slug", "other"); 200]);
    let folder = holding("a.jsonl", doubtful);
    folder.write("b.json", small().to_string());
    for (arguments, status) in [
        ("validate .", 0),
        ("validate . missing", 1),
        ("repair --write .", 0),
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = folder
            .belay_command(arguments)
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), output.stderr),
            (Some(status), Vec::new())
        );
    }
    assert!(folder.read("b.json").contains("schema_version"));
}
