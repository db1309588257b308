//! Finding the files that had other content while a check ran, although they end as they began.
//!
//! A file's stamp says that something happened to it. The system's events say what. Without
//! them, any new stamp counts as a rewrite.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use belay_platform::{FileStamp, FileType};
use jiff::Timestamp;

use super::file_events::{Activities, Activity, FileEvents};
use crate::git::ignore::PastRules;
use crate::{
    Entry, FolderWatch, HeadLogPosition, Objects, RepoPath, Result, Scan, Scope, Snapshot, Worktree,
};

/// The files in a scope, as they were when a check began.
pub struct RewriteWatch {
    root: PathBuf,
    scope: Scope,
    /// When the scan that pinned them began.
    scanned_at: Timestamp,
    files: Vec<(RepoPath, Option<FileStamp>)>,
    /// The folders that contain `files`.
    folders: Vec<(RepoPath, Option<FileStamp>)>,
    head: HeadLogPosition,
    submodules: Vec<(RepoPath, Worktree, HeadLogPosition)>,
    events: Option<FileEvents>,
}

impl RewriteWatch {
    /// Records the stamps of the files in `scope`. `scan` began at `scanned_at`, and was given
    /// `watch`.
    pub fn start(
        worktree: &Worktree,
        scan: &Scan,
        scanned_at: Timestamp,
        watch: FolderWatch,
        scope: Scope,
    ) -> Self {
        let root = worktree.root.clone();
        let mut files = Vec::new();
        let mut submodules = Vec::new();
        for path in scan.matching("**") {
            let stamp = stamp_in(scan, &root, &path);
            if stamp.is_some_and(|stamp| stamp.file_type() == FileType::Folder) {
                if !scope.excludes(&path)
                    && let Ok(inner) = Worktree::open_repository(&root.join(path.as_path()))
                {
                    let head = inner.head_log_position();
                    submodules.push((path, inner, head));
                }
            } else if scope.includes(&path) {
                files.push((path, stamp));
            }
        }
        let folders: BTreeSet<_> = files.iter().flat_map(|(path, _)| path.folders()).collect();
        let with_stamp = |folder| {
            let stamp = stamp_in(scan, &root, &folder);
            (folder, stamp)
        };
        Self {
            folders: folders.into_iter().map(with_stamp).collect(),
            scanned_at,
            head: worktree.head_log_position(),
            root,
            scope,
            files,
            submodules,
            events: watch.into_events(),
        }
    }

    /// The paths that may have had other content. Call once the watched scan `after` has shown that
    /// the files end as `before` has them.
    pub fn finish(
        mut self,
        objects: &Objects<'_>,
        before: &Snapshot,
        after: &Scan,
    ) -> Result<BTreeSet<RepoPath>> {
        let activities = self.events.take().and_then(FileEvents::finish);
        let activity_at = |path: &RepoPath| {
            let found = activities.as_ref()?.get(&self.root.join(path.as_path()));
            Some(found.copied().unwrap_or_default())
        };
        let mut paths = BTreeSet::new();
        for (path, then) in &self.files {
            let is_kept = match (then, stamp_in(after, &self.root, path)) {
                (Some(then), Some(now)) => self.kept_its_bytes(then, &now, activity_at(path)),
                (then, now) => *then == now,
            };
            paths.extend((!is_kept).then(|| path.clone()));
        }
        for (path, then) in &self.folders {
            let now = stamp_in(after, &self.root, path);
            // A new entry sets a folder's mtime and ctime, but a move sets only its ctime.
            let was_moved = activity_at(path).map_or_else(
                || now.is_none_or(|now| now.changed != now.modified),
                |activity| activity.was_removed,
            );
            paths.extend((now != *then && was_moved).then(|| path.clone()));
        }
        for (path, inner, head) in &self.submodules {
            paths.extend(has_git_written(inner, *head).then(|| path.clone()));
        }
        paths.extend(self.transient_files(objects, before, activities.as_ref())?);
        Ok(paths)
    }

    /// Whether a file had the same bytes throughout the check. A file that was written once, and
    /// ends with the bytes that it began with, never had others.
    fn kept_its_bytes(
        &self,
        then: &FileStamp,
        now: &FileStamp,
        activity: Option<Activity>,
    ) -> bool {
        if then == now
            && (activity.is_none() || then.is_settled_by(self.scanned_at.as_nanosecond()))
        {
            return true;
        }
        let Some(activity) = activity else {
            return false;
        };
        let is_explained_by_events = activity.writes == 1
            || then.inode == now.inode && (activity.was_touched || then.modified == now.modified);
        is_explained_by_events
            && activity.writes <= 1
            && !activity.was_removed
            && !activity.is_being_written
    }

    /// Files that were there only for a while. A test's own temporary files come and go too, so
    /// these count only if HEAD has them, or git wrote to the worktree meanwhile.
    fn transient_files(
        &self,
        objects: &Objects<'_>,
        before: &Snapshot,
        activities: Option<&Activities>,
    ) -> Result<Vec<RepoPath>> {
        let has_git_written = has_git_written(objects.worktree, self.head);
        let deleted = before.uncommitted();
        let deleted =
            deleted.filter(|(path, entry)| **entry == Entry::Absent && self.scope.includes(path));
        let mut paths = Vec::new();
        for (path, _) in deleted {
            let was_back = activities.map_or(has_git_written, |activities| {
                let mut places = path.folders().chain([path.clone()]);
                places.any(|place| {
                    let activity = activities.get(&self.root.join(place.as_path()));
                    activity.is_some_and(|activity| activity.was_removed)
                })
            });
            paths.extend(was_back.then(|| path.clone()));
        }
        if !has_git_written {
            return Ok(paths);
        }
        for head_move in objects.worktree.head_moves_since(self.head) {
            let tree = objects.worktree.commit(head_move.to)?.tree;
            let changes = objects
                .compare_trees(before.tree(), Some(tree))?
                .into_iter();
            let added = changes.filter(|change| change.before == Entry::Absent);
            let added = added.map(|change| change.path);
            paths.extend(added.filter(|path| self.scope.includes(path) && self.is_gone(path)));
        }
        let mut rules = PastRules::new(objects, before)?;
        for (path, activity) in activities.into_iter().flatten() {
            if activity.was_removed
                && let Some(path) = path.strip_prefix(&self.root).ok().and_then(relative)
                && self.is_gone(&path)
                && self.scope.includes(&path)
                && !rules.ignored(&path)?
            {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    fn is_gone(&self, path: &RepoPath) -> bool {
        stamp_of(&self.root, path).is_none()
    }
}

/// Whether a checkout, a reset, a stash or the like has run since `position`.
fn has_git_written(worktree: &Worktree, position: HeadLogPosition) -> bool {
    let moves = worktree.head_moves_since(position);
    // A new branch at the same commit writes nothing.
    moves.iter().any(|entry| {
        !(entry.is_plain_commit() || entry.is_checkout() && entry.from == Some(entry.to))
    })
}

fn relative(path: &Path) -> Option<RepoPath> {
    let bytes = path.as_os_str().as_encoded_bytes();
    RepoPath::new(bytes.strip_suffix(b"/").unwrap_or(bytes))
}

/// The stamp of `path` from the scan, or else from the disk. A scan has no stamp of a submodule,
/// nor of a file whose name has another case on the disk.
fn stamp_in(scan: &Scan, root: &Path, path: &RepoPath) -> Option<FileStamp> {
    scan.stamp(path).or_else(|| stamp_of(root, path))
}

fn stamp_of(root: &Path, path: &RepoPath) -> Option<FileStamp> {
    let meta = root.join(path.as_path()).symlink_metadata();
    meta.ok().map(|meta| FileStamp::of(&meta))
}
