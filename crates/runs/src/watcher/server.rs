//! The watcher's loop. One thread answers hooks and takes steps, so neither waits for the other's lock.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use belay_agents::event::{Event, EventKind};
use belay_agents::process::Process;
use belay_history::conversation::{Editor, active};
use belay_history::repo::Repo;
use belay_history::worktree_hooks::WorktreeHooks;
use belay_platform::signals::catch_termination;
use belay_platform::{Connection, FileStamp, PrivateListener};
use belay_records::Digest;
use belay_worktree::ChangeTracker;

use super::address::{Address, Tenure};
use super::auto_checks::AutoChecks;
use super::bursts::{Bursts, Wake};
use super::edits::{self, AfterBurst, HOOK_DELAY};
use super::kept_repo::KeptRepo;
use super::missed;
use super::protocol::{self, READY, Recorded, Request, Status};
use crate::{Error, Result, hook};

/// How often an idle watcher checks that it is still needed.
const TICK: Duration = Duration::from_secs(1);
/// How long a client may take to say what it wants.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);
/// A watcher makes way for a hook that it cannot serve once its own have been silent for this long.
const GIVES_WAY_AFTER: Duration = Duration::from_secs(30);

pub struct WatchOptions<'a> {
    /// How long it outlives the last hook.
    pub linger: Duration,
    /// The agent whose hook started it, and whose environment it has.
    pub agent: Option<Process>,
    /// Starts whatever upkeep is due.
    pub upkeep: &'a dyn Fn(&Repo),
}

struct Watcher<'a> {
    options: WatchOptions<'a>,
    /// It is before `repo` and `tenure`, so that a running check ends first.
    auto_checks: Option<AutoChecks>,
    repo: KeptRepo,
    bursts: Bursts,
    /// Who made the edits when the present burst began.
    editor: Option<Editor>,
    setup: Option<Digest>,
    executable: Option<FileStamp>,
    heard_at: Instant,
    events: u64,
    is_done: bool,
    tenure: Tenure,
}

/// Is the watcher of the worktree at `root`, until that is no longer needed. It returns at once if
/// there is one already.
pub fn watch(root: &Path, options: WatchOptions<'_>) -> Result<()> {
    let hooks = WorktreeHooks::around(root).ok_or(belay_history::Error::NoRun)?;
    let address = Address::of(hooks.root())
        .ok_or_else(|| Error::file(root)(std::io::ErrorKind::InvalidFilename.into()))?;
    let failed = || Error::file(&address.socket);
    let Some(tenure) = address.take(options.agent.as_ref()).map_err(failed())? else {
        return Ok(());
    };
    let is_terminated = catch_termination().map_err(failed())?;
    let listener = PrivateListener::bind(&address.socket).map_err(failed())?;
    let tracker = ChangeTracker::new(hooks.root());
    let mut watcher = Watcher {
        options,
        auto_checks: None,
        repo: KeptRepo::new(hooks, tracker.clone()),
        bursts: Bursts::new(tracker),
        editor: None,
        setup: protocol::setup(),
        executable: protocol::executable_stamp(),
        heard_at: Instant::now(),
        events: 0,
        is_done: false,
        tenure,
    };
    // The first scan sets up the watches.
    let mut wake = Wake::BurstEnded;
    while watcher.is_needed() && !is_terminated.load(Ordering::SeqCst) {
        match wake {
            Wake::Input => listener
                .accept(CLIENT_TIMEOUT)
                .into_iter()
                .for_each(|client| watcher.answer(client)),
            Wake::BurstBegan => watcher.note_editor(),
            Wake::BurstEnded => watcher.after_burst(),
            Wake::Timeout => watcher.end_if_idle(),
        }
        if watcher.is_done {
            break;
        }
        wake = watcher.bursts.wait(&listener, TICK);
    }
    // Hooks must not wait for a check to end.
    drop(listener);
    Ok(())
}

impl Watcher<'_> {
    fn is_needed(&self) -> bool {
        !self.repo.is_gone()
            && self.tenure.is_valid()
            && protocol::executable_stamp() == self.executable
    }

    fn end_if_idle(&mut self) {
        if self.heard_at.elapsed() > self.options.linger {
            // A person may take any time to approve a command.
            let is_in_use = self
                .repo
                .with(None, |repo, _| Ok(active::load(repo)?.has_open_call()));
            self.is_done = !is_in_use.unwrap_or(false);
            self.heard_at = Instant::now();
        }
    }

    /// Serves one request. A client that gets no response does without.
    fn answer(&mut self, mut client: Connection) {
        let _ = client.write_all(&[READY]);
        match protocol::receive(&mut client) {
            Ok(Request::Record {
                setup,
                event,
                variables,
            }) if self.serves(setup) => self.record(client, &event, variables),
            Ok(Request::Heard { setup }) if self.serves(setup) => {
                // Its scan shows what that hook's full scan has found and the events have not.
                self.bursts.end_after(Duration::ZERO);
            }
            Ok(Request::Status) => _ = protocol::send(&mut client, &self.status()),
            Ok(Request::Stop) => self.is_done = true,
            _ => {}
        }
    }

    /// Whether it can stand in for a hook with that setup.
    fn serves(&mut self, setup: Digest) -> bool {
        let is_own = Some(setup) == self.setup;
        if is_own {
            self.heard_at = Instant::now();
        } else if self.events == 0 || self.heard_at.elapsed() > GIVES_WAY_AFTER {
            self.is_done = true;
        }
        is_own
    }

    fn record(&mut self, mut client: Connection, event: &Event, variables: Vec<(String, String)>) {
        if self.bursts.tracker.problem().is_some() || !event.kind.is_about_tools() {
            return;
        }
        let began = Instant::now();
        let upkeep = self.options.upkeep;
        // After a failure the hook tries for itself, and reports its own error.
        let outcome = self.repo.with(Some(variables), move |repo, hooks| {
            if !super::is_enabled(repo) {
                return Ok(Wanted::Nothing);
            }
            let mut notices = Vec::new();
            let recorded = hook::record(repo, hooks, event, &mut notices)?;
            let mut respond =
                |reply, notices| _ = protocol::send(&mut client, &Recorded { reply, notices });
            if matches!(event.kind, EventKind::AfterTool { .. }) {
                // The next tool waits for this thread, so its hook need not.
                respond(recorded.reply.clone(), notices);
                recorded.copy_late(repo);
                upkeep(repo);
            } else {
                let reply = recorded.copied(repo, began, &mut notices);
                respond(reply, notices);
            }
            Ok(Wanted::by(repo))
        });
        self.events += u64::from(outcome.is_ok());
        // The step holds the burst so far, whoever makes the rest.
        self.editor = None;
        self.go_on(outcome);
    }

    fn note_editor(&mut self) {
        self.editor = self.repo.with(None, |repo, _| edits::editor(repo)).ok();
    }

    fn after_burst(&mut self) {
        let began = Instant::now();
        let editor = self.editor.take();
        let tracker = self.bursts.tracker.clone();
        let mut after = AfterBurst::Done;
        let outcome = self.repo.with(None, |repo, _| {
            if !super::is_enabled(repo) {
                return Ok(Wanted::Nothing);
            }
            after = edits::after_burst(repo, editor)?;
            missed::note(repo, &tracker.take_missed())?;
            Ok(Wanted::by(repo))
        });
        if after == AfterBurst::AskAgain {
            self.note_editor();
            self.bursts.end_after(HOOK_DELAY);
        }
        // Where each scan is a full one, they must not keep a core busy.
        if tracker.problem().is_some() {
            self.bursts.rest(began.elapsed() * 10);
        }
        self.go_on(outcome);
    }

    /// Acts on the settings as some work has just read them.
    fn go_on(&mut self, wanted: Result<Wanted>) {
        match wanted {
            Ok(Wanted::Nothing) => self.is_done = true,
            Ok(Wanted::StepsAndChecks) => {
                if self.auto_checks.is_none() {
                    self.auto_checks = AutoChecks::start(self.repo.hooks.root()).ok();
                }
                self.auto_checks.iter().for_each(AutoChecks::wake);
            }
            Ok(Wanted::Steps) | Err(_) => {}
        }
    }

    fn status(&self) -> Status {
        Status {
            process: std::process::id(),
            folders: self.bursts.tracker.folder_count(),
            events: self.events,
            problem: self.bursts.tracker.problem(),
            failing_checks: self
                .auto_checks
                .iter()
                .flat_map(AutoChecks::problems)
                .collect(),
        }
    }
}

/// What the settings want of the watcher.
enum Wanted {
    Nothing,
    Steps,
    StepsAndChecks,
}

impl Wanted {
    /// That of a repository whose watcher is enabled.
    fn by(repo: &Repo) -> Self {
        if repo
            .config
            .declared()
            .iter()
            .any(|check| check.definition.auto)
        {
            Self::StepsAndChecks
        } else {
            Self::Steps
        }
    }
}
