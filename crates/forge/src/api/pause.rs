//! Delaying requests: after a failure that would only repeat, and between writes.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::cache::Cache;
use super::failure::LONGEST_WAIT;
use crate::{Error, Result};

const AFTER_FAILURE: Duration = Duration::from_secs(10);
/// The time between writes that GitHub's secondary rate limits ask for.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pause {
    failure: Mutex<Option<(Error, Instant)>>,
    last_write: Mutex<Option<Instant>>,
}

impl Pause {
    /// Returns the last failure again while it still applies, so that no request is sent.
    pub fn check(&self, cache: &Cache) -> Result<()> {
        let now = Timestamp::now();
        let is_ahead =
            |reset: &Timestamp| *reset > now && reset.duration_since(now) <= LONGEST_WAIT;
        match &*lock(&self.failure) {
            Some((Error::RateLimited(reset), _)) if !is_ahead(reset) => {}
            Some((error @ Error::RateLimited(_), _)) => return Err(error.clone()),
            Some((error, at)) if at.elapsed() < AFTER_FAILURE => return Err(error.clone()),
            _ => {}
        }
        match cache.rate_limit().filter(is_ahead) {
            Some(reset) => Err(Error::RateLimited(reset)),
            None => Ok(()),
        }
    }

    pub fn begin(&self, error: &Error, cache: &Cache) {
        if let Error::RateLimited(reset) = error {
            cache.store_rate_limit(*reset);
        }
        *lock(&self.failure) = Some((error.clone(), Instant::now()));
    }

    pub fn space_writes(&self) {
        let mut last = lock(&self.last_write);
        if let Some(last) = *last {
            std::thread::sleep(BETWEEN_WRITES.saturating_sub(last.elapsed()));
        }
        *last = Some(Instant::now());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_are_a_second_apart() {
        let pause = Pause::default();
        let start = Instant::now();
        pause.space_writes();
        pause.space_writes();
        assert!(start.elapsed() >= BETWEEN_WRITES);
    }
}
