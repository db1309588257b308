//! Recognising a file that existed at a past step, although the step does not hold it.
//!
//! It was ignored then, or it has since been moved here from an ignored name or from outside the
//! worktree. Going to that step cannot put it back where it was, so it must not destroy it.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::time::SystemTime;

use belay_platform::FileMetadata;

use crate::git::ignore::PastRules;
use crate::snapshot::entry::Content;
use crate::{Entry, GitId, LeftReason, Objects, RepoPath, Result, Snapshot, disk};

const MICROS: i64 = 1_000_000;

/// Finds the files on disk that existed at the `past` step but were not captured by it.
pub(crate) struct Uncaptured<'a> {
    objects: &'a Objects<'a>,
    past: &'a Snapshot,
    /// The past ignore rules, used only for a step that has no inventory.
    rules: Option<PastRules<'a>>,
    /// The inode of each ignored file or folder, with the time at which a scan last found it
    /// ignored.
    ignored_inodes: HashMap<u64, i64>,
    touched: Option<Touched>,
}

/// The files of the past step that were written, moved or deleted since.
#[derive(Default)]
struct Touched {
    /// One of them has left its place, so it may be somewhere else now.
    any_has_left: bool,
    blobs: HashSet<GitId>,
    sizes: HashSet<u64>,
}

impl<'a> Uncaptured<'a> {
    pub fn new(objects: &'a Objects<'a>, past: &'a Snapshot) -> Result<Self> {
        let rules = past.inventories.is_empty();
        let ignored_inodes = past.inventories.iter().flat_map(|inventory| {
            let inodes = inventory.ignored.values();
            inodes.map(|inode| (*inode, inventory.taken_at))
        });
        Ok(Self {
            objects,
            past,
            rules: rules.then(|| PastRules::new(objects, past)).transpose()?,
            ignored_inodes: ignored_inodes.collect(),
            touched: None,
        })
    }

    /// Why the file at `path`, which is `now`, must not be deleted.
    pub fn reason_to_keep(&mut self, path: &RepoPath, now: Entry) -> Result<Option<LeftReason>> {
        if self.was_ignored(path)? {
            return Ok(Some(LeftReason::IgnoredThen));
        }
        let is_older = self.was_ignored_elsewhere(path) || self.is_of_unknown_origin(path, now)?;
        Ok(is_older.then_some(LeftReason::Older))
    }

    /// Whether `path` was ignored at the past step, and so is unknown to it. A path that the step
    /// recorded, even as deleted, does not count.
    pub fn was_ignored(&mut self, path: &RepoPath) -> Result<bool> {
        if self.past.overlay.contains_key(path)
            || self.objects.entry(self.past, path)? != Entry::Absent
        {
            return Ok(false);
        }
        match &mut self.rules {
            Some(rules) => rules.ignored(path),
            None => Ok(self.past.ignored(path)),
        }
    }

    /// Whether this very file was ignored under another name, or was in a folder that was.
    pub fn was_ignored_elsewhere(&self, path: &RepoPath) -> bool {
        if self.ignored_inodes.is_empty() {
            return false;
        }
        let Some(file) = self.metadata(path).filter(|file| file.link_count() == 1) else {
            return false;
        };
        // The number of a deleted inode is soon given to a new one.
        let ignored_at = |meta: &Metadata| {
            let ignored_at = *self.ignored_inodes.get(&meta.inode())?;
            (created_at(meta) <= ignored_at).then_some(ignored_at)
        };
        let mut folders = path.folders().filter_map(|folder| self.metadata(&folder));
        ignored_at(&file).is_some()
            || folders.any(|folder| ignored_at(&folder).is_some_and(|at| created_at(&file) <= at))
    }

    /// Whether the file is older than the past step, and is none of that step's under a new name.
    fn is_of_unknown_origin(&mut self, path: &RepoPath, now: Entry) -> Result<bool> {
        let (Some(held_at), Some(meta)) = (self.past.held_at, self.metadata(path)) else {
            return Ok(false);
        };
        if self.objects.entry(self.past, path)? != Entry::Absent {
            return Ok(false);
        }
        let blob = now.to_git().map(|(_, id)| id);
        let has_same_bytes = |touched: &Touched| blob.is_some_and(|id| touched.blobs.contains(&id));
        let is_edited = modified_at(&meta) >= held_at;

        // Without an inventory, any sign of age counts, and only equal bytes prove a move.
        if self.past.inventories.is_empty() {
            let is_old = created_at(&meta) < held_at || !is_edited;
            return Ok(is_old && !has_same_bytes(self.touched(held_at)?));
        }
        // A file with another hard link lives on under that name.
        if meta.created().is_err() || created_at(&meta) >= held_at || meta.link_count() > 1 {
            return Ok(false);
        }
        let touched = self.touched(held_at)?;
        let looks_alike =
            is_edited || has_same_bytes(touched) || touched.sizes.contains(&meta.len());
        Ok(!(touched.any_has_left && looks_alike))
    }

    /// Computes [`Touched`] on first use, since it costs a `stat` of each file.
    fn touched(&mut self, held_at: i64) -> Result<&Touched> {
        let touched = match self.touched.take() {
            Some(touched) => touched,
            None => self.find_touched(held_at)?,
        };
        Ok(self.touched.insert(touched))
    }

    fn find_touched(&self, held_at: i64) -> Result<Touched> {
        let root = disk::open_root(self.objects.worktree)?;
        let mut touched = Touched::default();
        for change in self.objects.compare(&Snapshot::default(), self.past)? {
            let Entry::File(file) = change.after else {
                continue;
            };
            // A link in a folder's place can lead to a namesake.
            let is_there = disk::stamp(&root, &change.path).is_ok_and(|at| at.is_some());
            let meta = self.metadata(&change.path);
            let meta = meta.filter(|meta| is_there && !meta.is_dir());
            let changed_at = |meta: &Metadata| meta.changed_at().as_microsecond();
            if meta.as_ref().is_some_and(|meta| changed_at(meta) < held_at) {
                continue;
            }
            touched.any_has_left |= meta.is_none_or(|meta| created_at(&meta) >= held_at);
            touched.blobs.extend(file.content.git_id());
            touched.sizes.extend(match file.content {
                Content::Raw(raw) => Some(raw.size),
                Content::Git(id) => self.objects.size_in_git(id)?,
            });
        }
        Ok(touched)
    }

    fn metadata(&self, path: &RepoPath) -> Option<Metadata> {
        let path = self.objects.worktree.root.join(path.as_path());
        path.symlink_metadata().ok()
    }
}

/// A file's creation time in microseconds, or its last write where the file system keeps none.
fn created_at(meta: &Metadata) -> i64 {
    let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
    let born = meta.created().ok().and_then(since_1970);
    born.and_then(|born| born.as_micros().try_into().ok())
        .unwrap_or_else(|| modified_at(meta))
}

/// A file's modification time in microseconds. A time in whole seconds was truncated, so it counts
/// as the end of its second.
fn modified_at(meta: &Metadata) -> i64 {
    let time = meta.modified_at();
    let rest_of_second = if time.subsec_nanosecond() == 0 {
        MICROS
    } else {
        0
    };
    time.as_microsecond() + rest_of_second
}
