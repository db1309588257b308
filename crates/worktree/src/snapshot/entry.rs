//! What a snapshot holds at one path.

use std::fmt;

use belay_platform::FileType;
use belay_records::{Digest, codes};
use gix::objs::tree::EntryKind;

use crate::GitId;

/// The state of one path in a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Absent,
    File(File),
    /// A submodule. `dirty` means that it has uncommitted changes.
    Submodule {
        commit: GitId,
        dirty: bool,
        /// The listing of those changes. A step from release 0.1.0 has none.
        listing: Option<Digest>,
    },
    /// A repository in an untracked folder, with the listing of its commit and its changes.
    Repository {
        listing: Digest,
    },
    /// Something was there, and its content is unknown.
    Skipped(SkipReason),
}

/// A captured file or symbolic link: its mode, and where its content is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct File {
    pub(crate) mode: Mode,
    pub(crate) content: Content,
}

codes! {
    /// A file's mode, as git spells it.
    pub enum Mode: "file mode" {
        Regular = "100644",
        Executable = "100755",
        Link = "120000",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    /// What a checkout of this blob would write.
    Git(GitId),
    Raw(Raw),
}

/// Bytes as they were on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Raw {
    pub digest: Digest,
    pub size: u64,
    pub permissions: u32,
    /// The blob that `git add` would make of these bytes, where that is known.
    pub git_id: Option<GitId>,
    /// A checkout of `git_id` writes these very bytes.
    pub round_trips: bool,
    /// Git calls the file unchanged; it is held only because it does not round-trip.
    pub committed: bool,
}

codes! {
    /// Why the content at a path was not captured.
    pub enum SkipReason: "skip reason" {
        TooLarge = "too_large",
        Unreadable = "unreadable",
        SpecialFile = "special_file",
        NestedRepository = "nested_repository",
        Ignored = "ignored",
        DirtySubmodule = "dirty_submodule", Bulk = "bulk",
    }
}

impl SkipReason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::TooLarge => "too large; see limits.untracked_file_mib",
            Self::Bulk => "too much that is new; see limits.new_files",
            Self::Unreadable => "unreadable",
            Self::SpecialFile => "a socket, pipe or device",
            Self::NestedRepository => "a nested repository",
            Self::Ignored => "ignored and no longer tracked",
            Self::DirtySubmodule => "uncommitted changes inside a submodule",
        }
    }
}

impl Content {
    pub(crate) fn git_id(&self) -> Option<GitId> {
        match self {
            Self::Git(id) => Some(*id),
            Self::Raw(raw) => raw.git_id,
        }
    }

    pub(crate) fn same_bytes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Git(a), Self::Git(b)) => a == b,
            (Self::Raw(a), Self::Raw(b)) => a.digest == b.digest,
            (Self::Git(id), Self::Raw(raw)) | (Self::Raw(raw), Self::Git(id)) => {
                raw.round_trips && raw.git_id == Some(*id)
            }
        }
    }
}

impl File {
    pub fn is_link(&self) -> bool {
        self.mode == Mode::Link
    }
}

impl Entry {
    /// A file or link that no repository holds, with the blob that has its bytes.
    pub fn stored(digest: Digest, size: u64, stamp_mode: u32) -> Self {
        let mode = match FileType::of_mode(stamp_mode) {
            FileType::Link => Mode::Link,
            _ if stamp_mode & 0o100 != 0 => Mode::Executable,
            _ => Mode::Regular,
        };
        let content = Content::Raw(Raw {
            digest,
            size,
            permissions: stamp_mode & 0o777,
            git_id: None,
            round_trips: false,
            committed: false,
        });
        Self::File(File { mode, content })
    }

    /// Whether this is a submodule or a nested repository.
    pub fn is_repository(&self) -> bool {
        matches!(
            self,
            Self::Submodule { .. }
                | Self::Repository { .. }
                | Self::Skipped(SkipReason::NestedRepository)
        )
    }

    /// The blob that lists what is inside a submodule or a nested repository.
    pub(crate) fn listing(&self) -> Option<Digest> {
        match self {
            Self::Submodule { listing, .. } => *listing,
            Self::Repository { listing } => Some(*listing),
            _ => None,
        }
    }

    /// An entry of a git tree or index. A folder is no entry.
    pub(crate) fn from_git(kind: EntryKind, id: GitId) -> Self {
        let mode = match kind {
            EntryKind::Tree => return Self::Absent,
            EntryKind::Commit => {
                return Self::Submodule {
                    commit: id,
                    dirty: false,
                    listing: None,
                };
            }
            EntryKind::Blob => Mode::Regular,
            EntryKind::BlobExecutable => Mode::Executable,
            EntryKind::Link => Mode::Link,
        };
        let content = Content::Git(id);
        Self::File(File { mode, content })
    }

    /// What `git add` would put in a tree, where that is known.
    pub(crate) fn to_git(self) -> Option<(EntryKind, GitId)> {
        match self {
            Self::Absent | Self::Skipped(_) | Self::Repository { .. } => None,
            Self::Submodule { commit, .. } => Some((EntryKind::Commit, commit)),
            Self::File(File { mode, content }) => {
                let kind = match mode {
                    Mode::Regular => EntryKind::Blob,
                    Mode::Executable => EntryKind::BlobExecutable,
                    Mode::Link => EntryKind::Link,
                };
                Some((kind, content.git_id()?))
            }
        }
    }

    /// A key for the mode and content that is the same before and after they are committed.
    pub fn identity(self) -> String {
        match (self.to_git(), self) {
            (None, _) | (_, Self::Submodule { .. }) => self.encode(),
            (Some((kind, id)), _) => format!("{} {id}", kind.as_octal_str()),
        }
    }

    /// The blob that holds its bytes, unless git does.
    pub fn blob(&self) -> Option<Digest> {
        self.raw().map(|raw| raw.digest)
    }

    pub(crate) fn raw(&self) -> Option<&Raw> {
        match self {
            Self::File(File {
                content: Content::Raw(raw),
                ..
            }) => Some(raw),
            _ => None,
        }
    }

    /// Whether both mean the same bytes and mode on disk.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) => a.mode == b.mode && a.content.same_bytes(&b.content),
            _ => self == other,
        }
    }

    /// Whether committing either would give the same tree entry.
    pub fn is_same_to_git(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) if a.content.git_id().is_some() => {
                a.mode == b.mode && a.content.git_id() == b.content.git_id()
            }
            _ => self.is_same(other),
        }
    }

    /// Whether `git status` would list this entry of a snapshot's overlay.
    pub(crate) fn is_uncommitted(&self) -> bool {
        match self {
            Self::Skipped(SkipReason::SpecialFile) => false,
            _ => self.raw().is_none_or(|raw| !raw.committed),
        }
    }

    /// The stored form; `docs/storage.md` describes it.
    pub(crate) fn encode(&self) -> String {
        match self {
            Self::Absent => "absent".to_owned(),
            Self::Skipped(reason) => format!("skipped {reason}"),
            Self::Submodule {
                commit,
                dirty,
                listing: None,
            } => format!("submodule {commit} {dirty}"),
            Self::Submodule {
                commit,
                dirty,
                listing: Some(listing),
            } => format!("submodule {commit} {dirty} {listing}"),
            Self::Repository { listing } => format!("repository {listing}"),
            Self::File(File { mode, content }) => match content {
                Content::Git(id) => format!("git {mode} {id}"),
                Content::Raw(raw) => format!("raw {mode} {raw}"),
            },
        }
    }

    pub(crate) fn decode(text: &str) -> Option<Self> {
        let mut words = words(text);
        Some(match words.next()? {
            "absent" => Self::Absent,
            "skipped" => Self::Skipped(parse_next(&mut words)?),
            "submodule" => Self::Submodule {
                commit: parse_next(&mut words)?,
                dirty: parse_next(&mut words)?,
                listing: parse_next(&mut words),
            },
            "repository" => Self::Repository {
                listing: parse_next(&mut words)?,
            },
            "git" => Self::File(File {
                mode: parse_next(&mut words)?,
                content: Content::Git(parse_next(&mut words)?),
            }),
            "raw" => Self::File(File {
                mode: parse_next(&mut words)?,
                content: Content::Raw(Raw::decode(&mut words)?),
            }),
            _ => return None,
        })
    }
}

impl Raw {
    fn decode<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        Some(Self {
            digest: parse_next(words)?,
            size: parse_next(words)?,
            permissions: u32::from_str_radix(words.next()?, 8).ok()? & 0o777,
            git_id: match words.next()? {
                "-" => None,
                id => Some(id.parse().ok()?),
            },
            round_trips: parse_next(words)?,
            committed: parse_next(words)?,
        })
    }
}

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {:o} ", self.digest, self.size, self.permissions)?;
        match self.git_id {
            Some(id) => write!(f, "{id}")?,
            None => f.write_str("-")?,
        }
        write!(f, " {} {}", self.round_trips, self.committed)
    }
}

/// Splits an encoded entry. It is quicker than `split(' ')`, which prepares a search for each word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_ascii_whitespace()
}

fn parse_next<'a, T: std::str::FromStr>(words: &mut impl Iterator<Item = &'a str>) -> Option<T> {
    words.next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_stored_form_reads_back_unchanged() {
        let id = "1".repeat(40);
        let digest = "2".repeat(64);
        for text in [
            "absent".to_owned(),
            "skipped too_large".to_owned(),
            format!("submodule {id} true"),
            format!("git 120000 {id}"),
            format!("raw 100755 {digest} 12 750 {id} true false"),
            format!("raw 100644 {digest} 0 600 - false true"),
        ] {
            assert_eq!(Entry::decode(&text).unwrap().encode(), text);
        }
        assert_eq!(Entry::decode("raw 100644"), None);
    }

    #[test]
    fn fuzz() {
        let id = "1".repeat(40);
        let digest = "2".repeat(64);
        let samples = [
            format!("submodule {id} true"),
            format!("git 120000 {id}"),
            format!("raw 100755 {digest} 12 750 {id} true false"),
        ];
        belay_fuzz::fuzz_text(5000, &samples, |text| {
            let entry = Entry::decode(text);
            assert_eq!(
                entry.and_then(|entry| Entry::decode(&entry.encode())),
                entry
            );
            entry.is_some()
        });
    }
}
