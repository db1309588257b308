//! Noticing edits to the main worktree while an author works in a worktree of its own.

use belay_history::repo::Repo;
use belay_history::{open, scan};
use belay_worktree::Snapshot;

/// How many of the files are named.
const NAMED: usize = 20;

/// The main worktree as it was when a job began. An author has no sandbox, and may go there by
/// mistake. A worktree that cannot be read is not watched, since that is no reason to fail the job.
pub(super) struct OutsideEdits {
    main: Repo,
    before: Snapshot,
}

impl OutsideEdits {
    pub fn watch(task: &Repo) -> Option<Self> {
        let main = open::sibling(task, "", None).ok()??;
        let before = scan::read_only(&main, None).ok()?.snapshot;
        Some(Self { main, before })
    }

    /// The files that have changed since, if any. What a commit or a checkout brought is left out.
    pub fn paths(self) -> Option<Vec<String>> {
        let after = scan::read_only(&self.main, None).ok()?.snapshot;
        let uncommitted =
            std::collections::BTreeSet::from_iter(after.uncommitted().map(|(path, _)| path));
        let changes = self.main.objects().compare(&self.before, &after).ok()?;
        let edits = changes.iter().filter(|change| {
            self.before.commit == after.commit || uncommitted.contains(&change.path)
        });
        let paths = Vec::from_iter(edits.take(NAMED).map(|change| change.path.to_string()));
        (!paths.is_empty()).then_some(paths)
    }
}
