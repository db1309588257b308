//! Running git on a git folder, which need not have a worktree.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use belay_platform::ProcessGroup;
use belay_worktree::GitId;

use crate::{Error, Result};

/// A git folder.
pub struct Git(PathBuf);

impl Git {
    pub fn at(git_dir: &Path) -> Self {
        Self(git_dir.to_owned())
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        belay_worktree::unset_git_location(&mut command);
        // A submodule's settings name its worktree, which may be gone.
        command
            .env("GIT_DIR", &self.0)
            .env("GIT_WORK_TREE", &self.0);
        command.env("GIT_NO_LAZY_FETCH", "1").env("LC_ALL", "C");
        command.current_dir(&self.0).args(arguments);
        command
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub fn run(&self, arguments: &[&str]) -> Result<String> {
        run(self.command(arguments), "", None)
    }

    /// The full name and the object of each reference below `prefix`.
    pub fn references(&self, prefix: &str) -> Result<Vec<(String, GitId)>> {
        let listed = self.run(&["for-each-ref", "--format=%(refname) %(objectname)", prefix])?;
        let parse = |line: &str| {
            let (name, id) = line.split_once(' ')?;
            Some((name.to_owned(), id.parse().ok()?))
        };
        Ok(listed.lines().filter_map(parse).collect())
    }

    pub fn has(&self, object: GitId) -> bool {
        self.run(&["cat-file", "-e", &object.to_string()]).is_ok()
    }

    /// Those of `objects` that the repository has.
    pub(crate) fn existing(
        mut command: Command,
        objects: impl Iterator<Item = GitId>,
    ) -> Result<Vec<GitId>> {
        let asked: String = objects.map(|id| format!("{id}\n")).collect();
        command.args(["cat-file", "--batch-check=%(objectname)"]);
        // The line of a missing one has a second word.
        Ok(run(command, &asked, None)?
            .lines()
            .filter_map(|line| line.parse().ok())
            .collect())
    }

    /// Whether the folder has the parts without which git takes it for no repository.
    pub fn is_whole(&self) -> bool {
        ["HEAD", "objects", "refs"]
            .iter()
            .all(|part| self.0.join(part).exists())
    }

    pub(crate) fn stashes(&self) -> Vec<GitId> {
        let listed = self
            .run(&["rev-list", "--walk-reflogs", "refs/stash", "--"])
            .unwrap_or_default();
        listed
            .lines()
            .filter_map(|line| line.parse().ok())
            .collect()
    }

    /// The branch that HEAD names, which need not exist.
    pub fn head_branch(&self) -> Option<String> {
        let name = self.run(&["symbolic-ref", "HEAD"]).ok()?;
        Some(name.trim_end().strip_prefix("refs/heads/")?.to_owned())
    }

    /// Creates or moves a branch, and runs none of the repository's hooks.
    pub fn set_branch(&self, name: &str, commit: GitId) -> Result<()> {
        let mut command = self.command(&[
            "-c",
            "core.hooksPath=/dev/null",
            "update-ref",
            "-m",
            "belay recover",
        ]);
        command
            .arg(format!("refs/heads/{name}"))
            .arg(commit.to_string());
        run(command, "", None).map(drop)
    }

    /// What `git fsck` finds missing or corrupt.
    pub fn damage(&self, depth: Depth) -> Vec<String> {
        let depth = match depth {
            Depth::Names => "--connectivity-only",
            Depth::Content => "--full",
        };
        match self.run(&["fsck", "--no-dangling", "--no-progress", depth]) {
            Ok(_) => Vec::new(),
            Err(Error::Git { message, .. }) => {
                // Git also fails for odd commits that a project has always had.
                let is_damage = |line: &&str| {
                    !["notice", "warning", "error in ", " ", "broken link"]
                        .iter()
                        .any(|start| line.starts_with(start))
                };
                message
                    .lines()
                    .filter(is_damage)
                    .map(str::to_owned)
                    .collect()
            }
            Err(error) => vec![error.to_string()],
        }
    }
}

/// How much of a repository is read to find damage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Only whether each file's object is there.
    Names,
    Content,
}

/// Runs `command` with `input`, and returns what it printed. It is ended at the deadline.
pub(crate) fn run(mut command: Command, input: &str, deadline: Option<Instant>) -> Result<String> {
    let mut words = command.get_args().map(|word| word.to_string_lossy());
    let name = words
        .find(|word| !word.starts_with('-') && !word.contains('='))
        .unwrap_or_default()
        .into_owned();
    let failed = |message: String| Error::Git {
        command: name.clone(),
        message,
    };
    // Files, since git would wait on a full pipe.
    let run = || -> std::io::Result<_> {
        let [mut stdin, stdout, stderr] = [
            tempfile::tempfile()?,
            tempfile::tempfile()?,
            tempfile::tempfile()?,
        ];
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        command
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let status = match deadline {
            None => command.status()?,
            Some(deadline) => {
                let mut group = ProcessGroup::spawn(command)?;
                while group.is_running() {
                    if Instant::now() > deadline {
                        return Ok(None);
                    }
                    std::thread::sleep(Duration::from_millis(1));
                }
                group.leader.wait()?
            }
        };
        let read = |mut file: std::fs::File| -> std::io::Result<String> {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok(Some((status, read(stdout)?, read(stderr)?)))
    };
    match run().map_err(|error| failed(error.to_string()))? {
        None => Err(Error::OutOfTime),
        Some((status, printed, _)) if status.success() => Ok(printed),
        Some((_, printed, errors)) => Err(failed((errors + &printed).trim().to_owned())),
    }
}
