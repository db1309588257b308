//! Checking the disk for what no snapshot holds, before a plan writes over it.

use std::collections::{BTreeMap, HashSet};

use belay_platform::{Dir, FileType};
use belay_records::Hasher;

use crate::SkipReason;
use crate::disk::Opened;
use crate::error::Obstacle;
use crate::git::filters::Filters;
use crate::snapshot::entry::{File, Mode};
use crate::spelling;
use crate::{Change, Entry, Error, Objects, RepoPath, Result, Snapshot, disk};

/// Collects the [`Obstacle`]s to a list of changes.
pub(crate) struct OverwriteCheck<'a> {
    objects: &'a Objects<'a>,
    current: &'a Snapshot,
    root: Dir,
    filters: Filters,
    deleted: HashSet<&'a RepoPath>,
    obstacles: BTreeMap<RepoPath, Obstacle>,
}

impl<'a> OverwriteCheck<'a> {
    pub fn new(
        objects: &'a Objects<'a>,
        current: &'a Snapshot,
        target: &Snapshot,
        changes: &'a [Change],
    ) -> Result<Self> {
        let deletions = changes
            .iter()
            .filter(|change| change.after == Entry::Absent);
        Ok(Self {
            objects,
            current,
            root: disk::open_root(objects.worktree)?,
            filters: Filters::of_snapshot(objects, target, changes.iter().map(|c| &c.path))?,
            deleted: deletions.map(|change| &change.path).collect(),
            obstacles: BTreeMap::new(),
        })
    }

    /// Returns the changes that are still needed, or fails if anything is in their way.
    pub fn check(mut self, changes: &[Change]) -> Result<Vec<Change>> {
        let mut needed = Vec::new();
        for change in changes {
            let is_needed = match (change.before, &change.after) {
                (Entry::Absent | Entry::Skipped(_), Entry::File(file)) => {
                    self.check_new(change, file)?
                }
                _ => true,
            };
            needed.extend(is_needed.then(|| change.clone()));
        }
        self.check_nesting(&needed);
        if self.objects.worktree.ignores_case() {
            self.check_case(&needed)?;
        }
        if self.obstacles.is_empty() {
            self.check_writable(&needed).map(|()| needed)
        } else {
            Err(Error::InTheWay(self.obstacles.into_iter().collect()))
        }
    }

    /// Checks a path at which no file is captured. Returns false if `file` is there already.
    fn check_new(&mut self, change: &Change, file: &File) -> Result<bool> {
        let path = &change.path;
        if self.is_on_disk(path, file)? {
            return Ok(false);
        }
        // Nothing says whether a path in skipped bulk holds a file, so the disk is asked below.
        if let Entry::Skipped(reason) = change.before
            && reason != SkipReason::Bulk
        {
            self.obstacles
                .insert(path.clone(), Obstacle::Skipped(reason));
            return Ok(true);
        }
        for folder in path.folders() {
            match disk::stamp(&self.root, &folder)? {
                Some(stamp) if stamp.file_type() == FileType::Folder => {}
                Some(_) => return self.must_be_deleted(folder).map(|()| true),
                None => return Ok(true),
            }
        }
        let mut pending = vec![path.clone()];
        while let Some(inner) = pending.pop() {
            match disk::stamp(&self.root, &inner)? {
                Some(stamp) if stamp.file_type() == FileType::Folder => {
                    for name in self.names_in(inner.as_path())? {
                        match RepoPath::new([inner.as_bytes(), b"/", &name].concat()) {
                            Some(child) => pending.push(child),
                            None => _ = self.obstacles.insert(inner.clone(), Obstacle::Occupied),
                        }
                    }
                }
                Some(_) => self.must_be_deleted(inner)?,
                None => {}
            }
        }
        Ok(true)
    }

    /// Records `path` as an obstacle unless the plan deletes it.
    fn must_be_deleted(&mut self, path: RepoPath) -> Result<()> {
        if self.is_deleted(path.as_bytes()) {
            return Ok(());
        }
        let obstacle = match self.objects.entry(self.current, &path)? {
            Entry::Absent => Obstacle::Ignored,
            Entry::Skipped(reason) => Obstacle::Skipped(reason),
            Entry::File(_) | Entry::Submodule { .. } | Entry::Repository { .. } => {
                Obstacle::Occupied
            }
        };
        self.obstacles.insert(path, obstacle);
        Ok(())
    }

    fn is_deleted(&self, path: &[u8]) -> bool {
        RepoPath::new(path).is_some_and(|path| self.deleted.contains(&path))
    }

    fn is_on_disk(&mut self, path: &RepoPath, file: &File) -> Result<bool> {
        let is_there = disk::stamp(&self.root, path).is_ok_and(|stamp| stamp.is_some());
        let opened = is_there.then(|| Opened::open(&self.root, path).ok());
        let Some(mut opened) = opened.flatten() else {
            return Ok(false);
        };
        let mut wanted = Hasher::default();
        self.objects
            .write_content(&mut self.filters, path, file, &mut wanted)?;
        let same_kind = opened.is_link() == (file.mode == Mode::Link);
        Ok(same_kind && opened.digest().is_ok_and(|found| found == wanted.finish()))
    }

    /// Finds paths that would be both a file and a folder, which merging upstream changes can
    /// cause.
    fn check_nesting(&mut self, changes: &[Change]) {
        let written = changes.iter().filter(|c| c.after != Entry::Absent);
        let written: HashSet<_> = written.map(|change| &change.path).collect();
        let folders = written.iter().flat_map(|path| path.folders());
        let clashes = folders.filter(|folder| written.contains(folder));
        self.obstacles
            .extend(clashes.map(|folder| (folder, Obstacle::Occupied)));
    }

    /// Fails on a read-only folder, which would otherwise stop the restore halfway.
    fn check_writable(&self, changes: &[Change]) -> Result<()> {
        let mut checked = HashSet::new();
        let folders = changes.iter().filter_map(|c| c.path.as_path().parent());
        for folder in folders.filter(|folder| checked.insert(*folder)) {
            let mut nearest = self.objects.worktree.root.clone();
            for name in folder {
                let inner = nearest.join(name);
                if !inner.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
                    break;
                }
                nearest = inner;
            }
            belay_platform::require_writable(&nearest).map_err(Error::writing(&nearest))?;
        }
        Ok(())
    }

    /// Finds new files whose name differs only in case from one that is written or stays.
    fn check_case(&mut self, changes: &[Change]) -> Result<()> {
        let mut written = HashSet::new();
        for Change { path, before, .. } in changes.iter().filter(|c| c.after != Entry::Absent) {
            let mut collides = !written.insert(spelling::folded(path.as_bytes()));
            if *before == Entry::Absent {
                let name = path.file_name();
                let prefix = path.as_bytes().strip_suffix(name).unwrap_or_default();
                let siblings = self
                    .names_in(crate::path::os_path(prefix))
                    .unwrap_or_default();
                collides |= siblings.iter().any(|other| {
                    other != name
                        && spelling::fold_alike(other, name)
                        && !self.is_deleted(&[prefix, other].concat())
                });
            }
            if collides {
                self.obstacles.insert(path.clone(), Obstacle::CaseCollision);
            }
        }
        Ok(())
    }

    fn names_in(&self, folder: &std::path::Path) -> Result<Vec<Vec<u8>>> {
        let names = || -> std::io::Result<_> {
            let entries = std::fs::read_dir(self.objects.worktree.root.join(folder))?;
            entries
                .map(|entry| Ok(entry?.file_name().into_encoded_bytes()))
                .collect()
        };
        names().map_err(Error::reading(folder))
    }
}
