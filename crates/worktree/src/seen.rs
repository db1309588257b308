//! What earlier scans learnt, so that an unchanged file is not read twice.

use std::fmt;
use std::time::{Duration, SystemTime};

use belay_records::Digest;
use bstr::ByteSlice;
use rustix::fs::{FileType, Stat};

use crate::RepoPath;
use crate::entry::{Raw, parse_next, words};
use crate::side_by_side::side_by_side;

const NANOS: i128 = 1_000_000_000;
/// File times tick more slowly than the clock: two writes within one tick look like one.
const TICK: Duration = Duration::from_millis(20);
const WHOLE_SECOND_TICK: Duration = Duration::from_secs(2);
/// The row for git's index. No file has this path.
const INDEX_KEY: &[u8] = b"";
/// The row for the conversion settings. No file has this path either.
const CONVERSIONS_KEY: &[u8] = b"/";

/// A file's metadata. Any write changes it, since no program can set `changed`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub modified: i128,
    pub changed: i128,
    pub size: u64,
    pub inode: u64,
    pub mode: u32,
}

impl Stamp {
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

    fn decode<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        Some(Self {
            modified: parse_next(words)?,
            changed: parse_next(words)?,
            size: parse_next(words)?,
            inode: parse_next(words)?,
            mode: parse_next(words)?,
        })
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (modified, changed) = (self.modified, self.changed);
        let (size, inode, mode) = (self.size, self.inode, self.mode);
        write!(f, "{modified} {changed} {size} {inode} {mode}")
    }
}

/// The clock, in the unit of a [`Stamp`].
pub(crate) fn now() -> i128 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_nanos().cast_signed()
}

/// The content behind the stamps that git's index does not vouch for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Seen {
    /// In the order of their paths.
    pub(crate) files: Vec<(RepoPath, (Stamp, Raw))>,
    /// The index file whose checksum was last found to be right.
    pub(crate) index: Option<Stamp>,
    /// The settings under which the blobs of `files` were worked out.
    pub(crate) conversions: Option<Digest>,
}

impl Seen {
    /// The content of `path`, if it still has the stamp it had when it was read.
    pub(crate) fn content(&self, path: &RepoPath, stamp: Stamp) -> Option<Raw> {
        let (_, (known, raw)) = &self.files[self.position(path).ok()?];
        (*known == stamp).then_some(*raw)
    }

    fn position(&self, path: &RepoPath) -> Result<usize, usize> {
        match self.files.last() {
            Some((last, _)) if last < path => Err(self.files.len()),
            _ => self.files.binary_search_by(|(known, _)| known.cmp(path)),
        }
    }

    pub(crate) fn remember(&mut self, path: RepoPath, stamp: Stamp, raw: Raw) {
        match self.position(&path) {
            Ok(at) => self.files[at].1 = (stamp, raw),
            Err(at) => self.files.insert(at, (path, (stamp, raw))),
        }
    }

    /// A row that cannot be read is dropped, and its file is read again.
    pub fn add_row(&mut self, path: &[u8], row: &[u8]) {
        let mut words = words(row.to_str().unwrap_or_default());
        if path == CONVERSIONS_KEY {
            self.conversions = parse_next(&mut words);
        } else if path == INDEX_KEY {
            self.index = Stamp::decode(&mut words);
        } else if let (Some(path), Some(stamp), Some(raw)) = (
            RepoPath::new(path),
            Stamp::decode(&mut words),
            Raw::decode(&mut words),
        ) {
            self.remember(path, stamp, raw);
        }
    }

    /// The rows to write, or with `None` to drop, to get from `previous` to this.
    pub fn rows_since<'a>(&'a self, previous: &'a Self) -> Vec<(&'a [u8], Option<String>)> {
        let [old, new] =
            [previous, self].map(|seen| seen.files.iter().map(|(path, known)| (path, known)));
        let changed = side_by_side(old, new).filter(|(_, old, new)| old != new);
        let mut rows = Vec::from_iter(changed.map(|(path, _, known)| {
            (
                path.as_bytes(),
                known.map(|(stamp, raw)| format!("{stamp} {raw}")),
            )
        }));
        if self.index != previous.index {
            rows.push((INDEX_KEY, self.index.map(|stamp| stamp.to_string())));
        }
        if self.conversions != previous.conversions {
            rows.push((
                CONVERSIONS_KEY,
                self.conversions.map(|digest| digest.to_string()),
            ));
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed_at(changed: i128) -> Stamp {
        Stamp {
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
