//! Text that is no document gets a message that names the cause.

use super::seeds::small;
use super::{holding, problems, report};

#[test]
fn each_usual_mistake_is_named_at_its_place() {
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    let cases: [(&[u8], _); 16] = [
        (b"{\n \"a\": 1,\n \"\\u0061\": 2\n}", "3:9 duplicate_key"),
        (b"{\n // why\n \"a\": 1\n}", "2:2 comment"),
        (b"{ \"a\": 1 /* why */ }", "1:10 comment"),
        (b"{\n \"a\": [1,\n ]\n}", "2:9 trailing_comma"),
        (b"{\n \"a\": 1,\n}", "2:8 trailing_comma"),
        (
            b"{\n<<<<<<< HEAD\n \"a\": 1\n=======\n",
            "2:1 conflict_marker",
        ),
        (b"{ \"name\": \"left-pad\" }", "1:1 unknown_kind"),
        (b"{\n \"a\": \"b", "2:8 cut_short"),
        (b"{ 'a': 1 }", "1:3 syntax"),
        (b"{ \"a\": 1e999 }", "1:12 too_large"),
        (b"{\n \"a\": \"caf\xe9\"\n}", "2:11 encoding"),
        (b"{\0}\0", "1:2 encoding"),
        (b"", "null:null empty"),
        (b"\xef\xbb\xbf \r\n", "null:null empty"),
        (b"[]", "null:null empty"),
        (deep.as_bytes(), "1:128 too_deep"),
    ];
    for (text, expected) in cases {
        assert_eq!(
            problems(&report(&holding("a.json", text), "validate a.json")),
            [expected]
        );
    }
}

#[test]
fn a_bad_line_loses_only_itself_wherever_it_is() {
    let good = format!("{}\n", small());
    let bad: [&[u8]; 7] = [
        b"{",
        b"{\"meta\":",
        b"{\"a\":\"\xc3",
        b"\xff",
        b"<<<<<<< HEAD",
        b"// why",
        b"\0\0\0\0",
    ];
    for (bad, position) in bad
        .into_iter()
        .flat_map(|bad| [0, 1, 2].map(|at| (bad, at)))
    {
        let text = [
            good.repeat(position).as_bytes(),
            bad,
            b"\n",
            good.repeat(2 - position).as_bytes(),
        ]
        .concat();
        for name in ["a.jsonl", "a.log"] {
            let found = report(&holding(name, &text), &format!("validate {name}"));
            assert!(found["documents"] == 2 && found["errors"] == 1, "{found:#}");
            assert_eq!(found["problems"][0]["line"], position + 1);
        }
    }
    let found = report(
        &holding("a.jsonl", format!("# one\n# two\n{good}")),
        "validate a.jsonl",
    );
    assert_eq!(found["documents"], 1);
}

#[test]
fn too_much_is_refused_and_the_next_line_is_read() {
    let text = format!("{{\"a\":\"{}\"}}\n{}", "a".repeat(64 << 20), small());
    let folder = holding("a.jsonl", text);
    let found = report(&folder, "validate a.jsonl");
    assert_eq!(
        (problems(&found), &found["documents"]),
        (vec!["1:1 too_large".to_owned()], &1.into())
    );
    assert_eq!(
        problems(&report(&folder, "repair a.jsonl")["files"][0]),
        ["null:null too_large"]
    );
}
