//! Codex. Its payloads have no exit status, and no folder for a shell command.

use std::fs;
use std::path::Path;

use belay_runs::{Agent, Process, Reply};
use serde_json::{Value, json};

use super::payload::Payload;
use super::{Adapter, Report, claude};
use crate::setup;

pub struct Codex;

impl Adapter for Codex {
    fn agent(&self) -> Agent {
        Agent::Codex
    }

    fn read(&self, payload: &Payload<'_>) -> Result<Option<Report>, &'static str> {
        claude::report(payload, claude::happening(payload)?, None)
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
