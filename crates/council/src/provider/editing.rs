//! Each agent's way to edit files without a terminal.

use std::io;
use std::path::Path;
use std::process::Command;

use belay_records::internal::Agent;

use super::agents::gemini_session;

/// Returns the standard input for `command`. `own` are the user's arguments, which outrank the
/// permissions given here. `go` is a few words that tell the agent to begin.
pub fn set_editing(
    agent: Agent,
    command: &mut Command,
    own: &[String],
    [prompt, go]: [&str; 2],
    folder: &Path,
) -> io::Result<String> {
    let mut input = prompt.to_owned();
    // What lets it edit its worktree and no more, and the flags by which a user chooses otherwise.
    let (permission, rivals): (&[&str], &[&str]) = match agent {
        Agent::ClaudeCode => {
            command.args(["-p", "--output-format", "json"]);
            (
                &["--permission-mode", "acceptEdits"],
                &["--dangerously-skip-permissions"],
            )
        }
        Agent::Codex => {
            command.args(["exec", "--json"]);
            (
                &["--sandbox", "workspace-write"],
                &["-s", "--dangerously-bypass-approvals-and-sandbox"],
            )
        }
        Agent::Gemini => {
            let session = folder.join("session.jsonl");
            std::fs::write(&session, gemini_session(std::mem::take(&mut input)))?;
            command.args(["--output-format", "json", "--skip-trust", "--session-file"]);
            command.arg(session).args(["--prompt", go]);
            (&["--approval-mode", "auto_edit"], &["-y", "--yolo"])
        }
        Agent::Cursor => {
            command.args(["-p", "--output-format", "json", "--trust"]);
            (&[], &[])
        }
        Agent::Opencode => {
            command.args(["run", "--format", "json", "--title", "Belay task"]);
            (&[], &[])
        }
    };
    let mut flags = own.iter().filter_map(|word| word.split('=').next());
    if !flags.any(|flag| permission.first() == Some(&flag) || rivals.contains(&flag)) {
        command.args(permission);
    }
    command
        .args(own)
        .args((agent == Agent::Codex).then_some("-"));
    Ok(input)
}
