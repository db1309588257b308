//! Giving a project that git can still read what it has lost.

use std::path::PathBuf;

use belay_spare::git::{Depth, Git};
use belay_spare::{PrunedTip, Spare, restore};
use belay_worktree::GitId;

use super::Recovered;
use crate::Result;

/// What a project lacks that its spare copy has.
#[derive(Debug, Default)]
pub struct Repair {
    /// The branches that were deleted of late, and whose commits no other reference has.
    pub branches: Vec<(String, GitId)>,
    /// The commits of rewritten branches, tags and stashes that git has pruned.
    pub pruned: Vec<PrunedTip>,
    /// The folders of inner repositories that are still there, but have lost their git folder.
    pub repositories: Vec<PathBuf>,
    /// The files that the git folder and the store lack.
    pub files: Vec<PathBuf>,
    pub lacks_jj_folder: bool,
}

impl Repair {
    /// `None` if the repository is too damaged for that, and must be rebuilt.
    pub(super) fn plan(spare: &Spare) -> Result<Option<Self>> {
        let root = &spare.manifest.root;
        let mut repair = Self {
            repositories: restore::inner_without_git(spare, root),
            files: restore::lacking_files(spare)?,
            lacks_jj_folder: restore::lacks_jj_folder(spare),
            ..Self::default()
        };
        repair.repositories.retain(|folder| {
            folder
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_some())
        });
        let Some(git_dir) = spare.manifest.git_dir() else {
            return Ok(Some(repair));
        };
        let git = Git::at(&git_dir);
        let Ok(present) = git.references("refs/heads/") else {
            return Ok(None);
        };
        if !git.damage(Depth::Names).is_empty() {
            return Ok(None);
        }
        for (name, branch) in &spare.manifest.branches {
            let is_there = present
                .iter()
                .any(|(full, _)| full.strip_prefix("refs/heads/") == Some(name));
            let is_merged = || {
                git.run(&[
                    "for-each-ref",
                    "--count=1",
                    "--contains",
                    &branch.commit.to_string(),
                ])
                .is_ok_and(|found| !found.is_empty())
            };
            let is_checked_out = || git.head_branch().as_ref() == Some(name);
            if !is_there && (is_checked_out() || !is_merged()) {
                repair.branches.push((name.clone(), branch.commit));
            }
        }
        repair.pruned = belay_spare::pruned_tips(spare)?;
        repair.pruned.retain(|tip| {
            repair
                .branches
                .iter()
                .all(|(_, commit)| *commit != tip.commit)
        });
        Ok(Some(repair))
    }

    pub fn is_empty(&self) -> bool {
        self.branches.is_empty()
            && self.repositories.is_empty()
            && self.files.is_empty()
            && self.pruned.is_empty()
            && !self.lacks_jj_folder
    }

    pub(super) fn carry_out(&self, spare: &Spare, recovered: &mut Recovered) -> Result<()> {
        let root = &spare.manifest.root;
        restore::copy_lacking_files(spare)?;
        recovered.files = self.files.len();
        if let Some(git_dir) = spare
            .manifest
            .git_dir()
            .filter(|_| !self.branches.is_empty())
        {
            // Git may have pruned their commits.
            restore::pruned_objects(spare, &git_dir)?;
            for (name, commit) in &self.branches {
                match Git::at(&git_dir).set_branch(name, *commit) {
                    Ok(()) => recovered.branches.push(name.clone()),
                    Err(error) => recovered
                        .damage
                        .push(format!("the branch {name} cannot be made again: {error}")),
                }
            }
        }
        for tip in &self.pruned {
            match tip.restore() {
                Ok(()) => recovered.branches.push(tip.branch()),
                Err(error) => recovered
                    .damage
                    .push(format!("{} cannot be made: {error}", tip.branch())),
            }
        }
        if self.lacks_jj_folder {
            restore::jj_folder(spare, root)?;
            recovered.repositories.push(".jj".to_owned());
        }
        for folder in &self.repositories {
            super::files::restore_repository(spare, root, folder, recovered)?;
        }
        Ok(())
    }
}
