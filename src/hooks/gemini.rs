//! Gemini CLI. It has no ids for calls, and no event after compaction.

use std::path::Path;

use belay_agents::event::{EventKind, PendingToolOutcome, Reply, Tool};
use belay_agents::process::Process;
use belay_records::Digest;
use belay_records::internal::Agent;
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, claude};

pub struct Gemini;

impl Adapter for Gemini {
    fn agent(&self) -> Agent {
        Agent::Gemini
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        let after = |tool| EventKind::AfterTool {
            tool,
            exit: exit_status(payload),
            takes_context: true,
        };
        let kind = match payload
            .text("hook_event_name")
            .ok_or("hook_event_name")?
            .as_str()
        {
            "SessionStart" => Some(EventKind::Start),
            "BeforeAgent" => {
                let text = without_additions(&payload.text("prompt").ok_or("prompt")?);
                Some(EventKind::Prompt {
                    text,
                    takes_context: true,
                })
            }
            "BeforeTool" => claude::tool(payload)?.map(EventKind::BeforeTool),
            "Notification" if asks_about_writer(payload) => {
                Some(EventKind::ApprovalAsked(Tool::default()))
            }
            "AfterTool" => claude::tool(payload)?.map(after),
            "BeforeModel" => summary(payload).map(|digest| EventKind::Compacted {
                summary: Some(digest),
            }),
            "AfterAgent" => Some(claude::stop(payload)),
            "SessionEnd" => Some(claude::end(payload, PendingToolOutcome::Unknown)),
            _ => None,
        };
        claude::report(payload, kind, None)
    }

    /// Only with every command approved. The payload has no mode, so the command line must say it.
    fn can_wrap(&self, _: &Payload<'_>, _: &str, _: &Path, process: Option<&Process>) -> bool {
        let words = process.map(Process::arguments).unwrap_or_default();
        let is_flag =
            |word: &String| matches!(word.as_str(), "-y" | "--yolo" | "--approval-mode=yolo");
        words.iter().any(is_flag)
            || words
                .windows(2)
                .any(|pair| pair == ["--approval-mode", "yolo"])
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        match reply {
            Reply::Hold(reason) => json!({ "decision": "deny", "reason": reason }),
            other => claude::answer(
                payload,
                other,
                |command| json!({ "hookEventName": "BeforeTool", "tool_input": { "command": command } }),
            ),
        }
    }
}

/// Whether a notification asks to approve a tool that can write. It does not name the tool.
fn asks_about_writer(payload: &Payload<'_>) -> bool {
    let details = payload.object("details");
    payload.is("notification_type", "ToolPermission")
        && ["exec", "edit", "mcp"]
            .iter()
            .any(|kind| details.is("type", kind))
}

/// Gemini puts what hooks said at the start before the prompt, and after it each file that an
/// `@word` in either of them names.
fn without_additions(prompt: &str) -> String {
    let mut rest = prompt.trim_start();
    while let Some((_, after)) = rest
        .strip_prefix("<hook_context>")
        .and_then(|inside| inside.split_once("</hook_context>"))
    {
        rest = after.trim_start();
    }
    let files = rest.split_once("--- Content from referenced files ---");
    files.map_or(rest, |(said, _)| said).to_owned()
}

/// A compacted history begins with its summary. `PreCompress` comes before every request, and
/// proves nothing.
fn summary(payload: &Payload<'_>) -> Option<Digest> {
    let messages = payload.object("llm_request").objects("messages");
    let mut texts = messages
        .iter()
        .take(4)
        .filter_map(|message| message.text("content"));
    texts
        .find(|text| text.contains("<state_snapshot>"))
        .map(|text| Digest::of(text.as_bytes()))
}

/// Only a failure is stated, in the lines that follow the output.
fn exit_status(payload: &Payload<'_>) -> Option<i32> {
    let text = payload.object("tool_response").text("llmContent")?;
    text.lines()
        .rev()
        .take(4)
        .find_map(|line| line.strip_prefix("Exit Code: ")?.parse().ok())
}
