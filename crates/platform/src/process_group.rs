//! A program with all that it starts, none of which outlives Belay.

use std::io;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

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
    let mut child = command.process_group(0).spawn()?;
    // A caller that lives on would otherwise collect zombies.
    std::thread::Builder::new()
        .spawn(move || child.wait())
        .map(drop)
}

/// Closes the files that this process got from its parent, but for the standard streams. Whoever
/// waits for the end of such a pipe would wait for this process. Call it before any file is opened.
#[allow(
    unsafe_code,
    reason = "no safe interface closes a file that it did not open"
)]
pub fn close_inherited_files() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers =
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()));
    for number in numbers.into_iter().filter(|number| *number > 2) {
        // SAFETY: nothing in this process owns the file. The listing's own is closed already.
        unsafe { libc::close(number) };
    }
}

/// Has the calling thread, and the programs that it starts, give way to other work. Outside Linux
/// that holds for the whole process.
pub fn lower_priority() {
    // Not the lowest: others wait while this thread writes to the store.
    let _ = rustix::process::nice(10);
}
