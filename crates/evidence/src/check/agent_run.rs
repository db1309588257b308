//! Making a receipt of tests that an agent ran itself, from what its harness reported.

use std::path::Path;

use belay_history::clock::unique_id;
use belay_history::config::checks::{Check, CheckDefinition};
use belay_history::record::CurrentStep;
use belay_history::repo::Repo;
use belay_history::step::Exit;
use belay_history::{redaction, steps};
use belay_records::RouteKind;
use jiff::Timestamp;

use super::builds::{Builds, looks_like_build};
use super::output::Output;
use super::reports::{self, Reports};
use super::shell::shell;
use super::{caches, green, is_folder_of};
use crate::freshness::{self, Freshness};
use crate::isolation::Checkout;
use crate::receipt::documents::{Incomplete, InputsDocument, Outcome, ResultDocument};
use crate::receipt::{self, Local, NewReceipt, Source};
use crate::runners::OutputReader;
use crate::runners::command::TestCommand;
use crate::surroundings::Stamping;
use crate::{Result, inputs};

/// From this status on, a command was timed out, not found or killed.
const FIRST_ABNORMAL_EXIT: i32 = 124;
/// Agents cut a command's output at about this size, and do not always say so.
const MAY_BE_CUT: usize = 28_000;

/// A command of an agent's that runs a declared check, or some of its tests.
pub struct AgentRun {
    check: Check,
    command: String,
    /// False if the command selects other tests than the check does.
    is_whole: bool,
}

/// How the command went, as the agent's harness tells it.
pub struct Report<'a> {
    /// The step that held the files when the command began.
    pub first_step: u32,
    /// When the agent asked to run it, and when it began to run after any approval.
    pub started_at: Timestamp,
    pub running_since: Timestamp,
    pub exit: i32,
    pub output: &'a str,
}

/// What came of a report.
pub enum Recorded {
    Nothing,
    /// Some tests were added to the history.
    Part,
    /// The check has a result, and this is its state.
    Check(Box<Freshness>),
}

impl AgentRun {
    /// Recognises `command`, which starts in `dir` and whose exit status is that of its line.
    pub fn recognise(repo: &Repo, command: &str, dir: &Path) -> Option<Self> {
        let mut checks = repo.config.declared();
        checks.retain(|check| is_folder_of(repo, check, dir));
        // The agent's shell lacks the options that make a script stop at its first failure.
        let is_plain = !command.replace("&&", "").contains([';', '|', '&', '\n']);
        let tests = (!checks.is_empty())
            .then(|| TestCommand::parse(command, dir))
            .flatten();
        let likeness = |check: &Check| {
            if is_plain && check.definition.run.trim() == command {
                return Some(true);
            }
            let (tests, own) = tests
                .as_ref()
                .zip(TestCommand::parse(&check.definition.run, dir))?;
            tests.has_runner_of(&own).then_some(*tests == own)
        };
        let alike = checks
            .into_iter()
            .rev()
            .filter_map(|check| Some((likeness(&check)?, check)));
        let (is_same, check) = alike.max_by_key(|(is_same, _)| *is_same)?;
        // `prepare` is a part of the check, and Belay must see a build write its output.
        let is_whole = is_same && check.definition.prepare.is_none() && !looks_like_build(&check);
        Some(Self {
            check,
            command: command.to_owned(),
            is_whole,
        })
    }

    /// Keeps the command from running what was compiled from earlier content. Call before it starts.
    pub fn prepare(&self, repo: &Repo, current: &CurrentStep) -> Result<()> {
        caches::delete_old_bytecode(repo.root(), &current.since_step.scan);
        caches::touch_backdated_files(repo, &self.check, &current.run, &current.since_step)
            .map(drop)
    }

    /// Stores a receipt, if the command ran to its end on the content of `current`.
    pub fn record(
        &self,
        repo: &Repo,
        current: &mut CurrentStep,
        report: &Report<'_>,
    ) -> Result<Recorded> {
        let pinned = repo.objects().pin(&mut current.since_step.scan)?;
        let absent = current
            .since_step
            .scan
            .not_checked_out(&repo.objects(), &self.check.scope())?;
        let scan = &current.since_step.scan;
        let cwd = self.check.definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
        let checkout = Checkout::of_worktree(&repo.worktree);
        let counts = (0..FIRST_ABNORMAL_EXIT).contains(&report.exit)
            && !self.has_changed_since(repo, current, report.first_step)?
            && !super::has_ignored_edits_since(repo, report.started_at)
            && Builds::load(repo, scan)?
                .outdated(repo, &pinned)?
                .is_empty()
            && absent.is_none()
            && reports::hidden_sources(repo.root(), &self.check.reports, scan).is_empty()
            && !checkout
                .may_stray(&shell(&self.command), &repo.root().join(cwd))
                .unwrap_or(true);
        let result = counts.then(|| self.result(repo, report)).transpose()?;
        // Tests that are declared to leave a report must show that they ran.
        let needs_tests = !self.is_whole || self.check.definition.junit.is_some();
        let Some(result) = result.filter(|result| result.has_tests() || !needs_tests) else {
            return Ok(Recorded::Nothing);
        };

        let command = redaction::redact(repo, &self.command)?;
        let mut check = self.check.clone();
        let mut stamp = None;
        if self.is_whole {
            stamp = Some(Stamping::begin(repo, &check, scan)?.finish(repo, &check, scan)?);
        } else {
            let definition = CheckDefinition {
                run: command.clone(),
                cwd: check.definition.cwd,
                ..CheckDefinition::default()
            };
            check = Check::new(None, definition, &repo.config.reports());
        }
        let mut output = Output::new(repo.store(), redaction::redactor(repo)?)?;
        output.push(report.output.as_bytes());
        let new_receipt = NewReceipt {
            kind: RouteKind::EvaluateTest,
            inputs: InputsDocument::new(
                repo,
                &check,
                &pinned,
                inputs::inputs(repo, &check, &pinned)?,
            )?,
            result,
            output: Some(output.finish(repo.store())?.0),
            missing: vec![format!(
                "status: an agent ran `{command}`, and its harness reported the result"
            )],
        };
        let local = Local {
            stamp,
            source: Source::Agent,
            command: Some(command),
        };
        receipt::store_with(
            repo,
            unique_id(),
            &current.run,
            current.number,
            new_receipt,
            local,
        )?;
        if !self.is_whole {
            return Ok(Recorded::Part);
        }
        let states = freshness::states_of(
            repo,
            &repo.config.declared(),
            Some(&current.run),
            (&pinned, &scan.snapshot),
        )?;
        green::mark(
            repo,
            &current.run,
            current.number,
            green::is_green(&states, []),
        )?;
        let state = states
            .into_iter()
            .find(|state| Some(&state.name) == check.name.as_ref());
        Ok(state.map_or(Recorded::Nothing, |state| Recorded::Check(Box::new(state))))
    }

    /// Whether any step from `first` on differs from the present one in a file of the check.
    fn has_changed_since(&self, repo: &Repo, current: &CurrentStep, first: u32) -> Result<bool> {
        let scope = self.check.scope();
        for number in first..current.number {
            let then = steps::snapshot_of(
                repo,
                &current.run,
                &steps::numbered(repo, &current.run, number)?,
            )?;
            let changes = repo
                .objects()
                .compare(&then, &current.since_step.scan.snapshot)?;
            // Python writes its bytecode into a project that does not ignore it.
            let is_bytecode =
                |path: &Path| path.extension().is_some_and(|extension| extension == "pyc");
            if changes
                .iter()
                .any(|change| scope.may_depend_on(change) && !is_bytecode(change.path.as_path()))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn result(&self, repo: &Repo, report: &Report<'_>) -> Result<ResultDocument> {
        let status = if report.exit == 0 {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        let mut result = ResultDocument::of(status, Some(Exit::Code(report.exit)));
        result.duration_ms = repo
            .now()
            .duration_since(report.running_since)
            .as_millis()
            .try_into()
            .unwrap_or(0);
        let mut reader = OutputReader::new();
        reader.push(report.output.as_bytes());
        let reports =
            Reports::written_since(repo.root(), &self.check.definition, report.started_at);
        reports.judge(reader, &mut result, redaction::redactor(repo)?);
        let is_from_reports = result
            .printed
            .as_ref()
            .is_some_and(|totals| totals.runners.is_empty());
        let says_cut = report
            .output
            .lines()
            .any(|line| line.contains("truncated") && !line.starts_with('E'));
        if !is_from_reports && (says_cut || report.output.len() >= MAY_BE_CUT) {
            result.incomplete = Some(Incomplete::OutputCut);
            // The totals that are left may be those of an empty suite.
            if result.status == Outcome::Skipped {
                result.status = status;
            }
        }
        Ok(result)
    }
}
