//! An open folder, through which files are reached without following symbolic links.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use crate::{FileStamp, FileType};

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// A handle to a folder. Its methods take a relative path, and follow no link in that path's last
/// name unless they say so.
#[derive(Debug)]
pub struct Dir(OwnedFd);

impl Dir {
    /// Opens the folder at `path`, through any link.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, FOLDER, Mode::empty())?))
    }

    pub fn open_dir(&self, name: &[u8]) -> io::Result<Self> {
        let flags = FOLDER | OFlags::NOFOLLOW;
        Ok(Self(rustix::fs::openat(
            &self.0,
            name,
            flags,
            Mode::empty(),
        )?))
    }

    /// Opens a file or a folder for reading. It does not wait if `name` has become a pipe.
    pub fn open_file(&self, name: &[u8]) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }

    /// The stamp of the folder itself.
    pub fn own_stamp(&self) -> io::Result<FileStamp> {
        Ok(FileStamp::of_stat(&rustix::fs::fstat(&self.0)?))
    }

    pub fn stamp(&self, name: &[u8]) -> io::Result<FileStamp> {
        Ok(self.stamp_and_links(name)?.0)
    }

    /// Like [`Self::stamp`], with the number of the file's hard links.
    #[allow(clippy::unnecessary_cast, reason = "the field's type varies by system")]
    pub fn stamp_and_links(&self, name: &[u8]) -> io::Result<(FileStamp, u64)> {
        let stat = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok((FileStamp::of_stat(&stat), stat.st_nlink as u64))
    }

    pub fn stamp_through_links(&self, name: &[u8]) -> io::Result<FileStamp> {
        let stat = rustix::fs::statat(&self.0, name, AtFlags::empty())?;
        Ok(FileStamp::of_stat(&stat))
    }

    /// Calls `visit` with the name, type and inode of each entry, `.` and `..` included.
    #[cfg(target_os = "linux")]
    pub fn list(&self, mut visit: impl FnMut(&[u8], FileType, u64)) -> io::Result<()> {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
        let mut entries = rustix::fs::RawDir::new(&self.0, &mut buffer);
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            visit(name, FileType::of(entry.file_type()), entry.ino());
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn list(&self, mut visit: impl FnMut(&[u8], FileType, u64)) -> io::Result<()> {
        for entry in rustix::fs::Dir::read_from(&self.0)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            visit(name, FileType::of(entry.file_type()), entry.ino());
        }
        Ok(())
    }

    /// Creates a folder. The umask narrows `mode`.
    pub fn create_dir(&self, name: &[u8], mode: u32) -> io::Result<()> {
        let mode = Mode::from_raw_mode(mode as _);
        Ok(rustix::fs::mkdirat(&self.0, name, mode)?)
    }

    pub fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Removes a folder, which must be empty.
    pub fn remove_dir(&self, name: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    /// Puts the file or link at `source` in the place of `name`, in one step.
    pub fn move_in(&self, source: &Path, name: &[u8]) -> io::Result<()> {
        match rustix::fs::renameat(CWD, source, &self.0, name) {
            // It is on another file system: copy it beside the target, then rename.
            Err(Errno::XDEV) => {
                let beside = format!(".belay-{}.tmp", std::process::id());
                self.copy_in(source, &beside)
                    .and_then(|()| Ok(rustix::fs::renameat(&self.0, &beside, &self.0, name)?))
                    .inspect_err(|_| _ = self.remove_file(beside.as_bytes()))
            }
            renamed => Ok(renamed?),
        }
    }

    fn copy_in(&self, source: &Path, name: &str) -> io::Result<()> {
        let meta = source.symlink_metadata()?;
        if meta.is_symlink() {
            return Ok(rustix::fs::symlinkat(
                fs::read_link(source)?,
                &self.0,
                name,
            )?);
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut copy = File::from(rustix::fs::openat(&self.0, name, flags, Mode::RUSR)?);
        io::copy(&mut File::open(source)?, &mut copy)?;
        copy.set_permissions(meta.permissions())
    }
}

/// Whether a call failed because nothing is at its path, or a file or a link is in a folder's
/// place.
pub fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory) || is_link_error(error)
}

/// Whether a call failed because it would have had to follow a link.
pub fn is_link_error(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::LOOP)
}
