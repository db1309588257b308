//! Gemini CLI. It has no ids for calls, and no event after compaction.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_platform::{home_dir, path_variable};
use belay_records::Digest;
use belay_records::internal::Agent;
use belay_records::internal::json::has_too_many_values;
use jiff::Timestamp;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::claude_code;
use crate::event::ConversationId;
use crate::event::{EventKind, PendingToolOutcome, Reply, Tool};
use crate::headless::output::{document, error_text, text};
use crate::headless::{
    AuthorJob, Headless, Output, ReviewJob, StartupEdit, Tokens, UserArguments, write_in,
};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message, tools};
use crate::past::{
    Content, Edit, Fault, FileEdit, Past, PastConversation, Record, Records, Replacement,
    Transcript, Unreadable, first_row, is_within, read_json_lines,
};
use crate::process::Process;
use crate::profile::{HasProfile, Profile};
use crate::setup::{
    HookFormat, HookSwitch, Installation, MCP_ARGUMENTS, Scope, SettingsFile, SettingsFormat,
    Setup, TIMEOUT_SECONDS, read_json,
};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, json_lines_in};

const PROFILE: Profile = Profile {
    agent: Agent::Gemini,
    title: "Gemini CLI",
    program: "gemini",
    editor_program: None,
    project_dir: ".gemini",
    worktrees_dir: None,
    repeats_answers: true,
    protected_paths: &[".gemini/settings.json"],
};

const HOOKS: HookFormat = HookFormat {
    events: &[
        "SessionStart",
        "BeforeAgent",
        "BeforeModel",
        "BeforeTool",
        "Notification",
        "AfterTool",
        "AfterAgent",
        "SessionEnd",
    ],
    entry: |_, command| {
        let milliseconds = TIMEOUT_SECONDS * 1000;
        // Without a name, it shows the whole command while a hook runs.
        json!({ "hooks": [{ "type": "command", "name": "belay", "command": command, "timeout": milliseconds }] })
    },
    version: None,
};
/// Allows only the tools that read. As an administrator's policy, this outranks whatever the user
/// has allowed.
const REVIEWER_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "glob", "grep_search", "list_directory"]
decision = "allow"
priority = 999
"#;
/// Denies plan mode. Without a terminal, Gemini approves its own plan, and then goes on with every
/// tool allowed.
const AUTHOR_POLICY: &str = r#"
[[rule]]
toolName = "enter_plan_mode"
decision = "deny"
priority = 999
"#;

pub(super) struct Gemini;

impl HasProfile for Gemini {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Gemini {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let after = |tool: Tool| EventKind::AfterTool {
            tool: tool.with_output(|| output(payload)),
            exit: exit_status(payload),
            takes_context: true,
        };
        let mut kind = match payload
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
            "BeforeTool" => claude_code::tool(payload)?.map(EventKind::BeforeTool),
            "Notification" if asks_about_writer(payload) => {
                Some(EventKind::ApprovalAsked(Tool::default()))
            }
            "AfterTool" => claude_code::tool(payload)?.map(after),
            "BeforeModel" => summary(payload).map(|digest| EventKind::Compacted {
                summary: Some(digest),
            }),
            "AfterAgent" => Some(claude_code::stop(payload, "prompt_response")),
            "SessionEnd" => Some(claude_code::end(payload, PendingToolOutcome::Unknown)),
            _ => None,
        };
        if let Some(EventKind::Stop { answer, .. }) = &mut kind {
            answer.take_if(|text| text == "[no response text]");
        }
        claude_code::report(payload, kind, None)
    }

    /// Only with every command approved. The payload has no mode, so the command line must say it.
    fn can_wrap(&self, call: &ShellCall<'_>) -> bool {
        let words = call
            .agent_process
            .map(Process::arguments)
            .unwrap_or_default();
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
            other => claude_code::answer(
                payload,
                other,
                |command| json!({ "hookEventName": "BeforeTool", "tool_input": { "command": command } }),
            ),
        }
    }

    /// Gemini reports the end even of a tool that was cancelled.
    fn reports_every_tool_end(&self) -> bool {
        true
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

impl Setup for Gemini {
    fn user_dir(&self) -> Option<PathBuf> {
        Some(
            path_variable("GEMINI_CLI_HOME")
                .or_else(home_dir)?
                .join(".gemini"),
        )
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

    fn hook_switches(&self) -> &'static [HookSwitch] {
        &[
            HookSwitch {
                files: &["settings.json"],
                description: "turns `hooksConfig.enabled` off",
                is_off: |path| Some(!read_json(path)["hooksConfig"]["enabled"].as_bool()?),
            },
            HookSwitch {
                files: &["settings.json"],
                description: "has belay in `hooksConfig.disabled`",
                // These lists are merged, so none overrules another.
                is_off: |path| {
                    let settings = read_json(path);
                    let names = settings["hooksConfig"]["disabled"].as_array()?;
                    names.contains(&"belay".into()).then_some(true)
                },
            },
        ]
    }

    fn next_steps(&self, _: &Scope) -> &'static str {
        "Restart it, and trust this folder. Allow `belay check` when it asks."
    }

    fn has_approved(&self, _: &Installation) -> Option<bool> {
        None
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        ["BeforeTool", "AfterTool"].map(|event| claude_code::edit_payload(event, dir, file))
    }
}

impl Headless for Gemini {
    fn model_name(&self) -> &'static str {
        "gemini"
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &["gemini.md"]
    }

    /// Uses the default mode, which denies whatever needs approval. Plan mode is not read-only
    /// without a terminal.
    fn as_reviewer(&self, command: &mut Command, job: &ReviewJob<'_>) -> io::Result<String> {
        command
            .args(["--output-format", "json", "--approval-mode", "default"])
            .args(["--skip-trust", "--admin-policy"])
            .arg(write_in(job.scratch, "policy.toml", REVIEWER_POLICY)?)
            .arg("--session-file")
            .arg(write_session(job.scratch, job.prompt)?)
            .args(["--prompt", "Give your reply now."])
            .args(job.model_flag());
        Ok(String::new())
    }

    fn as_author(&self, command: &mut Command, job: &AuthorJob<'_>) -> io::Result<String> {
        command
            .args(["--output-format", "json", "--skip-trust", "--session-file"])
            .arg(write_session(job.scratch, job.prompt)?)
            .args(["--prompt", job.start_message]);
        if !job.arguments.has_flag(&["--approval-mode", "-y", "--yolo"]) {
            command
                .arg("--admin-policy")
                .arg(write_in(job.scratch, "policy.toml", AUTHOR_POLICY)?)
                .args(["--approval-mode", "auto_edit"]);
        }
        command.args(job.arguments.0);
        Ok(String::new())
    }

    fn can_run_commands(&self, arguments: UserArguments<'_>) -> bool {
        arguments.has_word(&["yolo", "-y", "--yolo"])
    }

    fn startup_edits(&self, _: &Path) -> Vec<StartupEdit> {
        Vec::new()
    }

    fn parse_output(&self, stdout: &str, stderr: &str) -> Output {
        let document = document(stdout);
        let reply = match &document["error"] {
            Value::Null => Ok(text(&document["response"])),
            error => Err(error_text(error)),
        };
        let models = || {
            document["stats"]["models"]
                .as_object()
                .into_iter()
                .flatten()
        };
        let call = |(model, stats): (&String, &Value)| ModelCall {
            model: Some(model.clone()),
            usage: usage_of(
                &Payload::parse(&stats["tokens"].to_string()).unwrap_or_default(),
                "prompt",
                "candidates",
            ),
            ..ModelCall::default()
        };
        let tokens = Tokens::sum(
            models().map(|(_, stats)| stats),
            &["/tokens/prompt"],
            &["/tokens/candidates", "/tokens/thoughts"],
        );
        let failure = failure(stderr);
        Output {
            reply,
            complaint: failure.as_ref().map(error_text),
            tokens,
            cost_usd: None,
            calls: models().map(call).collect(),
            status: failure.and_then(|error| error["code"].as_u64()),
        }
    }
}

impl Transcripts for Gemini {
    /// A message is written again, under its id, whenever one of its tools gets further.
    fn read_row(&self, line: &str, _: &mut FileState) -> Option<Row> {
        let row = line
            .contains("\"tokens\"")
            .then(|| Payload::parse(line).ok())??;
        Some(Row::Call(ModelCall {
            id: row.text("id").filter(|_| row.is("type", "gemini"))?,
            at: row.get("timestamp"),
            model: row.text("model"),
            usage: usage_of(&row.object("tokens"), "input", "output"),
            ..ModelCall::default()
        }))
    }

    fn subagent_transcripts(&self, main: &Path, conversation: &str, _: Timestamp) -> Vec<PathBuf> {
        json_lines_in(&main.with_file_name(conversation), 0)
    }
}

/// Older versions keep a conversation as one JSON document, which is read whole up to this size.
const DOCUMENT_LIMIT: u64 = 64 << 20;

impl Past for Gemini {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let entries = |folder: PathBuf| {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
        };
        let mut conversations = BTreeMap::new();
        for project in self
            .user_dir()
            .into_iter()
            .flat_map(|home| entries(home.join("tmp")))
        {
            // The folder has a note of its project's path, or else is named by a hash of that.
            let noted = fs::read_to_string(project.join(".project_root"))
                .map(|path| PathBuf::from(path.trim()));
            let is_hashed = |root: &&PathBuf| {
                project.ends_with(Digest::of(root.as_os_str().as_encoded_bytes()).to_string())
            };
            let Some(dir) = noted
                .ok()
                .or_else(|| roots.iter().find(is_hashed).cloned())
                .filter(|dir| is_within(dir, roots))
            else {
                continue;
            };
            // In order, so that a conversation that was converted to lines is read from those.
            for path in
                BTreeSet::from_iter(entries(project.join("chats")).filter(|path| path.is_file()))
            {
                let own_id = |header: &Payload<'_>| {
                    header
                        .text("sessionId")
                        .filter(|_| !header.is("kind", "subagent"))
                };
                let id = match path.extension().and_then(|ending| ending.to_str()) {
                    Some("jsonl") => first_row(&path, own_id),
                    // One that cannot be read is named when it is imported.
                    Some("json") => match read_document(&path).as_deref().map(Payload::parse) {
                        Ok(Ok(document)) => own_id(&document),
                        _ => Some(path.display().to_string()),
                    },
                    _ => None,
                };
                if let Some(id) = id {
                    let subagents = self.subagent_transcripts(&path, &id, Timestamp::MIN);
                    let conversation = PastConversation {
                        agent: Agent::Gemini,
                        id: ConversationId::new(&id),
                        dir: dir.clone(),
                        subagents: subagents.into_iter().map(Transcript::of_file).collect(),
                        transcript: Transcript::of_file(path),
                    };
                    conversations.insert(id, Ok(conversation));
                }
            }
        }
        conversations.into_values().collect()
    }

    fn records(&self, transcript: &Transcript) -> Records {
        let mut edits = HashSet::new();
        if transcript
            .path
            .extension()
            .is_none_or(|ending| ending != "json")
        {
            return read_json_lines(&transcript.path, move |line, row| {
                past_message(line, row, &mut edits)
            });
        }
        let text = match read_document(&transcript.path) {
            Ok(text) => text,
            Err(error) => return Fault::unreadable(error),
        };
        let Some(messages) = Payload::parse(&text)
            .ok()
            .and_then(|it| it.get::<Vec<&RawValue>>("messages"))
        else {
            return Fault::unreadable("it is torn, or is no conversation");
        };
        let mut records = Vec::new();
        for message in messages {
            let row = Payload::parse(message.get()).unwrap_or_default();
            let record = |content| Record {
                at: row.get("timestamp"),
                line: None,
                bytes_read: 0,
                content,
            };
            records.extend(
                past_message(message.get(), &row, &mut edits)
                    .into_iter()
                    .map(record),
            );
        }
        Box::new(records.into_iter())
    }
}

fn read_document(path: &Path) -> io::Result<String> {
    if path.metadata()?.len() > DOCUMENT_LIMIT {
        return Err(io::Error::other(format!(
            "it is over {} MiB",
            DOCUMENT_LIMIT >> 20
        )));
    }
    Ok(encoding_rs::UTF_8
        .decode_with_bom_removal(&fs::read(path)?)
        .0
        .into_owned())
}

/// What one message of a transcript tells. `edits` has the ids of the calls that were told already.
fn past_message(line: &str, row: &Payload<'_>, edits: &mut HashSet<String>) -> Vec<Content> {
    let parts = row.objects("content");
    let texts = parts
        .iter()
        .filter_map(|part| part.text("text"))
        .chain(row.text("content"));
    let text = Vec::from_iter(texts).join("\n");
    match row.text("type").as_deref() {
        Some("user") if text.is_empty() || text.starts_with("<session_context>") => Vec::new(),
        Some("user") => vec![Content::Prompt {
            id: row.text("id").filter(|id| id.len() > 30),
            text,
            branch: None,
        }],
        Some("gemini") => {
            let mut contents = vec![Content::Reply(text)];
            contents.extend(
                Gemini
                    .read_row(line, &mut FileState::default())
                    .map(Content::Usage),
            );
            for call in row
                .objects("toolCalls")
                .iter()
                .filter(|call| call.is("status", "success"))
            {
                if let Some(edit) = past_edit(call)
                    && edits.insert(format!("{:?} {:?}", row.text("id"), call.text("id")))
                {
                    contents.push(Content::Edit(edit));
                }
            }
            contents
        }
        // The header, and the lines that amend it or the messages, have no type.
        None | Some("info" | "warning" | "error") => Vec::new(),
        Some(kind) => vec![Fault::unknown(kind)],
    }
}

fn past_edit(call: &Payload<'_>) -> Option<Edit> {
    let tool = call.text("name").filter(|name| tools::is_editor(name))?;
    let (input, shown) = (call.object("args"), call.object("resultDisplay"));
    let path = shown.path("filePath").or(input.path("file_path"))?;
    let replacements = match shown.text("fileDiff") {
        _ if input.flag("modified_by_user") => Vec::new(),
        Some(diff) => Replacement::of_diff(&diff),
        None => Vec::from_iter(
            input
                .text("old_string")
                .zip(input.text("new_string"))
                .map(|(old, new)| Replacement { old, new }),
        ),
    };
    let says_new = |result: &Payload<'_>| {
        let output = result
            .object("functionResponse")
            .object("response")
            .text("output");
        output.is_some_and(|output| output.starts_with("Successfully created"))
    };
    let file = match input.text("content") {
        Some(content) if shown.flag("isNewFile") || call.objects("result").iter().any(says_new) => {
            FileEdit::created(path, content)
        }
        _ => FileEdit::changed(path, replacements),
    };
    Some(Edit {
        tool,
        files: vec![file],
    })
}

/// Reads Gemini's counts. Its output and its transcripts differ in the names of two.
fn usage_of(tokens: &Payload<'_>, input: &str, output: &str) -> Usage {
    let usage = Usage {
        input: tokens.count(input).saturating_add(tokens.count("tool")),
        output: tokens
            .count(output)
            .saturating_add(tokens.count("thoughts")),
        cache_read: tokens.count("cached"),
        cache_write: 0,
    };
    // Input includes the cache, unless the total shows otherwise.
    if tokens.count("total") == usage.total() {
        usage
    } else {
        usage.less_cache()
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

/// The prompt as the person typed it. Gemini puts what hooks said at the start before the prompt,
/// and after it each file that an `@word` in either of them names.
pub(super) fn without_additions(prompt: &str) -> String {
    let mut rest = prompt.trim_start();
    while let Some((_, after)) = rest
        .strip_prefix("<hook_context>")
        .and_then(|inside| inside.split_once("</hook_context>"))
    {
        rest = after.trim_start();
    }
    let files = rest.split_once("--- Content from referenced files ---");
    files.map_or(rest, |(typed, _)| typed).to_owned()
}

/// The digest of the summary with which a compacted history begins. The `PreCompress` event is no
/// use, since it comes before every request.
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

/// A command's exit status, from the lines after its output. They name its process group if it ran
/// to its end, and its status unless that is 0.
fn exit_status(payload: &Payload<'_>) -> Option<i32> {
    let text = payload.object("tool_response").text("llmContent")?;
    let last = Vec::from_iter(text.lines().rev().take(5));
    let field = |name| last.iter().find_map(|line| line.strip_prefix(name));
    let has_ended = text
        .lines()
        .take(2)
        .any(|line| line.starts_with("Output: "))
        && field("Process Group PGID: ").is_some()
        && field("Signal: ").or(field("Error: ")).is_none();
    field("Exit Code: ").map_or(has_ended.then_some(0), |status| status.parse().ok())
}

fn output(payload: &Payload<'_>) -> Option<String> {
    let text = payload.object("tool_response").text("llmContent")?;
    let (_, output) = text.split_once("Output: ")?;
    let end = output
        .rfind("\nExit Code: ")
        .or(output.rfind("\nProcess Group PGID: "));
    Some(output[..end.unwrap_or(output.len())].to_owned())
}

/// Writes a session file with `prompt` as an earlier message, which Gemini leaves as it is. In a
/// new prompt it replaces `@word` with the path of any file whose name has that word, and puts a
/// space before every other `@`.
fn write_session(scratch: &Path, prompt: &str) -> io::Result<PathBuf> {
    let session = json!({ "sessionId": "belay", "projectHash": "belay" });
    let message = json!({ "id": "prompt", "type": "user", "content": [{ "text": prompt }] });
    write_in(scratch, "session.jsonl", &format!("{session}\n{message}\n"))
}

/// The error in the JSON that Gemini prints last on its standard error, after a stack trace.
fn failure(stderr: &str) -> Option<Value> {
    if has_too_many_values(stderr.as_bytes()) {
        return None;
    }
    let start = stderr.rfind("\n{").unwrap_or(0);
    let mut documents = serde_json::Deserializer::from_str(&stderr[start..]).into_iter::<Value>();
    let document = documents.next()?.ok()?;
    document.get("error").cloned()
}
