//! A text as a list of lines, each known by a hash that leaves out white space.

use std::ops::Range;

use belay_worktree::{FileText, Objects, RepoPath, Snapshot};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;

/// The lines of a larger file are not followed. A diff of data that repeats itself takes a time
/// that grows with the square of its lines.
pub const SIZE_LIMIT: usize = 4 << 20;
pub const LINE_LIMIT: usize = 20_000;
const WEIGHT_BITS: u32 = 6;
const MOST_WEIGHT: u64 = (1 << WEIGHT_BITS) - 1;

/// The hash of a line without its white space, with the line's weight in the lowest bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LineKey(pub u64);

impl LineKey {
    pub const BLANK: Self = Self(0);
    /// Stands for the lines that an excerpt leaves out. It has no weight, and equals no line.
    pub const GAP: Self = Self(!MOST_WEIGHT);

    fn of(squeezed: &[u8]) -> Self {
        if squeezed.is_empty() {
            return Self::BLANK;
        }
        let letters = squeezed
            .iter()
            .filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
        Self(xxh3_64(squeezed) << WEIGHT_BITS | MOST_WEIGHT.min(letters.count() as u64))
    }

    /// How many letters and digits the line has. The more, the less likely two are equal by chance.
    pub fn weight(self) -> u32 {
        (self.0 & MOST_WEIGHT) as u32
    }
}

pub(crate) fn weight_of(keys: &[LineKey]) -> u32 {
    keys.iter().map(|key| key.weight()).sum()
}

/// The lines of one version of a file.
#[derive(Debug, Clone, Default)]
pub struct Text {
    bytes: Vec<u8>,
    lines: Vec<Range<usize>>,
    pub(crate) keys: Vec<LineKey>,
}

impl Text {
    /// `None` if the text is over the limits.
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        if bytes.len() > SIZE_LIMIT
            || bytes
                .split_inclusive(|byte| *byte == b'\n')
                .nth(LINE_LIMIT)
                .is_some()
        {
            return None;
        }
        const BOM: &[u8] = b"\xef\xbb\xbf";
        let mut text = Self::default();
        let mut start = if bytes.starts_with(BOM) { BOM.len() } else { 0 };
        let mut squeezed = Vec::new();
        for line in bytes[start..].split_inclusive(|byte| *byte == b'\n') {
            squeezed.clear();
            squeezed.extend(line.iter().filter(|byte| !byte.is_ascii_whitespace()));
            text.keys.push(LineKey::of(&squeezed));
            text.lines.push(start..start + line.trim_ascii_end().len());
            start += line.len();
        }
        Some(Self { bytes, ..text })
    }

    /// The file at `path`, which is empty if there is none. `None` if its lines cannot be known.
    pub(crate) fn at(
        objects: &Objects<'_>,
        snapshot: &Snapshot,
        path: &RepoPath,
    ) -> Result<Option<Self>> {
        Ok(match objects.file_text(snapshot, path, SIZE_LIMIT)? {
            FileText::Text(bytes) => Self::new(bytes),
            FileText::Absent => Some(Self::default()),
            FileText::Binary | FileText::TooLarge | FileText::Missing | FileText::NoFile => None,
        })
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The line at `index`, without the white space at its end.
    pub fn line(&self, index: usize) -> &[u8] {
        &self.bytes[self.lines[index].clone()]
    }

    /// Whether the text has these lines in a row.
    pub(crate) fn contains(&self, keys: &[LineKey]) -> bool {
        self.keys
            .windows(keys.len().max(1))
            .any(|window| window == keys)
    }
}
