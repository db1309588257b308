//! A worktree at one moment: a commit, plus whatever differs from it.

pub(crate) mod change;
pub(crate) mod entry;
pub(crate) mod inner;
pub(crate) mod inventory;
pub(crate) mod side_by_side;

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;

use belay_records::{Digest, Hasher};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use self::entry::{Content, File};
use self::inventory::Inventory;
use self::side_by_side::side_by_side;
use crate::scan::bulk;
use crate::{Entry, Error, GitId, RepoPath, Result, SkipReason};

/// The id of a commit, with that of its tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: GitId,
    pub tree: GitId,
}

/// The content of a worktree at one moment: a commit, and an overlay of what differs from it.
#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    /// HEAD's commit. `None` stands for the empty tree: no commit yet, or no repository.
    pub commit: Option<Commit>,
    pub(crate) overlay: BTreeMap<RepoPath, Entry>,
    /// The inventories of the scans that found this snapshot, as far as they were loaded.
    pub(crate) inventories: Vec<Arc<Inventory>>,
    /// The last time at which the worktree is known to have matched, in microseconds since 1970.
    pub(crate) held_at: Option<i64>,
    /// The inner repositories whose files have been added to the overlay.
    pub(crate) expanded: BTreeSet<RepoPath>,
}

/// Snapshots with the same content are equal, whenever they were taken.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.commit == other.commit && self.overlay == other.overlay
    }
}

impl Eq for Snapshot {}

/// A path whose content a snapshot lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub path: RepoPath,
    pub reason: SkipReason,
}

impl Skipped {
    /// The line for `.gitignore` that makes git ignore what was skipped for its size.
    pub fn ignore_line(&self) -> Option<String> {
        let is_for_size = matches!(self.reason, SkipReason::TooLarge | SkipReason::Bulk);
        let path = self.path.as_path().to_string_lossy();
        is_for_size.then(|| format!("/{}", path.replace('\\', r"\\").replace('[', r"\[")))
    }
}

impl Snapshot {
    /// A worktree with nothing uncommitted.
    pub fn clean(commit: Option<Commit>) -> Self {
        Self::of(commit, Vec::new())
    }

    /// This snapshot without its uncommitted changes.
    pub fn committed_part(&self) -> Self {
        let mut part = self.clone();
        part.overlay
            .retain(|_, entry| entry.raw().is_some_and(|raw| raw.committed));
        // The worktree never had exactly this content.
        part.held_at = None;
        part
    }

    /// Decodes rows of paths and entries into a snapshot that has no commit.
    pub fn of_rows(rows: impl IntoIterator<Item = (Vec<u8>, Vec<u8>)>) -> Result<Self> {
        let decode = |(path, entry): (Vec<u8>, Vec<u8>)| Self::decode_row(&path, &entry);
        Ok(Self::of(
            None,
            rows.into_iter().map(decode).collect::<Result<_>>()?,
        ))
    }

    /// A snapshot of `commit`, with `entries` as its overlay.
    pub fn of(commit: Option<Commit>, entries: Vec<(RepoPath, Entry)>) -> Self {
        Self {
            commit,
            overlay: entries.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Like [`Self::of`], with this snapshot's permissions and ignored paths.
    pub fn with_content(&self, commit: Option<Commit>, entries: Vec<(RepoPath, Entry)>) -> Self {
        Self {
            inventories: self.inventories.clone(),
            held_at: self.held_at,
            ..Self::of(commit, entries)
        }
    }

    /// Decodes one stored row of an overlay.
    pub fn decode_row(path: &[u8], entry: &[u8]) -> Result<(RepoPath, Entry)> {
        let decoded = entry.to_str().ok().and_then(Entry::decode);
        let row = RepoPath::new(path).zip(decoded);
        row.ok_or_else(|| Error::BadSnapshot(format!("{:?}", entry.as_bstr())))
    }

    /// The rows to write, or with `None` to drop, to get from `previous` to this snapshot.
    pub fn rows_since<'a>(&'a self, previous: &'a Self) -> Vec<(&'a RepoPath, Option<String>)> {
        let changed =
            side_by_side(&previous.overlay, &self.overlay).filter(|(_, old, new)| old != new);
        changed
            .map(|(path, _, entry)| (path, entry.map(Entry::encode)))
            .collect()
    }

    pub(crate) fn tree(&self) -> Option<GitId> {
        self.commit.map(|commit| commit.tree)
    }

    /// What `git status` would list, with what is there now.
    pub fn uncommitted(&self) -> impl Iterator<Item = (&RepoPath, &Entry)> {
        let entries = self.overlay.iter();
        entries.filter(|(_, entry)| entry.is_uncommitted())
    }

    /// The files whose bytes git does not hold.
    pub fn blobs(&self) -> impl Iterator<Item = (&RepoPath, Digest)> {
        self.overlay
            .iter()
            .filter_map(|(path, entry)| Some((path, entry.blob()?)))
    }

    /// The paths whose content was not captured, each with the reason.
    pub fn skipped(&self) -> Vec<Skipped> {
        let mut skipped = self.not_portable();
        skipped.retain(|skip| {
            self.overlay
                .get(&skip.path)
                .and_then(Entry::listing)
                .is_none()
        });
        skipped
    }

    /// Like [`Self::skipped`], with the changes in inner repositories. Those are in no commit of
    /// this repository, and no push has them.
    pub fn not_portable(&self) -> Vec<Skipped> {
        let skipped = |(path, entry): (&RepoPath, &Entry)| {
            let reason = match entry {
                Entry::Skipped(reason) => *reason,
                Entry::Submodule { dirty: true, .. } => SkipReason::DirtySubmodule,
                Entry::Repository { .. } => SkipReason::NestedRepository,
                _ => return None,
            };
            let path = path.clone();
            Some(Skipped { path, reason })
        };
        self.overlay.iter().filter_map(skipped).collect()
    }

    /// Why `path` is unknown, if a folder above it was skipped.
    pub(crate) fn skip_above(&self, path: &RepoPath) -> Option<SkipReason> {
        use SkipReason::{NestedRepository, Unreadable};
        path.folders()
            .find_map(|folder| match self.overlay.get(&folder) {
                Some(Entry::Skipped(reason @ (NestedRepository | Unreadable))) => Some(*reason),
                Some(Entry::Repository { .. }) => Some(NestedRepository),
                _ => None,
            })
    }

    /// Whether a new file at `path` would have been skipped as part of some bulk.
    pub(crate) fn is_in_bulk(&self, path: &RepoPath) -> bool {
        let is_bulk =
            |group: RepoPath| self.overlay.get(&group) == Some(&Entry::Skipped(SkipReason::Bulk));
        bulk::groups_of(path).any(is_bulk)
    }

    /// A digest of the commit and the content, so equal worktrees have equal ids.
    pub fn id(&self) -> Digest {
        let mut hasher = Hasher::default();
        if let Some(commit) = self.commit {
            hasher.update(commit.id.as_bytes());
        }
        hash_entries(hasher, self.overlay.iter())
    }

    /// A digest of the paths, modes and content of the uncommitted changes; `None` if there are
    /// none.
    pub fn dirty_hash(&self) -> Option<Digest> {
        let mut entries = self.uncommitted().peekable();
        entries.peek()?;
        Some(hash_entries(Hasher::default(), entries))
    }
}

fn hash_entries<'a>(
    mut hasher: Hasher,
    entries: impl Iterator<Item = (&'a RepoPath, &'a Entry)>,
) -> Digest {
    for (path, entry) in entries {
        hasher.update(path.as_bytes());
        hasher.update(b"\0");
        match entry {
            Entry::File(File {
                mode,
                content: Content::Raw(raw),
            }) => {
                hasher.update(mode.as_str().as_bytes());
                hasher.update(raw.digest.as_bytes());
            }
            other => hasher.update(other.encode().as_bytes()),
        }
        hasher.update(b"\0");
    }
    hasher.finish()
}
