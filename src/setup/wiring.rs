//! Belay's entries in one agent's settings.

use std::path::{Path, PathBuf};

use belay_records::internal::Agent;
use serde_json::{Value, json};

use super::agents::{self, Part};
use super::jsonc::Document;
use super::{Edit, json, plugin, toml};
use crate::advice::ErrorCode;
use crate::executable;
use crate::failure::{Failure, Outcome};

/// Keeps a missing or killed Belay from blocking the agent, and from going unnoticed.
const FALLBACK: &str = r#" || echo '{"systemMessage":"Belay did not run; see belay doctor"}'"#;
const GROUP_END: &str = "; }";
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
        let command = format!("{guard}{program}{}", self.command_end());
        if self.is_run_by_cursor() {
            format!("{{ {command}{GROUP_END}")
        } else {
            command
        }
    }

    /// Cursor runs Claude Code's hooks too. It may append the payload as a here-document, which
    /// goes to the last command alone unless all are grouped.
    pub(super) fn is_run_by_cursor(&self) -> bool {
        matches!(self.agent, Agent::Cursor | Agent::ClaudeCode)
    }

    /// Whether `init` wrote this hook, wherever Belay was then, and whether or not it is grouped.
    pub(super) fn is_own_command(&self, command: &str) -> bool {
        let ungrouped = command.strip_suffix(GROUP_END).unwrap_or(command);
        ungrouped.ends_with(&self.command_end())
    }

    fn command_end(&self) -> String {
        let flag = if self.is_shared() { " --shared" } else { "" };
        format!(" hook {}{flag}{FALLBACK}", self.agent)
    }

    /// Whether a server with this program is `init`'s, from here or from where Belay was before.
    pub(super) fn could_have_written(&self, program: &str) -> bool {
        let (theirs, own) = (Path::new(program), Path::new(&self.program));
        let is_belay = theirs.ends_with("belay") || theirs.file_name() == own.file_name();
        theirs == own || !self.is_shared() && theirs.is_absolute() && is_belay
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

    pub(super) fn files(&self) -> Outcome<Vec<(PathBuf, Part)>> {
        agents::files(self.agent, &self.scope).ok_or_else(|| {
            Failure::new(
                ErrorCode::InvalidConfig,
                "HOME is not set, so the agents' settings cannot be found",
                "Set it, or use --shared.",
            )
        })
    }

    /// Whether a project's file is really a personal one: through a link, or because the project is
    /// the home folder.
    fn is_astray(&self, path: &Path) -> bool {
        let Scope::Project(root) = &self.scope else {
            return false;
        };
        let (path, personal) = (real_path(path), agents::files(self.agent, &Scope::User));
        let mut personal = personal.into_iter().flatten();
        !path.starts_with(root) || personal.any(|(own, _)| real_path(&own) == path)
    }

    /// The files that lack something.
    pub fn install(&self) -> Outcome<Vec<Edit>> {
        let mut edits = Vec::new();
        for (path, part) in self.files()? {
            let is_astray = self.is_astray(&path);
            edits.extend(Edit::plan(path, |text| match is_astray {
                true => Err(
                    "it is a personal file, or leads out of the project, so it cannot be shared"
                        .to_owned(),
                ),
                false => self.add(part, text),
            })?);
        }
        Ok(edits)
    }

    /// The files that have something of Belay's.
    pub fn uninstall(&self) -> Outcome<Vec<Edit>> {
        let removals = self.files()?.into_iter().map(|file| self.removal(file));
        removals.filter_map(Result::transpose).collect()
    }

    /// Whether the file for hooks has any of Belay's.
    pub fn is_installed(&self) -> Outcome<bool> {
        Ok(self.removal(self.files()?.remove(0))?.is_some())
    }

    fn removal(&self, (path, part): (PathBuf, Part)) -> Outcome<Option<Edit>> {
        if !path.is_file() || self.is_astray(&path) {
            return Ok(None);
        }
        // A file that cannot be parsed is in the way only if Belay may be in it.
        let edit = Edit::plan(path, |text| match text.contains("belay") {
            true => self.remove(part, text),
            false => Ok((text.to_owned(), Vec::new())),
        })?;
        let lasting = match &self.scope {
            Scope::User => agents::user_dir(self.agent),
            Scope::Project(root) => Some(root.clone()),
        };
        Ok(edit.map(|edit| edit.pruning_inside(lasting)))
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
                toml::add_server(text, self)?
            }
            _ => {
                let mut settings = Document::parse(text)?;
                if part != Part::Server && json::add_hooks(&mut settings, self)? {
                    added.extend([hooks, format!("  each runs: {}", self.command())]);
                }
                if part != Part::Hooks && json::add_server(&mut settings, self)? {
                    added.push(server);
                }
                settings.text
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
            Part::TomlServer => Ok((toml::remove_server(text, self)?, vec![server])),
            _ => {
                let (mut settings, mut removed) = (Document::parse(text)?, Vec::new());
                if part != Part::Hooks && json::remove_server(&mut settings, self)? {
                    removed.push(server);
                }
                if part != Part::Server && json::remove_hooks(&mut settings, self)? {
                    removed.insert(0, hooks);
                }
                Ok((settings.text, removed))
            }
        }
    }
}

/// With every link followed, for a file that need not exist.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let resolve = |dir: &Path| {
        let rest = path.strip_prefix(dir).ok()?;
        Some(dir.canonicalize().ok()?.iter().chain(rest).collect())
    };
    let real = path.ancestors().find_map(resolve);
    real.unwrap_or_else(|| path.to_owned())
}
