//! A program and all that it starts, which never outlive Belay.

use std::io;
use std::time::{Duration, Instant};

use belay_platform::Watchdog;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

/// How long a program has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Group {
    pub leader: Child,
    pub id: u32,
    _watchdog: Watchdog,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let _watchdog = Watchdog::over(command.as_std_mut())?;
        let leader = command.spawn()?;
        let id = leader.id().ok_or(io::ErrorKind::NotFound)?;
        Ok(Self {
            leader,
            id,
            _watchdog,
        })
    }

    pub fn signal(&self, signal: Signal) {
        // This fails when nothing is left in the group.
        let _ = Pid::from_raw(self.id.cast_signed()).map(|id| kill_process_group(id, signal));
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.leader.try_wait(), Ok(None))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            self.signal(signal);
            let asked = Instant::now();
            while self.is_running() && asked.elapsed() < GRACE {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
}
