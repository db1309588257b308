//! Running checks, and binding each result to the content it was got on.

mod and_lists;
mod builds;
mod caches;
pub(crate) mod execution;
mod output;
pub mod process;
mod reports;
mod shell;
pub mod spool;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use belay_agents::event::EventKind;
use belay_history::clock::unique_id;
use belay_history::config::Config;
use belay_history::config::checks::{Check, CheckDefinition, CheckName, RelativePath};
use belay_history::pinned_step::{self, PinnedStep};
use belay_history::repo::{Location, Repo};
use belay_history::step::Cause;
use belay_history::{approved_rules, health, redaction, steps};
use belay_records::RouteKind;
use belay_records::internal::text;
use belay_store::{Durability, Mark};
use belay_worktree::{Entry, RepoPath, RewriteWatch, WorktreeLocation};

use self::builds::Builds;
use self::execution::CheckRunner;
use self::output::Output;
use self::process::Listener;
use self::shell::shell;
use self::spool::Spool;
use crate::freshness::{self, CheckState, Freshness};
use crate::isolation::Checkout;
use crate::receipt::documents::{InputsDocument, Outcome, ResultDocument};
use crate::receipt::{self, NewReceipt, StoredReceipt};
use crate::surroundings::{Stamping, ignored_files};
use crate::{Error, Result, inputs};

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
    /// A pass is no good if it is stale already, or if the same content has also failed.
    pub fn is_green(&self) -> bool {
        let mut states = self.freshness.iter();
        self.stored.summary.is_pinned_pass() && states.all(|now| now.state == CheckState::Passed)
    }
}

pub fn run(
    repo: &Repo,
    which: &CheckSelection,
    listener: &mut dyn Listener,
    spool: Option<&Spool>,
) -> Result<Vec<CheckResult>> {
    repo.require_config()?;
    let (checks, reusable) = match which {
        CheckSelection::AdHoc(words) => (vec![ad_hoc(repo, words)?], Vec::new()),
        CheckSelection::Declared { names, if_stale } => choose_checks(repo, names, *if_stale)?,
    };
    let reused = |check: &Check| {
        reusable
            .iter()
            .find(|stored| stored.summary.check == check.name)
    };

    // A formatter overwrites what no step may hold yet.
    if checks
        .iter()
        .any(|check| check.definition.prepare.is_some())
    {
        pinned_step::take(repo, Cause::BeforeCheck)?;
    }
    // Every `prepare` comes first, or a formatter would make the checks before it stale.
    let redactor = redaction::thorough_redactor(repo)?;
    let mut ready = Vec::new();
    for check in checks.iter().filter(|check| reused(check).is_none()) {
        let mut output = Output::new(repo.store(), &redactor)?;
        let (title, script) = (
            format!("{}: prepare", check.title()),
            check.definition.prepare.as_deref(),
        );
        let refusal =
            site(repo, check, listener)?.prelude(&title, script, &mut |bytes| output.push(bytes));
        ready.push((check, output, refusal));
        if listener.is_cancelled() {
            break;
        }
    }
    let mut results: Vec<_> = checks
        .iter()
        .filter_map(reused)
        .map(|stored| (stored.clone(), true))
        .collect();
    let mut last = None;
    for (check, output, refusal) in ready {
        if listener.is_cancelled() && refusal.is_none() {
            continue;
        }
        let command = match which {
            CheckSelection::AdHoc(words) => program(words),
            CheckSelection::Declared { .. } => shell(&check.definition.run),
        };
        let (stored, after) =
            execute(repo, check, refusal.ok_or(command), output, listener, spool)?;
        results.push((stored, false));
        last = Some(after);
    }
    if results.is_empty() {
        return Err(Error::Interrupted);
    }
    results.sort_by_key(|(stored, _)| stored.summary.check.clone());
    let last = last.map_or_else(|| pinned_step::take(repo, Cause::BeforeCheck), Ok)?;
    conclude(repo, results, last)
}

/// The checks to run, in order, and the results that can stand for some of them.
fn choose_checks(
    repo: &Repo,
    names: &[CheckName],
    if_stale: bool,
) -> Result<(Vec<Check>, Vec<StoredReceipt>)> {
    let mut chosen = repo.config.select(names)?;
    let mut reusable = if if_stale {
        fresh_results(repo)?
    } else {
        Vec::new()
    };
    let is_reusable = |check: &Check| {
        reusable
            .iter()
            .any(|stored| stored.summary.check == check.name)
    };
    if chosen.iter().all(is_reusable) || repo.config.declared().len() == 1 {
        return Ok((chosen, reusable));
    }
    // The others may run what these build.
    let now = pinned_step::take(repo, Cause::BeforeCheck)?;
    let builders = Builds::load(repo, &now)?.outdated(repo, &now)?;
    let is_builder = |name: &Option<CheckName>| builders.iter().any(|check| check.name == *name);
    chosen.retain(|check| !is_builder(&check.name));
    reusable.retain(|stored| !is_builder(&stored.summary.check));
    Ok(([builders, chosen].concat(), reusable))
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
        let (title, script) = (
            format!("{}: setup", check.title()),
            check.definition.setup.as_deref(),
        );
        if let Some(refusal) = site(repo, &check, listener)?.prelude(&title, script, &mut |_| {}) {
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

fn site<'a>(
    repo: &'a Repo,
    check: &'a Check,
    listener: &'a mut dyn Listener,
) -> Result<CheckRunner<'a>> {
    Ok(CheckRunner {
        root: repo.worktree.root(),
        checkout: Checkout::of_worktree(&repo.worktree),
        definition: &check.definition,
        redactor: redaction::redactor(repo)?,
        listener,
    })
}

/// `refusal` is the result if the check cannot start, else the command to run.
fn execute(
    repo: &Repo,
    check: &Check,
    refusal: std::result::Result<ResultDocument, Command>,
    mut output: Output<'_>,
    listener: &mut dyn Listener,
    spool: Option<&Spool>,
) -> Result<(StoredReceipt, PinnedStep)> {
    let mut before = pinned_step::take(repo, Cause::BeforeCheck)?;
    if caches::touch_backdated_files(repo, check, &before)? {
        before = pinned_step::take(repo, Cause::BeforeCheck)?;
    }
    caches::delete_old_bytecode(repo.root(), &before.since_step.scan);
    let builds = Builds::load(repo, &before)?;
    let failed_builds = builds.failed(repo);
    let mut inputs = inputs::inputs(repo, check, &before.pinned)?;
    let absent = before
        .since_step
        .scan
        .not_checked_out(&repo.objects(), &check.scope())?;
    // A step's time is cut to the millisecond.
    let looked = before.since_step.at.as_nanosecond() + 1_000_000;
    let watch = RewriteWatch::start(
        &repo.worktree,
        &before.since_step.scan,
        looked,
        check.scope(),
    );
    let stamping = check.name.as_ref();
    let stamping = stamping.map(|_| Stamping::begin(repo, check, &before.since_step.scan));
    let stamping = stamping.transpose()?;
    let mut site = site(repo, check, listener)?;
    let mut result = refusal.unwrap_or_else(|mut command| {
        caches::keep_bytecode_out_of_the_tree(repo, &mut command);
        site.run(check.title(), command, &mut |bytes| output.push(bytes))
    });
    result
        .remarks
        .extend(inputs::idle_patterns(repo, check, &before.pinned)?);
    // A failure counts anyway, and a command that has no `paths` could never do better.
    let is_doubted = !result.status.is_failure() && repo.config.can_narrow(check);
    match absent {
        Some(path) if is_doubted => inputs.unpinned.push(format!(
            "{path}: left out by a sparse checkout, and not by `paths`"
        )),
        Some(path) => result.remarks.push(format!(
            "it ran in a sparse checkout, which leaves out {path}"
        )),
        None => {}
    }
    let after = pinned_step::take(repo, Cause::AfterCheck)?;
    let passed_on = (result.status == Outcome::Passed).then_some(inputs.digest);
    let is_build = builds.note_execution(repo, check, passed_on, &after.since_step.scan)?;
    if !is_build && check.name.is_some() {
        let why = |name: &String| format!("the output of {name}, which has failed");
        inputs.unpinned.extend(failed_builds.iter().map(why));
    }
    let stamp = stamping.map(|stamping| stamping.finish(repo, check, &after.since_step.scan));
    let stamp = stamp.transpose()?;
    let hidden = reports::hidden_sources(repo.root(), &check.reports, &before.since_step.scan);
    inputs.unpinned.extend(hidden);
    inputs
        .unpinned
        .extend(changed_meanwhile(repo, check, (&before, &after), watch)?);

    let (output, cut) = output.finish(repo.store())?;
    let evidence = NewReceipt {
        kind: RouteKind::EvaluateTest,
        inputs: InputsDocument::new(repo, check, &before.pinned, inputs)?,
        result,
        output: Some(output),
        missing: Vec::from_iter(
            (cut > 0).then(|| format!("output: {cut} bytes were cut from its middle")),
        ),
    };
    if let Some(spool) = spool {
        spool::spool(repo, spool, &evidence, stamp.as_ref())?;
    }
    let stored =
        receipt::store_stamped(repo, unique_id(), &before.run, before.step, evidence, stamp)?;
    Ok((stored, after))
}

/// Marks the step green if every declared check passes on it; with none, if this one did.
fn conclude(
    repo: &Repo,
    results: Vec<(StoredReceipt, bool)>,
    last: PinnedStep,
) -> Result<Vec<CheckResult>> {
    let content = (&last.pinned, &last.since_step.scan.snapshot);
    let states = freshness::states_of(repo, &repo.config.declared(), Some(&last.run), content)?;
    let is_green = match states.is_empty() {
        true => results.iter().all(|(s, _)| s.summary.is_pinned_pass()),
        false => states.iter().all(|state| state.state == CheckState::Passed),
    };
    let store = repo.store();
    store.write(Durability::PowerLoss, |tx| {
        tx.set_mark(last.run.id, Mark::Green, last.step, is_green)
    })?;
    let checked = |(stored, is_reused): (StoredReceipt, bool)| CheckResult {
        freshness: states
            .iter()
            .find(|state| Some(&state.name) == stored.summary.check.as_ref())
            .cloned(),
        stored,
        is_reused,
    };
    Ok(results.into_iter().map(checked).collect())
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

/// How many files that changed during an execution a receipt names.
const NAMED: usize = 20;

/// Why the inputs are not pinned: the files that changed, or may have changed and changed back.
fn changed_meanwhile(
    repo: &Repo,
    check: &Check,
    (before, after): (&PinnedStep, &PinnedStep),
    watch: RewriteWatch,
) -> Result<Vec<String>> {
    let objects = repo.objects();
    let mut changes = objects.compare(&before.pinned, &after.pinned)?;
    // A step may have seen a file change and change back. A test's own new files come and go,
    // but not those that a tool was given by name.
    for number in (before.step + 1..after.step).filter(|_| before.run.id == after.run.id) {
        let step = steps::numbered(repo, &before.run, number)?;
        let between = steps::snapshot_of(repo, &before.run, &step)?;
        let tool = step.author.and_then(|author| author.tool);
        let is_named = |path: &RepoPath| {
            let mut inputs = tool.iter().map(|tool| &tool.input);
            inputs.any(|input| input.contains(&path.to_string()))
        };
        let mut between = objects.compare(&before.since_step.scan.snapshot, &between)?;
        between.retain(|change| change.before != Entry::Absent || is_named(&change.path));
        changes.extend(between);
    }
    let scope = check.scope();
    changes.retain(|change| {
        scope.may_depend_on(change) && !change.before.is_same_to_git(&change.after)
    });
    let mut paths: BTreeSet<_> = changes.into_iter().map(|change| change.path).collect();
    let mut what = "changed";
    if paths.is_empty() {
        paths = watch.finish(&objects, &before.since_step.scan.snapshot)?;
        what = "was rewritten";
    }
    let mut named: Vec<_> = paths
        .iter()
        .take(NAMED)
        .map(|path| format!("{path} {what} while it ran"))
        .collect();
    named.extend(
        (paths.len() > NAMED)
            .then(|| format!("and {}", text::count(paths.len() - NAMED, "other file"))),
    );
    Ok(named)
}
