//! Qwen Code. Its hooks are like Claude Code's, and its tools like Gemini CLI's. It reports a tool only once that is approved.

use std::path::{Path, PathBuf};

use belay_platform::{home_dir, path_variable};
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{claude_code, gemini};
use crate::event::{ConversationId, EventKind, PendingToolOutcome, Reply};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message};
use crate::past::{
    Content, Edit, Fault, FileEdit, Past, PastConversation, Records, Replacement, Transcript,
    Unreadable, first_row, is_within, read_json_lines,
};
use crate::profile::{HasProfile, Profile};
use crate::setup::{
    HookFormat, HookSwitch, Installation, MCP_ARGUMENTS, Scope, SettingsFile, SettingsFormat,
    Setup, TIMEOUT_SECONDS, read_json,
};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, json_lines_in};

const PROFILE: Profile = Profile {
    agent: Agent::Qwen,
    title: "Qwen Code",
    program: "qwen",
    editor_program: None,
    project_dir: ".qwen",
    worktrees_dir: Some(".qwen/worktrees"),
    repeats_answers: false,
    protected_paths: &[".qwen/settings.json"],
};
const HOOKS: HookFormat = HookFormat {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "Stop",
        "StopFailure",
        "SessionEnd",
    ],
    // Older versions take milliseconds, and newer ones do for so large a number.
    entry: |_, command| claude_code::hook_entry(command, TIMEOUT_SECONDS * 1000),
    version: None,
};

pub(super) struct Qwen;

impl HasProfile for Qwen {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Qwen {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let mut kind = claude_code::kind(payload)?;
        match &mut kind {
            Some(EventKind::AfterTool { tool, exit, .. }) => {
                let report = payload
                    .text("error")
                    .or_else(|| payload.object("tool_response").text("llmContent"));
                let (output, status) = report.as_deref().and_then(shell_result).unzip();
                *exit = status.flatten();
                tool.set_output(|| output.map(str::to_owned));
            }
            Some(EventKind::Prompt { text, .. }) => {
                *text = payload
                    .text("submitted_prompt")
                    .unwrap_or_else(|| gemini::without_additions(text));
                // Each result of a tool comes as an empty prompt.
                if text.trim().is_empty() {
                    return Ok(None);
                }
            }
            None if payload.is("hook_event_name", "StopFailure") && !payload.has("agent_id") => {
                kind = Some(EventKind::Interrupt(PendingToolOutcome::Killed));
            }
            _ => {}
        }
        claude_code::report(payload, kind, None)
    }

    /// Never: it runs the original command, whatever a hook answers.
    fn can_wrap(&self, _: &ShellCall<'_>) -> bool {
        false
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        claude_code::answer(payload, reply, |_| json!({}))
    }

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

impl Setup for Qwen {
    fn user_dir(&self) -> Option<PathBuf> {
        path_variable("QWEN_HOME").or_else(|| Some(home_dir()?.join(".qwen")))
    }

    fn settings_files(&self, dir: &Path, _: &Scope) -> Option<Vec<SettingsFile>> {
        let format = SettingsFormat::Json {
            hooks: Some(&HOOKS),
            server_arguments: Some(MCP_ARGUMENTS),
        };
        Some(vec![SettingsFile::new(dir.join("settings.json"), format)])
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
            files: &["settings.json"],
            description: "sets `disableAllHooks`",
            is_off: |path| read_json(path)["disableAllHooks"].as_bool(),
        }]
    }

    fn next_steps(&self, scope: &Scope) -> &'static str {
        match scope {
            Scope::User => "Restart it. Allow `belay check` when it asks.",
            Scope::Project(_) => {
                "Restart it, and trust this folder. Allow `belay check` when it asks."
            }
        }
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        ["PreToolUse", "PostToolUse"].map(|event| claude_code::edit_payload(event, dir, file))
    }
}

impl Transcripts for Qwen {
    /// The main transcript has an event for every request, also for those of subagents and summaries.
    fn read_row(&self, line: &str, _: &mut FileState) -> Option<Row> {
        const RESPONSE: &str = "qwen-code.api_response";
        let row = line
            .contains(RESPONSE)
            .then(|| Payload::parse(line).ok())??;
        let event = Some(row.object("systemPayload").object("uiEvent"))
            .filter(|event| event.is("event.name", RESPONSE))?;
        let input = event.count("input_token_count");
        let usage = Usage {
            input,
            // Only some providers count the reasoning as output, and the total has it once.
            output: event
                .count("total_token_count")
                .saturating_sub(input)
                .max(event.count("output_token_count")),
            cache_read: event.count("cached_content_token_count"),
            cache_write: 0,
        };
        Some(Row::Call(ModelCall {
            id: row.text("uuid")?,
            at: row.get("timestamp"),
            model: event.text("model"),
            usage: usage.less_cache(),
            is_subagent: event.has("subagent_name"),
            ..ModelCall::default()
        }))
    }

    fn subagent_transcripts(&self, _: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Past for Qwen {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let conversation = |path: PathBuf| {
            let chats = path.parent().filter(|folder| folder.ends_with("chats"))?;
            let (id, dir) = first_row(&path, |row| row.text("sessionId").zip(row.path("cwd")))?;
            let subagents = json_lines_in(
                &chats.with_file_name("subagents").join(path.file_stem()?),
                0,
            );
            is_within(&dir, roots).then(|| {
                Ok(PastConversation {
                    agent: Agent::Qwen,
                    id: ConversationId::new(&id),
                    dir,
                    transcript: Transcript::of_file(path),
                    subagents: subagents.into_iter().map(Transcript::of_file).collect(),
                })
            })
        };
        let home = path_variable("QWEN_RUNTIME_DIR").or_else(|| self.user_dir());
        home.iter()
            .flat_map(|home| json_lines_in(&home.join("projects"), 2))
            .filter_map(conversation)
            .collect()
    }

    fn records(&self, transcript: &Transcript) -> Records {
        read_json_lines(&transcript.path, |line, row| {
            let parts = row.object("message").objects("parts");
            let said = parts
                .iter()
                .filter(|part| !part.flag("thought"))
                .filter_map(|part| part.text("text"));
            let said = Vec::from_iter(said).join("\n");
            let is_own = !row.flag("isSidechain") && !row.has("subtype");
            let content = match row.text("type").unwrap_or_default().as_str() {
                "user" if is_own => Some(Content::Prompt {
                    id: row.text("uuid"),
                    text: row
                        .object("systemPayload")
                        .text("displayText")
                        .unwrap_or_else(|| gemini::without_additions(&said)),
                    branch: row.text("gitBranch"),
                }),
                "assistant" if is_own => Some(Content::Reply(said)),
                "user" | "assistant" => None,
                "tool_result" => {
                    past_edit(&row.object("toolCallResult"), &parts).map(Content::Edit)
                }
                "system" => Qwen
                    .read_row(line, &mut FileState::default())
                    .map(Content::Usage),
                kind => Some(Fault::unknown(kind)),
            };
            Vec::from_iter(content)
        })
    }
}

/// The edit that a tool's `result` shows. `parts` are what the model was told of it.
fn past_edit(result: &Payload<'_>, parts: &[Payload<'_>]) -> Option<Edit> {
    let shown = result
        .is("status", "success")
        .then(|| result.object("resultDisplay"))?;
    let (path, diff) = shown
        .path("filePath")
        .or(shown.path("fileName"))
        .zip(shown.text("fileDiff"))?;
    let file = match shown.text("newContent") {
        Some(content)
            if shown
                .text("originalContent")
                .is_none_or(|old| old.is_empty()) =>
        {
            FileEdit::created(path, content)
        }
        _ => FileEdit::changed(path, Replacement::of_diff(&diff)),
    };
    Some(Edit {
        tool: parts.first()?.object("functionResponse").text("name")?,
        files: vec![file],
    })
}

/// What a command printed, and its exit status if it ended by itself. The fields that follow its output are
/// read from the end, since the output may look like them.
fn shell_result(report: &str) -> Option<(&str, Option<i32>)> {
    let (before, ending) = report.rsplit_once("\nExit Code: ")?;
    let (output, _) = before
        .split_once("\nOutput: ")?
        .1
        .rsplit_once("\nError: ")?;
    let status = ending
        .split_once("\nSignal: (none)")
        .and_then(|(status, _)| status.parse().ok());
    Some((output, status))
}
