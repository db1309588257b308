//! Each agent's way to answer one prompt without writing, and the form of its output.

use std::path::Path;

use belay_records::internal::Agent;
use serde_json::Value;
use tokio::process::Command;

use super::{Exchange, Metered, anthropic};
use crate::money::Tokens;
use crate::plan::Model;
use crate::reply::Schema;
use crate::{FaultKind, Usd};

const OPENCODE_PERMISSION: &str = r#"{"*":"deny","read":"allow","glob":"allow","grep":"allow","list":"allow","edit":"deny","bash":"deny","task":"deny","webfetch":"deny","external_directory":"deny"}"#;

pub(super) fn read_only(
    agent: Agent,
    command: &mut Command,
    model: &Model,
    (schema, schema_file): (&Schema, &Path),
) {
    match agent {
        Agent::ClaudeCode => command
            .args(["-p", "--output-format", "json", "--no-session-persistence"])
            .args(["--tools", "Read,Grep,Glob", "--strict-mcp-config"])
            .args(["--settings", r#"{"disableAllHooks":true}"#])
            .args(["--json-schema", &schema.value.to_string()]),
        Agent::Codex => command
            .args([
                "exec",
                "--json",
                "--sandbox",
                "read-only",
                "--ephemeral",
                "--skip-git-repo-check",
            ])
            .arg("--output-schema")
            .arg(schema_file),
        // Its plan mode is not read-only without a terminal. The default one denies what would ask.
        Agent::Gemini => command
            .args([
                "--output-format",
                "json",
                "--approval-mode",
                "default",
                "--skip-trust",
            ])
            .args(["--prompt", "Give your reply now."]),
        Agent::Cursor => {
            command.args(["-p", "--mode", "ask", "--output-format", "json", "--trust"])
        }
        Agent::Opencode => command
            .args(["run", "--format", "json"])
            .env("OPENCODE_PERMISSION", OPENCODE_PERMISSION),
    };
    if let Some(id) = &model.id {
        command.args(["--model", id.as_str()]);
    }
    command.args((agent == Agent::Codex).then_some("-"));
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
    let events = || {
        output
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect::<Vec<Value>>()
    };
    let (reply, metered) = match agent {
        Agent::ClaudeCode | Agent::Cursor => result(&document().unwrap_or_default()),
        Agent::Gemini => gemini(&document().unwrap_or_default()),
        Agent::Codex => codex(&events()),
        Agent::Opencode => opencode(&events()),
    };
    Exchange {
        reply: reply.map_err(|why| FaultKind::CommandFailed.because(why)),
        metered: Some(metered),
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
    text(
        error
            .get("message")
            .or(error.pointer("/data/message"))
            .unwrap_or(error),
    )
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
