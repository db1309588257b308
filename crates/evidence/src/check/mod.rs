//! Running checks, and binding each result to the content it was got on.

mod and_lists;
mod builds;
mod caches;
mod execution;
mod green;
mod output;
pub mod process;
mod reports;
pub(crate) mod runner;
mod shell;
pub mod spool;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use belay_agents::event::EventKind;
use belay_history::config::Config;
use belay_history::config::checks::{Check, CheckDefinition, CheckName, RelativePath};
use belay_history::pinned_step::{self, PinnedStep};
use belay_history::repo::{Location, Repo};
use belay_history::step::Cause;
use belay_history::{approved_rules, health, redaction};
use belay_worktree::WorktreeLocation;

use self::builds::Builds;
use self::execution::{Prepared, WatchedStep, execute};
use self::output::Output;
use self::process::Listener;
use self::runner::CheckRunner;
use self::shell::shell;
use self::spool::Spool;
use crate::freshness::{self, Freshness};
use crate::isolation::Checkout;
use crate::receipt::StoredReceipt;
use crate::surroundings::ignored_files;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub enum CheckSelection {
    /// With no names, all of them.
    Declared {
        names: Vec<CheckName>,
        if_stale: bool,
    },
    /// Run from the folder it was given in, without a shell. It never stands for a declared check.
    AdHoc(Vec<OsString>),
}

pub struct CheckResult {
    pub stored: StoredReceipt,
    /// It was fresh, so it was not run again.
    pub is_reused: bool,
    /// Of a declared check, once all have run.
    pub freshness: Option<Freshness>,
}

impl CheckResult {
    fn new(stored: StoredReceipt, is_reused: bool) -> Self {
        Self {
            stored,
            is_reused,
            freshness: None,
        }
    }

    /// A pass is no good if it is stale already, or if the same content has also failed.
    pub fn is_green(&self) -> bool {
        self.stored.summary.is_pinned_pass()
            && green::is_green(self.freshness.as_slice(), [&self.stored])
    }
}

pub fn run(
    repo: &Repo,
    which: &CheckSelection,
    listener: &mut dyn Listener,
    spool: Option<&Spool>,
) -> Result<Vec<CheckResult>> {
    repo.require_config()?;
    let (mut checks, mut reusable) = match which {
        CheckSelection::AdHoc(words) => (vec![ad_hoc(repo, words)?], Vec::new()),
        CheckSelection::Declared { names, if_stale } => {
            let chosen = repo.config.select(names)?;
            (
                chosen,
                if *if_stale {
                    fresh_results(repo)?
                } else {
                    Vec::new()
                },
            )
        }
    };
    // The scan after one check is also the scan before the next.
    let mut latest = None;
    let is_declared = matches!(which, CheckSelection::Declared { .. });
    let has_work = checks
        .iter()
        .any(|check| result_of(check, &reusable).is_none());
    if is_declared && has_work && repo.config.declared().len() > 1 {
        // The others may run what these build.
        let now = WatchedStep::take(repo, Cause::BeforeCheck, &checks)?;
        let builders = Builds::load(repo, &now.step)?.outdated(repo, &now.step)?;
        let is_builder =
            |name: &Option<CheckName>| builders.iter().any(|check| check.name == *name);
        checks.retain(|check| !is_builder(&check.name));
        reusable.retain(|stored| !is_builder(&stored.summary.check));
        latest = builders.is_empty().then_some(now);
        checks.splice(..0, builders);
    }
    let reused = checks
        .iter()
        .filter_map(|check| result_of(check, &reusable));
    let mut results = Vec::from_iter(reused.map(|stored| CheckResult::new(stored.clone(), true)));
    checks.retain(|check| result_of(check, &reusable).is_none());

    // A formatter overwrites what no step may hold yet.
    let has_prepare = checks
        .iter()
        .any(|check| check.definition.prepare.is_some());
    if has_prepare && latest.take().is_none() {
        pinned_step::take(repo, Cause::BeforeCheck)?;
    }
    // Every `prepare` comes first, or a formatter would make the checks before it stale.
    let redactor = redaction::thorough_redactor(repo)?;
    let mut ready = Vec::new();
    for check in &checks {
        let mut output = Output::new(repo.store(), &redactor)?;
        let refusal = CheckRunner::in_worktree(repo, check, listener)?
            .prepare(check.title(), &mut |bytes| output.push(bytes));
        let command = match which {
            CheckSelection::AdHoc(words) => program(words),
            CheckSelection::Declared { .. } => shell(&check.definition.run),
        };
        ready.push(Prepared {
            check,
            command,
            refusal,
            output,
        });
        if listener.is_cancelled() {
            break;
        }
    }
    for (position, prepared) in ready.into_iter().enumerate() {
        if listener.is_cancelled() && prepared.refusal.is_none() {
            continue;
        }
        let (stored, after) = execute(
            repo,
            prepared,
            latest,
            &checks[position + 1..],
            listener,
            spool,
        )?;
        results.push(CheckResult::new(stored, false));
        latest = Some(after);
    }
    if results.is_empty() {
        return Err(Error::Interrupted);
    }
    results.sort_by_key(|result| result.stored.summary.check.clone());
    let last = match latest {
        Some(latest) => latest.step,
        None => pinned_step::take(repo, Cause::BeforeCheck)?,
    };
    conclude(repo, results, &last)
}

fn result_of<'a>(check: &Check, results: &'a [StoredReceipt]) -> Option<&'a StoredReceipt> {
    results
        .iter()
        .find(|stored| stored.summary.check == check.name)
}

/// Marks the step if it is green, and tells each result how its check stands now.
fn conclude(
    repo: &Repo,
    mut results: Vec<CheckResult>,
    last: &PinnedStep,
) -> Result<Vec<CheckResult>> {
    let content = (&last.pinned, &last.since_step.scan.snapshot);
    let states = freshness::states_of(repo, &repo.config.declared(), Some(&last.run), content)?;
    let is_green = green::is_green(&states, results.iter().map(|result| &result.stored));
    green::mark(repo, &last.run, last.step, is_green)?;
    for result in &mut results {
        let name = result.stored.summary.check.as_ref();
        result.freshness = states
            .iter()
            .find(|state| Some(&state.name) == name)
            .cloned();
    }
    Ok(results)
}

/// Notes what a tool does to the checks' rules and surroundings. Call before its event is heard.
pub fn note_for_checks(repo: &Repo, kind: &EventKind) -> Result<()> {
    match kind {
        EventKind::BeforeTool(tool) => ignored_files::note_ignored_files(repo, tool, false),
        EventKind::AfterTool { tool, .. } => {
            approved_rules::note_rules_after(repo, tool)?;
            ignored_files::note_ignored_files(repo, tool, true)
        }
        _ => Ok(()),
    }
}

/// Whether a tool has changed an ignored file since `time`. No step shows that.
pub fn has_ignored_edits_since(repo: &Repo, time: jiff::Timestamp) -> bool {
    ignored_files::has_edits_since(repo, time)
}

/// Runs each check's `setup`, which a new worktree needs as a scratch checkout does. Returns
/// why one failed, if one did.
pub fn set_up(repo: &Repo, listener: &mut dyn Listener) -> Result<Option<String>> {
    Checkout::mark_as_task(&repo.worktree).map_err(Error::file(repo.root()))?;
    for check in repo.config.declared() {
        let title = format!("{}: setup", check.title());
        if let Some(refusal) = CheckRunner::in_worktree(repo, &check, listener)?.set_up(&title) {
            return Ok(Some(refusal.remarks.join("; ")));
        }
    }
    Ok(None)
}

fn ad_hoc(repo: &Repo, words: &[OsString]) -> Result<Check> {
    let here = repo.repo_path(".".as_ref())?;
    let definition = CheckDefinition {
        run: redaction::command_line(repo, words)?,
        cwd: here.map(|path| RelativePath(path.as_path().to_string_lossy().into_owned())),
        ..CheckDefinition::default()
    };
    Ok(Check::new(None, definition, &repo.config.reports()))
}

/// The results that need not be got again. One that was cut short is no result.
fn fresh_results(repo: &Repo) -> Result<Vec<StoredReceipt>> {
    let states = freshness::present_states(repo)?.into_iter();
    let fresh = states.filter(|state| state.passes + state.failures > 0);
    Ok(fresh
        .filter_map(|state| state.stored.map(|stored| *stored))
        .collect())
}

/// A declared check's bare command, unless running the check means the same and can be recorded.
pub fn plain_command(
    location: &Location,
    repo: Option<&Repo>,
    name: &CheckName,
) -> Result<Option<Command>> {
    let root = WorktreeLocation::around(&location.dir)
        .map_or_else(|| location.dir.clone(), |found| found.root);
    let config = match repo {
        Some(repo) if repo.require_config().is_ok() => repo.config.clone(),
        _ => Config::load(&root)?,
    };
    let checks = config.select(std::slice::from_ref(name))?;
    let is_same = |check: &&Check| {
        repo.is_some_and(|repo| {
            is_folder_of(repo, check, &location.dir)
                && health::test_config(repo)
                    .and(health::test_recording(repo))
                    .is_ok()
        })
    };
    Ok(checks
        .iter()
        .find(|check| !is_same(check))
        .map(|check| shell(&check.definition.run)))
}

fn program(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().map_or("".as_ref(), OsString::as_os_str));
    command.args(words.iter().skip(1));
    command
}

pub fn is_folder_of(repo: &Repo, check: &Check, dir: &Path) -> bool {
    let cwd = check.definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
    let folders = dir
        .canonicalize()
        .ok()
        .zip(repo.root().join(cwd).canonicalize().ok());
    folders.is_some_and(|(given, wanted)| given == wanted)
}
