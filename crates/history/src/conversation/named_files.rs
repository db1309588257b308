//! Which of the worktree's changes a tool can have made.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use belay_platform::FileMetadata;
use belay_worktree::{Change, RepoPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The files that an edit tool names, relative to the worktree's root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedFiles {
    paths: BTreeSet<PathBuf>,
    /// The bare file names, if the paths are relative to a folder that the agent did not report.
    file_names: BTreeSet<String>,
}

impl NamedFiles {
    /// Resolves `named` against `root`, and drops paths outside it. A symbolic link stands for
    /// itself and for its target.
    pub fn new(root: &Path, named: &[PathBuf], is_folder_unknown: bool) -> Self {
        let mut paths = BTreeSet::new();
        for path in named.iter().map(|path| root.join(path)) {
            let link = path.parent().zip(path.file_name());
            let link = link.map(|(folder, name)| real_path(folder).join(name));
            for real in link.into_iter().chain([real_path(&path)]) {
                let inside = real.strip_prefix(root).ok().and_then(Path::to_str);
                paths.extend(inside.map(PathBuf::from));
            }
        }
        let unplaced = named.iter().filter(|_| is_folder_unknown);
        let file_names = unplaced
            .filter_map(|path| file_name(path))
            .map(str::to_owned);
        Self {
            paths,
            file_names: file_names.collect(),
        }
    }

    /// Adds the names as they resolve at the tool's end, when a new link's target exists.
    pub fn extend(&mut self, other: Self) {
        self.paths.extend(other.paths);
    }

    /// The changes that a tool which began at `started_at` made by writing these files.
    pub fn changes_made(
        &self,
        root: &Path,
        started_at: Timestamp,
        changes: &[Change],
    ) -> BTreeSet<RepoPath> {
        let paths = changes.iter().map(|change| &change.path);
        let named = paths.clone().filter(|path| self.overlaps(path.as_path()));
        let found: BTreeSet<_> = named.filter_map(|path| file_name(path.as_path())).collect();
        let has_new_ignore_rules = found.contains(".gitignore");
        let is_elsewhere = |name: &str| self.file_names.contains(name) && !found.contains(name);
        let is_made = |path: &&RepoPath| {
            self.overlaps(path.as_path())
                || file_name(path.as_path()).is_some_and(is_elsewhere)
                // New ignore rules hide and reveal files that nobody wrote.
                || has_new_ignore_rules && !was_written(root, path, started_at..Timestamp::MAX)
        };
        paths.filter(is_made).cloned().collect()
    }

    /// Whether `path` is named, lies in a named folder, or holds a named file, as a submodule does.
    fn overlaps(&self, path: &Path) -> bool {
        let next = self.paths.range(path.to_owned()..).next();
        path.ancestors().any(|folder| self.paths.contains(folder))
            || next.is_some_and(|named| named.starts_with(path))
    }
}

/// Whether `path` was last written, or was removed, within `period`.
///
/// It goes by the inode's change time, which no program can set. For a path that is gone, that of
/// the nearest folder stands in.
pub fn was_written(root: &Path, path: &RepoPath, period: Range<Timestamp>) -> bool {
    let path = root.join(path.as_path());
    let stat = path.ancestors().find_map(|up| up.symlink_metadata().ok());
    stat.is_some_and(|stat| period.contains(&stat.changed_at()))
}

fn file_name(path: &Path) -> Option<&str> {
    path.file_name().and_then(OsStr::to_str)
}

/// Like `canonicalize`, but for a file that need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let resolve = |folder: &Path| {
        let mut real = folder.canonicalize().ok()?;
        for component in path.strip_prefix(folder).ok()?.components() {
            match component {
                Component::ParentDir => _ = real.pop(),
                name => real.push(name),
            }
        }
        Some(real)
    };
    let real = path.ancestors().find_map(resolve);
    real.unwrap_or_else(|| path.to_owned())
}
