//! Descriptions of the agents' settings files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::hooks::DEADLINE;

/// How long an agent is to wait for a hook.
pub(crate) const TIMEOUT_SECONDS: u64 = DEADLINE.as_secs() + 7;
pub(crate) const MCP_ARGUMENTS: &[&str] = &["mcp"];

/// One of an agent's settings files that Belay edits.
pub struct SettingsFile {
    pub path: PathBuf,
    pub format: SettingsFormat,
    /// Whether the agent will put credentials into it, so that only its owner may read a new one.
    pub is_private: bool,
}

/// How a file is written, and what Belay adds to it.
#[derive(Clone, Copy)]
pub enum SettingsFormat {
    Json {
        hooks: Option<&'static HookFormat>,
        /// The arguments with which the agent is to start Belay's MCP server.
        server_arguments: Option<&'static [&'static str]>,
    },
    /// A TOML file, to which Belay adds its MCP server.
    Toml,
    /// The whole file is Belay's. This is its source, before Belay's path is put in.
    Plugin(&'static str),
}

/// How hooks are declared in JSON settings.
pub struct HookFormat {
    /// The events that Belay needs.
    pub events: &'static [&'static str],
    /// Makes the entry that runs `command` at `event`.
    pub entry: fn(event: &str, command: &str) -> Value,
    /// The `version` that the file must state, if any.
    pub version: Option<u32>,
}

/// A setting that can turn an agent's hooks off. Belay only reads it.
pub struct HookSwitch {
    /// The files that can hold it, in the project's folder for the agent, by precedence. The last
    /// is in the user's folder too.
    pub files: &'static [&'static str],
    /// What such a file does, for a message that begins with its path.
    pub description: &'static str,
    /// Whether a file turns the hooks off. `None` if it does not say, so that the next one decides.
    pub is_off: fn(&Path) -> Option<bool>,
}

impl SettingsFile {
    pub(crate) fn new(path: PathBuf, format: SettingsFormat) -> Self {
        Self {
            path,
            format,
            is_private: false,
        }
    }
}

impl SettingsFormat {
    pub(crate) fn json_hooks(hooks: &'static HookFormat) -> Self {
        Self::Json {
            hooks: Some(hooks),
            server_arguments: None,
        }
    }

    pub(crate) fn json_server(arguments: &'static [&'static str]) -> Self {
        Self::Json {
            hooks: None,
            server_arguments: Some(arguments),
        }
    }
}
