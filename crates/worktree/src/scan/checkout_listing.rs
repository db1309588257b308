//! Listing a checkout's content and ignored paths, and finding the repository's other checkouts.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::git::ignore::{IGNORE_FILE, Rules};
use crate::git::index::Index;
use crate::path::{PathKind, os_path};
use crate::worktree::LOOSE_STORE;
use crate::{GitId, RepoPath, Result, Worktree};

/// How far back two repositories are searched for a commit that both have.
const COMMITS_COMPARED: usize = 200;

/// The paths in a checkout, relative to its root. Only ignore files are read to build it.
#[derive(Debug, Default)]
pub struct CheckoutListing {
    /// The files and symbolic links that are tracked, or not ignored.
    pub files: BTreeSet<PathBuf>,
    /// The outermost ignored files and folders.
    pub ignored: BTreeSet<PathBuf>,
    /// The symbolic links among `files` and `ignored`.
    pub links: Vec<PathBuf>,
    /// Repositories and worktrees inside this one, except submodules and ignored ones.
    pub nested: Vec<PathBuf>,
}

impl CheckoutListing {
    /// Lists the checkout at `root`, down to paths of `depth` names.
    pub fn of(root: &Path, depth: usize) -> Result<Self> {
        let git = root.join(".git");
        let worktree = if git.is_file() || git.join("HEAD").exists() {
            Worktree::open_repository(root)?
        } else {
            Worktree::plain(root, PathBuf::new())
        };
        let index = Index::load(&worktree)?;
        let mut lister = Lister {
            root,
            index: &index,
            listing: Self::default(),
        };
        let rules = rules_in(root, b"", &Rules::global(&worktree)?);
        lister.list(b"", 0..index.len(), Some(&rules), depth);
        Ok(lister.listing)
    }
}

struct Lister<'a> {
    root: &'a Path,
    index: &'a Index,
    listing: CheckoutListing,
}

impl Lister<'_> {
    /// Lists one folder and those below it. `folder` is empty or ends in a slash, and `tracked` is
    /// its part of the index. `rules` is `None` inside an ignored folder, where only tracked files
    /// are content.
    fn list(
        &mut self,
        folder: &[u8],
        tracked: Range<usize>,
        rules: Option<&Arc<Rules>>,
        depth: usize,
    ) {
        let mut children = self.index.children(tracked, folder.len());
        children.sort_by_key(|child| child.name);
        let entries = fs::read_dir(self.root.join(os_path(folder)));
        for entry in entries.into_iter().flatten().flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else {
                continue;
            };
            if name == ".git" {
                continue;
            }
            let bytes = [folder, name.as_encoded_bytes()].concat();
            let path = os_path(&bytes).to_owned();
            let position =
                children.binary_search_by_key(&name.as_encoded_bytes(), |child| child.name);
            let tracked = position
                .ok()
                .map(|position| children[position].entries.clone());
            let is_store = bytes == LOOSE_STORE.as_bytes();
            let rules = rules.filter(|rules| {
                !is_store && !rules.ignores(&bytes, PathKind::folder_if(kind.is_dir()))
            });
            if kind.is_symlink() {
                self.listing.links.push(path.clone());
            }
            if tracked.is_none() && rules.is_none() {
                self.listing.ignored.insert(path);
            } else if !kind.is_dir() {
                self.listing.files.insert(path);
            } else if tracked.is_none() && entry.path().join(".git").exists() {
                self.listing.nested.push(path);
            } else {
                let inner = [&bytes, &b"/"[..]].concat();
                let rules = rules.map(|rules| rules_in(self.root, &inner, rules));
                if tracked.is_none() && ignores_itself(&entry.path()) {
                    self.listing.ignored.insert(path);
                } else if depth > 1 {
                    self.list(&inner, tracked.unwrap_or(0..0), rules.as_ref(), depth - 1);
                }
            }
        }
    }
}

fn rules_in(root: &Path, folder: &[u8], outer: &Arc<Rules>) -> Arc<Rules> {
    match read_ignore_file(&root.join(os_path(folder))) {
        Some(bytes) => outer.with_file(folder, &bytes),
        None => Arc::clone(outer),
    }
}

fn read_ignore_file(folder: &Path) -> Option<Vec<u8>> {
    let file = folder.join(IGNORE_FILE);
    file.is_file().then(|| fs::read(file).ok())?
}

/// Whether a folder's own ignore file hides all of it, as that of a Python environment does.
pub fn ignores_itself(folder: &Path) -> bool {
    read_ignore_file(folder).is_some_and(|bytes| {
        let mut lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        lines.rfind(|line| !line.is_empty()) == Some(&b"*"[..])
    })
}

impl Worktree {
    /// Whether a folder at `path` would be ignored.
    pub fn ignores_folder(&self, path: &RepoPath) -> Result<bool> {
        let mut rules = rules_in(&self.root, b"", &Rules::global(self)?);
        for folder in path.folders() {
            if rules.ignores(folder.as_bytes(), PathKind::Folder) {
                return Ok(true);
            }
            rules = rules_in(&self.root, &[folder.as_bytes(), b"/"].concat(), &rules);
        }
        Ok(rules.ignores(path.as_bytes(), PathKind::Folder))
    }

    /// The folder that holds this worktree's HEAD and index, and that goes when it is removed.
    pub fn own_git_dir(&self) -> PathBuf {
        match &self.repo {
            Some(repo) => repo.git_dir().to_owned(),
            None => self.store_dir.clone(),
        }
    }

    /// The roots of all the repository's worktrees, the main one first.
    pub fn all_roots(&self) -> Vec<PathBuf> {
        let linked = fs::read_dir(self.store_dir.with_file_name("worktrees"));
        let linked = linked.into_iter().flatten().flatten();
        let names = linked.map(|entry| format!("worktrees/{}", entry.file_name().display()));
        let names = [String::new()].into_iter().chain(names);
        names.filter_map(|name| self.root_of(&name)).collect()
    }

    /// Whether `root` holds a clone of this repository: one with the same origin, or a commit in
    /// common.
    pub fn is_cloned_at(&self, root: &Path) -> bool {
        let Ok(other) = Self::open_repository(root) else {
            return false;
        };
        let origin = self.origin_url();
        origin.is_some() && origin == other.origin_url()
            || self.has_recent_commit_of(&other)
            || other.has_recent_commit_of(self)
    }

    fn has_recent_commit_of(&self, other: &Self) -> bool {
        let Some(repo) = &other.repo else {
            return false;
        };
        let parent = |id: &gix::Id<'_>| {
            let commit = repo.find_commit(id.detach()).ok()?;
            commit.parent_ids().next().map(gix::Id::detach)
        };
        let attached = |id| gix::prelude::ObjectIdExt::attach(id, repo);
        let head = other.head().ok().and_then(|head| head.commit);
        std::iter::successors(head.map(|commit| attached(commit.id.0)), |id| {
            parent(id).map(attached)
        })
        .take(COMMITS_COMPARED)
        .any(|id| self.has_commit(GitId(id.detach())))
    }
}
