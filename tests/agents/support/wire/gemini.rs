//! The Gemini API, with Gemini CLI's tools.

use serde_json::{Value, json};

use super::{CACHE_READ, OUTPUT};
use super::{items, name, rejection, throttling};
use crate::support::http::Response;
use crate::support::script::Action;

pub fn encode(action: &Action, path: &str, tokens: u32) -> Response {
    let call = |tool: &str, args: &Value| json!({ "functionCall": { "name": tool, "args": args } });
    let part = match action {
        Action::Say(text) => json!({ "text": text }),
        Action::Shell(command) => call("run_shell_command", &json!({ "command": command })),
        Action::Write { path, line } => {
            let arguments = json!({ "file_path": path, "content": format!("{line}\n") });
            call("write_file", &arguments)
        }
        Action::Call { tool, arguments } => call(tool, arguments),
        Action::Reject(message) => return rejection(message),
        Action::Throttle(message) => return throttling(message),
    };
    let document = json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": tokens + CACHE_READ,
            "cachedContentTokenCount": CACHE_READ,
            "candidatesTokenCount": OUTPUT - 5,
            "thoughtsTokenCount": 5,
            "totalTokenCount": tokens + CACHE_READ + OUTPUT,
        },
    });
    if path.contains(":stream") {
        Response::Events(vec![document.to_string()])
    } else {
        Response::Json(document)
    }
}

pub fn tool_names(tool: &Value) -> Vec<String> {
    items(&tool["functionDeclarations"])
        .filter_map(name)
        .collect()
}

pub fn results(body: &Value) -> Vec<&Value> {
    let parts = items(&body["contents"]).flat_map(|content| items(&content["parts"]));
    parts
        .filter_map(|part| part.pointer("/functionResponse/response"))
        .collect()
}
