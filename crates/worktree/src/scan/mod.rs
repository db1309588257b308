//! Scanning the worktree: a new snapshot, and how it differs from the previous one.

pub(crate) mod bulk;
pub(crate) mod checkout_listing;
mod identify;
pub(crate) mod inner;
mod lossy_files;
mod pin;
pub(crate) mod read_files;
pub(crate) mod stat_cache;
pub(crate) mod walk;

use std::collections::BTreeMap;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use belay_platform::{FileMetadata, FileStamp};
use belay_records::Digest;
use jiff::Timestamp;

use self::read_files::{ReadOptions, read_files};
use crate::git::index::Index;
use crate::git::lfs;
use crate::git::version_control::{self, LinkedWorktrees};
use crate::path::os_path;
use crate::scan::bulk::ScanLimits;
use crate::scan::inner::InnerRepository;
use crate::snapshot::entry::Content;
use crate::snapshot::inventory::{Inventory, StoredInventory, mark_newly_ignored};
use crate::upstream::{PreviousStep, copies};
use crate::worktree::LOOSE_STORE;
use crate::{
    BlobError, Change, Entry, FolderWatch, Head, Objects, RepoPath, Result, Scope, Snapshot,
    StatCache, Upstream, Worktree,
};
use crate::{File, SkipReason};

/// What a scan is compared with, and what it reads and stores.
pub struct ScanOptions<'a> {
    pub head: &'a Head,
    pub previous: Option<PreviousStep<'a>>,
    /// Loads the stat cache rows that earlier scans saved.
    pub stat_cache: &'a dyn Fn(&mut StatCache) -> std::result::Result<(), BlobError>,
    /// Files about to be overwritten, sorted. Their raw bytes are stored even if git calls them
    /// unchanged.
    pub to_overwrite: &'a [RepoPath],
    /// Files that an edit tool names. They are captured even among bulk.
    pub edited: &'a [RepoPath],
    pub limits: ScanLimits,
    /// Whether to store all that restoring this snapshot, and the previous one, will need.
    pub store: bool,
    /// Set for the scans before and after a check, which then also keep every file's stamp.
    pub watch: Option<&'a FolderWatch>,
}

/// The result of scanning a worktree.
pub struct Scan {
    pub snapshot: Snapshot,
    /// The changes since the previous snapshot or, without one, since HEAD.
    pub changes: Vec<Change>,
    /// Other people's commits that arrived since the previous snapshot, oldest first.
    pub upstream: Vec<Upstream>,
    /// The paths at which the index differs from HEAD.
    pub staged: Vec<RepoPath>,
    /// The updated stat cache, which must be stored only together with `snapshot`.
    pub stat_cache: StatCache,
    /// The stored inventory. `None` if the scan stored nothing.
    pub inventory: Option<StoredInventory>,
    pub repositories: Vec<InnerRepository>,
    /// A digest of the stamps of the files in each group that was skipped as bulk.
    bulk: BTreeMap<RepoPath, Digest>,

    stamps: HashMap<Vec<u8>, FileStamp>,
    index: Arc<Index>,
}

impl Objects<'_> {
    /// Scans the worktree into a snapshot. Content is stored only if `options.store` is set.
    pub fn scan(&self, options: &ScanOptions<'_>) -> Result<Scan> {
        let commit = options.head.commit;
        let at_head = Snapshot::clean(commit);
        let previous = options.previous.map_or(&at_head, |step| step.snapshot);
        let mut upstream = match options.previous {
            Some(previous) => self.upstream_since(&previous, options.head)?,
            None => Vec::new(),
        };
        // A file edited and committed between two steps is one that the run changed, too.
        let committed = self.compare_trees(previous.tree(), at_head.tree())?;
        let committed = self.without_upstream(committed, &upstream)?;
        let committed = self.within_limits(committed, &options.limits)?;
        let mut must_read: BTreeSet<_> = options.to_overwrite.iter().cloned().collect();
        must_read.extend(committed.iter().map(|change| change.path.clone()));

        let is_first = options.previous.is_none();
        let read_options = ReadOptions {
            commit,
            previous,
            is_previous_stored: options.previous.is_some_and(|step| !step.may_lack_files),
            must_read: &must_read,
            to_overwrite: options.to_overwrite,
            limits: options.limits,
            edited: options.edited,
            store: options.store,
            reads_lossy_files: options.store && is_first,
            watch: options.watch,
        };
        let stored = || {
            let mut stat_cache = StatCache::default();
            (options.stat_cache)(&mut stat_cache)?;
            Ok(stat_cache)
        };
        let began = options.store.then(|| file_system_time(self.worktree));
        let mut files = read_files(self, &read_options, stored)?;
        let mut changes = if is_first {
            self.compare(&files.snapshot.committed_part(), &files.snapshot)?
        } else {
            self.compare(previous, &files.snapshot)?
        };

        files.inventory.taken_at = began.unwrap_or_default();
        self.list_newly_ignored(&mut files.inventory, &changes, previous);
        let inventory = Arc::new(files.inventory);
        files.snapshot.inventories = vec![Arc::clone(&inventory)];
        mark_newly_ignored(&mut changes, previous, &files.snapshot);

        if let Some(previous) = &options.previous {
            upstream.extend(copies::staged_since(
                self,
                previous,
                commit,
                &files.index,
                &files.staged,
                &changes,
            )?);
        }

        let mut stored_inventory = None;
        if options.store {
            let earlier = options.previous.and_then(|step| step.inventory);
            stored_inventory = Some(inventory.store(self, earlier)?);
            let own = self.without_upstream(changes.clone(), &upstream)?;
            self.keep_both_sides(&[self.within_limits(own, &options.limits)?, committed].concat())?;
            self.keep_history(&at_head, &upstream)?;
        } else {
            let found = changes.iter().filter_map(|change| change.after.blob());
            self.worktree.unstored.borrow_mut().extend(found);
        }
        Ok(Scan {
            snapshot: files.snapshot,
            changes,
            upstream,
            staged: files.staged,
            stat_cache: files.stat_cache,
            inventory: stored_inventory,
            repositories: files.repositories,
            bulk: files.bulk,

            stamps: files.stamps.into_iter().collect(),
            index: files.index,
        })
    }

    /// Adds to `inventory` each committed file that has left git but is still in an ignored folder.
    fn list_newly_ignored(&self, inventory: &mut Inventory, changes: &[Change], before: &Snapshot) {
        for Change { path, after, .. } in changes {
            if *after == Entry::Absent
                && !before.overlay.contains_key(path)
                && inventory.ignores_folder_above(path)
                && let Ok(meta) = self.worktree.root.join(path.as_path()).symlink_metadata()
            {
                inventory
                    .ignored
                    .insert(path.as_bytes().into(), meta.inode());
            }
        }
    }

    /// As many of `changes` as there is time to copy from git, the smallest first. Git and its spare
    /// copy have the others.
    fn within_limits(&self, changes: Vec<Change>, limits: &ScanLimits) -> Result<Vec<Change>> {
        let mut sized = Vec::new();
        for change in changes.into_iter().take(limits.new_files) {
            let mut bytes = 0;
            for side in [change.before, change.after] {
                if let Entry::File(File {
                    content: Content::Git(id),
                    ..
                }) = side
                {
                    bytes += self.size_in_git(id)?.unwrap_or(0);
                }
            }
            sized.push((bytes, change));
        }
        sized.sort_by_key(|(bytes, _)| *bytes);
        let mut total = 0;
        let fitting = sized.into_iter().take_while(|(bytes, _)| {
            total += bytes;
            total <= limits.new_bytes
        });
        Ok(fitting.map(|(_, change)| change).collect())
    }

    /// Stores the versions in `changes` that only git has. The scan has stored the raw ones.
    fn keep_both_sides(&self, changes: &[Change]) -> Result<()> {
        for (done, change) in changes.iter().enumerate() {
            self.progress.report("Storing", done, changes.len());
            for side in [change.before, change.after] {
                if let Entry::File(file) = side
                    && let Content::Git(id) = file.content
                    && self.blobs.git_object(id)?.is_none()
                {
                    self.keep_object(id, change.after.blob().or(change.before.blob()))?;
                    self.keep_lfs_content(id)?;
                }
            }
        }
        self.progress
            .report("Storing", changes.len(), changes.len());
        Ok(())
    }

    fn keep_lfs_content(&self, id: crate::GitId) -> Result<()> {
        if self
            .size_in_git(id)?
            .is_some_and(|size| size < lfs::POINTER_LIMIT)
            && let Some(digest) = self.object(id)?.as_deref().and_then(lfs::target)
            && !self.blobs.has(&digest)?
            && let Some(mut content) = lfs::open_content(self, digest)
        {
            self.blobs.put(&mut content, None)?;
        }
        Ok(())
    }

    fn keep_history(&self, at_head: &Snapshot, upstream: &[Upstream]) -> Result<()> {
        if let Some(commit) = at_head.commit {
            self.keep_object(commit.id, None)?;
        }
        let ends = upstream.iter().flat_map(|gain| [gain.from, Some(gain.to)]);
        let trees = ends.chain([at_head.commit]).flatten();
        trees.into_iter().try_for_each(|c| self.keep_tree(c.tree))
    }
}

/// The time that a file would get now, in microseconds since 1970. The system's clock runs up to a
/// tick ahead of that, and a file server's has nothing to do with it.
fn file_system_time(worktree: &Worktree) -> i64 {
    let time = belay_platform::touch(&worktree.store_dir);
    time.unwrap_or_else(|_| Timestamp::now()).as_microsecond()
}

impl Scan {
    /// The ignored files and folders, from the worktree's root. What is inside such a folder is not
    /// listed.
    pub fn ignored(&self) -> impl Iterator<Item = &Path> {
        let inventories = self.snapshot.inventories.iter();
        inventories.flat_map(|inventory| inventory.ignored.keys().map(|key| os_path(key)))
    }

    /// Whether a file at `path` is in no snapshot: it is ignored, or skipped for its size.
    pub fn leaves_out(&self, path: &RepoPath) -> bool {
        match self.snapshot.overlay.get(path) {
            Some(entry) => matches!(
                entry,
                Entry::Skipped(SkipReason::TooLarge | SkipReason::Ignored)
            ),
            None => {
                self.snapshot.ignored(path)
                    || self.index.position(path).is_none() && self.snapshot.is_in_bulk(path)
            }
        }
    }

    /// Like [`Self::ignored`], without what Belay, git or another such system keeps for itself.
    pub fn ignored_content(&self, worktree: &Worktree) -> Vec<RepoPath> {
        let linked_worktrees = LinkedWorktrees::of(worktree);
        let keys = self
            .snapshot
            .inventories
            .iter()
            .flat_map(|inventory| inventory.ignored.keys());
        let content = |key: &Vec<u8>| {
            let folder = key.strip_suffix(b"/");
            let path = RepoPath::new(folder.unwrap_or(key))?;
            let is_managed = path
                .as_bytes()
                .split(|&byte| byte == b'/')
                .any(|name| name.starts_with(LOOSE_STORE.as_bytes()))
                || version_control::is_metadata(path.as_bytes())
                || folder.is_some() && linked_worktrees.includes(path.as_path());
            (!is_managed).then_some(path)
        };
        keys.filter_map(content).collect()
    }

    /// The changed files that are marked `skip-worktree` or `assume-unchanged`.
    pub fn left_alone_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| {
            let position = self.index.position(&change.path);
            position.is_some_and(|position| self.index.is_left_alone(position))
        })
    }

    /// The stamp that a watched scan found at `path`.
    pub(crate) fn stamp(&self, path: &RepoPath) -> Option<FileStamp> {
        self.stamps.get(path.as_bytes()).copied()
    }

    /// The captured files that match a glob in git's syntax, in order.
    pub fn matching(&self, glob: &str) -> Vec<RepoPath> {
        let literal = &glob.as_bytes()[..glob.find(['*', '?', '[', '\\']).unwrap_or(glob.len())];

        let tracked = (0..self.index.len()).map(|position| self.index.path(position));
        let paths: BTreeSet<_> = tracked
            .chain(self.snapshot.overlay.keys().map(RepoPath::as_bytes))
            .filter(|path| path.starts_with(literal))
            .filter(|&path| crate::glob_matches(glob, path))
            .filter(|&path| self.snapshot.overlay.get(path) != Some(&Entry::Absent))
            .collect();
        paths.into_iter().filter_map(RepoPath::new).collect()
    }

    /// The first file in `scope` that the snapshot has and a sparse checkout leaves off the disk.
    pub fn not_checked_out(
        &mut self,
        objects: &Objects<'_>,
        scope: &Scope,
    ) -> Result<Option<RepoPath>> {
        self.index.expand(objects, |folder| {
            let folder = RepoPath::new(folder.strip_suffix(b"/").unwrap_or(folder));
            folder.is_some_and(|folder| !scope.excludes(&folder))
        })?;
        let is_on_disk = |path: &RepoPath| {
            let path = objects.worktree.root.join(path.as_path());
            path.symlink_metadata().is_ok()
        };
        Ok((0..self.index.len())
            .filter(|&position| self.index.is_sparse(position))
            .filter_map(|position| RepoPath::new(self.index.path(position)))
            .find(|path| scope.includes(path) && !is_on_disk(path)))
    }

    /// The staged paths whose content in the index is not what is on disk.
    pub fn staged_but_different(&self, objects: &Objects<'_>) -> Result<Vec<RepoPath>> {
        let mut paths = Vec::new();
        for path in &self.staged {
            let staged = self.index.at(path);
            if !staged.is_same_to_git(&objects.entry(&self.snapshot, path)?) {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }
}
