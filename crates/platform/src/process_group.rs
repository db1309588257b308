//! A program with all that it starts, none of which outlives Belay.

use std::io::{self, PipeReader};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::watchdog::Watchdog;

/// A child in a process group of its own. Dropping it asks the group to end, and then kills it.
pub struct ProcessGroup {
    pub leader: Child,
    asked_to_end_at: Option<Instant>,
    _watchdog: Watchdog,
}

impl ProcessGroup {
    /// How long a group has to end by itself once it is asked to.
    pub const GRACE: Duration = Duration::from_secs(2);

    /// Starts `command` in a new group. Consuming it closes this process's copies of the pipes that
    /// the child writes to.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let watchdog = Watchdog::over(&mut command)?;
        Ok(Self {
            leader: command.spawn()?,
            asked_to_end_at: None,
            _watchdog: watchdog,
        })
    }

    /// Whether the group's leader is still running.
    pub fn is_running(&mut self) -> bool {
        matches!(self.leader.try_wait(), Ok(None))
    }

    /// Sends SIGTERM, unless it was sent before. Returns the time at which the grace period ends.
    pub fn ask_to_end(&mut self) -> Instant {
        if self.asked_to_end_at.is_none() {
            self.signal(Signal::TERM);
        }
        *self.asked_to_end_at.get_or_insert_with(Instant::now) + Self::GRACE
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        // This fails when nothing is left in the group.
        let _ = kill_process_group(Pid::from_child(&self.leader), signal);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let deadline = self.ask_to_end();
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.kill();
        // The leader may have left its group.
        let _ = self.leader.kill();
        let _ = self.leader.wait();
    }
}

/// Starts a program that outlives this one. It shares no stream and no process group with it, so
/// whoever started this one neither waits for it nor ends it.
pub fn spawn_detached(mut command: Command) -> io::Result<()> {
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.process_group(0).spawn().map(drop)
}

/// Waits up to `timeout` until a read from `pipe` would not block, and returns whether that is so.
pub fn wait_for_input(pipe: &PipeReader, timeout: Duration) -> bool {
    let timeout = Timespec::try_from(timeout).ok();
    matches!(
        poll(&mut [PollFd::new(pipe, PollFlags::IN)], timeout.as_ref()),
        Ok(1..)
    )
}
