//! Reading what a headless agent printed: its reply or its failure, and what it cost.

use belay_records::internal::Agent;
use belay_records::internal::json::has_too_many_values;
use serde_json::Value;

use super::{Exchange, Metered, anthropic};
use crate::money::Tokens;
use crate::{FaultKind, Usd};

/// The HTTP statuses by which a provider asks to be tried later.
const BUSY_STATUSES: [u64; 3] = [429, 503, 529];
/// The same in words, for the agents that give no status.
const BUSY_WORDS: [&str; 9] = [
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

/// Gemini ends its standard error with the JSON of a failure, after a stack trace.
fn failure(agent: Agent, stderr: &str) -> Option<Value> {
    if agent != Agent::Gemini || has_too_many_values(stderr.as_bytes()) {
        return None;
    }
    let start = stderr.rfind("\n{").unwrap_or(0);
    let mut documents = serde_json::Deserializer::from_str(&stderr[start..]).into_iter::<Value>();
    let document = documents.next()?.ok()?;
    document.get("error").cloned()
}

pub(super) fn complaint(agent: Agent, stderr: &str) -> Option<String> {
    failure(agent, stderr).as_ref().map(error_text)
}

fn events(output: &str) -> Vec<Value> {
    output
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

/// The first JSON object in `output`. An agent may print a notice before it.
fn document(output: &str) -> Value {
    let start = if output.starts_with('{') {
        Some(0)
    } else {
        output.find("\n{")
    };
    let mut documents =
        serde_json::Deserializer::from_str(&output[start.unwrap_or(0)..]).into_iter::<Value>();
    documents.next().and_then(Result::ok).unwrap_or_default()
}

/// The last `result` of Claude Code or Cursor. It stands alone or among other events, which are
/// one to a line, or in one array where the user's settings say `verbose`.
fn last_result(output: &str) -> Value {
    let flatten = |event| match event {
        Value::Array(events) => events,
        event => vec![event],
    };
    let mut events = events(output).into_iter().flat_map(flatten);
    let found = events.rfind(|event| event["type"] == "result");
    found.unwrap_or_else(|| document(output))
}

/// The reply is empty if the output has neither an answer nor an error.
pub(super) fn read(agent: Agent, output: &str) -> Exchange {
    let (reply, metered) = match agent {
        _ if has_too_many_values(output.as_bytes()) => (
            Err("its output has too many values".to_owned()),
            Metered::default(),
        ),
        Agent::ClaudeCode | Agent::Cursor => result(&last_result(output)),
        Agent::Gemini => gemini(&document(output)),
        Agent::Codex => codex(&events(output)),
        Agent::Opencode => opencode(&events(output)),
    };
    Exchange {
        reply: reply.map_err(|why| FaultKind::CommandFailed.because(why)),
        metered: Some(metered),
    }
}

/// What a headless agent said last, or why it failed, and what it says that it cost.
pub struct AgentReply {
    pub text: Result<String, String>,
    pub cost: Option<Usd>,
    /// The HTTP status with which its provider failed, if it names one.
    status: Option<u64>,
}

impl AgentReply {
    pub fn of(agent: Agent, stdout: &str, stderr: &str) -> Self {
        let Exchange { reply, metered } = read(agent, stdout);
        let status = match agent {
            _ if has_too_many_values(stdout.as_bytes()) => None,
            Agent::ClaudeCode => last_result(stdout)["api_error_status"].as_u64(),
            Agent::Opencode => of_type(&events(stdout), "error")
                .next_back()
                .and_then(|event| event["error"]["data"]["statusCode"].as_u64()),
            _ => failure(agent, stderr).and_then(|error| error["code"].as_u64()),
        };
        Self {
            status,
            text: complaint(agent, stderr).map_or(reply.map_err(|fault| fault.detail), Err),
            cost: metered.and_then(|metered| metered.cost),
        }
    }

    /// Whether the agent, which failed with the words `said`, met a limit that passes with time.
    pub fn is_throttled(&self, said: &str) -> bool {
        let said = said.to_lowercase();
        self.status
            .is_some_and(|status| BUSY_STATUSES.contains(&status))
            || BUSY_WORDS.iter().any(|words| said.contains(words))
    }
}

type Reading = (Result<String, String>, Metered);

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn error_text(error: &Value) -> String {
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

fn dollars(amount: Option<f64>) -> Option<Usd> {
    Usd::try_from(amount?).ok()
}

/// `None` if there is no item.
fn sum_tokens<'a>(
    items: impl Iterator<Item = &'a Value>,
    inputs: &[&str],
    outputs: &[&str],
) -> Option<Tokens> {
    let sum = |item: &Value, places: &[&str]| {
        let counts = places
            .iter()
            .filter_map(|place| item.pointer(place)?.as_u64());
        counts.fold(0, u64::saturating_add)
    };
    let each = items.map(|item| Tokens {
        input: sum(item, inputs),
        output: sum(item, outputs),
    });
    each.reduce(|sum, tokens| sum + tokens)
}

fn result(document: &Value) -> Reading {
    let has_failed =
        document["is_error"] == true || text(&document["subtype"]).starts_with("error");
    let first = |names: &[&str]| {
        names
            .iter()
            .map(|name| text(&document[name]))
            .find(|text| !text.is_empty())
            .unwrap_or_default()
    };
    let reply = match has_failed {
        true => Err(first(&["result", "errors", "subtype"])),
        false => Ok(first(&["structured_output", "result"])),
    };
    let (tokens, cost) = (
        anthropic::tokens(&document["usage"]),
        dollars(document["total_cost_usd"].as_f64()),
    );
    (reply, Metered { tokens, cost })
}

fn gemini(document: &Value) -> Reading {
    let reply = match &document["error"] {
        Value::Null => Ok(text(&document["response"])),
        error => Err(error_text(error)),
    };
    let models = document["stats"]["models"]
        .as_object()
        .into_iter()
        .flat_map(|models| models.values());
    let tokens = sum_tokens(
        models,
        &["/tokens/prompt"],
        &["/tokens/candidates", "/tokens/thoughts"],
    );
    (reply, Metered { tokens, cost: None })
}

fn of_type<'a>(events: &'a [Value], kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
    events.iter().filter(move |event| event["type"] == kind)
}

fn codex(events: &[Value]) -> Reading {
    let message =
        of_type(events, "item.completed").rfind(|event| event["item"]["type"] == "agent_message");
    let reply = match of_type(events, "turn.failed").next_back() {
        Some(failed) => Err(error_text(&failed["error"])),
        None => Ok(message
            .map(|event| text(&event["item"]["text"]))
            .unwrap_or_default()),
    };
    let tokens = sum_tokens(
        of_type(events, "turn.completed"),
        &["/usage/input_tokens"],
        &["/usage/output_tokens"],
    );
    (reply, Metered { tokens, cost: None })
}

fn opencode(events: &[Value]) -> Reading {
    let steps = || of_type(events, "step_finish").map(|event| &event["part"]);
    let last_step = events
        .rsplit(|event| event["type"] == "step_start")
        .next()
        .unwrap_or_default();
    let reply = match of_type(events, "error").next_back() {
        Some(failed) => Err(error_text(&failed["error"])),
        None => Ok(of_type(last_step, "text")
            .map(|event| text(&event["part"]["text"]))
            .collect()),
    };
    let inputs = ["/tokens/input", "/tokens/cache/read", "/tokens/cache/write"];
    let tokens = sum_tokens(steps(), &inputs, &["/tokens/output", "/tokens/reasoning"]);
    // It says 0 for a model whose price it does not know.
    let cost =
        Some(steps().filter_map(|step| step["cost"].as_f64()).sum()).filter(|cost| *cost > 0.0);
    (
        reply,
        Metered {
            tokens,
            cost: dollars(cost),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz() {
        for (agent, sample) in [
            (
                Agent::ClaudeCode,
                r#"{"type":"result","result":"Done","total_cost_usd":0.1,"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":3}}"#,
            ),
            (
                Agent::Gemini,
                r#"{"response":"Done","stats":{"models":{"m":{"tokens":{"prompt":1,"candidates":2,"thoughts":3,"cached":1}}}}}"#,
            ),
            (
                Agent::Codex,
                "{\"type\":\"item.completed\",\"item\":{\"type\":\"agent_message\",\"text\":\"Done\"}}\n{\"type\":\"turn.completed\",\"usage\":{\"input_tokens\":1,\"output_tokens\":2}}",
            ),
            (
                Agent::Opencode,
                "{\"type\":\"text\",\"part\":{\"text\":\"Done\"}}\n{\"type\":\"step_finish\",\"part\":{\"cost\":0.1,\"tokens\":{\"input\":1,\"output\":2,\"reasoning\":3}}}",
            ),
        ] {
            belay_fuzz::fuzz_text(1500, &[sample], |text| {
                AgentReply::of(agent, text, "")
                    .text
                    .is_ok_and(|text| text == "Done")
            });
        }
    }
}
