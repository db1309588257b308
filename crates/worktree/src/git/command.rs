//! Operations that need the `git` program: committing with the user's hooks and key, adding a
//! worktree, and printing output that another tool hashes.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use belay_records::Digest;

use crate::{Error, GitId, RepoPath, Result, Worktree};

impl Worktree {
    /// Commits one file and nothing else that is staged. If git refuses, it is not left staged.
    pub fn commit_file(&self, path: &RepoPath, message: &str) -> Result<()> {
        // One process, which finishes the job even if Belay is killed or Ctrl-C ends a hook.
        const SCRIPT: &str = r#"trap : INT
            git add --force --intent-to-add $3 -- "$1" || exit
            git commit --quiet --only --message "$2" -- "$1" && exit
            git reset --quiet -- "$1" > /dev/null 2>&1
            exit 1"#;
        let is_sparse = self.setting("core.sparseCheckout") == Some(true);
        let mut command = in_worktree("sh", &self.root);
        command
            .args(["-c", SCRIPT, "sh"])
            .arg(path.as_path())
            .arg(message);
        // A hook or a signing key may need to ask the person something.
        command
            .args(is_sparse.then_some("--sparse"))
            .stdin(Stdio::inherit());
        run(&mut command).map_err(|error| match error {
            Error::GitCommand { message, .. } => Error::GitCommand {
                command: "commit".to_owned(),
                message,
            },
            other => other,
        })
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

    pub fn init(dir: &Path) -> Result<()> {
        run(git(dir).args(["init", "--quiet", "--template="]))
    }

    /// Adds a worktree on a new branch at HEAD, as `git worktree add` does.
    pub fn branch_off(&self, dir: &Path, branch: &str) -> Result<()> {
        run(git(&self.root)
            .args(["worktree", "add", "--quiet", "-b", branch])
            .arg(dir))
    }

    /// Commits every change but those to `except`, through the user's hooks.
    pub fn commit_all(&self, message: &str, except: &[RepoPath]) -> Result<()> {
        run(git(&self.root).args(["add", "--all"]))?;
        if !except.is_empty() {
            let paths = except.iter().map(RepoPath::as_path);
            run(git(&self.root)
                .env("GIT_LITERAL_PATHSPECS", "1")
                .args(["reset", "--quiet", "--"])
                .args(paths))?;
        }
        run_commit(git(&self.root).args(["commit", "--quiet", "--message", message]))
    }

    /// Refreshes the file stamps in a new worktree's index, so that scans need not read the files.
    pub fn refresh_index(&self) -> Result<()> {
        run(git(&self.root).args(["update-index", "-q", "--ignore-submodules", "--refresh"]))
    }

    /// Builds the index anew from HEAD, so that nothing is staged. The files stay as they are.
    pub fn reset_index(&self) -> Result<()> {
        let _ = std::fs::remove_file(self.own_git_dir().join("index"));
        let tree = if self.head()?.commit.is_some() {
            "HEAD"
        } else {
            "--empty"
        };
        run(git(&self.root).args(["read-tree", tree]))
    }

    /// The checkpoint format's own `dirtyHash`: SHA-256 of the trimmed `git status --porcelain`,
    /// then the trimmed `git diff`. `None` if the tree is clean.
    pub fn status_digest(&self) -> Result<Option<Digest>> {
        let text = |arguments: &[&str]| -> Result<String> {
            // Both would otherwise rewrite the index.
            let mut command = git(&self.root);
            command
                .args(["--no-optional-locks", "-c", "diff.autoRefreshIndex=false"])
                .args(arguments);
            Ok(String::from_utf8_lossy(&output(&mut command)?)
                .trim()
                .to_owned())
        };
        let status = text(&["status", "--porcelain"])?;
        if status.is_empty() {
            Ok(None)
        } else {
            Ok(Some(Digest::of((status + &text(&["diff"])?).as_bytes())))
        }
    }

    /// Makes `dir` a repository that can read this one's objects, if this is one.
    pub(crate) fn init_with_shared_objects(&self, dir: &Path) -> Result<()> {
        let Some(repo) = &self.repo else {
            return Ok(());
        };
        let format = format!("--object-format={}", repo.object_hash());
        run(git(dir).args(["init", "--quiet", "--template=", &format]))?;
        let common_dir = repo
            .common_dir()
            .canonicalize()
            .map_err(Error::reading(repo.common_dir()))?;
        let objects = common_dir.join("objects").into_os_string();
        let written = std::fs::write(
            dir.join(".git/objects/info/alternates"),
            objects.as_encoded_bytes(),
        );
        // Only a shallow clone has this file.
        let _ = std::fs::copy(common_dir.join("shallow"), dir.join(".git/shallow"));
        written.map_err(Error::writing(dir))
    }

    /// Points HEAD and the index of the scratch repository in `dir` at `commit`. Its new files are entered too, for
    /// the checks that ask git which files there are.
    pub(crate) fn detach(dir: &Path, commit: GitId) -> Result<()> {
        // `--git-dir` is explicit: if a check has deleted `.git`, git must not go looking for
        // another.
        let scratch_git = |arguments: &[&str]| {
            let options = ["--git-dir=.git", "-c", "core.hooksPath=/dev/null"];
            run(git(dir).args(options).args(arguments))
        };
        let commit = commit.to_string();
        scratch_git(&["update-ref", "--no-deref", "HEAD", &commit])?;
        scratch_git(&["read-tree", &commit])?;
        // It fails for a nested repository without a commit, and still enters the rest.
        let _ = scratch_git(&[
            "add",
            "--intent-to-add",
            "--ignore-removal",
            "--ignore-errors",
            ".",
        ]);
        Ok(())
    }

    /// Streams a blob from `git cat-file` to `consume`.
    pub(crate) fn cat_blob<T>(
        &self,
        id: GitId,
        consume: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let mut command = git(&self.root);
        // By default git maps the whole pack, and loads any blob of up to 512 MiB.
        for limit in [
            "packedGitWindowSize=8m",
            "packedGitLimit=32m",
            "bigFileThreshold=1m",
        ] {
            command.args(["-c", &format!("core.{limit}")]);
        }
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

pub(crate) fn git(dir: &Path) -> Command {
    in_worktree("git", dir)
}

fn in_worktree(program: &str, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null());
    unset_git_location(&mut command);
    command
}

/// Unsets the variables, such as `GIT_DIR`, that would point `command` at another repository.
pub fn unset_git_location(command: &mut Command) {
    for variable in belay_records::internal::GIT_LOCATION_VARIABLES {
        command.env_remove(variable);
    }
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    output(command).map(drop)
}

/// Runs `git commit`. Git exits with 1 if a hook refuses, and with 128 for a fault of its own.
fn run_commit(command: &mut Command) -> Result<()> {
    let output = command.output().map_err(|error| failed(command, error))?;
    let is_refused = output.status.code() == Some(1);
    match stdout_of(command, output) {
        Err(Error::GitCommand { message, .. }) if is_refused => Err(Error::CommitRefused(message)),
        result => result.map(drop),
    }
}

pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().map_err(|error| failed(command, error))?;
    stdout_of(command, output)
}

fn stdout_of(command: &Command, output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let printed = [output.stderr, output.stdout].concat();
    Err(match String::from_utf8_lossy(&printed).trim() {
        "" => failed(command, output.status),
        message => failed(command, message),
    })
}

fn failed(command: &Command, message: impl ToString) -> Error {
    let is_setting = |word: &&OsStr| *word == "-c" || word.as_encoded_bytes().contains(&b'=');
    let name = command
        .get_args()
        .find(|word| !is_setting(word))
        .unwrap_or_default();
    Error::GitCommand {
        command: name.to_string_lossy().into_owned(),
        message: message.to_string(),
    }
}
