//! Anthropic's Messages API, with Claude Code's tools.

use serde_json::{Value, json};

use super::{CACHE_READ, CACHE_WRITE, OUTPUT};
use super::{Request, items, name, text};
use crate::support::http::Response;
use crate::support::script::Action;

/// The tool through which Claude Code takes an answer that must fit a schema.
const STRUCTURED_OUTPUT: &str = "StructuredOutput";

pub fn encode(request: &Request, action: &Action, id: &str, tokens: u32) -> Response {
    let call = |tool: &str, input: &Value| {
        let block = json!({ "type": "tool_use", "id": id, "name": tool, "input": {} });
        let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
        (block, delta, "tool_use")
    };
    let say = |text: &str| {
        let delta = json!({ "type": "text_delta", "text": text });
        (json!({ "type": "text", "text": "" }), delta, "end_turn")
    };
    let error = |kind: &str, message: &str| json!({ "type": "error", "error": { "type": kind, "message": message } });
    let has_schema = request.tools().iter().any(|tool| tool == STRUCTURED_OUTPUT);
    let (block, delta, reason) = match action {
        Action::Say(text) if asks_for_summary(&request.body) => {
            say(&format!("<summary>{text}</summary>"))
        }
        Action::Say(text) => match text.parse() {
            Ok(answer) if has_schema => call(STRUCTURED_OUTPUT, &answer),
            _ => say(text),
        },
        Action::Shell(command) => call("Bash", &json!({ "command": command })),
        Action::Write { path, line } => {
            let input = json!({ "file_path": path, "content": format!("{line}\n") });
            call("Write", &input)
        }
        Action::Call { tool, arguments } => call(tool, arguments),
        Action::Reject(message) => {
            return Response::BadRequest(error("invalid_request_error", message));
        }
        Action::Throttle(message) => {
            return Response::TooManyRequests(error("rate_limit_error", message));
        }
    };
    let message = json!({
        "id": format!("message_{id}"), "type": "message", "role": "assistant",
        "model": request.body["model"], "content": [],
        "usage": {
            "input_tokens": tokens,
            "output_tokens": 1,
            "cache_read_input_tokens": CACHE_READ,
            "cache_creation_input_tokens": CACHE_WRITE,
            "cache_creation": { "ephemeral_5m_input_tokens": CACHE_WRITE, "ephemeral_1h_input_tokens": 0 },
        },
    });
    Response::NamedEvents(vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": OUTPUT } }),
        json!({ "type": "message_stop" }),
    ])
}

/// Claude Code offers its tools even when it asks for a summary.
pub fn asks_for_summary(body: &Value) -> bool {
    text(&body["messages"]).contains("a <summary> block")
}

pub fn tool_names(tool: &Value) -> Vec<String> {
    name(tool).into_iter().collect()
}

pub fn results(body: &Value) -> Vec<&Value> {
    let blocks = items(&body["messages"]).flat_map(|message| items(&message["content"]));
    let results = blocks.filter(|block| block["type"] == "tool_result");
    results.map(|block| &block["content"]).collect()
}
