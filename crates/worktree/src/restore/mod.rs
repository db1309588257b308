//! Applying a restore [`Plan`] to the files on disk.
//!
//! Every new file is first written in full to a scratch folder, so missing content and a full
//! disk show before the worktree is touched. Each then takes its place by a rename. The files are
//! synced before that, and their folders after it.

mod hard_links;
mod overwrite_check;
pub(crate) mod permissions;
pub(crate) mod plan;
pub(crate) mod scratch;
mod uncaptured;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use belay_platform::{Dir, FileMetadata, FileStamp};
use tempfile::TempDir;

use self::hard_links::HardLinks;
use self::permissions::Folders;
use crate::disk::Opened;
use crate::git::filters::Filters;
use crate::path::os_path;
use crate::snapshot::entry::{File, Mode};
use crate::{Change, Entry, Error, LeftReason, Objects, Plan, RepoPath, Result, disk};

/// A plan whose new files have been written to a scratch folder, ready to be moved into place.
pub struct StagedRestore<'a> {
    objects: &'a Objects<'a>,
    plan: &'a Plan,
    dir: TempDir,
    has_begun: Cell<bool>,
}

impl<'a> Objects<'a> {
    /// Writes the new files of `plan` under `scratch`, without touching the worktree.
    pub fn stage(&'a self, plan: &'a Plan, scratch: &Path) -> Result<StagedRestore<'a>> {
        let staged = StagedRestore {
            objects: self,
            plan,
            has_begun: Cell::new(false),
            dir: TempDir::new_in(scratch).map_err(Error::writing(scratch))?,
        };
        let paths = plan.changes.iter().map(|change| &change.path);
        let mut filters = Filters::of_snapshot(self, &plan.target, paths)?;
        let total = plan.changes.len();
        let mut missing = Vec::new();
        for (number, Change { path, after, .. }) in plan.changes.iter().enumerate() {
            self.progress.report("Preparing", number, total);
            if let Entry::File(file) = after {
                let permissions = permissions::for_file(self, &plan.target, path, file)?;
                match self.create(&mut filters, path, file, &staged.path(number), permissions) {
                    Err(Error::ContentMissing(paths)) => missing.extend(paths),
                    other => other?,
                }
            }
        }
        self.progress.report("Preparing", total, total);
        if missing.is_empty() {
            Ok(staged)
        } else {
            Err(Error::ContentMissing(missing))
        }
    }

    fn create(
        &self,
        filters: &mut Filters,
        path: &RepoPath,
        file: &File,
        at: &Path,
        permissions: Option<u32>,
    ) -> Result<()> {
        let failed = || Error::writing::<io::Error>(path.as_path());
        if file.mode == Mode::Link && self.worktree.has_symlinks() {
            let mut target = Vec::new();
            self.write_content(filters, path, file, &mut target)?;
            return belay_platform::symlink(os_path(&target), at).map_err(failed());
        }
        let mode = if file.mode == Mode::Executable {
            0o777
        } else {
            0o666
        };
        let mut out = BufWriter::new(belay_platform::create_new_file(at, mode).map_err(failed())?);
        self.write_content(filters, path, file, &mut out)?;
        out.flush().map_err(failed())?;
        let Some(permissions) = permissions.map(belay_platform::permissions) else {
            return Ok(());
        };
        out.get_ref().set_permissions(permissions).map_err(failed())
    }
}

impl Plan {
    /// Gives each submodule an empty folder under `root`, or git would call it deleted.
    pub fn create_submodule_folders(&self, root: &Path) -> Result<()> {
        let root = Dir::open(root).map_err(Error::reading(root))?;
        for (path, _) in self.left.iter().filter(|l| l.1 == LeftReason::Submodule) {
            disk::create_parent(&root, path)
                .and_then(|parent| parent.create_dir(path.file_name(), 0o777))
                .map_err(Error::writing(path.as_path()))?;
        }
        Ok(())
    }
}

impl StagedRestore<'_> {
    pub(crate) fn path(&self, number: usize) -> PathBuf {
        self.dir.path().join(number.to_string())
    }

    /// Whether [`Self::apply`] has changed a file, which matters once it has failed.
    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    /// Changes the files under `root`. It overwrites or deletes only bytes that are stored.
    pub fn apply(&self, root: &Path) -> Result<()> {
        let changes = &self.plan.changes;
        self.join_hard_links()
            .and_then(|()| self.sync_files())
            .map_err(Error::writing(self.dir.path()))?;
        let folder = Dir::open(root).map_err(Error::reading(root))?;
        let folder = &folder;
        let mut folders = Folders::plan(self.objects, folder, self.plan)?;
        let stamps = changes.iter().map(|change| self.verify(folder, change));
        let stamps = stamps.collect::<Result<Vec<_>>>()?;

        // Deletions come first: a file may be where a folder must go, or the reverse.
        let mut order: Vec<_> = changes.iter().zip(stamps).enumerate().collect();
        order.sort_by_key(|(_, (change, _))| change.after != Entry::Absent);
        let progress = self.objects.progress;
        let total = order.len();
        let current_dir = std::env::current_dir().ok();
        for (done, (number, (change, verified))) in order.into_iter().enumerate() {
            progress.report("Restoring", done, total);
            let path = &change.path;
            let on_disk = disk::stamp(folder, path)?;
            let is_folder = on_disk.is_some_and(|stamp| stamp.is_folder());
            if on_disk.is_some() && !is_folder && !is_untouched(on_disk, verified) {
                return Err(Error::ChangedMeanwhile(path.clone()));
            }
            let changed = match change.after {
                Entry::Absent if on_disk.is_none() => continue,
                Entry::Absent => delete(folder, path, |dir| {
                    current_dir.as_deref() == Some(&root.join(dir.as_path()))
                }),
                _ if is_folder => remove_empty_folders(&root.join(path.as_path()))
                    .and_then(|()| install(&self.path(number), folder, path)),
                _ => folders
                    .make_above(path)
                    .and_then(|()| install(&self.path(number), folder, path)),
            };
            changed.map_err(Error::writing(path.as_path()))?;
            self.has_begun.set(true);
        }
        progress.report("Restoring", total, total);
        folders.finish()?;
        self.sync_folders(root).map_err(Error::writing(root))
    }

    fn join_hard_links(&self) -> io::Result<()> {
        for (position, first) in HardLinks::among(self.objects, &self.plan.changes).shared {
            fs::remove_file(self.path(position))?;
            fs::hard_link(self.path(first), self.path(position))?;
        }
        Ok(())
    }

    /// Syncs the staged files. A rename can otherwise reach the disk before the content does, and
    /// leave an empty file.
    fn sync_files(&self) -> io::Result<()> {
        let changes = self.plan.changes.iter().enumerate();
        let written = changes.filter(|(_, change)| change.after != Entry::Absent);
        belay_platform::sync_paths(&Vec::from_iter(
            written.map(|(number, _)| self.path(number)),
        ))
    }

    fn sync_folders(&self, root: &Path) -> io::Result<()> {
        let paths = || self.plan.changes.iter().map(|change| change.path.as_path());
        let mut changed = BTreeSet::from_iter(paths().flat_map(|path| path.ancestors().skip(1)));
        // Files from another file system were copied, and the copies are new.
        let device = |path: &Path| path.metadata().map(|meta| meta.device());
        if device(root)? != device(self.dir.path())? {
            changed.extend(paths());
        }
        belay_platform::sync_paths(&Vec::from_iter(changed.iter().map(|path| root.join(path))))
    }

    /// Checks that the file that `change` replaces is as expected and stored, and returns its
    /// stamp.
    fn verify(&self, root: &Dir, change: &Change) -> Result<Option<FileStamp>> {
        let path = &change.path;
        if change.before == Entry::Absent || disk::stamp(root, path)?.is_none() {
            return Ok(None);
        }
        let mut file = Opened::open(root, path).map_err(Error::reading(path.as_path()))?;
        let digest = file.digest().map_err(Error::reading(path.as_path()))?;
        let is_expected = change.before.raw().is_none_or(|raw| raw.digest == digest);
        if is_expected && self.objects.blobs.has(&digest)? {
            Ok(Some(file.stamp))
        } else {
            Err(Error::ChangedMeanwhile(path.clone()))
        }
    }
}

/// Whether two stamps show the same file. The ctime is ignored, since replacing one hard link to a
/// file changes it for the others.
fn is_untouched(now: Option<FileStamp>, then: Option<FileStamp>) -> bool {
    let key = |stamp: FileStamp| (stamp.modified, stamp.size, stamp.inode);
    now.map(key) == then.map(key)
}

/// Deletes a file, then the folders that this leaves empty.
fn delete(root: &Dir, path: &RepoPath, keep: impl Fn(&RepoPath) -> bool) -> io::Result<()> {
    disk::open_parent(root, path)?.remove_file(path.file_name())?;
    let remove =
        |folder: &RepoPath| disk::open_parent(root, folder)?.remove_dir(folder.file_name());
    for folder in path.folders().rev() {
        if keep(&folder) || remove(&folder).is_err() {
            break;
        }
    }
    Ok(())
}

/// Removes a tree of empty folders. It fails, and deletes no file, if anything else is inside.
fn remove_empty_folders(top: &Path) -> io::Result<()> {
    for entry in fs::read_dir(top)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(top)
}

pub(crate) fn install(staged: &Path, root: &Dir, path: &RepoPath) -> io::Result<()> {
    disk::create_parent(root, path)?.move_in(staged, path.file_name())
}

impl crate::Worktree {
    /// Replaces one file in a single step, and never through a symbolic link.
    pub fn write_atomically(&self, path: &RepoPath, bytes: &[u8], scratch: &Path) -> Result<()> {
        let root = disk::open_root(self)?;
        let write = || {
            let dir = TempDir::new_in(scratch)?;
            let staged = dir.path().join("new");
            fs::write(&staged, bytes)?;
            belay_platform::sync_paths(std::slice::from_ref(&staged))?;
            install(&staged, &root, path)
        };
        write().map_err(Error::writing(path.as_path()))
    }

    /// Syncs a new worktree to disk, with all that git wrote for it, so that it outlasts a power
    /// cut.
    pub fn sync(&self) -> Result<()> {
        let git_dir = self.repo.as_ref().map(gix::Repository::common_dir);
        let mut folders = [&*self.root].into_iter().chain(git_dir);
        folders
            .try_for_each(|dir| belay_platform::sync_file_system(dir).map_err(Error::writing(dir)))
    }

    /// Deletes a file that Belay itself wrote, and the folders that this leaves empty.
    pub fn remove_own_file(&self, path: &RepoPath) -> Result<()> {
        let root = disk::open_root(self)?;
        delete(&root, path, |_| false).map_err(Error::writing(path.as_path()))
    }
}
