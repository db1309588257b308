//! GitHub Copilot CLI. With Claude Code's names for events, it sends much of that format too. It has no ids for calls, and
//! denies a tool whose hook fails.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use belay_platform::{home_dir, path_variable};
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::claude_code;
use crate::event::{ConversationId, EventKind, PendingToolOutcome, Reply, Tool};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message, tools};
use crate::past::{
    Content, Edit, FileEdit, Past, PastConversation, Records, Replacement, Transcript, Unreadable,
    first_row, is_within, read_json_lines, tail,
};
use crate::process::Process;
use crate::profile::{HasProfile, Profile};
use crate::setup::{
    HookFormat, HookSwitch, Installation, MCP_ARGUMENTS, Scope, SettingsFile, SettingsFormat,
    Setup, TIMEOUT_SECONDS, read_json,
};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, UsageSource, json_lines_in};

const PROFILE: Profile = Profile {
    agent: Agent::Copilot,
    title: "Copilot CLI",
    program: "copilot",
    editor_program: None,
    project_dir: ".github",
    worktrees_dir: None,
    repeats_answers: false,
    protected_paths: &[".github/hooks/", ".github/mcp.json", ".github/copilot/"],
};
const HOOKS: HookFormat = HookFormat {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "Notification",
        "PostToolUse",
        "PostToolUseFailure",
        "PreCompact",
        "Stop",
        "SessionEnd",
    ],
    entry: |_, command| json!({ "type": "command", "command": command, "timeoutSec": TIMEOUT_SECONDS }),
    version: Some(1),
};
/// Its own tools that write no file of the project. Its database is the conversation's.
const READ_ONLY: [&str; 7] = [
    "sql",
    "session_store_sql",
    "fetch_copilot_cli_documentation",
    "list_bash",
    "read_agent",
    "write_agent",
    "report_intent",
];

pub(super) struct Copilot;

impl HasProfile for Copilot {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Copilot {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        // A subagent has a session of its own.
        let conversation = ["parent_agent_id", "session_id", "sessionId"]
            .iter()
            .find_map(|field| payload.text(field));
        let conversation = conversation.ok_or("session_id")?;
        let transcript = self.user_dir().map(|home| {
            home.join("session-state")
                .join(&conversation)
                .join("events.jsonl")
        });
        let after = |tool: Tool| {
            let report = payload.object("tool_result").text("text_result_for_llm");
            let (output, exit) = report.as_deref().and_then(shell_result).unzip();
            EventKind::AfterTool {
                tool: tool.with_output(|| output.map(str::to_owned)),
                exit,
                takes_context: true,
            }
        };
        let kind = match payload.text("hook_event_name").unwrap_or_default().as_str() {
            "PreToolUse" => tool(payload)?.map(EventKind::BeforeTool),
            "PostToolUse" => tool(payload)?.map(after),
            "PostToolUseFailure" => tool(payload)?.map(|tool| tools::failed(tool, after)),
            // Its `PermissionRequest` comes for every tool, also where nobody is asked.
            _ if payload.is("notification_type", "permission_prompt") => {
                Some(EventKind::ApprovalAsked(Tool {
                    subagent: payload.text("agent_id"),
                    ..Tool::default()
                }))
            }
            _ if payload.has("agent_id") => None,
            "PreCompact" => Some(EventKind::Compacted { summary: None }),
            "Stop" => Some(EventKind::Stop {
                can_hold: !payload.flag("stop_hook_active"),
                answer: transcript
                    .as_deref()
                    .zip(payload.get("timestamp"))
                    .and_then(|(path, at)| last_reply(path, at)),
            }),
            "SessionEnd" => Some(EventKind::End(PendingToolOutcome::Unknown)),
            "SessionStart" | "UserPromptSubmit" => claude_code::kind(payload)?,
            _ => None,
        };
        let report = |kind| Report {
            usage: transcript.map(UsageSource::Transcript),
            ..Report::new(conversation, kind, payload.path("cwd"))
        };
        Ok(kind.map(report))
    }

    /// Only with everything allowed, since it would ask about Belay's path. The payload has no mode, so the command line must say it.
    fn can_wrap(&self, call: &ShellCall<'_>) -> bool {
        let words = call
            .agent_process
            .map(Process::arguments)
            .unwrap_or_default();
        words
            .iter()
            .any(|word| matches!(word.as_str(), "--allow-all" | "--yolo"))
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        match reply {
            Reply::Nothing => json!({}),
            Reply::Context(text) => json!({ "additionalContext": text }),
            Reply::Hold(reason) => json!({ "decision": "block", "reason": reason }),
            Reply::Wrap { command } => {
                let mut input = payload.whole("tool_input").unwrap_or_default();
                input.insert("command".to_owned(), command.into());
                json!({ "modifiedArgs": input })
            }
        }
    }

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

impl Setup for Copilot {
    fn user_dir(&self) -> Option<PathBuf> {
        path_variable("COPILOT_HOME").or_else(|| Some(home_dir()?.join(".copilot")))
    }

    fn settings_files(&self, dir: &Path, scope: &Scope) -> Option<Vec<SettingsFile>> {
        let servers = match scope {
            Scope::User => "mcp-config.json",
            Scope::Project(_) => "mcp.json",
        };
        Some(vec![
            SettingsFile::new(
                dir.join("hooks/belay.json"),
                SettingsFormat::json_hooks(&HOOKS),
            ),
            SettingsFile {
                path: dir.join(servers),
                format: SettingsFormat::json_server(MCP_ARGUMENTS),
                is_private: *scope == Scope::User,
            },
        ])
    }

    fn may_use_here_document(&self) -> bool {
        false
    }

    fn has_status_line(&self) -> bool {
        false
    }

    fn has_approved(&self, _: &Installation) -> Option<bool> {
        None
    }

    fn hook_switches(&self) -> &'static [HookSwitch] {
        &[HookSwitch {
            files: &["copilot/settings.json", "settings.json"],
            description: "sets `disableAllHooks`",
            is_off: |path| read_json(path)["disableAllHooks"].as_bool(),
        }]
    }

    fn next_steps(&self, _: &Scope) -> &'static str {
        "Restart it, and trust this folder. Allow `belay check` when it asks."
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        ["PreToolUse", "PostToolUse"].map(|event| claude_code::edit_payload(event, dir, file))
    }
}

impl Transcripts for Copilot {
    fn read_row(&self, line: &str, _: &mut FileState) -> Option<Row> {
        const USAGE: &str = "session.usage_record";
        let row = line.contains(USAGE).then(|| Payload::parse(line).ok())??;
        let counts = row
            .is("type", USAGE)
            .then(|| row.object("data").object("usage"))?;
        let usage = Usage {
            input: counts.count("inputTokens"),
            output: counts.count("outputTokens"),
            cache_read: counts.count("cacheReadTokens"),
            cache_write: counts.count("cacheWriteTokens"),
        };
        Some(Row::Call(ModelCall {
            id: row.text("id")?,
            at: row.get("timestamp"),
            model: counts.text("model"),
            usage: usage.less_cache(),
            is_subagent: row.has("agentId"),
            ..ModelCall::default()
        }))
    }

    /// Their events are in the main transcript.
    fn subagent_transcripts(&self, _: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Past for Copilot {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let conversation = |path: PathBuf| {
            let (id, dir) = first_row(&path, |row| {
                let start = row
                    .is("type", "session.start")
                    .then(|| row.object("data"))?;
                start
                    .text("sessionId")
                    .zip(start.object("context").path("cwd"))
            })?;
            is_within(&dir, roots).then(|| {
                Ok(PastConversation {
                    agent: Agent::Copilot,
                    id: ConversationId::new(&id),
                    dir,
                    transcript: Transcript::of_file(path),
                    subagents: Vec::new(),
                })
            })
        };
        let files = self
            .user_dir()
            .map(|home| json_lines_in(&home.join("session-state"), 1));
        files
            .into_iter()
            .flatten()
            .filter_map(conversation)
            .collect()
    }

    /// It has many more kinds of rows than these, and adds some with each release.
    fn records(&self, transcript: &Transcript) -> Records {
        let mut branch = None;
        // The edits that were asked for and have no result yet, by the id of their call.
        let mut asked = HashMap::new();
        read_json_lines(&transcript.path, move |line, row| {
            let data = row.object("data");
            let content = match row.text("type").unwrap_or_default().as_str() {
                "session.start" | "session.resume" => {
                    branch = data.object("context").text("branch");
                    None
                }
                "user.message" if !data.has("source") => {
                    data.text("content").map(|text| Content::Prompt {
                        id: row.text("id"),
                        text,
                        branch: branch.clone(),
                    })
                }
                "tool.execution_start" => {
                    asked.extend(data.text("toolCallId").zip(asked_edit(&data)));
                    None
                }
                "tool.execution_complete" => {
                    let edit = data.text("toolCallId").and_then(|id| asked.remove(&id));
                    edit.filter(|_| data.flag("success"))
                        .map(|edit| Content::Edit(with_context(edit, &data)))
                }
                _ => reply_in(row).map(Content::Reply).or_else(|| {
                    Copilot
                        .read_row(line, &mut FileState::default())
                        .map(Content::Usage)
                }),
            };
            Vec::from_iter(content)
        })
    }
}

/// The tool of a hook's payload. A patch comes as a string in the place of the input.
fn tool(payload: &Payload<'_>) -> Result<Option<Tool>, MissingField> {
    let name = payload.text("tool_name").ok_or("tool_name")?;
    if READ_ONLY.contains(&name.as_str()) {
        return Ok(None);
    }
    let patch = payload
        .text("tool_input")
        .map(|patch| json!({ "command": patch }).to_string());
    let input = patch
        .as_deref()
        .and_then(|patch| Payload::parse(patch).ok());
    let input = input.unwrap_or_else(|| payload.object("tool_input"));
    let tool = tools::writer(name, &input, &payload.path("cwd").unwrap_or_default());
    Ok(tool.map(|tool| Tool {
        subagent: payload.text("agent_id"),
        ..tool
    }))
}

/// What a command that has ended printed, and its exit status, from the line that is added after that.
fn shell_result(report: &str) -> Option<(&str, i32)> {
    let (output, ending) = report.rsplit_once("<shellId: ")?;
    let (_, status) = ending
        .trim_end()
        .strip_suffix('>')?
        .split_once(" completed with exit code ")?;
    Some((output, status.parse().ok()?))
}

/// What the main agent said in `row`, if anything.
fn reply_in(row: &Payload<'_>) -> Option<String> {
    let is_reply = row.is("type", "assistant.message") && !row.has("agentId");
    is_reply.then(|| row.object("data").text("content"))?
}

/// The agent's last answer, which its `Stop` lacks. The transcript is written a tenth of a second late, so this waits
/// until it has reached the time of the `Stop`.
fn last_reply(transcript: &Path, stopped_at: Timestamp) -> Option<String> {
    for _ in 0..50 {
        let end = tail(transcript, 1 << 20).unwrap_or_default();
        let mut rows = end
            .lines()
            .rev()
            .filter_map(|line| Payload::parse(line).ok())
            .peekable();
        if rows.peek().and_then(|last| last.get("timestamp")) >= Some(stopped_at) {
            return rows
                .take_while(|row| !row.is("type", "user.message") || row.has("agentId"))
                .find_map(|row| reply_in(&row));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    None
}

fn asked_edit(call: &Payload<'_>) -> Option<Edit> {
    let (tool, arguments) = (call.text("toolName")?, call.object("arguments"));
    let files = match tool.as_str() {
        "apply_patch" => FileEdit::of_patch(&call.text("arguments").or(arguments.text("input"))?),
        "create" => vec![FileEdit::created(
            arguments.path("path")?,
            arguments.text("file_text")?,
        )],
        "edit" => {
            let replacement = Replacement {
                old: arguments.text("old_str")?,
                new: arguments.text("new_str").unwrap_or_default(),
            };
            vec![FileEdit::changed(
                arguments.path("path")?,
                vec![replacement],
            )]
        }
        _ => return None,
    };
    Some(Edit { tool, files })
}

/// `edit`, with the lines around it where its `result` shows them.
fn with_context(mut edit: Edit, result: &Payload<'_>) -> Edit {
    let diff = result
        .object("result")
        .text("detailedContent")
        .filter(|_| edit.tool == "edit");
    if let Some((file, diff)) = edit.files.first_mut().zip(diff) {
        file.replacements = Replacement::of_diff(diff.trim_end());
    }
    edit
}

/// Whether Copilot sent `payload` through a project's hook for Claude Code, which it also runs. A Claude Code that
/// Copilot has started inherits the variable, but sends no time.
pub(super) fn has_sent(payload: &Payload<'_>, hook_of: Agent) -> bool {
    hook_of == Agent::ClaudeCode
        && payload.has("timestamp")
        && std::env::var_os("COPILOT_CLI").is_some()
}
