//! Reaching the worktree's files without following a symbolic link.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use belay_records::{Digest, Hasher};
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::stamp::FileStamp;
use crate::{Error, RepoPath, Result, Worktree};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub(crate) fn open_root(worktree: &Worktree) -> Result<OwnedFd> {
    rustix::fs::open(&worktree.root, FOLDER, Mode::empty()).map_err(Error::reading(&worktree.root))
}

pub(crate) fn open_folder(parent: BorrowedFd<'_>, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    rustix::fs::openat(parent, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())
}

/// Opens the folder that holds `path`, one name at a time.
pub(crate) fn open_parent(
    root: BorrowedFd<'_>,
    path: &RepoPath,
    create: bool,
) -> rustix::io::Result<OwnedFd> {
    let mut dir = open_folder(root, b".")?;
    for folder in path.folders() {
        if create {
            match rustix::fs::mkdirat(&dir, folder.file_name(), Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error),
            }
        }
        dir = open_folder(dir.as_fd(), folder.file_name())?;
    }
    Ok(dir)
}

/// The stamp of whatever is at `path`, if anything is.
pub(crate) fn stamp(root: BorrowedFd<'_>, path: &RepoPath) -> Result<Option<FileStamp>> {
    let stat = open_parent(root, path, false)
        .and_then(|dir| rustix::fs::statat(dir, path.file_name(), AtFlags::SYMLINK_NOFOLLOW));
    match stat {
        Ok(stat) => Ok(Some(FileStamp::of(&stat))),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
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
    /// The caller knows that the folders above `path` are no links.
    pub fn open(root: BorrowedFd<'_>, path: &RepoPath) -> io::Result<Self> {
        // Without NONBLOCK, a file that just became a pipe would hang the scan.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let (stat, bytes) = match rustix::fs::openat(root, path.as_bytes(), flags, Mode::empty()) {
            Ok(file) => (rustix::fs::fstat(&file)?, Bytes::File(file.into())),
            Err(Errno::LOOP) => {
                let stat = rustix::fs::statat(root, path.as_bytes(), AtFlags::SYMLINK_NOFOLLOW)?;
                let target = rustix::fs::readlinkat(root, path.as_bytes(), Vec::new())?;
                (stat, Bytes::Link(io::Cursor::new(target.into_bytes())))
            }
            Err(error) => return Err(error.into()),
        };
        let stamp = FileStamp::of(&stat);
        match stamp.file_type() {
            FileType::RegularFile | FileType::Symlink => Ok(Self { stamp, bytes }),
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
