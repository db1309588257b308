//! A check that runs by itself gives way to any other: the two may need one port or one database.

use std::time::{Duration, Instant};

use belay_history::pinned_step::PinnedStep;
use belay_history::repo::Repo;
use belay_history::steps;
use belay_store::Lock;

use crate::check::process::Listener;

/// How long a check in the background may take to end.
const PATIENCE: Duration = Duration::from_secs(2);
/// The least time after which a check counts as hanging, and newer work replaces it.
const SHORTEST_HANG: Duration = Duration::from_secs(30);

fn background_lock(repo: &Repo) -> String {
    format!("background check in {}", repo.worktree.name())
}

fn foreground_lock(repo: &Repo) -> String {
    format!("foreground check in {}", repo.worktree.name())
}

/// Ends any check that runs by itself. None starts until the result is dropped.
pub fn make_way(repo: &Repo) -> Option<Lock> {
    if !repo
        .config
        .declared()
        .iter()
        .any(|check| check.definition.auto)
    {
        return None;
    }
    // Another check in the foreground may have it already, which does as well.
    let lock = repo
        .store()
        .lock(&foreground_lock(repo), Duration::from_millis(20))
        .ok();
    let _ = repo.store().lock(&background_lock(repo), PATIENCE);
    lock
}

/// Says when a check that runs by itself must stop.
pub(super) struct Background<'a> {
    repo: &'a Repo,
    now: &'a PinnedStep,
    is_stopped: &'a dyn Fn() -> bool,
    /// How long the check takes, if that is known.
    pub usual: Option<Duration>,
    started: Instant,
    _lock: Lock,
}

impl<'a> Background<'a> {
    /// `None` while another check runs.
    pub fn begin(
        repo: &'a Repo,
        now: &'a PinnedStep,
        is_stopped: &'a dyn Fn() -> bool,
    ) -> Option<Self> {
        let _lock = repo.store().lock(&background_lock(repo), PATIENCE).ok()?;
        let background = Self {
            repo,
            now,
            is_stopped,
            usual: None,
            started: Instant::now(),
            _lock,
        };
        (!background.is_cancelled()).then_some(background)
    }

    fn hangs_on_old_work(&self) -> bool {
        self.usual
            .is_some_and(|usual| self.started.elapsed() > SHORTEST_HANG.max(usual * 5))
            && steps::last_step(self.repo, &self.now.run)
                .is_ok_and(|last| last.number > self.now.step)
    }
}

impl Listener for Background<'_> {
    fn starting(&mut self, _: &str, _: &str) {
        self.started = Instant::now();
    }

    fn output(&mut self, _: &[u8]) {}

    fn is_cancelled(&self) -> bool {
        (self.is_stopped)()
            || self.repo.store().is_locked(&foreground_lock(self.repo))
            || self.hangs_on_old_work()
    }

    fn timeout(&self) -> Option<Duration> {
        // Nobody is there to end a test that hangs.
        Some(Duration::from_mins(30))
    }
}
