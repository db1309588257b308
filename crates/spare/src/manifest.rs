//! What a spare copy knows of its project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use belay_records::Digest;
use belay_worktree::GitId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::StoredPath;

/// The name of the copy of the project's own git folder.
pub(crate) const MAIN: &str = "git";

/// The content of a spare copy's `project.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    /// The root of the main worktree. The other paths are relative to it, if they lie inside it.
    pub root: StoredPath,
    pub(crate) store_dir: StoredPath,
    /// When the store's database file was created. It tells the store from a copy put in its place.
    pub(crate) database_created: Option<Timestamp>,
    /// That file's inode, which a project keeps when it is moved, and a copy of it does not.
    pub(crate) database_inode: u64,
    /// Where the project's file system is mounted.
    pub(crate) volume: StoredPath,
    /// The root of each worktree, by its name.
    pub worktrees: BTreeMap<String, StoredPath>,
    /// The copied git folders, by the name of the copy.
    pub(crate) repositories: BTreeMap<String, CopiedRepository>,
    /// The local branches of the project's own repository, with those deleted of late.
    pub branches: BTreeMap<String, Branch>,
    /// When Jujutsu's folder was first found gone.
    pub(crate) jj_gone_at: Option<Timestamp>,
    pub(crate) keep_days: u32,
    /// About how many bytes the copy has gained since its last upkeep.
    pub(crate) growth: u64,
    /// When the project was first found gone or replaced.
    pub(crate) lost_at: Option<Timestamp>,
    pub notified: Notified,
    /// True once recording has begun anew in the lost project's place.
    pub has_successor: bool,
}

/// When hooks have told the person that the project is lost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Notified {
    #[default]
    Never,
    /// Once, among a turn's output, where it is easily missed.
    DuringTurn,
    /// At the start or the end of a turn, which is the last time.
    BetweenTurns,
}

/// A git folder of which there is a copy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CopiedRepository {
    pub git_dir: StoredPath,
    /// The folder in which an inner repository is checked out.
    pub checkout: Option<StoredPath>,
    /// An inner repository's commits that steps rest on, each with the time when HEAD left it.
    pub commits: BTreeMap<GitId, Option<Timestamp>>,
    /// Set if packs could not be linked, so that the copy lacks what remotes have.
    pub packed: Option<Packed>,
    /// When an inner repository was first found gone.
    pub gone_at: Option<Timestamp>,
}

/// The state of a repository when its unpushed commits were last copied out of its packs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Packed {
    /// Digests of the packs' names, and of the remote branches' commits.
    pub packs: Digest,
    pub remote_tips: Digest,
    pub outcome: PackOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PackOutcome {
    Copied,
    OutOfTime,
    OverBudget,
}

/// A branch as it was last seen.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    pub commit: GitId,
    pub deleted_at: Option<Timestamp>,
}

impl Manifest {
    /// `path` as it is stored: from the root if it lies inside, so that the project can move.
    pub(crate) fn relative(&self, path: &Path) -> StoredPath {
        path.strip_prefix(&*self.root).unwrap_or(path).into()
    }

    /// The full path for one that is stored.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        self.root.join(path).components().collect()
    }

    pub fn store_dir(&self) -> PathBuf {
        self.absolute(&self.store_dir)
    }

    /// The project's own git folder, unless it had none.
    pub fn git_dir(&self) -> Option<PathBuf> {
        Some(self.absolute(&self.repositories.get(MAIN)?.git_dir))
    }

    /// Whether commits that a remote has must be fetched from there.
    pub fn needs_fetch(&self) -> bool {
        self.repositories
            .values()
            .any(|copied| copied.packed.is_some())
    }
}
