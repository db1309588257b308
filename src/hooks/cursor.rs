//! Cursor. It rewrites a command only by also approving it, so Belay never asks it to.

use belay_agents::event::{EventKind, PendingToolOutcome, Reply, Tool};
use belay_records::internal::Agent;
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, tools};

pub struct Cursor;

/// In lower case: through Claude Code's hooks an event may have that agent's spelling.
fn event(payload: &Payload<'_>) -> Option<String> {
    payload
        .text("hook_event_name")
        .map(|name| name.to_ascii_lowercase())
}

fn is_prompt(event: &str) -> bool {
    matches!(event, "beforesubmitprompt" | "userpromptsubmit")
}

impl Adapter for Cursor {
    fn agent(&self) -> Agent {
        Agent::Cursor
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        let dirs: Vec<_> = payload
            .path("cwd")
            .into_iter()
            .chain(payload.paths("workspace_roots"))
            .collect();
        let dir = dirs.first().cloned().unwrap_or_default();
        let named = || -> Result<_, &'static str> {
            let tool = tools::writer(
                payload.text("tool_name").ok_or("tool_name")?,
                &payload.object("tool_input"),
                &dir,
            );
            Ok(tool.map(|tool| Tool {
                id: payload.text("tool_use_id"),
                ..tool
            }))
        };
        let implied = |name: &str| tools::writer(name.to_owned(), payload, &dir);
        let after = |takes_context| {
            move |tool| EventKind::AfterTool {
                tool: Tool {
                    running_since: tools::running_since(payload, "duration"),
                    ..tool
                },
                exit: exit_status(payload),
                takes_context,
            }
        };
        let kind = match event(payload).ok_or("hook_event_name")?.as_str() {
            "sessionstart" => Some(EventKind::Start),
            event if is_prompt(event) => Some(EventKind::Prompt {
                text: payload.text("prompt").ok_or("prompt")?,
                takes_context: false,
            }),
            "pretooluse" => named()?.map(EventKind::BeforeTool),
            "posttooluse" => named()?.map(after(true)),
            "posttoolusefailure" if payload.is("failure_type", "permission_denied") => {
                named()?.map(|tool| EventKind::NotRun(vec![tool]))
            }
            "posttoolusefailure" => named()?.map(|tool| tools::failed(tool, after(false))),
            "afterfileedit" => implied("Write").map(after(false)),
            "aftershellexecution" => implied("Shell").map(after(false)),
            "precompact" => Some(EventKind::Compacted { summary: None }),
            "stop" => {
                let is_cut_short = payload.is("status", "aborted") || payload.is("status", "error");
                let is_retry = payload.number("loop_count").is_some_and(|count| count > 0)
                    || payload.flag("stop_hook_active");
                Some(EventKind::Stop {
                    can_hold: !is_cut_short && !is_retry,
                })
            }
            "sessionend" => Some(EventKind::End(PendingToolOutcome::Unknown)),
            _ => None,
        };
        let conversation = payload
            .text("conversation_id")
            .or_else(|| payload.text("session_id"));
        let report = |kind| {
            Ok(Report::new(
                conversation.ok_or("conversation_id")?,
                kind,
                dirs,
            ))
        };
        kind.map(report).transpose()
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        match reply {
            Reply::Context(text) => json!({ "additional_context": text }),
            Reply::Hold(reason) => json!({ "followup_message": reason }),
            _ if event(payload).is_some_and(|event| is_prompt(&event)) => {
                json!({ "continue": true })
            }
            _ => json!({}),
        }
    }

    fn warn(&self, _: &str) -> Value {
        json!({ "continue": true })
    }
}

/// The output is JSON inside a string.
fn exit_status(payload: &Payload<'_>) -> Option<i32> {
    Payload::parse(&payload.text("tool_output")?)
        .ok()?
        .number("exitCode")
}
