//! The stat cache: the hashes from earlier scans, so that an unchanged file is not read twice.

use std::borrow::Cow;
use std::collections::BTreeMap;

use belay_platform::FileStamp;
use belay_records::Digest;

use crate::snapshot::entry::Raw;
use crate::snapshot::side_by_side::gallop;
use crate::{GitId, RepoPath};

/// The row for the conversion settings. No file has this path.
const CONVERSIONS_KEY: &[u8] = b"/";

/// The hashes of files by path and stamp, for the files that git's index does not vouch for.
#[derive(Debug, Default)]
pub struct StatCache {
    /// The rows from earlier scans, sorted by path.
    earlier: Vec<CachedFile>,
    /// The position in `earlier` that the scan has reached.
    at: usize,
    /// The files that this scan has read.
    added: BTreeMap<RepoPath, (FileStamp, Raw)>,
    /// Digests of the conversion settings: those of the stored rows, and the current ones.
    conversions: [Option<Digest>; 2],
    /// The inner repository that is being scanned, ending in a slash. Paths are relative to it.
    pub(crate) folder: Vec<u8>,
}

#[derive(Debug)]
struct CachedFile {
    path: Vec<u8>,
    known: Option<(FileStamp, Raw)>,
    /// This scan has found the file with the same stamp.
    is_confirmed: bool,
}

impl StatCache {
    /// Loads one stored row. Call it in path order. A row that cannot be decoded is dropped, and
    /// its file read again.
    pub fn add_row(&mut self, path: &[u8], row: &[u8]) {
        match path {
            CONVERSIONS_KEY => {
                self.conversions[0] = <[u8; 32]>::try_from(row).ok().map(Digest::from)
            }
            // The caller keeps rows of its own under such keys.
            [b'/', ..] => {}
            _ => self.earlier.push(CachedFile {
                path: path.to_vec(),
                known: decode(row),
                is_confirmed: false,
            }),
        }
    }

    /// The cached hashes of `path`, if it still has the stamp it had when it was read. This is
    /// quickest for paths in order.
    pub(crate) fn recall(&mut self, path: &RepoPath, stamp: FileStamp) -> Option<Raw> {
        let path = &*self.key(path);
        if let Some((known, raw)) = self.added.get(path) {
            return (*known == stamp).then_some(*raw);
        }
        let is_before = |earlier: &CachedFile| &earlier.path[..] < path.as_bytes();
        let is_ahead = self.earlier[..self.at].last().is_none_or(is_before);
        self.at = gallop(&self.earlier, if is_ahead { self.at } else { 0 }, is_before);
        let earlier = self.earlier.get_mut(self.at)?;
        if earlier.path != path.as_bytes() {
            return None;
        }
        let (known, raw) = earlier.known?;
        (earlier.is_confirmed, self.at) = (known == stamp, self.at + 1);
        earlier.is_confirmed.then_some(raw)
    }

    pub(crate) fn remember(&mut self, path: RepoPath, stamp: FileStamp, raw: Raw) {
        self.added
            .insert(self.key(&path).into_owned(), (stamp, raw));
    }

    fn key<'a>(&self, path: &'a RepoPath) -> Cow<'a, RepoPath> {
        match self.folder.strip_suffix(b"/").and_then(RepoPath::new) {
            Some(folder) => Cow::Owned(folder.join(path)),
            None => Cow::Borrowed(path),
        }
    }

    /// Sets the current conversion settings, and drops the rows made under others. Call it before
    /// the first [`Self::recall`].
    pub(crate) fn set_conversions(&mut self, settings: Option<Digest>) {
        if !self.folder.is_empty() {
            return;
        }
        self.conversions[1] = settings;
        if self.conversions[0] != settings {
            for earlier in &mut self.earlier {
                earlier.known = None;
            }
        }
    }

    /// Turns the results of this scan into the cache for the next, without going through the store.
    pub(crate) fn into_next(self) -> Self {
        let confirmed = self
            .earlier
            .into_iter()
            .filter(|earlier| earlier.is_confirmed);
        let mut all = BTreeMap::from_iter(confirmed.map(|earlier| (earlier.path, earlier.known)));
        let added = self.added.into_iter();
        all.extend(added.map(|(path, known)| (path.as_bytes().to_vec(), Some(known))));
        let earlier = |(path, known)| CachedFile {
            path,
            known,
            is_confirmed: false,
        };
        Self {
            earlier: all.into_iter().map(earlier).collect(),
            ..Self::default()
        }
    }

    /// The rows to write, or with `None` to drop.
    pub fn changed_rows(&self) -> Vec<(&[u8], Option<Vec<u8>>)> {
        let is_gone = |earlier: &&CachedFile| {
            !earlier.is_confirmed && !self.added.contains_key(&earlier.path[..])
        };
        let gone = self.earlier.iter().filter(is_gone);
        let mut rows = Vec::from_iter(gone.map(|earlier| (&earlier.path[..], None)));
        let added = self.added.iter();
        rows.extend(added.map(|(path, known)| (path.as_bytes(), Some(encode(known)))));
        if let [stored, settings] = self.conversions
            && stored != settings
        {
            rows.push((
                CONVERSIONS_KEY,
                settings.map(|digest| digest.as_bytes().to_vec()),
            ));
        }
        rows
    }
}

/// Encodes a row. Unlike other rows it is binary, since each step reads one per uncommitted file.
fn encode((stamp, raw): &(FileStamp, Raw)) -> Vec<u8> {
    let mut row = stamp.to_bytes();
    row.extend(raw.digest.as_bytes());
    row.extend(raw.size.to_le_bytes());
    row.extend(raw.permissions.to_le_bytes());
    row.extend([raw.round_trips, raw.committed].map(u8::from));
    row.extend(raw.git_id.iter().flat_map(GitId::as_bytes));
    row.extend(crc32fast::hash(&row).to_le_bytes());
    row
}

fn decode(row: &[u8]) -> Option<(FileStamp, Raw)> {
    let (row, sum) = row.split_last_chunk()?;
    if crc32fast::hash(row) != u32::from_le_bytes(*sum) {
        return None;
    }
    let (stamp, mut row) = FileStamp::from_bytes(row)?;
    let digest = take(&mut row)?;
    let size = take(&mut row)?;
    let permissions = take(&mut row)?;
    let [round_trips, committed] = take(&mut row)?.map(|byte| byte != 0);
    let raw = Raw {
        digest: Digest::from(digest),
        size: u64::from_le_bytes(size),
        permissions: u32::from_le_bytes(permissions),
        git_id: gix::ObjectId::try_from(row).ok().map(GitId),
        round_trips,
        committed,
    };
    Some((stamp, raw))
}

/// Removes and returns the first `N` bytes.
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(size: u64, git_id: Option<&str>) -> (FileStamp, Raw) {
        let stamp = FileStamp {
            modified: -1,
            changed: 2,
            size,
            inode: 4,
            mode: 0o100_644,
        };
        let raw = Raw {
            digest: Digest::of(b"content"),
            size,
            permissions: 0o644,
            git_id: git_id.map(|id| id.parse().unwrap()),
            round_trips: true,
            committed: false,
        };
        (stamp, raw)
    }

    #[test]
    fn a_row_reads_back_and_none_with_a_changed_byte_does() {
        for id in [None, Some("1".repeat(40)), Some("2".repeat(64))] {
            let known = known(3, id.as_deref());
            let row = encode(&known);
            assert_eq!(decode(&row), Some(known));
            for at in 0..row.len() {
                let mut changed = row.clone();
                changed[at] ^= 4;
                assert_eq!((decode(&changed), decode(&row[..at])), (None, None));
            }
        }
    }

    #[test]
    fn only_what_a_scan_did_not_find_again_is_written() {
        let mut stat_cache = StatCache::default();
        let path = |name| RepoPath::new(name).unwrap();
        let [(stamp, raw), (other, new)] = [known(1, None), known(2, None)];
        for name in ["edited", "gone", "same", "too"] {
            stat_cache.add_row(name.as_bytes(), &encode(&(stamp, raw)));
        }
        assert_eq!(stat_cache.recall(&path("too"), stamp), Some(raw));
        assert_eq!(stat_cache.recall(&path("edited"), other), None);
        assert_eq!(stat_cache.recall(&path("new"), stamp), None);
        assert_eq!(stat_cache.recall(&path("same"), stamp), Some(raw));
        stat_cache.remember(path("edited"), other, new);
        let edited = (&b"edited"[..], Some(encode(&(other, new))));
        assert_eq!(stat_cache.changed_rows(), [(&b"gone"[..], None), edited]);

        let mut next = stat_cache.into_next();
        let stamps = [("edited", other), ("gone", stamp), ("same", stamp)];
        let found = stamps.map(|(name, stamp)| next.recall(&path(name), stamp));
        assert_eq!(found, [Some(new), None, Some(raw)]);
    }
}
