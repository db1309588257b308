//! A change that does not fit a model, or that no model can read.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Answer, Call, Council, assert_has, assert_lacks, finding, finds, items};

const LINES: usize = 1500;

fn write_large_change(council: &Council) {
    let lines = |name: &str, count| {
        (1..=count)
            .map(|n| format!("let {name}_{n} = compute({n});\n"))
            .collect::<String>()
    };
    council.write("big.rs", lines("big", LINES));
    (0..5).for_each(|n| council.write(format!("small{n}.rs"), lines(&format!("small{n}"), 100)));
}

fn finds_the_last_line(call: &Call) -> Option<Answer> {
    let sees_it = call.stage() == "review"
        && call.model() == "a"
        && call.user().contains(&format!("big_{LINES} "));
    finds(&[finding(
        "major",
        "big.rs",
        LINES as u32,
        "The last line is wrong.",
    )])
    .filter(|_| sees_it)
}

#[track_caller]
fn assert_nothing_was_clipped(council: &Council, was_answered: impl Fn(&Call) -> bool) {
    let held = council.review("");
    assert_eq!(
        held.ending(),
        ("complete", 0, "FAIL"),
        "{:#}",
        held.manifest
    );
    for coverage in items(&held.manifest["coverage"]) {
        assert!(coverage["parts"].as_u64() > Some(2));
        assert_eq!(
            (items(&coverage["seen"]).count(), &coverage["unseen"]),
            (7, &json!([]))
        );
        let calls = council.models.calls_in("review");
        let own = calls
            .iter()
            .filter(|call| coverage["seat"] == call.model() && was_answered(call));
        let lines: Vec<_> = own
            .flat_map(|call| call.fenced("change").unwrap().lines())
            .filter(|line| line.contains("+let "))
            .collect();
        assert_eq!(
            (lines.len(), BTreeSet::from_iter(&lines).len()),
            (LINES + 500, LINES + 500)
        );
    }
    let later = council
        .models
        .calls()
        .into_iter()
        .filter(|call| call.stage() != "review" && was_answered(call));
    later.for_each(|call| assert_has(call.user(), &format!("{LINES} +let big_{LINES} ")));
}

#[test]
fn a_diff_larger_than_the_context_is_split_and_every_line_is_seen_once() {
    let council = Council::new(finds_the_last_line);
    council.configure("context = 10000", "");
    write_large_change(&council);
    assert_nothing_was_clipped(&council, |_| true);
    assert!(
        council
            .models
            .calls()
            .iter()
            .all(|call| call.user().len() + call.system().len() < 3 * 7500)
    );
}

#[test]
fn a_context_that_only_the_provider_knows_is_found_by_halving() {
    let fits = |call: &Call| call.user().len() < 25_000;
    let clipped = || {
        let message = json!({ "content": r#"{"overall": "Fine.", "findings": []}"# });
        Answer::http(
            200,
            json!({ "choices": [{ "message": message }], "usage": { "prompt_tokens": 4096, "completion_tokens": 9 } }),
        )
    };
    let council = Council::new(move |call| match call.model() {
        _ if fits(call) => finds_the_last_line(call),
        "b" => Some(clipped()),
        _ => Some(Answer::error(
            400,
            "This model's maximum context length is 8192 tokens",
        )),
    });
    write_large_change(&council);
    assert_nothing_was_clipped(&council, fits);
}

#[test]
fn a_line_that_fits_no_call_is_a_named_gap() {
    let council = Council::new(|_| None);
    council.configure("context = 10000", "");
    council.write("minified.js", "x = 1; ".repeat(20_000));
    let held = council.review("");
    assert_eq!(held.ending(), ("partial", 2, "WARN"));
    assert_eq!(
        held.manifest["coverage"][0]["unseen"],
        json!(["minified.js"])
    );
    assert_eq!(held.degrades(), ["degrade dead-leg too-large"; 3]);
}

#[test]
fn a_binary_file_is_a_gap_until_the_repository_excludes_it() {
    let council = Council::new(|_| None);
    council.write("logo.png", b"\x89PNG\0\0");
    council.write("deps.lock", "the lock's content\n");
    let held = council.review("");
    assert_eq!(held.ending(), ("complete", 0, "WARN"));
    assert_eq!(
        held.manifest["verdict"]["reasons"],
        json!(["not every reviewer saw logo.png"])
    );

    council.write(
        "belay.toml",
        "[review]\nexclude = ['*.png', '*.lock', '*.toml']\n",
    );
    assert_eq!(council.review("").ending(), ("complete", 0, "WARN"));
    council.sh("git add belay.toml; git commit -qm settings; echo '# More.' >> belay.toml; belay start next");
    let held = council.review("");
    assert_eq!(held.ending(), ("complete", 0, "PASS"));
    let last = council.models.calls().pop().unwrap();
    assert_eq!(last.fenced("excluded"), Some("deps.lock, logo.png"));
    assert_has(last.user(), "+# More.");
    assert_lacks(last.user(), "the lock's content");
    assert_has(
        &council.belay("show review"),
        "kept from review: deps.lock, logo.png",
    );
}
