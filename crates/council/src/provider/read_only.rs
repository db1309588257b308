//! Each agent's way to answer one prompt as a seat: it writes nothing, and reads only its checkout.

use std::io;
use std::path::{Path, PathBuf};

use belay_records::internal::Agent;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::verbatim::{codex_flags, codex_settings, gemini_session};
use crate::plan::Model;
use crate::prompt::Prompt;

/// A rule of the user's that allows `Read` would otherwise allow it everywhere.
const CLAUDE_SETTINGS: &str =
    r#"{"disableAllHooks":true,"permissions":{"blockReadsOutsideWorkingDirectories":true}}"#;
/// With these, `@path` in a prompt attaches no file, and no `CLAUDE.md`, skill or plugin is loaded.
const CLAUDE_SWITCHES: [&str; 2] = ["CLAUDE_CODE_DISABLE_ATTACHMENTS", "CLAUDE_CODE_SAFE_MODE"];
const CODEX_SETTINGS: [&str; 8] = [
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
/// As an administrator's policy, this outranks whatever the user has allowed.
const GEMINI_POLICY: &str = r#"
[[rule]]
toolName = "*"
decision = "deny"
priority = 998

[[rule]]
toolName = ["read_file", "glob", "grep_search", "list_directory"]
decision = "allow"
priority = 999
"#;
const OPENCODE_AGENT: &str = "belay-reviewer";
const OPENCODE_SETTINGS: &str = "OPENCODE_CONFIG_CONTENT";

/// Returns the standard input for `command`. The files that it needs are put in `folder`.
pub(super) fn set_read_only(
    agent: Agent,
    command: &mut Command,
    model: &Model,
    prompt: &Prompt,
    folder: &Path,
) -> io::Result<String> {
    let file = |name: &str, text: &str| {
        let path = folder.join(name);
        std::fs::write(&path, text).map(|()| path)
    };
    let schema = prompt.schema.value.to_string();
    let mut input = prompt.joined();
    match agent {
        Agent::ClaudeCode => command
            .args(["-p", "--output-format", "json", "--no-session-persistence"])
            .args(["--tools", "Read,Grep,Glob", "--strict-mcp-config"])
            .args(["--permission-mode", "default"])
            .args(["--settings", CLAUDE_SETTINGS])
            .args(["--json-schema", &schema])
            .envs(CLAUDE_SWITCHES.map(|name| (name, "1"))),
        Agent::Codex => {
            let readable = codex_readable(Path::new(command.as_std().get_program()))?;
            command
                // A command that one of the user's rules allows would run outside the sandbox.
                .args(["exec", "--json", "--ignore-rules"])
                .args(codex_settings(&CODEX_SETTINGS))
                .args(codex_settings(&[&readable, &codex_path()]))
                .args(codex_flags(&input)?)
                .args(["--ephemeral", "--skip-git-repo-check", "--output-schema"])
                .arg(file("schema.json", &schema)?)
        }
        // Its plan mode is not read-only without a terminal. The default one denies what would ask.
        Agent::Gemini => {
            let session = gemini_session(&std::mem::take(&mut input));
            command
                .args(["--output-format", "json", "--approval-mode", "default"])
                .args(["--skip-trust", "--admin-policy"])
                .arg(file("policy.toml", GEMINI_POLICY)?)
                .arg("--session-file")
                .arg(file("session.jsonl", &session)?)
                .args(["--prompt", "Give your reply now."])
        }
        Agent::Cursor => {
            command.args(["-p", "--mode", "ask", "--output-format", "json", "--trust"])
        }
        // For a title it would send the whole prompt once more, and report no tokens for that.
        Agent::Opencode => command
            .args(["run", "--format", "json", "--title", "Belay review"])
            .args(["--agent", OPENCODE_AGENT])
            .env(OPENCODE_SETTINGS, opencode_settings()?)
            .env("OPENCODE_DISABLE_CLAUDE_CODE", "1"),
    };
    if let Some(id) = &model.id {
        command.args(["--model", id.as_str()]);
    }
    command.args((agent == Agent::Codex).then_some("-"));
    Ok(input)
}

/// The setting that lets Codex's commands read the system's programs and the checkout. They must
/// also read Codex itself, which starts them from inside its sandbox.
fn codex_readable(program: &Path) -> io::Result<String> {
    let itself = json!(installation(program)?.to_string_lossy());
    Ok(format!(
        r#"permissions.belay-reviewer.filesystem={{":minimal"="read",":workspace_roots"="read",{itself}="read"}}"#
    ))
}

/// The setting that gives Codex's commands a PATH with folders that they may read.
fn codex_path() -> String {
    let users = std::env::var("PATH").unwrap_or_default();
    let path = json!(format!("{users}:/usr/bin:/bin"));
    format!("shell_environment_policy.set.PATH={path}")
}

/// The program's own file or, if npm installed it, the folder with the packages that it starts.
fn installation(program: &Path) -> io::Result<PathBuf> {
    let file = program.canonicalize()?;
    let packages = file.ancestors().filter(|dir| dir.ends_with("node_modules"));
    Ok(packages.last().unwrap_or(&file).to_owned())
}

/// The seat is an agent of its own, because an agent's permissions outrank the general ones.
fn opencode_settings() -> io::Result<String> {
    let users = std::env::var(OPENCODE_SETTINGS).unwrap_or_default();
    let mut settings: Map<_, _> = match users.trim() {
        "" => Map::new(),
        text => serde_json::from_str(text)
            .map_err(|_| io::Error::other(format!("{OPENCODE_SETTINGS} is not a JSON object")))?,
    };
    // The last rule that matches wins.
    let permission =
        json!({ "*": "deny", "read": "allow", "glob": "allow", "grep": "allow", "list": "allow" });
    let seat = json!({ "mode": "primary", "permission": permission });
    settings.insert("agent".into(), json!({ OPENCODE_AGENT: seat }));
    // A review is not for publishing, and leaves nothing to undo.
    settings.insert("share".into(), "disabled".into());
    settings.insert("snapshot".into(), false.into());
    Ok(Value::Object(settings).to_string())
}
