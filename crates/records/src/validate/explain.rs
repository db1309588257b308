//! Turns a JSON Schema error into a message that says what was expected, and a hint.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::{Problem, ProblemCode, escape, split};

const QUOTED_CHARACTERS: usize = 72;
const KEYS_LISTED: usize = 14;

/// The problems for one schema error. An error can name many unknown keys; at most `limit` of them
/// become problems.
pub(super) fn error(schema: &Value, error: &ValidationError<'_>, limit: usize) -> Vec<Problem> {
    let pointer = error.instance_path().as_str();
    let value = error.instance().as_ref();
    let shape_at = split(error.schema_path().as_str()).map_or("", |(shape, _keyword)| shape);
    let shape = schema.pointer(shape_at).unwrap_or(&Value::Null);
    match error.kind() {
        ValidationErrorKind::Required { property } => vec![missing(
            pointer,
            shape,
            property.as_str().unwrap_or_default(),
        )],
        ValidationErrorKind::AdditionalProperties { unexpected } => unexpected
            .iter()
            .take(limit)
            .map(|key| unknown(pointer, shape, key))
            .collect(),
        _ => {
            let message = format!("expected {}, found {}", expected(shape), quote(value));
            let is_optional = split(shape_at).is_some_and(|(properties, key)| {
                let owner = properties
                    .strip_suffix("/properties")
                    .and_then(|owner| schema.pointer(owner));
                owner
                    .and_then(|owner| owner["required"].as_array())
                    .is_some_and(|keys| !keys.contains(&key.into()))
            });
            vec![Problem {
                is_optional,
                ..Problem::new(
                    ProblemCode::WrongValue,
                    pointer,
                    message,
                    hint_for(shape, value, is_optional),
                )
            }]
        }
    }
}

fn missing(pointer: &str, shape: &Value, key: &str) -> Problem {
    let message = format!("expected the key \"{key}\", which is missing");
    let hint = format!("Add it, with {}.", expected(&shape["properties"][key]));
    Problem::new(ProblemCode::MissingKey, pointer, message, hint)
}

fn unknown(pointer: &str, shape: &Value, key: &str) -> Problem {
    let known: Vec<_> = shape["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str())
        .collect();
    let hint = match nearest(key, &known) {
        Some(meant) => format!("Rename it to \"{meant}\"."),
        None if known.contains(&"context") && known.contains(&"slug") => {
            "Move it into \"context\"; `belay repair` does that.".to_owned()
        }
        None => "Remove it.".to_owned(),
    };
    let listed = known
        .iter()
        .take(KEYS_LISTED)
        .copied()
        .collect::<Vec<_>>()
        .join(", ");
    let message = format!(
        "found the key {}, expected only {listed}",
        quote(&key.into())
    );
    Problem::new(
        ProblemCode::UnknownKey,
        format!("{pointer}/{}", escape(key)),
        message,
        hint,
    )
}

fn types(shape: &Value) -> Vec<&str> {
    match &shape["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => Vec::from_iter(name.as_str()),
    }
}

fn expected(shape: &Value) -> String {
    let noun = |name: &str| match name {
        "string" => "text in quotes".to_owned(),
        "integer" => "a whole number".to_owned(),
        "number" => "a number".to_owned(),
        "boolean" => "true or false".to_owned(),
        "array" => "a list".to_owned(),
        "object" => match shape["required"].as_array().filter(|keys| !keys.is_empty()) {
            Some(keys) => format!(
                "an object with {}",
                enumerate(keys.iter().map(quote), "and")
            ),
            None => "an object".to_owned(),
        },
        other => other.to_owned(),
    };
    match (
        shape["title"].as_str(),
        shape["enum"].as_array(),
        shape.get("const"),
    ) {
        (Some(title), ..) if types(shape).contains(&"null") => format!("{title}, or null"),
        (Some(title), ..) => title.to_owned(),
        (_, Some(options), _) => enumerate(options.iter().map(quote), "or"),
        (.., Some(only)) => quote(only),
        _ => enumerate(types(shape).into_iter().map(noun), "or"),
    }
}

fn hint_for(shape: &Value, value: &Value, is_optional: bool) -> String {
    let text = value.as_str();
    let types = types(shape);
    let options: Vec<_> = shape["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(shape.get("const"))
        .collect();
    let names: Vec<_> = options
        .iter()
        .filter_map(|option| option.as_str())
        .collect();
    let short = text.filter(|text| text.len() <= QUOTED_CHARACTERS);
    let unquoted = short.and_then(|text| text.parse::<Value>().ok());
    let fits_unquoted = unquoted.is_some_and(|bare| {
        options.contains(&&bare)
            || bare.is_boolean() && types.contains(&"boolean")
            || bare.is_i64() && types.contains(&"integer")
            || bare.is_number() && types.contains(&"number")
    });
    if let Some(meant) = text.and_then(|text| nearest(text, &names)) {
        format!("Write \"{meant}\".")
    } else if fits_unquoted {
        "Take the quotes off.".to_owned()
    } else if shape["format"] == "date-time"
        && let Some(date) = text.filter(|text| crate::repair::is_date(text))
    {
        format!("Add the time, as in {date}T00:00:00Z.")
    } else if value.is_null() && is_optional {
        "Leave the key out; `belay repair` does that.".to_owned()
    } else if is_optional {
        "Write such a value, or leave the key out.".to_owned()
    } else {
        "Write such a value.".to_owned()
    }
}

/// The name that `word` is most likely a typo of.
fn nearest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let plain = |text: &str| text.replace(['-', '_', ' '], "").to_lowercase();
    let word = Some(word).filter(|word| word.len() < 64).map(plain)?;
    let distances = names
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&word, &plain(name)), *name));
    distances
        .min()
        .filter(|(distance, name)| *distance <= (name.len() / 4).min(2))
        .map(|(_, name)| name)
}

fn enumerate(items: impl Iterator<Item = String>, conjunction: &str) -> String {
    let items: Vec<_> = items.collect();
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

pub(super) fn quote(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) if text.chars().nth(QUOTED_CHARACTERS).is_some() => Value::from(
            text.chars()
                .take(QUOTED_CHARACTERS)
                .chain(['…'])
                .collect::<String>(),
        )
        .to_string(),
        scalar => scalar.to_string(),
    }
}
