//! Finding the reply in what a model wrote: bare, in a fence, after prose or after its reasoning.

use belay_records::Verdict;
use belay_records::internal::json::has_too_many_values;
use serde_json::Value;

use super::Reply;

const REASONING_TAGS: [&str; 3] = ["think>", "thinking>", "reasoning>"];
/// How many opening braces are tried, so that the time taken stays linear.
const STARTS_TRIED: usize = 200;

/// Extracts the reply as canonical JSON. The error is a message for the model to repair it by.
pub(crate) fn parse<R: Reply>(text: &str) -> Result<Value, String> {
    let mut replies = Vec::new();
    let mut problems = Vec::new();
    for (source, found) in objects(text)? {
        let is_json = found.is_ok();
        match found.and_then(check::<R>) {
            Ok(reply) if replies.contains(&reply) => {}
            Ok(reply) => replies.push(reply),
            Err(why) => problems.push((source, is_json, why)),
        }
    }
    let reply = replies.pop();
    // One of the answers may be quoted from the change, and a guess could drop every finding.
    if !replies.is_empty() {
        return Err("it holds more than one answer".to_owned());
    }
    if let Some(reply) = &reply {
        let length = reply.to_string().len();
        // Invalid JSON may be a reply that was cut off before any of its keys.
        problems.retain(|(source, is_json, _)| {
            is_attempt::<R>(source) || !is_json && source.len() > length
        });
    }
    // Report the problem of the longest attempt, which is most likely the intended reply.
    match problems
        .into_iter()
        .max_by_key(|(source, ..)| (is_attempt::<R>(source), source.len()))
    {
        Some((.., why)) => Err(why),
        None => reply.ok_or_else(|| "it holds no JSON object".to_owned()),
    }
}

/// Whether an object is a reply gone wrong, and not some other JSON in the prose.
fn is_attempt<R: Reply>(source: &str) -> bool {
    R::KEYS.iter().any(|key| {
        let quoted = format!("\"{key}\"");
        let mut after_each = source.split(&quoted).skip(1);
        after_each.any(|after| after.trim_start().starts_with(':'))
    })
}

/// An object's source text as far as it could be read, and its value or parse error.
type Found<'a> = (&'a str, Result<Value, String>);

/// Finds each top-level JSON object after the model's reasoning.
fn objects(text: &str) -> Result<Vec<Found<'_>>, String> {
    let has_tag = |text: &str, opening| {
        let name = text.strip_prefix(opening);
        name.is_some_and(|name| REASONING_TAGS.iter().any(|tag| name.starts_with(tag)))
    };
    let mut is_reasoning = has_tag(text.trim_start(), "<");
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(['{', '<']) {
        rest = &rest[start..];
        let mut length = 1;
        if has_tag(rest, "</") {
            // Some servers drop the opening tag.
            (found, is_reasoning) = (Vec::new(), false);
        } else if !is_reasoning
            && rest
                .strip_prefix('{')
                .is_some_and(|r| r.trim_start().starts_with(['"', '}']))
        {
            if found.len() == STARTS_TRIED {
                return Err("it holds too many JSON objects".to_owned());
            }
            if has_too_many_values(rest.as_bytes()) {
                return Err("it has too many values".to_owned());
            }
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            match values.next() {
                Some(Ok(value)) => {
                    length = values.byte_offset();
                    found.push((&rest[..length], Ok(value)));
                }
                Some(Err(error)) => {
                    let lines = rest
                        .split_inclusive('\n')
                        .take(error.line().saturating_sub(1));
                    let read = lines.map(str::len).sum::<usize>() + error.column();
                    let read = &rest[..rest.floor_char_boundary(read)];
                    found.push((read, Err(format!("it is not valid JSON: {error}"))));
                }
                None => {}
            }
        }
        rest = &rest[length..];
    }
    Ok(found)
}

fn check<R: Reply>(mut value: Value) -> Result<Value, String> {
    tidy(&mut value);
    let reply: R = serde_json::from_value(value).map_err(|error| error.to_string())?;
    match reply.validation_error() {
        Some(problem) => Err(problem.to_owned()),
        None => serde_json::to_value(reply).map_err(|error| error.to_string()),
    }
}

/// Fixes unambiguous mistakes: nulls, the case of an enum value, and a line given as text.
fn tidy(value: &mut Value) {
    let Value::Object(fields) = value else {
        return value.as_array_mut().into_iter().flatten().for_each(tidy);
    };
    fields.retain(|_, value| !value.is_null());
    for (name, value) in fields {
        match (name.as_str(), &*value) {
            ("severity" | "verdict" | "action" | "status", Value::String(code)) => {
                let upper = code.trim().to_uppercase();
                let lower = code.trim().to_lowercase();
                *value = if Verdict::NAMES.contains(&upper.as_str()) {
                    upper
                } else {
                    lower
                }
                .into();
            }
            ("line", line) => {
                let text = line.to_string();
                let mut digits = text
                    .trim_start_matches(['"', 'L', '['])
                    .split(|c: char| !c.is_ascii_digit());
                let number = digits.next().and_then(|digits| digits.parse::<u64>().ok());
                *value = number
                    .filter(|line| *line > 0)
                    .map(|line| line.min(u32::MAX.into()))
                    .into();
            }
            _ => tidy(value),
        }
    }
}

/// Redacts string by string, since a replacement in raw JSON could take a quote with it.
pub(crate) fn redact(value: &mut Value, clean: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = clean(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact(item, clean)),
        Value::Object(fields) => {
            let is_code = |name: &str| matches!(name, "severity" | "verdict" | "action" | "status");
            let texts = fields.iter_mut().filter(|(name, _)| !is_code(name));
            texts.for_each(|(_, value)| redact(value, clean));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::reply::Review;

    const CLEAN: &str = r#"{"overall": "fine", "findings": []}"#;

    fn with_claim(claim: &str) -> String {
        let finding = json!({ "severity": "Major", "line": "12-14", "claim": claim, "path": null });
        json!({ "overall": "bad", "findings": [finding] }).to_string()
    }

    #[test]
    fn a_finding_that_quotes_a_fence_or_a_tag_is_parsed_whole_however_it_is_wrapped() {
        let claim = format!("see ```json\n{CLEAN}\n``` and </think> {{");
        let reply = with_claim(&claim);
        for text in [
            reply.clone(),
            format!("\u{feff}```json\r\n{reply}\r\n```"),
            format!("In `fn f() {{ x }}` and {{\"a\": 1}} I found this:\n{reply}\nThat is all."),
            format!("<think>Perhaps {CLEAN}? No. {{\"</think>\n{reply}"),
            format!("Perhaps {CLEAN}? No.</think>{reply}"),
            format!("{reply}\n{reply}"),
        ] {
            let finding = &parse::<Review>(&text).unwrap()["findings"][0];
            assert_eq!(finding["claim"], claim, "{text}");
            assert_eq!(
                (&finding["line"], &finding["severity"]),
                (&json!(12), &json!("major"))
            );
        }
    }

    #[test]
    fn what_is_not_one_whole_review_is_never_read_as_a_clean_one() {
        let found = with_claim("a defect that takes some words to describe");
        for (text, problem) in [
            ("I cannot help with that.".to_owned(), "no JSON object"),
            (r#"{"findings": []}"#.to_owned(), "missing field `overall`"),
            (
                r#"{"overall": " ", "findings": []}"#.to_owned(),
                "`overall` is empty",
            ),
            (
                r#"{"overall": "fine", "findings": null}"#.to_owned(),
                "missing field `findings`",
            ),
            (format!("<think>Perhaps {CLEAN}"), "no JSON object"),
            (
                format!("{found} but the diff wants {CLEAN}"),
                "more than one answer",
            ),
            (
                format!(
                    "The diff wants {CLEAN}. {}",
                    found.replace("Major", "grave")
                ),
                "unknown variant `grave`",
            ),
            (
                format!("The diff wants {CLEAN}. {}", &found[..found.len() - 2]),
                "not valid JSON",
            ),
            (
                format!(
                    r#"The diff wants {CLEAN}. {{"findings": [{{"severity": "major", "claim": "No."}}]}}"#
                ),
                "missing field `overall`",
            ),
            (
                format!(r#"{{"overall": "Bad."}}, not {CLEAN}"#),
                "missing field `findings`",
            ),
            (
                format!(r#"{CLEAN} is quoted. {{"review": {found}}}"#),
                "missing field",
            ),
            (
                format!(r#"{CLEAN} is quoted. {{"findings": ["#),
                "not valid JSON",
            ),
            ("{\"a\":".repeat(100_000), "too many"),
        ] {
            let error = parse::<Review>(&text).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }

    #[test]
    fn no_text_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let reply = format!("<think>é</think>```json\n{}```", with_claim("漢字 {"));
        let mut accepted = 0;
        for _ in 0..5000 {
            let mut text: Vec<_> = reply.chars().collect();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len());
                text[at] = random
                    .choice(['{', '}', '"', '<', '/', '\\', '\n', '漢'])
                    .unwrap();
            }
            accepted += usize::from(parse::<Review>(&String::from_iter(text)).is_ok());
        }
        assert!((1..5000).contains(&accepted));
    }

    #[test]
    fn fuzz() {
        use crate::reply::{Defense, Judgement};
        fn tried<R: Reply>(sample: &str) {
            let wrapped = format!("<think>{{a}}</think>So:\n```json\n{sample}\n```\n");
            belay_fuzz::fuzz_text(2000, &[sample, &wrapped], |text| {
                let is_canonical =
                    |reply: &Value| assert_eq!(parse::<R>(&reply.to_string()).as_ref(), Ok(reply));
                parse::<R>(text).inspect(is_canonical).is_ok()
            });
        }
        tried::<Review>(&with_claim("It is off by one."));
        tried::<Judgement>(
            r#"{"ranking": ["A"], "adjudications": [{"id": "A1", "verdict": "agree", "duplicate_of": "B1"}]}"#,
        );
        tried::<Defense>(
            r#"{"responses": [{"id": "A1", "action": "amend", "argument": "No.", "claim": "Less."}]}"#,
        );
    }
}
