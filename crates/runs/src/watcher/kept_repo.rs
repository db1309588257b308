//! Keeping a repository open between a watcher's steps, for as long as that is the same as opening it
//! anew.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use belay_history::open;
use belay_history::repo::{Location, Repo};
use belay_history::worktree_hooks::WorktreeHooks;
use belay_platform::{FileMetadata, FileStamp};
use belay_store::Store;
use belay_worktree::{ChangeTracker, Worktree};

use crate::Result;

pub(super) struct KeptRepo {
    pub hooks: WorktreeHooks,
    tracker: ChangeTracker,
    /// The worktree, with the files that opening it depends on.
    worktree: Option<(Worktree, SettingsStamps)>,
    store: Option<Store>,
    /// The inodes of the database's files when they were first opened.
    database: Option<Vec<Option<u64>>>,
}

type SettingsStamps = Vec<(PathBuf, Option<FileStamp>)>;

impl KeptRepo {
    pub fn new(hooks: WorktreeHooks, tracker: ChangeTracker) -> Self {
        Self {
            hooks,
            tracker,
            worktree: None,
            store: None,
            database: None,
        }
    }

    fn database_inodes(&self) -> Vec<Option<u64>> {
        let files = Store::database_files(self.hooks.store_dir());
        files.map(|file| Some(file.metadata().ok()?.inode())).into()
    }

    /// Whether the project is gone, has another store, or is no longer recorded. Steps would then go to
    /// files that only the spare copy still has.
    pub fn is_gone(&self) -> bool {
        let is_replaced = self
            .database
            .as_ref()
            .is_some_and(|then| *then != self.database_inodes());
        is_replaced
            || !self.hooks.is_enabled()
            || !self.hooks.root().exists()
            || !Store::exists(self.hooks.store_dir())
    }

    /// Calls `work` with the repository, whose settings are read again. `variables` are a hook's.
    /// After a failure, nothing is kept.
    pub fn with<T>(
        &mut self,
        variables: Option<Vec<(String, String)>>,
        work: impl FnOnce(&Repo, &WorktreeHooks) -> Result<T>,
    ) -> Result<T> {
        let (kept_worktree, kept_store) = (self.worktree.take(), self.store.take());
        crate::recover::require_finished(self.hooks.store_dir())?;
        let is_unchanged = |(_, stamps): &(_, SettingsStamps)| {
            stamps.iter().all(|(file, then)| stamp_of(file) == *then)
        };
        let (worktree, stamps) = match kept_worktree.filter(is_unchanged) {
            Some((worktree, stamps)) => (worktree, Some(stamps)),
            None => self.open_worktree()?,
        };
        let store = match kept_store {
            Some(store) => store.require_own_format().map(|()| store)?,
            None => Store::open(self.hooks.store_dir())?,
        };
        if self.database.is_none() {
            self.database = Some(self.database_inodes());
        }
        let location = Location {
            dir: self.hooks.root().to_owned(),
            run: None,
        };
        let mut repo = open::with_store(&location, worktree, store, Rc::new(()));
        repo.worktree.track_by(&self.tracker);
        if let Some(variables) = variables {
            repo = repo.with_variables(variables);
        }
        let done = work(&repo, &self.hooks)?;
        let (worktree, store) = repo.into_parts();
        self.worktree = stamps.map(|stamps| (worktree, stamps));
        self.store = Some(store);
        Ok(done)
    }

    /// Opens the worktree. It has no stamps if one of its files may have changed meanwhile.
    fn open_worktree(&self) -> Result<(Worktree, Option<SettingsStamps>)> {
        let opened_at = jiff::Timestamp::now().as_nanosecond();
        let worktree = Worktree::discover(self.hooks.root())?;
        if (worktree.root(), worktree.store_dir()?) != (self.hooks.root(), self.hooks.store_dir()) {
            return Err(belay_history::Error::NoRun.into());
        }
        let stamps = Vec::from_iter(
            worktree
                .settings_files()
                .into_iter()
                .map(|file| (file.clone(), stamp_of(&file))),
        );
        let are_settled = stamps
            .iter()
            .all(|(_, stamp)| stamp.is_none_or(|stamp| stamp.is_settled_by(opened_at)));
        Ok((worktree, are_settled.then_some(stamps)))
    }
}

fn stamp_of(file: &Path) -> Option<FileStamp> {
    file.metadata().ok().map(|meta| FileStamp::of(&meta))
}
