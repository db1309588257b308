//! Finding a worktree's root and store from folder names alone, and opening git there.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use belay_platform::FileMetadata;
use gix::sec::Trust;

use crate::git::command::{git, run};
use crate::worktree::{LOOSE_STORE, STORE};
use crate::{Error, Result};

/// What makes a folder the root of a worktree: a repository, or only a store.
pub(crate) enum Root {
    Repository,
    Plain { store_dir: PathBuf },
}

/// Where a worktree is, and where its store is or would be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorktreeLocation {
    pub root: PathBuf,
    pub store_dir: PathBuf,
}

impl WorktreeLocation {
    /// Finds the worktree that contains `start`, which need not exist or be a folder. `None`
    /// outside any repository or store.
    pub fn around(start: &Path) -> Option<Self> {
        let start = start.ancestors().find_map(|dir| dir.canonicalize().ok())?;
        let (root, kind) = nearest(&start)?;
        let loose = root.join(LOOSE_STORE);
        let store_dir = match kind {
            Root::Plain { store_dir } => Some(store_dir).filter(|dir| is_private(dir))?,
            Root::Repository => match common_dir(root)?.join(STORE) {
                store_dir if !store_dir.exists() && is_private(&loose) => loose,
                store_dir => store_dir,
            },
        };
        let root = root.to_owned();
        Some(Self { root, store_dir })
    }

    /// The worktree's name and its branch, from the file `HEAD` alone. `None` if that names no branch.
    pub fn name_and_branch(&self) -> Option<(String, String)> {
        let git_dir = git_dir(&self.root)?;
        let branch = path_in(&git_dir.join("HEAD"), "ref: refs/heads/")?;
        let name = git_dir
            .join("commondir")
            .exists()
            .then(|| git_dir.file_name())
            .flatten();
        Some((
            name.map(|name| format!("worktrees/{}", name.to_string_lossy()))
                .unwrap_or_default(),
            branch.to_str()?.to_owned(),
        ))
    }

    /// The roots of the repository's other worktrees.
    pub fn other_worktrees(&self) -> Vec<PathBuf> {
        let records = fs::read_dir(self.store_dir.with_file_name("worktrees"));
        let linked = records
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|record| {
                Some(
                    record
                        .path()
                        .join(path_in(&record.path().join("gitdir"), "")?),
                )
            });
        let main = self.store_dir.parent().filter(|dir| dir.ends_with(".git"));
        let roots = linked.chain(main.map(Path::to_owned));
        let roots = roots.filter_map(|git| git.parent().map(Path::to_owned));
        let others = roots.filter(|root| *root != self.root);
        others
            .filter_map(|root| root.canonicalize().ok())
            .filter(|root| *root != self.root)
            .collect()
    }

    /// Whether a folder at or above `start` has the marker that each step leaves on its root.
    pub fn has_marker_above(start: &Path) -> bool {
        start
            .ancestors()
            .any(|dir| belay_platform::marker(dir).is_some())
    }
}

/// The nearest folder at or above `start` with a repository or a store.
pub(crate) fn nearest(start: &Path) -> Option<(&Path, Root)> {
    let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    let ceilings: Vec<_> = std::env::split_paths(&ceilings).collect();
    let is_ceiling = |dir: &Path| dir != start && ceilings.iter().any(|c| c == dir);
    let dirs = start.ancestors().take_while(|dir| !is_ceiling(dir));
    let roots = dirs.filter_map(|dir| {
        let git = dir.join(".git");
        if git.is_file() || git.join("HEAD").try_exists().unwrap_or(git.is_dir()) {
            return Some((dir, Root::Repository));
        }
        let mut stores = [git.join(STORE), dir.join(LOOSE_STORE)].into_iter();
        let store_dir = stores.find(|store_dir| store_dir.is_dir())?;
        Some((dir, Root::Plain { store_dir }))
    });
    // A `.belay` that arrived by checkout must not cut its folder off from the repository.
    let mut roots = roots.peekable();
    let untrusted = roots.next_if(|(dir, root)| {
        matches!(root, Root::Plain { store_dir }
            if *store_dir == dir.join(LOOSE_STORE) && !is_private(store_dir))
    });
    match untrusted {
        Some(_) => roots
            .find(|(_, root)| matches!(root, Root::Repository))
            .or(untrusted),
        None => roots.next(),
    }
}

/// Opens the repository at `root`. Another user's opens only if git trusts it. gix reads
/// `safe.directory` from files alone, so git is asked about the environment and `sudo`.
pub(crate) fn open(root: &Path) -> Result<gix::Repository> {
    let options = gix::open::Options::default;
    gix::open_opts(root, options().bail_if_untrusted(true))
        .or_else(|refusal| {
            // With a ceiling, or git would answer for a repository above a broken one.
            let asked = run(git(root)
                .env("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))
                .args(["rev-parse", "--git-dir"]));
            asked
                .map_err(|_| refusal)
                .and_then(|()| gix::open_opts(root, options().with_trust(Trust::Full)))
        })
        .map_err(Error::repository)
}

/// Whether `dir` is a folder that only its owner can access. A store that arrived by checkout is
/// not, and is not used.
pub(crate) fn is_private(dir: &Path) -> bool {
    let meta = dir.symlink_metadata();
    meta.is_ok_and(|meta| meta.is_dir() && meta.is_private())
}

fn git_dir(root: &Path) -> Option<PathBuf> {
    let dir = root.join(".git");
    if dir.is_file() {
        Some(root.join(path_in(&dir, "gitdir: ")?))
    } else {
        Some(dir)
    }
}

fn common_dir(root: &Path) -> Option<PathBuf> {
    let dir = git_dir(root)?;
    let common = path_in(&dir.join("commondir"), "").unwrap_or_default();
    dir.join(common).canonicalize().ok()
}

/// Reads the path that follows `prefix` in one of git's pointer files, such as `.git` or `gitdir`.
pub(crate) fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    let mut bytes = Vec::new();
    let mut start = fs::File::open(file).ok()?.take(8192);
    start.read_to_end(&mut bytes).ok()?;
    let path = bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    Some(belay_platform::path_from_bytes(path).into())
}
