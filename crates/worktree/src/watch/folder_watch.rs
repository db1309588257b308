//! Recording file events from the moment that a scan enters each folder.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::file_events::FileEvents;
use crate::path::os_path;
use crate::{RepoPath, Scope, Worktree};

/// A file watch that the scan before a check sets up as it goes. Each folder is watched before its
/// files are examined, so no later write is missed, and that scan's stamps can stand for the files
/// as the check found them.
pub struct FolderWatch {
    root: PathBuf,
    /// The scopes of the checks that may follow the scan. A folder that all exclude is not watched.
    scopes: Vec<Scope>,
    /// The recorded events. `None` once the system has refused to watch a folder.
    events: Mutex<Option<FileEvents>>,
}

impl FolderWatch {
    pub fn new(worktree: &Worktree, scopes: Vec<Scope>) -> Self {
        let events = if scopes.is_empty() {
            None
        } else {
            FileEvents::start()
        };
        Self {
            root: worktree.root.clone(),
            scopes,
            events: Mutex::new(events),
        }
    }

    /// Starts watching `folder`, which is empty for the root, and else ends in a slash.
    pub(crate) fn add(&self, folder: &[u8]) {
        let path = RepoPath::new(folder.strip_suffix(b"/").unwrap_or(folder));
        if path.is_some_and(|path| self.scopes.iter().all(|scope| scope.excludes(&path))) {
            return;
        }
        let folder: PathBuf = self.root.join(os_path(folder)).components().collect();
        let mut events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        *events = events.take().and_then(|events| events.with_folder(&folder));
    }

    pub(crate) fn into_events(self) -> Option<FileEvents> {
        self.events
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
