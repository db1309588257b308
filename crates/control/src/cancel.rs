//! Stopping work under way when a person says so.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use belay_council::{Activity, Observer, SeatId, StageName, Usage};
use belay_evidence::check::process::Listener;

use crate::item::OpenItem;
use crate::pause::is_paused;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const TERMINATED: u8 = 15;

pub(crate) struct CancelWatcher<'a> {
    /// The signal by which the whole controller was told to stop, or 0.
    signal: &'a AtomicUsize,
    /// With how often it had been given up when the work began.
    item: Option<(&'a OpenItem<'a>, usize)>,
    looked_at: Cell<Instant>,
    is_pulled: Cell<bool>,
}

impl<'a> CancelWatcher<'a> {
    pub fn new(signal: &'a AtomicUsize, item: Option<(&'a OpenItem<'a>, usize)>) -> Self {
        Self {
            signal,
            item,
            looked_at: Instant::now().into(),
            is_pulled: false.into(),
        }
    }

    pub fn is_pulled(&self) -> bool {
        if let Some((item, closes)) = self.item
            && !self.is_pulled.get()
            && self.looked_at.get().elapsed() > LOOK_EVERY
        {
            let is_told = item
                .history()
                .is_ok_and(|history| history.is_held || history.closes > closes);
            self.is_pulled
                .set(is_told || is_paused(&item.repo) != Some(false));
            self.looked_at.set(Instant::now());
        }
        let is_lost = self
            .item
            .and_then(|(item, _)| item.lease)
            .is_some_and(|lease| !lease.is_held());
        is_lost || self.is_pulled.get() || self.signal.load(Ordering::SeqCst) != 0
    }
}

impl Listener for &CancelWatcher<'_> {
    fn starting(&mut self, _: &str, _: &str) {}

    fn output(&mut self, _: &[u8]) {}

    fn is_cancelled(&self) -> bool {
        self.is_pulled()
    }

    fn timeout(&self) -> Option<Duration> {
        self.item.map(|(item, _)| item.settings.timeout())
    }
}

impl Observer for CancelWatcher<'_> {
    fn report(&self, _: StageName, _: &SeatId, _: Activity, _: &Usage) {}

    fn interruption(&self) -> Option<u8> {
        self.is_pulled().then_some(TERMINATED)
    }
}
