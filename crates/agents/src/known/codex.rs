//! Codex. Its payloads have no exit status, and no folder for a shell command.

use std::collections::BTreeSet;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use belay_platform::{home_dir, path_variable};
use belay_records::internal::Agent;
use jiff::SignedDuration;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::claude_code;
use crate::event::ConversationId;
use crate::event::{EventKind, PendingToolOutcome, Reply};
use crate::headless::output::{error_text, events, of_type, text};
use crate::headless::{
    AuthorJob, Headless, Output, ReviewJob, StartupEdit, Tokens, UserArguments, write_in,
};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message};
use crate::past::{
    Content, Edit, Fault, FileEdit, Past, PastConversation, Records, Replacement, Transcript,
    Unreadable, first_row, is_within, read_json_lines,
};
use crate::profile::{HasProfile, Profile};
use crate::setup::{
    HookFormat, HookSwitch, Installation, Scope, SettingsFile, SettingsFormat, Setup,
    TIMEOUT_SECONDS, json, read_json, read_or_empty, real_path, toml,
};
use crate::usage::{
    FileState, ModelCall, Row, TranscriptCursor, Transcripts, Usage, json_lines_in,
};

const PROFILE: Profile = Profile {
    agent: Agent::Codex,
    title: "Codex",
    program: "codex",
    editor_program: None,
    project_dir: ".codex",
    worktrees_dir: None,
    repeats_answers: false,
    protected_paths: &[".codex/"],
};

/// How many of a transcript's last bytes are searched for the command that has just ended.
const TRANSCRIPT_TAIL: u64 = 64 << 10;

/// How long Codex takes at most to copy a parent's lines into the transcript of a fork.
const COPYING_TIME: SignedDuration = SignedDuration::from_secs(1);
/// The first line of a transcript holds the model's instructions too.
const FIRST_LINE_LIMIT: u64 = 1 << 20;

const HOOKS: HookFormat = HookFormat {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "Stop",
        "Interrupt",
        "SessionEnd",
    ],
    entry: |event, command| match event {
        // Codex allows these hooks at most three seconds.
        "SessionEnd" | "Interrupt" => claude_code::hook_entry(command, 3),
        _ => claude_code::hook_entry(command, TIMEOUT_SECONDS),
    },
    version: None,
};
const REVIEWER_SETTINGS: [&str; 8] = [
    // For a version that has no permission profiles. As a flag, it would outrank the profile.
    r#"sandbox_mode="read-only""#,
    r#"default_permissions="belay-reviewer""#,
    r#"approval_policy="never""#,
    r#"web_search="disabled""#,
    // Its commands see neither Belay's variables nor those of the user's shell.
    r#"shell_environment_policy.inherit="core""#,
    "features.shell_snapshot=false",
    "features.hooks=false",
    "features.view_image=false",
];
/// The longest argument that Linux passes to a program.
const ARGUMENT_LIMIT: usize = (128 << 10) - 1;
const PATH_LIMIT: usize = 4096;

pub(super) struct Codex;

impl HasProfile for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Codex {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let mut kind = claude_code::kind(payload)?;
        match &mut kind {
            Some(EventKind::AfterTool { tool, exit, .. }) if tool.shell.is_some() => {
                (tool.running_since, *exit) = start_and_exit(payload).unwrap_or_default();
                tool.set_output(|| payload.text("tool_response"));
            }
            Some(EventKind::Interrupt(outcome)) => *outcome = outcome_at_interrupt(payload),
            _ => {}
        }
        claude_code::report(payload, kind, None)
    }

    /// Not if a rule names the program: the rule may let the command out of the sandbox, and would
    /// not match the rewritten one.
    fn can_wrap(&self, call: &ShellCall<'_>) -> bool {
        let dirs = self
            .user_dir()
            .into_iter()
            .chain([call.root.join(PROFILE.project_dir)]);
        let files = dirs
            .filter_map(|dir| fs::read_dir(dir.join("rules")).ok())
            .flatten()
            .flatten();
        let files = files.map(|file| file.path()).filter(|path| path.is_file());
        let rules: String = files
            .filter_map(|path| fs::read_to_string(path).ok())
            .collect();
        let mut programs = call
            .command
            .split(['&', '|', ';'])
            .filter_map(|part| part.split_whitespace().next());
        !programs.any(|program| rules.split(['"', '\'']).any(|word| word == program))
    }

    /// Codex takes a rewrite only with "allow", and then decides on approval as for any command.
    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        claude_code::answer(
            payload,
            reply,
            |command| json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": command } }),
        )
    }

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

impl Setup for Codex {
    fn user_dir(&self) -> Option<PathBuf> {
        path_variable("CODEX_HOME").or_else(|| Some(home_dir()?.join(".codex")))
    }

    fn settings_files(&self, dir: &Path, _: &Scope) -> Option<Vec<SettingsFile>> {
        Some(vec![
            SettingsFile::new(dir.join("hooks.json"), SettingsFormat::json_hooks(&HOOKS)),
            SettingsFile::new(dir.join("config.toml"), SettingsFormat::Toml),
        ])
    }

    fn may_use_here_document(&self) -> bool {
        false
    }

    fn has_status_line(&self) -> bool {
        false
    }

    fn hook_switches(&self) -> &'static [HookSwitch] {
        &[HookSwitch {
            files: &["config.toml"],
            description: "turns `features.hooks` off",
            is_off: |path| {
                let config = toml::parse(&read_or_empty(path)).ok()?;
                Some(!config.get("features")?.get("hooks")?.as_bool()?)
            },
        }]
    }

    fn next_steps(&self, _: &Scope) -> &'static str {
        "Restart it, trust this project, and approve Belay's hooks in `/hooks`. Until then it records nothing."
    }

    fn has_approved(&self, installation: &Installation) -> Option<bool> {
        Some(has_approvals(installation).unwrap_or(false))
    }

    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2] {
        ["PreToolUse", "PostToolUse"].map(|event| claude_code::edit_payload(event, dir, file))
    }
}

impl Headless for Codex {
    fn model_name(&self) -> &'static str {
        "codex"
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &[".agents", "agents.md", "agents.override.md"]
    }

    fn as_reviewer(&self, command: &mut Command, job: &ReviewJob<'_>) -> io::Result<String> {
        let readable = readable_paths_setting(Path::new(command.get_program()))?;
        command
            // A command that one of the user's rules allows would run outside the sandbox.
            .args(["exec", "--json", "--ignore-rules"])
            .args(config_flags(&REVIEWER_SETTINGS))
            .args(config_flags(&[&readable, &search_path_setting()]))
            .args(verbatim_flags(job.prompt)?)
            .args(["--ephemeral", "--skip-git-repo-check", "--output-schema"])
            .arg(write_in(job.scratch, "schema.json", job.schema)?)
            .args(job.model_flag())
            .arg("-");
        Ok(job.prompt.to_owned())
    }

    fn as_author(&self, command: &mut Command, job: &AuthorJob<'_>) -> io::Result<String> {
        command
            .args(["exec", "--json"])
            .args(verbatim_flags(job.prompt)?);
        let permission_flags = [
            "--sandbox",
            "-s",
            "--dangerously-bypass-approvals-and-sandbox",
            "--yolo",
        ];
        if !job.arguments.has_flag(&permission_flags) {
            command.args(["--sandbox", "workspace-write"]);
        }
        command.args(job.arguments.0).arg("-");
        Ok(job.prompt.to_owned())
    }

    /// Codex can always run commands, inside its sandbox.
    fn can_run_commands(&self, _: UserArguments<'_>) -> bool {
        true
    }

    fn startup_edits(&self, _: &Path) -> Vec<StartupEdit> {
        Vec::new()
    }

    fn parse_output(&self, stdout: &str, _: &str) -> Output {
        let events = &events(stdout);
        let message = of_type(events, "item.completed")
            .rfind(|event| event["item"]["type"] == "agent_message");
        let reply = match of_type(events, "turn.failed").next_back() {
            Some(failed) => Err(error_text(&failed["error"])),
            None => Ok(message
                .map(|event| text(&event["item"]["text"]))
                .unwrap_or_default()),
        };
        let tokens = Tokens::sum(
            of_type(events, "turn.completed"),
            &["/usage/input_tokens"],
            &["/usage/output_tokens"],
        );
        Output {
            tokens,
            calls: headless_calls(events),
            ..Output::of(reply)
        }
    }
}

impl Transcripts for Codex {
    fn read_row(&self, line: &str, state: &mut FileState) -> Option<Row> {
        let kinds = [
            "\"token_count\"",
            "\"turn_context\"",
            "\"task_started\"",
            "\"session_meta\"",
        ];
        if !kinds.iter().any(|kind| line.contains(kind)) {
            return None;
        }
        let row = Payload::parse(line).ok()?;
        let event = row.object("payload");
        let at: Option<Timestamp> = row.get("timestamp");
        if row.is("type", "session_meta") && state.thread.is_none() {
            state.thread = event.text("id");
            // A fork begins with a copy of its parent's lines, stamped with the time of copying.
            if event.has("forked_from_id") || parent_thread(&event).is_some() {
                state.repeats_until = at.and_then(|at| at.checked_add(COPYING_TIME).ok());
            }
        } else if row.is("type", "turn_context") || event.is("type", "task_started") {
            state.model = event.text("model").or(state.model.take());
            // These ids sort by time, so a turn that is older than its thread is a copy.
            if let Some(turn) = event
                .text("turn_id")
                .filter(|_| state.repeats_until.is_some())
            {
                state.repeats_until = (Some(turn) < state.thread).then_some(Timestamp::MAX);
            }
        }
        // `token_usage_record` has the same counts again.
        let info = event
            .is("type", "token_count")
            .then(|| event.object("info"))?;
        let total = info
            .has("total_token_usage")
            .then(|| usage_of(&info.object("total_token_usage")))?;
        // The same total is reported again when only the rate limits have moved.
        let added = state
            .total_usage
            .replace(total)
            .and_then(|before| total.since(before));
        if state.repeats_until.is_some_and(|until| at <= Some(until)) {
            return None;
        }
        Some(Row::Call(ModelCall {
            id: format!(
                "{} {} {}",
                state.thread.as_deref().unwrap_or_default(),
                at.unwrap_or_default().as_millisecond(),
                total.total()
            ),
            at,
            model: state.model.clone(),
            usage: added.unwrap_or_else(|| usage_of(&info.object("last_token_usage"))),
            ..ModelCall::default()
        }))
    }

    /// A subagent's transcript lies among all others, and names its parent in its first line.
    fn subagent_transcripts(
        &self,
        main: &Path,
        conversation: &str,
        since: Timestamp,
    ) -> Vec<PathBuf> {
        let is_subagent = |path: &PathBuf| {
            let first = || {
                let written = Timestamp::try_from(path.metadata().ok()?.modified().ok()?).ok()?;
                let file = (since.duration_since(written) < COPYING_TIME)
                    .then(|| File::open(path).ok())??;
                BufReader::new(file.take(FIRST_LINE_LIMIT))
                    .lines()
                    .next()?
                    .ok()
            };
            let line = first().unwrap_or_default();
            let meta = Payload::parse(&line).unwrap_or_default().object("payload");
            parent_thread(&meta)
                .is_some_and(|parent| parent == conversation || meta.is("session_id", conversation))
        };
        let mut files = main
            .ancestors()
            .nth(4)
            .map_or_else(Vec::new, |sessions| transcripts_since(sessions, since));
        files.retain(|path| {
            path.file_name() != main.file_name() && path.is_file() && is_subagent(path)
        });
        files
    }
}

/// The kinds of rows in a transcript that tell nothing of a turn, beyond its tokens.
const OTHER_ROWS: [&str; 4] = [
    "turn_context",
    "compacted",
    "token_usage_record",
    "world_state",
];

impl Past for Codex {
    fn past_conversations(&self, roots: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        let home = self.user_dir().into_iter();
        // The live copy of a conversation comes first, and so wins over an archived one.
        let files = home.flat_map(|home| {
            ["sessions", "archived_sessions"].map(|name| json_lines_in(&home.join(name), 3))
        });
        let mut threads = BTreeMap::new();
        for path in files.flatten() {
            let meta = |row: &Payload<'_>| {
                let meta = row.object("payload");
                Some((meta.text("id")?, meta.path("cwd")?, parent_thread(&meta)))
            };
            if let Some((id, dir, parent)) =
                first_row(&path, meta).filter(|(_, dir, _)| is_within(dir, roots))
            {
                threads
                    .entry(id)
                    .or_insert((dir, parent, Transcript::of_file(path)));
            }
        }
        let mut subagents = HashMap::<_, Vec<_>>::new();
        for (_, parent, transcript) in threads.values() {
            let above = std::iter::successors(parent.as_ref(), |id| threads.get(*id)?.1.as_ref());
            if let Some(first) = above.take(threads.len()).last() {
                subagents
                    .entry(first.clone())
                    .or_default()
                    .push(transcript.clone());
            }
        }
        let conversations = threads
            .into_iter()
            .filter(|(_, (_, parent, _))| parent.is_none());
        let conversation = |(id, (dir, _, transcript)): (String, _)| {
            Ok(PastConversation {
                agent: Agent::Codex,
                id: ConversationId::new(&id),
                dir,
                transcript,
                subagents: subagents.remove(&id).unwrap_or_default(),
            })
        };
        conversations.map(conversation).collect()
    }

    fn records(&self, transcript: &Transcript) -> Records {
        let mut reader = PastReader::default();
        read_json_lines(&transcript.path, move |line, row| reader.read(line, row))
    }
}

/// Reads a transcript's rows in order. Codex writes most things twice: as what the model was sent
/// or said, and as an event. The events are exact, but older versions have few of them.
#[derive(Default)]
struct PastReader {
    state: FileState,
    branch: Option<String>,
    has_prompt_events: bool,
    /// The last message that the model was sent as the person's, until it is clear what it was.
    message: Option<String>,
    /// The prompt that nothing has followed yet.
    prompt: Option<String>,
    /// The patches that have no result yet, by the id of their call.
    patches: HashMap<String, Vec<FileEdit>>,
}

impl PastReader {
    fn read(&mut self, line: &str, row: &Payload<'_>) -> Vec<Content> {
        let usage = Codex.read_row(line, &mut self.state).map(Content::Usage);
        let payload = row.object("payload");
        let content = match row.text("type").unwrap_or_default().as_str() {
            "session_meta" => {
                self.branch = payload.object("git").text("branch");
                None
            }
            "event_msg" => self.event(&payload),
            "response_item" => self.item(&payload),
            kind if OTHER_ROWS.contains(&kind) => None,
            kind => return vec![Fault::unknown(kind)],
        };
        if self
            .state
            .repeats_until
            .is_some_and(|until| row.get("timestamp") <= Some(until))
        {
            self.message = None;
            return Vec::new();
        }
        let mut contents = Vec::from_iter(content.into_iter().chain(usage));
        if contents
            .iter()
            .any(|content| !matches!(content, Content::Prompt { .. }))
        {
            self.prompt = None;
            if let Some(text) = self.message.take().filter(|_| !self.has_prompt_events) {
                contents.insert(
                    0,
                    Content::Prompt {
                        id: None,
                        text,
                        branch: self.branch.clone(),
                    },
                );
            }
        }
        contents
    }

    fn event(&mut self, event: &Payload<'_>) -> Option<Content> {
        let item = event.object("item");
        let kind = item
            .text("type")
            .filter(|_| event.is("type", "item_completed"));
        let text = || event.text("message").unwrap_or_else(|| texts_of(&item));
        match kind.or(event.text("type"))?.as_str() {
            "user_message" | "UserMessage" => {
                self.has_prompt_events = true;
                let text = text();
                let is_new = self
                    .prompt
                    .replace(text.clone())
                    .is_none_or(|last| last != text);
                is_new.then(|| Content::Prompt {
                    id: item.text("id").filter(|id| id.len() > 30),
                    text,
                    branch: self.branch.clone(),
                })
            }
            "agent_message" | "AgentMessage" => Some(Content::Reply(text())),
            "FileChange" => self.changes(item.text("id"), &item, item.is("status", "completed")),
            "patch_apply_end" => self.changes(event.text("call_id"), event, event.flag("success")),
            _ => None,
        }
    }

    /// The edit that an event reports, which replaces what the patch of its call said.
    fn changes(
        &mut self,
        call: Option<String>,
        event: &Payload<'_>,
        is_made: bool,
    ) -> Option<Content> {
        let changes: BTreeMap<PathBuf, Payload<'_>> = event.get("changes")?;
        call.and_then(|call| self.patches.remove(&call));
        let file = |(path, change): (PathBuf, Payload<'_>)| match change.text("type").as_deref() {
            Some("add") => FileEdit::created(path, change.text("content").unwrap_or_default()),
            Some("delete") => FileEdit::deleted(path),
            _ => FileEdit::changed(
                change.path("move_path").unwrap_or(path),
                Replacement::of_diff(&change.text("unified_diff").unwrap_or_default()),
            ),
        };
        is_made.then(|| patch_edit(changes.into_iter().map(file).collect()))
    }

    fn item(&mut self, item: &Payload<'_>) -> Option<Content> {
        match item.text("type")?.as_str() {
            "message" if item.is("role", "assistant") => Some(Content::Reply(texts_of(item))),
            "message" if item.is("role", "user") => {
                let text = texts_of(item);
                if !text.starts_with('<') && !text.starts_with("# AGENTS.md") {
                    self.message = Some(text);
                }
                None
            }
            "custom_tool_call" | "function_call" => {
                let call = item.text("arguments").unwrap_or_default();
                let call = Payload::parse(&call).unwrap_or_default();
                let words = call
                    .get::<Vec<String>>("command")
                    .and_then(|mut words| words.pop());
                let patch = item.text("input").or(words).or_else(|| {
                    ["input", "cmd", "command"]
                        .iter()
                        .find_map(|field| call.text(field))
                })?;
                let mut files = FileEdit::of_patch(&patch);
                let dir = call.path("workdir").unwrap_or_default();
                files
                    .iter_mut()
                    .for_each(|file| file.path = dir.join(&file.path));
                if !files.is_empty() {
                    self.patches.insert(item.text("call_id")?, files);
                }
                None
            }
            "custom_tool_call_output" | "function_call_output" => {
                let files = self.patches.remove(&item.text("call_id")?)?;
                item.text("output")?
                    .contains("Success")
                    .then(|| patch_edit(files))
            }
            _ => None,
        }
    }
}

fn patch_edit(files: Vec<FileEdit>) -> Content {
    Content::Edit(Edit {
        tool: "apply_patch".to_owned(),
        files,
    })
}

/// The text of a message.
fn texts_of(message: &Payload<'_>) -> String {
    let parts = message.objects("content");
    Vec::from_iter(parts.iter().filter_map(|part| part.text("text"))).join("\n")
}

/// The transcripts that were begun from about `since` on. Their folders are named after local days.
fn transcripts_since(sessions: &Path, since: Timestamp) -> Vec<PathBuf> {
    const DAY: SignedDuration = SignedDuration::from_hours(24);
    let days = std::iter::successors(since.checked_sub(DAY).ok(), |day| day.checked_add(DAY).ok());
    let days = days.take_while(|day| day.duration_since(Timestamp::now()) < DAY * 2);
    days.flat_map(|day| json_lines_in(&sessions.join(day.strftime("%Y/%m/%d").to_string()), 0))
        .collect()
}

/// The thread that started the subagent which a `session_meta` describes.
fn parent_thread(meta: &Payload<'_>) -> Option<String> {
    let spawn = meta
        .object("source")
        .object("subagent")
        .object("thread_spawn");
    spawn
        .text("parent_thread_id")
        .or_else(|| meta.text("parent_thread_id"))
}

fn usage_of(counts: &Payload<'_>) -> Usage {
    let usage = Usage {
        input: counts.count("input_tokens"),
        output: counts.count("output_tokens"),
        cache_read: counts.count("cached_input_tokens"),
        cache_write: counts.count("cache_write_input_tokens"),
    };
    usage.less_cache()
}

/// The calls of a headless run. Its output names no model and leaves out subagents, so they come
/// from its transcript. A reviewer has none, and is taken to use the model of the user's settings.
fn headless_calls(events: &[Value]) -> Vec<ModelCall> {
    let home = Codex.user_dir().unwrap_or_default();
    let in_transcript = || {
        let thread = of_type(events, "thread.started").next()?["thread_id"].as_str()?;
        let now = Timestamp::now();
        let since = now.checked_sub(SignedDuration::from_hours(24)).ok()?;
        let is_own = |path: &PathBuf| {
            path.file_stem()
                .is_some_and(|name| name.to_string_lossy().ends_with(thread))
        };
        let path = transcripts_since(&home.join("sessions"), since)
            .into_iter()
            .find(is_own)?;
        let rows = TranscriptCursor::at_start(path, since).read_new(&Codex, thread, now);
        let calls = rows.into_iter().filter_map(|row| match row {
            Row::Call(call) => Some(call),
            Row::Cost { .. } => None,
        });
        Some(calls.collect())
    };
    let of_turn = |event: &Value| {
        let config = toml::parse(&read_or_empty(&home.join("config.toml"))).ok();
        ModelCall {
            model: config.and_then(|config| Some(config.get("model")?.as_str()?.to_owned())),
            usage: usage_of(&Payload::parse(&event["usage"].to_string()).unwrap_or_default()),
            ..ModelCall::default()
        }
    };
    in_transcript().unwrap_or_else(|| of_type(events, "turn.completed").map(of_turn).collect())
}

/// The last rows of the conversation's transcript. The first may be cut.
fn transcript_tail(payload: &Payload<'_>) -> Option<String> {
    crate::past::tail(&payload.path("transcript_path")?, TRANSCRIPT_TAIL)
}

/// The events in `transcript` that end a command, the latest first.
fn ended_commands(transcript: &str) -> impl Iterator<Item = Payload<'_>> {
    const KIND: &str = "CommandExecution";
    let rows = transcript.lines().rev().filter(|row| row.contains(KIND));
    rows.filter_map(|row| Some(Payload::parse(row).ok()?.object("payload")))
        .filter(|event| event.object("item").is("type", KIND))
}

/// When a command began to run, after any wait for approval, and its exit status. Only the
/// transcript has those.
fn start_and_exit(payload: &Payload<'_>) -> Option<(Option<Timestamp>, Option<i32>)> {
    let id = payload.text("tool_use_id")?;
    let transcript = transcript_tail(payload)?;
    let event = ended_commands(&transcript).find(|event| event.object("item").is("id", &id))?;
    let item = event.object("item");
    let start = || {
        let ended = Timestamp::from_millisecond(event.get("completed_at_ms")?).ok()?;
        ended.checked_sub(item.get::<Duration>("duration")?).ok()
    };
    Some((start(), item.number("exit_code")))
}

/// Whether an interrupt refused or killed the pending command. Both end the turn, and only the
/// transcript tells them apart.
fn outcome_at_interrupt(payload: &Payload<'_>) -> PendingToolOutcome {
    let Some(transcript) = transcript_tail(payload) else {
        return PendingToolOutcome::Unknown;
    };
    let is_declined = |event: Payload<'_>| {
        event.text("turn_id") == payload.text("turn_id")
            && event.object("item").is("status", "declined")
    };
    if ended_commands(&transcript).next().is_some_and(is_declined) {
        PendingToolOutcome::Refused
    } else {
        PendingToolOutcome::Killed
    }
}

/// Whether there is an approval for the position of each hook. Only Codex knows if its hash fits.
fn has_approvals(installation: &Installation) -> Option<bool> {
    let file = real_path(&installation.hooks_file().ok()?.path);
    let config = toml::parse(&read_or_empty(&Codex.user_dir()?.join("config.toml"))).ok()?;
    let states = config.get("hooks")?.get("state")?.as_table_like()?;
    // A key is `FILE:event_name:GROUP:HANDLER`.
    let is_approved = |handler: &json::Handler| {
        states.iter().any(|(key, state)| {
            let [place, group, event, path] = key.rsplitn(4, ':').collect::<Vec<_>>()[..] else {
                return false;
            };
            handler.position == (group.to_owned(), Some(place.to_owned()))
                && event.replace('_', "").eq_ignore_ascii_case(&handler.event)
                && real_path(Path::new(path)) == file
                && state.get("trusted_hash").is_some()
                && state.get("enabled").and_then(|flag| flag.as_bool()) != Some(false)
        })
    };
    let handlers = json::own_handlers(&read_json(&file), installation);
    Some(handlers.iter().all(is_approved))
}

/// The setting that lets Codex's commands read the system's programs and the checkout. They must
/// also read Codex itself, which starts them from inside its sandbox.
fn readable_paths_setting(program: &Path) -> io::Result<String> {
    let itself = json!(program_files(program)?.to_string_lossy());
    Ok(format!(
        r#"permissions.belay-reviewer.filesystem={{":minimal"="read",":workspace_roots"="read",{itself}="read"}}"#
    ))
}

/// The setting that gives Codex's commands a PATH with folders that they may read.
fn search_path_setting() -> String {
    let users = std::env::var("PATH").unwrap_or_default();
    let path = json!(format!("{users}:/usr/bin:/bin"));
    format!("shell_environment_policy.set.PATH={path}")
}

/// The program's own file or, if npm installed it, the folder with the packages that it starts.
fn program_files(program: &Path) -> io::Result<PathBuf> {
    let file = program.canonicalize()?;
    let packages = file.ancestors().filter(|dir| dir.ends_with("node_modules"));
    Ok(packages.last().unwrap_or(&file).to_owned())
}

/// Flags that keep it from loading the skill, app or plugin that `$name` or `[$name](path)` names.
/// Skills have no common switch, so each that the prompt could name is turned off.
fn verbatim_flags(prompt: &str) -> io::Result<Vec<String>> {
    let mut rules = BTreeSet::new();
    for (at, _) in prompt.match_indices('$') {
        let rest = &prompt[at + 1..];
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-:".contains(c);
        let after = rest.trim_start_matches(is_in_name);
        let name = &rest[..rest.len() - after.len()];
        if name.is_empty() {
            continue;
        }
        // Older versions end a name at its colon.
        let names = [name, name.split(':').next().unwrap_or(name)];
        let names = names.into_iter().filter(|name| !name.is_empty());
        rules.extend(names.map(|name| format!("{{name=\"{name}\",enabled=false}}")));
        rules.extend(
            linked_skill(after).map(|path| format!("{{path={},enabled=false}}", json!(path))),
        );
    }
    let skills = format!("skills.config=[{}]", Vec::from_iter(rules).join(","));
    if skills.len() > ARGUMENT_LIMIT {
        return Err(io::Error::other(
            "the prompt has too many different `$names` to keep Codex from loading them as skills",
        ));
    }
    let settings = [&skills, "features.apps=false", "features.plugins=false"];
    Ok(config_flags(&settings))
}

/// Each of `settings` as a flag that outranks the user's `config.toml`.
fn config_flags(settings: &[&str]) -> Vec<String> {
    let flags = settings.iter().flat_map(|setting| ["--config", setting]);
    flags.map(str::to_owned).collect()
}

/// The path in `](path)`, if it could be that of a skill.
fn linked_skill(text: &str) -> Option<&str> {
    let target = text.strip_prefix(']')?.trim_start().strip_prefix('(')?;
    let (path, _) = target[..target.floor_char_boundary(PATH_LIMIT)].split_once(')')?;
    let path = path.trim();
    let path = path.strip_prefix("skill://").unwrap_or(path);
    let is_skill = path.to_lowercase().ends_with("skill.md") && !path.contains(char::is_control);
    is_skill.then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_skill_that_a_prompt_could_name_is_turned_off_once() {
        let flags = verbatim_flags("$a $a ${b} $ é$c:d [$a] ( skill:///x y/SKILL.md ) [$a](x.md)");
        assert_eq!(
            flags.unwrap()[1],
            r#"skills.config=[{name="a",enabled=false},{name="c",enabled=false},{name="c:d",enabled=false},{path="/x y/SKILL.md",enabled=false}]"#
        );
        let many: String = (0..10_000).map(|n| format!("$v{n} ")).collect();
        assert!(verbatim_flags(&many).is_err());
    }
}
