//! Carrying out a plan.
//!
//! Every new file is first written in full to a scratch folder, so missing content and a full
//! disk show before the worktree is touched. Each then takes its place by a rename. The files are
//! synced before that, and their folders after it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD};
use rustix::io::Errno;
use tempfile::TempDir;

use crate::disk::{self, Opened};
use crate::entry::{File, Mode};
use crate::filters::Filters;
use crate::hard_links::HardLinks;
use crate::path::os_path;
use crate::permissions::{self, Folders};
use crate::stamp::FileStamp;
use crate::{Change, Entry, Error, LeftReason, Objects, Plan, RepoPath, Result};

/// A plan whose new files are ready.
pub struct StagedRestore<'a> {
    objects: &'a Objects<'a>,
    plan: &'a Plan,
    dir: TempDir,
    has_begun: Cell<bool>,
}

impl<'a> Objects<'a> {
    pub fn stage(&'a self, plan: &'a Plan, scratch: &Path) -> Result<StagedRestore<'a>> {
        let staged = StagedRestore {
            objects: self,
            plan,
            has_begun: Cell::new(false),
            dir: TempDir::new_in(scratch).map_err(Error::writing(scratch))?,
        };
        let paths = plan.changes.iter().map(|change| &change.path);
        let mut filters = Filters::of_snapshot(self, &plan.target, paths)?;
        let (total, mut missing) = (plan.changes.len(), Vec::new());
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
        match missing.is_empty() {
            true => Ok(staged),
            false => Err(Error::ContentMissing(missing)),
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
            return std::os::unix::fs::symlink(os_path(&target), at).map_err(failed());
        }
        let is_executable = file.mode == Mode::Executable;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        options.mode(if is_executable { 0o777 } else { 0o666 });
        let mut out = BufWriter::new(options.open(at).map_err(failed())?);
        self.write_content(filters, path, file, &mut out)?;
        out.flush().map_err(failed())?;
        let Some(permissions) = permissions.map(Permissions::from_mode) else {
            return Ok(());
        };
        out.get_ref().set_permissions(permissions).map_err(failed())
    }
}

impl Plan {
    /// Gives each submodule an empty folder under `root`, or git would call it deleted.
    pub fn create_submodule_folders(&self, root: &Path) -> Result<()> {
        let root = fs::File::open(root).map_err(Error::reading(root))?;
        for (path, _) in self.left.iter().filter(|l| l.1 == LeftReason::Submodule) {
            let mode = rustix::fs::Mode::from_raw_mode(0o777);
            disk::open_parent(root.as_fd(), path, true)
                .and_then(|parent| rustix::fs::mkdirat(parent, path.file_name(), mode))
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
        let folder = fs::File::open(root).map_err(Error::reading(root))?;
        let folder = folder.as_fd();
        let mut folders = Folders::plan(self.objects, folder, self.plan)?;
        let stamps = changes.iter().map(|change| self.verify(folder, change));
        let stamps = stamps.collect::<Result<Vec<_>>>()?;

        // Deletions come first: a file may be where a folder must go, or the reverse.
        let mut order: Vec<_> = changes.iter().zip(stamps).enumerate().collect();
        order.sort_by_key(|(_, (change, _))| change.after != Entry::Absent);
        let (progress, total) = (self.objects.progress, order.len());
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

    /// A rename can reach the disk before the content does, and leave an empty file.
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
        let device = |path: &Path| path.metadata().map(|meta| meta.dev());
        if device(root)? != device(self.dir.path())? {
            changed.extend(paths());
        }
        belay_platform::sync_paths(&Vec::from_iter(changed.iter().map(|path| root.join(path))))
    }

    /// The stamp of the file that `change` destroys, once its bytes are known to be stored.
    fn verify(&self, root: BorrowedFd<'_>, change: &Change) -> Result<Option<FileStamp>> {
        let path = &change.path;
        if change.before == Entry::Absent || disk::stamp(root, path)?.is_none() {
            return Ok(None);
        }
        let mut file = Opened::open(root, path).map_err(Error::reading(path.as_path()))?;
        let digest = file.digest().map_err(Error::reading(path.as_path()))?;
        let is_expected = change.before.raw().is_none_or(|raw| raw.digest == digest);
        match is_expected && self.objects.blobs.has(&digest)? {
            true => Ok(Some(file.stamp)),
            false => Err(Error::ChangedMeanwhile(path.clone())),
        }
    }
}

/// `changed` is left out: replacing one hard link to a file moves it for the others.
fn is_untouched(now: Option<FileStamp>, then: Option<FileStamp>) -> bool {
    let key = |stamp: FileStamp| (stamp.modified, stamp.size, stamp.inode);
    now.map(key) == then.map(key)
}

/// Deletes a file, then the folders that this leaves empty.
fn delete(
    root: BorrowedFd<'_>,
    path: &RepoPath,
    keep: impl Fn(&RepoPath) -> bool,
) -> io::Result<()> {
    let remove = |path: &RepoPath, flags| {
        rustix::fs::unlinkat(
            disk::open_parent(root, path, false)?,
            path.file_name(),
            flags,
        )
    };
    remove(path, AtFlags::empty())?;
    for folder in path.folders().rev() {
        if keep(&folder) || remove(&folder, AtFlags::REMOVEDIR).is_err() {
            break;
        }
    }
    Ok(())
}

/// Fails, and deletes no file, if anything but folders is inside.
fn remove_empty_folders(top: &Path) -> io::Result<()> {
    for entry in fs::read_dir(top)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(top)
}

pub(crate) fn install(staged: &Path, root: BorrowedFd<'_>, path: &RepoPath) -> io::Result<()> {
    let parent = disk::open_parent(root, path, true)?;
    match rustix::fs::renameat(CWD, staged, &parent, path.file_name()) {
        // The scratch folder is on another file system: copy beside the target, then rename.
        Err(Errno::XDEV) => {
            let beside = format!(".belay-{}.tmp", std::process::id());
            let renamed = copy_into(staged, parent.as_fd(), &beside).and_then(|()| {
                Ok(rustix::fs::renameat(
                    &parent,
                    &beside,
                    &parent,
                    path.file_name(),
                )?)
            });
            renamed.inspect_err(|_| _ = rustix::fs::unlinkat(&parent, &beside, AtFlags::empty()))
        }
        renamed => Ok(renamed?),
    }
}

fn copy_into(staged: &Path, folder: BorrowedFd<'_>, name: &str) -> io::Result<()> {
    use rustix::fs::OFlags;
    let meta = staged.symlink_metadata()?;
    if meta.is_symlink() {
        return Ok(rustix::fs::symlinkat(fs::read_link(staged)?, folder, name)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let copy = rustix::fs::openat(folder, name, flags, rustix::fs::Mode::RUSR)?;
    let mut copy = fs::File::from(copy);
    io::copy(&mut fs::File::open(staged)?, &mut copy)?;
    copy.set_permissions(meta.permissions())
}

impl crate::Worktree {
    /// Replaces one file in a single step, and never through a symbolic link.
    pub fn write_atomically(&self, path: &RepoPath, bytes: &[u8], scratch: &Path) -> Result<()> {
        let root = disk::open_root(self)?;
        let write = || {
            let dir = TempDir::new_in(scratch)?;
            let staged = dir.path().join("new");
            let mut file = fs::File::create_new(&staged)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            install(&staged, root.as_fd(), path)
        };
        write().map_err(Error::writing(path.as_path()))
    }

    /// Makes a new worktree outlast a power cut, with all that git wrote for it.
    pub fn sync(&self) -> Result<()> {
        let git_dir = self.repo.as_ref().map(gix::Repository::common_dir);
        let mut folders = [&*self.root].into_iter().chain(git_dir);
        folders
            .try_for_each(|dir| belay_platform::sync_file_system(dir).map_err(Error::writing(dir)))
    }

    /// Deletes a file that Belay itself wrote, and the folders that this leaves empty.
    pub fn remove_own_file(&self, path: &RepoPath) -> Result<()> {
        let root = disk::open_root(self)?;
        delete(root.as_fd(), path, |_| false).map_err(Error::writing(path.as_path()))
    }
}
