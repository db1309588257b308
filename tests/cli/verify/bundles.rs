//! A bundle in a fresh clone, whole and damaged.

use serde_json::json;

use super::*;

#[test]
fn a_fresh_clone_replays_a_bundle_and_gains_nothing() {
    let repo = closed();
    for options in ["", "--depth 1"] {
        let clone = clone_of(&repo, options);
        let before = clone.sh("find ~ | sort");
        let report = assert_verdict(&clone, &format!("{BUNDLE} --replay"), "ok");
        let states = ["bytes", "inputs", "replay", "proof", "producer"].map(|i| state(&report, i));
        assert_eq!(
            states,
            [
                "unavailable",
                "verified",
                "verified",
                "verified",
                "unavailable"
            ]
        );
        assert_eq!(report["authenticated"], true);
        let said = clone.belay(&format!("verify {BUNDLE}"));
        assert!(said.contains("consistent, not authenticated"), "{said}");
        assert_eq!(clone.sh("find ~ | sort"), before);
    }
}

#[test]
fn a_formatter_or_an_editor_does_not_break_a_bundle() {
    let clone = clone_of(&closed(), "");
    let (text, mut sorted) = (clone.read(BUNDLE), read_json(&clone, BUNDLE));
    sorted.sort_all_objects();
    for saved in [
        sorted.to_string(),
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        text.replace('/', "\\/").replace("careful", "\\u0063areful"),
    ] {
        clone.write(BUNDLE, saved);
        assert_verdict(&clone, BUNDLE, "ok");
    }
}

#[test]
fn an_edited_result_or_note_is_corrupt() {
    let clone = clone_of(&closed(), "");
    let text = clone.read(BUNDLE);
    for (from, to) in [
        ("careful", "careful!"),
        ("\"passed\"", "\"failed\""),
        ("\"forced\": false", "\"forced\": true"),
        ("\"signature\"", "\"unsigned\""),
        (
            "\"working_notes\":",
            "\"working_notes\": \"other\", \"working_notes\":",
        ),
    ] {
        assert!(text.contains(from), "{from}");
        clone.write(BUNDLE, text.replacen(from, to, 1));
        assert_verdict(&clone, BUNDLE, "corrupt");
    }
    let mut bundle: Value = serde_json::from_str(&text).unwrap();
    bundle.pointer_mut(CARRIED).unwrap()["result"]["durationMs"] = json!(987_654);
    clone.write(BUNDLE, bundle.to_string());
    let report = assert_verdict(&clone, BUNDLE, "corrupt");
    assert_eq!(
        [state(&report, "bytes"), state(&report, "proof")],
        ["mismatch"; 2]
    );
}

#[test]
fn a_bundle_cut_or_edited_anywhere_is_a_finding() {
    let clone = clone_of(&closed(), "");
    let whole = read_json(&clone, BUNDLE).to_string().into_bytes();
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..150 {
        let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
        match round % 5 {
            0 => bytes.truncate(at),
            1 => bytes[at] = 0xff,
            _ => bytes[at] = if bytes[at] == b'1' { b'2' } else { b'1' },
        }
        clone.write(BUNDLE, bytes);
        assert_verdict(&clone, BUNDLE, "corrupt");
    }
    for other in [
        "",
        "null",
        "[]",
        "{}",
        "{\"runId\":1}",
        &"[".repeat(100_000),
    ] {
        clone.write(BUNDLE, other);
        let report = assert_verdict(&clone, BUNDLE, "corrupt");
        assert!(report["findings"].to_string().contains(BUNDLE));
    }
}

#[test]
fn uncommitted_changes_are_said_not_to_be_covered() {
    let repo = closed();
    repo.sh("echo broken > a");
    let report = assert_verdict(&repo, BUNDLE, "ok");
    assert!(
        report["remarks"]
            .to_string()
            .contains("uncommitted changes to a")
    );
}
