//! Files, folders and streams, and recognising what is in them.

use serde_json::json;

use super::seeds::{checkpoint, council, receipt, small};
use super::{SAVINGS, holding, lines, problems, report, with};

#[test]
fn every_layout_gives_the_same_documents_from_a_file_or_a_pipe() {
    let all = [small(), checkpoint(), receipt(), council()];
    let [a, b, c, d] = &all;
    let layouts = [
        lines(&all),
        format!("\n \n{}", lines(&all).replace('\n', "\n\n")),
        json!(all).to_string(),
        format!("{:#}", json!(all)),
        format!("[\n{a}\n,{b},\n{c},{d}]"),
        format!("{a}{b} {c}{d}"),
        format!("{a:#}\n\u{feff}{b:#}\n{c}\n{d}"),
        format!("{a}\n\u{feff}{b}\n{c:#}\n{d:#}"),
    ];
    for (text, save) in layouts
        .iter()
        .flat_map(|text| SAVINGS.map(|save| (text, save)))
    {
        let folder = holding("a.jsonl", save(text));
        assert_eq!(
            folder.sh("belay validate a.jsonl - < a.jsonl"),
            "8 documents in 2 files: valid",
            "{text}"
        );
    }
}

#[test]
fn a_folder_stands_for_its_json_files_and_a_bad_one_stops_nothing() {
    let folder = holding("d/a.json", "{");
    for name in [
        "d/b.JSON",
        "d/e/c.jsonl",
        "d/f.ndjson",
        "d/notes.txt",
        "d/.git/g.json",
    ] {
        folder.write(name, small().to_string());
    }
    folder.sh("mkfifo d/pipe.json; ln -s gone d/link.json; mkdir none");
    let found = report(&folder, "validate missing.json none d");
    assert_eq!(
        problems(&found),
        [
            "null:null unreadable",
            "null:null empty",
            "1:1 cut_short",
            "null:null unreadable"
        ]
    );
    assert_eq!(found["documents"], 3);
    assert_eq!(
        report(&folder, "repair --write missing.json d")["files"][2]["written"],
        true
    );
}

#[test]
fn a_broken_document_is_still_recognised() {
    let broken = [
        json!({ "meta": { "slug": "x" } }),
        with(checkpoint(), "/id", 1),
        with(receipt(), "/schema", "law.run/0.2"),
        with(council(), "/type", "council"),
    ];
    let found = report(&holding("a.jsonl", lines(&broken)), "validate a.jsonl");
    let mut kinds: Vec<_> = found["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| &problem["kind"])
        .collect();
    kinds.dedup();
    assert_eq!(
        kinds,
        ["run-bundle", "checkpoint", "run-record", "council-run"]
    );
}

#[test]
fn kind_overrides_recognition() {
    let folder = holding("a.json", checkpoint().to_string());
    assert_eq!(
        report(&folder, "validate --kind checkpoint a.json")["ok"],
        true
    );
    assert_eq!(
        report(&folder, "validate --kind bundle a.json")["problems"][0]["kind"],
        "run-bundle"
    );
    folder.error("validate --kind other a.json", "usage");
}
