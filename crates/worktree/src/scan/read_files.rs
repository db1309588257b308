//! Turning the findings of a folder walk into a snapshot, by reading the files that changed.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::io;
use std::iter::Peekable;
use std::sync::Arc;

use belay_platform::{Dir, FileStamp, FileType};
use belay_records::Digest;
use jiff::Timestamp;

use super::identify::{InIndex, identify};
use super::walk::{Folder, State, Walk};
use crate::disk::Opened;
use crate::git::filters::{Filters, conversion_settings};
use crate::git::index::Index;
use crate::git::index::Staged;
use crate::git::tree::tracked_path;
use crate::scan::bulk::{self, NewFile, ScanLimits};
use crate::scan::inner::{InnerRepository, InnerScans};
use crate::scan::walk::Finding;

use crate::snapshot::entry::{Content, File, Mode, Raw};
use crate::snapshot::inventory::Inventory;
use crate::{
    BlobError, Commit, Entry, Error, FolderWatch, Objects, RepoPath, Result, SkipReason, Snapshot,
    StatCache, disk,
};

pub(crate) struct ReadOptions<'a> {
    pub commit: Option<Commit>,
    /// The previous snapshot. Its uncommitted paths are examined again.
    pub previous: &'a Snapshot,
    /// Files whose raw bytes are wanted even if git calls them unchanged.
    pub must_read: &'a BTreeSet<RepoPath>,
    /// Files about to be overwritten, sorted. Their stored copies are verified by reading them,
    /// since each is about to be the only one.
    pub to_overwrite: &'a [RepoPath],
    /// Whether the raw content of `previous` is known to be in the store.
    pub is_previous_stored: bool,
    /// Files that are captured even among bulk.
    pub edited: &'a [RepoPath],
    pub limits: ScanLimits,
    pub store: bool,
    /// Also read the unchanged files that a checkout might write differently.
    pub reads_lossy_files: bool,
    pub watch: Option<&'a FolderWatch>,
}

pub(crate) struct ScannedFiles {
    pub snapshot: Snapshot,
    pub stat_cache: StatCache,
    pub staged: Vec<RepoPath>,
    /// The folders that were listed, unless the worktree has a tracker.
    pub folders: Vec<Vec<u8>>,
    pub stamps: Vec<(Vec<u8>, FileStamp)>,
    pub index: Arc<Index>,
    /// The caller sets its `taken_at`.
    pub inventory: Inventory,
    /// A digest of the stamps of the files in each group that was skipped as bulk.
    pub bulk: BTreeMap<RepoPath, Digest>,
    pub repositories: Vec<InnerRepository>,
}

/// Walks the worktree and builds its snapshot. `stat_cache` is called while other threads walk.
pub(crate) fn read_files(
    objects: &Objects<'_>,
    options: &ReadOptions<'_>,
    stat_cache: impl FnOnce() -> Result<StatCache>,
) -> Result<ScannedFiles> {
    let worktree = objects.worktree;
    let tree = options.commit.map(|commit| commit.tree);
    // A check's scan needs every file's stamp, and a run's first one many files.
    let tracker = worktree
        .tracker
        .as_ref()
        .filter(|_| options.watch.is_none() && !options.reads_lossy_files);
    let (mut index, staged) = match tracker {
        Some(tracker) => tracker.index(objects, tree)?,
        None => {
            let index = Index::load(worktree)?;
            let staged = index.staged(objects, tree)?;
            (Arc::new(index), Arc::new(staged))
        }
    };
    index.expand(objects, |folder| {
        !staged.is_empty() || worktree.root.join(crate::path::os_path(folder)).exists()
    })?;
    let mut expected = Vec::from_iter(
        options
            .previous
            .overlay
            .keys()
            .chain(staged.keys())
            .chain(options.must_read),
    );
    expected.sort();
    expected.dedup();
    let meanwhile = || Ok((stat_cache()?, conversion_settings(worktree)));
    let (mut walked, (mut stat_cache, settings)) = match tracker {
        Some(tracker) => (tracker.walk(worktree, &index, &expected)?, meanwhile()?),
        None => {
            let mut must_report = Vec::from_iter(index.positions(expected.into_iter()));
            if options.reads_lossy_files {
                must_report.extend(crate::scan::lossy_files::lossy_files(objects, &index)?);
                must_report.sort();
            }
            let mut walk = Walk::new(worktree, &index, &must_report)?;
            walk.watch = options.watch;
            walk.run(Folder::root(worktree, &index)?, meanwhile)?
        }
    };
    stat_cache.set_conversions(settings.map(|settings| {
        let parts = [&settings].into_iter().chain(&walked.attributes);
        Digest::of(&Vec::from_iter(parts.flat_map(|part| *part.as_bytes())))
    }));
    if options.store
        && let Some(file) = &index.file
    {
        worktree.note_verified(file);
    }

    let bulk = find_bulk(objects, options, &index, &staged, &walked.findings)?;
    let mut reader = Reader::new(objects, options, &index, stat_cache)?;
    let mut overlay: Vec<(RepoPath, Entry)> = Vec::with_capacity(walked.findings.len());
    let mut inner = InnerScans::default();
    let mut unvisited: BTreeMap<_, _> = staged.iter().collect();
    let total = walked.findings.len();
    for (done, finding) in std::mem::take(&mut walked.findings).into_iter().enumerate() {
        objects.progress.report("Reading", done, total);
        let path = tracked_path(finding.path)?;
        let in_index = finding.tracked.map_or(Entry::Absent, |p| index.entry(p));
        let committed = staged.get(&path).copied().unwrap_or(in_index);
        unvisited.remove(&path);
        let entry = match finding.state {
            State::Missing if finding.tracked.is_some_and(|p| index.is_sparse(p)) => in_index,
            State::Missing => Entry::Absent,
            State::Skipped(reason) => Entry::Skipped(reason),
            State::Repository(rules) => inner.scan(
                objects,
                options,
                &mut reader.stat_cache,
                &path,
                in_index,
                rules,
            )?,
            State::File(_)
                if !bulk.is_empty()
                    && is_new(options, &path, committed)
                    && bulk::groups_of(&path).any(|group| bulk.contains_key(&group)) =>
            {
                continue;
            }
            State::File(stamp) => reader.file(&path, stamp, finding.tracked, committed)?,
        };
        // A folder that took a tracked file's place may be skipped: that outranks "missing".
        let is_outranked =
            entry == Entry::Absent && overlay.last().is_some_and(|(last, _)| *last == path);
        if !entry.is_same(&committed) && !is_outranked {
            overlay.push((path, entry));
        }
    }
    let mut snapshot = Snapshot::of(options.commit, overlay);
    let groups = bulk.keys().cloned();
    snapshot
        .overlay
        .extend(groups.map(|group| (group, Entry::Skipped(SkipReason::Bulk))));
    // Among bulk, a file that was captured and is gone would otherwise count as skipped.
    for (path, entry) in options.previous.overlay.iter().filter(|_| !bulk.is_empty()) {
        if was_captured(entry)
            && snapshot.is_in_bulk(path)
            && disk::stamp(&reader.root, path)?.is_none()
        {
            snapshot.overlay.insert(path.clone(), Entry::Absent);
        }
    }
    objects.progress.report("Reading", total, total);

    // Committed, dropped from the index, and not met by the walk.
    for (path, committed) in unvisited {
        if *committed != Entry::Absent && snapshot.skip_above(path).is_none() {
            let entry = match disk::stamp(&reader.root, path)? {
                Some(stamp) if stamp.file_type() != FileType::Folder => {
                    Entry::Skipped(SkipReason::Ignored)
                }
                _ => Entry::Absent,
            };
            snapshot.overlay.insert(path.clone(), entry);
        }
    }
    Ok(ScannedFiles {
        snapshot,
        stat_cache: reader.stat_cache,
        staged: staged.keys().cloned().collect(),
        folders: walked.folders,
        bulk,
        repositories: inner.repositories,
        stamps: walked.stamps,
        index,
        inventory: Inventory {
            taken_at: 0,
            ignored: walked.ignored.into_iter().chain(inner.ignored).collect(),
            permissions: walked
                .permissions
                .into_iter()
                .chain(inner.permissions)
                .collect(),
        },
    })
}

fn was_captured(entry: &Entry) -> bool {
    matches!(entry, Entry::File(_) | Entry::Absent)
}

/// Whether neither HEAD nor the previous step knows the file at `path`, and no tool edits it.
fn is_new(options: &ReadOptions<'_>, path: &RepoPath, committed: Entry) -> bool {
    committed == Entry::Absent
        && !options.edited.contains(path)
        && !options.previous.overlay.get(path).is_some_and(was_captured)
}

/// The groups of new files that are skipped as bulk.
fn find_bulk(
    objects: &Objects<'_>,
    options: &ReadOptions<'_>,
    index: &Index,
    staged: &Staged,
    findings: &[Finding],
) -> Result<BTreeMap<RepoPath, Digest>> {
    let files = findings.iter().filter_map(|finding| match finding.state {
        State::File(stamp) => Some((finding, stamp)),
        _ => None,
    });
    let limits = &options.limits;
    let bytes: u64 = files.clone().map(|(_, stamp)| stamp.size).sum();
    if findings.len() <= limits.new_files && bytes <= limits.new_bytes {
        return Ok(BTreeMap::new());
    }
    let mut new = Vec::new();
    for (finding, stamp) in files {
        let path = tracked_path(&finding.path[..])?;
        let in_index = finding
            .tracked
            .map_or(Entry::Absent, |position| index.entry(position));
        if is_new(
            options,
            &path,
            staged.get(&path).copied().unwrap_or(in_index),
        ) {
            new.push(NewFile { path, stamp });
        }
    }
    let tree = options.commit.map(|commit| commit.tree);
    let has_committed_files =
        |folder: &RepoPath| !matches!(objects.subtree_at(tree, folder.as_bytes()), Ok(None));
    Ok(bulk::choose(
        new,
        limits,
        options.previous,
        &has_committed_files,
    ))
}

/// Turns files into entries, reading as few as it can.
struct Reader<'a> {
    objects: &'a Objects<'a>,
    options: &'a ReadOptions<'a>,
    index: &'a Index,
    root: Dir,
    filters: Option<Filters>,
    stat_cache: StatCache,
    /// The previous snapshot's entries from the current path on, since paths come in order.
    previous: Peekable<btree_map::Iter<'a, RepoPath, Entry>>,
    /// The blob of the current path in the previous snapshot.
    earlier: Option<Digest>,
}

impl<'a> Reader<'a> {
    fn new(
        objects: &'a Objects<'a>,
        options: &'a ReadOptions<'a>,
        index: &'a Index,
        stat_cache: StatCache,
    ) -> Result<Self> {
        Ok(Self {
            objects,
            options,
            index,
            root: disk::open_root(objects.worktree)?,
            filters: None,
            previous: options.previous.overlay.iter().peekable(),
            earlier: None,
            stat_cache,
        })
    }

    fn file(
        &mut self,
        path: &RepoPath,
        stamp: FileStamp,
        tracked: Option<usize>,
        committed: Entry,
    ) -> Result<Entry> {
        while self.previous.next_if(|(other, _)| *other < path).is_some() {}
        let previous = self.previous.peek().filter(|(other, _)| *other == path);
        self.earlier = previous.and_then(|(_, entry)| entry.blob());
        // Look up even a file that is skipped, so that the hash cached for a check is kept.
        let known = self.stat_cache.recall(path, stamp);
        let limits = &self.options.limits;
        if let Some(position) = tracked
            && stamp.size > limits.tracked_file()
            && self.index.vouches_for(position, &stamp)
        {
            return Ok(self.index.entry(position));
        }
        if stamp.size > tracked.map_or(limits.untracked_file, |_| limits.tracked_file()) {
            return Ok(Entry::Skipped(SkipReason::TooLarge));
        }
        if let Some(raw) = known
            && let entry = self.entry(stamp, raw, tracked, committed)
            && !self.needs_storing(path, &entry, committed)?
        {
            return Ok(entry);
        }
        match self.read(path, tracked, committed) {
            Err(Error::Blobs(BlobError::Stream(error))) => Ok(match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Entry::Absent,
                _ => Entry::Skipped(SkipReason::Unreadable),
            }),
            other => other,
        }
    }

    fn read(&mut self, path: &RepoPath, tracked: Option<usize>, committed: Entry) -> Result<Entry> {
        let filters = match &mut self.filters {
            Some(filters) => filters,
            none => none.insert(Filters::on_disk(self.objects.worktree)?),
        };
        let read_at = Timestamp::now().as_nanosecond();
        let mut file = Opened::open(&self.root, path).map_err(BlobError::Stream)?;
        let in_index = tracked.map_or(Entry::Absent, |position| self.index.entry(position));
        let is_vouched =
            tracked.is_some_and(|position| self.index.vouches_for(position, &file.stamp));
        let found = identify(
            self.objects,
            filters,
            path,
            InIndex {
                staged: in_index,
                is_vouched,
            },
            &mut file,
        );
        let found = found.map_err(BlobError::Stream)?;
        let stamp = file.stamp;
        let mut raw = found.raw;

        if self.needs_storing(path, &self.entry(stamp, raw, tracked, committed), committed)? {
            let blobs = self.objects.blobs;
            let (digest, size) = match found.bytes {
                Some(bytes) => blobs.put(&mut &bytes[..], self.earlier)?,
                None => {
                    let source = file.reader().map_err(BlobError::Stream)?;
                    blobs.put(&mut io::Read::take(source, raw.size), self.earlier)?
                }
            };
            if digest != raw.digest {
                // Written to between the two readings: record the bytes that were stored.
                (raw.digest, raw.size, raw.git_id, raw.round_trips) = (digest, size, None, false);
                return Ok(self.entry(stamp, raw, None, Entry::Absent));
            }
        }
        if stamp.is_settled_by(read_at) {
            self.stat_cache.remember(path.clone(), stamp, raw);
        }
        Ok(self.entry(stamp, raw, tracked, committed))
    }

    fn entry(
        &self,
        stamp: FileStamp,
        mut raw: Raw,
        tracked: Option<usize>,
        committed: Entry,
    ) -> Entry {
        let in_index = match tracked.map(|position| self.index.entry(position)) {
            Some(Entry::File(file)) => Some(file),
            _ => None,
        };
        // Where git has hashed this very file, its answer stands, whatever filter it used.
        if tracked.is_some_and(|position| self.index.vouches_for(position, &stamp))
            && let Some(id) = in_index.and_then(|file| file.content.git_id())
            && raw.git_id != Some(id)
        {
            (raw.git_id, raw.round_trips) = (Some(id), false);
        }
        let is_executable = if self.index.trusts_executable_bit {
            stamp.is_executable()
        } else {
            in_index.is_some_and(|file| file.mode == Mode::Executable)
        };
        let mode = match stamp.file_type() {
            FileType::Link => Mode::Link,
            _ if in_index.is_some_and(|file| file.mode == Mode::Link)
                && !self.objects.worktree.has_symlinks() =>
            {
                Mode::Link
            }
            _ if is_executable => Mode::Executable,
            _ => Mode::Regular,
        };
        let file = |raw| {
            let content = Content::Raw(raw);
            Entry::File(File { mode, content })
        };
        raw.committed = file(raw).is_same_to_git(&committed);
        file(raw)
    }

    fn needs_storing(&self, path: &RepoPath, entry: &Entry, committed: Entry) -> Result<bool> {
        let is_wanted = !entry.is_same(&committed) || self.options.must_read.contains(path);
        if !self.options.store || !is_wanted {
            return Ok(false);
        }
        let Some(raw) = entry.raw() else {
            return Ok(false);
        };
        if self.options.to_overwrite.binary_search(path).is_ok() {
            let copied = self.objects.blobs.copy(&raw.digest, &mut io::sink());
            return Ok(!copied.unwrap_or(false));
        }
        let was_stored = self.options.is_previous_stored && self.earlier == Some(raw.digest);
        Ok(!was_stored && !self.objects.blobs.has(&raw.digest)?)
    }
}
