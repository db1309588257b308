//! The repository's `belay.toml`, and the user's own `config.toml`.

pub mod checks;
pub mod drive;
pub mod forge;
pub mod rules;
pub mod sharing;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use belay_agents::usage::Prices;
use belay_council::{Alias, Choices, Library, ModelSettings, Name, Provider, Roster};
use belay_documents::encoding::Encoding;
use belay_records::internal::control::RoleName;
use belay_records::{Confidence, Slug, Verdict};
use belay_worktree::ReportPatterns;
use belay_worktree::{RepoPath, ScanLimits};
use serde::{Deserialize, Deserializer, de};

use self::checks::{Check, CheckDefinition, CheckName};
use self::drive::{DriveSettings, OwnDriveSettings, RoleSettings};
use self::forge::{ForgeEntry, ForgeSettings};
use self::rules::RuleChange;
use self::sharing::{RemoteEntry, RepositorySettings, TeamEntry};
use crate::{Error, Result};

pub const FILE_NAME: &str = "belay.toml";
const SIZE_LIMIT: u64 = 1 << 20;

/// The settings in a repository's `belay.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub limits: Limits,
    pub ignored: IgnoredSettings,
    pub resume: ResumeSettings,
    pub close: CloseSettings,
    pub artifacts: Artifacts,
    pub redact: Redact,
    pub secrets: Secrets,
    pub hooks: HookSettings,
    pub watch: WatchSettings,
    checks: BTreeMap<CheckName, CheckDefinition>,
    /// The names of the checks that [`Self::add_check`] added, which are not in the file.
    #[serde(skip)]
    added: Vec<CheckName>,
    /// An agent's changes to the file that await approval, and that these settings leave out.
    #[serde(skip)]
    pub unapproved: Vec<RuleChange>,
    pub drive: DriveSettings,
    pub roles: BTreeMap<RoleName, RoleSettings>,
    pub forge: ForgeSettings,
    pub repository: RepositorySettings,
    pub review: Choices,
    councils: BTreeMap<Name, Vec<Alias>>,
    packs: BTreeMap<Name, Choices>,
    templates: BTreeMap<String, String>,
}

/// `[limits]`: how much the store takes in, and how long it keeps it.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub untracked_file_mib: u32,
    pub new_files: u32,
    pub new_files_mib: u32,
    pub ignored_file_mib: u32,
    pub named_file_mib: u32,
    pub store_mib: u32,
    pub spare_mib: u32,
    pub keep_days: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            untracked_file_mib: 10,
            new_files: 20_000,
            new_files_mib: 256,
            ignored_file_mib: 1,
            named_file_mib: 100,
            store_mib: 2048,
            spare_mib: 2048,
            keep_days: 30,
        }
    }
}

impl Limits {
    pub fn for_scans(&self) -> ScanLimits {
        ScanLimits {
            untracked_file: bytes(self.untracked_file_mib),
            new_files: self.new_files as usize,
            new_bytes: bytes(self.new_files_mib),
        }
    }
}

/// The number of bytes in `mib` mebibytes.
pub fn bytes(mib: u32) -> u64 {
    u64::from(mib) << 20
}

/// `[ignored]`: exceptions to which ignored files are kept.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IgnoredSettings {
    /// Files and folders, from the worktree's root, that are kept as if every tool named them.
    #[serde(deserialize_with = "paths_from_root")]
    pub keep: Vec<RepoPath>,
    /// Globs for what is never kept.
    pub skip: Vec<String>,
}

fn paths_from_root<'de, D: Deserializer<'de>>(
    input: D,
) -> std::result::Result<Vec<RepoPath>, D::Error> {
    let parse = |text: &String| {
        let path = RepoPath::new(text.trim_start_matches("./").trim_matches('/'));
        path.ok_or_else(|| de::Error::custom(format!("{text:?} is no path inside the worktree")))
    };
    Vec::<String>::deserialize(input)?
        .iter()
        .map(parse)
        .collect()
}

/// `[spare]`: whether projects get a spare copy.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SpareSettings {
    pub enabled: bool,
}

impl Default for SpareSettings {
    fn default() -> Self {
        Self { enabled: true }
    }
}

/// `[watch]`: whether hooks start a watcher.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchSettings {
    pub enabled: bool,
}

impl Default for WatchSettings {
    fn default() -> Self {
        Self { enabled: true }
    }
}

/// `[resume]`: when resuming work needs a person.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeSettings {
    gate_below: Option<Confidence>,
}

impl ResumeSettings {
    /// The confidence below which a `resume-sync` checkpoint opens a gate.
    pub fn gate_below(&self) -> f64 {
        self.gate_below.map_or(0.6, f64::from)
    }
}

/// `[close]`: the message of the commit that adds a run's bundle.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CloseSettings {
    #[serde(deserialize_with = "commit_message")]
    pub message: String,
}

impl Config {
    /// The message of the commit that adds the bundle of `slug`. Unless `[close]` has one, it follows
    /// the template of `[drive]`, since a hook that wants that form wants it of every commit.
    pub fn close_message(&self, slug: &belay_records::Slug) -> String {
        let own = &self.close.message;
        let message = match &self.drive.commit_message {
            Some(template) if *own == CloseSettings::default().message => {
                template.replace("{subject}", own)
            }
            _ => own.clone(),
        };
        message.replace("{slug}", slug.as_str())
    }
}

impl Default for CloseSettings {
    fn default() -> Self {
        let message = "Close run {slug}".to_owned();
        Self { message }
    }
}

fn commit_message<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<String, D::Error> {
    let message = String::deserialize(input)?;
    if message.trim().is_empty() {
        Err(de::Error::custom("git refuses an empty commit message"))
    } else {
        Ok(message)
    }
}

/// `[artifacts]`: globs from the worktree's root, in which `{slug}` stands for the run.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Artifacts {
    pub design: Option<String>,
    pub blueprint: Option<String>,
    pub plan: Option<String>,
    pub implement_files: Vec<String>,
    pub contracts: Vec<String>,
}

/// `[redact]`: regular expressions for secrets, in addition to the built-in ones.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    pub patterns: Vec<String>,
}

/// `[secrets]`: exceptions to the screening of private files.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Secrets {
    /// Patterns, as in a `.gitignore`, for files that only look private.
    pub allow: Vec<String>,
}

/// `[hooks]`: what hooks do besides recording.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookSettings {
    pub stop_gate: bool,
    pub wrap_checks: bool,
}

impl Default for HookSettings {
    fn default() -> Self {
        Self {
            stop_gate: true,
            wrap_checks: true,
        }
    }
}

impl Config {
    pub fn load(root: &Path) -> Result<Self> {
        let text = read_text(&root.join(FILE_NAME), FILE_NAME)?;
        Self::parse(FILE_NAME, &text.unwrap_or_default())
    }

    pub fn parse(label: &str, text: &str) -> Result<Self> {
        let config: Self = parse(label, text)?;
        refuse_policy(label, config.packs.values())?;
        config
            .forge
            .validate()
            .map_err(|rule| Error::Config(format!("{label}: {rule}")))?;
        match config.review.require {
            Some(Verdict::Fail) => Err(Error::Config(format!(
                "{label}: `require` in [review] is PASS or WARN"
            ))),
            _ => Ok(config),
        }
    }

    /// The repository's review settings: defaults, councils, packs and templates.
    pub fn library(&self) -> Library {
        Library {
            defaults: self.review.clone(),
            councils: self.councils.clone(),
            packs: self.packs.clone(),
            templates: self.templates.clone(),
        }
    }

    /// All declared checks, in the order of their names.
    pub fn declared(&self) -> Vec<Check> {
        let reports = self.reports();
        let checks = self.checks.clone().into_iter();
        checks
            .map(|(name, definition)| Check::new(Some(name), definition, &reports))
            .collect()
    }

    /// Adds a check that runs the command `run`, unless one of that name is declared already.
    pub fn add_check(&mut self, name: CheckName, run: String) {
        if let Entry::Vacant(entry) = self.checks.entry(name.clone()) {
            entry.insert(CheckDefinition {
                run,
                ..CheckDefinition::default()
            });
            self.added.push(name);
        }
    }

    pub fn set_check(&mut self, name: CheckName, definition: CheckDefinition) {
        self.checks.insert(name, definition);
    }

    /// Takes `[review]`, and the tables that it refers to, from `other`.
    pub fn set_review(&mut self, other: Self) {
        self.review = other.review;
        self.councils = other.councils;
        self.packs = other.packs;
        self.templates = other.templates;
    }

    /// Whether the check is declared in the file, so that its inputs can be narrowed with `paths`.
    pub fn can_narrow(&self, check: &Check) -> bool {
        check
            .name
            .as_ref()
            .is_some_and(|name| !self.added.contains(name))
    }

    /// The checks called `names`, or all checks if `names` is empty. The result is never empty.
    pub fn select(&self, names: &[CheckName]) -> Result<Vec<Check>> {
        if self.checks.is_empty() {
            return Err(Error::NoChecks);
        }
        if let Some(name) = names.iter().find(|name| !self.checks.contains_key(name)) {
            let name = name.clone();
            let declared = self.checks.keys().cloned().collect();
            return Err(Error::UnknownCheck { name, declared });
        }
        let mut checks = self.declared();
        checks.retain(|check| {
            names.is_empty() || names.iter().any(|name| check.name.as_ref() == Some(name))
        });
        Ok(checks)
    }

    /// The JUnit reports, which are never part of the tree.
    pub fn reports(&self) -> ReportPatterns {
        ReportPatterns(
            self.checks
                .values()
                .flat_map(CheckDefinition::reports)
                .collect(),
        )
    }
}

/// The user's `config.toml`: the settings that a repository must not decide for its user.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserConfig {
    pub signing_key: Option<PathBuf>,
    pub spare: SpareSettings,
    pub hooks: HookSettings,
    pub watch: WatchSettings,
    pub redact: Redact,
    pub drive: OwnDriveSettings,
    pub roles: BTreeMap<RoleName, RoleSettings>,
    pub forges: BTreeMap<Name, ForgeEntry>,
    pub machine: Option<Slug>,
    pub remotes: BTreeMap<String, RemoteEntry>,
    pub team: Option<TeamEntry>,
    pub prices: Prices,
    providers: BTreeMap<Name, Provider>,
    models: BTreeMap<Alias, ModelSettings>,
    review: Choices,
    councils: BTreeMap<Name, Vec<Alias>>,
    packs: BTreeMap<Name, Choices>,
    templates: BTreeMap<String, String>,
}

impl UserConfig {
    pub fn load() -> Result<Self> {
        let Some(path) = user_dir().map(|dir| dir.join("config.toml")) else {
            return Ok(Self::default());
        };
        let label = path.display().to_string();
        let config: Self = parse(&label, &read_text(&path, &label)?.unwrap_or_default())?;
        refuse_policy(&label, config.packs.values().chain([&config.review]))?;
        Ok(config)
    }

    /// The providers and models that the user has configured.
    pub fn roster(&self) -> Roster {
        Roster {
            providers: self.providers.clone(),
            models: self.models.clone(),
            prices: self.prices.clone(),
        }
    }

    /// The user's review settings: defaults, councils, packs and templates.
    pub fn library(&self) -> Library {
        Library {
            defaults: self.review.clone(),
            councils: self.councils.clone(),
            packs: self.packs.clone(),
            templates: self.templates.clone(),
        }
    }

    /// The path of the signing key, which need not exist.
    pub fn key_path(&self) -> Result<PathBuf> {
        let named = self
            .signing_key
            .as_deref()
            .unwrap_or("signing_key".as_ref());
        let path = belay_platform::expand_home(named).or_else(|| Some(user_dir()?.join(named)));
        path.ok_or_else(|| Error::Key("neither HOME nor XDG_CONFIG_HOME is set".to_owned()))
    }

    /// The names of the environment variables that hold credentials for remotes and the team.
    pub fn sharing_variables(&self) -> impl Iterator<Item = &String> {
        let of_remotes = self
            .remotes
            .values()
            .flat_map(|remote| [&remote.key_id_env, &remote.secret_env]);
        of_remotes
            .chain(self.team.iter().map(|team| &team.password_env))
            .flatten()
    }
}

fn refuse_policy<'a>(label: &str, mut tables: impl Iterator<Item = &'a Choices>) -> Result<()> {
    if tables.any(Choices::has_policy) {
        Err(Error::Config(format!(
            "{label}: `require` and `exclude` belong under [review] in {FILE_NAME}"
        )))
    } else {
        Ok(())
    }
}

fn user_dir() -> Option<PathBuf> {
    Some(belay_platform::config_dir()?.join("belay"))
}

pub fn cache_dir() -> Option<PathBuf> {
    Some(belay_platform::cache_dir()?.join("belay"))
}

/// Reads a settings file, or returns `None` if there is none. Errors call the file `label`.
pub fn read_text(path: &Path, label: &str) -> Result<Option<String>> {
    let invalid = |cause: &dyn std::fmt::Display| Error::Config(format!("{label}: {cause}"));
    match path.metadata() {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            return Ok(None);
        }
        Err(error) => return Err(invalid(&error)),
        Ok(meta) if !meta.is_file() => return Err(invalid(&"it is not a file")),
        Ok(_) => {}
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes));
    read.map_err(|error| invalid(&error))?;
    decode(bytes, label).map(Some)
}

/// Decodes the bytes of a settings file, and normalises its line endings.
pub fn decode(bytes: Vec<u8>, label: &str) -> Result<String> {
    if bytes.len() as u64 > SIZE_LIMIT {
        return Err(Error::Config(format!("{label}: it is over 1 MiB")));
    }
    // Without CRLF, a command of several lines is the same on every checkout.
    let text = Encoding::decode(&bytes).map(|(text, _)| text.replace("\r\n", "\n"));
    text.ok_or_else(|| Error::Config(format!("{label}: it is not UTF-8 text; save it as UTF-8")))
}

/// Parses TOML. Errors give `label` and the line.
pub fn parse<T: de::DeserializeOwned>(label: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let line = before.map_or(1, |before| before.matches('\n').count() + 1);
        Error::Config(format!(
            "{label}, line {line}: {}",
            error.message().trim_end()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let config = Config::parse(
            FILE_NAME,
            "\u{feff}\r\n[limits]\r\n\r\nuntracked_file_mib = 3\r\n",
        );
        assert_eq!(config.unwrap().limits.untracked_file_mib, 3);
    }

    #[test]
    fn an_empty_commit_message_is_refused_before_git_sees_it() {
        let error = Config::parse(FILE_NAME, "[close]\nmessage = ' '").unwrap_err();
        assert!(error.to_string().contains("line 2: git refuses"));
    }

    #[test]
    fn a_misspelt_key_is_named_with_its_line() {
        let error = Config::parse(FILE_NAME, "\n[resume]\ngate_bellow = 0.5\n").unwrap_err();
        let expected = "belay.toml, line 3: unknown field `gate_bellow`, expected `gate_below`";
        assert_eq!(error.to_string(), expected);
    }
}
