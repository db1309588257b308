//! OpenAI's Responses API, with Codex's tools.

use serde_json::{Value, json};

use super::{CACHE_READ, OUTPUT};
use super::{items, name, rejection, throttling};
use crate::support::http::Response;
use crate::support::script::Action;

pub fn encode(action: &Action, id: &str, tokens: u32) -> Response {
    let call = |tool: &str, arguments: &Value| {
        let (namespace, name) = tool.split_once('.').unzip();
        json!({
            "type": "function_call", "call_id": id, "namespace": namespace,
            "name": name.unwrap_or(tool), "arguments": arguments.to_string(),
        })
    };
    let item = match action {
        Action::Say(text) => json!({
            "type": "message", "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
        Action::Shell(command) => call("exec_command", &json!({ "cmd": command })),
        // A model that Codex does not know has `apply_patch` only by way of the shell tool.
        Action::Write { path, line } => {
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch");
            let command = format!("apply_patch <<'EOF'\n{patch}\nEOF");
            call("exec_command", &json!({ "cmd": command }))
        }
        Action::Call { tool, arguments } => call(tool, arguments),
        Action::Reject(message) => return rejection(message),
        Action::Throttle(message) => return throttling(message),
    };
    let usage = json!({
        "input_tokens": tokens + CACHE_READ,
        "input_tokens_details": { "cached_tokens": CACHE_READ },
        "output_tokens": OUTPUT,
        "total_tokens": tokens + CACHE_READ + OUTPUT,
    });
    Response::Events(vec![
        json!({ "type": "response.output_item.done", "item": item }).to_string(),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } })
            .to_string(),
    ])
}

/// A tool in a namespace is named `namespace.tool`.
pub fn tool_names(tool: &Value) -> Vec<String> {
    match name(tool) {
        Some(namespace) if tool["type"] == "namespace" => items(&tool["tools"])
            .filter_map(name)
            .map(|name| format!("{namespace}.{name}"))
            .collect(),
        name => name.into_iter().collect(),
    }
}

pub fn results(body: &Value) -> Vec<&Value> {
    items(&body["input"])
        .filter_map(|item| item.get("output"))
        .collect()
}
