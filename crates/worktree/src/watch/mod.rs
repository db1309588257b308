//! Watching the worktree for changes.

mod file_events;
pub(crate) mod folder_watch;
pub(crate) mod rewrites;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use notify::event::ModifyKind;
use notify::{
    Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _,
};

use crate::Worktree;

/// Watches only the folders that a scan lists, so an ignored build folder costs nothing.
pub struct Watcher {
    /// The system's watcher. `None` if it could not be created.
    inner: Option<RecommendedWatcher>,
    watched: Arc<Mutex<HashSet<PathBuf>>>,
    is_complete: bool,
}

impl Watcher {
    /// Creates a watcher with no folders. `on_change` is called from another thread, any number of
    /// times for one change.
    pub fn new(worktree: &Worktree, on_change: impl Fn() + Send + 'static) -> Self {
        let watched = Arc::new(Mutex::new(HashSet::<PathBuf>::new()));
        let root = worktree.root.clone();
        let known = Arc::clone(&watched);
        let handle = move |event: notify::Result<Event>| {
            let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
            match event {
                // Each step sets the marker on the root, which must not trigger another step.
                Ok(event) if event.paths == [root.clone()] && event.kind.is_modify() => return,
                Ok(event) if !event.need_rescan() => {
                    // A folder made anew under a known name needs a new watch, as do those in it.
                    let is_replaced = matches!(
                        event.kind,
                        EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))
                    );
                    for path in &event.paths {
                        if is_replaced && known.contains(path) {
                            known.retain(|folder| !folder.starts_with(path));
                        }
                    }
                }
                _ => known.clear(),
            }
            drop(known);
            on_change();
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let inner = RecommendedWatcher::new(handle, config).ok();
        Self {
            is_complete: inner.is_some(),
            inner,
            watched,
        }
    }

    /// Watches `folders` and HEAD. Returns whether a watch is new, so that a change may have
    /// come before it.
    pub fn cover(&mut self, worktree: &Worktree, folders: &[PathBuf]) -> bool {
        let Some(inner) = &mut self.inner else {
            return false;
        };
        let git_dir = worktree.repo.as_ref().map(|repo| repo.git_dir());
        let of_git = git_dir
            .into_iter()
            .flat_map(|dir| [dir.to_owned(), dir.join("logs")]);
        let folders = folders.iter().map(|folder| worktree.root.join(folder));
        let known = || self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        let mut is_new = false;
        for folder in folders
            .chain(of_git)
            .map(|path| path.components().collect::<PathBuf>())
        {
            if !known().insert(folder.clone()) {
                continue;
            }
            match inner.watch(&folder, RecursiveMode::NonRecursive) {
                Ok(()) => is_new = true,
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    self.is_complete = false;
                }
                Err(_) => _ = known().remove(&folder),
            }
        }
        is_new
    }

    /// Whether every change is reported. False if the system has no watcher, or ran out of watches.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }
}
