//! Belay's entries in one agent's settings.

use std::path::{Path, PathBuf};

use belay_runs::{Agent, ErrorCode};
use serde_json::{Value, json};

use super::agents::{self, Part};
use super::json::Settings;
use super::{Edit, plugin, toml};
use crate::executable;
use crate::failure::{Failure, Outcome};

/// Keeps a missing or killed Belay from blocking the agent, and from going unnoticed.
const FALLBACK: &str = r#" || echo '{"systemMessage":"Belay did not run; see belay doctor"}'"#;
const UNLESS_MISSING: &str = "command -v belay >/dev/null 2>&1 || exit 0; ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// For every repository that is enabled.
    User,
    /// In files to be committed, under this root.
    Project(PathBuf),
}

#[derive(Debug, Clone)]
pub struct Wiring {
    pub agent: Agent,
    pub scope: Scope,
    /// How the agent starts Belay.
    pub(super) program: String,
}

impl Wiring {
    pub fn new(agent: Agent, scope: Scope) -> Outcome<Self> {
        let program = match scope {
            // An editor may have been started without the shell's PATH.
            Scope::User => executable::path()?
                .into_os_string()
                .into_string()
                .map_err(|_| {
                    Failure::new(
                        ErrorCode::Io,
                        "Belay's own path is not UTF-8",
                        "Move it to another folder.",
                    )
                })?,
            Scope::Project(_) => "belay".to_owned(),
        };
        Ok(Self {
            agent,
            scope,
            program,
        })
    }

    pub fn is_shared(&self) -> bool {
        self.scope != Scope::User
    }

    /// The shell command of every hook.
    pub fn command(&self) -> String {
        let program = executable::as_word(Path::new(&self.program)).unwrap_or_default();
        let guard = if self.is_shared() { UNLESS_MISSING } else { "" };
        format!("{guard}{program}{}", self.command_end())
    }

    /// What tells Belay's hooks from the person's own, wherever Belay was when they were written.
    pub(super) fn command_end(&self) -> String {
        let flag = if self.is_shared() { " --shared" } else { "" };
        format!(" hook {}{flag}{FALLBACK}", self.agent)
    }

    pub(super) fn server(&self) -> Value {
        match self.agent {
            // It starts servers in no particular folder.
            Agent::Cursor => {
                json!({ "command": self.program, "args": ["-C", "${workspaceFolder}", "mcp"] })
            }
            _ => json!({ "command": self.program, "args": ["mcp"] }),
        }
    }

    fn files(&self) -> Outcome<Vec<(PathBuf, Part)>> {
        agents::files(self.agent, &self.scope).ok_or_else(|| {
            Failure::new(
                ErrorCode::InvalidConfig,
                "HOME is not set, so the agents' settings cannot be found",
                "Set it, or use --shared.",
            )
        })
    }

    /// One for each file, even if it has all that it needs.
    pub fn install(&self) -> Outcome<Vec<Edit>> {
        self.files()?
            .into_iter()
            .map(|(path, part)| Edit::plan(path, |text| self.add(part, text)))
            .collect()
    }

    pub fn uninstall(&self) -> Outcome<Vec<Edit>> {
        let remove = |(path, part)| {
            // A file that cannot be parsed is in the way only if Belay may be in it.
            Edit::plan(path, |text| {
                match text.to_ascii_lowercase().contains("belay") {
                    true => self.remove(part, text),
                    false => Ok((text.to_owned(), Vec::new())),
                }
            })
        };
        self.files()?.into_iter().map(remove).collect()
    }

    /// Whether the file for hooks has any of Belay's.
    pub fn is_installed(&self) -> Outcome<bool> {
        Ok(self.uninstall()?.first().is_some_and(Edit::is_change))
    }

    /// Why the agent will not run hooks that are installed, if its settings tell.
    pub fn obstacle(&self) -> Option<&'static str> {
        let read = |path: &Path| super::edit::read(path).ok().flatten().unwrap_or_default();
        let (hooks_file, _) = self.files().ok()?.into_iter().next()?;
        let setting = |pointer| {
            Settings::parse(&read(&hooks_file))
                .ok()?
                .value()
                .pointer(pointer)?
                .as_bool()
        };
        match self.agent {
            Agent::ClaudeCode => {
                (setting("/disableAllHooks")?).then_some("its settings have `disableAllHooks`")
            }
            Agent::Gemini => (!setting("/hooksConfig/enabled")?)
                .then_some("its settings turn `hooksConfig.enabled` off"),
            Agent::Codex => {
                toml::has_hooks_off(&read(&agents::user_dir(Agent::Codex)?.join("config.toml")))
                    .then_some("its settings turn `features.hooks` off")
            }
            Agent::Cursor | Agent::Opencode => None,
        }
    }

    /// The new text, and what was added to it.
    fn add(&self, part: Part, text: &str) -> Result<(String, Vec<String>), String> {
        let hooks = format!("hooks for {}", agents::events(self.agent).join(", "));
        let server = format!("the MCP server belay: {} mcp", self.program);
        let mut added = Vec::new();
        let text = match part {
            Part::Plugin => {
                added.push(format!(
                    "a plugin that runs {} hook opencode, and adds the MCP server belay",
                    self.program
                ));
                plugin::write(self, text)?
            }
            Part::TomlServer => {
                added.push(server);
                toml::add_server(text, &self.program)?
            }
            _ => {
                let settings = Settings::parse(text)?;
                if part != Part::Server && settings.changes(|| settings.add_hooks(self))? {
                    added.extend([hooks, format!("  each runs: {}", self.command())]);
                }
                if part != Part::Hooks
                    && settings.changes(|| settings.add_server(&self.server()))?
                {
                    added.push(server);
                }
                settings.to_string()
            }
        };
        Ok((text, added))
    }

    /// The new text, which is empty if nothing else was in it, and what was taken out.
    fn remove(&self, part: Part, text: &str) -> Result<(String, Vec<String>), String> {
        let (hooks, server) = (
            "Belay's hooks".to_owned(),
            "the MCP server belay".to_owned(),
        );
        match part {
            Part::Plugin => Ok((plugin::remove(text), vec!["Belay's plugin".to_owned()])),
            Part::TomlServer => Ok((toml::remove_server(text)?, vec![server])),
            _ => {
                let (settings, mut removed) = (Settings::parse(text)?, Vec::new());
                removed
                    .extend((part != Part::Server && settings.remove_hooks(self)).then_some(hooks));
                removed.extend((part != Part::Hooks && settings.remove_server()).then_some(server));
                let is_spent = !removed.is_empty() && settings.is_bare();
                Ok((
                    if is_spent {
                        String::new()
                    } else {
                        settings.to_string()
                    },
                    removed,
                ))
            }
        }
    }
}
