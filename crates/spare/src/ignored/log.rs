//! The log of a worktree's ignored files: which version of each was found when.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::ops::RangeBounds;
use std::path::Path;

use belay_platform::{Durability, Readers};
use belay_records::Digest;
use belay_worktree::RepoPath;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::repo_path;
use crate::{Error, Result, StoredPath};

/// What was at an ignored path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Version {
    Absent,
    /// A file or a link. `mode` has its type and its permissions.
    Kept {
        digest: Digest,
        size: u64,
        mode: u32,
    },
    /// A file that is too large, or a folder with too many files.
    NotKept {
        size: u64,
    },
    /// A folder of dependencies, build output or caches.
    Generated,
}

impl Version {
    pub fn digest(self) -> Option<Digest> {
        match self {
            Self::Kept { digest, .. } => Some(digest),
            _ => None,
        }
    }
}

/// One line of a log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    /// The time of the scan, which is also that of its step.
    pub at: Timestamp,
    pub path: StoredPath,
    pub version: Version,
    /// True if the change belongs to that step, so that undoing the step reverses it.
    pub in_step: bool,
    /// True if the file only grew, as a log does.
    pub appended: bool,
}

/// The versions of a worktree's ignored files, oldest first.
#[derive(Debug, Default)]
pub struct Log(Vec<Record>);

impl Log {
    /// Reads a log, and skips its damaged lines.
    pub(super) fn read(file: &Path) -> Self {
        let bytes = fs::read(file).unwrap_or_default();
        Self(
            bytes
                .split(|&byte| byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok())
                .collect(),
        )
    }

    pub(super) fn append(file: &Path, records: &[Record]) -> Result<()> {
        let append = || {
            belay_platform::create_private_dir(&file.with_file_name(""))?;
            File::options()
                .create(true)
                .append(true)
                .open(file)?
                .write_all(&lines(records)?)
        };
        append().map_err(Error::at(file))
    }

    pub(super) fn write(&self, file: &Path) -> Result<()> {
        let write = || {
            belay_platform::write_file(file, &lines(&self.0)?, Readers::Owner, Durability::Synced)
        };
        write().map_err(Error::at(file))
    }

    pub(super) fn joined(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self.0.sort_by(|a, b| (a.at, &a.path).cmp(&(b.at, &b.path)));
        self.0.dedup();
        self
    }

    /// The log without the versions that were replaced or deleted before `horizon`.
    pub(super) fn since(self, horizon: Timestamp) -> Self {
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.0.into_iter().partition(|record| record.at < horizon);
        let last = BTreeMap::from_iter(
            earlier
                .into_iter()
                .map(|record| (record.path.clone(), record)),
        );
        let present = last
            .into_values()
            .filter(|record| record.version != Version::Absent);
        Self(present.chain(later).collect())
    }

    pub(super) fn digests(&self) -> impl Iterator<Item = Digest> {
        self.0.iter().filter_map(|record| record.version.digest())
    }

    fn records(&self) -> impl Iterator<Item = (RepoPath, &Record)> {
        self.0
            .iter()
            .filter_map(|record| Some((repo_path(&record.path)?, record)))
    }

    /// The latest version of each path.
    pub fn latest(&self) -> BTreeMap<RepoPath, Version> {
        self.records()
            .map(|(path, record)| (path, record.version))
            .collect()
    }

    /// The version of each path at a step that was taken at `time`. A file that was first found
    /// before the `next` step counts too, since its creation makes no step.
    pub fn at_step(&self, time: Timestamp, next: Option<Timestamp>) -> BTreeMap<RepoPath, Version> {
        let mut versions = BTreeMap::new();
        for (path, record) in self.records() {
            let version = versions.entry(path).or_insert(Version::Absent);
            if record.at <= time
                || *version == Version::Absent && next.is_none_or(|next| record.at < next)
            {
                *version = record.version;
            }
        }
        versions
    }

    /// Whether the file at `path` has only grown since `time`.
    pub fn has_only_grown(&self, path: &RepoPath, time: Timestamp) -> bool {
        let mut later = self
            .0
            .iter()
            .filter(|record| record.at > time && *record.path == *path.as_path())
            .peekable();
        later.peek().is_some() && later.all(|record| record.appended)
    }

    /// What the steps taken within `times` changed: each path with its versions before and after.
    pub fn changes(
        &self,
        times: impl RangeBounds<Timestamp>,
    ) -> BTreeMap<RepoPath, (Version, Version)> {
        let mut versions = BTreeMap::new();
        let mut changes = BTreeMap::new();
        for (path, record) in self.records() {
            let before = versions
                .insert(path.clone(), record.version)
                .unwrap_or(Version::Absent);
            if record.in_step && times.contains(&record.at) {
                changes.entry(path).or_insert((before, before)).1 = record.version;
            }
        }
        changes
    }
}

/// Each line feed comes first, to end a line that a full disk cut short.
fn lines(records: &[Record]) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for record in records {
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, record)?;
    }
    Ok(bytes)
}
