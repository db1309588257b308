//! A bare repository beside a project's, which carries Belay's own references to the project's
//! remotes. Their commits stay out of the project's history, its `git log --all` and its pushes.

use std::path::{Path, PathBuf};
use std::process::Command;

use gix::objs::tree::{Entry, EntryKind};

use super::command::{git, run};
use crate::{Error, GitId, Result, Worktree};

/// The side repository, with one of the project's remotes.
pub struct SideRepository {
    dir: PathBuf,
    /// The project's worktree, from which a remote's relative path starts.
    root: PathBuf,
    /// The project's own git configuration, which says how to reach the remote.
    config: PathBuf,
    remote: String,
    pub url: String,
    object_format: String,
}

impl SideRepository {
    /// The repository in `dir`, which is created when it is first used. Returns `None` if the project
    /// has no remote of this name.
    pub fn of(worktree: &Worktree, remote: &str, dir: PathBuf) -> Option<Self> {
        let project = worktree.git().ok()?;
        let url = project
            .config_snapshot()
            .string(&format!("remote.{remote}.url"))?
            .to_string();
        Some(Self {
            dir,
            root: worktree.root().to_owned(),
            config: project.common_dir().canonicalize().ok()?.join("config"),
            remote: remote.to_owned(),
            url,
            object_format: project.object_hash().to_string(),
        })
    }

    fn create(&self) -> Result<&Path> {
        if !self.dir.join("objects").is_dir() {
            let format = format!("--object-format={}", self.object_format);
            // Git's other format of references cannot be read without starting git.
            run(git(&self.root)
                .env("GIT_DEFAULT_REF_FORMAT", "files")
                .args(["init", "--quiet", "--bare", "--template=", &format])
                .arg(&self.dir))?;
        }
        Ok(&self.dir)
    }

    fn open(&self) -> Result<gix::Repository> {
        gix::open_opts(self.create()?, gix::open::Options::isolated()).map_err(Error::repository)
    }

    fn command(&self, verb: &str) -> Result<Command> {
        let mut include = std::ffi::OsString::from("include.path=");
        include.push(&self.config);
        let mut command = git(&self.root);
        command
            .env("GIT_DIR", self.create()?)
            .env("LC_ALL", "C")
            .arg("-c")
            .arg(include);
        // What the project has set for its own history does not hold for this one.
        let remote = &self.remote;
        for setting in [
            "core.hooksPath=/dev/null".to_owned(),
            format!("remote.{remote}.mirror=false"),
            format!("remote.{remote}.promisor=false"),
        ] {
            command.arg("-c").arg(setting);
        }
        command.args([verb, "--quiet", "--recurse-submodules=no"]);
        Ok(command)
    }

    /// Where the remote's reference `name` is kept here.
    fn local(&self, name: &str) -> String {
        format!(
            "refs/fetched/{:.16}/{name}",
            belay_records::Digest::of(self.url.as_bytes())
        )
    }

    /// Fetches the remote's references that begin with `prefix`, which ends in a slash. Returns the
    /// rest of each one's name, and its commit.
    pub fn fetch(&self, prefix: &str) -> Result<Vec<(String, GitId)>> {
        let local = self.local(prefix);
        let options = [
            "--prune",
            "--no-tags",
            "--no-prune-tags",
            "--no-filter",
            "--refmap=",
            "--no-write-fetch-head",
            "--no-auto-maintenance",
            "--",
        ];
        run(self
            .command("fetch")?
            .args(options)
            .arg(&self.remote)
            .arg(format!("+{prefix}*:{local}*")))?;
        let repository = self.open()?;
        let references = repository.references().map_err(Error::repository)?;
        let fetched = references
            .prefixed(local.as_str())
            .map_err(Error::repository)?
            .flatten();
        Ok(Vec::from_iter(fetched.filter_map(|reference| {
            let name = reference
                .name()
                .as_bstr()
                .to_string()
                .strip_prefix(&local)?
                .to_owned();
            Some((name, GitId(reference.try_id()?.detach())))
        })))
    }

    /// Sets the remote's reference `name` to `commit`, only if it is at `expected`, or else absent.
    pub fn push(&self, commit: GitId, name: &str, expected: Option<GitId>) -> Result<()> {
        let lease = format!(
            "--force-with-lease={name}:{}",
            expected.map(|id| id.to_string()).unwrap_or_default()
        );
        run(self
            .command("push")?
            .args(["--no-follow-tags", &lease, "--", &self.remote])
            .arg(format!("{commit}:{name}")))
    }

    /// The name and the blob of each file of `tip` and of its first parents.
    pub fn files_in_history(&self, tip: GitId) -> Result<Vec<(String, GitId)>> {
        let repository = self.open()?;
        let mut files = Vec::new();
        let mut next = Some(tip.0);
        while let Some(id) = next {
            let commit = repository.find_commit(id).map_err(Error::repository)?;
            for entry in commit.tree().map_err(Error::repository)?.iter() {
                let entry = entry.map_err(Error::repository)?;
                files.push((entry.filename().to_string(), GitId(entry.object_id())));
            }
            next = commit.parent_ids().next().map(gix::Id::detach);
        }
        Ok(files)
    }

    /// Reads a blob. Returns `None` if it has more than `limit` bytes.
    pub fn read(&self, blob: GitId, limit: u64) -> Result<Option<Vec<u8>>> {
        let repository = self.open()?;
        if repository
            .find_header(blob.0)
            .map_err(Error::repository)?
            .size()
            > limit
        {
            return Ok(None);
        }
        Ok(Some(
            repository
                .find_blob(blob.0)
                .map_err(Error::repository)?
                .take_data(),
        ))
    }

    pub fn write(&self, bytes: &[u8]) -> Result<GitId> {
        Ok(GitId(
            self.open()?
                .write_blob(bytes)
                .map_err(Error::repository)?
                .detach(),
        ))
    }

    /// Makes a commit that holds only `files`, which are sorted by name. It names no person.
    pub fn commit(
        &self,
        parent: Option<GitId>,
        files: impl IntoIterator<Item = (String, GitId)>,
        message: &str,
    ) -> Result<GitId> {
        let repository = self.open()?;
        let entry = |(name, blob): (String, GitId)| Entry {
            mode: EntryKind::Blob.into(),
            filename: name.into(),
            oid: blob.0,
        };
        let tree = gix::objs::Tree {
            entries: files.into_iter().map(entry).collect(),
        };
        let belay = gix::actor::Signature {
            name: "Belay".into(),
            email: "belay@belay.invalid".into(),
            time: gix::date::Time::now_utc(),
        };
        let commit = gix::objs::Commit {
            tree: repository
                .write_object(&tree)
                .map_err(Error::repository)?
                .detach(),
            parents: parent.map(|parent| parent.0).into_iter().collect(),
            author: belay.clone(),
            committer: belay,
            encoding: None,
            message: format!("{message}\n").into(),
            extra_headers: Vec::new(),
        };
        Ok(GitId(
            repository
                .write_object(&commit)
                .map_err(Error::repository)?
                .detach(),
        ))
    }
}
