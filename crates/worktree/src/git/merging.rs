//! Merging one branch into another, and clearing up afterwards.

use std::path::Path;
use std::process::Command;

use super::command::{git, output, run};
use crate::{Error, GitId, Operation, RepoPath, Result, Worktree};

/// The merges of one worktree. All but [`Self::conflicts`] run git as a person would.
pub struct Merger<'a>(&'a Worktree);

impl<'a> Merger<'a> {
    pub fn of(worktree: &'a Worktree) -> Self {
        Self(worktree)
    }

    fn git(&self, arguments: &[&str]) -> Command {
        let mut command = git(self.0.root());
        command.args(arguments);
        command
    }

    /// The paths at which a merge of the two commits would conflict. The repository gains nothing:
    /// the objects that git makes go to a temporary folder.
    pub fn conflicts(&self, ours: GitId, theirs: GitId) -> Result<Vec<RepoPath>> {
        let objects = self.0.git()?.common_dir().join("objects");
        let objects = objects.canonicalize().map_err(Error::reading(&objects))?;
        let scratch = belay_platform::TempFolder::new("merge")
            .map_err(Error::writing(&std::env::temp_dir()))?;
        // This file takes any path, where the variable of the same purpose splits at a colon.
        let info = scratch.path().join("info");
        std::fs::create_dir(&info)
            .and_then(|()| {
                std::fs::write(
                    info.join("alternates"),
                    objects.as_os_str().as_encoded_bytes(),
                )
            })
            .map_err(Error::writing(&info))?;
        let tried = self
            .git(&[
                "merge-tree",
                "--write-tree",
                "--name-only",
                "--no-messages",
                "-z",
            ])
            .args([ours, theirs].map(|id| id.to_string()))
            .env("GIT_OBJECT_DIRECTORY", scratch.path())
            .output();
        let failed = |message: &str| Error::GitCommand {
            command: "merge-tree".to_owned(),
            message: message.to_owned(),
        };
        let tried = tried.map_err(|error| failed(&error.to_string()))?;
        match tried.status.code() {
            // The id of the merged tree comes before the paths.
            Some(0 | 1) if !tried.stdout.is_empty() => {
                Ok(paths_in(&tried.stdout).skip(1).collect())
            }
            Some(129) => Err(failed("it takes git 2.38 or later to try a merge")),
            _ => Err(failed(String::from_utf8_lossy(&tried.stderr).trim())),
        }
    }

    /// Merges `theirs` into the files and the index, without committing. Returns the paths that
    /// conflict, which then hold git's markers.
    pub fn begin(&self, theirs: GitId) -> Result<Vec<RepoPath>> {
        // A recorded resolution would leave a conflict without markers for anyone to see.
        let options = [
            "-c",
            "rerere.enabled=false",
            "merge",
            "--quiet",
            "--no-commit",
            "--no-ff",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
        ];
        let merged = run(self.git(&options).arg(theirs.to_string()));
        match merged {
            Err(error) if self.under_way() != Some(theirs) => Err(error),
            _ => self.unmerged(),
        }
    }

    /// The paths that the index has in conflict.
    pub fn unmerged(&self) -> Result<Vec<RepoPath>> {
        let listing =
            output(&mut self.git(&["diff-files", "--name-only", "--diff-filter=U", "-z"]))?;
        Ok(paths_in(&listing).collect())
    }

    /// The commit that is being merged in, if a merge has begun and is not committed.
    pub fn under_way(&self) -> Option<GitId> {
        let is_merging = self.0.operation() == Some(Operation::Merge);
        let text =
            is_merging.then(|| std::fs::read_to_string(self.0.own_git_dir().join("MERGE_HEAD")));
        text?.ok()?.trim().parse().ok()
    }

    /// Commits the merge that is under way without hooks, for one that is checked and never shared.
    pub fn conclude_for_trial(&self) -> Result<()> {
        run(&mut self.git(&[
            "commit",
            "--quiet",
            "--no-verify",
            "--no-gpg-sign",
            "--no-edit",
        ]))
    }

    /// Takes the branch and the files back to `commit`, from a merge that is committed or under
    /// way. Other uncommitted edits stay, and it fails rather than overwrite one.
    pub fn take_back_to(&self, commit: GitId) -> Result<()> {
        let mode = if self.under_way().is_some() {
            "--merge"
        } else {
            "--keep"
        };
        self.0.refresh_index()?;
        run(self
            .git(&["reset", "--quiet", mode])
            .arg(commit.to_string()))
    }

    /// Makes a commit on `onto` that merges `tip`, which must contain `onto`. It has the files of
    /// `tip`, and no reference points to it yet.
    pub fn merge_commit(&self, onto: GitId, tip: GitId, message: &str) -> Result<GitId> {
        let mut command = self.git(&[
            "commit-tree",
            "-m",
            message,
            "-p",
            &onto.to_string(),
            "-p",
            &tip.to_string(),
        ]);
        // Unlike `git commit`, this command does not read the setting.
        command.args((self.0.setting("commit.gpgSign") == Some(true)).then_some("-S"));
        let id = output(command.arg(format!("{tip}^{{tree}}")))?;
        String::from_utf8_lossy(&id)
            .trim()
            .parse()
            .map_err(|_| Error::Repository("git named no commit".into()))
    }

    /// Moves the branch that is checked out here, and its files, forward to `commit`. It fails, and
    /// changes nothing, if `commit` lacks the branch's tip or any file would be lost.
    pub fn fast_forward(&self, commit: GitId) -> Result<()> {
        let options = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
        ];
        run(self.git(&options).arg(commit.to_string()))
    }

    /// Moves a branch that no worktree has checked out, only if it is still at `from`.
    pub fn move_branch(&self, branch: &str, from: GitId, to: GitId) -> Result<()> {
        run(self
            .git(&[
                "update-ref",
                "-m",
                "belay land",
                &format!("refs/heads/{branch}"),
            ])
            .args([to, from].map(|id| id.to_string())))
    }

    /// Deletes a branch, only if it is still at `tip`.
    pub fn delete_branch(&self, branch: &str, tip: GitId) -> Result<()> {
        run(self
            .git(&["update-ref", "-d", &format!("refs/heads/{branch}")])
            .arg(tip.to_string()))
    }

    /// Removes a linked worktree. Git refuses if it has uncommitted work or a submodule.
    pub fn remove_worktree(&self, dir: &Path) -> Result<()> {
        run(self.git(&["worktree", "remove"]).arg(dir))
    }
}

fn paths_in(listing: &[u8]) -> impl Iterator<Item = RepoPath> {
    listing.split(|byte| *byte == 0).filter_map(RepoPath::new)
}
