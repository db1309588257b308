//! Reading the entries of git's trees.

use gix::objs::tree;

use crate::{Entry, Error, GitId, RepoPath, Result};

/// Validates a path from git's index or a tree, which a crafted repository could make unsafe.
pub(crate) fn tracked_path(bytes: impl Into<Vec<u8>>) -> Result<RepoPath> {
    let unsafe_path =
        |bytes| Error::Repository(format!("it tracks {:?}", bstr::BString::new(bytes)));
    RepoPath::checked(bytes.into()).map_err(unsafe_path)
}

pub(crate) fn leaf(entry: Option<&tree::Entry>) -> Entry {
    entry.map_or(Entry::Absent, |entry| {
        Entry::from_git(entry.mode.kind(), GitId(entry.oid))
    })
}

pub(crate) fn subtree(entry: Option<&tree::Entry>) -> Option<GitId> {
    let folder = entry.filter(|entry| entry.mode.is_tree());
    folder.map(|entry| GitId(entry.oid))
}
