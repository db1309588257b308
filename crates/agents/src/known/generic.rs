//! Any other agent, through the protocol that `docs/other-agents.md` describes. pi's extension speaks it too.

use std::path::{Path, PathBuf};

use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::event::{EventKind, PendingToolOutcome, Reply, Shell, Tool};
use crate::hooks::{Hooks, MissingField, Payload, Report, ShellCall, system_message, tools};
use crate::past::{Past, PastConversation, Records, Transcript, Unreadable};
use crate::process::Process;
use crate::profile::{HasProfile, Profile};
use crate::usage::{FileState, ModelCall, Row, Transcripts, Usage, UsageSource};

const PROFILE: Profile = Profile {
    agent: Agent::Generic,
    title: "Another agent",
    program: "",
    editor_program: None,
    project_dir: "",
    worktrees_dir: None,
    repeats_answers: false,
    protected_paths: &[],
};

pub(super) struct Generic;

impl HasProfile for Generic {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }
}

impl Hooks for Generic {
    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, MissingField> {
        let dir = payload
            .path("cwd")
            .map_or_else(std::env::current_dir, std::path::absolute)
            .map_err(|_| "cwd")?;
        let fields = payload.object("tool");
        let tool = || tool(&fields, &dir);
        let takes_context = payload.get("takesContext").unwrap_or(true);
        let kind = match payload.text("event").ok_or("event")?.as_str() {
            "start" => EventKind::Start,
            "prompt" => EventKind::Prompt {
                text: payload.text("prompt").ok_or("prompt")?,
                takes_context,
            },
            "before_tool" => EventKind::BeforeTool(tool()?),
            "after_tool" => EventKind::AfterTool {
                tool: tool()?,
                exit: fields.number("exit"),
                takes_context,
            },
            "refused" => EventKind::NotRun(vec![tool()?]),
            "compacted" => EventKind::Compacted { summary: None },
            "stop" => EventKind::Stop {
                can_hold: payload.flag("canHold"),
                answer: payload.text("reply"),
            },
            "interrupt" => EventKind::Interrupt(PendingToolOutcome::Killed),
            "end" => EventKind::End(PendingToolOutcome::Killed),
            _ => return Err("known event"),
        };
        let conversation = payload.text("conversation").ok_or("conversation")?;
        let calls = payload
            .objects("usage")
            .iter()
            .map(model_call)
            .collect::<Result<_, _>>()?;
        Ok(Some(Report {
            usage: Some(UsageSource::Calls(calls)),
            ..Report::new(conversation, kind, [dir])
        }))
    }

    fn process(&self, payload: &Payload<'_>) -> Option<Process> {
        Process::with_id(payload.get("pid")?)
    }

    fn answer(&self, _: &Payload<'_>, reply: Reply) -> Value {
        match reply {
            Reply::Context(text) => json!({ "context": text }),
            Reply::Hold(reason) => json!({ "hold": reason }),
            Reply::Nothing | Reply::Wrap { .. } => json!({}),
        }
    }

    /// Never: nothing is known of the agent's approvals.
    fn can_wrap(&self, _: &ShellCall<'_>) -> bool {
        false
    }

    fn reports_every_tool_end(&self) -> bool {
        false
    }

    fn warn(&self, message: &str) -> Value {
        system_message(message)
    }
}

/// Its hooks report the tokens themselves.
impl Transcripts for Generic {
    fn read_row(&self, _: &str, _: &mut FileState) -> Option<Row> {
        None
    }

    fn subagent_transcripts(&self, _: &Path, _: &str, _: Timestamp) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Past for Generic {
    fn past_conversations(&self, _: &[PathBuf]) -> Vec<Result<PastConversation, Unreadable>> {
        Vec::new()
    }

    fn records(&self, _: &Transcript) -> Records {
        Box::new(std::iter::empty())
    }
}

fn tool(fields: &Payload<'_>, dir: &Path) -> Result<Tool, MissingField> {
    let shell = fields.text("command").map(|command| Shell {
        command,
        dir: dir.to_owned(),
        wrapper: None,
        output: fields.text("output"),
    });
    let paths = Vec::from_iter(fields.paths("paths").iter().map(|path| dir.join(path)));
    Ok(Tool {
        name: fields.text("name").ok_or("tool.name")?,
        id: fields.text("id"),
        is_editor: shell.is_none() && !paths.is_empty(),
        running_since: tools::running_since(fields, "durationMs"),
        paths,
        shell,
        ..Tool::default()
    })
}

fn model_call(call: &Payload<'_>) -> Result<ModelCall, MissingField> {
    Ok(ModelCall {
        id: call.text("id").ok_or("id in its usage")?,
        model: call.text("model"),
        usage: usage(call),
        cost_usd: call.get("costUsd"),
        ..ModelCall::default()
    })
}

pub(super) fn usage(counts: &Payload<'_>) -> Usage {
    Usage {
        input: counts.count("input"),
        output: counts.count("output"),
        cache_read: counts.count("cacheRead"),
        cache_write: counts.count("cacheWrite"),
    }
}
