//! A file's metadata, and when it can stand for its content.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::fs::Stat;

const NANOS: i128 = 1_000_000_000;
/// File times tick more slowly than the clock: two writes within one tick look like one.
const TICK: Duration = Duration::from_millis(20);
const WHOLE_SECOND_TICK: Duration = Duration::from_secs(2);

/// The type of an entry in a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    File,
    Link,
    Folder,
    /// A pipe, a socket or a device.
    Special,
    /// Some file systems give no type when they list a folder.
    Unknown,
}

impl FileType {
    /// The type that the `mode` of a [`FileStamp`] gives.
    pub fn of_mode(mode: u32) -> Self {
        Self::of(rustix::fs::FileType::from_raw_mode(mode as _))
    }

    pub(crate) fn of(system: rustix::fs::FileType) -> Self {
        use rustix::fs::FileType as System;
        match system {
            System::RegularFile => Self::File,
            System::Symlink => Self::Link,
            System::Directory => Self::Folder,
            System::Unknown => Self::Unknown,
            _ => Self::Special,
        }
    }
}

/// A file's metadata, with times in nanoseconds since 1970. Any write changes it, since no program
/// can set `changed`, the ctime.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    pub modified: i128,
    pub changed: i128,
    pub size: u64,
    pub inode: u64,
    pub mode: u32,
}

impl FileStamp {
    pub fn of(meta: &Metadata) -> Self {
        Self {
            modified: i128::from(meta.mtime()) * NANOS + i128::from(meta.mtime_nsec()),
            changed: i128::from(meta.ctime()) * NANOS + i128::from(meta.ctime_nsec()),
            size: meta.size(),
            inode: meta.ino(),
            mode: meta.mode(),
        }
    }

    #[allow(clippy::unnecessary_cast, reason = "the field types vary by system")]
    pub(crate) fn of_stat(stat: &Stat) -> Self {
        Self {
            modified: stat.st_mtime as i128 * NANOS + stat.st_mtime_nsec as i128,
            changed: stat.st_ctime as i128 * NANOS + stat.st_ctime_nsec as i128,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            mode: stat.st_mode as u32,
        }
    }

    pub fn file_type(&self) -> FileType {
        FileType::of_mode(self.mode)
    }

    pub fn is_folder(&self) -> bool {
        self.file_type() == FileType::Folder
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    /// Whether every write after `time`, in the unit of a stamp, must give a different stamp.
    pub fn is_settled_by(&self, time: i128) -> bool {
        let has_fractions = self.changed % NANOS != 0;
        let tick = if has_fractions {
            TICK
        } else {
            WHOLE_SECOND_TICK
        };
        self.modified.max(self.changed) + tick.as_nanos().cast_signed() < time
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let times = [self.modified, self.changed].map(i128::to_le_bytes);
        let numbers = [self.size, self.inode].map(u64::to_le_bytes);
        [
            times.as_flattened(),
            numbers.as_flattened(),
            &self.mode.to_le_bytes(),
        ]
        .concat()
    }

    /// Reads what [`Self::to_bytes`] wrote, and returns the bytes after it too.
    pub fn from_bytes(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (modified, rest) = bytes.split_first_chunk()?;
        let (changed, rest) = rest.split_first_chunk()?;
        let (size, rest) = rest.split_first_chunk()?;
        let (inode, rest) = rest.split_first_chunk()?;
        let (mode, rest) = rest.split_first_chunk()?;
        let stamp = Self {
            modified: i128::from_le_bytes(*modified),
            changed: i128::from_le_bytes(*changed),
            size: u64::from_le_bytes(*size),
            inode: u64::from_le_bytes(*inode),
            mode: u32::from_le_bytes(*mode),
        };
        Some((stamp, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed_at(changed: i128) -> FileStamp {
        FileStamp {
            modified: 0,
            changed,
            size: 1,
            inode: 1,
            mode: 0o100644,
        }
    }

    #[test]
    fn a_stamp_is_trusted_only_a_full_tick_after_the_last_write() {
        let fine = changed_at(5 * NANOS + 1);
        assert!(!fine.is_settled_by(fine.changed + 1_000_000));
        assert!(fine.is_settled_by(fine.changed + NANOS / 10));

        let coarse = changed_at(5 * NANOS);
        assert!(!coarse.is_settled_by(6 * NANOS));
        assert!(coarse.is_settled_by(8 * NANOS));
    }
}
