//! Claude Code, whose shapes Codex and Gemini CLI have largely taken over.

use std::path::{Path, PathBuf};

use belay_runs::{Agent, Happening, Process, Reply, Tool};
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, tools};

pub struct ClaudeCode;

impl Adapter for ClaudeCode {
    fn agent(&self) -> Agent {
        Agent::ClaudeCode
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        let mut happening = happening(payload)?;
        match &mut happening {
            Some(Happening::AfterTool { exit, .. }) => *exit = exit_status(payload),
            // The end of a background task arrives as a prompt.
            Some(Happening::Prompt { text, .. }) if text.starts_with("<task-notification>") => {
                return Ok(None);
            }
            _ => {}
        }
        // `cwd` follows the shell, even out of the project.
        report(
            payload,
            happening,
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

pub fn happening(payload: &Payload<'_>) -> Result<Option<Happening>, &'static str> {
    let after = |tool| Happening::AfterTool {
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
            "SessionStart" => Some(Happening::Start),
            // A subagent's task is not the person's prompt, and its end is not the turn's.
            "UserPromptSubmit" | "Stop" | "SessionEnd" if payload.has("agent_id") => None,
            "UserPromptSubmit" => Some(Happening::Prompt {
                text: payload.text("prompt").ok_or("prompt")?,
                takes_context: true,
            }),
            "PreToolUse" => tool(payload)?.map(Happening::BeforeTool),
            "PostToolUse" | "PostToolUseFailure" => tool(payload)?.map(after),
            "Stop" => Some(stop(payload)),
            "SessionEnd" => Some(Happening::End),
            _ => None,
        },
    )
}

pub fn stop(payload: &Payload<'_>) -> Happening {
    Happening::Stop {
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
            helper: payload.text("agent_id"),
            ..tool
        }),
    )
}

pub fn report(
    payload: &Payload<'_>,
    happening: Option<Happening>,
    project: Option<PathBuf>,
) -> Result<Option<Report>, &'static str> {
    let Some(happening) = happening else {
        return Ok(None);
    };
    let conversation = payload.text("session_id").ok_or("session_id")?;
    Ok(Some(Report::new(
        conversation,
        happening,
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
        Reply::Wrap { command, .. } => json!({ "hookSpecificOutput": rewrite(command) }),
        Reply::Hold(reason) => json!({ "decision": "block", "reason": reason }),
    }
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
