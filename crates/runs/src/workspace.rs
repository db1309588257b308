//! A worktree with its store and configuration.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use belay_platform::TempFolder;
use belay_records::{Redactor, Slug};
use belay_store::{Durability, EntryKind, Lock, Run, Store};
use belay_worktree::{Objects, Progress, RepoPath, Selection, Worktree};
use jiff::Timestamp;
use serde::Serialize;

use crate::blobs::StoreBlobs;
use crate::config::{Config, HookSettings, UserConfig};
use crate::screen::{env_files, redact_for_journal};
use crate::signing::Key;
use crate::{Error, Result};

/// How long to wait for another process's step in the same worktree.
const STEP_PATIENCE: Duration = Duration::from_secs(30);

/// Where a command was given, and for which run.
#[derive(Debug, Clone)]
pub struct Location {
    pub dir: PathBuf,
    /// `None` means the current run of the worktree and branch.
    pub run: Option<Slug>,
}

pub struct Repo {
    pub(crate) location: Location,
    pub(crate) worktree: Worktree,
    pub(crate) config: Config,
    /// Why `config` holds the defaults although there is a file.
    config_problem: Option<String>,
    blobs: StoreBlobs,
    pub(crate) progress: Rc<dyn Progress>,
    /// Compiled only by commands that store text.
    redactor: OnceCell<Redactor>,
    /// Holds the store where the repository has none and must not get one.
    temporary: Option<TempFolder>,
    /// Where checks leave their evidence while the real store is read-only.
    pub(crate) spool: Option<PathBuf>,
    /// Its change is what a forge shows, whatever the branches here have.
    pub(crate) is_served: bool,
    /// Where a task's work belongs, even if its author has taken steps on another branch.
    pub(crate) task_branch: Option<String>,
    /// The command was given in another worktree.
    pub(crate) is_visited: bool,
}

/// Proof that no other process is taking a step in this worktree, or deleting blobs.
pub(crate) struct StepLock(#[expect(dead_code, reason = "held for their effect")] [Lock; 2]);

impl Repo {
    /// For commands that need an earlier step. Creates nothing.
    pub fn open(location: &Location, progress: Rc<dyn Progress>) -> Result<Self> {
        let worktree = Worktree::discover(&location.dir)?;
        if !Store::exists(worktree.store_dir()?) {
            return Err(location.run.clone().map_or(Error::NoRun, Error::UnknownRun));
        }
        Self::new(location, worktree, progress)
    }

    /// For commands that record. Creates the store on first use.
    pub fn create(location: &Location, progress: Rc<dyn Progress>) -> Result<Self> {
        Self::new(location, Worktree::discover(&location.dir)?, progress)
    }

    /// Makes a folder a worktree of its own, whatever repository lies above it.
    pub fn create_apart(location: &Location, progress: Rc<dyn Progress>) -> Result<Self> {
        Worktree::create_plain(&location.dir)?;
        Self::create(location, progress)
    }

    /// For commands that also work where nothing was ever recorded. Leaves nothing behind.
    pub fn visit(location: &Location, progress: Rc<dyn Progress>) -> Result<Self> {
        let worktree = Worktree::discover(&location.dir)?;
        if Store::exists(worktree.store_dir()?) {
            return Self::new(location, worktree, progress);
        }
        Self::with_temporary_store(location, worktree, &std::env::temp_dir(), progress)
    }

    pub(crate) fn with_temporary_store(
        location: &Location,
        worktree: Worktree,
        parent: &Path,
        progress: Rc<dyn Progress>,
    ) -> Result<Self> {
        let dir = TempFolder::new_in(parent, "store").map_err(Error::file(parent))?;
        let mut repo = Self::with_store(location, worktree, Store::open(dir.path())?, progress);
        repo.temporary = Some(dir);
        Ok(repo)
    }

    fn new(location: &Location, worktree: Worktree, progress: Rc<dyn Progress>) -> Result<Self> {
        let store = Store::open(worktree.store_dir()?)?;
        Ok(Self::with_store(location, worktree, store, progress))
    }

    pub(crate) fn with_store(
        location: &Location,
        worktree: Worktree,
        store: Store,
        progress: Rc<dyn Progress>,
    ) -> Self {
        let loaded = Config::load(worktree.root());
        let mut repo = Self {
            location: location.clone(),
            config_problem: loaded.as_ref().err().map(Error::to_string),
            config: loaded.unwrap_or_default(),
            blobs: StoreBlobs(store),
            worktree,
            progress,
            redactor: OnceCell::new(),
            temporary: None,
            spool: None,
            is_served: false,
            task_branch: None,
            is_visited: false,
        };
        if let Err(error) = crate::check::enforce_approved_rules(&mut repo) {
            repo.config_problem.get_or_insert(error.to_string());
        }
        repo
    }

    /// Going back works without this, since it may be how a broken `belay.toml` gets mended.
    pub fn require_config(&self) -> Result<()> {
        self.config_problem
            .clone()
            .map_or(Ok(()), |problem| Err(Error::Config(problem)))
    }

    pub(crate) fn replace_config(&mut self, config: Config) {
        (self.config, self.config_problem) = (config, None);
        self.redactor.take();
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn is_repository(&self) -> bool {
        self.worktree.is_repository()
    }

    pub fn store(&self) -> &Store {
        &self.blobs.0
    }

    pub(crate) fn into_store(self) -> Store {
        self.blobs.0
    }

    pub(crate) fn objects(&self) -> Objects<'_> {
        Objects::new(&self.worktree, &self.blobs, &*self.progress)
    }

    pub(crate) fn redactor(&self) -> Result<&Redactor> {
        if let Some(redactor) = self.redactor.get() {
            return Ok(redactor);
        }
        let user = UserConfig::load()?;
        let patterns = [&user.redact.patterns[..], &self.config.redact.patterns].concat();
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let environment = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        // A provider's key is a secret, whatever its variable is called.
        let roster = user.roster();
        let keys = roster
            .key_variables()
            .filter_map(|name| std::env::var(name).ok());
        let keys = keys.chain(
            user.sharing_variables()
                .filter_map(|name| std::env::var(name).ok()),
        );
        let environment = environment.chain(keys.map(|key| ("API_KEY".to_owned(), key)));
        let redactor = Redactor::new(environment, &patterns);
        let redactor =
            redactor.map_err(|error| Error::Config(format!("redact.patterns: {error}")))?;
        let variables = env_files::known_variables(self)?;
        Ok(self
            .redactor
            .get_or_init(|| redactor.with_private_variables(variables)))
    }

    /// Also knows the `.env` files of every package. Finding those costs more than a tool's hook can spend.
    pub(crate) fn thorough_redactor(&self) -> Result<Redactor> {
        Ok(self
            .redactor()?
            .clone()
            .with_private_variables(env_files::all_variables(self)?))
    }

    pub fn redact(&self, text: &str) -> Result<String> {
        Ok(self.redactor()?.text(text))
    }

    /// A command as a shell would read it, redacted. Quoting could hide a secret, and one word
    /// can announce the next, so it is redacted before and after joining.
    pub(crate) fn command_line(&self, words: &[OsString]) -> Result<String> {
        let words = words
            .iter()
            .map(|word| self.redact(&word.to_string_lossy()));
        let words = words.collect::<Result<Vec<_>>>()?;
        let line = shlex::try_join(words.iter().map(String::as_str));
        redact_for_journal(self, &line.unwrap_or_else(|_| words.join(" ")))
    }

    /// Either file can turn a feature off.
    pub(crate) fn settings(&self) -> HookSettings {
        let (ours, users) = (
            self.config.hooks,
            UserConfig::load().unwrap_or_default().hooks,
        );
        HookSettings {
            stop_gate: ours.stop_gate && users.stop_gate,
            wrap_checks: ours.wrap_checks && users.wrap_checks,
        }
    }

    pub(crate) fn key(&self) -> Result<Key> {
        Key::load(&UserConfig::load()?)
    }

    /// Adds one journal entry, in a transaction of its own.
    pub fn append(&self, run: &Run, kind: EntryKind, entry: &impl Serialize) -> Result<()> {
        let store = self.store();
        Ok(store.write(Durability::PowerLoss, || store.append(run.id, kind, entry))?)
    }

    /// Steps are numbered in the order in which they looked at the files.
    pub(crate) fn lock_for_step(&self) -> Result<StepLock> {
        let name = format!("step {}", self.worktree.name());
        let store = self.store();
        let lock = StepLock([store.lock(&name, STEP_PATIENCE)?, store.keep_blobs()?]);
        crate::check::note_rules(self)?;
        Ok(lock)
    }

    /// Paths as a person types them, from the folder they are in. None at all selects everything.
    pub fn select(&self, paths: &[PathBuf]) -> Result<Selection> {
        let paths = paths.iter().map(|path| self.repo_path(path));
        let paths: Option<Vec<_>> = paths.collect::<Result<Vec<_>>>()?.into_iter().collect();
        Ok(paths
            .filter(|paths| !paths.is_empty())
            .map_or(Selection::Everything, Selection::Only))
    }

    /// `None` for the root itself. The path need not exist, and its last name is not followed.
    pub(crate) fn repo_path(&self, path: &Path) -> Result<Option<RepoPath>> {
        let dir = &self.location.dir;
        let mut absolute = dir.canonicalize().map_err(Error::file(dir))?;
        for component in path.components() {
            match component {
                Component::ParentDir => _ = absolute.pop(),
                Component::CurDir => {}
                other => absolute.push(other),
            }
        }
        // The root may have been reached through a link, as /tmp is on macOS.
        let is_root = |dir: &&Path| {
            dir.canonicalize()
                .is_ok_and(|dir| dir == self.worktree.root())
        };
        let root = absolute.ancestors().filter(is_root).last();
        let inside = root.and_then(|root| absolute.strip_prefix(root).ok());
        let outside = || Error::PathOutside(path.to_owned());
        match inside.ok_or_else(outside)?.as_os_str().as_bytes() {
            b"" => Ok(None),
            bytes => RepoPath::new(bytes).map(Some).ok_or_else(outside),
        }
    }
}

/// The present, to the millisecond.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

pub(crate) fn unique_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
