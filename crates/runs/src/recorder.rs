//! Recording a program: a step before it, one after each burst of edits, and one after it.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter};
use std::path::Path;
use std::rc::Rc;

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use belay_evidence::inputs;
use belay_evidence::receipt::documents::{InputsDocument, Outcome, ResultDocument};
use belay_evidence::receipt::{self, NewReceipt};
use belay_history::clock::unique_id;
use belay_history::command::{CommandEnded, CommandStarted, lock_name};
use belay_history::config::Config;
use belay_history::config::checks::{Check, CheckDefinition};
use belay_history::conversation::active;
use belay_history::record::{self, RecordedStep};
use belay_history::repo::{Location, Repo};
use belay_history::scan::{self, ScanPurpose};
use belay_history::spare_copy::{self, TimeLimit};
use belay_history::step::{Cause, Exit};
use belay_history::{current, open, redaction, step_lock, steps, target};
use belay_records::internal::text;
use belay_records::{ReceiptId, RouteKind, Slug};
use belay_spare::ignored::Attribution;
use belay_store::Lock;
use belay_worktree::{Change, ChangeTracker, Progress, Skipped, Snapshot};
use serde::Serialize;

use crate::watcher::bursts::{Bursts, Wake};
use crate::{Error, Result};

const RETRY_AFTER: Duration = Duration::from_secs(2);
const COMMAND_LINE_LIMIT: usize = 4000;

/// Records one program from a thread of its own.
pub struct Recorder {
    thread: JoinHandle<Session>,
    /// Closing it ends the thread.
    stop: PipeWriter,
}

/// What was recorded of a program.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recording {
    pub run: Slug,
    pub first_step: u32,
    pub last_step: u32,
    /// The changes between the first step and the last.
    pub changed: Vec<Change>,
    pub skipped: Vec<Skipped>,
    /// Steps that could not be taken. The next one that could has their changes.
    pub failed_steps: usize,
    pub exit: Exit,
    pub receipt: ReceiptId,
}

/// The state of the recording thread.
struct Session {
    location: Location,
    /// The last `belay.toml` that could be read: the program may be in the middle of editing it.
    config: Config,
    command: CommandStarted,
    program: String,
    lock: Lock,
    first: RecordedStep,
    last: RecordedStep,
    failed_steps: usize,
}

impl Recorder {
    /// Takes the first step and starts to watch. `on_failure` gets the first failed step's error.
    pub fn begin(
        repo: &Repo,
        name: Option<Slug>,
        argv: &[OsString],
        on_failure: impl Fn(&Error) + Send + 'static,
    ) -> Result<(Self, RecordedStep)> {
        let session = Session::begin(repo, name, argv)?;
        let first = session.first.clone();
        let (stopped, stop) = io::pipe().map_err(Error::file(repo.root()))?;
        let watch = move || session.watch(&stopped, on_failure);
        let thread = thread::Builder::new()
            .spawn(watch)
            .map_err(Error::file(repo.root()))?;
        Ok((Self { thread, stop }, first))
    }

    /// Stops watching, takes the last step, and stores the program's receipt.
    pub fn finish(self, exit: Exit, progress: Rc<dyn Progress>) -> Result<Recording> {
        drop(self.stop);
        let session = self
            .thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        session.finish(exit, progress)
    }
}

impl Session {
    fn begin(repo: &Repo, name: Option<Slug>, argv: &[OsString]) -> Result<Self> {
        repo.require_config()?;
        let lock = step_lock::lock_for_step(repo)?;
        current::require_named_run_here(repo)?;
        let target = match name {
            Some(slug) => target::target_named(repo, slug)?,
            None => target::target_for_new_work(repo)?,
        };
        let path = argv.first().map_or(Path::new(""), Path::new);
        let program = path.file_name().unwrap_or_default().to_string_lossy();
        let program = text::one_line(&redaction::redact(repo, &program)?, 40);
        let cause = Cause::BeforeCommand {
            program: program.clone(),
        };
        let first = record::take_step(repo, &lock, target, cause.into())?;
        let id = unique_id();
        let lock = repo.store().lock(&lock_name(&id), Duration::ZERO)?;
        let line = text::one_line(&redaction::command_line(repo, argv)?, COMMAND_LINE_LIMIT);
        let command = CommandStarted {
            id,
            at: repo.now(),
            line,
        };
        steps::append(repo, &first.run, &command)?;
        Ok(Self {
            location: Location {
                // The folder the program started in may not outlast it.
                dir: repo.worktree.root().to_owned(),
                run: repo.location.run.clone(),
            },
            config: repo.config.clone(),
            command,
            program,
            lock,
            last: first.clone(),
            first,
            failed_steps: 0,
        })
    }

    fn watch(mut self, stopped: &PipeReader, on_failure: impl Fn(&Error)) -> Self {
        let mut bursts = Bursts::new(ChangeTracker::new(&self.location.dir));
        // The first scan is a full one, and sets up the watches.
        bursts.end_after(Duration::ZERO);
        let mut pause = RETRY_AFTER;
        loop {
            match bursts.wait(stopped, pause) {
                Wake::Input => return self,
                Wake::BurstBegan => continue,
                Wake::BurstEnded => {}
                Wake::Timeout => bursts.tracker.forget(),
            }
            let is_full = bursts.tracker.folder_count() == 0 || bursts.tracker.problem().is_some();
            let start = Instant::now();
            match self.step_if_changed(&bursts.tracker) {
                Ok(()) if is_full => {
                    pause = idle_pause(start.elapsed(), bursts.tracker.problem().is_none())
                }
                Ok(()) => {}
                Err(error) => {
                    if self.failed_steps == 0 {
                        on_failure(&error);
                    }
                    self.failed_steps += 1;
                    pause = RETRY_AFTER;
                }
            }
        }
    }

    /// Reopens the repository: the program may have run `git init`, repacked or edited settings.
    fn open(&mut self, progress: Rc<dyn Progress>) -> Result<Repo> {
        let mut repo = open::or_create(&self.location, progress)?;
        match repo.require_config() {
            Ok(()) => self.config = repo.config.clone(),
            Err(_) => repo.config = self.config.clone(),
        }
        Ok(repo)
    }

    /// Takes a step if anything changed.
    fn step_if_changed(&mut self, tracker: &ChangeTracker) -> Result<()> {
        let mut repo = self.open(Rc::new(()))?;
        repo.worktree.track_by(tracker);
        self.step(
            &repo,
            Cause::DuringCommand {
                program: self.program.clone(),
            },
        )
    }

    fn step(&mut self, repo: &Repo, cause: Cause) -> Result<()> {
        let lock = step_lock::lock_for_step(repo)?;
        let target = target::target_unless_idle(repo)?;
        let purpose = ScanPurpose::attributing(&lock, Attribution::Anything, &[]);
        let since_step = scan::since_last_step(repo, target.run(), purpose)?;

        let repositories = since_step.scan.repositories.clone();
        let new = if matches!(cause, Cause::AfterCommand { .. }) {
            Some(record::store_step(repo, target, &since_step, cause.into())?)
        } else {
            let conversations = &mut active::load(repo)?;
            record::ensure_step(repo, conversations, target, since_step, cause.into())?.new
        };
        if let Some(new) = new {
            self.follow(repo, new)?;
        }
        spare_copy::update(repo, &repositories, TimeLimit::None);
        Ok(())
    }

    /// Moves the command to another run when a step lands there, as after a change of branch.
    fn follow(&mut self, repo: &Repo, recorded: RecordedStep) -> Result<()> {
        if recorded.run.uid != self.last.run.uid {
            self.log_end(repo, None)?;
            (self.command.id, self.command.at) = (unique_id(), repo.now());
            let lock = repo
                .store()
                .lock(&lock_name(&self.command.id), Duration::ZERO)?;
            std::mem::replace(&mut self.lock, lock).retire();
            steps::append(repo, &recorded.run, &self.command)?;
            self.first = recorded.clone();
        }
        self.last = recorded;
        Ok(())
    }

    fn log_end(&self, repo: &Repo, exit: Option<Exit>) -> Result<()> {
        let id = self.command.id.clone();
        let at = repo.now();
        // Looked up again, since the store itself may have been deleted and made anew.
        let run = repo.store().run_named(&self.last.run.slug)?;
        match run.filter(|run| run.uid == self.last.run.uid) {
            Some(run) => Ok(steps::append(repo, &run, &CommandEnded { id, at, exit })?),
            None => Ok(()),
        }
    }

    fn finish(mut self, exit: Exit, progress: Rc<dyn Progress>) -> Result<Recording> {
        let repo = self.open(progress)?;
        let program = self.program.clone();
        self.step(&repo, Cause::AfterCommand { program, exit })?;
        self.log_end(&repo, Some(exit))?;
        self.lock.retire();

        let first = self.first;
        let last = self.last;
        let before = steps::snapshot_of(&repo, &last.run, &first.step)?;
        let after = steps::snapshot_of(&repo, &last.run, &last.step)?;
        let changes = repo.objects().compare(&before, &after)?;
        let new_receipt = program_receipt(&repo, &self.command, &before, exit)?;
        let receipt =
            receipt::store_receipt(&repo, &last.run, first.step.number, new_receipt)?.receipt;
        Ok(Recording {
            receipt: receipt.run_id,
            run: last.run.slug,
            first_step: first.step.number,
            last_step: last.step.number,
            changed: changes
                .into_iter()
                .filter(|c| !c.path.is_bundle())
                .collect(),
            skipped: last.skipped,
            failed_steps: self.failed_steps,
            exit,
        })
    }
}

/// The receipt of a program that started from `before`. Large skipped files are not hashed.
fn program_receipt(
    repo: &Repo,
    command: &CommandStarted,
    before: &Snapshot,
    exit: Exit,
) -> Result<NewReceipt> {
    let definition = CheckDefinition {
        run: command.line.clone(),
        ..CheckDefinition::default()
    };
    let check = Check::new(None, definition, &repo.config.reports());
    let status = if exit == Exit::Code(0) {
        Outcome::Passed
    } else {
        Outcome::Failed
    };
    let elapsed = repo.now().duration_since(command.at).as_millis();
    Ok(NewReceipt {
        kind: RouteKind::Agent,
        inputs: InputsDocument::new(repo, &check, before, inputs::inputs(repo, &check, before)?)?,
        result: ResultDocument {
            duration_ms: elapsed.try_into().unwrap_or(0),
            ..ResultDocument::of(status, Some(exit))
        },
        output: None,
        missing: vec!["output: the program wrote to its own terminal".to_owned()],
    })
}

/// How long to wait without an event before scanning anyway, given how long a scan takes.
///
/// Network file systems and memory maps announce nothing, so even a complete watch is checked.
fn idle_pause(scan: Duration, is_watched: bool) -> Duration {
    if is_watched {
        (scan * 400).clamp(Duration::from_secs(10), Duration::from_secs(300))
    } else {
        (scan * 120).clamp(Duration::from_secs(1), Duration::from_secs(60))
    }
}
