//! Running checks, and tying each result to the content that it ran on.

pub mod agent_run;
mod and_lists;
pub mod auto;
mod builds;
mod caches;
mod execution;
mod green;
mod output;
pub mod process;
mod reports;
pub(crate) mod runner;
pub(crate) mod sharing;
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
use belay_worktree::{Scratch, Snapshot, WorktreeLocation};

use self::builds::Builds;
use self::execution::{Prepared, WatchedStep, execute};
use self::output::Output;
use self::process::Listener;
use self::runner::CheckRunner;
use self::shell::shell;
use self::spool::Spool;
use crate::freshness::{self, Freshness};
use crate::isolation::{Borrowing, Checkout};
use crate::receipt::StoredReceipt;
use crate::receipt::documents::Outcome;
use crate::runners::command::without_fail_fast;
use crate::surroundings::ignored_files::{self, ToolPhase};
use crate::{Error, Result};

/// Which checks to run.
#[derive(Debug, Clone)]
pub enum CheckSelection {
    /// The named checks of `belay.toml`, or all if `names` is empty. `if_stale` skips fresh ones.
    Declared {
        names: Vec<CheckName>,
        if_stale: bool,
    },
    /// A command line, run in the current folder without a shell. It counts for no declared check.
    AdHoc(Vec<OsString>),
}

/// One check's result from [`run`].
pub struct CheckResult {
    pub stored: StoredReceipt,
    /// True if the check had a fresh result, or was running already, and so was not run again.
    pub is_reused: bool,
    /// A declared check's state after all the checks have run.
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

    /// Whether the check passed, and the pass is neither stale already nor flaky.
    pub fn is_green(&self) -> bool {
        self.stored.summary.is_pinned_pass()
            && green::is_green(self.freshness.as_slice(), [&self.stored])
    }
}

/// Runs the selected checks, and stores a receipt for each. Outdated builds run first.
pub fn run(
    repo: &Repo,
    selection: &CheckSelection,
    listener: &mut dyn Listener,
    spool: Option<&Spool>,
) -> Result<Vec<CheckResult>> {
    repo.require_config()?;
    let _priority = auto::priority::make_way(repo);
    let (mut checks, mut reusable) = match selection {
        CheckSelection::AdHoc(argv) => (vec![ad_hoc(repo, argv)?], Vec::new()),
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
    let is_declared = matches!(selection, CheckSelection::Declared { .. });
    let has_work = checks
        .iter()
        .any(|check| result_of(check, &reusable).is_none());
    if is_declared && has_work && repo.config.declared().len() > 1 {
        // Outdated builds go first, since the other checks may run their output.
        let now = WatchedStep::take(repo, Cause::BeforeCheck, &checks)?;
        let builders =
            Builds::load(repo, &now.step.since_step.scan)?.outdated(repo, &now.step.pinned)?;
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

    // Take a step first: `prepare` may be a formatter that overwrites unrecorded edits.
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
        let command = match selection {
            CheckSelection::AdHoc(argv) => program(argv),
            CheckSelection::Declared { .. } => shell(&without_fail_fast(&check.definition.run)),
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
        let (result, after) = execute(
            repo,
            prepared,
            latest,
            &checks[position + 1..],
            listener,
            spool,
        )?;
        results.push(result);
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

/// Marks the last step as green or not, and fills in each result's `freshness`.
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

/// Notes a tool's changes to the checks' rules and surroundings. Call before handling its event.
pub fn note_for_checks(repo: &Repo, kind: &EventKind) -> Result<()> {
    match kind {
        EventKind::BeforeTool(tool) => {
            ignored_files::note_ignored_files(repo, tool, ToolPhase::Before)
        }
        EventKind::AfterTool { tool, .. } => {
            approved_rules::note_rules_after(repo, tool)?;
            ignored_files::note_ignored_files(repo, tool, ToolPhase::After)
        }
        _ => Ok(()),
    }
}

/// Whether a tool has changed an ignored file since `time`. No step shows that.
pub fn has_ignored_edits_since(repo: &Repo, time: jiff::Timestamp) -> bool {
    ignored_files::has_edits_since(repo, time)
}

/// Runs each check's `setup` in a task's new worktree. Returns the reason if one fails.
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

/// Runs `checks` on `snapshot` as if `repo` had it checked out, with the ignored files that are there.
/// Returns the name of the first that does not pass. No receipt is stored.
pub fn first_failure_on(
    repo: &Repo,
    snapshot: &Snapshot,
    checks: &[Check],
    listener: &mut dyn Listener,
) -> Result<Option<String>> {
    let mut scratch = Scratch::new(&repo.worktree)?;
    for check in checks {
        let result = runner::run_in_scratch(
            repo,
            &mut scratch,
            Borrowing::AllIgnored,
            snapshot,
            check.title(),
            &check.definition,
            listener,
        )?;
        if result.status != Outcome::Passed {
            return Ok(Some(check.title().to_owned()));
        }
    }
    Ok(None)
}

pub(crate) fn ad_hoc(repo: &Repo, argv: &[OsString]) -> Result<Check> {
    let here = repo.repo_path(".".as_ref())?;
    let definition = CheckDefinition {
        run: redaction::command_line(repo, argv)?,
        cwd: here.map(|path| RelativePath(path.as_path().to_string_lossy().into_owned())),
        ..CheckDefinition::default()
    };
    Ok(Check::new(None, definition, &repo.config.reports()))
}

/// The receipts of the checks that need not run again. An interrupted execution does not count.
fn fresh_results(repo: &Repo) -> Result<Vec<StoredReceipt>> {
    let states = freshness::present_states(repo)?.into_iter();
    let fresh = states.filter(|state| state.passes + state.failures > 0);
    Ok(fresh
        .filter_map(|state| state.stored.map(|stored| *stored))
        .collect())
}

/// The bare command of the check `name`, to run instead of the check. `None` if `location` is the
/// check's own folder and a receipt can be recorded, so that the check should run as usual.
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

fn program(argv: &[OsString]) -> Command {
    let mut command = Command::new(argv.first().map_or("".as_ref(), OsString::as_os_str));
    command.args(argv.iter().skip(1));
    command
}

/// Whether `dir` is the folder that `check` runs in.
pub fn is_folder_of(repo: &Repo, check: &Check, dir: &Path) -> bool {
    let cwd = check.definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
    let folders = dir
        .canonicalize()
        .ok()
        .zip(repo.root().join(cwd).canonicalize().ok());
    folders.is_some_and(|(given, wanted)| given == wanted)
}
