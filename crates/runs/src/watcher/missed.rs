//! The changes that a watcher missed and a full scan found, kept for `belay doctor`.

use std::collections::BTreeSet;

use belay_history::repo::Repo;
use belay_history::state_file::StateFile;
use belay_platform::Durability;
use belay_worktree::RepoPath;

use crate::Result;

const PATHS_KEPT: usize = 100;

fn file(repo: &Repo) -> Result<StateFile> {
    Ok(StateFile::of_worktree(&repo.worktree, "missed")?)
}

pub(super) fn note(repo: &Repo, paths: &[RepoPath]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let file = file(repo)?;
    let known: BTreeSet<String> = file.read().unwrap_or_default();
    let all = known
        .into_iter()
        .chain(paths.iter().map(ToString::to_string));
    Ok(file.write(
        &BTreeSet::from_iter(all.take(PATHS_KEPT)),
        Durability::Unsynced,
    )?)
}

/// The paths that were missed since the last call.
pub fn take(repo: &Repo) -> Result<Vec<String>> {
    let file = file(repo)?;
    let paths = file.read().unwrap_or_default();
    file.remove()?;
    Ok(paths)
}
