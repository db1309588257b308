//! Git objects outside the worktree's own repository: in inner repositories and in spare copies.

use std::path::{Path, PathBuf};

use gix::objs::Find;

use crate::{GitId, Objects, Worktree};

/// The git folders to search for an object that the repository lacks.
#[derive(Default)]
pub(crate) struct OtherObjects {
    databases: Vec<(PathBuf, gix::hash::Kind, gix::odb::Handle)>,
    git_dirs: Vec<PathBuf>,
    has_spare_copies: bool,
}

impl Worktree {
    /// Adds a git folder in which objects are looked for.
    pub(crate) fn also_read_objects_of(&self, git_dir: &Path) {
        let git_dirs = &mut self.other_objects.borrow_mut().git_dirs;
        if !git_dirs.iter().any(|known| known == git_dir) {
            git_dirs.push(git_dir.to_owned());
        }
    }
}

impl Objects<'_> {
    /// The git folders besides the repository's own. Spare copies are looked up on first use.
    pub(crate) fn other_git_dirs(&self) -> Vec<PathBuf> {
        let other = &mut *self.worktree.other_objects.borrow_mut();
        if !std::mem::replace(&mut other.has_spare_copies, true) {
            other.git_dirs.extend(self.blobs.spare_git_dirs());
        }
        other.git_dirs.clone()
    }

    /// The bytes of an object in one of the other git folders. A damaged one has none.
    pub(crate) fn object_elsewhere(&self, id: GitId) -> Option<Vec<u8>> {
        let hash = id.0.kind();
        self.other_git_dirs().into_iter().find_map(|dir| {
            let databases = &mut self.worktree.other_objects.borrow_mut().databases;
            let is_it = |(opened, kind, _): &(PathBuf, _, _)| *opened == dir && *kind == hash;
            if !databases.iter().any(is_it) {
                databases.push((
                    dir.clone(),
                    hash,
                    gix::odb::at(dir.join("objects"), hash).ok()?,
                ));
            }
            let (.., database) = databases.iter().find(|one| is_it(one))?;
            let mut buffer = Vec::new();
            let found = database.try_find(&id.0, &mut buffer).ok()??;
            found.verify_checksum(&id.0).ok()?;
            Some(found.data.to_vec())
        })
    }
}
