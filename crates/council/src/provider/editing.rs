//! Each agent's way to edit files without a terminal.

use std::io;
use std::path::Path;
use std::process::Command;

use belay_records::internal::Agent;

use super::verbatim::{CLAUDE_FLAGS, claude_message, codex_flags, gemini_session};

/// Without a terminal, Gemini approves its own plan, and then goes on with every tool allowed.
const GEMINI_POLICY: &str = r#"
[[rule]]
toolName = "enter_plan_mode"
decision = "deny"
priority = 999
"#;
const OPENCODE_PERMISSION: &str = "OPENCODE_PERMISSION";
/// Its commands have no sandbox. It goes on after a denial, but ends where it would have asked.
const OPENCODE_DENIALS: &str = r#"{"bash":"deny","external_directory":"deny"}"#;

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
    match agent {
        Agent::ClaudeCode => {
            input = claude_message(prompt);
            command.args(CLAUDE_FLAGS)
        }
        Agent::Codex => command.args(["exec", "--json"]).args(codex_flags(prompt)?),
        Agent::Gemini => {
            input.clear();
            let session = folder.join("session.jsonl");
            std::fs::write(&session, gemini_session(prompt))?;
            command.args(["--output-format", "json", "--skip-trust", "--session-file"]);
            command.arg(session).args(["--prompt", go])
        }
        Agent::Cursor => command.args(["-p", "--output-format", "json", "--trust"]),
        Agent::Opencode => command.args(["run", "--format", "json", "--title", "Belay task"]),
    };
    if !has_own_permissions(agent, own) {
        confine(agent, command, folder)?;
    }
    command
        .args(own)
        .args((agent == Agent::Codex).then_some("-"));
    Ok(input)
}

/// Whether an author with the user's arguments `own` can surely run any command in its worktree.
pub fn can_run_commands(agent: Agent, own: &[String]) -> bool {
    let allowing: &[&str] = match agent {
        Agent::Codex => return true,
        Agent::ClaudeCode => &["bypassPermissions", "--dangerously-skip-permissions"],
        Agent::Gemini => &["yolo", "-y", "--yolo"],
        Agent::Cursor => &["-f", "--force", "--yolo"],
        Agent::Opencode => &["--auto"],
    };
    let mut words = own.iter().flat_map(|word| word.split('='));
    words.any(|word| allowing.contains(&word))
}

fn has_own_permissions(agent: Agent, own: &[String]) -> bool {
    let choosing: &[&str] = match agent {
        Agent::ClaudeCode => &["--permission-mode", "--dangerously-skip-permissions"],
        Agent::Codex => &[
            "--sandbox",
            "-s",
            "--dangerously-bypass-approvals-and-sandbox",
            "--yolo",
        ],
        Agent::Gemini => &["--approval-mode", "-y", "--yolo"],
        Agent::Cursor => &[],
        Agent::Opencode if std::env::var_os(OPENCODE_PERMISSION).is_some() => return true,
        Agent::Opencode => &["--agent", "--auto"],
    };
    let mut flags = own.iter().filter_map(|word| word.split('=').next());
    flags.any(|flag| choosing.contains(&flag))
}

/// Lets it edit its worktree, and no more.
fn confine(agent: Agent, command: &mut Command, folder: &Path) -> io::Result<()> {
    match agent {
        Agent::ClaudeCode => command.args(["--permission-mode", "acceptEdits"]),
        Agent::Codex => command.args(["--sandbox", "workspace-write"]),
        Agent::Gemini => {
            let policy = folder.join("policy.toml");
            std::fs::write(&policy, GEMINI_POLICY)?;
            command.arg("--admin-policy").arg(policy);
            command.args(["--approval-mode", "auto_edit"])
        }
        Agent::Cursor => command,
        Agent::Opencode => command.env(OPENCODE_PERMISSION, OPENCODE_DENIALS),
    };
    Ok(())
}
