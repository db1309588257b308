//! Each agent's way to answer one prompt without writing, and the form of its output.

use std::io;
use std::mem::take;
use std::path::Path;

use belay_records::internal::Agent;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::{Exchange, Metered, anthropic};
use crate::money::Tokens;
use crate::plan::Model;
use crate::prompt::Prompt;
use crate::{FaultKind, Usd};

/// As an administrator's policy, this outranks whatever the user has allowed.
const GEMINI_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "glob", "grep_search", "list_directory"]
decision = "allow"
priority = 999
"#;
const OPENCODE_AGENT: &str = "belay-reviewer";
const OPENCODE_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

/// Returns the standard input for `command`. The files that it needs are put in `folder`.
pub(super) fn read_only(
    agent: Agent,
    command: &mut Command,
    model: &Model,
    prompt: &Prompt,
    folder: &Path,
) -> io::Result<String> {
    let file = |name: &str, text: &str| {
        let path = folder.join(name);
        std::fs::write(&path, text).map(|()| path)
    };
    let (schema, mut input) = (prompt.schema.value.to_string(), prompt.joined());
    match agent {
        Agent::ClaudeCode => command
            .args(["-p", "--output-format", "json", "--no-session-persistence"])
            .args(["--tools", "Read,Grep,Glob", "--strict-mcp-config"])
            .args(["--settings", r#"{"disableAllHooks":true}"#])
            .args(["--json-schema", &schema]),
        // A command that one of the user's rules allows would run outside the sandbox.
        Agent::Codex => command
            .args(["exec", "--json", "--sandbox", "read-only", "--ignore-rules"])
            .args(["--ephemeral", "--skip-git-repo-check", "--output-schema"])
            .arg(file("schema.json", &schema)?),
        // Its plan mode is not read-only without a terminal. The default one denies what would ask.
        Agent::Gemini => command
            .args(["--output-format", "json", "--approval-mode", "default"])
            .args(["--skip-trust", "--admin-policy"])
            .arg(file("policy.toml", GEMINI_POLICY)?)
            .arg("--session-file")
            .arg(file("session.jsonl", &gemini_session(take(&mut input)))?)
            .args(["--prompt", "Give your reply now."]),
        Agent::Cursor => {
            command.args(["-p", "--mode", "ask", "--output-format", "json", "--trust"])
        }
        // For a title it would send the whole prompt once more, and report no tokens for that.
        Agent::Opencode => command
            .args(["run", "--format", "json", "--title", "Belay review"])
            .args(["--agent", OPENCODE_AGENT])
            .env(OPENCODE_SETTINGS, opencode_settings()?),
    };
    if let Some(id) = &model.id {
        command.args(["--model", id.as_str()]);
    }
    command.args((agent == Agent::Codex).then_some("-"));
    Ok(input)
}

/// In a prompt, Gemini replaces `@word` with the path of any file whose name has that word, and
/// puts a space before every other `@`. It leaves an earlier message as it is.
pub(super) fn gemini_session(prompt: String) -> String {
    let session = json!({ "sessionId": "belay", "projectHash": "belay" });
    let message = json!({ "id": "prompt", "type": "user", "content": [{ "text": prompt }] });
    format!("{session}\n{message}\n")
}

/// The seat is an agent of its own, because an agent's permissions outrank the general ones.
fn opencode_settings() -> io::Result<String> {
    let users = std::env::var(OPENCODE_SETTINGS).unwrap_or_default();
    let mut settings: Map<_, _> = match users.trim() {
        "" => Map::new(),
        text => serde_json::from_str(text)
            .map_err(|_| io::Error::other(format!("{OPENCODE_SETTINGS} is not a JSON object")))?,
    };
    // The last rule that matches wins.
    let permission =
        json!({ "*": "deny", "read": "allow", "glob": "allow", "grep": "allow", "list": "allow" });
    let seat = json!({ "mode": "primary", "permission": permission });
    settings.insert("agent".into(), json!({ OPENCODE_AGENT: seat }));
    // A review is not for publishing, and leaves nothing to undo.
    settings.insert("share".into(), "disabled".into());
    settings.insert("snapshot".into(), false.into());
    Ok(Value::Object(settings).to_string())
}

/// Gemini ends its standard error with the JSON of a failure, after a stack trace.
fn failure(agent: Agent, stderr: &str) -> Option<Value> {
    let start = stderr.rfind("\n{").unwrap_or(0);
    let mut documents = serde_json::Deserializer::from_str(&stderr[start..]).into_iter::<Value>();
    let document = documents.next().filter(|_| agent == Agent::Gemini)?.ok()?;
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

/// The reply is empty if the output has neither an answer nor an error.
pub(super) fn read(agent: Agent, output: &str) -> Exchange {
    // An agent may print a notice before its JSON.
    let start = if output.starts_with('{') {
        Some(0)
    } else {
        output.find("\n{")
    };
    let document = || {
        let mut documents =
            serde_json::Deserializer::from_str(&output[start?..]).into_iter::<Value>();
        documents.next()?.ok()
    };
    let (reply, metered) = match agent {
        Agent::ClaudeCode | Agent::Cursor => result(&document().unwrap_or_default()),
        Agent::Gemini => gemini(&document().unwrap_or_default()),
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
    /// It gives 429 as the provider's status, whatever the provider's words.
    pub is_throttled: bool,
}

impl AgentReply {
    pub fn of(agent: Agent, stdout: &str, stderr: &str) -> Self {
        let Exchange { reply, metered } = read(agent, stdout);
        let status = match agent {
            Agent::Opencode => of_type(&events(stdout), "error")
                .next_back()
                .and_then(|event| event["error"]["data"]["statusCode"].as_u64()),
            _ => failure(agent, stderr).and_then(|error| error["code"].as_u64()),
        };
        Self {
            is_throttled: status == Some(429),
            text: complaint(agent, stderr).map_or(reply.map_err(|fault| fault.detail), Err),
            cost: metered.and_then(|metered| metered.cost),
        }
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
