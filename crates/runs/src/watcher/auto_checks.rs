//! The watcher's thread for the checks that run by themselves.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use belay_evidence::check::auto::{AutoRunner, Unusable, consent};
use belay_history::conversation::active;
use belay_history::pinned_step::PinnedStep;
use belay_history::repo::{Location, Repo};
use belay_history::scan::{self, ScanPurpose};
use belay_history::{current, lifecycle, open, steps};

use crate::Result;

/// Runs the `auto` checks on the latest step. Dropping it ends a running check, and waits for that.
pub(super) struct AutoChecks {
    /// One waiting signal stands for any number of steps, so newer work replaces a waiting run.
    wake: Option<SyncSender<()>>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    is_stopped: AtomicBool,
    /// Why a check gave no result the last time, by its name.
    problems: Mutex<BTreeMap<String, String>>,
}

/// The state of the thread.
struct Worker {
    location: Location,
    shared: Arc<Shared>,
    runner: AutoRunner,
    /// For each check, the id of the step that it was last tried on.
    tried: BTreeMap<String, String>,
}

impl AutoChecks {
    pub fn start(root: &Path) -> std::io::Result<Self> {
        let (wake, woken) = mpsc::sync_channel(1);
        let shared = Arc::new(Shared::default());
        let location = Location {
            dir: root.to_owned(),
            run: None,
        };
        let mut worker = Worker {
            location,
            shared: Arc::clone(&shared),
            runner: AutoRunner::default(),
            tried: BTreeMap::new(),
        };
        let work = move || {
            belay_platform::lower_priority();
            for () in woken {
                // What keeps the repository from being read, the hooks report.
                let _ = worker.run_due_checks();
            }
        };
        let thread = thread::Builder::new().stack_size(8 << 20).spawn(work)?;
        Ok(Self {
            wake: Some(wake),
            shared,
            thread: Some(thread),
        })
    }

    /// Says that there may be a new step.
    pub fn wake(&self) {
        self.wake.iter().for_each(|wake| _ = wake.try_send(()));
    }

    pub fn problems(&self) -> Vec<(String, String)> {
        self.shared
            .problems
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
            .into_iter()
            .collect()
    }
}

impl Drop for AutoChecks {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        self.wake = None;
        self.thread.take().map(JoinHandle::join);
    }
}

impl Worker {
    fn run_due_checks(&mut self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let is_stopped = || shared.is_stopped.load(Ordering::SeqCst);
        let repo = open::existing(&self.location, Rc::new(()))?;
        repo.require_config()?;
        let run = current::current_run(&repo)?;
        let step = steps::last_step(&repo, &run)?.checkpoint.id.to_string();
        let mut checks = repo.config.declared();
        checks.retain(|check| {
            self.tried.get(check.title()) != Some(&step) && consent::is_allowed(&repo, check)
        });
        // A run is hidden until something is edited.
        if checks.is_empty()
            || is_stopped()
            || run.is_hidden
            || lifecycle::closed_at(&repo, &run)?.is_some()
        {
            return Ok(());
        }
        let Some(now) = latest_step(&repo, run)? else {
            return Ok(());
        };
        for check in &checks {
            // The end of that command wakes this thread again.
            if is_stopped() || active::load(&repo)?.is_testing_or_amid(now.step) {
                break;
            }
            let problem = match self.runner.run(&repo, &now, check, &is_stopped) {
                Ok(unusable) => unusable.map(describe),
                Err(belay_evidence::Error::Interrupted) => break,
                Err(error) => {
                    self.runner.discard_scratch();
                    Some(error.to_string())
                }
            };
            self.note(check.title(), &step, problem);
        }
        Ok(())
    }

    fn note(&mut self, check: &str, step: &str, problem: Option<String>) {
        self.tried.insert(check.to_owned(), step.to_owned());
        let mut problems = self
            .shared
            .problems
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        problems.remove(check);
        problems.extend(problem.map(|problem| (check.to_owned(), problem)));
    }
}

/// The run's last step, if a full scan finds the worktree still as that has it. If not, another step
/// is to come. This takes none itself, since it cannot tell whose the edits are.
fn latest_step(repo: &Repo, run: belay_store::Run) -> Result<Option<PinnedStep>> {
    let mut since_step = scan::since_last_step(repo, Some(&run), ScanPurpose::Reading)?;
    let Some(step) = since_step
        .previous
        .as_ref()
        .map(|(step, _)| step.number)
        .filter(|_| since_step.is_unchanged())
    else {
        return Ok(None);
    };
    let pinned = repo.objects().pin(&mut since_step.scan)?;
    Ok(Some(PinnedStep {
        run,
        step,
        since_step,
        pinned,
    }))
}

fn describe(unusable: Unusable) -> String {
    match unusable {
        Unusable::Uncaptured(what) => format!("no step has one of its inputs, {what}"),
        Unusable::FailsInScratch => {
            "in a scratch checkout it does not work on the files that the run began with".to_owned()
        }
        Unusable::Rewrites(path) => format!("it changes {path}, one of its inputs"),
    }
}
