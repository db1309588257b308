//! What a later round may, and may not, make of an earlier one's verdict.

use serde_json::json;

use super::rounds::{fix, reports};
use super::{
    Answer, CODE, Council, Held, a_finds_it, assert_has, finding, finds, says_nothing, text, votes,
};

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
                _ => says_nothing(call),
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
fn a_finding_that_nobody_mentions_stays_open_whatever_became_of_its_file() {
    for edit in ["echo '// More.' >> lib.rs", "rm lib.rs; echo 2 > a"] {
        let council = Council::new(|call| match (call.stage(), call.earlier) {
            ("judge", 2) => votes(call, "dispute"),
            _ => a_finds_it(call).or_else(|| says_nothing(call)),
        });
        council.review("");
        council.sh(edit);
        let silent = council.review("");
        assert_eq!(
            (silent.ending().2, &silent.manifest["tally"]["fixed"]),
            ("FAIL", &json!([])),
            "{edit}"
        );
        assert_eq!(council.review("").ending().2, "PASS", "disputed");
    }
}

/// After a first round and an edit, `a` makes `claim` while `b` and `c` call the finding fixed.
fn second_round(claim: &'static str, judges_call_it_the_same: bool) -> (Held, Held) {
    let council = Council::new(
        move |call| match (call.stage(), call.model(), call.earlier) {
            ("review", "a", 1) => finds(&[finding("major", "lib.rs", 3, claim)]),
            ("judge", _, 1) if judges_call_it_the_same => {
                let new = &call.findings()[0]["id"];
                let vote = json!({ "id": new, "verdict": "agree", "duplicate_of": "P1" });
                Some(Answer::text(
                    json!({ "ranking": [], "adjudications": [vote] }),
                ))
            }
            _ => a_finds_it(call),
        },
    );
    let first = council.review("");
    council.write(
        "lib.rs",
        CODE.replace("    items", "    // Checked.\n    let _ = 1; items"),
    );
    (first, council.review(""))
}

#[test]
fn a_finding_that_is_raised_again_is_one_finding_and_is_not_fixed() {
    for (claim, by_judges) in [
        ("it reads  past the end", false),
        ("It is off by one.", true),
    ] {
        let (first, second) = second_round(claim, by_judges);
        assert_eq!(second.manifest["tally"]["fixed"], json!([]), "{claim}");
        let [again] = second.findings() else {
            panic!("{:?}", second.findings());
        };
        assert_eq!(again["permanentId"], first.findings()[0]["permanentId"]);
        assert_eq!(second.ending().2, "FAIL");
    }
}

#[test]
fn another_defect_in_its_file_does_not_keep_a_fixed_finding_open() {
    let (first, second) = second_round("It has a needless binding.", false);
    let id = &first.findings()[0]["permanentId"];
    assert_eq!(&second.manifest["tally"]["fixed"][0]["permanentId"], id);
    assert_eq!(second.findings().len(), 1);
    assert_ne!(&second.findings()[0]["permanentId"], id);
}

#[test]
fn another_run_on_the_same_change_gets_its_open_findings() {
    let council = Council::new(|call| a_finds_it(call).filter(|_| call.earlier == 0));
    council.sh("git checkout -qb work; git add .; git commit -qm work; belay start one");
    assert_eq!(council.review("").ending().2, "FAIL");
    council.belay("start two");
    assert_eq!(council.review("").ending().2, "FAIL");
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
