//! Telling when a burst of edits has ended. The watcher and `belay run` both take a step then.

use std::time::{Duration, Instant};

use belay_platform::Pollable;
use belay_worktree::ChangeTracker;

/// A burst has ended after this much quiet.
const QUIET: Duration = Duration::from_millis(250);
/// A burst that goes on for longer gets a step anyway.
const LONGEST_BURST: Duration = Duration::from_millis(1200);

/// Why [`Bursts::wait`] has returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wake {
    /// The caller's own source has input.
    Input,
    BurstBegan,
    BurstEnded,
    Timeout,
}

/// The bursts of edits in one worktree.
pub(crate) struct Bursts {
    pub tracker: ChangeTracker,
    /// The times of the first and the latest event of the present burst.
    present: Option<(Instant, Instant)>,
    not_before: Instant,
}

impl Bursts {
    pub fn new(tracker: ChangeTracker) -> Self {
        Self {
            tracker,
            present: None,
            not_before: Instant::now(),
        }
    }

    /// Has a burst end after `delay`, or later if edits go on.
    pub fn end_after(&mut self, delay: Duration) {
        let now = Instant::now();
        self.present.get_or_insert((now, now));
        self.not_before = now + delay;
    }

    /// Keeps the next burst from ending within `delay`.
    pub fn rest(&mut self, delay: Duration) {
        self.not_before = self.not_before.max(Instant::now() + delay);
    }

    pub fn wait(&mut self, other: &dyn Pollable, timeout: Duration) -> Wake {
        let deadline = Instant::now() + timeout;
        loop {
            let now = Instant::now();
            if self.tracker.take_activity() {
                match &mut self.present {
                    Some((_, latest)) => *latest = now,
                    None => {
                        self.present = Some((now, now));
                        return Wake::BurstBegan;
                    }
                }
            }
            let end = self.present.map(|(first, latest)| {
                (latest + QUIET)
                    .min(first + LONGEST_BURST)
                    .max(self.not_before)
            });
            let until = end.map_or(deadline, |end| end.min(deadline));
            // Input comes first, even when a burst is due.
            if self
                .tracker
                .wait(other, until.saturating_duration_since(now))
            {
                return Wake::Input;
            } else if end.is_some_and(|end| end <= now) {
                self.present = None;
                return Wake::BurstEnded;
            } else if deadline <= now {
                return Wake::Timeout;
            }
        }
    }
}
