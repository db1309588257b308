//! Running checks, and binding each result to the content it was got on.

mod and_lists;
mod approval;
mod builds;
mod caches;
mod definition;
mod execution;
mod freshness;
mod inputs;
mod junit;
mod moment;
mod output;
mod process;
mod reports;
mod retries;
mod shell;
mod spool;
mod surroundings;

use std::ffi::OsString;
use std::process::Command;

use belay_records::RouteKind;
use belay_store::{Durability, Mark};
use belay_worktree::{RewriteWatch, WorktreeLocation};

pub use self::approval::RuleChange;
pub(crate) use self::approval::{enforce_approved_rules, note_rules};
use self::builds::Builds;
pub(crate) use self::definition::CheckDefinition;
pub use self::definition::CheckName;
pub use self::definition::RelativePath;
use self::execution::CheckRunner;
pub use self::freshness::{CheckState, Freshness};
pub(crate) use self::inputs::{Check, Inputs};
pub use self::junit::{Test, TestStatus};
pub(crate) use self::moment::PinnedStep;
use self::output::Output;
pub use self::process::{Ending, Listener, supervise};
use self::shell::shell;
use self::surroundings::Stamping;
pub use self::surroundings::SurroundingsStamp;
pub(crate) use self::surroundings::missing_from_commit;
use crate::config::Config;
use crate::evidence::{InputsDocument, NewReceipt, ResultDocument, StoredReceipt};
use crate::isolation::Checkout;
use crate::workspace::unique_id;
use crate::{Cause, Error, EventKind, Location, Outcome, Repo, Result};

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

impl Repo {
    pub fn check(
        &self,
        which: &CheckSelection,
        listener: &mut dyn Listener,
    ) -> Result<Vec<CheckResult>> {
        self.require_config()?;
        let (checks, reusable) = match which {
            CheckSelection::AdHoc(words) => (vec![self.ad_hoc(words)?], Vec::new()),
            CheckSelection::Declared { names, if_stale } => self.choose_checks(names, *if_stale)?,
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
            self.pinned_step(Cause::BeforeCheck)?;
        }
        // Every `prepare` comes first, or a formatter would make the checks before it stale.
        let redactor = self.thorough_redactor()?;
        let mut ready = Vec::new();
        for check in checks.iter().filter(|check| reused(check).is_none()) {
            let mut output = Output::new(self.store(), &redactor)?;
            let (title, script) = (
                format!("{}: prepare", check.title()),
                check.definition.prepare.as_deref(),
            );
            let refusal = self
                .site(check, listener)?
                .prelude(&title, script, &mut |bytes| output.push(bytes));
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
            let (stored, after) = self.execute(check, refusal.ok_or(command), output, listener)?;
            results.push((stored, false));
            last = Some(after);
        }
        if results.is_empty() {
            return Err(Error::Interrupted);
        }
        results.sort_by_key(|(stored, _)| stored.summary.check.clone());
        let last = last.map_or_else(|| self.pinned_step(Cause::BeforeCheck), Ok)?;
        self.conclude(results, last)
    }

    /// The checks to run, in order, and the results that can stand for some of them.
    fn choose_checks(
        &self,
        names: &[CheckName],
        if_stale: bool,
    ) -> Result<(Vec<Check>, Vec<StoredReceipt>)> {
        let mut chosen = self.config.select(names)?;
        let mut reusable = if if_stale {
            self.fresh_results()?
        } else {
            Vec::new()
        };
        let is_reusable = |check: &Check| {
            reusable
                .iter()
                .any(|stored| stored.summary.check == check.name)
        };
        if chosen.iter().all(is_reusable) || self.config.declared().len() == 1 {
            return Ok((chosen, reusable));
        }
        // The others may run what these build.
        let now = self.pinned_step(Cause::BeforeCheck)?;
        let builders = Builds::load(self, &now)?.outdated(self, &now)?;
        let is_builder =
            |name: &Option<CheckName>| builders.iter().any(|check| check.name == *name);
        chosen.retain(|check| !is_builder(&check.name));
        reusable.retain(|stored| !is_builder(&stored.summary.check));
        Ok(([builders, chosen].concat(), reusable))
    }

    /// Notes what a tool does to the checks' rules and surroundings. Call before its event is heard.
    pub fn note_for_checks(&self, kind: &EventKind) -> Result<()> {
        match kind {
            EventKind::BeforeTool(tool) => surroundings::note_ignored_files(self, tool, false),
            EventKind::AfterTool { tool, .. } => {
                approval::note_rules_after(self, tool)?;
                surroundings::note_ignored_files(self, tool, true)
            }
            _ => Ok(()),
        }
    }

    /// Whether a tool has changed an ignored file since `time`. No step shows that.
    pub fn has_ignored_edits_since(&self, time: jiff::Timestamp) -> bool {
        surroundings::has_edits_since(self, time)
    }

    /// Runs each check's `setup`, which a new worktree needs as a scratch checkout does. Returns
    /// why one failed, if one did.
    pub fn set_up(&self, listener: &mut dyn Listener) -> Result<Option<String>> {
        Checkout::mark_as_task(&self.worktree).map_err(Error::file(self.root()))?;
        for check in self.config.declared() {
            let (title, script) = (
                format!("{}: setup", check.title()),
                check.definition.setup.as_deref(),
            );
            if let Some(refusal) = self
                .site(&check, listener)?
                .prelude(&title, script, &mut |_| {})
            {
                return Ok(Some(refusal.remarks.join("; ")));
            }
        }
        Ok(None)
    }

    fn ad_hoc(&self, words: &[OsString]) -> Result<Check> {
        let here = self.repo_path(".".as_ref())?;
        let definition = CheckDefinition {
            run: self.command_line(words)?,
            cwd: here.map(|path| RelativePath(path.as_path().to_string_lossy().into_owned())),
            ..CheckDefinition::default()
        };
        Ok(Check::new(None, definition, &self.config.reports()))
    }

    /// The results that need not be got again. One that was cut short is no result.
    fn fresh_results(&self) -> Result<Vec<StoredReceipt>> {
        let states = self.present_states()?.into_iter();
        let fresh = states.filter(|state| state.passes + state.failures > 0);
        Ok(fresh
            .filter_map(|state| state.stored.map(|stored| *stored))
            .collect())
    }

    fn site<'a>(
        &'a self,
        check: &'a Check,
        listener: &'a mut dyn Listener,
    ) -> Result<CheckRunner<'a>> {
        Ok(CheckRunner {
            root: self.worktree.root(),
            checkout: Checkout::of_worktree(&self.worktree),
            definition: &check.definition,
            redactor: self.redactor()?,
            listener,
        })
    }

    /// `refusal` is the result if the check cannot start, else the command to run.
    fn execute(
        &self,
        check: &Check,
        refusal: std::result::Result<ResultDocument, Command>,
        mut output: Output<'_>,
        listener: &mut dyn Listener,
    ) -> Result<(StoredReceipt, PinnedStep)> {
        let mut before = self.pinned_step(Cause::BeforeCheck)?;
        if caches::touch_backdated_files(self, check, &before)? {
            before = self.pinned_step(Cause::BeforeCheck)?;
        }
        caches::delete_old_bytecode(self.root(), &before.since_step.scan);
        let builds = Builds::load(self, &before)?;
        let failed_builds = builds.failed(self);
        let mut inputs = self.inputs(check, &before.pinned)?;
        let absent = before
            .since_step
            .scan
            .not_checked_out(&self.objects(), &check.scope())?;
        // A step's time is cut to the millisecond.
        let looked = before.since_step.at.as_nanosecond() + 1_000_000;
        let watch = RewriteWatch::start(
            &self.worktree,
            &before.since_step.scan,
            looked,
            check.scope(),
        );
        let stamping = check.name.as_ref();
        let stamping = stamping.map(|_| Stamping::begin(self, check, &before.since_step.scan));
        let stamping = stamping.transpose()?;
        let mut site = self.site(check, listener)?;
        let mut result = refusal.unwrap_or_else(|mut command| {
            caches::keep_bytecode_out_of_the_tree(self, &mut command);
            site.run(check.title(), command, &mut |bytes| output.push(bytes))
        });
        result
            .remarks
            .extend(self.idle_patterns(check, &before.pinned)?);
        // A failure counts anyway, and a command that has no `paths` could never do better.
        let is_doubted = !result.status.is_failure() && self.config.can_narrow(check);
        match absent {
            Some(path) if is_doubted => inputs.unpinned.push(format!(
                "{path}: left out by a sparse checkout, and not by `paths`"
            )),
            Some(path) => result.remarks.push(format!(
                "it ran in a sparse checkout, which leaves out {path}"
            )),
            None => {}
        }
        let after = self.pinned_step(Cause::AfterCheck)?;
        let passed_on = (result.status == Outcome::Passed).then_some(inputs.digest);
        let is_build = builds.note_execution(self, check, passed_on, &after.since_step.scan)?;
        if !is_build && check.name.is_some() {
            let why = |name: &String| format!("the output of {name}, which has failed");
            inputs.unpinned.extend(failed_builds.iter().map(why));
        }
        let stamp = stamping.map(|stamping| stamping.finish(self, check, &after.since_step.scan));
        let stamp = stamp.transpose()?;
        let hidden = reports::hidden_sources(self.root(), &check.reports, &before.since_step.scan);
        inputs.unpinned.extend(hidden);
        inputs
            .unpinned
            .extend(self.changed_meanwhile(check, (&before, &after), watch)?);

        let (output, cut) = output.finish(self.store())?;
        let evidence = NewReceipt {
            kind: RouteKind::EvaluateTest,
            inputs: InputsDocument::new(self, check, &before.pinned, inputs)?,
            result,
            output: Some(output),
            missing: Vec::from_iter(
                (cut > 0).then(|| format!("output: {cut} bytes were cut from its middle")),
            ),
        };
        if let Some(spool) = &self.spool {
            self.spool(spool, &evidence, stamp.as_ref())?;
        }
        let stored = self.store_stamped(unique_id(), &before.run, before.step, evidence, stamp)?;
        Ok((stored, after))
    }

    /// Marks the step green if every declared check passes on it; with none, if this one did.
    fn conclude(
        &self,
        results: Vec<(StoredReceipt, bool)>,
        last: PinnedStep,
    ) -> Result<Vec<CheckResult>> {
        let content = (&last.pinned, &last.since_step.scan.snapshot);
        let states = self.states_of(&self.config.declared(), Some(&last.run), content)?;
        let is_green = match states.is_empty() {
            true => results.iter().all(|(s, _)| s.summary.is_pinned_pass()),
            false => states.iter().all(|state| state.state == CheckState::Passed),
        };
        let store = self.store();
        store.write(Durability::PowerLoss, || {
            store.set_mark(last.run.id, Mark::Green, last.step, is_green)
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
            repo.is_folder_of(check, &location.dir)
                && repo.test_config().and(repo.test_recording()).is_ok()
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
