//! The two HTTP dialects, and their limits.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Answer, CODE, Call, Council, KEY, Models, assert_has, finding, finds, text};

fn on_anthropic(council: Council) -> Council {
    let settings = council.read("../.config/belay/config.toml");
    council.set_user_config(
        &settings
            .replace("'openai'", "'anthropic'")
            .replace("/v1'", "'"),
    );
    council
}

fn message(text: &Value, stop_reason: &str) -> Option<Answer> {
    let content = json!([{ "type": "thinking", "thinking": "{}" }, { "type": "text", "text": text.to_string() }]);
    let usage = json!({ "input_tokens": 10, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 30, "output_tokens": 5 });
    Some(Answer::http(
        200,
        json!({ "content": content, "stop_reason": stop_reason, "usage": usage }),
    ))
}

#[test]
fn anthropic_is_asked_in_its_own_dialect_and_cached_tokens_count() {
    let council = on_anthropic(Council::new(|call| {
        match (call.stage(), call.model(), call.earlier) {
            ("judge", "a", 0) => {
                Some(Answer::error(529, "Overloaded").with_header("retry-after: 0"))
            }
            _ => message(&call.agreeable(), "end_turn"),
        }
    }));
    let held = council.review("");
    assert_eq!(held.ending(), ("complete", 0, "PASS"));
    assert_eq!(
        held.manifest["usage"]["tokens"],
        json!({ "input": 7 * 60, "output": 7 * 5 })
    );
    let call = council.models.calls().remove(0);
    assert_eq!(call.path, "/v1/messages");
    assert_has(&call.headers, &format!("x-api-key: {KEY}"));
    assert_has(&call.headers, "anthropic-version: 2023-06-01");
    let fields: Vec<_> = call.body.as_object().unwrap().keys().collect();
    assert_eq!(
        fields,
        ["model", "max_tokens", "system", "messages", "output_config"]
    );
    assert_eq!(
        call.body["output_config"]["format"]["schema"]["additionalProperties"],
        false
    );
}

#[test]
fn anthropics_truncation_and_refusal_are_no_review_even_with_valid_text() {
    let council = on_anthropic(Council::new(|call| {
        message(
            &call.agreeable(),
            if call.model() == "a" {
                "max_tokens"
            } else {
                "refusal"
            },
        )
    }));
    let degrades = council.review("--models a,b").degrades();
    assert_eq!(
        degrades,
        ["degrade dead-leg truncated", "degrade dead-leg refused"]
    );
}

#[test]
fn anthropics_failed_schema_is_no_review_and_a_refusal_has_its_explanation() {
    let council = on_anthropic(Council::new(|call| match call.model() {
        "a" => message(&call.agreeable(), "schema_enforcement_failed"),
        _ => {
            let details = json!({ "type": "refusal", "category": "cyber", "explanation": "It looks like malware." });
            let body = json!({ "content": [], "stop_reason": "refusal", "stop_details": details });
            Some(Answer::http(200, body))
        }
    }));
    let held = council.review("--models a,b");
    assert_eq!(held.ending(), ("error", 1, "none"));
    let why = |seat: usize| text(&held.manifest["degrades"][seat]["why"]);
    assert_has(why(0), "schema_enforcement_failed");
    assert_has(why(1), "cyber: It looks like malware.");
}

fn cap(call: &Call) -> u64 {
    call.body["max_tokens"].as_u64().unwrap()
}

/// Of each request to `model` in `stage`.
fn caps(council: &Council, stage: &str, model: &str) -> Vec<u64> {
    let calls = council.models.calls_in(stage);
    let calls = calls.iter().filter(|call| call.model() == model);
    calls.map(cap).collect()
}

/// The seat `a` and the chair think for `needed` tokens, and pay for every one.
fn thinking_for(needed: u64) -> Council {
    Council::new(move |call| {
        let thinks = matches!((call.model(), call.stage()), ("a", "review") | ("z", _));
        let usage = json!({ "prompt_tokens": 1000, "completion_tokens": cap(call) });
        let choice = json!({ "message": { "content": "" }, "finish_reason": "length" });
        (thinks && cap(call) < needed)
            .then(|| Answer::http(200, json!({ "choices": [choice], "usage": usage })))
    })
}

#[test]
fn a_reply_that_was_cut_off_is_asked_for_again_with_a_higher_cap() {
    let council = thinking_for(50_000);
    assert_eq!(council.review("").ending(), ("complete", 0, "PASS"));
    assert_eq!(caps(&council, "review", "a"), [32_000, 64_000]);
    assert_eq!(caps(&council, "judge", "a"), [32_000]);
    assert_eq!(caps(&council, "chair", "z"), [32_000, 64_000]);
}

#[test]
fn a_cap_rises_only_as_far_as_the_ceiling_the_context_and_the_user_allow() {
    let council = thinking_for(u64::MAX);
    let held = council.review("--max-cost 0.60 --models a,b --chair b");
    let [first, second] = caps(&council, "review", "a")[..] else {
        panic!("{:#}", held.manifest["degrades"])
    };
    assert!(first == 16_000 && (20_000..44_000).contains(&second));
    assert!(held.manifest["usage"]["cost"]["atMost"].as_f64().unwrap() <= 0.60);
    assert_eq!(caps(&council, "review", "b"), [16_000]);

    for (setting, expected) in [
        ("context = 20000", [5000, 10_000]),
        ("max_output = 9000", [9000, 9000]),
    ] {
        let council = thinking_for(u64::MAX);
        council.configure(setting, "");
        council.review("");
        assert_eq!(caps(&council, "review", "a"), expected);
    }
}

#[test]
fn a_model_with_a_lower_limit_is_asked_again_within_it() {
    for (limit, status, words) in [
        (
            16_384,
            400,
            "max_tokens is too large: 32000. This model supports at most 16384 completion tokens.",
        ),
        (
            8192,
            400,
            "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for m-20241022",
        ),
        (
            4096,
            400,
            "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]",
        ),
        (
            16_000,
            400,
            "This model's maximum context length is 32768 tokens. However, you requested 34000 tokens.",
        ),
        (
            16_000,
            402,
            "This request requires more credits, or fewer max_tokens.",
        ),
    ] {
        let council =
            Council::new(move |call| (cap(call) > limit).then(|| Answer::error(status, words)));
        let held = council.review("--models a,b");
        assert_eq!(held.ending(), ("complete", 0, "PASS"), "{words}");
        assert_eq!(caps(&council, "review", "a"), [32_000, limit]);
    }
}

#[test]
fn a_server_that_rejects_a_field_is_asked_without_it_and_keeps_a_cap() {
    let council = Council::new(|call| {
        if call.body.get("max_tokens").is_some() {
            return Some(Answer::error(
                400,
                "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.",
            ));
        }
        call.body
            .get("response_format")
            .map(|_| Answer::error(400, "This response_format is unavailable"))
    });
    assert_eq!(council.review("").ending(), ("complete", 0, "PASS"));
    assert_eq!(
        council.models.calls().pop().unwrap().body["max_completion_tokens"],
        32_000
    );
}

#[test]
fn code_scanning_knows_a_finding_again_by_its_line_wherever_that_has_moved() {
    let council = Council::new(|call| {
        let change = call.fenced("change")?;
        let line = change.lines().find(|line| line.contains("items.len()"))?;
        let line = line.split_whitespace().next()?.parse().ok()?;
        let found = finding("major", "lib.rs", line, &format!("Line {line} panics."));
        finds(&[found]).filter(|_| (call.model(), call.stage()) == ("a", "review"))
    });
    let hash = |arguments| {
        let sarif: Value = council.printed(arguments).1.parse().unwrap();
        let fingerprints = &sarif["runs"][0]["results"][0]["partialFingerprints"];
        text(&fingerprints["primaryLocationLineHash"]).to_owned()
    };
    let first = hash("--format sarif");
    council.write("lib.rs", format!("// A new first line.\n{CODE}"));
    assert_eq!(hash("--format sarif --stage again"), first);
    council.write("lib.rs", CODE.replace("len()", "len() + 1"));
    assert_ne!(hash("--format sarif --stage changed"), first);
}

#[test]
fn a_provider_has_no_more_calls_at_once_than_its_limit() {
    static AT_ONCE: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let council = Council::new(|_| {
        MOST.fetch_max(AT_ONCE.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(100));
        AT_ONCE.fetch_sub(1, SeqCst);
        None
    });
    council.configure("", "concurrency = 2");
    assert_eq!(
        council.review("--models a,a,a,b,b,c").ending().0,
        "complete"
    );
    assert!((1..=2).contains(&MOST.load(SeqCst)));
}

#[test]
fn a_redirect_is_not_followed_and_a_reply_has_a_limit() {
    let elsewhere = Models::start(|_| None);
    let location = format!("Location: {}/chat/completions", elsewhere.url);
    let council = Council::new(move |call| match call.model() {
        "a" => Some(Answer::error(307, "Moved").with_header(&location)),
        "b" => Some(Answer::text("x".repeat(9 << 20))),
        _ => None,
    });
    assert_eq!(
        council.review("").degrades(),
        [
            "degrade dead-leg rejected",
            "degrade dead-leg provider-error"
        ]
    );
    assert!(elsewhere.calls().is_empty());
}

#[test]
#[ignore = "needs ../shared"]
fn a_real_response_of_llama_server_is_read() {
    let sample =
        std::fs::read(crate::schemas::shared().join("samples/models/llama-server-response.json"));
    let sample: Value = serde_json::from_slice(&sample.unwrap()).unwrap();
    let council = Council::new(move |call| {
        (call.stage() == "chair" && call.earlier == 0).then(|| Answer::http(200, sample.clone()))
    });
    assert_eq!(
        council.review("").manifest["chairUsage"]["tokens"],
        json!({ "input": 1177, "output": 147 })
    );
    assert_has(
        council
            .models
            .calls()
            .pop()
            .unwrap()
            .fenced("failed-reply")
            .unwrap(),
        "has_bug",
    );
}
