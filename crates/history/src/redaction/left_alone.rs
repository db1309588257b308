//! The versions of files that were recorded while git was told to leave them alone. Git keeps no
//! history of `skip-worktree`, so they are remembered here for after the mark is cleared.

use std::collections::BTreeSet;

use belay_platform::Durability;
use belay_records::Digest;
use belay_worktree::{Scan, Worktree};

use crate::Result;
use crate::state_file::StateFile;

/// Remembers the versions of such files in `scan`. Call it before the scan is stored as a step.
pub(crate) fn note_left_alone(worktree: &Worktree, scan: &Scan) -> Result<()> {
    let changes = scan.left_alone_changes();
    let mut versions: BTreeSet<_> = changes.filter_map(|change| change.after.blob()).collect();
    if versions.is_empty() {
        return Ok(());
    }
    versions.append(&mut left_alone_versions(worktree)?);
    file(worktree)?.write(&versions, Durability::Synced)
}

/// The digests of all file versions that were recorded while git was told to leave them alone.
pub fn left_alone_versions(worktree: &Worktree) -> Result<BTreeSet<Digest>> {
    Ok(file(worktree)?.read().unwrap_or_default())
}

fn file(worktree: &Worktree) -> Result<StateFile> {
    StateFile::shared(worktree, "left-alone", Digest::of(b""))
}
