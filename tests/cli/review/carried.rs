//! What a later round may, and may not, make of an earlier one's verdict.

use serde_json::json;

use super::rounds::{fix, reports};
use super::{Answer, CODE, Council, Held, a_finds_it, assert_has, finding, finds, text, votes};

#[test]
fn a_nearer_base_settles_no_finding_outside_its_change() {
    let council = Council::new(|call| match (call.stage(), call.earlier) {
        ("judge", 2) => votes(call, "dispute"),
        _ => reports(call, "fixed").or_else(|| a_finds_it(call)),
    });
    council.sh("git checkout -qb work; git add .; git commit -qm first; echo 2 > a");
    let verdict = |arguments| council.review(arguments).ending().2.to_owned();
    assert_eq!(verdict(""), "FAIL");
    assert_eq!(verdict("--base HEAD"), "FAIL", "called fixed");
    assert_eq!(verdict("--base HEAD"), "PASS", "disputed unseen");
    assert_eq!(verdict(""), "FAIL");

    fix(&council);
    council.sh("git commit -qm fix lib.rs");
    assert_eq!(verdict("--base HEAD"), "FAIL");
    assert_eq!(verdict(""), "PASS");
}

#[test]
fn another_base_is_no_change_of_content() {
    let council = Council::new(a_finds_it);
    council.sh("git checkout -qb work; git add .; git commit -qm first; echo '// More.' >> lib.rs");
    for arguments in ["", "--base HEAD", ""] {
        assert_eq!(council.review(arguments).ending().2, "FAIL", "{arguments}");
    }
}

#[test]
fn a_finding_outside_the_changed_files_needs_a_report_that_it_is_fixed() {
    for path in ["a", ""] {
        let council = Council::new(
            move |call| match (call.stage(), call.model(), call.earlier) {
                ("review", "a", 0) => finds(&[finding("major", path, 1, "A caller breaks.")]),
                ("review", _, 2..) => reports(call, "fixed"),
                _ => None,
            },
        );
        let verdict = || council.review("").ending().2.to_owned();
        assert_eq!(verdict(), "FAIL");
        fix(&council);
        assert_eq!(verdict(), "FAIL", "not mentioned");
        assert_eq!(verdict(), "FAIL", "called fixed, on the same content");
        council.write("lib.rs", "mended\n");
        assert_eq!(verdict(), "PASS");
    }
}

#[test]
fn a_finding_lapses_with_its_file() {
    let council = Council::new(a_finds_it);
    council.review("");
    council.sh("rm lib.rs; echo 2 > a");
    assert_eq!(council.review("").ending().2, "PASS");
}

#[test]
fn diffs_from_a_pipe_share_findings_only_if_they_are_the_same() {
    let council = Council::new(a_finds_it);
    let piped = |name: &str, text: &str| {
        let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
        council.write(
            "../piped",
            format!(
                "--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{} @@\n{added}",
                text.lines().count()
            ),
        );
        let mut command = council.review_command("--json --diff -");
        command.stdin(std::fs::File::open(council.path("../piped")).unwrap());
        Held::of(command)
    };
    piped("lib.rs", CODE);
    let other = piped("other", "fine");
    assert_eq!(
        (other.findings().len(), &other.manifest["tally"]["fixed"]),
        (0, &json!([]))
    );
    assert_eq!(piped("lib.rs", CODE).findings()[0]["id"], "P1");
}

#[test]
fn neither_one_dispute_nor_a_withdrawal_clears_a_carried_finding() {
    let council = Council::new(|call| match (call.stage(), call.model(), call.earlier) {
        ("judge", "b", 1) | ("judge", _, 2) => votes(call, "dispute"),
        ("defense", ..) => Some(Answer::text(
            json!({ "responses": [{ "id": "P1", "action": "withdraw" }] }),
        )),
        _ => a_finds_it(call),
    });
    for _ in 0..3 {
        assert_eq!(council.review("--debate").ending().2, "FAIL");
    }
    assert_eq!(council.models.calls_in("defense").len(), 1);
}

#[test]
fn a_chairs_stricter_verdict_holds_until_the_content_changes() {
    let council = Council::new(|call| {
        let strict = json!({ "synthesis": "Line 2 panics.", "verdict": "FAIL" });
        (call.stage() == "chair" && call.earlier == 0).then(|| Answer::text(strict))
    });
    council.review("");
    for _ in 0..2 {
        let held = council.review("");
        assert_eq!(held.ending().2, "FAIL");
        assert_has(
            text(&held.manifest["verdict"]["reasons"][0]),
            "the chair of round 1",
        );
    }
    fix(&council);
    assert_eq!(council.review("").ending().2, "PASS");
}
