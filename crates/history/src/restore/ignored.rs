//! Going back for ignored files, whose versions are in the spare copy.
//!
//! They are written, and never deleted: an ignored file that is new may be anyone's.

use std::collections::BTreeMap;
use std::ops::Bound;

use belay_spare::Spare;
use belay_spare::ignored::{self, Log, NamedPath, Naming, Version};
use belay_store::Run;
use belay_worktree::{Change, Entry, LeftReason, Objects, Plan, RepoPath, Selection, Snapshot};
use jiff::Timestamp;

use crate::blobs::StoreBlobs;
use crate::config::bytes;
use crate::repo::Repo;
use crate::step::{Cause, Step};
use crate::{Error, Result, spare_copy};

/// The ignored files that a restore writes, and those that it leaves.
#[derive(Default)]
pub struct IgnoredPlan {
    /// The plan, with the store that it reads from. `None` if nothing is written.
    writes: Option<(Plan, StoreBlobs)>,
    pub left: Vec<(RepoPath, LeftReason)>,
}

/// A change to reverse: the version that is wanted, and the one that replaced it.
type Reversal = (Version, Version);

impl IgnoredPlan {
    /// Plans to bring back what some steps deleted or overwrote. Each of `stretches` is the first and
    /// the last of steps that follow one another.
    pub(super) fn undo(
        repo: &Repo,
        run: &Run,
        stretches: &[(&Step, &Step)],
        is_wanted: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<Self> {
        let Some((spare, log)) = open_log(repo) else {
            return Ok(Self::default());
        };
        let mut changes = BTreeMap::<_, Reversal>::new();
        let mut left = BTreeMap::new();
        for (first, last) in stretches {
            // Of two steps from one scan, the second is the tool's.
            let end = match next_step(repo, run, last)? {
                Some(next) if next.at() == last.at() => Bound::Excluded(last.at()),
                _ => Bound::Included(last.at()),
            };
            for (path, (before, after)) in log.changes((Bound::Included(first.at()), end)) {
                let (_, replacement) = changes.entry(path.clone()).or_insert((before, before));
                if std::mem::replace(replacement, after) != before {
                    left.insert(path, LeftReason::ChangedSince);
                }
            }
        }
        changes.retain(|path, _| is_wanted(path) && !left.contains_key(path));
        let mut plan = Self::reversing(repo, &spare, changes)?;
        plan.left
            .extend(left.into_iter().filter(|(path, _)| is_wanted(path)));
        Ok(plan)
    }

    /// Plans to bring back the files that `selection` names, as they were at `step`. `is_free` says
    /// that the step's snapshot does not hold a path.
    pub(super) fn rewind(
        repo: &Repo,
        run: &Run,
        step: &Step,
        selection: &Selection,
        is_free: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<Self> {
        let Some((spare, log)) = open_log(repo) else {
            return Ok(Self::default());
        };
        let next = next_step(repo, run, step)?.map(|next| next.at());
        // Taking a restore back takes back all of it.
        let restored = next
            .filter(|_| step.cause == Cause::BeforeRestore)
            .map(|at| log.changes(at..=at))
            .unwrap_or_default();
        let roots = match selection {
            Selection::Everything => &[][..],
            Selection::Only(roots) => roots,
        };
        let is_ignored = |root: &&RepoPath| repo.worktree.ignores_folder(root).unwrap_or(false);
        let ignored_roots = Vec::from_iter(roots.iter().filter(is_ignored));
        let mut changes = BTreeMap::new();
        let mut left = Vec::new();
        for (path, then) in log.at_step(step.at(), next) {
            if !selection.includes(&path)
                || !is_free(&path)
                || matches!(then, Version::Absent | Version::Generated)
            {
                continue;
            }
            let is_named = roots.contains(&path)
                || ignored_roots.iter().any(|root| path.is_within(root))
                || restored.contains_key(&path);
            let now = on_disk(repo, &path, then);
            let is_missing = now == Version::Absent;
            if is_named || is_missing && (!roots.is_empty() || then.digest().is_none()) {
                changes.insert(path, (then, now));
            } else if then
                .digest()
                .is_some_and(|digest| now.digest() != Some(digest))
                && (is_missing || !log.has_only_grown(&path, step.at()))
            {
                left.push((path, LeftReason::Ignored));
            }
        }
        let mut plan = Self::reversing(repo, &spare, changes)?;
        plan.left.extend(left);
        Ok(plan)
    }

    /// Plans to write each kept file that is not on the disk, as it was at `time`.
    pub fn missing(repo: &Repo, time: Timestamp) -> Result<Self> {
        let Some((spare, log)) = open_log(repo) else {
            return Ok(Self::default());
        };
        let mut latest = log.at_step(time, Some(time));
        latest.retain(|path, _| repo.root().join(path.as_path()).symlink_metadata().is_err());
        let changes = latest
            .into_iter()
            .map(|(path, version)| (path, (version, Version::Absent)));
        Self::reversing(repo, &spare, changes.collect())
    }

    fn reversing(
        repo: &Repo,
        spare: &Spare,
        changes: BTreeMap<RepoPath, Reversal>,
    ) -> Result<Self> {
        let mut left = Vec::new();
        // For each file: what is wanted, what replaced it, and what is there now.
        let mut files = BTreeMap::new();
        for (path, (wanted, replacement)) in changes {
            let now = on_disk(repo, &path, wanted);
            match (wanted, now) {
                (Version::Absent, _) => {}
                (Version::Kept { .. }, Version::NotKept { .. }) => {
                    left.push((path, LeftReason::SkippedNow))
                }
                (Version::Kept { digest, .. }, _) if now.digest() == Some(digest) => {}
                (Version::Kept { .. }, _) => _ = files.insert(path, [wanted, replacement, now]),
                (
                    Version::NotKept { size },
                    Version::Kept { size: now, .. } | Version::NotKept { size: now },
                ) if now >= size => {}
                (Version::NotKept { .. }, _) | (Version::Generated, Version::Absent) => {
                    left.push((path, LeftReason::NotKept))
                }
                (Version::Generated, _) => {}
            }
        }
        let mut leave = |files: &mut BTreeMap<_, _>, paths: Vec<RepoPath>, reason| {
            files.retain(|path, _| !paths.contains(path));
            left.extend(paths.into_iter().map(|path| (path, reason)));
        };
        let blobs = if files.is_empty() {
            None
        } else {
            ignored::content(spare).ok().map(StoreBlobs)
        };
        let is_readable = |version: Version| {
            blobs
                .as_ref()
                .zip(version.digest())
                .is_some_and(|(blobs, digest)| {
                    blobs
                        .0
                        .copy_blob(&digest, &mut std::io::sink())
                        .unwrap_or(false)
                })
        };
        let damaged = files
            .iter()
            .filter(|(_, [wanted, ..])| !is_readable(*wanted));
        let damaged = damaged.map(|(path, _)| path.clone()).collect();
        leave(&mut files, damaged, LeftReason::CopyDamaged);
        while let Some(store) = blobs.as_ref().filter(|_| !files.is_empty()) {
            let [wanted, replacement, now] = [0, 1, 2].map(|side| {
                Snapshot::of(
                    None,
                    files
                        .iter()
                        .map(|(path, versions)| (path.clone(), entry(versions[side])))
                        .collect(),
                )
            });
            let objects = Objects::new(&repo.worktree, store, &*repo.progress);
            use belay_worktree::Error::{Conflict, InTheWay};
            match objects.plan_undo(&now, &wanted, &replacement, &Selection::Everything) {
                Err(Conflict(paths)) => leave(&mut files, paths, LeftReason::ChangedSince),
                Err(InTheWay(obstacles)) => {
                    let is_blocked = |path: &&RepoPath| {
                        obstacles
                            .iter()
                            .any(|(other, _)| path.is_within(other) || other.is_within(path))
                    };
                    let blocked = Vec::from_iter(files.keys().filter(is_blocked).cloned());
                    if blocked.is_empty() {
                        return Err(InTheWay(obstacles).into());
                    }
                    leave(&mut files, blocked, LeftReason::ChangedSince);
                }
                plan => {
                    let plan = plan?;
                    return Ok(Self {
                        writes: blobs.map(|blobs| (plan, blobs)),
                        left,
                    });
                }
            }
        }
        Ok(Self { writes: None, left })
    }

    pub fn changes(&self) -> &[Change] {
        self.writes.as_ref().map_or(&[], |(plan, ..)| &plan.changes)
    }

    /// The files that the plan writes, for the scan that must keep what is there first.
    pub(super) fn named(&self) -> Vec<NamedPath> {
        let paths = self.changes().iter().map(|change| change.path.clone());
        paths
            .map(|path| NamedPath {
                path,
                naming: Naming::Argument,
            })
            .collect()
    }

    /// Writes the files. It overwrites only what the spare copy holds.
    pub fn apply(&self, repo: &Repo) -> Result<()> {
        let Some((plan, blobs)) = &self.writes else {
            return Ok(());
        };
        let objects = Objects::new(&repo.worktree, blobs, &*repo.progress);
        // Staged outside the project, so that a kill leaves no copy in `.git`.
        let staged = objects.stage(plan, &blobs.0.scratch_dir()?)?;
        staged.apply(repo.root()).map_err(Error::from)
    }
}

/// The ignored files that `step` deleted or overwrote, as far as this machine knows.
pub fn destroyed_by(repo: &Repo, step: &Step) -> Vec<RepoPath> {
    let log = open_log(repo).filter(|_| step.ignored > 0);
    let changes = log
        .into_iter()
        .flat_map(|(_, log)| log.changes(step.at()..=step.at()));
    let destroyed =
        changes.filter(|(_, (before, _))| !matches!(before, Version::Absent | Version::Generated));
    destroyed.map(|(path, _)| path).collect()
}

fn open_log(repo: &Repo) -> Option<(Spare, Log)> {
    let spare = spare_copy::existing(repo)?;
    let log = ignored::log(&spare, repo.worktree.name());
    Some((spare, log))
}

fn next_step(repo: &Repo, run: &Run, step: &Step) -> Result<Option<Step>> {
    Ok(repo.store().step(run.id, step.number.saturating_add(1))?)
}

/// What is at `path` now. It is read only if `wanted` could take its place.
fn on_disk(repo: &Repo, path: &RepoPath, wanted: Version) -> Version {
    let limits = &repo.config.limits;
    let limit = wanted.digest().map_or(0, |_| {
        bytes(limits.named_file_mib.max(limits.ignored_file_mib))
    });
    ignored::version_on_disk(repo.root(), path, limit)
}

fn entry(version: Version) -> Entry {
    match version {
        Version::Kept { digest, size, mode } => Entry::stored(digest, size, mode),
        Version::Absent => Entry::Absent,
        Version::NotKept { .. } | Version::Generated => {
            Entry::Skipped(belay_worktree::SkipReason::TooLarge)
        }
    }
}
