//! The four model APIs that the agents speak.

mod chat;
mod gemini;
mod messages;
mod responses;

use serde_json::{Value, json};

use super::http::Response;
use super::script::Reply;

/// The context window that the agents' settings declare, and Gemini assumes.
pub const CONTEXT_TOKENS: u32 = 1_000_000;

/// The tokens that each answer reports. Only Anthropic's API has writes to the cache.
pub const INPUT: u32 = 100;
pub const OUTPUT: u32 = 20;
pub const CACHE_READ: u32 = 3000;
pub const CACHE_WRITE: u32 = 7;

#[derive(Clone, Copy)]
pub enum Wire {
    Messages,
    Responses,
    Gemini,
    Chat,
}

impl Wire {
    pub fn at(path: &str) -> Option<Self> {
        match path {
            "/v1/messages?beta=true" => Some(Self::Messages),
            "/v1/responses" => Some(Self::Responses),
            "/v1/chat/completions" => Some(Self::Chat),
            _ if path.contains("enerateContent") => Some(Self::Gemini),
            _ => None,
        }
    }
}

/// What an agent sent to the model.
pub struct Request {
    pub(super) wire: Wire,
    pub(super) body: Value,
}

impl Request {
    pub(super) fn answer(&self, path: &str, reply: &Reply, turn: usize) -> Response {
        let tokens = if reply.fills_context {
            CONTEXT_TOKENS
        } else {
            INPUT
        };
        let id = format!("call_{turn}");
        match self.wire {
            Wire::Messages => messages::encode(self, &reply.action, &id, tokens),
            Wire::Responses => responses::encode(&reply.action, &id, tokens),
            Wire::Gemini => gemini::encode(&reply.action, path, tokens),
            Wire::Chat => chat::encode(self, &reply.action, &id, tokens),
        }
    }

    /// Whether it asks for a title or a summary, and not for a turn.
    pub(super) fn is_aside(&self) -> bool {
        self.tools().is_empty() || messages::asks_for_summary(&self.body)
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<String> {
        let names = match self.wire {
            Wire::Messages => messages::tool_names,
            Wire::Responses => responses::tool_names,
            Wire::Gemini => gemini::tool_names,
            Wire::Chat => chat::tool_names,
        };
        items(&self.body["tools"]).flat_map(names).collect()
    }

    /// All the instructions and history, without the descriptions of tools.
    pub fn text(&self) -> String {
        let fields = self.body.as_object().unwrap().iter();
        let fields = fields.filter(|(key, _)| *key != "tools");
        fields.map(|(_, value)| text(value)).collect()
    }

    /// What stands between `[belay]` and `[/belay]`, each time.
    pub fn injected(&self) -> Vec<String> {
        let text = self.text();
        let openings = text.split("[belay]").skip(1);
        let inside = openings.filter_map(|rest| rest.split_once("[/belay]"));
        inside.map(|(inside, _)| inside.to_owned()).collect()
    }

    /// What the latest tool call returned.
    #[track_caller]
    pub fn result(&self) -> String {
        self.results().pop().expect("a tool result")
    }

    /// What each tool call returned.
    pub fn results(&self) -> Vec<String> {
        let results = match self.wire {
            Wire::Messages => messages::results(&self.body),
            Wire::Responses => responses::results(&self.body),
            Wire::Gemini => gemini::results(&self.body),
            Wire::Chat => chat::results(&self.body),
        };
        results.into_iter().map(text).collect()
    }
}

fn rejection(message: &str) -> Response {
    Response::BadRequest(json!({ "error": { "code": 400, "message": message } }))
}

fn throttling(message: &str) -> Response {
    // Gemini would wait for minutes, unless the quota is a day's.
    let quota = json!({ "@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{ "quotaId": "RequestsPerDay" }] });
    Response::TooManyRequests(
        json!({ "error": { "code": 429, "message": message, "details": [quota] } }),
    )
}

fn items(array: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn name(tool: &Value) -> Option<String> {
    tool["name"].as_str().map(str::to_owned)
}

/// Every string in a value, each on its own lines.
fn text(value: &Value) -> String {
    match value {
        Value::String(string) => format!("{string}\n"),
        Value::Array(array) => array.iter().map(text).collect(),
        Value::Object(object) => object.values().map(text).collect(),
        _ => String::new(),
    }
}
