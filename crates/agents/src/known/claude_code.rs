//! Claude Code. The other agents have adopted much of its formats, and reuse these parsers.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_platform::{home_dir, path_variable};
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::event::ConversationId;
use crate::event::{EventKind, PendingToolOutcome, Reply, Tool};
use crate::headless::output::{document, events, text};
use crate::headless::{AuthorJob, Headless, Output, ReviewJob, StartupEdit, Tokens, UserArguments};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message, tools};
use crate::past::{
    Content, Edit, Fault, FileEdit, FileEditKind, Past, PastConversation, Records, Replacement,
    Transcript, Unreadable, first_row, is_within, read_json_lines,
};
use crate::profile::{HasProfile, Profile};
use crate::setup::{
    HookFormat, HookSwitch, Installation, MCP_ARGUMENTS, Scope, SettingsFile, SettingsFormat,
    Setup, TIMEOUT_SECONDS, read_json,
};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, UsageSource, json_lines_in};

const PROFILE: Profile = Profile {
    agent: Agent::ClaudeCode,
    title: "Claude Code",
    program: "claude",
    editor_program: None,
    project_dir: ".claude",
    worktrees_dir: Some(".claude/worktrees"),
    repeats_answers: false,
    protected_paths: &[".claude/settings*.json", ".claude/hooks/", ".mcp.json"],
};

/// The tools by which Claude Code prompts itself later. Such a prompt need not have a `source`.
const SCHEDULERS: [&str; 2] = ["ScheduleWakeup", "CronCreate"];

const HOOKS: HookFormat = HookFormat {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PermissionDenied",
        "PostToolUse",
        "PostToolUseFailure",
        "PostToolBatch",
        "Stop",
        "Interrupt",
        "SessionEnd",
    ],
    entry: |_, command| hook_entry(command, TIMEOUT_SECONDS),
    version: None,
};
/// Turns hooks off, and confines reads to the checkout. A rule of the user's that allows `Read`
/// would otherwise allow it everywhere.
const REVIEWER_SETTINGS: &str =
    r#"{"disableAllHooks":true,"permissions":{"blockReadsOutsideWorkingDirectories":true}}"#;
/// Environment variables with which `@path` in a prompt attaches no file, and no `CLAUDE.md`, skill
/// or plugin is loaded.
const REVIEWER_SWITCHES: [&str; 2] = ["CLAUDE_CODE_DISABLE_ATTACHMENTS", "CLAUDE_CODE_SAFE_MODE"];
/// The flags that go with [`verbatim_message`]. A Claude Code that is too old to know
/// `client_composed` would ignore it, but does not know `--permission-prompts` either, and fails.
const AUTHOR_FLAGS: [&str; 8] = [
    "-p",
    "--input-format",
    "stream-json",
    "--output-format",
    "stream-json",
    "--verbose",
    "--permission-prompts",
    "none",
];

pub(super) struct ClaudeCode;

impl HasProfile for ClaudeCode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for ClaudeCode {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let mut kind = kind(payload)?;
        match &mut kind {
            Some(EventKind::AfterTool { tool, exit, .. }) => {
                *exit = exit_status(payload);
                tool.set_output(|| output(payload));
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

    /// Only when permissions are bypassed. Otherwise an allowed command would need approval again.
    fn can_wrap(&self, call: &ShellCall<'_>) -> bool {
        call.payload.is("permission_mode", "bypassPermissions")
            && call.payload.whole("tool_input").is_some()
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        let reply = match reply {
            // It shows a blocked stop as an error, and tells the model the hook's command line.
            // Context continues the turn too, since 2.1.163; `prompt_id` came later than that.
            Reply::Hold(reason) if payload.has("prompt_id") => Reply::Context(reason),
            other => other,
        };
        answer(payload, reply, |command| {
            let mut input = payload.whole("tool_input").unwrap_or_default();
            input.insert("command".to_owned(), command.into());
            json!({ "hookEventName": "PreToolUse", "updatedInput": input })
        })
    }

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

impl Setup for ClaudeCode {
    fn user_dir(&self) -> Option<PathBuf> {
        path_variable("CLAUDE_CONFIG_DIR").or_else(|| Some(home_dir()?.join(".claude")))
    }

    fn settings_files(&self, dir: &Path, scope: &Scope) -> Option<Vec<SettingsFile>> {
        let servers = match scope {
            Scope::User => path_variable("CLAUDE_CONFIG_DIR")
                .or_else(home_dir)?
                .join(".claude.json"),
            Scope::Project(root) => root.join(".mcp.json"),
        };
        Some(vec![
            SettingsFile::new(
                dir.join("settings.json"),
                SettingsFormat::json_hooks(&HOOKS),
            ),
            SettingsFile {
                path: servers,
                format: SettingsFormat::json_server(MCP_ARGUMENTS),
                is_private: *scope == Scope::User,
            },
        ])
    }

    /// Cursor passes payloads as here-documents, and it runs Claude Code's hooks too.
    fn may_use_here_document(&self) -> bool {
        true
    }

    fn has_status_line(&self) -> bool {
        true
    }

    fn hook_switches(&self) -> &'static [HookSwitch] {
        &[HookSwitch {
            files: &["settings.local.json", "settings.json"],
            description: "sets `disableAllHooks`",
            is_off: |path| read_json(path)["disableAllHooks"].as_bool(),
        }]
    }

    fn next_steps(&self, scope: &Scope) -> &'static str {
        match scope {
            Scope::User => {
                "Restart it. Allow `belay check` when it asks, so that its test runs count."
            }
            Scope::Project(_) => {
                "Restart it, trust this folder, and approve the MCP server belay. Allow `belay check` when it asks."
            }
        }
    }

    fn has_approved(&self, _: &Installation) -> Option<bool> {
        None
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        ["PreToolUse", "PostToolUse"].map(|event| edit_payload(event, dir, file))
    }
}

impl Headless for ClaudeCode {
    fn model_name(&self) -> &'static str {
        "claude"
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &[".mcp.json", "claude.local.md", "claude.md"]
    }

    fn as_reviewer(&self, command: &mut Command, job: &ReviewJob<'_>) -> io::Result<String> {
        command
            .args(["-p", "--output-format", "json", "--no-session-persistence"])
            .args(["--tools", "Read,Grep,Glob", "--strict-mcp-config"])
            .args(["--permission-mode", "default"])
            .args(["--settings", REVIEWER_SETTINGS])
            .args(["--json-schema", job.schema])
            .args(job.model_flag())
            .envs(REVIEWER_SWITCHES.map(|name| (name, "1")));
        Ok(job.prompt.to_owned())
    }

    fn as_author(&self, command: &mut Command, job: &AuthorJob<'_>) -> io::Result<String> {
        command.args(AUTHOR_FLAGS);
        if !job
            .arguments
            .has_flag(&["--permission-mode", "--dangerously-skip-permissions"])
        {
            command.args(["--permission-mode", "acceptEdits"]);
        }
        command.args(job.arguments.0);
        Ok(verbatim_message(job.prompt))
    }

    fn can_run_commands(&self, arguments: UserArguments<'_>) -> bool {
        arguments.has_word(&["bypassPermissions", "--dangerously-skip-permissions"])
    }

    fn startup_edits(&self, _: &Path) -> Vec<StartupEdit> {
        Vec::new()
    }

    fn parse_output(&self, stdout: &str, _: &str) -> Output {
        let result = last_result(stdout);
        let has_failed =
            result["is_error"] == true || text(&result["subtype"]).starts_with("error");
        let first = |names: &[&str]| {
            let mut texts = names.iter().map(|name| text(&result[name]));
            texts.find(|text| !text.is_empty()).unwrap_or_default()
        };
        Output {
            reply: if has_failed {
                Err(first(&["result", "errors", "subtype"]))
            } else {
                Ok(first(&["structured_output", "result"]))
            },
            complaint: None,
            tokens: Tokens::from_anthropic_usage(&result["usage"]),
            cost_usd: result["total_cost_usd"].as_f64(),
            calls: Vec::new(),
            status: result["api_error_status"].as_u64(),
        }
    }
}

impl Transcripts for ClaudeCode {
    fn read_row(&self, line: &str, state: &mut FileState) -> Option<Row> {
        if !line.contains("\"usage\"") && !line.contains("\"cost-state\"") {
            return None;
        }
        let row = Payload::parse(line).ok()?;
        if row.is("type", "cost-state") {
            let total_usd: f64 = row.get("totalCostUSD")?;
            let before = state
                .total_usd
                .replace(total_usd)
                .or((!state.lacks_start).then_some(0.0));
            // For a model that it does not know, its figure is a guess.
            let before = before.filter(|_| !row.flag("hasUnknownModelCost"));
            // A total that fell was begun anew.
            let added_usd = before.map(|before| {
                if total_usd < before {
                    total_usd
                } else {
                    total_usd - before
                }
            });
            return Some(Row::Cost {
                total_usd,
                added_usd,
            });
        }
        // Each block of an answer has a line of its own, with the id and usage of the whole.
        let message = row.is("type", "assistant").then(|| row.object("message"))?;
        let usage = message.object("usage");
        Some(Row::Call(ModelCall {
            id: message.text("id")?,
            at: row.get("timestamp"),
            model: message.text("model"),
            usage: Usage {
                input: usage.count("input_tokens"),
                output: usage.count("output_tokens"),
                cache_read: usage.count("cache_read_input_tokens"),
                cache_write: usage.count("cache_creation_input_tokens"),
            },
            long_cache_write: usage
                .object("cache_creation")
                .count("ephemeral_1h_input_tokens"),
            cost_usd: row.get("costUSD"),
            is_subagent: row.flag("isSidechain"),
        }))
    }

    fn subagent_transcripts(&self, main: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        json_lines_in(&main.with_extension("").join("subagents"), 2)
    }
}

/// The kinds of rows in a transcript that tell nothing of a turn.
const OTHER_ROWS: &str = "agent-color agent-name agent-setting ai-title api-request api-request-blob \
    api-request-route api-request-shape atis-latch attachment attribution-snapshot call-started \
    content-replacement cost-state custom-title file-history-delta file-history-snapshot last-prompt \
    mode permission-mode pr-link progress queue-operation summary system tag tools-used worktree-state";
/// How the texts begin that stand in a transcript as the person's, but are no prompt.
const NO_PROMPTS: [&str; 6] = [
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    "<ide_",
    "[Request interrupted",
];

impl Past for ClaudeCode {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let conversation = |path: PathBuf| {
            let (dir, is_subagent) = first_row(&path, |row| {
                Some((row.path("cwd")?, row.flag("isSidechain")))
            })?;
            (!is_subagent && is_within(&dir, roots)).then_some(())?;
            let subagents = self.subagent_transcripts(&path, "", Timestamp::MIN);
            Some(Ok(PastConversation {
                agent: Agent::ClaudeCode,
                id: ConversationId::new(path.file_stem()?.to_str()?),
                dir,
                subagents: subagents.into_iter().map(Transcript::of_file).collect(),
                transcript: Transcript::of_file(path),
            }))
        };
        let files = self
            .user_dir()
            .map(|home| json_lines_in(&home.join("projects"), 1));
        files
            .into_iter()
            .flatten()
            .filter_map(conversation)
            .collect()
    }

    fn records(&self, transcript: &Transcript) -> Records {
        let mut state = FileState::default();
        // The edits that were asked for and have no result yet, by the id of their call.
        let mut asked = HashMap::new();
        // A slash command is a prompt only if the model answers it.
        let mut command = None;
        read_json_lines(&transcript.path, move |line, row| {
            let mut contents =
                Vec::from_iter(ClaudeCode.read_row(line, &mut state).map(Content::Usage));
            let blocks = row.object("message").objects("content");
            match row.text("type").unwrap_or_default().as_str() {
                "assistant" => {
                    contents.splice(..0, command.take());
                    asked.extend(
                        blocks
                            .iter()
                            .filter_map(|block| Some((block.text("id")?, asked_edit(block, row)?))),
                    );
                    let said = blocks.iter().filter_map(|block| block.text("text"));
                    let is_own = !row.flag("isSidechain") && !row.flag("isApiErrorMessage");
                    contents.extend(said.filter(|_| is_own).map(Content::Reply));
                }
                "user" => match blocks.iter().find(|block| block.is("type", "tool_result")) {
                    Some(_) => contents.extend(blocks.iter().filter_map(|result| {
                        made_edit(asked.remove(&result.text("tool_use_id")?)?, result, row)
                    })),
                    None => match past_prompt(row, &blocks) {
                        Some((prompt, PromptKind::Command)) => command = Some(prompt),
                        Some((prompt, PromptKind::Typed)) => {
                            command = None;
                            contents.push(prompt);
                        }
                        None if line.contains("<local-command-stdout>") => command = None,
                        None => {}
                    },
                },
                kind if OTHER_ROWS.split_whitespace().any(|known| known == kind) => {}
                kind => contents.push(Fault::unknown(kind)),
            }
            contents
        })
    }
}

enum PromptKind {
    Typed,
    Command,
}

/// The person's prompt, if `row` is one.
fn past_prompt(row: &Payload<'_>, blocks: &[Payload<'_>]) -> Option<(Content, PromptKind)> {
    if ["isSidechain", "isMeta", "isCompactSummary"]
        .iter()
        .any(|flag| row.flag(flag))
    {
        return None;
    }
    let texts = blocks.iter().filter_map(|block| block.text("text"));
    let mut texts = Vec::from_iter(texts.chain(row.object("message").text("content")));
    texts.retain(|text| !NO_PROMPTS.iter().any(|start| text.starts_with(start)));
    let mut text = texts.join("\n");
    if text.is_empty() && blocks.iter().any(|block| block.is("type", "image")) {
        text = "[image]".to_owned();
    }
    let mut kind = PromptKind::Typed;
    if text.starts_with("<command-") {
        kind = PromptKind::Command;
        let inside = |tag| {
            Some(
                text.split_once(&format!("<{tag}>"))?
                    .1
                    .split_once(&format!("</{tag}>"))?
                    .0,
            )
        };
        text = format!(
            "{} {}",
            inside("command-name")?,
            inside("command-args").unwrap_or_default()
        );
    }
    (!text.is_empty()).then(|| {
        (
            Content::Prompt {
                id: row.text("uuid"),
                text,
                branch: row.text("gitBranch"),
            },
            kind,
        )
    })
}

/// The edit that a `tool_use` block asks for. A whole file is taken to be new.
fn asked_edit(block: &Payload<'_>, row: &Payload<'_>) -> Option<Edit> {
    let tool = block.text("name").filter(|name| tools::is_editor(name))?;
    let input = block.object("input");
    let path = row
        .path("cwd")
        .unwrap_or_default()
        .join(input.path("file_path").or(input.path("notebook_path"))?);
    let replacement = |edit: &Payload<'_>| {
        Some(Replacement {
            old: edit.text("old_string")?,
            new: edit.text("new_string")?,
        })
    };
    let file = match input.text("content") {
        Some(content) => FileEdit::created(path, content),
        None => FileEdit::changed(
            path,
            input
                .objects("edits")
                .iter()
                .chain([&input])
                .filter_map(replacement)
                .collect(),
        ),
    };
    Some(Edit {
        tool,
        files: vec![file],
    })
}

/// What came of the edit that was asked for. Its result knows the file better, but a subagent's
/// transcript may not have that.
fn made_edit(mut edit: Edit, result: &Payload<'_>, row: &Payload<'_>) -> Option<Content> {
    let file = edit
        .files
        .first_mut()
        .filter(|_| !result.flag("is_error"))?;
    let details = row.object("toolUseResult");
    let hunks = details.objects("structuredPatch");
    let is_new = details.is("type", "create")
        || result
            .text("content")
            .is_some_and(|text| text.starts_with("File created"));
    if details.flag("userModified") {
        file.replacements.clear();
    } else if !hunks.is_empty() {
        let lines = hunks
            .iter()
            .filter_map(|hunk| hunk.get::<Vec<String>>("lines"));
        file.replacements = lines.map(|lines| Replacement::of_hunk(&lines)).collect();
    } else if file.kind == FileEditKind::Created && !is_new {
        let sides = details.text("originalFile").zip(file.replacements.pop());
        file.replacements
            .extend(sides.map(|(old, Replacement { new, .. })| Replacement { old, new }));
    }
    if !is_new {
        file.kind = FileEditKind::Changed;
    }
    Some(Content::Edit(edit))
}

pub(super) fn kind(payload: &Payload<'_>) -> Result<Option<EventKind>, MissingField> {
    let after = |tool| EventKind::AfterTool {
        tool,
        exit: None,
        takes_context: true,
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
            // The only report of a tool that a rule denied, or that the person refused with a
            // comment.
            "PostToolBatch" => Some(batch(payload))
                .filter(|tools| !tools.is_empty())
                .map(EventKind::NotRun),
            "Stop" => Some(stop(payload, "last_assistant_message")),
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

/// The event for the end of a session. A person who leaves from the prompt has no tool running.
/// `otherwise` is for every other reason.
pub(super) fn end(payload: &Payload<'_>, otherwise: PendingToolOutcome) -> EventKind {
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

pub(super) fn stop(payload: &Payload<'_>, answer_field: &str) -> EventKind {
    EventKind::Stop {
        can_hold: !payload.flag("stop_hook_active"),
        answer: payload.text(answer_field),
    }
}

pub(super) fn tool(payload: &Payload<'_>) -> Result<Option<Tool>, MissingField> {
    let name = payload.text("tool_name").ok_or("tool_name")?;
    let dir = payload.path("cwd").unwrap_or_default();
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

pub(super) fn report(
    payload: &Payload<'_>,
    kind: Option<EventKind>,
    project: Option<PathBuf>,
) -> Result<Option<Report>, MissingField> {
    let Some(kind) = kind else {
        return Ok(None);
    };
    let conversation = payload.text("session_id").ok_or("session_id")?;
    let dirs = payload.path("cwd").into_iter().chain(project);
    Ok(Some(Report {
        usage: payload.path("transcript_path").map(UsageSource::Transcript),
        ..Report::new(conversation, kind, dirs)
    }))
}

/// Formats a reply in Claude Code's form. `rewrite` makes the output that has the agent run another
/// command.
pub(super) fn answer(
    payload: &Payload<'_>,
    reply: Reply,
    rewrite: impl FnOnce(String) -> Value,
) -> Value {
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
    if !tool.is_editor {
        return None;
    }
    let path = tool.paths.first()?;
    let response = payload.object("tool_response");
    if !response.flag("staleRecovered") {
        return None;
    }
    let original = response.text("originalFile")?;
    let old = response.text("oldString")?;
    let new = response.text("newString")?;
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
    if payload.flag("is_interrupt") {
        return None;
    }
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
    let command = payload
        .object("tool_input")
        .text("command")
        .unwrap_or_default();
    let mut programs = command.split([';', '|', '&', '\n']).map(str::trim_start);
    let is_lenient = programs.any(|simple| {
        LENIENT_PROGRAMS
            .iter()
            .any(|program| simple.starts_with(program))
    });
    (has_ended && !is_lenient && !response.has("returnCodeInterpretation")).then_some(0)
}

/// The programs whose exit status 1 Claude Code reports as success.
const LENIENT_PROGRAMS: [&str; 10] = [
    "grep ", "egrep ", "fgrep ", "rg ", "find ", "diff ", "test ", "[ ", "git diff", "git grep",
];

/// What a shell command printed. For one that failed, that follows its exit status.
fn output(payload: &Payload<'_>) -> Option<String> {
    if let Some(error) = payload.text("error") {
        return Some(error.split_once('\n').unwrap_or_default().1.to_owned());
    }
    let response = payload.object("tool_response");
    Some(response.text("stdout")? + "\n" + &response.text("stderr").unwrap_or_default())
}

pub(super) fn hook_entry(command: &str, timeout: u64) -> Value {
    json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] })
}

pub(super) fn edit_payload(event: &str, dir: &str, file: &str) -> Value {
    json!({ "hook_event_name": event, "session_id": "probe", "cwd": dir, "tool_name": "Write", "tool_input": { "file_path": file } })
}

/// Standard input in which `@path` attaches no file and `/name` is no command.
fn verbatim_message(prompt: &str) -> String {
    let message = json!({ "role": "user", "content": prompt });
    let line = json!({ "type": "user", "message": message, "client_composed": true });
    format!("{line}\n")
}

/// The last `result` event. It stands alone or among other events, which are
/// one to a line, or in one array where the user's settings say `verbose`.
fn last_result(output: &str) -> Value {
    let flatten = |event| match event {
        Value::Array(events) => events,
        event => vec![event],
    };
    let mut events = events(output).into_iter().flat_map(flatten);
    let found = events.rfind(|event| event["type"] == "result");
    found.unwrap_or_else(|| document(output))
}
