//! Finding the worktree, and where its HEAD stands.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belay_records::{Digest, codes};
use gix::config::Source;
use gix::state::InProgress;

use crate::Snapshot;
use crate::git::ignore::Rules;
use crate::git::index_file::IndexFile;
use crate::git::other_objects::OtherObjects;
use crate::git::reftable::Reftable;
use crate::locate::Root;
use crate::{ChangeTracker, Commit, Error, GitId, Result, locate};

/// The store's folder in a worktree that has no repository.
pub(crate) const LOOSE_STORE: &str = ".belay";
/// The store's folder inside a repository's common git folder.
pub(crate) const STORE: &str = "belay";

/// A folder of files, with or without a git repository.
pub struct Worktree {
    pub(crate) root: PathBuf,
    pub(crate) repo: Option<gix::Repository>,
    /// Set if the references are stored in a way that `gix` cannot read.
    pub(crate) reftable: Option<Reftable>,
    pub(crate) store_dir: PathBuf,
    name: String,
    /// The digests of content that scans found on disk but did not store.
    pub(crate) unstored: RefCell<HashSet<Digest>>,
    /// The index that [`Self::read_index_ahead`] preloaded.
    pub(crate) index_ahead: RefCell<Option<(IndexFile, gix::index::State)>>,
    pub(crate) other_objects: RefCell<OtherObjects>,
    /// For a nested repository: its folder in the worktree around it, and the ignore rules there.
    pub(crate) enclosing_rules: Option<(Vec<u8>, Arc<Rules>)>,
    /// The snapshots of inner repositories that scans have found, by the digest of their listing.
    pub(crate) listings: RefCell<HashMap<Digest, Snapshot>>,
    /// If it is set, scans list only the folders in which it has seen a change.
    pub(crate) tracker: Option<ChangeTracker>,
}

/// Where HEAD points.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Head {
    pub commit: Option<Commit>,
    pub branch: Option<String>,
}

codes! {
    /// Something git has begun and not finished.
    pub enum Operation: "git operation" {
        Merge = "merge",
        Rebase = "rebase",
        CherryPick = "cherry-pick",
        Revert = "revert",
        Am = "am",
        Bisect = "bisect",
    }
}

impl Worktree {
    /// The nearest folder at or above `start` with a repository or a store, else `start` itself.
    ///
    /// A repository that does not open is an error, never a plain folder.
    pub fn discover(start: &Path) -> Result<Self> {
        let start = start.canonicalize().map_err(Error::reading(start))?;
        fs::read_dir(&start).map_err(Error::reading(&start))?;
        match locate::nearest(&start) {
            Some((root, Root::Repository)) => return Self::open_repository(root),
            Some((root, Root::Plain { store_dir })) => return Ok(Self::plain(root, store_dir)),
            None => {}
        }
        if gix::discover::is_git(&start).is_ok() {
            return Err(Error::Repository(
                "a bare repository has no worktree".into(),
            ));
        }
        Ok(Self::plain(&start, start.join(LOOSE_STORE)))
    }

    /// Makes a folder that is a worktree of its own, whatever repository lies above it.
    pub fn create_plain(root: &Path) -> Result<()> {
        let store_dir = root.join(LOOSE_STORE);
        fs::create_dir_all(root)
            .and_then(|()| belay_platform::create_private_dir(&store_dir))
            .map_err(Error::writing(root))
    }

    pub(crate) fn plain(root: &Path, store_dir: PathBuf) -> Self {
        Self {
            root: root.to_owned(),
            repo: None,
            reftable: None,
            store_dir,
            name: String::new(),
            unstored: RefCell::default(),
            index_ahead: RefCell::default(),
            other_objects: RefCell::default(),
            enclosing_rules: None,
            listings: RefCell::default(),
            tracker: None,
        }
    }

    pub(crate) fn open_repository(root: &Path) -> Result<Self> {
        let repo = crate::locate::open(root)?;
        let canonical = |path: &Path| path.canonicalize().map_err(Error::reading(path));
        let git_dir = canonical(repo.git_dir())?;
        let common_dir = canonical(repo.common_dir())?;
        // Git would then be about other files than the ones recorded. Linked worktrees ignore it.
        if git_dir == common_dir
            && repo.config_snapshot().string("core.worktree").is_some()
            && let Some(elsewhere) = repo.workdir()
            && elsewhere.canonicalize().ok() != Some(canonical(root)?)
        {
            return Err(Error::Repository(format!(
                "core.worktree puts its files in {}, away from its .git",
                elsewhere.display()
            )));
        }
        let name = git_dir.strip_prefix(&common_dir).unwrap_or(&git_dir);
        let storage = repo.config_snapshot().string("extensions.refStorage");
        let uses_reftable = storage.is_some_and(|storage| storage != "files");
        Ok(Self {
            root: root.to_owned(),
            store_dir: common_dir.join(STORE),
            reftable: uses_reftable.then(|| Reftable::new(root, &git_dir, &common_dir)),
            name: name.to_string_lossy().into_owned(),
            repo: Some(repo),
            unstored: RefCell::default(),
            index_ahead: RefCell::default(),
            other_objects: RefCell::default(),
            enclosing_rules: None,
            listings: RefCell::default(),
            tracker: None,
        })
    }

    /// Has scans go by `tracker`, and forgets what earlier scans have found.
    pub fn track_by(&mut self, tracker: &ChangeTracker) {
        self.tracker = Some(tracker.clone());
        self.unstored.take();
        self.other_objects.take();
        self.listings.take();
    }

    /// The files that opening the worktree has read, or would if they existed. While none of them
    /// changes, there is no need to open it again.
    pub fn settings_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.root.join(".git")];
        if let Some(repo) = &self.repo {
            let config = repo.config_snapshot();
            let read = config
                .plumbing()
                .sections()
                .filter_map(|section| section.meta().path.clone());
            let usual = [Source::System, Source::Git, Source::User]
                .into_iter()
                .filter_map(|source| source.storage_location(&mut |name| std::env::var_os(name)));
            files.extend(read.chain(usual));
            files.extend(
                ["config", "objects/pack", "objects/info/alternates"]
                    .map(|name| repo.common_dir().join(name)),
            );
            files.push(repo.git_dir().to_owned());
        }
        files.sort();
        files.dedup();
        files
    }

    /// Whether a git command is writing the index, and so may be in the middle of writing files.
    pub fn is_index_locked(&self) -> bool {
        self.own_git_dir().join("index.lock").exists()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// An id that tells the worktrees of one repository apart, wherever they are moved.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the worktree with that [name](Self::name) is, if git can still tell.
    pub fn root_of(&self, name: &str) -> Option<PathBuf> {
        if name == self.name {
            return Some(self.root.clone());
        }
        let git_dir = self.store_dir.parent()?.join(name);
        let dot_git = match name {
            "" => git_dir.clone(),
            _ => git_dir.join(locate::path_in(&git_dir.join("gitdir"), "")?),
        };
        if !dot_git.ends_with(".git") {
            return None;
        }
        let root = dot_git.parent()?.canonicalize().ok()?;
        root.join(".git").exists().then_some(root)
    }

    /// Whether git lists a linked worktree with that [name](Self::name), even if it is not there.
    pub fn has_linked(&self, name: &str) -> bool {
        let link = |common: &Path| common.join(name).join("gitdir");
        self.store_dir
            .parent()
            .is_some_and(|common| link(common).is_file())
    }

    pub fn is_repository(&self) -> bool {
        self.repo.is_some()
    }

    /// The git folder that all worktrees of the repository share.
    pub fn common_dir(&self) -> Option<&Path> {
        self.store_dir.parent().filter(|_| self.is_repository())
    }

    /// Whether Jujutsu manages the worktree. It keeps git's HEAD detached.
    pub fn is_managed_by_jj(&self) -> bool {
        self.root.join(".jj/repo").exists()
    }

    /// The store's folder. A store made before `git init` is first moved there, out of the reach of
    /// `git clean`.
    pub fn store_dir(&self) -> Result<&Path> {
        let loose = self.root.join(LOOSE_STORE);
        if !self.store_dir.exists() && locate::is_private(&loose) {
            let moved = fs::rename(&loose, &self.store_dir);
            if !self.store_dir.exists() {
                moved.map_err(Error::writing(&self.store_dir))?;
            }
        }
        Ok(&self.store_dir)
    }

    /// Leaves a few bytes on the root folder itself, where they outlive `rm -rf .git`.
    /// File systems without extended attributes drop them.
    pub fn set_marker(&self, bytes: &[u8]) {
        belay_platform::set_marker(&self.root, bytes);
    }

    /// The bytes that [`Self::set_marker`] left, if any.
    pub fn marker(&self) -> Option<Vec<u8>> {
        // With `.git` gone, nothing else says which folder above was the root.
        let depth = if self.is_repository() { 1 } else { usize::MAX };
        self.root
            .ancestors()
            .take(depth)
            .find_map(belay_platform::marker)
    }

    pub fn commit(&self, id: GitId) -> Result<Commit> {
        let commit = self.git()?.find_commit(id.0).map_err(Error::repository)?;
        let tree = GitId(commit.tree_id().map_err(Error::repository)?.detach());
        Ok(Commit { id, tree })
    }

    pub fn user_email(&self) -> Option<String> {
        Some(
            self.repo
                .as_ref()?
                .config_snapshot()
                .string("user.email")?
                .to_string(),
        )
    }

    /// The merge, rebase or other git operation that is in progress.
    pub fn operation(&self) -> Option<Operation> {
        use InProgress::*;
        let state = self.repo.as_ref()?.state().or_else(|| {
            // `gix` looks for these two as files.
            let is_set = |name| self.reftable.as_ref()?.find(name);
            let picking = is_set("CHERRY_PICK_HEAD").map(|_| CherryPick);
            picking.or_else(|| is_set("REVERT_HEAD").map(|_| Revert))
        });
        Some(match state? {
            ApplyMailbox => Operation::Am,
            ApplyMailboxRebase | Rebase | RebaseInteractive => Operation::Rebase,
            Bisect => Operation::Bisect,
            CherryPick | CherryPickSequence => Operation::CherryPick,
            Merge => Operation::Merge,
            Revert | RevertSequence => Operation::Revert,
        })
    }

    pub(crate) fn git(&self) -> Result<&gix::Repository> {
        let missing = || Error::Repository("there is none here".into());
        self.repo.as_ref().ok_or_else(missing)
    }

    /// The hash function of object ids. Without a repository it is SHA-1, as after `git init`.
    pub(crate) fn hash(&self) -> gix::hash::Kind {
        let repo = self.repo.as_ref();
        repo.map_or(gix::hash::Kind::Sha1, gix::Repository::object_hash)
    }

    pub(crate) fn setting(&self, key: &str) -> Option<bool> {
        self.repo.as_ref()?.config_snapshot().boolean(key)
    }

    /// Git's `core.symlinks`. If false, git writes a link as a small file that holds its target.
    pub(crate) fn has_symlinks(&self) -> bool {
        self.setting("core.symlinks").unwrap_or(true)
    }

    /// Git's `core.precomposeUnicode`. If true, a name that the disk has decomposed is spelt composed.
    pub(crate) fn precomposes_unicode(&self) -> bool {
        self.setting("core.precomposeUnicode").unwrap_or(false)
    }

    pub(crate) fn ignores_case(&self) -> bool {
        self.setting("core.ignoreCase").unwrap_or(false)
    }
}
