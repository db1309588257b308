//! `repair --write` and the file that it replaces.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::seeds::{legacy, small, strict};
use super::{SAVINGS, holding, problems, report, with};
use crate::verify::{BUNDLE, assert_verdict, closed};

#[test]
fn without_write_it_shows_a_diff_that_gives_the_same_file() {
    let text = format!("{:#}\n", legacy()).replace('\n', "\r\n");
    let folder = holding("a.json", &text);
    folder.write("fix.diff", folder.belay("repair a.json"));
    assert_eq!(folder.read("a.json"), text);
    folder.sh(
        "cp a.json b.json; git apply -p0 fix.diff; belay repair --write b.json; diff a.json b.json",
    );
}

#[test]
fn the_file_is_replaced_whole_through_a_link_with_its_permissions() {
    let text = legacy().to_string();
    let folder = holding("real/a.json", &text);
    folder.sh("chmod 640 real/a.json; ln real/a.json old; ln -s real/a.json link.json");
    folder.belay("repair --write link.json");
    // A reader that had it open still sees all of the old one.
    assert_eq!(folder.read("old"), text);
    assert_ne!(folder.read("real/a.json"), text);
    assert!(folder.path("link.json").is_symlink());
    assert_eq!(folder.sh("ls -A real"), "a.json");
    let meta = || folder.path("real/a.json").metadata().unwrap();
    assert_eq!(meta().permissions().mode() & 0o777, 0o640);

    let inode = meta().ino();
    assert_eq!(
        folder.belay("repair --write link.json"),
        "Nothing to change.\n"
    );
    assert_eq!(meta().ino(), inode);
}

#[test]
fn the_encoding_line_endings_and_indentation_stay() {
    let indented = |bundle| format!("{bundle:#}\n").replace("  ", "\t");
    let after = belay_records::repair(belay_records::DocumentKind::RunBundle, &legacy()).document;
    for save in SAVINGS {
        let folder = holding("a.json", save(&indented(legacy())));
        folder.belay("repair --write a.json");
        assert_eq!(
            fs::read(folder.path("a.json")).unwrap(),
            save(&indented(after.clone()))
        );
    }
}

#[test]
fn other_lines_stay_byte_for_byte_even_bad_ones() {
    let (head, tail) = (
        format!("{{\"cut\n\n {} \r\n\u{feff}", strict()),
        "\r\n// a comment\n{\"meta\":",
    );
    let folder = holding("a.jsonl", format!("{head}{}{tail}", small()));
    let file = report(&folder, "repair --write a.jsonl")["files"][0].take();
    assert_eq!(
        problems(&file),
        ["1:5 cut_short", "5:1 comment", "6:8 cut_short"]
    );
    let text = folder.read("a.jsonl");
    let middle = text
        .strip_prefix(&head)
        .unwrap()
        .strip_suffix(tail)
        .unwrap();
    assert!(middle.contains("schema_version") && !middle.contains('\n'));
}

#[test]
fn a_signed_bundle_is_not_touched() {
    let repo = closed();
    let before = repo.read(BUNDLE);
    repo.belay("validate --strict runs/archive");
    repo.belay("repair --write runs/archive");
    assert_eq!(repo.read(BUNDLE), before);
    assert_verdict(&repo, BUNDLE, "ok");
}

#[test]
fn a_value_that_parsing_would_alter_keeps_its_text_or_stops_the_repair() {
    for value in [
        "123456789012345678901234567890",
        "100000000000000000000000",
        "0.1234567890123456789012",
        "1e-999",
        r#""\ud83d""#,
    ] {
        let text = |pointer| {
            with(
                with(small(), "/meta/context", serde_json::json!({})),
                pointer,
                "?",
            )
            .to_string()
            .replace("\"?\"", value)
        };
        let folder = holding("stays.json", text("/meta/context/n"));
        folder.belay("repair --write stays.json");
        assert!(
            folder
                .read("stays.json")
                .contains(&format!("\"n\":{value}"))
        );

        folder.write("moves.json", text("/meta/n"));
        assert_eq!(
            problems(&report(&folder, "repair --write moves.json")["files"][0]),
            ["1:1 not_rewritable"],
            "{value}"
        );
        assert_eq!(folder.read("moves.json"), text("/meta/n"));
    }
}

#[test]
fn a_value_is_not_moved_deeper_than_can_be_read() {
    let deep = "[".repeat(125) + &"]".repeat(125);
    let folder = holding(
        "a.json",
        with(small(), "/meta/n", "?")
            .to_string()
            .replace("\"?\"", &deep),
    );
    assert_eq!(
        problems(&report(&folder, "repair --write a.json")["files"][0]),
        ["1:1 not_rewritable"]
    );
    folder.belay("validate a.json");
}

#[test]
fn standard_input_cannot_be_replaced() {
    holding("a", "").error("repair --write -", "usage");
}
