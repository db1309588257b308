//! What a headless agent printed: its reply or its failure, and what it cost.

use belay_records::internal::json::has_too_many_values;
use serde_json::Value;

use super::Tokens;
use crate::usage::ModelCall;

/// The HTTP statuses by which a provider asks to be tried later.
const THROTTLE_STATUSES: [u64; 3] = [429, 503, 529];

/// Phrases that show throttling, for the agents that give no status.
const THROTTLE_PHRASES: [&str; 9] = [
    "rate limit",
    "rate_limit",
    "too many requests",
    "overloaded",
    "usage limit",
    "resource_exhausted",
    "hit your",
    "at capacity",
    "high demand",
];

/// The parsed output of a headless agent.
#[derive(Debug)]
pub struct Output {
    /// The agent's last message, or why it failed. Empty if it printed neither.
    pub reply: Result<String, String>,
    /// A failure that the agent reported on its standard error.
    pub complaint: Option<String>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    /// What to estimate the cost from, for an agent that names none.
    pub calls: Vec<ModelCall>,
    /// The HTTP status with which its provider failed, if it names one.
    pub status: Option<u64>,
}

impl Output {
    /// An output that has only a reply.
    pub fn of(reply: Result<String, String>) -> Self {
        Self {
            reply,
            complaint: None,
            tokens: None,
            cost_usd: None,
            calls: Vec::new(),
            status: None,
        }
    }

    /// Whether the agent, which failed with `message`, hit a rate or usage limit that will pass.
    pub fn is_throttled(&self, message: &str) -> bool {
        let message = message.to_lowercase();
        self.status
            .is_some_and(|status| THROTTLE_STATUSES.contains(&status))
            || THROTTLE_PHRASES
                .iter()
                .any(|phrase| message.contains(phrase))
    }
}

/// The JSON values in `output`, one to a line.
pub(crate) fn events(output: &str) -> Vec<Value> {
    output
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

pub(crate) fn of_type<'a>(
    events: &'a [Value],
    kind: &'a str,
) -> impl DoubleEndedIterator<Item = &'a Value> {
    events.iter().filter(move |event| event["type"] == kind)
}

/// The first JSON object in `output`. An agent may print a notice before it.
pub(crate) fn document(output: &str) -> Value {
    let start = if output.starts_with('{') {
        Some(0)
    } else {
        output.find("\n{")
    };
    let mut documents =
        serde_json::Deserializer::from_str(&output[start.unwrap_or(0)..]).into_iter::<Value>();
    documents.next().and_then(Result::ok).unwrap_or_default()
}

/// A string as it is, nothing for null, and any other value as JSON.
pub(crate) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn error_text(error: &Value) -> String {
    let message = error.get("message").or(error.pointer("/data/message"));
    let message = text(message.unwrap_or(error));
    // Codex and Gemini pass on the whole body of the provider's response.
    if has_too_many_values(message.as_bytes()) {
        return message;
    }
    let body: Value = serde_json::from_str(&message).unwrap_or_default();
    body["error"]["message"]
        .as_str()
        .map_or(message, str::to_owned)
}
