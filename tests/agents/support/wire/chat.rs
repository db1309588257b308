//! OpenAI's Chat Completions API, with the tools of OpenCode, Copilot CLI, Qwen Code or pi.

use serde_json::{Value, json};

use super::{CACHE_READ, OUTPUT};
use super::{Request, items, name, rejection, throttling};
use crate::support::http::Response;
use crate::support::script::Action;

pub fn encode(request: &Request, action: &Action, id: &str, tokens: u32) -> Response {
    let call = |tool: &str, arguments: &Value| {
        let function = json!({ "name": tool, "arguments": arguments.to_string() });
        let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
        (json!({ "tool_calls": [call] }), "tool_calls")
    };
    let offers = |tool: &str| request.tools().iter().any(|offered| offered == tool);
    let (delta, reason) = match action {
        Action::Say(text) => (json!({ "content": text }), "stop"),
        Action::Shell(command) if offers("run_shell_command") => {
            call("run_shell_command", &json!({ "command": command }))
        }
        Action::Shell(command) if offers("read_bash") => call(
            "bash",
            &json!({ "command": command, "description": "Run it" }),
        ),
        Action::Shell(command) => call("bash", &json!({ "command": command })),
        Action::Write { path, line } => {
            let content = format!("{line}\n");
            // Two of them take no relative path.
            let whole = || crate::support::model::working_folder().join(path);
            if offers("create") {
                call("create", &json!({ "path": whole(), "file_text": content }))
            } else if offers("write_file") {
                call(
                    "write_file",
                    &json!({ "file_path": whole(), "content": content }),
                )
            } else if request.body["tools"].to_string().contains("filePath") {
                call("write", &json!({ "filePath": path, "content": content }))
            } else {
                call("write", &json!({ "path": path, "content": content }))
            }
        }
        Action::Call { tool, arguments } => call(tool, arguments),
        Action::Reject(message) => return rejection(message),
        Action::Throttle(message) => return throttling(message),
    };
    let chunk = json!({
        "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }],
        "usage": {
            "prompt_tokens": tokens + CACHE_READ,
            "prompt_tokens_details": { "cached_tokens": CACHE_READ },
            "completion_tokens": OUTPUT,
            "total_tokens": tokens + CACHE_READ + OUTPUT,
        },
    });
    Response::Events(vec![chunk.to_string(), "[DONE]".into()])
}

pub fn tool_names(tool: &Value) -> Vec<String> {
    name(&tool["function"]).into_iter().collect()
}

pub fn results(body: &Value) -> Vec<&Value> {
    let messages = items(&body["messages"]).filter(|message| message["role"] == "tool");
    messages.map(|message| &message["content"]).collect()
}
