//! Where each agent keeps its settings, and which of its events Belay needs.

use std::path::PathBuf;

use belay_records::internal::Agent;

use super::Scope;
use crate::executable;

/// What Belay adds to one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Hooks,
    Server,
    HooksAndServer,
    TomlServer,
    Plugin,
}

pub fn title(agent: Agent) -> &'static str {
    match agent {
        Agent::ClaudeCode => "Claude Code",
        Agent::Codex => "Codex",
        Agent::Gemini => "Gemini CLI",
        Agent::Cursor => "Cursor",
        Agent::Opencode => "OpenCode",
    }
}

/// The agents that have a settings folder, or a program on PATH. None of them is run.
pub fn detect() -> Vec<Agent> {
    let is_here = |agent: &Agent| {
        let programs: &[&str] = match agent {
            Agent::ClaudeCode => &["claude"],
            Agent::Cursor => &["cursor", "cursor-agent"],
            other => &[other.as_str()],
        };
        user_dir(*agent).is_some_and(|dir| dir.is_dir())
            || programs
                .iter()
                .any(|name| executable::on_path(name).is_some())
    };
    Agent::ALL.into_iter().filter(is_here).collect()
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

pub fn home() -> Option<PathBuf> {
    variable("HOME")
}

pub fn user_dir(agent: Agent) -> Option<PathBuf> {
    let at_home = |name| Some(home()?.join(name));
    match agent {
        Agent::ClaudeCode => variable("CLAUDE_CONFIG_DIR").or_else(|| at_home(".claude")),
        Agent::Codex => variable("CODEX_HOME").or_else(|| at_home(".codex")),
        Agent::Gemini => Some(variable("GEMINI_CLI_HOME").or_else(home)?.join(".gemini")),
        Agent::Cursor => at_home(".cursor"),
        Agent::Opencode => Some(
            variable("XDG_CONFIG_HOME")
                .or_else(|| at_home(".config"))?
                .join("opencode"),
        ),
    }
}

pub fn dir(agent: Agent, scope: &Scope) -> Option<PathBuf> {
    match scope {
        Scope::User => user_dir(agent),
        Scope::Project(root) if agent == Agent::ClaudeCode => Some(root.join(".claude")),
        Scope::Project(root) => Some(root.join(format!(".{agent}"))),
    }
}

/// The file with the hooks comes first. `None` without a HOME.
pub fn files(agent: Agent, scope: &Scope) -> Option<Vec<(PathBuf, Part)>> {
    let dir = dir(agent, scope)?;
    Some(match agent {
        Agent::ClaudeCode => {
            let servers = match scope {
                Scope::User => variable("CLAUDE_CONFIG_DIR")
                    .or_else(home)?
                    .join(".claude.json"),
                Scope::Project(root) => root.join(".mcp.json"),
            };
            vec![
                (dir.join("settings.json"), Part::Hooks),
                (servers, Part::Server),
            ]
        }
        Agent::Codex => vec![
            (dir.join("hooks.json"), Part::Hooks),
            (dir.join("config.toml"), Part::TomlServer),
        ],
        Agent::Gemini => vec![(dir.join("settings.json"), Part::HooksAndServer)],
        Agent::Cursor => vec![
            (dir.join("hooks.json"), Part::Hooks),
            (dir.join("mcp.json"), Part::Server),
        ],
        Agent::Opencode => vec![(dir.join("plugins/belay.ts"), Part::Plugin)],
    })
}

pub fn events(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::ClaudeCode => &[
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PermissionRequest",
            "PermissionDenied",
            "PostToolUse",
            "PostToolUseFailure",
            "PostToolBatch",
            "Stop",
            "Interrupt",
            "SessionEnd",
        ],
        Agent::Codex => &[
            "SessionStart",
            "UserPromptSubmit",
            "PreToolUse",
            "PermissionRequest",
            "PostToolUse",
            "Stop",
            "Interrupt",
            "SessionEnd",
        ],
        Agent::Gemini => &[
            "SessionStart",
            "BeforeAgent",
            "BeforeModel",
            "BeforeTool",
            "Notification",
            "AfterTool",
            "AfterAgent",
            "SessionEnd",
        ],
        // Its command line may fire fewer events than its editor, so an edit is asked for twice.
        Agent::Cursor => &[
            "sessionStart",
            "beforeSubmitPrompt",
            "preToolUse",
            "postToolUse",
            "postToolUseFailure",
            "afterFileEdit",
            "afterShellExecution",
            "preCompact",
            "stop",
            "sessionEnd",
        ],
        Agent::Opencode => &[],
    }
}

/// In the agent's own unit.
pub fn timeout(agent: Agent, event: &str) -> u64 {
    let seconds = crate::hooks::DEADLINE.as_secs() + 7;
    match (agent, event) {
        (Agent::Gemini, _) => seconds * 1000,
        // The most that it allows.
        (Agent::Codex, "SessionEnd" | "Interrupt") => 3,
        _ => seconds,
    }
}

/// What only the person can do, in the agent itself.
pub fn approval(agent: Agent, scope: &Scope) -> &'static str {
    match (agent, scope) {
        (Agent::ClaudeCode, Scope::User) => {
            "Restart it. Allow `belay check` when it asks, so that its test runs count."
        }
        (Agent::ClaudeCode, Scope::Project(_)) => {
            "Restart it, trust this folder, and approve the MCP server belay. Allow `belay check` when it asks."
        }
        (Agent::Codex, _) => {
            "Restart it, trust this project, and approve Belay's hooks in `/hooks`. Until then it records nothing."
        }
        (Agent::Gemini, _) => {
            "Restart it, and trust this folder. Allow `belay check` when it asks."
        }
        (Agent::Cursor, _) => {
            "Restart it, trust this workspace, and turn on the MCP server belay in its settings."
        }
        (Agent::Opencode, _) => "Restart it. There is nothing to approve.",
    }
}
