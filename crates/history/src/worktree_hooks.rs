//! Whether hooks are enabled in a repository, when they last ran, and how they failed.
//!
//! This state is in plain files beside the database, so that it works when the database does not.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use belay_agents::event::Shell;
use belay_records::internal::{Agent, text};
use belay_worktree::RepoPath;
use belay_worktree::{Worktree, WorktreeLocation};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::now;
use crate::repo::Repo;
use crate::{Error, Result, config, fallback_dir, marker, shell_words};

pub const ENABLED: &str = "hooks-enabled";
const HEARD: &str = "heard";
const FAILURES: &str = "hook-failures.jsonl";
/// Past this size the older half of the failures is dropped.
const FAILURES_LIMIT: u64 = 256 << 10;

/// A worktree and its hook state, found without opening git or the store.
#[derive(Debug, Clone)]
pub struct WorktreeHooks(WorktreeLocation);

/// One failure of a hook, as the failure log has it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HookFailure {
    pub agent: Agent,
    pub at: Timestamp,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    worktree: Option<String>,
}

/// When an agent's hooks last ran, and how often they have failed.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentReport {
    pub agent: Agent,
    pub heard_at: Timestamp,
    /// The number of failures since `belay doctor` last found nothing wrong.
    pub failures: usize,
    pub last_failure: Option<HookFailure>,
}

impl WorktreeHooks {
    /// Finds the worktree that contains `path`, which need not exist.
    pub fn around(path: &Path) -> Option<Self> {
        WorktreeLocation::around(path).map(Self)
    }

    /// Whether hooks were recording around `dir` until its `.git` was deleted, which disabled them.
    pub fn is_lost(dir: &Path) -> bool {
        let lost = || marker::lost_checkpoint(&Worktree::discover(dir).ok()?);
        WorktreeLocation::has_marker_above(dir)
            && lost().is_some_and(|last| last.fingerprint.flow_id.is_some())
    }

    pub fn root(&self) -> &Path {
        &self.0.root
    }

    pub fn store_dir(&self) -> &Path {
        &self.0.store_dir
    }

    /// The nearest worktree around this one that `is_on` picks, if its steps hold this one's files.
    pub fn enclosing(&self, is_on: &dyn Fn(&Self) -> bool) -> Option<Self> {
        let outer = |inner: &Self| Self::around(inner.root().parent()?);
        let found = std::iter::successors(outer(self), outer).find(is_on)?;
        let path = RepoPath::new(
            self.root()
                .strip_prefix(found.root())
                .ok()?
                .as_os_str()
                .as_encoded_bytes(),
        )?;
        let is_held = || {
            Worktree::discover(found.root())
                .and_then(|outer| outer.ignores_folder(&path))
                .is_ok_and(|is_ignored| !is_ignored)
        };
        (!self.shares_store_with(&found) && is_held()).then_some(found)
    }

    /// The roots of all the repository's worktrees.
    pub fn all_roots(&self) -> Vec<PathBuf> {
        [vec![self.0.root.clone()], self.0.other_worktrees()].concat()
    }

    /// Whether both are worktrees of one repository.
    pub fn shares_store_with(&self, other: &Self) -> bool {
        self.0.store_dir == other.0.store_dir
    }

    /// The repository's other worktrees that the command in `shell` enters or names a path in.
    pub fn others_reached_by(&self, shell: &Shell) -> Vec<Self> {
        // A path to this worktree may lead through another that holds it.
        let script = shell.command.replace(&*self.root().to_string_lossy(), ".");
        let roots = self.0.other_worktrees().into_iter();
        let reached = roots.filter(|root| {
            let script = if self.root().starts_with(root) {
                &script
            } else {
                &shell.command
            };
            shell_words::reaches(script, &shell.dir, root)
        });
        reached.filter_map(|root| Self::around(&root)).collect()
    }

    /// Whether hooks are enabled. The setting is shared by all worktrees of a repository.
    pub fn is_enabled(&self) -> bool {
        self.file(ENABLED).exists()
    }

    /// When hooks were enabled, if they are.
    pub fn enabled_at(&self) -> Option<Timestamp> {
        self.file(ENABLED)
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .try_into()
            .ok()
    }

    pub fn has_config(&self) -> bool {
        self.root().join(config::FILE_NAME).is_file()
    }

    pub fn disable(&self) -> Result<()> {
        remove(&self.file(ENABLED))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.store_dir.join(name)
    }

    /// Notes that a hook of `agent` has just run. Errors are ignored: the step then fails too, and
    /// that is reported.
    pub fn note_hook_ran(&self, agent: Agent) {
        let path = self.file(HEARD).join(agent.as_str());
        let touch = || {
            File::options()
                .create(true)
                .append(true)
                .open(&path)?
                .set_modified(std::time::SystemTime::now())
        };
        let _ = touch().or_else(|_| fs::create_dir(self.file(HEARD)).and_then(|()| touch()));
    }

    /// Logs a hook's failure in the store's folder, or else in the fallback folder.
    pub fn note_failure(&self, agent: Agent, message: &str) {
        let failure = HookFailure {
            agent,
            at: now(),
            message: text::one_line(message, 500),
            worktree: Some(self.root().display().to_string()),
        };
        let append = |path: PathBuf| append_line(&path, &failure);
        let elsewhere = |_| append(fallback_dir::create(&self.0.store_dir)?.join(FAILURES));
        // There is no third place to say that this failed too.
        let _ = append(self.file(FAILURES)).or_else(elsewhere);
    }

    fn failure_files(&self) -> Vec<PathBuf> {
        let dirs = fallback_dir::existing(&self.0.store_dir).into_iter();
        dirs.map(|dir| dir.join(FAILURES))
            .chain([self.file(FAILURES)])
            .collect()
    }

    pub fn forget_failures(&self) -> Result<()> {
        self.failure_files()
            .iter()
            .try_for_each(|path| remove(path))
    }

    /// Forgets that the agent's hooks ran, so that their deliberate removal is not reported as a
    /// fault.
    pub fn forget_hook_ran(&self, agent: Agent) -> Result<()> {
        remove(&self.file(HEARD).join(agent.as_str()))
    }

    fn failures(&self) -> Vec<HookFailure> {
        let files = self
            .failure_files()
            .into_iter()
            .filter_map(|path| fs::read(path).ok());
        let lines = files.collect::<Vec<_>>().join(&b'\n');
        let lines = lines.split(|&byte| byte == b'\n');
        lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    /// The logged failures of hooks in this worktree.
    pub fn failures_here(&self) -> Vec<HookFailure> {
        let root = self.root().display().to_string();
        let mut failures = self.failures();
        failures.retain(|failure| {
            failure
                .worktree
                .as_ref()
                .is_none_or(|worktree| *worktree == root)
        });
        failures
    }

    /// A report for each agent whose hooks have run, the latest first.
    pub fn reports(&self) -> Vec<AgentReport> {
        let failures = self.failures();
        let report = |agent: Agent| {
            let own = || failures.iter().filter(|failure| failure.agent == agent);
            let last_failure = own().max_by_key(|failure| failure.at).cloned();
            let touched = self
                .file(HEARD)
                .join(agent.as_str())
                .metadata()
                .and_then(|meta| meta.modified());
            let touched = touched.ok().and_then(|at| Timestamp::try_from(at).ok());
            let heard_at = touched.max(last_failure.as_ref().map(|failure| failure.at))?;
            Some(AgentReport {
                agent,
                heard_at,
                failures: own().count(),
                last_failure,
            })
        };
        let mut reports: Vec<_> = Agent::ALL.into_iter().filter_map(report).collect();
        reports.sort_by_key(|report| std::cmp::Reverse(report.heard_at));
        reports
    }
}

/// The folder that holds each conversation's present turn. It exists once a repository is enabled.
pub fn turns_dir() -> Option<PathBuf> {
    Some(belay_platform::state_dir()?.join("belay/turns"))
}

pub fn enable_hooks(repo: &Repo) -> Result<()> {
    // Without it, only a prompt that is given in another folder is missed.
    let _ = turns_dir().map(|dir| belay_platform::create_private_dir(&dir));

    let path = repo.store().dir().join(ENABLED);
    // Its time says since when, so one that is there is left as it is.
    File::options()
        .create(true)
        .append(true)
        .open(&path)
        .map(drop)
        .map_err(Error::file(&path))
}

fn append_line(path: &Path, failure: &HookFailure) -> io::Result<()> {
    if path
        .metadata()
        .is_ok_and(|meta| meta.len() > FAILURES_LIMIT)
    {
        let all = fs::read(path)?;
        fs::write(path, &all[all.len() / 2..])?;
    }
    // The line feed comes first, to end a line that a full disk cut short.
    let line = format!("\n{}", serde_json::to_string(failure)?);
    File::options()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(line.as_bytes())
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file(path)(error)),
        _ => Ok(()),
    }
}
