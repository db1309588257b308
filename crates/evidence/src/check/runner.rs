//! Running a check's commands, in the worktree or in a scratch checkout.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use belay_history::config::checks::{Check, CheckDefinition};
use belay_history::redaction;
use belay_history::repo::Repo;
use belay_history::step::Exit;
use belay_records::Redactor;
use belay_worktree::{Scratch, Snapshot};

use super::process::{Ending, Listener, execute};
use super::reports::Reports;
use super::shell::shell;
use crate::isolation::{BorrowedCopies, Borrowing, Checkout};
use crate::receipt::documents::{Outcome, ResultDocument};
use crate::runners::OutputReader;
use crate::runners::command::without_fail_fast;
use crate::{Error, Result};

/// Where and how the commands of one check run.
pub(crate) struct CheckRunner<'a> {
    root: &'a Path,
    checkout: Checkout<'a>,
    definition: &'a CheckDefinition,
    redactor: &'a Redactor,
    listener: &'a mut dyn Listener,
    /// They last for all of the check's commands, since `prepare` may write to one.
    borrowed: Vec<BorrowedCopies>,
}

/// Which of a check's commands it is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Setup,
    Prepare,
    Run,
}

impl<'a> CheckRunner<'a> {
    pub fn in_worktree(
        repo: &'a Repo,
        check: &'a Check,
        listener: &'a mut dyn Listener,
    ) -> Result<Self> {
        Ok(Self {
            root: repo.root(),
            checkout: Checkout::of_worktree(&repo.worktree),
            definition: &check.definition,
            redactor: redaction::redactor(repo)?,
            listener,
            borrowed: Vec::new(),
        })
    }

    pub fn in_scratch(
        repo: &'a Repo,
        scratch: &'a Scratch,
        borrowing: Borrowing,
        definition: &'a CheckDefinition,
        listener: &'a mut dyn Listener,
    ) -> Result<Self> {
        Ok(Self {
            root: scratch.root(),
            checkout: Checkout::of_scratch(&repo.worktree, scratch, borrowing),
            definition,
            redactor: redaction::redactor(repo)?,
            listener,
            borrowed: Vec::new(),
        })
    }

    /// Runs the check's `setup`, if any. If that fails, returns the result to record for the check.
    pub fn set_up(&mut self, title: &str) -> Option<ResultDocument> {
        let script = self.definition.setup.as_deref()?;
        self.run_before(title, script, Stage::Setup, &mut |_| {})
    }

    /// Like [`Self::set_up`], for `prepare`.
    pub fn prepare(&mut self, name: &str, keep: &mut dyn FnMut(&[u8])) -> Option<ResultDocument> {
        let script = self.definition.prepare.as_deref()?;
        self.run_before(&format!("{name}: prepare"), script, Stage::Prepare, keep)
    }

    fn run_before(
        &mut self,
        title: &str,
        script: &str,
        stage: Stage,
        keep: &mut dyn FnMut(&[u8]),
    ) -> Option<ResultDocument> {
        self.listener.starting(title, script);
        let mut result = self.launch(shell(script), stage, keep);
        match result.status {
            Outcome::Passed => return None,
            Outcome::Interrupted => {}
            _ => result.status = Outcome::Refused,
        }
        let exit = result
            .exit
            .take()
            .map(|exit| format!(" ({exit})"))
            .unwrap_or_default();
        result.remarks.push(format!("{title} failed{exit}"));
        Some(result)
    }

    /// Runs the check's main command, and reads its tests from its reports or its output.
    pub fn run(
        &mut self,
        title: &str,
        mut command: Command,
        keep: &mut dyn FnMut(&[u8]),
    ) -> ResultDocument {
        let mut reports = Reports::expect(self.root, self.definition);
        reports.ask_pytest(&mut command);
        self.listener.starting(title, &self.definition.run);
        let mut reader = OutputReader::new();
        let mut result = self.launch(command, Stage::Run, &mut |bytes| {
            reader.push(bytes);
            keep(bytes);
        });
        reports.judge(reader, &mut result, self.redactor);
        result
    }

    fn launch(
        &mut self,
        mut command: Command,
        stage: Stage,
        keep: &mut dyn FnMut(&[u8]),
    ) -> ResultDocument {
        let cwd = self.definition.cwd.as_ref().map_or(".", |cwd| &cwd.0);
        let dir = self.root.join(cwd);
        if !dir.is_dir() {
            return ResultDocument::of(Outcome::Refused, None)
                .with_remark(format!("there is no folder {cwd}"));
        }
        command.current_dir(&dir);
        belay_worktree::unset_git_location(&mut command);
        let isolation = match stage {
            Stage::Setup => self.checkout.for_setup().isolate(&mut command, &dir),
            Stage::Prepare | Stage::Run => self.checkout.isolate(&mut command, &dir),
        };
        let mut isolation = match isolation {
            Ok(isolation) => isolation,
            Err(error) => {
                return ResultDocument::of(Outcome::Refused, None)
                    .with_remark(format!("it cannot be kept to this checkout: {error}"));
            }
        };
        self.borrowed.push(std::mem::take(&mut isolation.borrowed));
        let root = self.root;
        let refusal = || {
            let reason = (stage == Stage::Run).then(|| isolation.refusal_reason(root))??;
            Some(ResultDocument::of(Outcome::Refused, None).with_remark(reason))
        };
        if let Some(refusal) = refusal() {
            return refusal;
        }
        let own = self
            .definition
            .timeout
            .as_ref()
            .map(|timeout| timeout.duration);
        let timeout = own.or(self.listener.timeout());
        let started = Instant::now();
        let mut result = match execute(command, timeout, self.listener, keep) {
            Ok(Ending::Exited(exit @ Exit::Code(0))) => {
                ResultDocument::of(Outcome::Passed, Some(exit))
            }
            // How a shell says that a command is missing or cannot be run.
            Ok(Ending::Exited(exit @ Exit::Code(126 | 127))) => {
                ResultDocument::of(Outcome::Refused, Some(exit))
                    .with_remark("a command was not found or cannot be run")
            }
            Ok(Ending::Exited(exit)) => ResultDocument::of(Outcome::Failed, Some(exit)),
            Ok(Ending::TimedOut) => ResultDocument::of(Outcome::TimedOut, None),
            Ok(Ending::Interrupted) => ResultDocument::of(Outcome::Interrupted, None),
            Err(error) => ResultDocument::of(Outcome::Refused, None)
                .with_remark(format!("it cannot be started: {error}")),
        };
        result.duration_ms = started.elapsed().as_millis() as u64;
        // The other checkout may have changed meanwhile, which invalidates a pass or a failure.
        match result.status {
            Outcome::Passed | Outcome::Failed => refusal().unwrap_or(result),
            _ => result,
        }
    }
}

/// Runs a check on `snapshot` in a scratch checkout. `prepare` is skipped, because it could change
/// the content under test.
pub(crate) fn run_in_scratch(
    repo: &Repo,
    scratch: &mut Scratch,
    borrowing: Borrowing,
    snapshot: &Snapshot,
    title: &str,
    definition: &CheckDefinition,
    listener: &mut dyn Listener,
) -> Result<ResultDocument> {
    scratch.check_out(&repo.objects(), snapshot)?;
    let mut runner = CheckRunner::in_scratch(repo, scratch, borrowing, definition, listener)?;
    let refusal = runner.set_up("setup");
    let result = refusal.unwrap_or_else(|| {
        runner.run(
            title,
            shell(&without_fail_fast(&definition.run)),
            &mut |_| {},
        )
    });
    match result.status {
        Outcome::Interrupted => Err(Error::Interrupted),
        _ => Ok(result),
    }
}
