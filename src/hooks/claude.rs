//! Claude Code, whose shapes Codex and Gemini CLI have largely taken over.

use std::path::{Path, PathBuf};

use belay_agents::event::{EventKind, PendingToolOutcome, Reply, Tool};
use belay_agents::process::Process;
use belay_records::internal::Agent;
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, tools};

/// The tools by which it prompts itself later. Such a prompt need not have a `source`.
const SCHEDULERS: [&str; 2] = ["ScheduleWakeup", "CronCreate"];

pub struct ClaudeCode;

impl Adapter for ClaudeCode {
    fn agent(&self) -> Agent {
        Agent::ClaudeCode
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        let mut kind = kind(payload)?;
        match &mut kind {
            Some(EventKind::AfterTool { tool, exit, .. }) => {
                *exit = exit_status(payload);
                tool.found = file_as_found(payload, tool);
            }
            Some(EventKind::Prompt { text, .. }) if is_machine_made(payload, text) => {
                return Ok(None);
            }
            _ => {}
        }
        // `cwd` follows the shell, even out of the project.
        report(
            payload,
            kind,
            std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
        )
    }

    /// In any other mode, a command that the person has allowed would need approval again.
    fn can_wrap(&self, payload: &Payload<'_>, _: &str, _: &Path, _: Option<&Process>) -> bool {
        payload.is("permission_mode", "bypassPermissions") && payload.whole("tool_input").is_some()
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        answer(payload, reply, |command| {
            let mut input = payload.whole("tool_input").unwrap_or_default();
            input.insert("command".to_owned(), command.into());
            json!({ "hookEventName": "PreToolUse", "updatedInput": input })
        })
    }
}

pub fn kind(payload: &Payload<'_>) -> Result<Option<EventKind>, &'static str> {
    let after = |tool| EventKind::AfterTool {
        tool,
        exit: None,
        takes_context: false,
    };
    Ok(
        match payload
            .text("hook_event_name")
            .ok_or("hook_event_name")?
            .as_str()
        {
            "SessionStart" => Some(EventKind::Start),
            // A subagent's task is not the person's prompt, and its end is not the turn's.
            "UserPromptSubmit" | "Stop" | "Interrupt" | "SessionEnd" if payload.has("agent_id") => {
                None
            }
            "UserPromptSubmit" => Some(EventKind::Prompt {
                text: payload.text("prompt").ok_or("prompt")?,
                takes_context: true,
            }),
            "PreToolUse" if SCHEDULERS.iter().any(|name| payload.is("tool_name", name)) => {
                let prompt = payload.object("tool_input").text("prompt");
                prompt.map(|prompt| EventKind::Scheduled { prompt })
            }
            "PreToolUse" => tool(payload)?.map(EventKind::BeforeTool),
            "PermissionRequest" => tool(payload)?.map(EventKind::ApprovalAsked),
            "PermissionDenied" => tool(payload)?.map(|tool| EventKind::NotRun(vec![tool])),
            "PostToolUse" => tool(payload)?.map(after),
            "PostToolUseFailure" => tool(payload)?.map(|tool| tools::failed(tool, after)),
            // The only word of a tool that a rule denied, or that the person refused with a comment.
            "PostToolBatch" => Some(batch(payload))
                .filter(|tools| !tools.is_empty())
                .map(EventKind::NotRun),
            "Stop" => Some(stop(payload)),
            "Interrupt" => Some(EventKind::Interrupt(
                match payload.text("reason").as_deref() {
                    Some("permission_denied") => PendingToolOutcome::Refused,
                    Some(_) => PendingToolOutcome::Killed,
                    None => PendingToolOutcome::Unknown,
                },
            )),
            "SessionEnd" => Some(end(payload, PendingToolOutcome::Killed)),
            _ => None,
        },
    )
}

/// Whether Claude Code made the prompt itself, as it does at the end of a background task.
fn is_machine_made(payload: &Payload<'_>, prompt: &str) -> bool {
    const SOURCES: [&str; 4] = ["system", "loop_wakeup", "schedule_wakeup", "poll_event"];
    // It does not mark every such prompt.
    SOURCES.iter().any(|source| payload.is("source", source))
        || prompt.starts_with("<task-notification>")
}

/// A person who leaves from the prompt has no tool running. `otherwise` is for every other reason.
pub fn end(payload: &Payload<'_>, otherwise: PendingToolOutcome) -> EventKind {
    EventKind::End(match payload.text("reason").as_deref() {
        Some("prompt_input_exit" | "clear" | "resume" | "logout") => PendingToolOutcome::Refused,
        _ => otherwise,
    })
}

/// The tools of a batch that can write.
fn batch(payload: &Payload<'_>) -> Vec<Tool> {
    let dir = payload.path("cwd").unwrap_or_default();
    let writer = |call: &Payload<'_>| {
        Some(Tool {
            id: Some(call.text("tool_use_id")?),
            ..tools::writer(call.text("tool_name")?, &call.object("tool_input"), &dir)?
        })
    };
    payload
        .objects("tool_calls")
        .iter()
        .filter_map(writer)
        .collect()
}

pub fn stop(payload: &Payload<'_>) -> EventKind {
    EventKind::Stop {
        can_hold: !payload.flag("stop_hook_active"),
    }
}

pub fn tool(payload: &Payload<'_>) -> Result<Option<Tool>, &'static str> {
    let (name, dir) = (
        payload.text("tool_name").ok_or("tool_name")?,
        payload.path("cwd").unwrap_or_default(),
    );
    Ok(
        tools::writer(name, &payload.object("tool_input"), &dir).map(|tool| Tool {
            id: payload.text("tool_use_id"),
            replaces: payload.text("parent_tool_use_id"),
            subagent: payload.text("agent_id"),
            running_since: tools::running_since(payload, "duration_ms"),
            ..tool
        }),
    )
}

pub fn report(
    payload: &Payload<'_>,
    kind: Option<EventKind>,
    project: Option<PathBuf>,
) -> Result<Option<Report>, &'static str> {
    let Some(kind) = kind else {
        return Ok(None);
    };
    let conversation = payload.text("session_id").ok_or("session_id")?;
    Ok(Some(Report::new(
        conversation,
        kind,
        payload.path("cwd").into_iter().chain(project),
    )))
}

/// `rewrite` makes the output that has the agent run another command.
pub fn answer(payload: &Payload<'_>, reply: Reply, rewrite: impl FnOnce(String) -> Value) -> Value {
    match reply {
        Reply::Nothing => json!({}),
        Reply::Context(text) => {
            let event = payload.text("hook_event_name");
            json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
        }
        Reply::Wrap { command } => json!({ "hookSpecificOutput": rewrite(command) }),
        Reply::Hold(reason) => json!({ "decision": "block", "reason": reason }),
    }
}

/// The bytes that an edit found in its file, if that had changed since Claude Code read it.
///
/// The payload's text has lost any CRLF or byte order mark. Its right form is the one from which
/// the edit gives what is on disk.
fn file_as_found(payload: &Payload<'_>, tool: &Tool) -> Option<Vec<u8>> {
    let path = tool.paths.first().filter(|_| tool.is_editor)?;
    let response = payload.object("tool_response");
    if !response.flag("staleRecovered") {
        return None;
    }
    let original = response.text("originalFile")?;
    let (old, new) = (response.text("oldString")?, response.text("newString")?);
    let count = if response.flag("replaceAll") {
        usize::MAX
    } else {
        1
    };
    let edited = original.replacen(&old, &new, count);
    let on_disk = std::fs::read(path).ok()?;
    let forms = [
        ("", "\n"),
        ("", "\r\n"),
        ("\u{feff}", "\n"),
        ("\u{feff}", "\r\n"),
    ];
    forms.into_iter().find_map(|(mark, ending)| {
        let saved = |text: &str| format!("{mark}{}", text.replace('\n', ending)).into_bytes();
        (saved(&edited) == on_disk).then(|| saved(&original))
    })
}

fn exit_status(payload: &Payload<'_>) -> Option<i32> {
    if let Some(error) = payload.text("error") {
        return error
            .lines()
            .next()?
            .strip_prefix("Exit code ")?
            .trim()
            .parse()
            .ok();
    }
    let response = payload.object("tool_response");
    let has_ended = response.has("stdout")
        && !response.flag("interrupted")
        && !response.has("backgroundTaskId");
    has_ended.then_some(0)
}
