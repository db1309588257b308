//! What a Role may return.

use super::*;

const COMMIT: &str = r#"{"id":"a","type":"commit","body":"Solve it"}"#;
const COMMENT: &str = r#"{"id":"b","type":"comment","body":"A note."}"#;

fn returning(script: &str) -> Factory {
    let factory = Factory::new(&format!("{RESULT}\n{SOLVE}\n{script}"));
    factory.drive("--task go --once");
    factory
}

#[track_caller]
fn assert_nothing_written(factory: &Factory, fault: &str, words: &str) {
    let run = &factory.runs("go")[0];
    assert_eq!(
        (&run["outcome"]["outcome"], &run["outcome"]["reason"]),
        (&json!("item"), &json!(fault)),
        "{run}"
    );
    assert_has(text(&run["detail"]), words);
    assert_eq!(factory.task().sh("git log --format=%s main.."), "");
    assert_lacks(&factory.task().belay("log"), "A note.");
}

#[test]
fn an_invalid_result_is_a_fault_of_the_item_and_writes_nothing() {
    let both = format!("{COMMENT},{COMMIT}");
    for (script, words) in [
        ("echo '{' > $BELAY_RESULT".to_owned(), "result.json"),
        ("mkfifo $BELAY_RESULT".to_owned(), "not a file"),
        (
            format!("BELAY_RUN=r_other; result '{both}'"),
            "is for r_other",
        ),
        (format!("result '{both}' ',\"role\":\"council\"'"), "role"),
        (format!("result '{both}' ',\"cost_usd\":-5'"), "cost_usd"),
        (format!("result '{both},{COMMENT}'"), "twice"),
        (
            format!(r#"result '{both},{{"id":"c","type":"merge"}}'"#),
            "merge",
        ),
        (
            format!(r#"result '{both},{{"id":"c","type":"comment","body":" "}}'"#),
            "empty",
        ),
    ] {
        assert_nothing_written(&returning(&script), "result_invalid", words);
    }
}

#[test]
fn an_effect_that_the_intent_does_not_permit_stops_the_whole_result() {
    let factory = returning(&format!(
        r#"result '{COMMENT},{COMMIT},{{"id":"c","type":"submit_review","verdict":"PASS"}}'"#
    ));
    assert_nothing_written(&factory, "effect_refused", "submit_review");
    let effects = factory.runs("go")[0]["applied"]["effects"].take();
    assert_eq!(
        column(&effects, "reason"),
        ["other_refused", "other_refused", "not_permitted"]
    );
}

#[test]
fn a_result_saved_on_windows_is_applied_without_its_secrets() {
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let factory = returning(&format!(
        r#"result '{{"id":"a","type":"commit","body":"Use {secret}"}}'
        {{ printf '\357\273\277\r\n'; cat $BELAY_RESULT; printf '\r\n\r\n'; }} > $HOME/r; cp $HOME/r $BELAY_RESULT"#
    ));
    assert_eq!(
        factory.task().sh("git log --format=%s main.."),
        "Use [redacted]"
    );
    assert_lacks(&factory.runs("go")[0].to_string(), &secret);
}
