//! Detecting that running work must stop: on a signal, hold, pause, close or lost lease.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use belay_council::{Activity, Observer, SeatId, StageName, Usage};
use belay_evidence::check::process::Listener;

use crate::item::OpenItem;
use crate::pause::is_paused;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const TERMINATED: u8 = 15;

/// Tells a running program, check or review when to stop.
pub(crate) struct CancelWatcher<'a> {
    /// The signal by which the whole controller was told to stop, or 0.
    signal: &'a AtomicUsize,
    /// The item being worked on, and how often it had been closed when the work began.
    item: Option<(&'a OpenItem<'a>, usize)>,
    polled_at: Cell<Instant>,
    is_stop_requested: Cell<bool>,
}

impl<'a> CancelWatcher<'a> {
    pub fn new(signal: &'a AtomicUsize, item: Option<(&'a OpenItem<'a>, usize)>) -> Self {
        Self {
            signal,
            item,
            polled_at: Instant::now().into(),
            is_stop_requested: false.into(),
        }
    }

    pub fn should_stop(&self) -> bool {
        if let Some((item, closes)) = self.item
            && !self.is_stop_requested.get()
            && self.polled_at.get().elapsed() > POLL_INTERVAL
        {
            let is_held_or_closed = item
                .history()
                .is_ok_and(|history| history.is_held || history.closes > closes);
            self.is_stop_requested
                .set(is_held_or_closed || is_paused(&item.repo) != Some(false));
            self.polled_at.set(Instant::now());
        }
        let is_lost = self
            .item
            .and_then(|(item, _)| item.lease)
            .is_some_and(|lease| !lease.is_held());
        is_lost || self.is_stop_requested.get() || self.signal.load(Ordering::SeqCst) != 0
    }
}

impl Listener for &CancelWatcher<'_> {
    fn starting(&mut self, _: &str, _: &str) {}

    fn output(&mut self, _: &[u8]) {}

    fn is_cancelled(&self) -> bool {
        self.should_stop()
    }

    fn timeout(&self) -> Option<Duration> {
        self.item.map(|(item, _)| item.settings.timeout())
    }
}

impl Observer for CancelWatcher<'_> {
    fn report(&self, _: StageName, _: &SeatId, _: Activity, _: &Usage) {}

    fn interruption(&self) -> Option<u8> {
        self.should_stop().then_some(TERMINATED)
    }
}
