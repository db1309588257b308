//! Putting Belay into an agent's settings, and taking it out again.

mod edit;
mod format;
mod installation;
pub(crate) mod json;
mod jsonc;
mod lines;
mod plugin;
pub(crate) mod toml;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::edit::{Edit, NewText, read_json, read_or_empty};
pub(crate) use self::format::{HookFormat, MCP_ARGUMENTS, TIMEOUT_SECONDS};
pub use self::format::{HookSwitch, SettingsFile, SettingsFormat};
pub use self::installation::Installation;
pub(crate) use self::installation::real_path;
use crate::profile::HasProfile;

/// Whose settings Belay goes into.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    /// The user's own, for every repository that is enabled.
    User,
    /// The files under this root, which are to be committed.
    Project(PathBuf),
}

/// Where one agent keeps its settings, and what Belay adds to them.
pub trait Setup: HasProfile {
    /// The folder with the user's own settings. `None` without a home folder.
    fn user_dir(&self) -> Option<PathBuf>;

    /// The files that Belay edits, the one for hooks first. `dir` is the agent's folder in `scope`.
    fn settings_files(&self, dir: &Path, scope: &Scope) -> Option<Vec<SettingsFile>>;

    /// Whether a hook's payload may be appended to its command line as a here-document.
    fn may_use_here_document(&self) -> bool;

    /// The settings that can keep the agent from running hooks that are installed.
    fn hook_switches(&self) -> &'static [HookSwitch];

    /// Whether its settings have a `statusLine`, whose command's output it shows under the prompt.
    fn has_status_line(&self) -> bool;

    /// What the person must do in the agent itself after `init`.
    fn next_steps(&self, scope: &Scope) -> &'static str;

    /// Whether the person has approved the installed hooks. `None` if the agent asks for no
    /// approval.
    fn has_approved(&self, installation: &Installation) -> Option<bool>;

    /// The payloads before and after a tool that writes `file` in `dir`, to try a hook with.
    fn edit_payloads(&self, dir: &str, file: &str) -> [Value; 2];
}
