//! Codex. Its payloads have no exit status, and no folder for a shell command.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use belay_agents::event::{EventKind, PendingToolOutcome, Reply};
use belay_agents::process::Process;
use belay_records::internal::Agent;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, claude};
use crate::setup;

/// How many of a transcript's last bytes are searched for the command that has just ended.
const TRANSCRIPT_TAIL: u64 = 64 << 10;

pub struct Codex;

impl Adapter for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        let mut kind = claude::kind(payload)?;
        match &mut kind {
            Some(EventKind::AfterTool { tool, .. }) if tool.shell.is_some() => {
                tool.running_since = running_since(payload);
            }
            Some(EventKind::Interrupt(fate)) => *fate = fate_at_interrupt(payload),
            _ => {}
        }
        claude::report(payload, kind, None)
    }

    /// A rule may let the command out of the sandbox, which the rewritten one would lose.
    fn can_wrap(&self, _: &Payload<'_>, command: &str, root: &Path, _: Option<&Process>) -> bool {
        let dirs = setup::user_dir(Agent::Codex)
            .into_iter()
            .chain([root.join(".codex")]);
        let files = dirs
            .filter_map(|dir| fs::read_dir(dir.join("rules")).ok())
            .flatten()
            .flatten();
        let files = files.map(|file| file.path()).filter(|path| path.is_file());
        let rules: String = files
            .filter_map(|path| fs::read_to_string(path).ok())
            .collect();
        let mut programs = command
            .split(['&', '|', ';'])
            .filter_map(|part| part.split_whitespace().next());
        !programs.any(|program| rules.split(['"', '\'']).any(|word| word == program))
    }

    /// Codex takes a rewrite only with "allow", and then decides on approval as for any command.
    fn answer(&self, payload: &Payload<'_>, reply: Reply) -> Value {
        claude::answer(
            payload,
            reply,
            |command| json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": command } }),
        )
    }
}

/// The last rows of the conversation's transcript. The first may be cut.
fn transcript_tail(payload: &Payload<'_>) -> Option<String> {
    let path = payload.path("transcript_path").filter(|it| it.is_file())?;
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    let start = file.metadata().ok()?.len().saturating_sub(TRANSCRIPT_TAIL);
    file.seek(SeekFrom::Start(start)).ok()?;
    file.take(TRANSCRIPT_TAIL).read_to_end(&mut tail).ok()?;
    Some(String::from_utf8_lossy(&tail).into_owned())
}

/// The events in `transcript` that end a command, the latest first.
fn ended_commands(transcript: &str) -> impl Iterator<Item = Payload<'_>> {
    const KIND: &str = "CommandExecution";
    let rows = transcript.lines().rev().filter(|row| row.contains(KIND));
    rows.filter_map(|row| Some(Payload::parse(row).ok()?.object("payload")))
        .filter(|event| event.object("item").is("type", KIND))
}

/// When a command began to run, after any wait for approval. Only the transcript has that.
fn running_since(payload: &Payload<'_>) -> Option<Timestamp> {
    let (id, transcript) = (payload.text("tool_use_id")?, transcript_tail(payload)?);
    let event = ended_commands(&transcript).find(|event| event.object("item").is("id", &id))?;
    let duration: Duration = event.object("item").get("duration")?;
    let ended = Timestamp::from_millisecond(event.get("completed_at_ms")?).ok()?;
    ended.checked_sub(duration).ok()
}

/// Refusing a command interrupts the turn, as stopping one does. The transcript tells them apart.
fn fate_at_interrupt(payload: &Payload<'_>) -> PendingToolOutcome {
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
