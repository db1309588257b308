//! Turns a panic or a hang into an error, since a hook must never crash or block its agent.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// The worker's stack size: that of the main thread, which scanning deep folders needs.
const STACK: usize = 8 << 20;

/// Runs `work` on another thread, and fails if it panics or misses `deadline`. After a timeout,
/// `explain_delay` says what took the time.
///
/// Late work is left running, to end with the process. The store is as safe from that as from
/// `kill -9`.
pub fn run_with_deadline<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
    explain_delay: impl FnOnce() -> &'static str,
) -> Result<T, String> {
    let (sender, outcome) = mpsc::sync_channel(1);
    let guarded = move || {
        let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str);
            let cause = cause
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("no cause given");
            Err(format!("it crashed ({cause}); please report this"))
        });
        let _ = sender.send(outcome);
    };
    let spawned = thread::Builder::new().stack_size(STACK).spawn(guarded);
    spawned.map_err(|error| format!("it cannot start a thread: {error}"))?;
    outcome
        .recv_timeout(deadline)
        .unwrap_or_else(|error| match error {
            RecvTimeoutError::Timeout => Err(format!(
                "it gave up after {} s: {}",
                deadline.as_secs(),
                explain_delay()
            )),
            RecvTimeoutError::Disconnected => Err("it crashed; please report this".to_owned()),
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_and_a_hang_become_failures() {
        let patient = Duration::from_secs(600);
        assert_eq!(run_with_deadline(patient, || Ok(1), || "slow"), Ok(1));
        let crashed = run_with_deadline::<()>(patient, || panic!("index {}", 3), || "slow");
        assert!(crashed.unwrap_err().contains("crashed (index 3)"));
        let (_never, hang) = mpsc::channel::<()>();
        let hung = run_with_deadline(
            Duration::ZERO,
            move || hang.recv().map_err(|e| e.to_string()),
            || "slow",
        );
        assert!(hung.unwrap_err().ends_with("gave up after 0 s: slow"));
    }
}
