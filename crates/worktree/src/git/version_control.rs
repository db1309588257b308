//! Recognising version-control metadata and linked worktrees, which are never captured.

use std::path::Path;

use crate::locate::path_in;
use crate::{RepoPath, Worktree};

/// Where other systems keep a checkout's history and state. No [`RepoPath`] enters `.git`.
const NAMES: [&[u8]; 11] = [
    b".bzr",
    b".fslckout",
    b".hg",
    b".jj",
    b".osc",
    b".pijul",
    b".sl",
    b".svn",
    b"_FOSSIL_",
    b"_MTN",
    b"_darcs",
];
/// CVS's metadata files. They are matched by name, since a folder `CVS` could hold anything.
const CVS_FILES: [&[u8]; 5] = [b"Entries", b"Entries.Log", b"Repository", b"Root", b"Tag"];

/// Whether `path` is, or is inside, what another version-control system keeps for itself.
pub(crate) fn is_metadata(path: &[u8]) -> bool {
    let mut parts = path.rsplit(|&byte| byte == b'/');
    parts.clone().any(|name| NAMES.contains(&name))
        || parts.next().is_some_and(|name| CVS_FILES.contains(&name))
            && parts.next() == Some(b"CVS")
}

/// Whether `path` belongs to a system that manages this very worktree, and not to a test's sample.
pub(crate) fn is_root_metadata(path: &RepoPath) -> bool {
    let mut parts = path.as_bytes().split(|&byte| byte == b'/');
    parts.next().is_some_and(|name| NAMES.contains(&name))
}

/// Tells a repository's linked worktrees from other repositories. Threads can share it.
#[derive(Clone, Copy)]
pub(crate) struct LinkedWorktrees<'a> {
    root: &'a Path,
    common_dir: Option<&'a Path>,
}

impl<'a> LinkedWorktrees<'a> {
    pub fn of(worktree: &'a Worktree) -> Self {
        Self {
            root: &worktree.root,
            common_dir: worktree.common_dir(),
        }
    }

    /// Whether `folder`, relative to the worktree's root, is a linked worktree of this repository.
    pub fn includes(&self, folder: &Path) -> bool {
        let folder = self.root.join(folder);
        let dot_git = folder.join(".git");
        let named = dot_git.is_file().then(|| path_in(&dot_git, "gitdir: "));
        let git_dir = named
            .flatten()
            .and_then(|named| folder.join(named).canonicalize().ok());
        git_dir
            .zip(self.common_dir)
            .is_some_and(|(git_dir, common)| git_dir.parent() == Some(&common.join("worktrees")))
    }
}
