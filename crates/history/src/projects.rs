//! The list of the repositories that are recorded on this machine, for commands that cover all.

use std::fs;
use std::path::{Path, PathBuf};

use belay_platform::{Durability, Readers};
use belay_records::Digest;

use crate::repo::Repo;
use crate::worktree_hooks::WorktreeHooks;

/// The folder with a file for each repository, which holds its root.
pub(crate) fn folder() -> Option<PathBuf> {
    Some(belay_platform::state_dir()?.join("belay/projects"))
}

/// Adds the repository to the list. A failure costs only its place there, so it is no error.
pub fn register(repo: &Repo) {
    let root = repo.main_root();
    let root = root.as_os_str().as_encoded_bytes();
    let Some(folder) = folder() else { return };
    let file = folder.join(format!("{:.32}", Digest::of(root)));
    if !file.exists() && belay_platform::create_private_dir(&folder).is_ok() {
        let _ = belay_platform::write_file(&file, root, Readers::Owner, Durability::Unsynced);
    }
}

/// The roots of the listed repositories that are still there and still enabled, in order.
pub fn enabled() -> Vec<PathBuf> {
    let files = folder()
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let roots = files.filter_map(|file| {
        Some(belay_platform::path_from_bytes(&fs::read(file.path()).ok()?).to_owned())
    });
    let is_enabled = |root: &Path| {
        WorktreeHooks::around(root).is_some_and(|found| found.root() == root && found.is_enabled())
    };
    let mut roots = Vec::from_iter(roots.filter(|root| is_enabled(root)));
    roots.sort();
    roots
}
