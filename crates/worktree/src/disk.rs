//! Reaching the worktree's files without following a symbolic link.

use std::fs::{File, Metadata};
use std::io;
use std::io::{Read, Seek};

use belay_platform::{Dir, FileMetadata, FileStamp, FileType, is_absent, is_link_error};
use belay_records::{Digest, Hasher};

use crate::{Error, RepoPath, Result, Worktree};

pub(crate) fn open_root(worktree: &Worktree) -> Result<Dir> {
    Dir::open(&worktree.root).map_err(Error::reading(&worktree.root))
}

/// Opens the folder that holds `path`, one name at a time.
pub(crate) fn open_parent(root: &Dir, path: &RepoPath) -> io::Result<Dir> {
    let mut folders = path.folders();
    folders.try_fold(root.open_dir(b".")?, |dir, folder| {
        dir.open_dir(folder.file_name())
    })
}

/// Like [`open_parent`], but makes the folders that are missing.
pub(crate) fn create_parent(root: &Dir, path: &RepoPath) -> io::Result<Dir> {
    path.folders()
        .try_fold(root.open_dir(b".")?, |dir, folder| {
            match dir.create_dir(folder.file_name(), 0o777) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
                _ => dir.open_dir(folder.file_name()),
            }
        })
}

/// The stamp of whatever is at `path`, if anything is.
pub(crate) fn stamp(root: &Dir, path: &RepoPath) -> Result<Option<FileStamp>> {
    match open_parent(root, path).and_then(|dir| dir.stamp(path.file_name())) {
        Ok(stamp) => Ok(Some(stamp)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(Error::reading(path.as_path())(error)),
    }
}

/// A regular file, or the target of a link, with the stamp it had before it was read.
pub(crate) struct Opened {
    pub stamp: FileStamp,
    bytes: Bytes,
}

enum Bytes {
    File(File),
    Link(io::Cursor<Vec<u8>>),
}

impl Opened {
    /// Opens a file or link. The caller must know that no folder above `path` is a link.
    pub fn open(root: &Dir, path: &RepoPath) -> io::Result<Self> {
        let name = path.as_bytes();
        let (stamp, bytes) = match root.open_file(name) {
            Ok(file) => (FileStamp::of(&file.metadata()?), Bytes::File(file)),
            Err(error) if is_link_error(&error) => (
                root.stamp(name)?,
                Bytes::Link(io::Cursor::new(root.read_link(name)?)),
            ),
            Err(error) => return Err(error),
        };
        match stamp.file_type() {
            FileType::File | FileType::Link => Ok(Self { stamp, bytes }),
            _ => Err(io::Error::other("it is no longer a file")),
        }
    }

    pub fn is_link(&self) -> bool {
        matches!(self.bytes, Bytes::Link(_))
    }

    /// The content, from its start.
    pub fn reader(&mut self) -> io::Result<&mut dyn Read> {
        Ok(match &mut self.bytes {
            Bytes::File(file) => file.rewind().map(|()| file as &mut dyn Read)?,
            Bytes::Link(target) => target.rewind().map(|()| target as &mut dyn Read)?,
        })
    }

    pub fn digest(&mut self) -> io::Result<Digest> {
        let mut hasher = Hasher::default();
        io::copy(self.reader()?, &mut hasher)?;
        Ok(hasher.finish())
    }
}

/// The current permissions of the regular file at `path`.
pub(crate) fn permissions(worktree: &Worktree, path: &RepoPath) -> Option<u32> {
    let meta = worktree.root.join(path.as_path()).symlink_metadata();
    Some(meta.ok().filter(Metadata::is_file)?.mode() & 0o777)
}
