//! A file's metadata, and when it can stand for its content.

use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};

const NANOS: i128 = 1_000_000_000;
/// File times tick more slowly than the clock: two writes within one tick look like one.
const TICK: Duration = Duration::from_millis(20);
const WHOLE_SECOND_TICK: Duration = Duration::from_secs(2);

/// A file's metadata. Any write changes it, since no program can set `changed`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileStamp {
    pub modified: i128,
    pub changed: i128,
    pub size: u64,
    pub inode: u64,
    pub mode: u32,
}

impl FileStamp {
    #[allow(clippy::unnecessary_cast, reason = "the field types vary by system")]
    pub fn of(stat: &Stat) -> Self {
        Self {
            modified: stat.st_mtime as i128 * NANOS + stat.st_mtime_nsec as i128,
            changed: stat.st_ctime as i128 * NANOS + stat.st_ctime_nsec as i128,
            size: stat.st_size as u64,
            inode: stat.st_ino as u64,
            mode: stat.st_mode as u32,
        }
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn is_folder(&self) -> bool {
        self.file_type() == FileType::Directory
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }

    /// Whether every write after the moment `looked` must give a different stamp.
    pub fn is_settled_by(&self, looked: i128) -> bool {
        let has_fractions = self.changed % NANOS != 0;
        let tick = if has_fractions {
            TICK
        } else {
            WHOLE_SECOND_TICK
        };
        self.modified.max(self.changed) + tick.as_nanos().cast_signed() < looked
    }

    /// Whether git's index recorded this very stamp. It keeps 32 bits of each number.
    pub fn matches(&self, recorded: &gix::index::entry::Stat) -> bool {
        let nanos = |time: gix::index::entry::stat::Time| {
            i128::from(time.secs) * NANOS + i128::from(time.nsecs)
        };
        self.modified == nanos(recorded.mtime)
            && self.changed == nanos(recorded.ctime)
            && self.size as u32 == recorded.size
            && self.inode as u32 == recorded.ino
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

    pub fn take_from(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self {
            modified: i128::from_le_bytes(take(bytes)?),
            changed: i128::from_le_bytes(take(bytes)?),
            size: u64::from_le_bytes(take(bytes)?),
            inode: u64::from_le_bytes(take(bytes)?),
            mode: u32::from_le_bytes(take(bytes)?),
        })
    }
}

/// Cuts off the first bytes.
pub(crate) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

/// The clock, in the unit of a [`FileStamp`].
pub(crate) fn now() -> i128 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_nanos().cast_signed()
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
