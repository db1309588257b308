//! Giving files and folders the permissions that they had at a step, and never wider ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use belay_platform::{Dir, FileMetadata};

use crate::path::PathKind;
use crate::snapshot::entry::{Content, File, Mode};
use crate::snapshot::inventory::no_wider_than;
use crate::{Change, Entry, Error, Objects, Plan, RepoPath, Result, Selection, Snapshot, disk};

/// Narrower permissions for a file or folder that stays, but is open to more people than it was.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PermissionChange {
    pub path: RepoPath,
    pub permissions: u32,
}

/// The permissions to give `file` when it is written to `path`. `None` leaves them to the umask.
pub(crate) fn for_file(
    objects: &Objects<'_>,
    target: &Snapshot,
    path: &RepoPath,
    file: &File,
) -> Result<Option<u32>> {
    let then = recorded(objects, target, path)?;
    let wanted = match file.content {
        Content::Raw(raw) => [Some(raw.permissions), then],
        // Git keeps only the executable bit, so its files get no wider permissions than the ones
        // they replace.
        Content::Git(_) => [then, disk::permissions(objects.worktree, path)],
    };
    let bits = wanted.into_iter().flatten().reduce(no_wider_than);
    Ok(bits.map(|bits| match file.mode == Mode::Executable {
        true if bits & 0o100 == 0 => bits | 0o100 | (bits & 0o044) >> 2,
        false if bits & 0o100 != 0 => bits & !0o111,
        _ => bits,
    }))
}

/// The permissions of the regular file at `path` when `snapshot` was taken, if they are known.
pub(crate) fn recorded(
    objects: &Objects<'_>,
    snapshot: &Snapshot,
    path: &RepoPath,
) -> Result<Option<u32>> {
    let entry = objects.entry(snapshot, path)?;
    Ok(match entry {
        Entry::File(file) if !file.is_link() => snapshot
            .permissions(path, file.mode == Mode::Executable)
            .or(entry.raw().map(|raw| raw.permissions)),
        _ => None,
    })
}

impl Objects<'_> {
    /// Finds the paths that `plan` does not write and whose permissions are wider than at its
    /// target. For an undo, only those that were already wider at `undone`, the last undone step.
    pub fn plan_narrowing(
        &self,
        plan: &Plan,
        current: &Snapshot,
        undone: Option<&Snapshot>,
        selection: &Selection,
    ) -> Result<Vec<PermissionChange>> {
        let target = &plan.target;
        let opened = undone.unwrap_or(current);
        let is_alike = target.inventories.iter().all(|then| {
            let mut scans = opened.inventories.iter();
            scans.all(|now| now.permissions == then.permissions)
        });
        if is_alike {
            return Ok(Vec::new());
        }
        let written: BTreeSet<_> = plan.changes.iter().map(|change| &change.path).collect();
        let mut wider = Vec::new();
        let mut folders = BTreeSet::new();
        let mut compare = |path: RepoPath, kind: PathKind, then: Option<u32>, now: Option<u32>| {
            let limit = then.filter(|then| now.is_some_and(|now| no_wider_than(now, *then) != now));
            wider.extend(limit.map(|limit| (path, kind, limit)));
        };
        for Change { path, .. } in self.compare(&Snapshot::default(), target)? {
            folders.extend(path.folders().filter(|folder| selection.includes(folder)));
            if selection.includes(&path) && !written.contains(&path) {
                let then = recorded(self, target, &path)?;
                let now = recorded(self, opened, &path)?;
                compare(path, PathKind::File, then, now);
            }
        }
        for folder in folders {
            let then = target.folder_permissions(Some(&folder));
            let now = opened.folder_permissions(Some(&folder));
            compare(folder, PathKind::Folder, then, now);
        }

        let root = disk::open_root(self.worktree)?;
        let narrowing = |(path, kind, limit): (RepoPath, PathKind, u32)| {
            let meta = open(&root, &path).ok()?.metadata().ok()?;
            let permissions = no_wider_than(meta.mode(), limit);
            let is_needed = meta.is_dir() == kind.is_folder() && permissions != meta.mode();
            let is_allowed = belay_platform::is_root() || meta.is_own();
            (is_needed && is_allowed).then_some(PermissionChange { path, permissions })
        };
        let mut narrowings = Vec::from_iter(wider.into_iter().filter_map(narrowing));
        narrowings.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(narrowings)
    }

    /// Applies the permission changes from [`Self::plan_narrowing`].
    pub fn narrow(&self, narrowings: &[PermissionChange]) -> Result<()> {
        let root = disk::open_root(self.worktree)?;
        for PermissionChange { path, permissions } in narrowings {
            open(&root, path)
                .and_then(|file| file.set_permissions(belay_platform::permissions(*permissions)))
                .map_err(Error::writing(path.as_path()))?;
        }
        let root = &self.worktree.root;
        let paths = narrowings.iter().map(|one| root.join(one.path.as_path()));
        belay_platform::sync_paths(&Vec::from_iter(paths)).map_err(Error::writing(root))
    }
}

/// Opens a file or a folder, through no link.
fn open(root: &Dir, path: &RepoPath) -> io::Result<fs::File> {
    disk::open_parent(root, path)?.open_file(path.file_name())
}

impl Plan {
    /// Closes the folder of a new checkout to those who could not enter the original.
    pub fn narrow_root(&self, root: &Path) -> Result<()> {
        let Some(limit) = self.target.folder_permissions(None) else {
            return Ok(());
        };
        let narrow = || {
            let permissions = no_wider_than(root.metadata()?.mode(), limit);
            fs::set_permissions(root, belay_platform::permissions(permissions))
        };
        narrow().map_err(Error::writing(root))
    }
}

/// Makes the folders that a plan's files need, with the permissions that they had.
pub(crate) struct Folders<'a> {
    root: &'a Dir,
    /// The permissions for each folder that is yet to be visited. `None` leaves them to the umask.
    wanted: BTreeMap<RepoPath, Option<u32>>,
    made: Vec<(RepoPath, u32)>,
}

impl<'a> Folders<'a> {
    /// Works out each folder's permissions. Call before any deletion, so that a folder which is
    /// emptied and filled again stays as it is.
    pub fn plan(objects: &Objects<'_>, root: &'a Dir, plan: &Plan) -> Result<Self> {
        let mut wanted = BTreeMap::new();
        for Change { path, .. } in plan.changes.iter().filter(|c| c.after != Entry::Absent) {
            for folder in path.folders() {
                if wanted.get(&folder).is_some_and(Option::is_some) {
                    continue;
                }
                let permissions = match disk::stamp(root, &folder)? {
                    Some(stamp) if stamp.is_folder() => Some(stamp.mode & 0o777),
                    _ if objects.entry(&plan.target, path)? == Entry::Absent => None,
                    _ => plan.target.folder_permissions(Some(&folder)),
                };
                wanted.insert(folder, permissions);
            }
        }
        let made = Vec::new();
        Ok(Self { root, wanted, made })
    }

    pub fn make_above(&mut self, path: &RepoPath) -> io::Result<()> {
        for folder in path.folders() {
            let Some(permissions) = self.wanted.remove(&folder) else {
                continue;
            };
            let parent = disk::open_parent(self.root, &folder)?;
            // The folder must stay writable until its files are in it.
            let writable = permissions.unwrap_or(0o777) | 0o700;
            match parent.create_dir(folder.file_name(), writable) {
                Ok(()) => self.made.extend(permissions.map(|bits| (folder, bits))),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives each new folder its exact permissions, whatever the umask is.
    pub fn finish(self) -> Result<()> {
        for (path, permissions) in self.made.iter().rev() {
            let set = || {
                let folder = open(self.root, path)?;
                let mode = folder.metadata()?.mode();
                if mode & 0o777 == *permissions {
                    return Ok(());
                }
                folder.set_permissions(belay_platform::permissions(mode & !0o777 | permissions))
            };
            set().map_err(Error::writing::<io::Error>(path.as_path()))?;
        }
        Ok(())
    }
}
