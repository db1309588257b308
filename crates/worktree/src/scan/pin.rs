//! Pinning a snapshot: working out what `git add -A` would make of the paths that a step skips.

use belay_records::Digest;
use jiff::Timestamp;

use super::identify::{InIndex, identify};
use crate::GitId;
use crate::disk::Opened;
use crate::git::filters::Filters;
use crate::snapshot::entry::Raw;
use crate::snapshot::entry::{Content, File, Mode};
use crate::{Entry, Objects, RepoPath, Result, Scan, Scope, SkipReason, Snapshot, disk};

/// How many bytes of skipped files are hashed, the smallest first.
const HASHED_BYTES: u64 = 512 << 20;

impl Objects<'_> {
    /// The scan's snapshot with its skipped paths resolved, fit for [`Self::tree_id`] but not for
    /// storing. Large files are hashed, and cached in `scan.stat_cache` so that this happens once.
    ///
    /// Bulk, and files beyond [`HASHED_BYTES`], would take minutes to read. A digest of their stamps
    /// stands in for their content, so a tree id still changes when they do.
    pub fn pin(&self, scan: &mut Scan) -> Result<Snapshot> {
        let mut pinned = self.pin_all_but_large(&scan.snapshot);
        let root = disk::open_root(self.worktree)?;
        let mut large = Vec::new();
        for (path, entry) in &mut pinned.overlay {
            if let Some(stamps) = scan.bulk.get(path) {
                *entry = self.stand_in(*stamps);
            } else if *entry == Entry::Skipped(SkipReason::TooLarge)
                && let Some(stamp) = disk::stamp(&root, path)?
            {
                large.push((stamp, path, entry));
            }
        }
        large.sort_by_key(|(stamp, ..)| stamp.size);
        let mut bytes = 0;
        for (stamp, path, entry) in large {
            bytes += stamp.size;
            *entry = if bytes <= HASHED_BYTES {
                self.hash_large(path, &mut scan.stat_cache)?
            } else {
                self.stand_in(Digest::of(&stamp.to_bytes()))
            };
        }
        Ok(pinned)
    }

    /// A file whose content is nowhere, and whose blob id follows `digest`.
    fn stand_in(&self, digest: Digest) -> Entry {
        let content = Content::Raw(Raw {
            digest,
            size: 0,
            permissions: 0o644,
            git_id: GitId::of_blob(self.worktree.hash(), digest.as_bytes()),
            round_trips: false,
            committed: false,
        });
        Entry::File(File {
            mode: Mode::Regular,
            content,
        })
    }

    /// Like [`Self::pin`], but leaves large files skipped instead of reading them.
    pub fn pin_all_but_large(&self, snapshot: &Snapshot) -> Snapshot {
        let mut pinned = snapshot.clone();
        for entry in pinned.overlay.values_mut() {
            *entry = match *entry {
                Entry::Repository { listing } => self.as_submodule(listing),
                Entry::Skipped(SkipReason::Ignored | SkipReason::SpecialFile) => Entry::Absent,
                other => other,
            };
        }
        pinned
    }

    /// The submodule that `git add` would make of a nested repository. It needs a commit.
    fn as_submodule(&self, listing: Digest) -> Entry {
        let inner = self.listed(listing).ok().flatten().unwrap_or_default();
        let dirty = inner.dirty_hash().is_some();
        inner
            .commit
            .map_or(Entry::Skipped(SkipReason::NestedRepository), |commit| {
                Entry::Submodule {
                    commit: commit.id,
                    dirty,
                    listing: dirty.then_some(listing),
                }
            })
    }

    fn hash_large(&self, path: &RepoPath, stat_cache: &mut crate::StatCache) -> Result<Entry> {
        let root = disk::open_root(self.worktree)?;
        let read_at = Timestamp::now().as_nanosecond();
        let Ok(mut file) = Opened::open(&root, path) else {
            return Ok(Entry::Skipped(SkipReason::Unreadable));
        };
        let stamp = file.stamp;
        let raw = match stat_cache.recall(path, stamp) {
            Some(raw) => raw,
            None => {
                let mut filters = Filters::on_disk(self.worktree)?;
                let untracked = InIndex {
                    staged: Entry::Absent,
                    is_vouched: false,
                };
                let Ok(found) = identify(self, &mut filters, path, untracked, &mut file) else {
                    return Ok(Entry::Skipped(SkipReason::Unreadable));
                };
                if stamp.is_settled_by(read_at) {
                    stat_cache.remember(path.clone(), stamp, found.raw);
                }
                found.raw
            }
        };
        let trusts_executable_bit = self.worktree.setting("core.fileMode").unwrap_or(true);
        let mode = match file.is_link() {
            true => Mode::Link,
            false if trusts_executable_bit && stamp.is_executable() => Mode::Executable,
            false => Mode::Regular,
        };
        let content = Content::Raw(raw);
        Ok(Entry::File(File { mode, content }))
    }
}

impl Snapshot {
    /// The paths in `scope` whose content no tree id can stand for, each with the reason.
    pub fn unpinned(&self, scope: &Scope) -> Vec<(RepoPath, &'static str)> {
        let unpinned = |(path, entry): (&RepoPath, &Entry)| {
            let (reason, may_be_folder) = match entry {
                Entry::Skipped(reason) => (reason.explanation(), true),
                Entry::Repository { .. } => (SkipReason::NestedRepository.explanation(), true),
                Entry::Submodule { dirty: true, .. } => {
                    (SkipReason::DirtySubmodule.explanation(), true)
                }
                Entry::File(file) if file.content.git_id().is_none() => {
                    ("git's filter for it gave no result", false)
                }
                _ => return None,
            };
            let matters = if may_be_folder {
                !scope.excludes(path)
            } else {
                scope.includes(path)
            };
            matters.then(|| (path.clone(), reason))
        };
        self.uncommitted().filter_map(unpinned).collect()
    }
}
