//! Packing git objects into a spare copy: those that no remote has, and those that git has pruned.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use belay_records::Digest;
use belay_worktree::GitId;
use walkdir::WalkDir;

use crate::git::{self, Git};
use crate::manifest::{PackOutcome, Packed};
use crate::mirror::{Mirror, OWN_PACK};
use crate::{Error, Result, layout};

/// A git folder and its copy.
pub(crate) struct Packer<'a> {
    pub source: &'a Path,
    pub target: &'a Path,
    pub deadline: Option<Instant>,
}

impl Packer<'_> {
    /// Copies what no remote has out of the packs that `mirror` could not link, unless `packed` says
    /// that this was done. Returns the bytes written.
    pub fn copy_unpushed(
        &self,
        mirror: &Mirror<'_>,
        packed: &mut Option<Packed>,
        budget: u64,
    ) -> Result<u64> {
        if mirror.unlinked.is_empty() {
            *packed = None;
            return Ok(0);
        }
        let packs = Digest::of(format!("{:?}", mirror.unlinked).as_bytes());
        let holds_remotes = |path: &PathBuf| {
            ["refs/remotes", "packed-refs", "reftable"]
                .iter()
                .any(|start| path.starts_with(start))
        };
        let remote_tips = match packed {
            Some(packed) if !mirror.changed.iter().any(holds_remotes) => packed.remote_tips,
            _ => Digest::of(self.without_remotes()?.as_bytes()),
        };
        // A hook does not try again what has failed. Upkeep, which has no deadline, does.
        let earlier =
            packed.filter(|packed| (packed.packs, packed.remote_tips) == (packs, remote_tips));
        let earlier = earlier
            .map(|packed| packed.outcome)
            .filter(|outcome| *outcome == PackOutcome::Copied || self.deadline.is_some());
        let mut bytes = 0;
        let outcome = match earlier {
            Some(outcome) => outcome,
            None => match self.pack(&[], &self.without_remotes()?) {
                Err(Error::OutOfTime) => PackOutcome::OutOfTime,
                written => {
                    let files = written?;
                    bytes = files
                        .iter()
                        .flat_map(|file| file.metadata())
                        .map(|meta| meta.len())
                        .sum();
                    if bytes > budget {
                        files
                            .iter()
                            .try_for_each(fs::remove_file)
                            .map_err(Error::at(self.target))?;
                        PackOutcome::OverBudget
                    } else {
                        PackOutcome::Copied
                    }
                }
            },
        };
        *packed = Some(Packed {
            packs,
            remote_tips,
            outcome,
        });
        match outcome {
            PackOutcome::Copied => Ok(bytes),
            PackOutcome::OutOfTime => Err(Error::OutOfTime),
            PackOutcome::OverBudget => Err(Error::OverBudget),
        }
    }

    /// Deletes the objects that only the copy has, but for those that `commits` or a reference need.
    /// `has_all_packs` says that the copy links every pack of the original.
    pub fn prune(&self, commits: &BTreeSet<GitId>, has_all_packs: bool) -> Result<()> {
        let files = WalkDir::new(self.target.join("objects"))
            .into_iter()
            .flatten();
        let is_orphan = |file: &PathBuf| {
            let path = file.strip_prefix(self.target).unwrap_or(file);
            let is_left_by_git = path.parent() == Some(Path::new("objects/pack"));
            (is_left_by_git || layout::git_folder(path).is_immutable())
                && !self.source.join(path).exists()
        };
        let orphans = Vec::from_iter(files.map(walkdir::DirEntry::into_path).filter(is_orphan));
        if orphans.is_empty() {
            return Ok(());
        }
        let found = Git::existing(self.with_both(&[]), commits.iter().copied())?;
        let wanted: String = found.iter().map(|id| format!("{id}\n")).collect();
        let new = if has_all_packs {
            self.pack(&["--local"], &wanted)?
        } else {
            self.pack(&[], &(wanted + &self.without_remotes()?))?
        };
        let mut unneeded = orphans.iter().filter(|file| !new.contains(file));
        unneeded
            .try_for_each(fs::remove_file)
            .map_err(Error::at(self.target))
    }

    /// The lines that tell `pack-objects` to leave out what remote branches have.
    fn without_remotes(&self) -> Result<String> {
        let tips = Git::at(self.source).references("refs/remotes/")?;
        Ok(tips.iter().map(|(_, id)| format!("^{id}\n")).collect())
    }

    /// Writes a pack into the copy, of what the references, the reflogs and `revisions` lead to.
    /// Returns its files, which are none if there is nothing to pack.
    fn pack(&self, options: &[&str], revisions: &str) -> Result<Vec<PathBuf>> {
        let base = self.target.join("objects/pack").join(OWN_PACK);
        let mut command = self.with_both(&[
            "-c",
            "pack.writeReverseIndex=false",
            "pack-objects",
            "--quiet",
            "--revs",
            "--all",
            "--reflog",
            "--non-empty",
            "--delta-base-offset",
            "--missing=allow-any",
        ]);
        command.args(options).arg(&base);
        let names = git::run(command, revisions, self.deadline)?;
        let files = names.lines().flat_map(|name| {
            ["pack", "idx"].map(|kind| base.with_file_name(format!("{OWN_PACK}-{name}.{kind}")))
        });
        Ok(files.collect())
    }

    /// A command that reads the objects of both folders, and writes only to the copy.
    fn with_both(&self, arguments: &[&str]) -> Command {
        let mut command = Git::at(self.source).command(arguments);
        command.env("GIT_OBJECT_DIRECTORY", self.target.join("objects"));
        // Relative to the git folder, so that no `:` in its path can split it.
        command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects");
        command
    }
}
