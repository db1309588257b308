//! One path that differs between two snapshots.

use belay_records::codes;

use crate::{Entry, RepoPath};

/// One path at which two snapshots differ.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: RepoPath,
    pub before: Entry,
    pub after: Entry,
}

codes! {
    /// What a [`Change`] does to its path.
    pub enum ChangeKind: "kind of change" {
        Added = "added",
        Modified = "modified",
        Deleted = "deleted",
        Skipped = "skipped",
    }
}

impl Change {
    pub fn kind(&self) -> ChangeKind {
        match (&self.before, &self.after) {
            (_, Entry::Skipped(_)) => ChangeKind::Skipped,
            (Entry::Absent, _) => ChangeKind::Added,
            (_, Entry::Absent) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        }
    }
}
