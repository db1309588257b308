//! OpenCode. Its hooks are the plugin in `opencode.ts`.
//!
//! A payload is a callback's arguments, `{input, output}` or `{event}`. Their shape tells which.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_platform::config_dir;

use belay_records::internal::Agent;
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Map, Value, json};

use crate::event::ConversationId;
use crate::event::{EventKind, Reply, Tool};
use crate::headless::output::{error_text, events, of_type, text};
use crate::headless::{AuthorJob, Headless, Output, ReviewJob, StartupEdit, Tokens, UserArguments};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message, tools};
use crate::past::{
    Content, Edit, Fault, FileEdit, Past, PastConversation, Record, Records, Replacement,
    Transcript, Unreadable, is_within,
};
use crate::profile::{HasProfile, Profile};
use crate::setup::{HookSwitch, Installation, Scope, SettingsFile, SettingsFormat, Setup};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, UsageSource};

const PROFILE: Profile = Profile {
    agent: Agent::Opencode,
    title: "OpenCode",
    program: "opencode",
    editor_program: None,
    project_dir: ".opencode",
    worktrees_dir: None,
    repeats_answers: false,
    protected_paths: &[".opencode/plugin*/", "/opencode.json", "/opencode.jsonc"],
};

const PLUGIN: &str = include_str!("opencode.ts");
const REVIEWER_AGENT: &str = "belay-reviewer";
const SETTINGS_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const PERMISSION_VARIABLE: &str = "OPENCODE_PERMISSION";
/// The permissions denied to an author, since OpenCode has no sandbox. It continues after a denial,
/// but exits where it would have asked.
const AUTHOR_DENIALS: &str = r#"{"bash":"deny","external_directory":"deny"}"#;

pub(super) struct OpenCode;

impl HasProfile for OpenCode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for OpenCode {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let input = payload.object("input");
        let output = payload.object("output");
        let event = payload.object("event");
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
        let after = |tool: Tool| EventKind::AfterTool {
            tool: tool.with_output(|| output.text("output")),
            exit: output.object("metadata").number("exit"),
            // Only a tool that succeeds has a result for the plugin to add to.
            takes_context: output.has("metadata"),
        };
        let kind = match (event.text("type").as_deref(), input.text("tool")) {
            (Some("session.created"), _) => Some(EventKind::Start),
            (Some("session.compacted"), _) => Some(EventKind::Compacted { summary: None }),
            // A prompt sent from here races with the end of `opencode run`.
            (Some("session.idle"), _) => Some(EventKind::Stop {
                can_hold: false,
                answer: payload.text("answer"),
            }),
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
                text: prompt(&output.objects("parts")),
                takes_context: true,
            }),
            (None, None) if output.has("system") => Some(EventKind::Start),
            (None, None) if payload.has("input") => None,
            (None, None) => return Err("input or event"),
        };
        let conversation = input
            .text("sessionID")
            .or_else(|| properties.text("sessionID"));
        let calls = payload
            .objects("messages")
            .iter()
            .filter_map(|message| Some(model_call(message.text("id")?, message)))
            .collect();
        let report = |kind| {
            Ok(Report {
                usage: Some(UsageSource::Calls(calls)),
                ..Report::new(conversation.ok_or("sessionID")?, kind, dir)
            })
        };
        kind.map(report).transpose()
    }

    /// The plugin knows whether any permission rule is about the shell.
    fn can_wrap(&self, call: &ShellCall<'_>) -> bool {
        call.payload.flag("canWrap")
    }

    fn answer(&self, _: &Payload<'_>, reply: Reply) -> Value {
        match reply {
            Reply::Context(text) => json!({ "context": text }),
            Reply::Wrap { command } => json!({ "command": command }),
            Reply::Nothing | Reply::Hold(_) => json!({}),
        }
    }

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

impl Setup for OpenCode {
    fn user_dir(&self) -> Option<PathBuf> {
        Some(config_dir()?.join("opencode"))
    }

    fn settings_files(&self, dir: &Path, _: &Scope) -> Option<Vec<SettingsFile>> {
        Some(vec![SettingsFile::new(
            dir.join("plugins/belay.ts"),
            SettingsFormat::Plugin(PLUGIN),
        )])
    }

    fn may_use_here_document(&self) -> bool {
        false
    }

    fn has_status_line(&self) -> bool {
        false
    }

    fn hook_switches(&self) -> &'static [HookSwitch] {
        &[]
    }

    fn next_steps(&self, _: &Scope) -> &'static str {
        "Restart it. There is nothing to approve."
    }

    fn has_approved(&self, _: &Installation) -> Option<bool> {
        None
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        let arguments = json!({ "file_path": file });
        let input = json!({ "tool": "write", "sessionID": "probe", "args": arguments });
        let outputs = [json!({ "args": arguments }), json!({})];
        outputs.map(|output| json!({ "cwd": dir, "input": input, "output": output }))
    }
}

impl Headless for OpenCode {
    fn model_name(&self) -> &'static str {
        "opencode"
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &[
            "agents.md",
            "claude.md",
            "context.md",
            "opencode.json",
            "opencode.jsonc",
        ]
    }

    /// Passes a title. Without one, OpenCode would send the whole prompt once more, and report no
    /// tokens for that.
    fn as_reviewer(&self, command: &mut Command, job: &ReviewJob<'_>) -> io::Result<String> {
        command
            .args(["run", "--format", "json", "--title", "Belay review"])
            .args(["--agent", REVIEWER_AGENT])
            .args(job.model_flag())
            .env(SETTINGS_VARIABLE, reviewer_settings()?)
            .env("OPENCODE_DISABLE_CLAUDE_CODE", "1");
        Ok(job.prompt.to_owned())
    }

    fn as_author(&self, command: &mut Command, job: &AuthorJob<'_>) -> io::Result<String> {
        command
            .args(["run", "--format", "json", "--title", "Belay task"])
            .args(job.arguments.0);
        if std::env::var_os(PERMISSION_VARIABLE).is_none()
            && !job.arguments.has_flag(&["--agent", "--auto"])
        {
            command.env(PERMISSION_VARIABLE, AUTHOR_DENIALS);
        }
        Ok(job.prompt.to_owned())
    }

    fn can_run_commands(&self, arguments: UserArguments<'_>) -> bool {
        arguments.has_word(&["--auto"])
    }

    /// OpenCode adds a `$schema` to the project's settings.
    fn startup_edits(&self, dir: &Path) -> Vec<StartupEdit> {
        const START: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\",";
        let paths = [dir, &dir.join(PROFILE.project_dir)]
            .map(|dir| ["opencode.json", "opencode.jsonc"].map(|name| dir.join(name)));
        let edit =
            |path| StartupEdit::expect(path, |text| text.trim_start().replacen('{', START, 1));
        paths.into_iter().flatten().filter_map(edit).collect()
    }

    fn parse_output(&self, stdout: &str, _: &str) -> Output {
        let events = &events(stdout);
        let failure = of_type(events, "error").next_back();
        let steps = || of_type(events, "step_finish").map(|event| &event["part"]);
        let last_step = events
            .rsplit(|event| event["type"] == "step_start")
            .next()
            .unwrap_or_default();
        let reply = match failure {
            Some(failed) => Err(error_text(&failed["error"])),
            None => Ok(of_type(last_step, "text")
                .map(|event| text(&event["part"]["text"]))
                .collect()),
        };
        let inputs = ["/tokens/input", "/tokens/cache/read", "/tokens/cache/write"];
        let tokens = Tokens::sum(steps(), &inputs, &["/tokens/output", "/tokens/reasoning"]);
        // OpenCode reports 0 for a model whose price it does not know.
        let cost_usd =
            Some(steps().filter_map(|step| step["cost"].as_f64()).sum()).filter(|cost| *cost > 0.0);
        Output {
            reply,
            complaint: None,
            tokens,
            cost_usd,
            calls: Vec::new(),
            status: failure.and_then(|event| event["error"]["data"]["statusCode"].as_u64()),
        }
    }
}

/// OpenCode keeps its transcripts in a database. The plugin reports the same calls as they are made.
impl Transcripts for OpenCode {
    fn read_row(&self, _: &str, _: &mut FileState) -> Option<Row> {
        None
    }

    fn subagent_transcripts(&self, _: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Past for OpenCode {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let data = belay_platform::data_dir();
        let files = data
            .into_iter()
            .flat_map(|data| std::fs::read_dir(data.join("opencode")))
            .flatten()
            .flatten();
        let mut found = Vec::new();
        for file in files {
            let name = file.file_name().to_string_lossy().into_owned();
            if name.starts_with("opencode") && name.ends_with(".db") && file.path().is_file() {
                match sessions_in(&file.path(), roots) {
                    Ok(conversations) => found.extend(conversations.into_iter().map(Ok)),
                    Err(error) => found.push(Err(Unreadable {
                        path: file.path(),
                        cause: error.to_string(),
                    })),
                }
            }
        }
        found
    }

    fn records(&self, transcript: &Transcript) -> Records {
        let open = || -> rusqlite::Result<_> {
            let db = open_database(&transcript.path)?;
            let sql = "SELECT id FROM message WHERE session_id = ? ORDER BY time_created, id";
            let ids: rusqlite::Result<Vec<String>> = db
                .prepare(sql)?
                .query_map([&transcript.session], |row| row.get(0))?
                .collect();
            Ok((db, ids?))
        };
        match open() {
            Ok((db, ids)) => {
                Box::new(
                    ids.into_iter()
                        .flat_map(move |id| match past_message(&db, &id) {
                            Ok(records) => Box::new(records.into_iter()),
                            Err(error) => Fault::unreadable(error),
                        }),
                )
            }
            Err(error) => Fault::unreadable(error),
        }
    }
}

/// The kinds of a message's parts that tell nothing of a turn.
const OTHER_PARTS: [&str; 10] = [
    "step-start",
    "step-finish",
    "patch",
    "snapshot",
    "reasoning",
    "file",
    "agent",
    "subtask",
    "retry",
    "compaction",
];

fn open_database(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// The conversations in one of OpenCode's databases that began in `roots`.
fn sessions_in(path: &Path, roots: &[PathBuf]) -> rusqlite::Result<Vec<PastConversation>> {
    let db = open_database(path)?;
    let mut select = db.prepare("SELECT id, parent_id, directory FROM session")?;
    let sessions = select.query_map([], |row| row.try_into())?;
    let sessions = sessions.collect::<rusqlite::Result<Vec<(String, Option<String>, String)>>>()?;
    let transcript = |id: &String| -> rusqlite::Result<_> {
        let sql = "SELECT total(length(data)) FROM part WHERE session_id = ?";
        let bytes = db.query_row(sql, [id], |row| row.get::<_, f64>(0))? as u64;
        Ok(Transcript {
            path: path.to_owned(),
            session: Some(id.clone()),
            bytes,
        })
    };
    let mut conversations = Vec::new();
    for (id, _, dir) in sessions
        .iter()
        .filter(|(_, parent, dir)| parent.is_none() && is_within(dir.as_ref(), roots))
    {
        let subagents = sessions
            .iter()
            .filter(|(_, parent, _)| parent.as_ref() == Some(id));
        conversations.push(PastConversation {
            agent: Agent::Opencode,
            id: ConversationId::new(id),
            dir: dir.into(),
            transcript: transcript(id)?,
            subagents: subagents
                .map(|(id, ..)| transcript(id))
                .collect::<rusqlite::Result<_>>()?,
        });
    }
    Ok(conversations)
}

/// What the message `id` and its parts tell.
fn past_message(db: &Connection, id: &str) -> rusqlite::Result<Vec<Record>> {
    let data: String = db
        .prepare_cached("SELECT data FROM message WHERE id = ?")?
        .query_row([id], |row| row.get(0))?;
    let mut select = db.prepare_cached("SELECT data FROM part WHERE message_id = ? ORDER BY id")?;
    let texts = select
        .query_map([id], |row| row.get(0))?
        .collect::<rusqlite::Result<Vec<String>>>()?;
    let mut contents = Vec::new();
    let mut parse = |text| {
        Payload::parse(text)
            .inspect_err(|_| contents.push(Content::Fault(Fault::Torn)))
            .ok()
    };
    let message = parse(&data).unwrap_or_default();
    let parts = Vec::from_iter(texts.iter().filter_map(|text| parse(text)));
    if message.is("role", "user") {
        let text = prompt(&parts);
        contents.extend((!text.is_empty()).then(|| Content::Prompt {
            id: Some(id.to_owned()),
            text,
            branch: None,
        }));
    } else {
        for part in &parts {
            match part.text("type").unwrap_or_default().as_str() {
                "text" if message.flag("summary") => {}
                "text" => contents.extend(part.text("text").map(Content::Reply)),
                "tool" => contents.extend(past_edit(part).map(Content::Edit)),
                kind if OTHER_PARTS.contains(&kind) => {}
                kind => contents.push(Fault::unknown(kind)),
            }
        }
        contents.push(Content::Usage(Row::Call(model_call(
            id.to_owned(),
            &message,
        ))));
    }
    let at = created_at(&message);
    Ok(contents
        .into_iter()
        .map(|content| Record {
            at,
            line: None,
            bytes_read: 0,
            content,
        })
        .collect())
}

fn past_edit(part: &Payload<'_>) -> Option<Edit> {
    let tool = part.text("tool").filter(|name| tools::is_editor(name))?;
    let state = Some(part.object("state")).filter(|state| state.is("status", "completed"))?;
    let (input, details) = (state.object("input"), state.object("metadata"));
    if let Some(patch) = input.text("patchText") {
        return Some(Edit {
            tool,
            files: FileEdit::of_patch(&patch),
        });
    }
    let path = input.path("filePath")?;
    let asked = input.text("oldString").zip(input.text("newString"));
    let file = match (input.text("content"), details.text("diff")) {
        (Some(content), _) if details.get("exists") == Some(false) => {
            FileEdit::created(path, content)
        }
        (_, Some(diff)) => FileEdit::changed(path, Replacement::of_diff(&diff)),
        _ => FileEdit::changed(
            path,
            Vec::from_iter(asked.map(|(old, new)| Replacement { old, new })),
        ),
    };
    Some(Edit {
        tool,
        files: vec![file],
    })
}

fn created_at(message: &Payload<'_>) -> Option<Timestamp> {
    Timestamp::from_millisecond(message.object("time").get("created")?).ok()
}

/// One of the assistant's messages, as the plugin passes it on and the database has it.
fn model_call(id: String, message: &Payload<'_>) -> ModelCall {
    let tokens = message.object("tokens");
    let cache = tokens.object("cache");
    ModelCall {
        id,
        at: created_at(message),
        model: message.text("modelID"),
        usage: Usage {
            input: tokens.count("input"),
            output: tokens
                .count("output")
                .saturating_add(tokens.count("reasoning")),
            cache_read: cache.count("read"),
            cache_write: cache.count("write"),
        },
        long_cache_write: 0,
        // OpenCode reports 0 for a model whose price it does not know.
        cost_usd: message.get("cost").filter(|cost| *cost > 0.0),
        is_subagent: message.flag("isSubagent"),
    }
}

fn prompt(parts: &[Payload<'_>]) -> String {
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

/// The user's inline settings, with a read-only reviewer added. The reviewer is an agent of its
/// own, because an agent's permissions outrank the general ones.
fn reviewer_settings() -> io::Result<String> {
    let user_settings = std::env::var(SETTINGS_VARIABLE).unwrap_or_default();
    let mut settings: Map<_, _> = match user_settings.trim() {
        "" => Map::new(),
        text => serde_json::from_str(text)
            .map_err(|_| io::Error::other(format!("{SETTINGS_VARIABLE} is not a JSON object")))?,
    };
    // The last rule that matches wins.
    let permission =
        json!({ "*": "deny", "read": "allow", "glob": "allow", "grep": "allow", "list": "allow" });
    let reviewer = json!({ "mode": "primary", "permission": permission });
    settings.insert("agent".into(), json!({ REVIEWER_AGENT: reviewer }));
    // A review is not for publishing, and leaves nothing to undo.
    settings.insert("share".into(), "disabled".into());
    settings.insert("snapshot".into(), false.into());
    Ok(Value::Object(settings).to_string())
}
