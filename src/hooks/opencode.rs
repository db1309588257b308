//! OpenCode, through the plugin in `setup/opencode.ts`.
//!
//! A payload is a callback's arguments, `{input, output}` or `{event}`. Their shape tells which.

use std::path::Path;

use belay_agents::event::{EventKind, Reply, Tool};
use belay_agents::process::Process;
use belay_records::internal::Agent;
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, tools};

pub struct OpenCode;

impl Adapter for OpenCode {
    fn agent(&self) -> Agent {
        Agent::Opencode
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        let (input, output, event) = (
            payload.object("input"),
            payload.object("output"),
            payload.object("event"),
        );
        let properties = event.object("properties");
        let dir = payload
            .path("cwd")
            .or_else(|| properties.object("info").path("directory"));
        let tool = |name, holder: &Payload<'_>| {
            let tool = tools::writer(
                name,
                &holder.object("args"),
                dir.as_deref().unwrap_or(Path::new("")),
            )?;
            Some(Tool {
                id: input.text("callID"),
                subagent: payload.text("helper"),
                running_since: tools::running_since(&output, "sinceApproval"),
                ..tool
            })
        };
        let after = |tool| EventKind::AfterTool {
            tool,
            exit: output.object("metadata").number("exit"),
            takes_context: false,
        };
        let kind = match (event.text("type").as_deref(), input.text("tool")) {
            (Some("session.created"), _) => Some(EventKind::Start),
            (Some("session.compacted"), _) => Some(EventKind::Compacted { summary: None }),
            // A prompt sent from here races with the end of `opencode run`.
            (Some("session.idle"), _) => Some(EventKind::Stop { can_hold: false }),
            (Some(_), _) => None,
            (None, Some(name)) if output.has("args") => {
                tool(name, &output).map(EventKind::BeforeTool)
            }
            (None, Some(name)) => {
                tool(name, &input).map(|tool| match output.text("state").as_deref() {
                    Some("asked") => EventKind::ApprovalAsked(tool),
                    Some("refused") => EventKind::NotRun(vec![tool]),
                    Some("failed") => tools::failed(tool, after),
                    _ => after(tool),
                })
            }
            (None, None) if output.has("parts") => Some(EventKind::Prompt {
                text: prompt(&output),
                takes_context: false,
            }),
            (None, None) if output.has("system") => Some(EventKind::Start),
            (None, None) if payload.has("input") => None,
            (None, None) => return Err("input or event"),
        };
        let conversation = input
            .text("sessionID")
            .or_else(|| properties.text("sessionID"));
        let report = |kind| Ok(Report::new(conversation.ok_or("sessionID")?, kind, dir));
        kind.map(report).transpose()
    }

    /// The plugin knows whether any permission rule is about the shell.
    fn can_wrap(&self, payload: &Payload<'_>, _: &str, _: &Path, _: Option<&Process>) -> bool {
        payload.flag("canWrap")
    }

    fn answer(&self, _: &Payload<'_>, reply: Reply) -> Value {
        match reply {
            Reply::Context(text) => json!({ "context": text }),
            Reply::Wrap { command } => json!({ "command": command }),
            Reply::Nothing | Reply::Hold(_) => json!({}),
        }
    }
}

fn prompt(output: &Payload<'_>) -> String {
    let parts = output.objects("parts");
    let typed = parts
        .iter()
        .filter(|part| part.is("type", "text") && !part.flag("synthetic"));
    let text = typed
        .filter_map(|part| part.text("text"))
        .collect::<Vec<_>>()
        .join("\n");
    // `opencode run` puts quotes around an argument that has a space.
    let quoted = text
        .trim_end()
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match quoted.filter(|inside| !inside.replace("\\\"", "").contains('"')) {
        Some(inside) => inside.replace("\\\"", "\""),
        None => text,
    }
}
