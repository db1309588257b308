//! What only the `git` program may do: commit with the user's hooks and key, and add a worktree.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Error, GitId, RepoPath, Result, Worktree};

impl Worktree {
    /// Commits one file and nothing else that is staged. Follow a failure with [`Self::unstage`].
    pub fn commit_file(&self, path: &RepoPath, message: &str) -> Result<()> {
        let path = path.as_path().as_os_str();
        let mut add = vec!["add", "--force", "--intent-to-add"];
        add.extend(
            self.setting("core.sparseCheckout")
                .filter(|on| *on)
                .map(|_| "--sparse"),
        );
        run(git(&self.root).args(add).arg("--").arg(path))?;
        let commit = ["commit", "--quiet", "--only", "--message", message, "--"];
        // A hook or a signing key may need to ask the person something.
        run(git(&self.root)
            .args(commit)
            .arg(path)
            .stdin(Stdio::inherit()))
    }

    pub fn unstage(&self, path: &RepoPath) -> Result<()> {
        run(git(&self.root)
            .args(["reset", "--quiet", "--"])
            .arg(path.as_path()))
    }

    /// Adds a worktree on a new branch at `commit`, with its index filled and no file written.
    pub fn add_worktree(&self, dir: &Path, branch: &str, commit: GitId) -> Result<()> {
        let add = ["worktree", "add", "--quiet", "--no-checkout", "-b", branch];
        let is_new = !self.has_branch(branch);
        let added = run(git(&self.root).args(add).arg(dir).arg(commit.to_string()));
        if added.is_err() && is_new {
            // Git creates the branch before it looks at the folder.
            let delete = ["update-ref", "-d", &format!("refs/heads/{branch}")];
            _ = run(git(&self.root).args(delete).arg(commit.to_string()));
        }
        added?;
        run(git(dir).args(["read-tree", "HEAD"]))
    }

    /// Lets a new worktree's index learn its files, so that later scans need not read them.
    pub fn refresh_index(&self) -> Result<()> {
        run(git(&self.root).args(["update-index", "-q", "--ignore-submodules", "--refresh"]))
    }

    pub(crate) fn cat_blob<T>(
        &self,
        id: GitId,
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let mut command = git(&self.root);
        command.args(["cat-file", "blob"]).arg(id.to_string());
        command
            .env("GIT_NO_LAZY_FETCH", "1")
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| failed(&command, error))?;
        let result = match child.stdout.take() {
            Some(mut blob) => consume(&mut blob),
            None => Err(failed(&command, "it has no output")),
        };
        let status = child.wait().map_err(|error| failed(&command, error))?;
        match result {
            Ok(_) if !status.success() => Err(failed(&command, status)),
            result => result,
        }
    }
}

fn git(dir: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(dir).stdin(Stdio::null());
    // Set when Belay runs inside a git hook; they would point at another repository or index.
    for variable in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
    ] {
        command.env_remove(variable);
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().map_err(|error| failed(command, error))?;
    if output.status.success() {
        return Ok(());
    }
    let printed = [output.stderr, output.stdout].concat();
    Err(match String::from_utf8_lossy(&printed).trim() {
        "" => failed(command, output.status),
        message => failed(command, message),
    })
}

fn failed(command: &Command, message: impl ToString) -> Error {
    let name = command.get_args().next().unwrap_or(OsStr::new(""));
    Error::GitCommand {
        command: name.to_string_lossy().into_owned(),
        message: message.to_string(),
    }
}
