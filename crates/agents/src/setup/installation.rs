//! Belay's entries in one agent's settings.

use std::path::{Path, PathBuf};

use belay_platform::Readers;
use belay_records::internal::Agent;
use jiff::Timestamp;

use super::jsonc::Document;
use super::{
    Edit, HookSwitch, NewText, Scope, SettingsFile, SettingsFormat, Setup, json, plugin, toml,
};
use crate::{Error, Result};

/// The end of each hook command. It keeps a missing or killed Belay from blocking the agent, and
/// from going unnoticed.
const FALLBACK: &str = r#" || echo '{"systemMessage":"Belay did not run; see belay doctor"}'"#;
const STATUS_LINE_END: &str = " status --line";
const GROUP_END: &str = "; }";
const UNLESS_MISSING: &str = "command -v belay >/dev/null 2>&1 || exit 0; ";
/// Has a shared hook prefer the copy that `init` has kept, if any, to a launcher or to nothing.
const KEPT_COPY_FIRST: &str = r#"PATH="${XDG_DATA_HOME:-$HOME/.local/share}/belay/bin:$PATH"; "#;

/// Belay's hooks and MCP server for one agent, in the user's or a project's settings.
pub struct Installation {
    pub setup: &'static dyn Setup,
    pub scope: Scope,
    /// How the agent starts Belay.
    pub program: String,
    /// What its hooks start instead, which takes the same arguments.
    pub hook_program: String,
    /// Whether to put Belay's line into the agent's status line, if that is free.
    pub wants_status_line: bool,
}

impl Installation {
    pub fn agent(&self) -> Agent {
        self.setup.profile().agent
    }

    /// Whether the settings are a project's, which are committed and so shared with others.
    pub fn is_shared(&self) -> bool {
        self.scope != Scope::User
    }

    /// The shell command of every hook.
    pub fn command(&self) -> String {
        let program = shlex::try_quote(&self.hook_program).unwrap_or_default();
        let guard = if self.is_shared() {
            [KEPT_COPY_FIRST, UNLESS_MISSING].concat()
        } else {
            String::new()
        };
        let command = format!("{guard}{program}{}", self.command_end());
        // A here-document goes to the last command alone, unless all are grouped.
        if self.setup.may_use_here_document() {
            format!("{{ {command}{GROUP_END}")
        } else {
            command
        }
    }

    /// Whether `init` wrote this hook, wherever Belay was then, and whether or not it is grouped.
    pub(super) fn is_own_command(&self, command: &str) -> bool {
        let ungrouped = command.strip_suffix(GROUP_END).unwrap_or(command);
        ungrouped.ends_with(&self.command_end())
    }

    fn command_end(&self) -> String {
        let flag = if self.is_shared() { " --shared" } else { "" };
        format!(" hook {}{flag}{FALLBACK}", self.agent())
    }

    /// Whether a server with this program is `init`'s, from here or from where Belay was before.
    pub(super) fn could_have_written(&self, program: &str) -> bool {
        let theirs = Path::new(program);
        let own = Path::new(&self.program);
        let is_belay = theirs.ends_with("belay") || theirs.file_name() == own.file_name();
        theirs == own || !self.is_shared() && theirs.is_absolute() && is_belay
    }

    /// The agent's folder in `scope`.
    fn dir(&self, scope: &Scope) -> Option<PathBuf> {
        match scope {
            Scope::User => self.setup.user_dir(),
            Scope::Project(root) => Some(root.join(self.setup.profile().project_dir)),
        }
    }

    fn files(&self, scope: &Scope) -> Result<Vec<SettingsFile>> {
        let files = self
            .dir(scope)
            .and_then(|dir| self.setup.settings_files(&dir, scope));
        files.ok_or(Error::NoHome)
    }

    pub(crate) fn hooks_file(&self) -> Result<SettingsFile> {
        self.files(&self.scope)?
            .into_iter()
            .next()
            .ok_or(Error::NoHome)
    }

    /// Whether a project's file is really a personal one: through a link, or because the project is
    /// the home folder.
    fn is_personal(&self, path: &Path) -> bool {
        let Scope::Project(root) = &self.scope else {
            return false;
        };
        let path = real_path(path);
        let mut personal = self.files(&Scope::User).into_iter().flatten();
        !path.starts_with(root) || personal.any(|file| real_path(&file.path) == path)
    }

    /// Plans the edits that add what is missing.
    pub fn install(&self) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for SettingsFile {
            path,
            format,
            is_private,
        } in self.files(&self.scope)?
        {
            if self.is_personal(&path) {
                let cause =
                    "it is a personal file, or leads out of the project, so it cannot be shared";
                return Err(Error::InvalidSettings {
                    path,
                    cause: cause.to_owned(),
                });
            }
            if let Some(mut edit) = Edit::plan(path, |text| self.add(format, text))? {
                if is_private {
                    edit.readers = Readers::Owner;
                }
                edits.push(edit);
            }
        }
        Ok(edits)
    }

    /// Plans the edits that remove all that is Belay's.
    pub fn uninstall(&self) -> Result<Vec<Edit>> {
        let removals = self
            .files(&self.scope)?
            .into_iter()
            .map(|file| self.removal(file));
        removals.filter_map(Result::transpose).collect()
    }

    /// Whether the file for hooks has any of Belay's.
    pub fn is_installed(&self) -> Result<bool> {
        Ok(self.removal(self.hooks_file()?)?.is_some())
    }

    /// Whether the agent has a status line that neither these settings nor the user's fill.
    pub fn has_free_status_line(&self) -> bool {
        let files = [&self.scope, &Scope::User].map(|scope| self.files(scope).unwrap_or_default());
        self.setup.has_status_line()
            && files.iter().filter_map(|files| files.first()).all(|file| {
                super::read_json(&file.path)
                    .get(json::STATUS_LINE)
                    .is_none()
            })
    }

    /// The command of Belay's status line.
    pub(super) fn status_line_command(&self) -> String {
        let guard = if self.is_shared() { UNLESS_MISSING } else { "" };
        format!(
            "{guard}{}{STATUS_LINE_END}",
            shlex::try_quote(&self.program).unwrap_or_default()
        )
    }

    /// Whether `init` wrote this status line, wherever Belay was then.
    pub(super) fn is_own_status_line(&self, command: &str) -> bool {
        let words = command
            .trim_start_matches(UNLESS_MISSING)
            .strip_suffix(STATUS_LINE_END)
            .and_then(shlex::split);
        matches!(words.as_deref(), Some([program]) if self.could_have_written(program))
    }

    /// When the file for hooks last changed.
    pub fn written_at(&self) -> Option<Timestamp> {
        let meta = self.hooks_file().ok()?.path.metadata().ok()?;
        meta.modified().ok()?.try_into().ok()
    }

    /// Names the setting that keeps the agent from running its hooks in the project at `root`.
    pub fn obstacle(&self, root: Option<&Path>) -> Option<String> {
        let project = root.and_then(|root| self.dir(&Scope::Project(root.into())));
        let user = self.setup.user_dir();
        let obstacle = |switch: &HookSwitch| {
            let shared = switch
                .files
                .iter()
                .map(|name| project.as_ref().zip(Some(name)));
            let files = shared
                .chain([user.as_ref().zip(switch.files.last())])
                .flatten();
            let mut paths = files.map(|(dir, name)| dir.join(name));
            let (is_off, path) = paths.find_map(|path| Some(((switch.is_off)(&path)?, path)))?;
            is_off.then(|| format!("{} {}", path.display(), switch.description))
        };
        self.setup.hook_switches().iter().find_map(obstacle)
    }

    fn removal(&self, SettingsFile { path, format, .. }: SettingsFile) -> Result<Option<Edit>> {
        if !path.is_file() || self.is_personal(&path) {
            return Ok(None);
        }
        let mut edit = Edit::plan(path, |text| {
            if text.contains("belay") {
                return self.remove(format, text);
            }
            // A file that cannot be parsed is in the way only if Belay may be in it.
            Ok(NewText {
                text: text.to_owned(),
                description: Vec::new(),
            })
        })?;
        if let Some(edit) = &mut edit {
            edit.prune_inside = match &self.scope {
                Scope::User => self.setup.user_dir(),
                Scope::Project(root) => Some(root.clone()),
            };
        }
        Ok(edit)
    }

    fn add(&self, format: SettingsFormat, text: &str) -> std::result::Result<NewText, String> {
        let server = format!("the MCP server belay: {} mcp", self.program);
        let mut description = Vec::new();
        let text = match format {
            SettingsFormat::Plugin(template) => {
                description.push(format!(
                    "a plugin that runs {} hook {}{}, and adds the MCP server belay",
                    self.hook_program,
                    self.agent(),
                    if self.is_shared() { " --shared" } else { "" }
                ));
                plugin::write(self, template, text)?
            }
            SettingsFormat::Toml => {
                description.push(server);
                toml::add_server(text, self)?
            }
            SettingsFormat::Json {
                hooks,
                server_arguments,
            } => {
                let mut settings = Document::parse(text)?;
                if let Some(hooks) = hooks
                    && json::add_hooks(&mut settings, self, hooks)?
                {
                    description.push(format!("hooks for {}", hooks.events.join(", ")));
                    description.push(format!("  each runs: {}", self.command()));
                }
                if hooks.is_some()
                    && self.setup.has_status_line()
                    && json::add_status_line(&mut settings, self)?
                {
                    description.push(format!("the status line: {}", self.status_line_command()));
                }
                if let Some(arguments) = server_arguments
                    && json::add_server(&mut settings, self, arguments)?
                {
                    description.push(server);
                }
                settings.text
            }
        };
        Ok(NewText { text, description })
    }

    fn remove(&self, format: SettingsFormat, text: &str) -> std::result::Result<NewText, String> {
        let server = "the MCP server belay".to_owned();
        let mut description = Vec::new();
        let text = match format {
            SettingsFormat::Plugin(_) => {
                description.push("Belay's plugin".to_owned());
                plugin::remove(text)
            }
            SettingsFormat::Toml => {
                description.push(server);
                toml::remove_server(text, self)?
            }
            SettingsFormat::Json {
                hooks,
                server_arguments,
            } => {
                let mut settings = Document::parse(text)?;
                if json::remove_status_line(&mut settings, self)? {
                    description.push("Belay's status line".to_owned());
                }
                if let Some(arguments) = server_arguments
                    && json::remove_server(&mut settings, self, arguments)?
                {
                    description.push(server);
                }
                if let Some(hooks) = hooks
                    && json::remove_hooks(&mut settings, self, hooks)?
                {
                    description.insert(0, "Belay's hooks".to_owned());
                }
                settings.text
            }
        };
        Ok(NewText { text, description })
    }
}

/// `path` with every link followed. The file need not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolve = |dir: &Path| {
        let rest = path.strip_prefix(dir).ok()?;
        Some(dir.canonicalize().ok()?.iter().chain(rest).collect())
    };
    let real = path.ancestors().find_map(resolve);
    real.unwrap_or_else(|| path.to_owned())
}
