//! OpenCode. Its hooks are the plugin in `opencode.ts`.
//!
//! A payload is a callback's arguments, `{input, output}` or `{event}`. Their shape tells which.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use belay_platform::config_dir;
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::event::{EventKind, Reply, Tool};
use crate::headless::output::{error_text, events, of_type, text};
use crate::headless::{AuthorJob, Headless, Output, ReviewJob, StartupEdit, Tokens, UserArguments};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message, tools};
use crate::profile::{HasProfile, Profile};
use crate::setup::{HookSwitch, Installation, Scope, SettingsFile, SettingsFormat, Setup};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, UsageSource};

const PROFILE: Profile = Profile {
    agent: Agent::Opencode,
    title: "OpenCode",
    model_name: "opencode",
    program: "opencode",
    editor_program: None,
    project_dir: ".opencode",
    worktrees_dir: None,
    instruction_files: &[
        "agents.md",
        "claude.md",
        "context.md",
        "opencode.json",
        "opencode.jsonc",
    ],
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
                text: prompt(&output),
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
            .filter_map(model_call)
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

/// One of the assistant's messages, as the plugin passes it on.
fn model_call(message: &Payload<'_>) -> Option<ModelCall> {
    let tokens = message.object("tokens");
    let cache = tokens.object("cache");
    Some(ModelCall {
        id: message.text("id")?,
        at: message
            .object("time")
            .get("created")
            .and_then(|at| Timestamp::from_millisecond(at).ok()),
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
    })
}

fn prompt(output: &Payload<'_>) -> String {
    let parts = output.objects("parts");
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
