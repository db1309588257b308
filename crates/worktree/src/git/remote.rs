//! Fetching from and pushing to `origin`, and putting a worktree on what was fetched.

use std::path::Path;
use std::process::Command;

use super::command::{git, output, run};
use crate::{Error, GitId, Result, Worktree};

/// An HTTP header that git sends to one URL, and to no other.
#[derive(Clone)]
pub struct Credential {
    pub url: String,
    pub header: String,
}

/// The remote `origin`, with the credential to use for it.
pub struct Origin<'a> {
    worktree: &'a Worktree,
    credential: Option<Credential>,
}

impl Worktree {
    pub fn origin_url(&self) -> Option<String> {
        let config = self.repo.as_ref()?.config_snapshot();
        Some(config.string("remote.origin.url")?.to_string())
    }

    pub fn origin(&self, credential: Option<Credential>) -> Origin<'_> {
        Origin {
            worktree: self,
            credential,
        }
    }

    /// Adds a worktree on `branch`, which is made at `commit` unless it exists. If a worktree was
    /// deleted from `dir`, git's record of it is removed first.
    pub fn branch_off_at(&self, dir: &Path, branch: &str, commit: GitId) -> Result<()> {
        if dir.symlink_metadata().is_err() {
            _ = run(git(&self.root).args(["worktree", "remove"]).arg(dir));
        }
        if !self.has_branch(branch) {
            run(git(&self.root)
                .args(["branch", "--no-track", branch])
                .arg(commit.to_string()))?;
        }
        run(git(&self.root)
            .args(["worktree", "add", "--quiet"])
            .arg(dir)
            .arg(branch))
    }

    /// Resets the branch and the files to `commit`. This drops all that is uncommitted and not
    /// ignored, so take a step first.
    pub fn reset_to(&self, commit: GitId) -> Result<()> {
        run(git(&self.root).args(["add", "--all"]))?;
        run(git(&self.root)
            .args(["reset", "--quiet", "--hard"])
            .arg(commit.to_string()))
    }

    /// The diff of `head` from its merge base with `base`, as a forge shows it. No external diff or
    /// text conversion program is run.
    pub fn diff_since_fork(&self, base: GitId, head: GitId, context: usize) -> Result<Vec<u8>> {
        let fork = self.merge_base(base, head)?.unwrap_or(base);
        let mut command = git(&self.root);
        command.args([
            "diff-tree",
            "-r",
            "--patch",
            "--find-renames",
            "--no-ext-diff",
            "--no-textconv",
            "--no-color",
        ]);
        output(
            command
                .arg(format!("--unified={context}"))
                .args([fork, head].map(|id| id.to_string())),
        )
    }
}

impl Origin<'_> {
    /// Sets the reference `into` to what `origin` has at `from`, with all its history.
    pub fn fetch(&self, from: &str, into: &str) -> Result<GitId> {
        let mut command = self.command(&["fetch", "--quiet"]);
        command.args([
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
        ]);
        command.args(self.worktree.is_shallow().then_some("--unshallow"));
        run(command.arg("origin").arg(format!("+{from}:{into}")))?;
        let fetched = self.worktree.revision(into).map(|commit| commit.id);
        fetched.ok_or_else(|| Error::GitCommand {
            command: "fetch".to_owned(),
            message: format!("{from} is no commit"),
        })
    }

    /// Fetches the branches of `origin`, as plain `git fetch` does.
    pub fn fetch_branches(&self) -> Result<()> {
        run(self.command(&["fetch", "--quiet"]).args([
            "--no-tags",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
            "origin",
        ]))
    }

    /// Fetches the default branch of `origin` and points `origin/HEAD` at it, as `git clone` does.
    pub fn fetch_default_branch(&self) -> Result<()> {
        let listed = output(
            self.command(&["ls-remote"])
                .args(["--symref", "origin", "HEAD"]),
        )?;
        let listed = String::from_utf8_lossy(&listed);
        let name = listed.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        name.map_or(Ok(()), |name| {
            let tracking = format!("refs/remotes/origin/{name}");
            self.fetch(&format!("refs/heads/{name}"), &tracking)?;
            run(git(&self.worktree.root).args([
                "symbolic-ref",
                "refs/remotes/origin/HEAD",
                &tracking,
            ]))
        })
    }

    /// Pushes `commit` to the reference `to`, only if `origin` has `expected` there. With `None`,
    /// the reference must not exist.
    pub fn push(&self, commit: GitId, to: &str, expected: Option<&str>) -> Result<()> {
        self.push_as(
            &format!("--force-with-lease={to}:{}", expected.unwrap_or_default()),
            commit,
            to,
        )
    }

    /// Force-pushes `commit` to the reference `to`.
    pub fn overwrite(&self, commit: GitId, to: &str) -> Result<()> {
        self.push_as("--force", commit, to)
    }

    fn push_as(&self, force_flag: &str, commit: GitId, to: &str) -> Result<()> {
        // Hooks are off, so do the work of Git LFS's pre-push hook.
        if self
            .worktree
            .git()?
            .common_dir()
            .join("lfs/objects")
            .is_dir()
        {
            run(self
                .command(&["lfs", "push", "origin"])
                .arg(commit.to_string()))?;
        }
        let options = [
            "--no-follow-tags",
            "--recurse-submodules=no",
            force_flag,
            "origin",
        ];
        run(self
            .command(&["push", "--quiet"])
            .args(options)
            .arg(format!("{commit}:{to}")))
    }

    /// Builds a git command. Settings go through the environment, which other users cannot list.
    fn command(&self, verb: &[&str]) -> Command {
        let mut settings = vec![
            // A hook would inherit the header, and often runs the project's code.
            ("core.hooksPath".to_owned(), "/dev/null"),
            ("http.lowSpeedLimit".to_owned(), "1"),
            ("http.lowSpeedTime".to_owned(), "120"),
        ];
        if let Some(Credential { url, header }) = &self.credential {
            // The empty value drops a header that a CI checkout has left in the configuration.
            let key = format!("http.{url}/.extraHeader");
            settings.extend([
                (key.clone(), ""),
                (key, header.as_str()),
                (format!("http.{url}/.followRedirects"), "false"),
            ]);
        }
        let given = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|count| count.parse().ok())
            .unwrap_or(0_usize);
        let mut command = git(&self.worktree.root);
        command
            .args(verb)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C");
        command.env("GIT_CONFIG_COUNT", (given + settings.len()).to_string());
        for (position, (key, value)) in (given..).zip(settings) {
            command
                .env(format!("GIT_CONFIG_KEY_{position}"), key)
                .env(format!("GIT_CONFIG_VALUE_{position}"), value);
        }
        command
    }
}
