//! Keeping hard links together in a restore, where that is possible.
//!
//! A restore puts a new file in the old one's place, so any other name keeps the old file. Writing
//! in place instead could change files outside the worktree, such as a package manager's cache.

use std::collections::HashMap;

use belay_platform::FileMetadata;

use crate::{Change, Entry, Objects, RepoPath};

#[derive(Default)]
pub(crate) struct HardLinks {
    /// By position in the plan: the earlier change whose new file this one shares.
    pub shared: HashMap<usize, usize>,
    /// The paths that will no longer be linked to some other name of their file.
    pub cut: Vec<RepoPath>,
}

impl HardLinks {
    /// Finds the hard links among `changes`. Names of one file that are all to get the same content
    /// stay one file.
    pub fn among(objects: &Objects<'_>, changes: &[Change]) -> Self {
        let worktree = objects.worktree;
        // New files that must be copied from another file system arrive one by one.
        let staging_device = worktree.store_dir.metadata().map(|meta| meta.device()).ok();
        let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, change) in changes.iter().enumerate() {
            if let (Entry::File(_), Entry::File(_)) = (change.before, change.after)
                && let Ok(meta) = worktree.root.join(change.path.as_path()).symlink_metadata()
                && meta.link_count() > 1
            {
                let file = (meta.device(), meta.inode(), meta.link_count());
                let group = groups.entry((file, change.after.identity()));
                group.or_default().push(position);
            }
        }
        let mut links = Self::default();
        for (((device, _, names), _), group) in groups {
            let can_link = staging_device == Some(device);
            if can_link && let [first, rest @ ..] = &group[..] {
                links
                    .shared
                    .extend(rest.iter().map(|other| (*other, *first)));
            }
            if !can_link || (group.len() as u64) < names {
                let paths = group.iter().map(|position| changes[*position].path.clone());
                links.cut.extend(paths);
            }
        }
        links.cut.sort();
        links
    }
}

impl Objects<'_> {
    /// The files among `changes` whose hard link to another name the restore will break.
    pub fn broken_hard_links(&self, changes: &[Change]) -> Vec<RepoPath> {
        HardLinks::among(self, changes).cut
    }
}
