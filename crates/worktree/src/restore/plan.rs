//! Deciding what a rewind or an undo will write, before anything is written.

use std::collections::{BTreeMap, BTreeSet};

use belay_records::codes;

use super::overwrite_check::OverwriteCheck;
use super::permissions;
use super::uncaptured::Uncaptured;
use crate::git::filters::Filters;
use crate::git::version_control::{LinkedWorktrees, is_root_metadata};
use crate::snapshot::entry::{Content, File};
use crate::snapshot::inventory::no_wider_than;
use crate::{
    Change, Entry, Error, Objects, RepoPath, Result, Selection, SkipReason, Snapshot, Upstream,
    mark_newly_ignored,
};

/// The file changes of a restore, which can be made without losing anything.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The changes, each of which writes or deletes one file.
    pub changes: Vec<Change>,
    /// Paths that differ and will stay as they are.
    pub left: Vec<(RepoPath, LeftReason)>,
    /// The snapshot that supplies the attributes and permissions with which files are written.
    pub(crate) target: Snapshot,
}

impl Plan {
    /// The snapshot whose attributes apply to the plan's files.
    pub fn target(&self) -> &Snapshot {
        &self.target
    }

    /// Whether the plan changes `path`, or its target has a file there.
    pub fn holds(&self, objects: &Objects<'_>, path: &RepoPath) -> bool {
        matches!(objects.entry(&self.target, path), Ok(Entry::File(_)))
            || self
                .changes
                .binary_search_by(|change| change.path.cmp(path))
                .is_ok()
    }

    /// Encodes each changed path with its new entry, so that [`Objects::plan_remaining`] can resume.
    pub fn rows(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let row = |change: &Change| {
            (
                change.path.as_bytes().to_vec(),
                change.after.encode().into(),
            )
        };
        self.changes.iter().map(row).collect()
    }
}

codes! {
    /// Why a path stays as it is.
    pub enum LeftReason: "reason" {
        SkippedThen = "skipped_then",
        SkippedNow = "skipped_now",
        IgnoredThen = "ignored_then",
        Submodule = "submodule",
        Older = "older",
        LinkedWorktree = "linked_worktree", Ignored = "ignored", NotKept = "not_kept", ChangedSince = "changed_since", CopyDamaged = "copy_damaged",
    }
}

impl LeftReason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::SkippedThen => "that step did not capture it",
            Self::SkippedNow => "it is not captured, so it could not be brought back",
            Self::IgnoredThen => "it was ignored at that step",
            Self::Submodule => "a repository of its own, whose HEAD only git moves",
            Self::Older => "it is older than that step, which has no copy of it",
            Self::LinkedWorktree => "it is inside another worktree now",
            Self::Ignored => "ignored; name it after `--` to get it back",
            Self::NotKept => "it was ignored, and Belay kept no copy",
            Self::ChangedSince => "it has changed again since",
            Self::CopyDamaged => "its spare copy is damaged",
        }
    }
}

type Wanted = BTreeMap<RepoPath, Entry>;

impl Objects<'_> {
    /// Plans to restore the selected files to `target`, with `upstream` from
    /// [`Objects::gains_since`] applied on top.
    pub fn plan_rewind(
        &self,
        current: &Snapshot,
        target: &Snapshot,
        upstream: &[Upstream],
        selection: &Selection,
    ) -> Result<Plan> {
        let changes = self.compare(current, target)?.into_iter();
        let changes = changes.filter(|change| selection.includes(&change.path));
        let mut wanted: Wanted = changes.map(|change| (change.path, change.after)).collect();

        let mut theirs = Vec::new();
        for gain in upstream {
            theirs.extend(self.upstream_changes(gain)?);
        }
        theirs.retain(|change| selection.includes(&change.path));
        for Change { path, .. } in &theirs {
            wanted.insert(path.clone(), self.entry(target, path)?);
        }
        self.apply(&theirs, target, &mut wanted)?;
        self.plan(current, target, wanted)
    }

    /// Plans to reverse the selected changes from `before` to `after`, keeping all later work.
    pub fn plan_undo(
        &self,
        current: &Snapshot,
        before: &Snapshot,
        after: &Snapshot,
        selection: &Selection,
    ) -> Result<Plan> {
        let mut changes = self.compare(before, after)?;
        changes.retain(|change| selection.includes(&change.path));
        mark_newly_ignored(&mut changes, before, after);
        self.plan_reversal(current, before, after, changes)
    }

    /// Plans to reverse `changes`, which were made between `before` and `after`.
    pub fn plan_reversal(
        &self,
        current: &Snapshot,
        before: &Snapshot,
        after: &Snapshot,
        changes: Vec<Change>,
    ) -> Result<Plan> {
        let mut uncaptured = Uncaptured::new(self, before)?;
        let mut reversal = Vec::new();
        let mut wanted = Wanted::new();
        for Change {
            path,
            before,
            after,
        } in changes
        {
            let now = self.entry(current, &path)?;
            // A file that the steps only hid or revealed is as it was, whatever was done to it
            // later.
            if uncaptured.was_ignored(&path)? {
                wanted.insert(path, before);
            } else if after != Entry::Skipped(SkipReason::Ignored) {
                wanted.insert(path.clone(), now);
                reversal.push(Change {
                    path,
                    before: after,
                    after: before,
                });
            } else if !self.worktree.root.join(path.as_path()).exists() {
                wanted.insert(path, before);
            }
        }
        self.apply(&reversal, before, &mut wanted)?;

        // Permissions that were narrowed later are later work too.
        for (path, entry) in &mut wanted {
            if let Entry::File(File {
                content: Content::Raw(raw),
                ..
            }) = entry
                && let Some(now) = crate::disk::permissions(self.worktree, path)
                && Some(now) != permissions::recorded(self, after, path)?
            {
                raw.permissions = no_wider_than(raw.permissions, now);
            }
        }
        self.plan(current, before, wanted)
    }

    /// Plans the rest of an interrupted restore, which started from `began` and had these
    /// [`Plan::rows`]. Also returns the paths that something else has changed since, which stay as
    /// they are.
    pub fn plan_remaining(
        &self,
        (began, current): (&Snapshot, &Snapshot),
        target: &Snapshot,
        rows: Vec<(Vec<u8>, Vec<u8>)>,
        was_written: impl Fn(&RepoPath) -> bool,
    ) -> Result<(Plan, Vec<RepoPath>)> {
        let mut wanted = Wanted::new();
        let mut touched = Vec::new();
        for (path, after) in Snapshot::of_rows(rows)?.overlay {
            match self.entry(current, &path)? {
                now if now.is_same(&after) => {}
                now if now.is_same(&self.entry(began, &path)?) && !was_written(&path) => {
                    _ = wanted.insert(path, after)
                }
                _ => touched.push(path),
            }
        }
        let plan = match self.plan(current, target, wanted.clone()) {
            Err(Error::InTheWay(obstacles)) => {
                let is_blocked = |path: &RepoPath| {
                    obstacles
                        .iter()
                        .any(|(other, _)| path.is_within(other) || other.is_within(path))
                };
                touched.extend(
                    wanted
                        .extract_if(.., |path, _| is_blocked(path))
                        .map(|(path, _)| path),
                );
                self.plan(current, target, wanted)?
            }
            plan => plan?,
        };
        Ok((plan, touched))
    }

    /// Plans to write all of `snapshot` into an empty folder.
    pub fn plan_checkout(&self, snapshot: &Snapshot) -> Result<Plan> {
        let mut changes = self.compare(&Snapshot::default(), snapshot)?;
        changes.retain(|change| !is_root_metadata(&change.path));
        let is_file = |change: &mut Change| matches!(change.after, Entry::File(_));
        let left = changes.extract_if(.., |change| !is_file(change));
        let left = left.map(|change| match change.after {
            Entry::Submodule { .. } => (change.path, LeftReason::Submodule),
            _ => (change.path, LeftReason::SkippedThen),
        });
        Ok(Plan {
            left: left.collect(),
            changes,
            target: snapshot.clone(),
        })
    }

    /// Plans to write the files of `snapshot` that are not on the disk, and nothing else. Also
    /// returns those whose content cannot be read.
    pub fn plan_missing(&self, snapshot: &Snapshot) -> Result<(Plan, Vec<RepoPath>)> {
        let mut plan = self.plan_checkout(snapshot)?;
        // A file or a link in a folder's place is in the way too.
        let is_free = |path: &RepoPath| {
            let found = |path: &RepoPath| {
                self.worktree
                    .root
                    .join(path.as_path())
                    .symlink_metadata()
                    .ok()
            };
            found(path).is_none()
                && path
                    .folders()
                    .all(|folder| found(&folder).is_none_or(|meta| meta.is_dir()))
        };
        plan.changes.retain(|change| is_free(&change.path));
        plan.left.retain(|(path, _)| is_free(path));
        let paths = plan.changes.iter().map(|change| &change.path);
        let mut filters = Filters::of_snapshot(self, snapshot, paths)?;
        let is_unreadable = |change: &mut Change| match &change.after {
            Entry::File(file) => self
                .write_content(&mut filters, &change.path, file, &mut std::io::sink())
                .is_err(),
            _ => false,
        };
        let unreadable = plan.changes.extract_if(.., is_unreadable);
        let unreadable = unreadable.map(|change| change.path).collect();
        Ok((plan, unreadable))
    }

    /// Merges each change into what is wanted at its path.
    fn apply(&self, changes: &[Change], attributes: &Snapshot, wanted: &mut Wanted) -> Result<()> {
        let paths = changes.iter().map(|change| &change.path);
        let mut filters = Filters::of_snapshot(self, attributes, paths)?;
        let mut conflicts = BTreeSet::new();
        for Change {
            path,
            before,
            after,
        } in changes
        {
            let Some(ours) = wanted.get_mut(path) else {
                continue;
            };
            match self.merge(&mut filters, path, [*before, *ours, *after])? {
                Some(merged) => *ours = merged,
                None => _ = conflicts.insert(path.clone()),
            }
        }
        if conflicts.is_empty() {
            Ok(())
        } else {
            Err(Error::Conflict(conflicts.into_iter().collect()))
        }
    }

    fn is_in_submodule(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<bool> {
        for folder in path.folders() {
            if matches!(self.entry(snapshot, &folder)?, Entry::Submodule { .. }) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn plan(&self, current: &Snapshot, target: &Snapshot, wanted: Wanted) -> Result<Plan> {
        let mut uncaptured = Uncaptured::new(self, target)?;
        let linked_worktrees = LinkedWorktrees::of(self.worktree);
        let is_in_linked_worktree = |path: &RepoPath| {
            let mut folders = path.folders();
            current.ignored(path)
                && folders.any(|folder| linked_worktrees.includes(folder.as_path()))
        };
        let mut changes = Vec::new();
        let mut left = Vec::new();
        for (path, after) in wanted {
            let before = self.entry(current, &path)?;
            let reason = match (before, after) {
                _ if before.is_same(&after) || is_root_metadata(&path) => continue,
                (Entry::Submodule { .. } | Entry::Repository { .. }, _)
                | (_, Entry::Submodule { .. } | Entry::Repository { .. }) => {
                    Some(LeftReason::Submodule)
                }
                // In a submodule that is not expanded, "absent" means "unknown".
                (Entry::Absent, _) if self.is_in_submodule(current, &path)? => {
                    Some(LeftReason::Submodule)
                }
                (_, Entry::Absent) if self.is_in_submodule(target, &path)? => {
                    Some(LeftReason::Submodule)
                }
                (_, Entry::Skipped(_)) => Some(LeftReason::SkippedThen),
                (Entry::Skipped(_), Entry::Absent) => Some(LeftReason::SkippedNow),
                (Entry::Absent, _) if is_in_linked_worktree(&path) => {
                    Some(LeftReason::LinkedWorktree)
                }
                (_, Entry::Absent) => uncaptured.reason_to_keep(&path, before)?,
                (Entry::File(_), _) if uncaptured.was_ignored_elsewhere(&path) => {
                    Some(LeftReason::Older)
                }
                _ => None,
            };
            match reason {
                Some(reason) => left.push((path, reason)),
                None => changes.push(Change {
                    path,
                    before,
                    after,
                }),
            }
        }
        let changes = OverwriteCheck::new(self, current, target, &changes)?.check(&changes)?;
        let target = target.clone();
        Ok(Plan {
            changes,
            left,
            target,
        })
    }
}
