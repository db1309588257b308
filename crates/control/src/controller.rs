//! The state that a controller keeps between its passes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use belay_history::base_config;
use belay_history::repo::Repo;
use belay_records::internal::control::{Item, Token};
use belay_store::Run;

use crate::forge::cache::ForgeCache;
use crate::forge::item::ForgeItem;
use crate::forge::link::Link;
use crate::forge::read::ForgeReader;
use crate::settings::Settings;
use crate::team_worker::TeamWorker;
use crate::{Error, Explain, Result};

/// A repository, the rules of its default branch, and its connections to a forge and a team.
pub struct Controller {
    pub(crate) repo: Repo,
    pub(crate) settings: Arc<Settings>,
    pub(crate) link: Option<Link>,
    pub(crate) forge_cache: ForgeCache,
    pub(crate) team_worker: Option<TeamWorker>,
    repo_name: Token,
}

impl Controller {
    /// Loads the settings from the default branch. No forge or team is connected yet.
    pub fn new(mut repo: Repo, explain: Explain) -> Result<Self> {
        let settings = Arc::new(Settings::load(&repo, explain)?);
        base_config::adopt(&mut repo, &settings.base, &[]);
        let repo_name = Token::from_text(
            &repo
                .main_root()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy(),
        );
        Ok(Self {
            repo,
            settings,
            link: None,
            forge_cache: ForgeCache::default(),
            team_worker: None,
            repo_name,
        })
    }

    /// Reads the settings again, since the default branch may have moved.
    pub(crate) fn reload_settings(&mut self) -> Result<()> {
        self.settings = Arc::new(Settings::load(&self.repo, self.settings.explain)?);
        Ok(())
    }

    /// The user's command that tells them of an item which waits for them.
    pub fn notify_command(&self) -> Option<&str> {
        self.settings.own.notify.as_deref()
    }

    /// Lets later passes reuse a forge's reply for up to `max_age` without asking again.
    pub fn set_forge_max_age(&mut self, max_age: Duration) {
        self.forge_cache.max_age = max_age;
    }

    /// Fails if a team worker has lost the item's lease. A forge cannot refuse such a worker, so
    /// this is called before each write.
    pub(crate) fn confirm_lease(&self, forge_item: &ForgeItem) -> Result<()> {
        self.team_worker.as_ref().map_or(Ok(()), |team_worker| {
            team_worker.confirm(forge_item.source.number)
        })
    }

    /// Makes passes include the forge's items, if the repository has a forge.
    pub fn with_forge(mut self) -> Result<Self> {
        self.link = Link::find(&self.repo)?;
        Ok(self)
    }

    pub fn link(&self) -> Option<&Link> {
        self.link.as_ref()
    }

    pub(crate) fn reader(&self) -> Result<ForgeReader<'_>> {
        Ok(ForgeReader {
            link: self.link.as_ref().ok_or(Error::NoForge)?,
            settings: self.settings.base.forge(),
            default_branch: self.repo.worktree().default_branch(),
        })
    }

    pub(crate) fn item(&self, run: &Run) -> Item {
        Item::Run {
            repo: self.repo_name.clone(),
            slug: run.slug.clone(),
        }
    }

    /// The folder for task worktrees. By default it is beside the repository, where the project's
    /// tools do not look.
    pub fn worktrees_dir(&self) -> PathBuf {
        let main = self.repo.main_root();
        let name = main.file_name().unwrap_or_default();
        match &self.settings.own.worktrees {
            Some(dir) => belay_platform::expand_home(dir)
                .unwrap_or_else(|| main.join(dir))
                .join(name),
            None => main.with_added_extension("tasks"),
        }
    }

    /// Calls `work` with the team worker, which it may change. Without one, returns `T::default()`.
    pub(crate) fn with_team_worker<T: Default>(
        &mut self,
        work: impl FnOnce(&Self, &mut TeamWorker) -> Result<T>,
    ) -> Result<T> {
        let Some(mut team_worker) = self.team_worker.take() else {
            return Ok(T::default());
        };
        let result = work(self, &mut team_worker);
        self.team_worker = Some(team_worker);
        result
    }
}
