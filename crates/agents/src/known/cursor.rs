//! Cursor, as an editor and on the command line.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_platform::home_dir;
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::claude_code::{self, ClaudeCode};
use crate::event::{EventKind, PendingToolOutcome, Reply, Tool};
use crate::headless::{AuthorJob, Headless, Output, ReviewJob, StartupEdit, UserArguments};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, tools};
use crate::past::{Past, PastConversation, Records, Transcript, Unreadable};
use crate::profile::{HasProfile, Profile};
use crate::setup::{
    HookFormat, HookSwitch, Installation, Scope, SettingsFile, SettingsFormat, Setup,
    TIMEOUT_SECONDS,
};
use crate::usage::{FileState, Row, Transcripts};

const PROFILE: Profile = Profile {
    agent: Agent::Cursor,
    title: "Cursor",
    program: "cursor-agent",
    editor_program: Some("cursor"),
    project_dir: ".cursor",
    worktrees_dir: None,
    repeats_answers: false,
    protected_paths: &[".cursor/hooks.json", ".cursor/mcp.json"],
};

const HOOKS: HookFormat = HookFormat {
    // Its command line may fire fewer events than its editor, so two events cover an edit.
    events: &[
        "sessionStart",
        "beforeSubmitPrompt",
        "preToolUse",
        "postToolUse",
        "postToolUseFailure",
        "afterFileEdit",
        "afterShellExecution",
        "afterAgentResponse",
        "preCompact",
        "stop",
        "sessionEnd",
    ],
    entry: |_, command| json!({ "command": command, "timeout": TIMEOUT_SECONDS }),
    version: Some(1),
};
/// The MCP server's arguments. They name the folder, since Cursor starts servers in no particular
/// one.
const SERVER_ARGUMENTS: &[&str] = &["-C", "${workspaceFolder}", "mcp"];

pub(super) struct Cursor;

impl HasProfile for Cursor {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Cursor {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let dirs: Vec<_> = payload
            .path("cwd")
            .into_iter()
            .chain(payload.paths("workspace_roots"))
            .collect();
        let dir = dirs.first().cloned().unwrap_or_default();
        let named = || -> Result<_, MissingField> {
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
                }
                .with_output(|| output(payload)),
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
            "afteragentresponse" => payload.text("text").map(EventKind::Answered),
            "precompact" => Some(EventKind::Compacted { summary: None }),
            "stop" => {
                let is_cut_short = payload.is("status", "aborted") || payload.is("status", "error");
                let is_retry = payload.number("loop_count").is_some_and(|count| count > 0)
                    || payload.flag("stop_hook_active");
                Some(EventKind::Stop {
                    can_hold: !is_cut_short && !is_retry,
                    answer: None,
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

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    /// Never: Cursor rewrites a command only by also approving it.
    fn can_wrap(&self, _: &ShellCall<'_>) -> bool {
        false
    }
}

impl Setup for Cursor {
    fn user_dir(&self) -> Option<PathBuf> {
        Some(home_dir()?.join(".cursor"))
    }

    fn settings_files(&self, dir: &Path, _: &Scope) -> Option<Vec<SettingsFile>> {
        Some(vec![
            SettingsFile::new(dir.join("hooks.json"), SettingsFormat::json_hooks(&HOOKS)),
            SettingsFile::new(
                dir.join("mcp.json"),
                SettingsFormat::json_server(SERVER_ARGUMENTS),
            ),
        ])
    }

    fn may_use_here_document(&self) -> bool {
        true
    }

    fn has_status_line(&self) -> bool {
        false
    }

    fn hook_switches(&self) -> &'static [HookSwitch] {
        &[]
    }

    fn next_steps(&self, _: &Scope) -> &'static str {
        "Restart it, trust this workspace, and turn on the MCP server belay in its settings."
    }

    fn has_approved(&self, _: &Installation) -> Option<bool> {
        None
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        ["preToolUse", "postToolUse"].map(|event| claude_code::edit_payload(event, dir, file))
    }
}

impl Headless for Cursor {
    fn model_name(&self) -> &'static str {
        "cursor"
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &[".cursorrules", "agents.md", "claude.md"]
    }

    fn as_reviewer(&self, command: &mut Command, job: &ReviewJob<'_>) -> io::Result<String> {
        command
            .args(["-p", "--mode", "ask", "--output-format", "json", "--trust"])
            .args(job.model_flag());
        Ok(job.prompt.to_owned())
    }

    fn as_author(&self, command: &mut Command, job: &AuthorJob<'_>) -> io::Result<String> {
        command
            .args(["-p", "--output-format", "json", "--trust"])
            .args(job.arguments.0);
        Ok(job.prompt.to_owned())
    }

    fn can_run_commands(&self, arguments: UserArguments<'_>) -> bool {
        arguments.has_word(&["-f", "--force", "--yolo"])
    }

    fn startup_edits(&self, _: &Path) -> Vec<StartupEdit> {
        Vec::new()
    }

    fn parse_output(&self, stdout: &str, stderr: &str) -> Output {
        ClaudeCode.parse_output(stdout, stderr)
    }
}

/// Cursor's transcripts have no counts of tokens.
impl Transcripts for Cursor {
    fn read_row(&self, _: &str, _: &mut FileState) -> Option<Row> {
        None
    }

    fn subagent_transcripts(&self, _: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// Cursor's transcripts have no times, and do not say whether an edit was made.
impl Past for Cursor {
    fn past_conversations(&self, _: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        Vec::new()
    }

    fn records(&self, _: &Transcript) -> Records {
        Box::new(std::iter::empty())
    }
}

/// The event's name in lower case, since through Claude Code's hooks it may have that spelling.
fn event(payload: &Payload<'_>) -> Option<String> {
    payload
        .text("hook_event_name")
        .map(|name| name.to_ascii_lowercase())
}

fn is_prompt(event: &str) -> bool {
    matches!(event, "beforesubmitprompt" | "userpromptsubmit")
}

/// A shell command's exit status, from the tool's output, which is JSON inside a string.
fn exit_status(payload: &Payload<'_>) -> Option<i32> {
    Payload::parse(&payload.text("tool_output")?)
        .ok()?
        .number("exitCode")
}

fn output(payload: &Payload<'_>) -> Option<String> {
    let text = payload.text("tool_output")?;
    let output = Payload::parse(&text).ok()?;
    Some(
        output.text("stdout").unwrap_or_default()
            + "\n"
            + &output.text("stderr").unwrap_or_default(),
    )
}

/// Whether Cursor sent `payload` through a hook of Claude Code's, which it also runs.
pub(super) fn has_sent(payload: &Payload<'_>, hook_of: Agent) -> bool {
    hook_of == Agent::ClaudeCode && payload.has("cursor_version")
}
