//! The files under review, as the council sees them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use belay_council::{HostError, Subject, SubjectKind};
use belay_history::repo::Repo;
use belay_history::{steps, work};
use belay_screen::files::{Outgoing, Screen};
use belay_screen::untouched::untouched_files;
use belay_store::Run;
use belay_worktree::{RepoPath, Scratch, Snapshot};
use walkdir::WalkDir;

use crate::prepare::ReviewInputs;
use crate::withhold::Exclusions;
use crate::{Error, Result};

pub(crate) struct Files<'a> {
    repo: &'a Repo,
    inputs: &'a ReviewInputs,
    snapshot: Snapshot,
    screen: Screen<'a>,
    exclusions: Exclusions,
    /// Untracked files from before the run, which the round does not review.
    untouched: BTreeSet<RepoPath>,
    scratch: RefCell<Option<Scratch>>,
}

impl Subject for Files<'_> {
    fn file(&self, path: &str) -> std::result::Result<Option<String>, HostError> {
        let Some(path) = RepoPath::new(path) else {
            return Ok(None);
        };
        let bytes = self.repo.objects().text_at(&self.snapshot, &path);
        let Some(bytes) = bytes.map_err(Error::from)? else {
            return Ok(None);
        };
        if self.hides(&path) || self.screen.privacy(&path, &bytes)?.is_some() {
            return Ok(Some(String::new()));
        }
        Ok(Some(self.redact(&String::from_utf8_lossy(&bytes))))
    }

    fn checkout(&self) -> std::result::Result<PathBuf, HostError> {
        let scratch = self.check_out()?;
        Ok(self.scratch.borrow_mut().insert(scratch).root().to_owned())
    }

    fn redact(&self, text: &str) -> String {
        self.screen.text.redact(text)
    }
}

impl<'a> Files<'a> {
    /// Gives access to the files as they were at the run's step `step`.
    pub fn new(repo: &'a Repo, run: &Run, step: u32, inputs: &'a ReviewInputs) -> Result<Self> {
        let snapshot = steps::snapshot_of(repo, run, &steps::numbered(repo, run, step)?)?;
        let mut untouched = untouched_files(repo, run, &snapshot)?;
        for file in &inputs.dossier.files {
            untouched.remove(file.path.as_bytes());
        }
        let base = work::base(repo, run)?;
        Ok(Self {
            screen: Screen::new(repo, &Outgoing::new(run, &base, &snapshot))?,
            exclusions: Exclusions::new(&inputs.exclude),
            scratch: None.into(),
            repo,
            inputs,
            snapshot,
            untouched,
        })
    }

    fn hides(&self, path: &RepoPath) -> bool {
        self.exclusions.cover(path) || self.untouched.contains(path)
    }

    fn check_out(&self) -> Result<Scratch> {
        let mut scratch = Scratch::new(&self.repo.worktree)?;
        // The worktree need not be what a diff from elsewhere applies to.
        if self.inputs.dossier.kind != SubjectKind::Diff {
            scratch.check_out(&self.repo.objects(), &self.snapshot)?;
            remove_agent_files(scratch.root()).map_err(Error::file(scratch.root()))?;
            self.screen
                .scrub(scratch.root(), |path| self.hides(path), |_| true)?;
            make_read_only(scratch.root()).map_err(Error::file(scratch.root()))?;
        }
        forget_history(scratch.root()).map_err(Error::file(scratch.root()))?;
        Ok(scratch)
    }
}

/// Removes the agents' own files, and the links, which could lead to any file of the user's.
fn remove_agent_files(root: &Path) -> std::io::Result<()> {
    let mut entries = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = entries.next().transpose()? {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_unwanted = belay_agents::HeadlessAgent::ALL
            .iter()
            .any(|agent| agent.headless().loads(&name));
        if entry.file_type().is_dir() {
            if is_unwanted {
                entries.skip_current_dir();
                fs::remove_dir_all(entry.path())?;
            }
        } else if is_unwanted || entry.path_is_symlink() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn make_read_only(root: &Path) -> std::io::Result<()> {
    for entry in WalkDir::new(root) {
        let entry = entry?;
        if entry.file_type().is_file() {
            fs::set_permissions(entry.path(), belay_platform::permissions(0o400))?;
        }
    }
    Ok(())
}

/// Empties the checkout's `.git`, which would show whatever was scrubbed. An empty repository
/// stays, since it stops an agent from looking for settings in the folders above.
fn forget_history(root: &Path) -> std::io::Result<()> {
    let git = root.join(".git");
    if git.exists() {
        fs::remove_dir_all(&git)?;
    }
    fs::create_dir_all(git.join("objects"))?;
    fs::create_dir_all(git.join("refs"))?;
    fs::write(git.join("HEAD"), "ref: refs/heads/main\n")
}
