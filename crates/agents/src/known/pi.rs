//! pi. Its hooks are the extension in `pi.ts`, which speaks the protocol of any other agent.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use belay_platform::{home_dir, path_variable};
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::generic::{self, Generic};
use crate::event::{ConversationId, EventKind, Reply};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall};
use crate::past::{
    Content, Edit, Fault, FileEdit, Past, PastConversation, Records, Replacement, Transcript,
    Unreadable, first_row, is_within, read_json_lines,
};
use crate::profile::{HasProfile, Profile};
use crate::setup::{HookSwitch, Installation, Scope, SettingsFile, SettingsFormat, Setup};
use crate::usage::{FileState, ModelCall, Row, Transcripts, UsageSource, json_lines_in};

const PROFILE: Profile = Profile {
    agent: Agent::Pi,
    title: "pi",
    program: "pi",
    editor_program: None,
    project_dir: ".pi",
    worktrees_dir: None,
    repeats_answers: false,
    protected_paths: &[".pi/extensions/", ".pi/settings.json", ".pi/mcp.json"],
};
const EXTENSION: &str = include_str!("pi.ts");
/// The kinds of rows in a transcript that tell nothing of a turn, but perhaps its tokens.
const OTHER_ROWS: &str = "branch_summary compaction context_edit custom custom_message label model_change session \
    session_info thinking_level_change usage";

pub(super) struct Pi;

impl HasProfile for Pi {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Pi {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let usage = payload.path("transcript").map(UsageSource::Transcript);
        let mut report = Generic
            .read(payload)?
            .map(|report| Report { usage, ..report });
        if let Some(Report {
            kind: EventKind::Prompt { text, .. },
            ..
        }) = &mut report
        {
            *text = without_attachments(text);
        }
        Ok(report)
    }

    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        Generic.answer(payload, reply)
    }

    /// Never: any other extension may be asking for approvals.
    fn can_wrap(&self, _: &ShellCall<'_>) -> bool {
        false
    }

    fn reports_every_tool_end(&self) -> bool {
        true
    }

    fn warn(&self, message: &str) -> Value {
        Generic.warn(message)
    }
}

impl Setup for Pi {
    fn user_dir(&self) -> Option<PathBuf> {
        path_variable("PI_CODING_AGENT_DIR").or_else(|| Some(home_dir()?.join(".pi/agent")))
    }

    fn settings_files(&self, dir: &Path, _: &Scope) -> Option<Vec<SettingsFile>> {
        Some(vec![SettingsFile::new(
            dir.join("extensions/belay.ts"),
            SettingsFormat::Plugin(EXTENSION),
        )])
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
        &[]
    }

    fn next_steps(&self, scope: &Scope) -> &'static str {
        match scope {
            Scope::User => "Restart it. There is nothing to approve.",
            Scope::Project(_) => "Restart it, and trust this project.",
        }
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        let tool = json!({ "name": "write", "paths": [file] });
        ["before_tool", "after_tool"].map(
            |event| json!({ "event": event, "conversation": "probe", "cwd": dir, "tool": tool }),
        )
    }
}

impl Transcripts for Pi {
    /// An answer has its usage in its message, and a summary in the row itself.
    fn read_row(&self, line: &str, _: &mut FileState) -> Option<Row> {
        let row = line
            .contains("\"usage\"")
            .then(|| Payload::parse(line).ok())??;
        let message = row.object("message");
        let holder = [&message, &row]
            .into_iter()
            .find(|holder| holder.has("usage"))?;
        let counts = holder.object("usage");
        Some(Row::Call(ModelCall {
            id: row_id(&row)?,
            at: row.get("timestamp"),
            model: holder.text("model"),
            usage: generic::usage(&counts),
            // It reports 0 for a model whose price it does not know.
            cost_usd: counts
                .object("cost")
                .get("total")
                .filter(|cost| *cost > 0.0),
            ..ModelCall::default()
        }))
    }

    fn subagent_transcripts(&self, _: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Past for Pi {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let conversation = |path: PathBuf| {
            let (id, dir) = first_row(&path, |row| row.text("id").zip(row.path("cwd")))?;
            is_within(&dir, roots).then(|| {
                Ok(PastConversation {
                    agent: Agent::Pi,
                    id: ConversationId::new(&id),
                    dir,
                    transcript: Transcript::of_file(path),
                    subagents: Vec::new(),
                })
            })
        };
        let folder = path_variable("PI_CODING_AGENT_SESSION_DIR")
            .or_else(|| Some(self.user_dir()?.join("sessions")));
        folder
            .iter()
            .flat_map(|folder| json_lines_in(folder, 1))
            .filter_map(conversation)
            .collect()
    }

    fn records(&self, transcript: &Transcript) -> Records {
        let mut calls = PastCalls::default();
        read_json_lines(&transcript.path, move |line, row| {
            let message = row.object("message");
            let blocks = message.objects("content");
            let texts = blocks
                .iter()
                .filter_map(|block| block.text("text"))
                .chain(message.text("content"));
            let text = Vec::from_iter(texts).join("\n");
            let content = match (
                row.text("type").unwrap_or_default().as_str(),
                message.text("role").as_deref(),
            ) {
                ("message", Some("user")) => Some(Content::Prompt {
                    id: row_id(row),
                    text: without_attachments(&text),
                    branch: None,
                }),
                ("message", Some("assistant")) => {
                    blocks.iter().for_each(|block| _ = calls.note(block));
                    Some(Content::Reply(text))
                }
                ("message", Some("toolResult")) => calls.finish(&message).map(Content::Edit),
                ("message", _) => None,
                (kind, _) if OTHER_ROWS.split_whitespace().any(|known| known == kind) => None,
                (kind, _) => Some(Fault::unknown(kind)),
            };
            content
                .into_iter()
                .chain(
                    Pi.read_row(line, &mut FileState::default())
                        .map(Content::Usage),
                )
                .collect()
        })
    }
}

/// The prompt as the person gave it. pi puts each `@file` before it, with its absolute path. The content may itself have the closing tag.
fn without_attachments(prompt: &str) -> String {
    const OPENING: &str = "<file name=\"/";
    let closing = prompt
        .strip_suffix("</file>")
        .map(str::len)
        .or_else(|| prompt.rfind("</file>\n"));
    let attached = prompt.find(OPENING).zip(closing);
    let Some((start, end)) = attached.filter(|(start, end)| start < end) else {
        return prompt.to_owned();
    };
    let files = prompt[start..end].split("</file>\n");
    let paths =
        files.filter_map(|file| Some(Path::new(file.strip_prefix(OPENING)?.split_once("\">")?.0)));
    let names = paths.map(|path| format!(" @{}", path.file_name().unwrap_or_default().display()));
    format!(
        "{}{}{}",
        &prompt[..start],
        prompt[end + "</file>".len()..].trim_start(),
        String::from_iter(names)
    )
}

/// A row's id is short, so its time goes with it. A fork copies both.
fn row_id(row: &Payload<'_>) -> Option<String> {
    Some(format!("{} {}", row.text("id")?, row.text("timestamp")?))
}

/// The tools that a transcript has called so far.
#[derive(Default)]
struct PastCalls {
    /// The edits that have no result yet, by the id of their call.
    asked: HashMap<String, Edit>,
    /// The files that were read or written. No result says whether `write` has replaced a file, so one that was not is taken to be new.
    seen: HashSet<PathBuf>,
}

impl PastCalls {
    fn note(&mut self, call: &Payload<'_>) -> Option<()> {
        let (tool, arguments) = (call.text("name")?, call.object("arguments"));
        let path = arguments.path("path")?;
        let is_new = self.seen.insert(path.clone());
        let file = match tool.as_str() {
            "write" if is_new => FileEdit::created(path, arguments.text("content")?),
            "write" => FileEdit::changed(path, Vec::new()),
            "edit" => {
                let replacement = |edit: &Payload<'_>| {
                    Some(Replacement {
                        old: edit.text("oldText")?,
                        new: edit.text("newText")?,
                    })
                };
                FileEdit::changed(
                    path,
                    arguments
                        .objects("edits")
                        .iter()
                        .chain([&arguments])
                        .filter_map(replacement)
                        .collect(),
                )
            }
            _ => return None,
        };
        self.asked.insert(
            call.text("id")?,
            Edit {
                tool,
                files: vec![file],
            },
        );
        Some(())
    }

    /// The edit that `result` reports as made.
    fn finish(&mut self, result: &Payload<'_>) -> Option<Edit> {
        let mut edit = self
            .asked
            .remove(&result.text("toolCallId")?)
            .filter(|_| !result.flag("isError"))?;
        if let Some((file, patch)) = edit
            .files
            .first_mut()
            .zip(result.object("details").text("patch"))
        {
            file.replacements = Replacement::of_diff(&patch);
        }
        Some(edit)
    }
}
